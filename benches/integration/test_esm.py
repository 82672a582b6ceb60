"""ESM-2's vocabulary beside transformers' `EsmTokenizer`, on random proteins."""

import random

from transformers import AutoTokenizer

import tokenmill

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

    race(ours, {"EsmTokenizer": theirs}, floor=500, size=sum(map(len, proteins)))
