import random

import numpy as np
import pytest

import tokenmill
from tests.support.data import fixture, need, scaled


def best_fit_loads(sizes, width):
    """The textbook method, in quadratic time."""
    loads = []
    for size in sorted(sizes, reverse=True):
        roomy = [at for at, load in enumerate(loads) if load + size <= width]
        if roomy:
            loads[max(roomy, key=loads.__getitem__)] += size
        else:
            loads.append(size)
    return sorted(loads)


@pytest.mark.parametrize("seed", range(scaled(40)))
def test_every_token_is_placed_once_by_best_fit(seed):
    rng = random.Random(seed)
    width = rng.choice([1, 2, 7, 32])
    lengths = [rng.randint(0, rng.choice([3, width, 3 * width])) for _ in range(rng.randint(1, 60))]
    # Each id tells its document and its place there.
    documents = [[1000 * (row + 1) + at for at in range(length)] for row, length in enumerate(lengths)]
    pieces = [ids[at : at + width] for ids in documents for at in range(0, len(ids), width)]
    packed = tokenmill.pack(documents, width, pad_id=5)

    assert sorted((packed["document_ids"] >= 0).sum(1)) == best_fit_loads(map(len, pieces), width)
    boundaries = packed["cu_seq_lens_q"]
    assert boundaries.dtype == "int32"
    assert boundaries.tolist() == packed["cu_seq_lens_k"].tolist()
    assert packed["max_length_q"] == packed["max_length_k"] == np.diff(boundaries).max(initial=0)
    keys = ["input_ids", "labels", "position_ids", "document_ids"]
    assert {(packed[key].shape[1], packed[key].dtype.name) for key in keys} == {(width, "int64")}
    found = []
    for ids, labels, positions, rows in zip(
        *(map(list, np.split(packed[key].ravel(), boundaries[1:-1])) for key in keys), strict=True
    ):
        assert positions == list(range(len(ids)))
        if rows[0] < 0:
            assert (set(ids), set(labels), set(rows)) == ({5}, {-100}, {-1})
        else:
            assert labels == [-100, *ids[1:]]
            assert rows == [id // 1000 - 1 for id in ids]
            found.append(ids)
    assert sorted(found) == pieces


def test_labels_of_the_rows_are_kept():
    rows = tokenmill.Rows(
        np.array([1, 2, 3, 4, 5], np.uint32), np.array([0, 2, 5]), labels=np.array([1, 2, -100, -100, 5])
    )
    packed = tokenmill.pack(rows, 6)
    assert packed["input_ids"].tolist() == [[3, 4, 5, 1, 2, 0]]
    assert packed["labels"].tolist() == [[-100, -100, 5, -100, 2, -100]]


def test_rows_lists_and_arrow_pack_alike():
    rows = tokenmill.load(fixture("protein-wordlevel")).encode_batch(["MKV", "", "LAGVESIK"])
    expected = tokenmill.pack(rows.to_lists(), 8)["input_ids"].tolist()
    assert tokenmill.pack(rows, 8)["input_ids"].tolist() == expected
    assert tokenmill.pack(need("pyarrow").array(rows), 8)["input_ids"].tolist() == expected


@pytest.mark.parametrize("documents", [[], [[]]])
def test_nothing_to_pack(documents):
    packed = tokenmill.pack(documents, 4)
    assert packed["input_ids"].shape == (0, 4)
    assert packed["cu_seq_lens_q"].tolist() == [0]


def test_errors():
    with pytest.raises(tokenmill.EncodeError, match="max_length must be from 1"):
        tokenmill.pack([[1]], 0)
    with pytest.raises(tokenmill.EncodeError, match="row 1: ids run from 0"):
        tokenmill.pack([[1], [-100]], 4)
    for bad in ("text", [1.5], 3):
        with pytest.raises(TypeError, match="row 1: expected a list of ids"):
            tokenmill.pack([[1], bad], 4)
