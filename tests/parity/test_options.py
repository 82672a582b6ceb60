"""A result never depends on where a text was cut, on threads, or on which other outputs were asked for."""

import json
import random
import warnings

import pytest
import tokenizers

import tokenmill
from tests.support import data
from tests.support.compare import plain_reference
from tests.support.pipelines import Generator
from tests.support.texts import awkward
from tests.support.tuning import PLAIN, random_tuning, tuned
from tokenmill._engine.plan import Tuning

# With tasks this small, a text of a few kilobytes is cut many times.
EAGER = Tuning(Tuning.from_environment().disabled, task_bytes=256)


def outcome(call):
    try:
        return call()
    except tokenmill.EncodeError:
        return None


def check_every_way(tok, plain, texts, rng):
    for split in (True, False):
        options = {"add_special_tokens": False, "split_special_tokens": split, "seed": 1}
        expected = outcome(lambda options=options: plain.encode_batch(texts, threads=1, **options).to_lists())
        if expected is None:
            continue
        for way in ({"threads": 1}, {"threads": 4}, {"return_offsets": True, "threads": rng.choice([1, 3])}):
            assert tok.encode_batch(texts, **options, **way).to_lists() == expected, way
            length = rng.choice([1, 12, 200])
            cut = tok.encode_batch(texts, max_length=length, **options, **way).to_lists()
            assert cut == [row[:length] for row in expected], (way, length)
        assert tok.count(texts, threads=2, **options).tolist() == list(map(len, expected))
        assert tok.encode(texts[0], **options) == expected[0]
        strict = outcome(lambda options=options: tok.encode_batch(texts, on_unknown="error", **options))
        assert strict is None or strict.to_lists() == expected


@pytest.mark.parametrize("name", data.shared_files("tokenizers/wild"))
def test_published_files(name):
    rng, source = random.Random(name), data.read(name)
    special = [token["content"] for token in json.loads(source).get("added_tokens", []) if token["special"]]
    words = ["hello", "international", "MKVLA", "there", "да", "中文", "x.", *special[:3], *special[-2:]]
    texts = ["".join(rng.choice(words[: 7 + 5 * (at % 40 == 9)]) + rng.choice(" \n") for at in range(600))]
    texts += [" ".join(awkward(rng, special) for _ in range(20)), "MKVLA" * 50, *special[:3]]
    tok = tokenmill.loads(source)
    check_every_way(tuned(tok, EAGER), tuned(tok, PLAIN), texts, rng)


@pytest.mark.parametrize("block", range(data.scaled(2)))
def test_random_files(block):
    for seed in range(100 * block, 100 * (block + 1)):
        rng = random.Random(seed)
        generator = Generator(rng)
        file = generator.file() | {"post_processor": None}
        # Tokens that the model makes by itself are the ones that a guard has to catch.
        vocab = [row if isinstance(row, str) else row[0] for row in file["model"]["vocab"]]
        try:
            with warnings.catch_warnings(action="ignore"):
                tok = tokenmill.loads(json.dumps(file)).with_tokens(rng.sample(vocab, 2), special=True)
        except tokenmill.ConfigError:
            continue
        texts = [" ".join(generator.text(vocab) for _ in range(count)) for count in (40, 1, 3)]
        check_every_way(tuned(tok, random_tuning(rng)), tuned(tok, PLAIN), texts, rng)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_special_spelling_leaves_other_words_alone(threads):
    source, body = data.read("google-t5/t5-small"), "hello\n" * 30_000
    expected = plain_reference(source).encode(body, add_special_tokens=False).ids
    rows = tokenmill.loads(source).encode_batch(
        [body + "it says </s> once"], None, False, split_special_tokens=True, threads=threads
    )
    assert rows.ids[: len(expected)].tolist() == expected
    assert tokenmill.loads(source).eos_token_id not in rows.ids


def test_only_the_word_that_gives_a_special_id_is_encoded_without_it():
    tokens = ["<unk>", "a", "b", "<", "s", ">", ".", "<s", "<s>", "<s>."]
    merges = [("<", "s"), ("<s", ">"), ("<s>", ".")]

    def reference(count):
        vocab = {token: id for id, token in enumerate(tokens[:count])}
        made = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges[: count - 7], unk_token="<unk>"))
        made.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
        return made

    rest = "ab " * 15_000 + "<s>. " + "ab " * 45_000
    expected = reference(8).encode("<s>").ids + reference(10).encode(rest).ids
    tok = tokenmill.load(reference(10)).with_tokens(["<s>"], special=True)
    for way in ({"threads": 1}, {"threads": 4}, {"return_offsets": True}):
        assert tok.encode_batch(["<s> " + rest], split_special_tokens=True, **way).to_lists() == [expected]
