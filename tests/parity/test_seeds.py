"""A large vocabulary fills the word cache at load, which must not change an id."""

import itertools
import json
import random
import string

import tokenizers

import tokenmill


def test_a_token_that_does_not_merge_to_itself_is_not_seeded_as_itself():
    rng, letters = random.Random(0), string.ascii_lowercase
    pairs = rng.sample(list(itertools.product(letters, letters)), 26**2)
    merges = [*pairs, *((a + b, c) for a, b in pairs for c in letters)]
    tokens = [*letters, *map("".join, merges)]
    model = {"type": "BPE", "vocab": {it: id for id, it in enumerate(tokens)}, "merges": merges}
    file = json.dumps({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}})
    expected = tokenizers.Tokenizer.from_str(file).encode(" ".join(tokens)).ids
    assert len(expected) > len(tokens) + 1000
    assert tokenmill.loads(file).encode(" ".join(tokens)) == expected
