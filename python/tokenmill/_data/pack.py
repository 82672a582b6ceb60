"""Documents packed into rows of one length."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._engine.options import choice, whole
from .._engine.results import IGNORED_LABEL, Batch, Rows, share_with_torch
from ..errors import EncodeError
from .crop import NO_ENDS, crop
from .ragged import Ints, Ragged, check_parallel, counting_up, flatten

_FIELDS = ("input_ids", "labels", "attention_mask")


def pack(
    rows: Rows | Iterable[Any],
    max_length: int,
    *,
    pad_id: int = 0,
    return_tensors: Literal["np", "pt"] = "np",
    overlong: Literal["split", "truncate", "drop"] = "split",
) -> Batch:
    """Packs documents into rows of `max_length` by best fit. `overlong` says what becomes of a longer one.

    `rows` is the result of `encode_batch`, `encode_chat` or `open_shards`; lists of ids; or samples or
    columns with `input_ids`, and `labels` if they have any. The result has `input_ids`,
    `labels`, `position_ids` and `document_ids` (-1 for padding) with a row each, and the boundaries in all
    rows laid end to end: `cu_seq_lens_q`, `cu_seq_lens_k`, `max_length_q` and `max_length_k`.
    """
    width = whole("max_length", max_length, least=1, most=2**31 - 1)
    pad_id = whole("pad_id", pad_id, most=2**32 - 1)
    choice("return_tensors", return_tensors, "np", "pt")
    found = _gather(rows)
    if choice("overlong", overlong, "split", "truncate", "drop") == "truncate":
        found = crop(found, width, "right", NO_ENDS, None)
    elif overlong == "drop":
        fits = found.lengths <= width
        found = found.taking(np.repeat(fits, found.lengths), found.lengths * fits)
    ids, lengths = found.columns["input_ids"], found.lengths

    piece_counts = -(-lengths // width)
    documents = np.repeat(np.arange(len(lengths)), piece_counts)
    sizes = np.minimum(lengths[documents] - counting_up(piece_counts) * width, width)
    starts, row_count = _best_fit(sizes, width)
    if (cells := row_count * width) >= 2**31:
        raise EncodeError(f"{cells} tokens are more than int32 boundaries can count; pack them in parts")

    targets = np.repeat(starts, sizes) + counting_up(sizes)

    def spread(values: NDArray[Any], padding: int) -> Ints:
        array = np.full(cells, padding, np.int64)
        array[targets] = values
        return array.reshape(row_count, width)

    labels = spread(found.columns.get("labels", ids), IGNORED_LABEL)
    # Or a document's first token would be predicted from the one before it.
    labels.reshape(-1)[starts] = IGNORED_LABEL
    # The padding of a row is a sequence of its own.
    is_boundary = np.zeros(cells + 1, bool)
    is_boundary[::width] = is_boundary[starts + sizes] = True
    boundaries = np.flatnonzero(is_boundary)
    batch = Batch(
        input_ids=spread(ids, pad_id),
        labels=labels,
        position_ids=counting_up(np.diff(boundaries)).reshape(row_count, width),
        document_ids=spread(np.repeat(documents, sizes), -1),
        cu_seq_lens_q=boundaries.astype(np.int32),
        cu_seq_lens_k=boundaries.astype(np.int32),
    )
    if return_tensors == "pt":
        share_with_torch(batch)
    batch["max_length_q"] = batch["max_length_k"] = int(np.diff(boundaries).max(initial=0))
    return batch


def _gather(rows: Any) -> Ragged:
    if isinstance(rows, Rows):
        return Ragged.of(rows)
    columns = _columns(rows)
    if "input_ids" not in columns:
        raise EncodeError("the rows have no field 'input_ids'; encode them first")
    ids, lengths = flatten(columns.pop("input_ids"))
    found = Ragged({"input_ids": ids}, lengths)
    for name, column in columns.items():
        found.columns[name], own_lengths = flatten(column, name)
        check_parallel(name, own_lengths, lengths)
    if (mask := found.columns.pop("attention_mask", None)) is None:
        return found
    tokens = np.flatnonzero(mask)
    return found.taking(tokens, np.diff(np.searchsorted(tokens, np.cumsum(lengths)), prepend=0))


def _columns(rows: Any) -> dict[str, Any]:
    if hasattr(rows, "with_format") and hasattr(rows, "num_rows"):
        rows = rows.with_format("arrow")[:]
    if names := list(rows) if isinstance(rows, Mapping) else getattr(rows, "column_names", None):
        return {name: rows[name] for name in _FIELDS if name in names}
    if hasattr(rows, "null_count"):
        return {"input_ids": rows}
    rows = list(rows)
    if not (rows and isinstance(rows[0], Mapping)):
        return {"input_ids": rows}
    # A row that lacks what another has is then named.
    samples = [row if isinstance(row, Mapping) else {} for row in rows]
    return {name: [it.get(name) for it in samples] for name in _FIELDS if any(name in it for it in samples)}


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
