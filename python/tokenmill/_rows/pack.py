"""Documents packed into rows of one length."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._engine.options import choice, whole
from .._engine.results import IGNORED_LABEL, Batch, Ints, Rows, counting_up, share_with_torch, spanning
from ..errors import EncodeError
from .columns import as_lists, check_counts, flatten, read_ids
from .crop import has_label, lost_labels
from .fields import FILLS, LOSS_MASKS, attach, candidates, for_losses, is_copy_of_label, without_padding
from .label import apply_loss_masks
from .records import as_list, first_value, is_sequence, read_records


def pack(
    rows: Rows | Iterable[Any],
    max_length: int,
    *,
    pad_id: int = 0,
    return_tensors: Literal["np", "pt"] | None = "np",
    overlong: Literal["split", "truncate", "drop"] | None = None,
    position_ids_start: int = 0,
) -> Batch:
    """Packs documents into rows of `max_length` by best fit, for `model(**batch)`.

    `rows` is `Rows`, lists of ids, or samples or columns with `input_ids`. Their fields of tokens are packed
    with them. A longer document is split, unless part of it is masked: then `overlong` must say what to do.
    With `return_tensors=None` the result is only columns, for `datasets.map`.
    """
    width = whole("max_length", max_length, least=1, most=2**31 - 1)
    pad_id = whole("pad_id", pad_id, most=2**32 - 1)
    position_ids_start = whole("position_ids_start", position_ids_start, most=2**31 - 1)
    choice("return_tensors", return_tensors, "np", "pt", None)
    found = _fitted(_documents(rows), width, choice("overlong", overlong, None, "split", "truncate", "drop"))
    lengths = found.lengths

    piece_counts = -(-lengths // width)
    documents = np.repeat(np.arange(len(lengths)), piece_counts)
    sizes = np.minimum(lengths[documents] - counting_up(piece_counts) * width, width)
    starts, row_count = _best_fit(sizes, width)
    if (cells := row_count * width) >= 2**31:
        raise EncodeError(f"{cells} tokens are more than int32 boundaries can count; pack them in parts")

    places, fills = spanning(starts, sizes), FILLS | {"input_ids": pad_id}
    batch = Batch()
    for name, values in (
        {"input_ids": found.ids, "labels": found.ids}
        | found.fields
        | {"document_ids": np.repeat(documents, sizes)}
    ).items():
        dtype = np.int64 if values.dtype.kind in "iu" else values.dtype
        array = np.full((cells, *values.shape[1:]), fills.get(name, 0), dtype)
        array[places] = values
        batch[name] = array.reshape(row_count, width, *values.shape[1:])
    # The padding of a row is a sequence of its own.
    boundaries = np.union1d(np.arange(row_count + 1) * width, starts + sizes)
    batch["position_ids"] = spanning(position_ids_start, np.diff(boundaries)).reshape(row_count, width)
    _describe(batch, boundaries)

    if return_tensors is None:
        splits = np.arange(row_count + 1) * width
        arrays = {name: it for name, it in batch.items() if np.ndim(it) > 1}
        return Batch(
            {name: as_lists(Rows(it.reshape(cells, *it.shape[2:]), splits)) for name, it in arrays.items()}
        )
    if return_tensors == "pt":
        share_with_torch(batch)
    return batch


def _documents(source: Any) -> Rows:
    records = read_records(source, "input_ids", same_fields=False)
    if "input_ids" not in records:
        raise EncodeError(
            f"the rows have no field 'input_ids', only {list(records)}; encode them first, as a mapper does"
        )
    rows = read_ids(records.pop("input_ids"))
    if is_copy_of_label(records):
        del records["labels"]
    if "logprobs" in records and first_value(records["logprobs"]) is None:
        # In a map, another batch may have some.
        records["logprobs"] = Rows(np.zeros(len(rows.ids)), rows.row_splits)
    attach(rows, records, names := candidates(records))
    for name in records.keys() & {"labels", *names}:
        sizes = np.array([len(it) if is_sequence(it) else -1 for it in as_list(records[name])])
        # Any other field is left behind, so one that is of most rows' tokens must be of all.
        if name == "labels" or 2 * (sizes == rows.lengths).sum() >= len(rows):
            values, lengths = flatten(records[name], name)
            check_counts(name, lengths, rows.lengths)
            rows.fields[name] = for_losses(values)
    if are_packed(rows):
        raise EncodeError("the rows are packed already, by their position_ids; give them to a collator")
    if rows.fields.keys() & LOSS_MASKS:
        rows.fields.setdefault("labels", rows.ids)
    apply_loss_masks(rows)
    return without_padding(rows)


def _fitted(rows: Rows, width: int, overlong: str | None) -> Rows:
    """Every row keeps its number, so one that is dropped stays as an empty one."""
    lengths = rows.lengths
    if overlong == "split" or not (is_long := lengths > width).any():
        return rows
    if overlong == "drop":
        return rows._keep(np.repeat(~is_long, lengths))
    if overlong == "truncate":
        cut = rows._keep(counting_up(lengths) < width)
        lost_labels(rows, cut, np.arange(len(rows)), False, width)
        return cut
    if "labels" not in rows.fields:
        return rows
    is_masked = ~has_label(rows)
    # No first token is learned anyway.
    is_masked[rows.row_splits[:-1][is_long]] = False
    if (is_parted := is_long & (rows._count(is_masked) > 0)).any():
        row = is_parted.argmax()
        raise EncodeError(
            f"row {row}: its {lengths[row]} tokens are more than max_length={width}, and a split would part "
            "an answer from its prompt; give overlong='drop', 'truncate' or 'split'"
        )
    return rows


def are_packed(rows: Rows) -> bool:
    """Whether a row's `position_ids` start again. With a mask of its own, it is merely padded."""
    if "position_ids" not in rows.fields or "attention_mask" in rows.fields:
        return False
    positions, lengths = rows.fields["position_ids"], rows.lengths
    if "seq_idx" in rows.fields or positions.ndim > 1:
        return positions.ndim == 1
    firsts = np.repeat(rows.row_splits[:-1], lengths)
    falls = (np.diff(positions.astype(np.int64), prepend=0) < 0) & (positions <= positions[firsts])
    return bool((falls & (counting_up(lengths) > 0)).any())


def keep_apart(batch: Batch, is_token: NDArray[np.bool_]) -> None:
    """Makes a padded batch of rows that were packed before what `pack` would give."""
    positions = batch["position_ids"]
    is_start = np.ones(positions.shape, np.bool_)
    is_start[:, 1:] = (np.diff(positions) != 1) & is_token[:, 1:] | (is_token[:, 1:] != is_token[:, :-1])
    boundaries = np.append(np.flatnonzero(is_start), is_start.size)
    # Padding counts from the least position, so that no document seems to continue it.
    least = positions[is_token].min(initial=np.iinfo(positions.dtype).max)
    positions[~is_token] = spanning(least, np.diff(boundaries))[~is_token.ravel()]
    _describe(batch, boundaries)


def _describe(batch: Batch, boundaries: Ints) -> None:
    """Tells each kind of attention, and each recurrent layer, where the sequences start."""
    shape, sizes = batch["position_ids"].shape, np.diff(boundaries)
    if "labels" in batch and batch["labels"].shape[:2] == shape:
        # Or a document's first token would be predicted from the one before it.
        batch["labels"][np.divmod(boundaries[:-1], shape[1])] = IGNORED_LABEL
    batch["seq_idx"] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes).reshape(shape)
    batch["cu_seq_lens_q"], batch["cu_seq_lens_k"] = boundaries.astype(np.int32), boundaries.astype(np.int32)
    batch["max_length_q"] = batch["max_length_k"] = int(sizes.max(initial=0))
    # With a cache, transformers takes each row for one sequence.
    batch["use_cache"] = False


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
