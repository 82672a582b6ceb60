"""The bytes of every token, and the special ids."""

import json
import random

import pytest

import tokenmill
from tests.support import data
from tests.support.compare import plain_reference
from tests.support.models import word_level
from tests.support.texts import awkward

LOSSLESS = {
    "openai-community/gpt2": "",
    "tokenizers/large/mistral-7b.json.xz": " ",
    "tokenizers/other/sentencepiece/mistral-v7.model.xz": " ",
    "tokenizers/other/tiktoken/p50k_base.tiktoken.xz": "",
    "tokenizers/other/tiktoken/tekken_240911.json.xz": "",
    "tokenizers/other/gguf/llama-spm.gguf.xz": " ",
    "tokenizers/other/gguf/gpt-2.gguf.xz": "",
}


@pytest.mark.parametrize(("name", "prefix"), LOSSLESS.items())
def test_the_bytes_of_a_texts_tokens_give_the_text(name, prefix):
    tok, rng = tokenmill.loads(data.read(name)), random.Random(name)
    table = tok.token_bytes()
    for _ in range(200):
        text = "It 's a . " + awkward(rng).replace("▁", "")
        ids = tok.encode(text, add_special_tokens=False, split_special_tokens=True)
        assert b"".join(table[id] for id in ids).decode() == prefix + text


@pytest.mark.parametrize("name", [*data.REGULAR, "google-bert/bert-base-uncased", "google-t5/t5-small"])
def test_each_token_adds_its_bytes_to_the_references_text(name):
    reference, tok = plain_reference(data.read(name)), tokenmill.loads(data.read(name))
    table, added = tok.token_bytes(), reference.get_added_tokens_decoder()
    assert len(table) == max(reference.get_vocab().values()) + 1
    assert tok.special_ids == {id for id, token in added.items() if token.special}
    first = reference.token_to_id("a") or reference.token_to_id("A") or 0
    start = reference.decode([first], skip_special_tokens=False).encode()
    expected = reference.decode_batch([[first, id] for id in range(len(table))], skip_special_tokens=False)
    assert [(start + it).decode(errors="replace") for it in table] == expected


def test_added_tokens_are_not_read_as_byte_level():
    tok = tokenmill.loads(data.read("openai-community/gpt2"))
    tok = tok.with_tokens(["café"]).with_tokens(["<é>"], special=True)
    table, text = tok.token_bytes(), "a café<é> b"
    assert b"".join(table[id] for id in tok.encode(text, add_special_tokens=False)).decode() == text
    assert tok.special_ids & {len(tok) - 2, len(tok) - 1} == {len(tok) - 1}


def test_gaps_among_the_ids():
    file = word_level(special=["<unk>"], ordinary=["a"]) | {"decoder": {"type": "Fuse"}}
    file["model"]["vocab"]["b"] = 4
    assert tokenmill.loads(json.dumps(file)).token_bytes() == [b"<unk>", b"a", b"", b"", b"b"]
    file["model"]["vocab"]["b"] = 2**31
    with pytest.raises(tokenmill.TokenmillError, match="the largest id is 2147483648"):
        tokenmill.loads(json.dumps(file)).token_bytes()
