"""ESM-2's vocabulary and a Tekken file on one thread, beside their own libraries."""

import random

from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from transformers import AutoTokenizer

import tokenmill
from tests.support import data

MODEL = "facebook/esm2_t6_8M_UR50D"


def test_esm(race):
    rng = random.Random(0)
    proteins = ["".join(rng.choices("ACDEFGHIKLMNPQRSTVWY", k=rng.randrange(50, 900))) for _ in range(1000)]

    def ours():
        tok = tokenmill.load(MODEL)
        # A table of bytes remembers no text. This leaves out building it and the first touch of memory.
        tok.encode_batch(proteins, threads=1)
        return lambda: tok.encode_batch(proteins, threads=1)

    def theirs():
        tokenizer = AutoTokenizer.from_pretrained(MODEL)
        return lambda: tokenizer(proteins, return_attention_mask=False)

    race(ours, {"EsmTokenizer": theirs}, floor=700, size=sum(map(len, proteins)))


def test_tekken(race, documents, tmp_path):
    (path := tmp_path / "tekken.json").write_bytes(
        data.read("tokenizers/other/tiktoken/tekken_240911.json.xz")
    )
    oracle = Tekkenizer.from_file(path)

    def ours():
        tok = tokenmill.load(path)
        return lambda: tok.encode_batch(documents, threads=1)

    def theirs():
        return lambda: [oracle.encode(text, bos=False, eos=False) for text in documents]

    race(ours, {"mistral-common": theirs}, floor=13, size=sum(len(text.encode()) for text in documents))
