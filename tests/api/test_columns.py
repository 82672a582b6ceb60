"""Every kind of input that needs no more than NumPy and Arrow, and Arrow output."""

import gc

import numpy as np
import pytest

import tokenmill
from tests.support.compare import plain_reference
from tests.support.data import need, read

TEXTS = ["hi there", "", "héllo 中文 😀", "a text that is longer than the twelve bytes of a view", "hi there"]


@pytest.fixture(scope="module")
def tok():
    return tokenmill.loads(read("chatml-bytelevel"))


@pytest.fixture(scope="module")
def pa():
    return need("pyarrow")


def expected(inputs, **options):
    return [it.ids for it in plain_reference(read("chatml-bytelevel")).encode_batch(inputs, **options)]


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        iter,
        lambda texts: [text.encode() for text in texts],
        np.array,
        lambda texts: np.array(texts, object),
        lambda texts: np.array(texts, "T"),
        lambda texts: np.array([text.encode() for text in texts]),
    ],
)
def test_iterables(tok, make):
    assert tok.encode_batch(make(TEXTS)).to_lists() == expected(TEXTS)
    assert tok.count(make(TEXTS)).tolist() == list(map(len, expected(TEXTS)))


@pytest.mark.parametrize(
    "kind", ["string", "large_string", "string_view", "binary", "large_binary", "dictionary"]
)
def test_arrow_with_slices_and_chunks(tok, pa, kind):
    padded = [None, *TEXTS, None]
    whole = pa.array(padded).dictionary_encode() if kind == "dictionary" else pa.array(padded, kind)
    column = whole[1:-1]
    chunked = pa.chunked_array([column[:2], column[2:2], column[2:]])
    for texts in (column, chunked):
        assert tok.encode_batch(texts).to_lists() == expected(TEXTS)
        assert tok(texts)["attention_mask"].sum(1).tolist() == list(map(len, expected(TEXTS)))
    assert tok.encode_batch(column, chunked).to_lists() == expected(list(zip(TEXTS, TEXTS, strict=True)))
    with pytest.raises(TypeError, match=r"row 5: .*null"):
        tok.encode_batch(pa.chunked_array([column, whole]))


def test_arrow_is_not_iterated(tok, pa):
    class OnlyArrow:
        __arrow_c_array__ = pa.array(TEXTS).__arrow_c_array__

    assert tok.encode_batch(OnlyArrow()).to_lists() == expected(TEXTS)


def test_arrow_lists_of_words(tok, pa):
    words = [["skipped"], ["hi", "there"], ["it"]]
    batch = tok(pa.array(words)[1:], is_split_into_words=True)
    rows = [ids[mask == 1].tolist() for ids, mask in zip(*batch.values(), strict=True)]
    assert rows == expected(words[1:], is_pretokenized=True)


def test_arrow_output_shares_the_ids(tok, pa):
    rows = tok.encode_batch(TEXTS)
    array = pa.array(rows)
    assert array.values.buffers()[1].address == rows.ids.ctypes.data
    assert pa.array(rows[1:4:2]).to_pylist() == expected(TEXTS)[1:4:2]
    assert pa.array(rows, pa.list_(pa.int32())).to_pylist() == expected(TEXTS)
    del rows
    gc.collect()
    tok.encode_batch(TEXTS[::-1])
    assert array.to_pylist() == expected(TEXTS)


@pytest.mark.parametrize("method", ["encode_batch", "count", "__call__"])
@pytest.mark.parametrize(
    ("bad", "error"),
    [(None, TypeError), (7, TypeError), (b"\xff", tokenmill.EncodeError), ("\ud800", tokenmill.EncodeError)],
)
def test_a_bad_item_names_its_row(tok, method, bad, error):
    with pytest.raises(error, match="row 2"):
        getattr(tok, method)(["hi", "hi", bad])
    with pytest.raises(error, match="row 1"):
        getattr(tok, method)(["hi", "hi"], ["hi", bad])


def test_bad_arrow_columns(tok, pa):
    with pytest.raises(TypeError, match=r"row 0: .*Int64"):
        tok.encode_batch(pa.array([1, 2]))
    binary = pa.array([b"hi", b"\xc3("])
    with pytest.raises(tokenmill.EncodeError, match=r"row 1: .*UTF-8"):
        tok.encode_batch(binary)
    with pytest.raises(tokenmill.EncodeError, match=r"row 1: .*UTF-8"):
        tok.encode_batch(pa.Array.from_buffers(pa.string(), 2, binary.buffers()))


def test_an_empty_batch_gives_empty_arrays(tok, pa):
    for empty in (
        [],
        np.array([], str),
        pa.array([], "string"),
        pa.array([]),
        pa.chunked_array([], "string"),
    ):
        rows = tok.encode_batch(empty)
        assert (len(rows), rows.to_lists(), rows.row_splits.tolist()) == (0, [], [0])
        assert pa.array(rows).to_pylist() == []
        assert tok(empty)["input_ids"].shape == (0, 0)
        assert tok.count(empty).shape == (0,)
