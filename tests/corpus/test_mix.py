"""Mixtures keep their shares in every prefix, and are views like any other."""

import collections
import itertools
import pickle
import random
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import tokenmill
from tests.support.corpora import flat, json_lines, proteins, reference_ids, write
from tests.support.data import fixture, scaled
from tokenmill import TokenmillError
from tokenmill.corpus import mix, open_shards, shard
from tokenmill.corpus._shards.batches import Batches, Equal

NAME = "protein-wordlevel"
TEXTS = ["M" * number + text for number, text in enumerate(proteins(120))]
ROWS = reference_ids(NAME, TEXTS)
NUMBER = {tuple(row): number for number, row in enumerate(ROWS)}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mix")
    shard(fixture(NAME), write(folder / "a.jsonl", json_lines(TEXTS)), folder / "out", "megatron")
    return open_shards(folder / "out")


def ids_of(view):
    return [item["input_ids"].tolist() for item in view]


def numbers(view):
    return [NUMBER[tuple(row)] for row in ids_of(view)]


def test_every_prefix_has_its_shares_and_every_lap_each_item_once(data):
    rng = random.Random(0)
    for seed in range(scaled(60)):
        count = rng.choice([1, 2, 3, 5, 12])
        draw = rng.choice([rng.random, lambda: rng.randrange(4), lambda: 1.6 ** rng.randrange(9), lambda: 1])
        weights = [0.1, *(draw() for _ in range(count - 1))]
        mixed = mix([data[10 * at : 10 * at + 10] for at in range(count)], weights, size=300, seed=seed)
        seen, taken = numbers(mixed), np.zeros(count)
        for done, number in enumerate(seen, 1):
            taken[number // 10] += 1
            assert np.abs(taken - done * np.array(weights) / sum(weights)).max() < 2
        for source in range(count):
            own = [number for number in seen if number // 10 == source]
            laps = [tuple(own[at : at + 10]) for at in range(0, len(own), 10)]
            assert all(len(set(lap)) == len(lap) for lap in laps)
            assert len(set(laps)) == len(laps)
        assert mixed.lengths.tolist() == [len(ROWS[number]) for number in seen]


@pytest.mark.parametrize(
    ("weights", "size"), [([1, 1], 20), ([3, 1], 40), ([0.95, 0.05], 105), ([1, 0], 100)]
)
def test_without_a_size_it_ends_with_the_first_source_to_run_out(data, weights, size):
    seen = numbers(mix([data[:100], data[100:110]], weights))
    assert len(seen) == len(set(seen)) == size
    assert set(seen) >= set(range(100)) or set(seen) >= set(range(100, 110))


def test_the_order_follows_the_seed_and_the_shares_alone(data):
    sources = [data[:50], data[50:]]
    first = numbers(mix(sources, [0.8, 0.2], size=90))
    assert first == numbers(mix(sources, np.array([4, 1]), size=900)[:90])
    assert first == numbers(mix(iter(sources), [Fraction(4, 5), np.float32(0.2)], size=90))
    assert first != numbers(mix(sources, [0.8, 0.2], size=90, seed=1))


def test_it_is_a_view_like_any_other(data):
    inner = mix([data[:5].shuffled(3), data[5:40]], [1, 2], size=70)
    mixed = mix([inner[::-1], data[40:]], [1, 1], size=150).shuffled(2)[10:]
    rows = ids_of(mixed)
    assert ids_of(pickle.loads(pickle.dumps(mixed))) == rows
    assert mixed.lengths.tolist() == list(map(len, rows))
    assert sorted(flat(mixed.batches(900))) == list(range(140))
    windows, tokens = mixed.windows(50, position_ids=True), flat(rows)
    assert flat(ids_of(windows)) == tokens[: len(tokens) // 50 * 50]
    assert [it["position_ids"][0] for it in windows] == [0] * len(windows)
    unequal = mix([data.windows(7), data.windows(9)], [1, 1], size=20)
    assert collections.Counter(unequal.lengths.tolist()) == {7: 10, 9: 10}


def test_trillions_of_tokens_take_no_memory(data):
    sources, size = [data[:60].windows(16), data[60:].windows(16)], 10**11
    tracemalloc.start()
    try:
        mixed = mix(sources, [1 / 3, 2 / 3], size=size)
        batches = pickle.loads(pickle.dumps(mixed.batches(64, rank=1, world_size=8)))
        assert len(batches) == size // 32
        rest = list(batches[len(batches) - 5 :])
        assert rest == [batches[at] for at in range(-5, 0)]
        assert [len(mixed[at]["input_ids"]) for at in flat(rest)] == [16] * 20
        assert mixed.windows(32)[-1]["input_ids"].tolist() == flat(ids_of(mixed[-2:]))
        documents = mix([data[:60], data[60:]], [1 / 3, 2 / 3], size=size)[-50:]
        assert documents.lengths.tolist() == list(map(len, ids_of(documents)))
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_equal_items_are_batched_as_a_table_of_their_lengths_would_be():
    for count, rows, world_size in itertools.product([0, 7, 8, 29, 100], [1, 3, 8], [1, 2, 7]):
        for rank in {0, world_size - 1}:
            how = 5 * rows, 1, rank, world_size
            assert list(Batches(Equal(count, 5), *how)) == list(Batches(np.full(count, 5), *how))


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1], "2 sources, and 1 weight"), ([0, 0], "above 0"), ([1, -1], "from 0 up"), ([1, np.nan], "finite")],
)
def test_bad_weights_are_refused(data, weights, message):
    with pytest.raises(TokenmillError, match=message):
        mix([data, data], weights)


def test_sources_that_do_not_go_together_are_refused(data, tmp_path):
    path = write(tmp_path / "a.jsonl", json_lines(TEXTS[:3]))
    shard(tokenmill.load(fixture("protein-bpe")), path, tmp_path / "other", "megatron")
    with pytest.raises(TokenmillError, match="different tokenizers"):
        mix([mix([data], [1]), open_shards(tmp_path / "other")[:]], [1, 1])
    with pytest.raises(TokenmillError, match="same fields"):
        mix([data.windows(4), data.windows(4, position_ids=True)], [1, 1])
    with pytest.raises(TokenmillError, match="source 1 has no items"):
        mix([data, data[:0]], [1, 1])
    with pytest.raises(TypeError, match="list of what open_shards gives"):
        mix(["shards/"], [1])
