"""The arguments of the encoding calls, against the reference."""

import collections
import json
import random

import numpy as np
import pytest
import tokenizers

import tokenmill
from tests.support import data
from tests.support.compare import attempt, plain_reference
from tests.support.texts import awkward

COLUMNS = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
    "word_ids": "word_ids",
    "sequence_ids": "sequence_ids",
}
EVERYTHING = dict.fromkeys(
    ["return_token_type_ids", "return_special_tokens_mask", "return_offsets_mapping", "return_word_ids"], True
)
abc = tokenmill.load(data.fixture("abc-template"))


def column(encodings, field):
    rows = [getattr(encoding, field) for encoding in encodings]
    return [[-1 if v is None else list(v) if isinstance(v, tuple) else v for v in row] for row in rows]


@pytest.mark.parametrize("name", [*data.REGULAR, "google-bert/bert-base-uncased", "FacebookAI/roberta-base"])
def test_random_calls_give_the_reference_arrays(name):
    reference, tok = plain_reference(data.read(name)), tokenmill.loads(data.read(name))
    rng, own = random.Random(name), sorted(reference.get_vocab())[:40]
    compared = 0
    for _ in range(data.scaled(150)):
        pre_split, add, overflow, is_pair = (rng.random() < 0.4 for _ in range(4))
        texts, pairs = (
            [[awkward(rng, own, 3), "", "A"] if pre_split else awkward(rng, own, 12)[:40] for _ in range(3)]
            for _ in range(2)
        )
        max_length, stride, multiple = (
            rng.randint(12, 30),
            overflow * rng.randint(0, 2),
            rng.choice([None, 8]),
        )
        strategy = rng.choice(["longest_first", "only_first", "only_second"])
        padding, pad_side, cut_side = (
            rng.choice(["longest", "max_length"]),
            *rng.choices(["left", "right"], k=2),
        )
        reference.enable_truncation(max_length, stride=stride, strategy=strategy, direction=cut_side)
        length = max_length if padding == "max_length" else None
        reference.enable_padding(direction=pad_side, pad_id=2, length=length, pad_to_multiple_of=multiple)
        arguments = {
            "add_special_tokens": add, "is_split_into_words": pre_split, "padding": padding, "pad_id": 2,
            "padding_side": pad_side, "pad_to_multiple_of": multiple, "truncation": strategy,
            "max_length": max_length, "truncation_side": cut_side, "stride": stride,
            "return_overflowing_tokens": overflow, **EVERYTHING,
        }  # fmt: skip
        inputs = list(zip(texts, pairs, strict=True)) if is_pair else texts
        try:
            encodings = reference.encode_batch(inputs, is_pretokenized=pre_split, add_special_tokens=add)
        except BaseException:
            with pytest.raises(tokenmill.EncodeError, match=r"row \d"):
                tok(texts, pairs if is_pair else None, **arguments)
            continue
        batch = tok(texts, pairs if is_pair else None, **arguments)
        groups = [[encoding, *encoding.overflowing * overflow] for encoding in encodings]
        expected = {key: column([row for group in groups for row in group], f) for key, f in COLUMNS.items()}
        if overflow:
            expected["overflow_to_sample_mapping"] = [at for at, group in enumerate(groups) for _ in group]
        assert {key: array.tolist() for key, array in batch.items()} == expected
        assert all(a.dtype == np.int64 and a.flags.c_contiguous and a.flags.writeable for a in batch.values())
        compared += 1
    assert compared > data.scaled(50)


def test_only_calling_the_tokenizer_takes_the_files_own_settings():
    reference = plain_reference(data.read("abc-template"))
    texts = ["A B C A B C A", "A"]
    whole = [encoding.ids for encoding in reference.encode_batch(texts)]
    reference.enable_truncation(5, stride=1, direction="left")
    reference.enable_padding(direction="left", pad_id=2, length=7)
    tok = tokenmill.loads(reference.to_str())
    assert tok(texts)["input_ids"].tolist() == [encoding.ids for encoding in reference.encode_batch(texts)]
    assert tok.encode_batch(texts).to_lists() == [tok.encode(text) for text in texts] == whole
    assert tok.count(texts).tolist() == [len(ids) for ids in whole]
    assert tok(texts, padding=True, truncation=False)["input_ids"].shape == (2, len(whole[0]))
    assert tok(texts, padding=True, max_length=4)["input_ids"].shape == (2, 4)


def test_a_max_length_above_the_files_fixed_padding_pads_to_the_longest():
    reference, texts = plain_reference(data.read("abc-template")), ["A B C A B C A", "A"]
    reference.enable_padding(length=4)
    tok = tokenmill.loads(reference.to_str())
    reference.enable_padding()
    reference.enable_truncation(6)
    assert tok(texts, max_length=6)["input_ids"].tolist() == [it.ids for it in reference.encode_batch(texts)]


def test_overflow_is_mapped_even_without_truncation():
    assert abc(["A", "B"], return_overflowing_tokens=True)["overflow_to_sample_mapping"].tolist() == [0, 1]


def test_a_row_is_found_by_any_integer():
    assert abc.encode_batch(["A", "B"] * 150)[np.uint8(1)].tolist() == abc.encode("B")


def test_type_ids_come_by_default_for_pairs_whose_template_sets_them():
    assert list(abc("A")) == ["input_ids", "attention_mask"]
    assert "token_type_ids" in abc("A", "")
    assert "token_type_ids" not in tokenmill.load(data.fixture("protein-bpe"))("A", "C")


def test_one_text_is_a_batch_of_one():
    reference = plain_reference(data.read("abc-template"))
    assert abc("A B", "")["input_ids"].tolist() == [reference.encode("A B", "").ids]
    words = abc(["A", "B"], is_split_into_words=True)["input_ids"].tolist()
    assert words == [reference.encode(["A", "B"], is_pretokenized=True).ids]
    assert abc.tokenize("A B") == reference.encode("A B", add_special_tokens=False).tokens


def test_a_narrow_dtype_never_wraps_around():
    assert abc(["A", "B C"], dtype=np.int32)["input_ids"].dtype == np.int32
    with pytest.raises(tokenmill.EncodeError, match=r"input_ids.*uint8"):
        abc(["A", "B C"], pad_id=300, dtype="uint8")


def test_a_kept_result_is_not_overwritten_by_later_calls():
    first = abc(["A B C " * 5000])["input_ids"][0, 1:]
    expected = first.copy()
    for _ in range(10):
        abc(["C C C " * 5000])
    assert np.array_equal(first, expected)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"padding": False}, tokenmill.EncodeError, "row 0.*encode_batch"),
        ({"padding": "max_length"}, tokenmill.EncodeError, "needs max_length"),
        (
            {"padding": "max_length", "max_length": 3, "truncation": False},
            tokenmill.EncodeError,
            "row 1.*truncation",
        ),
        ({"padding": "yes"}, tokenmill.EncodeError, "padding must be one of"),
        ({"truncation": True}, tokenmill.EncodeError, "needs max_length"),
        ({"max_length": 1}, tokenmill.EncodeError, "special tokens alone take 2"),
        ({"max_length": -1}, tokenmill.EncodeError, "max_length must be from 0"),
        ({"max_length": "5"}, TypeError, "max_length must be an int"),
        (
            {"max_length": 3, "stride": 1, "return_overflowing_tokens": True},
            tokenmill.EncodeError,
            "stride is 1",
        ),
        ({"text_pair": ["A"]}, tokenmill.EncodeError, "2 texts, but 1 second"),
        ({"text_pair": ["A", None]}, TypeError, "row 1, second text"),
        ({"text_pair": {"A": 1, "B": 2}}, TypeError, "not a mapping.*mapper"),
        ({"threads": 0}, tokenmill.EncodeError, "threads must be from 1"),
        ({"dtype": float}, TypeError, "integer type"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        abc(["A", "A B C"], **arguments)


def test_a_pad_token_is_needed_only_when_a_row_is_short():
    tok = tokenmill.loads(json.dumps({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}}))
    assert tok(["aa", "aa"])["input_ids"].shape == (2, 2)
    with pytest.raises(tokenmill.EncodeError, match=r"row 1.*pad_id=.*pad_token="):
        tok(["aa", "a"])


@pytest.mark.parametrize("name", ["abc-template", "protein-bpe", "protein-wordlevel"])
def test_unknown_text_can_be_refused(name):
    tok = tokenmill.load(data.fixture(name))
    assert tok.encode("ABC", on_unknown="error") == plain_reference(data.read(name)).encode("ABC").ids
    for call in (tok, tok.encode_batch, tok.count):
        with pytest.raises(tokenmill.EncodeError, match=r"row 1.*position 2.*'é'"):
            call(["ABC", "ABéC"], on_unknown="error")


def test_an_unknown_token_that_is_also_a_residue_is_no_error():
    tok = tokenmill.load(data.fixture("protein-bpe"))
    assert (
        tok.encode("AXA", on_unknown="error") == plain_reference(data.read("protein-bpe")).encode("AXA").ids
    )


@pytest.mark.parametrize("name", [*data.REGULAR, *data.HUB_MODELS])
def test_split_special_tokens_gives_no_special_id(name):
    reference, tok = plain_reference(data.read(name)), tokenmill.loads(data.read(name))
    reference.encode_special_tokens = True
    special = {id: t.content for id, t in reference.get_added_tokens_decoder().items() if t.special}
    forbidden, rng = special.keys() - {tok.unk_token_id}, random.Random(name)
    for text in [*special.values(), *(awkward(rng, list(special.values())) for _ in range(100))]:
        ids = tok.encode(text, add_special_tokens=False, split_special_tokens=True)
        assert not forbidden & set(ids)
        unmatched = attempt(lambda text=text: reference.encode(text, add_special_tokens=False).ids)
        assert ids == unmatched or forbidden & set(unmatched)


def test_dropout_follows_the_references_distribution_and_the_seed():
    vocab = {token: id for id, token in enumerate(["a", "b", "c", "ab", "bc", "abc", "ca", "abca"])}
    merges = [("a", "b"), ("b", "c"), ("ab", "c"), ("c", "a"), ("abc", "a")]
    reference = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges, dropout=0.3))
    tok, texts = tokenmill.load(reference), ["abcabc"] * 40_000
    ours = collections.Counter(map(tuple, tok.encode_batch(texts, seed=1).to_lists()))
    theirs = collections.Counter(tuple(encoding.ids) for encoding in reference.encode_batch_fast(texts))
    # Chance alone gives about 0.01.
    assert ((ours - theirs) + (theirs - ours)).total() / (2 * len(texts)) < 0.03
    runs = [
        tok.encode_batch(texts, seed=seed, threads=threads).to_lists()
        for seed, threads in [(1, 1), (1, 3), (2, 1), (None, 1), (None, 1)]
    ]
    assert runs[0] == runs[1]
    assert runs[1] != runs[2] != runs[3] != runs[4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_length": 4, "stride": 1}, "stride needs return_overflowing_tokens"),
        ({"return_overflowing_tokens": True, "stride": 1}, "stride needs truncation"),
        ({"max_length": 4, "truncation": False}, "max_length needs truncation"),
        ({"padding": False, "pad_to_multiple_of": 8}, "pad_to_multiple_of needs padding"),
        ({"padding": False, "padding_side": "up"}, "padding_side must be"),
        ({"truncation_side": "up"}, "truncation_side must be"),
    ],
)
def test_an_argument_that_would_do_nothing_is_refused(arguments, message):
    for call in (lambda: abc("A", **arguments), lambda: abc.collator(**arguments)):
        with pytest.raises(tokenmill.EncodeError, match=message):
            call()


def test_numpy_may_read_the_first_cell_of_an_empty_result():
    tok = tokenmill.load(data.fixture("protein-bpe"))
    for empty in (tok.encode_batch([]).ids, tok.encode_batch([""]).ids, tok.count([]), tok([])["input_ids"]):
        target = np.zeros(empty.shape)
        np.copyto(target, empty, where=target > 0)
        assert empty.ctypes.data >= 4096
