"""Shards give back the reference's ids, through every view."""

import collections
import os
import pickle
import random
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import tokenmill
from tests.support import chats
from tests.support.corpora import flat, json_lines, proteins, reference, reference_ids, write
from tests.support.data import FIXTURES, fixture
from tokenmill import TokenmillError
from tokenmill.corpus import open_shards, shard
from tokenmill.corpus._shards import files, formats
from tokenmill.corpus._shards.shuffle import Shuffle

NAME, TEXTS = "protein-bpe", ["", *proteins(150), "", ""]
INDEXED, BARE = ["megatron", "datatrove", "parquet"], ["llmc", "nanogpt"]
ROWS, END = reference_ids(NAME, TEXTS), reference(NAME).token_to_id("<eos>")


@pytest.fixture
def written(tmp_path):
    def written(format, shard_size=5000, texts=TEXTS, **options):
        path = write(tmp_path / "a.jsonl", json_lines(texts))
        shard(
            tokenmill.load(fixture(NAME)), path, tmp_path / format, format, shard_size=shard_size, **options
        )
        return tmp_path / format

    return written


def ids_of(data):
    return [item["input_ids"].tolist() for item in data]


def in_windows(ids, length):
    return [ids[at : at + length] for at in range(0, len(ids) - length + 1, length)]


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("format", INDEXED + BARE)
def test_every_format_gives_its_documents_and_windows(written, format, has_manifest):
    folder = written(format)
    if not has_manifest:
        shutil.rmtree(folder / ".tokenmill")
        next(folder.glob("*manifest.json")).unlink()
    data = open_shards(folder)
    tokens = flat({"llmc": [END, *row], "nanogpt": [*row, END]}.get(format, row) for row in ROWS)
    for length in (1, 37, 9000, len(tokens), len(tokens) + 1):
        assert ids_of(data.windows(length, joined=True)) == in_windows(tokens, length)
    if format in BARE:
        for use in (
            len,
            list,
            lambda it: it[0],
            lambda it: it[:1],
            lambda it: it.lengths,
            type(data).shuffled,
        ):
            with pytest.raises(TokenmillError, match=r"no boundaries.*windows"):
                use(data)
    else:
        assert ids_of(data) == ROWS
        assert data.lengths.tolist() == list(map(len, ROWS))
        assert data[np.int32(-3)]["input_ids"].tolist() == ROWS[-3]
        with pytest.raises(IndexError):
            data[len(ROWS)]


def test_row_groups_and_more_shards_than_stay_mapped(written, monkeypatch):
    monkeypatch.setattr(formats.Parquet, "_GROUP_TOKENS", 1)
    monkeypatch.setattr("tokenmill.corpus._shards.sharder.BLOCK_SIZE", 900)
    monkeypatch.setattr(files, "_MOST_MAPPED", 20)
    monkeypatch.setattr(files, "_mapped", collections.deque())
    for folder in (written("parquet", eos=True), written("megatron", 150, eos=True)):
        before, data = len(os.listdir("/dev/fd")), open_shards(folder)
        assert ids_of(data) == ids_of(data) == [[*row, END] for row in ROWS]
        assert len(os.listdir("/dev/fd")) <= before + 1


def test_views_of_views_equal_the_same_steps_on_a_list(written):
    whole, rng = open_shards(written("datatrove")), random.Random(0)
    for _ in range(60):
        data, rows = whole, ROWS
        for _ in range(4):
            if (step := rng.randrange(3)) == 0:
                bounds = [rng.choice([None, rng.randint(-len(rows), len(rows))]) for _ in range(2)]
                cut = slice(*bounds, rng.choice([1, 1, 3, -1]))
                data, rows = data[cut], rows[cut]
            elif step == 1:
                data = data.shuffled(rng.randrange(9))
                assert sorted(ids_of(data)) == sorted(rows)
                rows = ids_of(data)
            else:
                data, rows = (
                    data.windows(length := rng.randint(50, 400), joined=True),
                    in_windows(flat(rows), length),
                )
        assert ids_of(data) == ids_of(pickle.loads(pickle.dumps(data))) == rows
        assert data.lengths.tolist() == list(map(len, rows))
        assert [data[at]["input_ids"].tolist() for at in reversed(range(len(rows)))] == rows[::-1]


def test_shuffles_are_even():
    orders = collections.Counter(tuple(map(Shuffle(4, seed).one, range(4))) for seed in range(2400))
    assert len(orders) == 24
    assert 60 < min(orders.values()) < max(orders.values()) < 140
    places = Shuffle(10**5, 0).many(np.arange(10**5))
    assert np.array_equal(np.sort(places), np.arange(10**5))
    assert np.abs(np.corrcoef([np.arange(10**5), places, np.roll(places, 1)]) - np.eye(3)).max() < 0.02


def test_a_billion_tokens_take_no_memory(tmp_path):
    with open(tmp_path / "shard_000000_000000.bin", "wb") as file:
        file.truncate(2 * 10**9)
    tracemalloc.start()
    try:
        data = open_shards(tmp_path).windows(2).shuffled(0)[5:]
        assert (len(data), len(data.lengths), len(data[-1]["input_ids"])) == (5 * 10**8 - 5,) * 2 + (2,)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()
    assert len(pickle.dumps(data)) < 400


@pytest.mark.parametrize("world_size", [1, 2, 7, 100])
def test_ranks_share_all_items_in_as_many_batches(written, world_size):
    data = open_shards(written("megatron"))
    shares = [data.batches(600, 3, rank=rank, world_size=world_size) for rank in range(world_size)]
    assert len({len(list(share)) for share in shares} | set(map(len, shares))) == 1
    assert sorted(flat(flat(shares))) == list(range(len(ROWS)))
    assert all(len(batch) * max(len(ROWS[at]) for at in batch) <= 600 for batch in flat(shares))


def test_epochs_differ_and_one_resumes(written):
    data = open_shards(written("megatron"))
    first, batches = list(data.batches(600)), data.batches(600)
    assert sum(len(it) * data.lengths[it].max() for it in first) < 1.1 * data.lengths.sum()
    batches.set_epoch(1)
    assert list(data.batches(600, seed=1)) != first != (second := list(batches))
    rest = pickle.loads(pickle.dumps(batches[5:]))
    assert (len(rest), list(rest)) == (len(first) - 5, second[5:])
    rest.set_epoch(0)
    assert list(rest) == first


def test_the_budget_holds_for_a_collator_that_pads_to_a_multiple(written):
    data = open_shards(written("megatron"))
    options = {"max_length": 100, "pad_to_multiple_of": 64}
    collate = tokenmill.load(fixture("protein-wordlevel")).collator(
        "input_ids", return_tensors="np", **options
    )
    sizes = [collate([data[at] for at in batch])["input_ids"].size for batch in data.batches(300, **options)]
    assert max(sizes) == 256


def test_items_over_the_budget(written, caplog):
    data = open_shards(written("megatron"))
    assert len(data.batches(100, max_length=10)) <= 16
    assert not caplog.text
    assert all(len(it) == 1 for it in data.batches(100) if data.lengths[it].max() > 100)
    assert "max_length" in caplog.text
    assert list(data[:0].batches(100)) == []
    with pytest.raises(TokenmillError, match="2 items cannot be shared among 3 ranks"):
        data[:2].batches(1000, world_size=3)


@pytest.mark.parametrize("format", INDEXED + BARE)
def test_a_missing_or_short_file_is_named(written, format):
    folder = written(format)
    for path in folder.glob("shard_000001*"):
        content = path.read_bytes()
        path.write_bytes(content[:-2])
        with pytest.raises(TokenmillError, match=f"{path.name}: it is cut short"):
            open_shards(folder)
        path.unlink()
        with pytest.raises(TokenmillError, match=f"{path.name}: it is missing"):
            open_shards(folder)
        path.write_bytes(content)
    data = open_shards(folder).windows(5, joined=True)
    os.truncate(min(folder.glob("shard_*")), 3)
    with pytest.raises(TokenmillError, match=r"shard_000000.*cut short"):
        data[0]


@pytest.mark.parametrize("format", INDEXED)
def test_unchecked_damage_is_an_error_or_gives_whole_items(written, format):
    folder, rng, refused = written(format, texts=TEXTS[:9]), random.Random(0), 0
    (path,) = folder.glob({"megatron": "*.idx", "datatrove": "*.index"}.get(format, "*.parquet"))
    content = path.read_bytes()
    for _ in range(150):
        at = rng.randrange(len(content))
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x80]) + content[at + 1 :])
        try:
            data = open_shards(folder, verify=False)
            assert list(map(len, ids_of(data))) == data.lengths.tolist()
        except TokenmillError:
            refused += 1
    assert refused


def test_an_offset_without_a_checksum_is_held_to_the_lengths(tmp_path):
    corpus = write(tmp_path / "corpus.jsonl", json_lines(["MKV", "ACDEF", "GH"]))
    shard(fixture("protein-bpe"), corpus, tmp_path / "ours", "megatron")
    for file in (tmp_path / "ours").glob("shard_*"):
        shutil.copy(file, tmp_path / f"theirs{file.suffix}")
    assert len(ids_of(open_shards(tmp_path / "theirs"))) == 3
    index = bytearray((tmp_path / "theirs.idx").read_bytes())
    index[formats.Megatron.HEADER.size + 4 * 3 + 8] += 2
    (tmp_path / "theirs.idx").write_bytes(index)
    for document in (0, 1):
        with pytest.raises(TokenmillError, match="its offsets and its lengths disagree"):
            open_shards(tmp_path / "theirs")[document]


def test_other_folders_are_refused(written, tmp_path):
    with pytest.raises(TokenmillError, match="unfinished, from shard_000001 on"):
        open_shards(written("megatron", rank=0, world_size=2))
    with pytest.raises(TokenmillError, match="no shards"):
        open_shards(tmp_path)
    with pytest.raises(FileNotFoundError):
        open_shards(tmp_path / "none")
    pickled = pickle.dumps(open_shards(written("datatrove")))
    shutil.rmtree(tmp_path / "datatrove")
    written("datatrove", texts=TEXTS[::-1])
    with pytest.raises(TokenmillError, match="not those that were there"):
        pickle.loads(pickled)


def test_stored_conversations_and_a_stored_pickle_open(monkeypatch):
    """The pickle is of `open_shards("shards").shuffled(0)[1:]`, with its path made relative."""
    monkeypatch.chdir(FIXTURES / "stored/shards-v2")
    tok, data = chats.letters(*chats.TOKENS), open_shards("shards")
    expected = tok.encode_chat(chats.records(4), chat_template=chats.WITH_TOOLS)
    assert flat(item["labels"].tolist() for item in data) == expected.labels.tolist()
    assert ids_of(pickle.loads(Path("view.pkl").read_bytes())) == ids_of(data.shuffled(0)[1:])


def test_shards_of_the_first_release_open():
    folder = FIXTURES / "stored/shards-v1/shards"
    data = open_shards(folder)
    expected = np.concatenate([np.fromfile(path, "<u2") for path in sorted(folder.glob("*.bin"))])
    assert flat(ids_of(data)) == expected.tolist()
    assert len(data) == len((folder.parent / "corpus.jsonl").read_text().splitlines())
