"""The collator with NumPy arrays. Real data loaders are in integration/test_loader.py."""

import functools

import numpy as np
import pytest

import tokenmill
from tests.support.compare import plain_reference
from tests.support.data import corpus, fixture, read


@pytest.fixture(scope="module")
def tok():
    return tokenmill.load(fixture("protein-wordlevel"), mask_token="<m>")


def padded(name, inputs):
    reference = plain_reference(read(name))
    reference.enable_padding()
    return np.array([it.ids for it in reference.encode_batch(inputs)])


def test_other_fields_pass_through(tok):
    samples = [
        {
            "text": "MKV",
            "label": 1,
            "weight": 0.5,
            "name": "a",
            "sites": [1],
            "vector": np.ones(2),
            "gap": None,
        },
        {"text": "L", "label": 0, "weight": 2.0, "name": "b", "sites": [], "vector": np.zeros(2), "gap": 1},
    ]
    batch = tok.collator(return_tensors="np")(samples)
    assert batch["input_ids"].tolist() == padded("protein-wordlevel", ["MKV", "L"]).tolist()
    assert [batch[key].tolist() for key in ("label", "weight", "vector")] == [
        [1, 0],
        [0.5, 2],
        [[1, 1], [0, 0]],
    ]
    assert [batch[key] for key in ("name", "sites", "gap")] == [["a", "b"], [[1], []], [None, 1]]
    assert ("text" in batch, batch["labels"].tolist()) == (False, [1, 0])


def test_texts_columns_and_pairs(tok):
    collate, expected = tok.collator(return_tensors="np"), padded("protein-wordlevel", ["MKV", "L"]).tolist()
    assert collate(["MKV", "L"])["input_ids"].tolist() == expected
    assert collate({"text": ["MKV", "L"]})["input_ids"].tolist() == expected
    assert collate([])["input_ids"].shape == (0, 0)
    pair = tok.collator("a", "b", return_tensors="np")([{"a": "MKV", "b": "L"}])
    assert pair["input_ids"].tolist() == padded("protein-wordlevel", [("MKV", "L")]).tolist()


def test_fields_follow_overflowing_rows(tok):
    collate = tok.collator(max_length=4, return_overflowing_tokens=True, return_tensors="np")
    assert collate([{"text": "MKVLA", "id": 7}, {"text": "M", "id": 8}])["id"].tolist() == [7, 7, 7, 8]


def test_causal_labels_keep_an_end_token_that_also_pads():
    tok = tokenmill.load(fixture("protein-wordlevel"), pad_token="</s>")
    batch = tok.collator(causal=True, dtype="uint8", return_tensors="np")(["MKV", "L"])
    long, short = (it.ids for it in plain_reference(read("protein-wordlevel")).encode_batch(["MKV", "L"]))
    assert batch["labels"].tolist() == [long, [*short, -100, -100]]


@pytest.mark.parametrize(("name", "mask"), [("protein-wordlevel", "<m>"), ("protein-bpe", "?")])
def test_masking(name, mask):
    tok = tokenmill.load(fixture(name), mask_token=mask)
    texts = [f"{text[:200]}<pad>{mask}{text[200:400]}" for text in corpus("protein", 400)]
    original = padded(name, texts)
    special = list(plain_reference(read(name)).get_added_tokens_decoder())
    is_special = np.isin(original, special)
    batch = tok.collator(mlm_probability=0.15, seed=1, return_tensors="np")(texts)
    ids, labels = batch["input_ids"], batch["labels"]
    is_chosen = labels != -100

    assert list(batch) == ["input_ids", "attention_mask", "labels"]
    assert not (is_chosen & is_special).any()
    assert (np.where(is_chosen, labels, ids) == original).all()
    assert is_chosen.sum() / (~is_special).sum() == pytest.approx(0.15, abs=0.005)
    is_masked = ids[is_chosen] == tok.mask_token_id
    assert is_masked.mean() == pytest.approx(0.8, abs=0.015)
    assert (ids == original)[is_chosen].mean() == pytest.approx(0.1, abs=0.015)
    assert not np.isin(ids[is_chosen][~is_masked], special).any()


def test_masking_is_seeded(tok):
    def two_batches(seed):
        collate = tok.collator(mlm_probability=0.5, seed=seed, return_tensors="np")
        return [collate(["MKVLA" * 20])["labels"].tolist() for _ in range(2)]

    first, second = two_batches(1)
    assert first != second
    assert two_batches(1) == [first, second] != two_batches(2)


def test_errors(tok):
    with pytest.raises(tokenmill.ConfigError, match="mask_token="):
        tokenmill.load(fixture("protein-bpe")).collator(mlm_probability=0.15)
    for options, message in [
        ({"mlm_probability": 15}, "from 0 to 1"),
        ({"mlm_probability": 0.1, "causal": True}, "not both"),
        ({"truncation": True}, "needs max_length"),
    ]:
        with pytest.raises(tokenmill.EncodeError, match=message):
            tok.collator(**options)
    collate = tok.collator(causal=True, return_tensors="np")
    for samples, message in [
        ([{"sequence": "M"}], r"no field 'text', only \['sequence'\]"),
        ([{"text": "M"}, {"text": "M", "id": 1}], "row 1: its fields"),
        ([{"text": "M", "labels": 1}], "'labels', which the collator also makes"),
    ]:
        with pytest.raises(tokenmill.EncodeError, match=message):
            collate(samples)
    with pytest.raises(TypeError, match=r"row 1: .*None"):
        collate([{"text": "M"}, {"text": None}])


@pytest.mark.parametrize("padding_side", ["left", "right"])
@pytest.mark.parametrize("crop", ["left", "right"])
def test_stored_padding_is_cut_first_and_gets_no_labels(padding_side, crop):
    tok, texts = tokenmill.from_alphabet("ACGT"), ["ACGTTGCA", "GATT", "A"]
    reference = plain_reference(tok.to_str())
    reference.enable_truncation(5, direction=crop)
    expected = [it.ids for it in reference.encode_batch(texts)]
    # An ordinary token pads, so only the mask tells it from text.
    stored = tok(texts, padding_side=padding_side, pad_id=tok.token_to_id("T"))
    for feed in (tok.mapper, functools.partial(tok.collator, return_tensors="np")):
        batch = feed("input_ids", max_length=5, crop=crop, causal=True)(stored)
        labels, is_token = np.array(batch["labels"]), np.array(batch["attention_mask"]) == 1
        assert [row[row != -100].tolist() for row in labels] == expected
        assert np.array(batch["input_ids"])[is_token].tolist() == labels[is_token].tolist()
        labels = np.array(feed("input_ids", mlm_probability=1.0)(stored)["labels"])
        assert (labels != -100).sum(1).tolist() == list(map(len, texts))
