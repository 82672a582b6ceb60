"""The forms that ids come in."""

import random

import numpy as np
import pytest

import tokenmill
from tests.support import data
from tests.support.compare import plain_reference

FAMILIES = [
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "tokenizers/large/mistral-7b.json.xz",
]
protein = tokenmill.load(data.fixture("protein-bpe"))


def test_rows_in_every_form():
    texts, reference = ["MKV", "", "ACDEF"], plain_reference(data.read("protein-bpe"))
    rows, padded = protein.encode_batch(texts), protein(texts)
    labels = np.where(padded["attention_mask"], padded["input_ids"], -100)
    forms = [rows, rows.to_lists(), map(tuple, rows), padded["input_ids"], labels, labels.tolist()]
    forms += [labels.astype(np.int16), np.asfortranarray(labels)]
    assert [protein.decode_batch(form) for form in forms] == [texts] * len(forms)
    ids = padded["input_ids"][0]
    assert protein.decode(ids, skip_special_tokens=False) == reference.decode(ids.tolist(), False)


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ([-1], tokenmill.TokenmillError),
        ([2**32], tokenmill.TokenmillError),
        ([2**70], tokenmill.TokenmillError),
        ([1.0], TypeError),
        ([None], TypeError),
        ("abc", TypeError),
        (5, TypeError),
        (np.ones(2), TypeError),
    ],
)
def test_a_bad_id_names_its_row(row, error):
    with pytest.raises(error, match="row 1"):
        protein.decode_batch([[8], row])


@pytest.mark.parametrize("name", FAMILIES)
def test_any_ids_decode_as_in_the_reference(name):
    reference, tok, rng = (
        plain_reference(data.read(name)),
        tokenmill.loads(data.read(name)),
        random.Random(name),
    )
    rows = [
        [rng.randrange(rng.choice([300, len(tok) + 50])) for _ in range(rng.randrange(40))]
        for _ in range(500)
    ]
    for skip in (False, True):
        assert tok.decode_batch(rows, skip) == reference.decode_batch(rows, skip_special_tokens=skip)


@pytest.mark.parametrize("dtype", ["u2", "u4", "i4", "i8", ">u4", ">i8"])
def test_an_array_is_read_by_its_strides_and_alignment(dtype):
    tok, text = tokenmill.load(data.fixture("protein-bpe")), "MKVLAGGHW"
    ids = np.array(plain_reference(data.read("protein-bpe")).encode(text).ids, dtype)
    records = np.zeros(len(ids), [("flag", "u1"), ("id", dtype), ("logprob", "f2")])
    records["id"] = ids
    shifted = np.frombuffer(b"\0" + ids.tobytes(), dtype, offset=1)
    for array in (records["id"], shifted, ids[::-1].copy()[::-1], np.repeat(ids, 2)[::2]):
        assert tok.decode(array) == tok.decode_batch([array])[0] == tok.decode_batch(array[None])[0] == text
        assert tokenmill.Rows(array, np.array([0, len(ids)])).to_lists() == [ids.tolist()]
        assert tokenmill.pack([array], len(ids))["input_ids"].tolist() == [ids.tolist()]
        assert tok.stream(array).step(ids[0]) == "M"
