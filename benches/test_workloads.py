"""The everyday workloads, beside tokenizers 0.23.3 and whichever fast libraries are installed."""

import functools
import os

import numpy as np
import pytest

import tokenmill
from benches.libraries import Tokenmill, rivals
from tests.support import data

FASTEST = ["openai-community/gpt2", "google-bert/bert-base-uncased"]
DEFAULT_TOKENIZERS = [*FASTEST, "FacebookAI/xlm-roberta-base"]


def pytest_generate_tests(metafunc):
    if "path" in metafunc.fixturenames:
        metafunc.parametrize(
            "path", metafunc.config.getoption("tokenizer") or DEFAULT_TOKENIZERS, indirect=True
        )


@pytest.fixture
def path(request):
    return request.param if os.path.isfile(request.param) else str(data.hub_file(request.param))


@pytest.fixture(scope="module")
def lines(documents):
    return [line[:200] for text in documents for line in text.splitlines() if len(line) >= 20][:30_000]


def batches(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


@functools.cache
def rivals_for(path, samples):
    return rivals(path, samples)


def compare(race, path, texts, method, calls, floor):
    def contender(library):
        def prepare():
            call = getattr(library(path), method)
            return lambda: sum(call(argument) is None for argument in calls)

        return prepare

    others = rivals_for(path, tuple(texts[:50]))
    others = {name: contender(library) for name, library in others.items() if hasattr(library, method)}
    if any(f"--{name.replace('/', '--')}" in path for name in FASTEST):
        floor *= 2
    race(contender(Tokenmill), others, floor=floor, size=sum(len(text.encode()) for text in texts))


# The floors are well under half of what the slowest family, Unigram, gives on two cores. Those of
# `FASTEST` are doubled, which their plain engine does not reach.


def test_bulk(race, path, documents):
    compare(race, path, documents, "bulk", batches(documents, 1000), floor=4)


def test_loader(race, path, documents):
    compare(race, path, documents, "padded", batches(documents, 64), floor=4)


def test_short(race, path, lines):
    compare(race, path, lines, "padded", batches(lines, 32), floor=3)


def test_single(race, path, lines):
    compare(race, path, lines, "single", lines, floor=2)


def test_offsets(race, path, documents):
    compare(race, path, documents, "offsets", batches(documents, 1000), floor=3)


def test_decode(race, path, documents):
    rows = Tokenmill(path).bulk(documents).to_lists()
    compare(race, path, documents, "decode", batches(rows, 1000), floor=3)


def test_load(race, path, documents):
    def contender(library):
        return lambda: lambda: library(path).bulk(documents[:1])

    others = rivals_for(path, tuple(documents[:50]))
    race(contender(Tokenmill), {name: contender(library) for name, library in others.items()}, floor=0.5)


@pytest.mark.parametrize(("method", "size"), [("bulk", 1000), ("padded", 64)])
@pytest.mark.parametrize("name", ["protein-bpe", "protein-wordlevel"])
def test_proteins(race, name, method, size):
    rng, residues = np.random.default_rng(0), np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
    proteins = [rng.choice(residues, length).tobytes().decode() for length in rng.integers(50, 900, 2000)]
    compare(race, str(data.fixture(name)), proteins, method, batches(proteins, size), floor=20)


def test_with_tokens(race):
    path = data.hub_file("FacebookAI/xlm-roberta-base")

    def add():
        tok = tokenmill.load(path)
        return lambda: tok.with_tokens(["<new>"]).encode("a <new> token")

    race(add, {"load": lambda: lambda: tokenmill.load(path).encode("a <new> token")}, floor=10)
