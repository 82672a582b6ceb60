"""Ten times the input should cost about ten times the time and memory. Quadratic would be a hundred."""

import ctypes
import json
import random
import string
import sys
import time

import pytest

import tokenmill
from benches.conftest import report
from tests.support import data

SMALL = data.scaled(100_000)
LARGE = 10 * SMALL
# Leaves room for an input that outgrows the CPU's cache, and for a sort's logarithm.
MOST_GROWTH = 45
FAMILIES = {
    "byte-level": "openai-community/gpt2",
    "wordpiece": "google-bert/bert-base-uncased",
    "unigram": "google-t5/t5-small",
    "unsplit-bpe": None,
    "protein-bpe": "protein-bpe",
    "wordlevel": "protein-wordlevel",
}


def letters(count, alphabet=string.ascii_lowercase):
    return "".join(random.Random(0).choices(alphabet, k=count))


def look_alikes(count):
    """Words that differ only in their last letters, at each length of key that the cache tells apart."""
    rng = random.Random(0)
    words = (
        "q" * rng.choice([8, 11, 26, 124, 130]) + "".join(rng.choices("abcdefghij", k=4))
        for _ in range(count // 65)
    )
    return " ".join(words)


TEXTS = {
    "word": letters,
    "protein": lambda count: letters(count, "ACDEFGHIKLMNPQRSTVWY"),
    "one-letter": lambda count: "a" * count,
    "shifted-run": lambda count: "c" + "a" * count,
    "spaces": lambda count: " " * count + "a",
    "newlines": lambda count: "\n" * count,
    "digits": lambda count: letters(count, string.digits),
    "marks": lambda count: "a" + letters(count, "\u0301\u0323\u0345"),
    "cjk": lambda count: letters(count, "的一是不了人我在有他这中大来上国"),
    "look-alikes": look_alikes,
}


def source(family):
    if FAMILIES[family]:
        return data.read(FAMILIES[family])
    # SentencePiece's way, with the whole text as one word.
    file = json.loads(data.read(FAMILIES["byte-level"]))
    file["normalizer"] = {"type": "Replace", "pattern": {"String": " "}, "content": "Ġ"}
    file["model"]["unk_token"] = "<|endoftext|>"
    return json.dumps(file | {"pre_tokenizer": None})


def status_mb(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1e3


def cost(prepare, count):
    """The best time, and the most memory added."""
    seconds, megabytes = [], []
    for _ in range(2):
        run = prepare(count)
        ctypes.CDLL(None).malloc_trim(0)
        with open("/proc/self/clear_refs", "w") as peak:
            peak.write("5")
        before, start = status_mb("VmRSS"), time.thread_time()
        run()
        seconds.append(time.thread_time() - start)
        megabytes.append(status_mb("VmHWM") - before)
    return min(seconds), max(megabytes)


@pytest.fixture
def grows_linearly(request):
    if sys.platform != "linux":
        pytest.skip("memory is read from Linux's /proc")

    def check(prepare):
        (short, little), (long, much) = cost(prepare, SMALL), cost(prepare, LARGE)
        # Below a millisecond or a megabyte, a ratio is noise.
        ratios = {"time for 10x input": long / max(short, 1e-3), "memory": much / max(little, 1)}
        report(request, f"{long * 1e3:8.1f} ms  ", ratios)
        assert max(ratios.values()) < MOST_GROWTH

    return check


@pytest.mark.parametrize("offsets", [False, True], ids=["ids", "offsets"])
@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("family", FAMILIES)
def test_growth(grows_linearly, family, kind, offsets):
    file = source(family)

    def prepare(count):
        tok, texts = tokenmill.loads(file), [TEXTS[kind](count)]
        return lambda: tok.encode_batch(texts, return_offsets=offsets, threads=1)

    grows_linearly(prepare)


@pytest.mark.parametrize("offsets", [False, True], ids=["ids", "offsets"])
@pytest.mark.parametrize("flag", ["rstrip", "lstrip"])
def test_growth_of_newlines_against_an_added_token(grows_linearly, flag, offsets):
    file = json.loads(data.read("protein-bpe"))
    file["added_tokens"].append(file["added_tokens"][0] | {"content": "\n", flag: True})
    tok = tokenmill.loads(json.dumps(file))
    grows_linearly(lambda count: lambda: tok.encode_batch(["\n" * count], return_offsets=offsets, threads=1))


@pytest.mark.parametrize("family", FAMILIES)
def test_growth_of_a_truncated_pair(grows_linearly, family):
    def prepare(count):
        tok, text = tokenmill.loads(source(family)), letters(count, "abcdef ")
        return lambda: tok(text, text, max_length=64, return_offsets_mapping=True, threads=1)

    grows_linearly(prepare)


@pytest.mark.parametrize("token", ["ð", "¡", "<|endoftext|>"], ids=["lead-bytes", "stray-bytes", "skipped"])
def test_growth_of_a_stream(grows_linearly, token):
    tok = tokenmill.loads(source("byte-level"))
    id = tok.token_to_id(token)

    def prepare(count):
        stream = tok.stream(skip_special_tokens=True)
        return lambda: (any(stream.step(id) for _ in range(count)), stream.flush())

    grows_linearly(prepare)
