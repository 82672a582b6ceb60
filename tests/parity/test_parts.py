"""A long text is cut into parts, for threads and for truncation. No cut may show in the ids."""

import json
import random

import pytest

import tokenmill
from tests.support.compare import plain_reference
from tests.support.tuning import tuned
from tokenmill._engine.plan import Tuning

WORDS = ["ab", "ba", "bb", "bab", "яb", "bя", "b."]


@pytest.mark.parametrize("marker", ["▁", "a", "b", "я", ".", "\n"])
@pytest.mark.parametrize("scheme", ["always", "first", "never"])
def test_any_character_may_stand_for_the_space(marker, scheme):
    vocab = {token: id for id, token in enumerate(["?", *WORDS, *(marker * 2 + word for word in WORDS)])}
    file = {
        "version": "1.0",
        "pre_tokenizer": {"type": "Metaspace", "replacement": marker, "prepend_scheme": scheme},
        "model": {"type": "WordLevel", "unk_token": "?", "vocab": vocab},
    }
    rng, source = random.Random(0), json.dumps(file)
    text = "".join(rng.choice(WORDS) + rng.choice(" \n") for _ in range(2000))
    tok = tuned(tokenmill.loads(source), Tuning(Tuning.from_environment().disabled, task_bytes=64))
    assert tok.encode_batch([text], threads=4).to_lists() == [plain_reference(source).encode(text).ids]
