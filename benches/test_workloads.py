"""The everyday workloads, beside tokenizers 0.23.3 and whichever fast libraries are installed."""

import functools
import os

import numpy as np
import pytest

import tokenmill
from benches.libraries import Tokenmill, rivals
from tests.support import data

TOKENIZERS = ["openai-community/gpt2", "google-bert/bert-base-uncased", "FacebookAI/xlm-roberta-base"]
# For each of those, near half of the measured speed over the reference's, on two cores.
FLOORS = {
    "bulk": (24, 40, 9),
    "fresh": (14, 16, 5),
    "loader": (30, 32, 8),
    "short": (16, 20, 6),
    "single": (8, 12, 4),
    "offsets": (18, 20, 6),
    "decode": (5, 17, 5),
    "load": (2.2, 2.2, 5),
}


def pytest_generate_tests(metafunc):
    if "model" in metafunc.fixturenames:
        metafunc.parametrize("model", metafunc.config.getoption("tokenizer") or TOKENIZERS)


@pytest.fixture
def path(model):
    return model if os.path.isfile(model) else str(data.hub_file(model))


@pytest.fixture
def floor(request, model):
    """The floors hold for the default text. On any other text or file, only a loss fails."""
    if request.config.getoption("corpus") or model not in TOKENIZERS:
        return 1
    return FLOORS[request.node.originalname.removeprefix("test_")][TOKENIZERS.index(model)]


@pytest.fixture(scope="module")
def lines(documents):
    return [line[:200] for text in documents for line in text.splitlines() if len(line) >= 20][:30_000]


@pytest.fixture(scope="module")
def proteins():
    rng, residues = np.random.default_rng(0), np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
    return [rng.choice(residues, length).tobytes().decode() for length in rng.integers(50, 900, 2000)]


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
    race(contender(Tokenmill), others, floor=floor, size=sum(len(text.encode()) for text in texts))


def test_bulk(race, path, documents, floor):
    compare(race, path, documents, "bulk", batches(documents, 1000), floor)


def test_fresh(race, path, documents, floor):
    first = documents[:200]
    compare(race, path, first, "bulk", batches(first, 16), floor)


def test_loader(race, path, documents, floor):
    compare(race, path, documents, "padded", batches(documents, 64), floor)


def test_short(race, path, lines, floor):
    compare(race, path, lines, "padded", batches(lines, 32), floor)


def test_single(race, path, lines, floor):
    compare(race, path, lines, "single", lines, floor)


def test_offsets(race, path, documents, floor):
    compare(race, path, documents, "offsets", batches(documents, 1000), floor)


def test_decode(race, path, documents, floor):
    rows = Tokenmill(path).bulk(documents).to_lists()
    compare(race, path, documents, "decode", batches(rows, 1000), floor)


def test_load(race, path, documents, floor):
    def contender(library):
        return lambda: lambda: library(path).bulk(documents[:1])

    others = rivals_for(path, tuple(documents[:50]))
    race(contender(Tokenmill), {name: contender(library) for name, library in others.items()}, floor=floor)


@pytest.mark.parametrize(("method", "size"), [("bulk", 1000), ("padded", 64)])
@pytest.mark.parametrize(
    ("name", "floors"),
    [("protein-bpe", {"bulk": 30, "padded": 75}), ("protein-wordlevel", {"bulk": 450, "padded": 550})],
    ids=["bpe", "wordlevel"],
)
def test_proteins(race, proteins, name, floors, method, size):
    compare(race, str(data.fixture(name)), proteins, method, batches(proteins, size), floors[method])


def test_proteins_with_4000_tokens(race, proteins, tmp_path):
    seen, unseen = proteins[:500], proteins[500:]
    tokenmill.train(seen, 4000, preset="sequences").save(path := tmp_path / "tokenizer.json")
    compare(race, str(path), unseen, "bulk", batches(unseen, 1000), floor=5)


def test_with_tokens(race):
    path = data.hub_file("FacebookAI/xlm-roberta-base")

    def add():
        tok = tokenmill.load(path)
        return lambda: tok.with_tokens(["<new>"]).encode("a <new> token")

    race(add, {"load": lambda: lambda: tokenmill.load(path).encode("a <new> token")}, floor=20)
