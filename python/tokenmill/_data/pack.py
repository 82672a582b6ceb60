"""Documents packed into rows of one length."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._engine.options import choice, whole
from .._engine.results import IGNORED_LABEL, Batch, Rows, share_with_torch
from ..errors import EncodeError

Ints = NDArray[np.int64]


def pack(
    rows: Rows | Iterable[Any],
    max_length: int,
    *,
    pad_id: int = 0,
    return_tensors: Literal["np", "pt"] = "np",
) -> Batch:
    """Packs documents into rows of `max_length` by best fit. One that is longer is split, never cut short.

    `rows` is the result of `encode_batch` or `encode_chat`, or lists of ids. The result has `input_ids`,
    `labels`, `position_ids` and `document_ids` (-1 for padding) with a row each, and the boundaries in all
    rows laid end to end: `cu_seq_lens_q`, `cu_seq_lens_k`, `max_length_q` and `max_length_k`.
    """
    width = whole("max_length", max_length, least=1, most=2**31 - 1)
    pad_id = whole("pad_id", pad_id, most=2**32 - 1)
    choice("return_tensors", return_tensors, "np", "pt")
    rows = rows if isinstance(rows, Rows) else _gather(rows)

    lengths = np.diff(rows.row_splits)
    piece_counts = -(-lengths // width)
    documents = np.repeat(np.arange(len(rows)), piece_counts)
    sizes = np.minimum(lengths[documents] - _counting_up(piece_counts) * width, width)
    starts, row_count = _best_fit(sizes, width)
    if (cells := row_count * width) >= 2**31:
        raise EncodeError(f"{cells} tokens are more than int32 boundaries can count; pack them in parts")

    targets = np.repeat(starts, sizes) + _counting_up(sizes)

    def spread(values: NDArray[Any], padding: int) -> Ints:
        array = np.full(cells, padding, np.int64)
        array[targets] = values
        return array.reshape(row_count, width)

    labels = spread(rows.ids if rows.labels is None else rows.labels, IGNORED_LABEL)
    # Or a document's first token would be predicted from the one before it.
    labels.reshape(-1)[starts] = IGNORED_LABEL
    # The padding of a row is a sequence of its own.
    is_boundary = np.zeros(cells + 1, bool)
    is_boundary[::width] = is_boundary[starts + sizes] = True
    boundaries = np.flatnonzero(is_boundary)
    batch = Batch(
        input_ids=spread(rows.ids, pad_id),
        labels=labels,
        position_ids=_counting_up(np.diff(boundaries)).reshape(row_count, width),
        document_ids=spread(np.repeat(documents, sizes), -1),
        cu_seq_lens_q=boundaries.astype(np.int32),
        cu_seq_lens_k=boundaries.astype(np.int32),
    )
    if return_tensors == "pt":
        share_with_torch(batch)
    batch["max_length_q"] = batch["max_length_k"] = int(np.diff(boundaries).max(initial=0))
    return batch


def _gather(rows: Iterable[Any]) -> Rows:
    arrays = [np.zeros(0, np.uint32)]
    for row, ids in enumerate(rows):
        array = np.asarray(ids.values if type(ids).__module__.startswith("pyarrow") else ids)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError(f"row {row}: expected a list of ids, not {ids!r:.60}")
        if array.size and not 0 <= array.min() <= array.max() < 2**32:
            raise EncodeError(f"row {row}: ids run from 0 to {2**32 - 1}, not {array.min()} to {array.max()}")
        arrays.append(array.astype(np.uint32))
    return Rows(np.concatenate(arrays), np.cumsum([len(array) for array in arrays]))


def _counting_up(lengths: Ints) -> Ints:
    """0 to n - 1 for each length n, end to end."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _best_fit(sizes: Ints, width: int) -> tuple[Ints, int]:
    """Where each piece starts in the rows laid end to end, and how many rows there are.

    The longest goes first, each into the fullest row that has room for it.
    """
    order = np.argsort(-sizes, kind="stable")
    # The distinct sizes of the gaps at the ends of rows, in order, and where the gaps of each size start.
    gap_sizes: list[int] = []
    gaps: defaultdict[int, list[int]] = defaultdict(list)
    placed, row_count = [], 0
    for size in sizes[order].tolist():
        if (at := bisect.bisect_left(gap_sizes, size)) == len(gap_sizes):
            start, gap = row_count * width, width
            row_count += 1
        else:
            gap = gap_sizes[at]
            start = gaps[gap].pop()
            if not gaps[gap]:
                del gap_sizes[at]
        placed.append(start)
        if left := gap - size:
            if not gaps[left]:
                bisect.insort(gap_sizes, left)
            gaps[left].append(start + size)
    starts = np.empty_like(sizes)
    starts[order] = placed
    return starts, row_count
