"""Words that never repeat: reads, a chromosome, and sentences under merges that cross spaces."""

import pytest
import tokenizers

import tokenmill
from benches.conftest import SECOND_CORE_FLOOR, two_cores
from benches.texts import random_dna
from tests.support import data

BASES = 3_000_000


@pytest.fixture(scope="module")
def dna_file():
    return tokenmill.train(random_dna(300_000, 500), 4000, preset="sequences").to_str()


def encoding(file, texts, threads=1):
    def set_up():
        tok = tokenmill.loads(file)
        return lambda: tok.encode_batch(texts, threads=threads)

    return set_up


def test_a_chromosome_keeps_up_with_reads(race, dna_file):
    chromosome, reads = (encoding(dna_file, random_dna(BASES, length)) for length in (BASES, 1000))
    race(chromosome, {"reads of 1 kb": reads}, floor=0.6, size=BASES)


@two_cores
def test_a_chromosome_takes_two_cores(race, dna_file):
    one, two = (encoding(dna_file, random_dna(4 * BASES, 4 * BASES), threads) for threads in (1, 2))
    race(two, {"one thread": one}, floor=SECOND_CORE_FLOOR, size=4 * BASES)


def beside_the_reference(race, file, texts, floor):
    def reference():
        tok = tokenizers.Tokenizer.from_str(file)
        return lambda: [tok.encode(text) for text in texts]

    race(encoding(file, texts), {"tokenizers": reference}, floor=floor, size=len("".join(texts).encode()))


def test_dna(race, dna_file):
    beside_the_reference(race, dna_file, random_dna(BASES // 3, 100_000)[3:], floor=15)


def test_superwords(race):
    file = data.read("tokenizers/large/superword.json.xz").decode()
    beside_the_reference(race, file, data.corpus("english", 300), floor=8)
