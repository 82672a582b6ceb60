"""The fields of a record that have a value for each token, and go wherever their tokens do."""

import itertools
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engine.results import IGNORED_LABEL, Ints, Rows, splits_of
from ..errors import EncodeError
from .columns import check_counts, flatten
from .records import Records, as_list, first_item, first_value, is_sequence

LOSS_MASKS = ("completion_mask", "assistant_masks", "loss_mask")
# A count that differs from the ids' is a fault in these. Any other field is then not one of tokens.
KNOWN = (
    "token_type_ids", "attention_mask", "special_tokens_mask", "offset_mapping", "word_ids", "sequence_ids",
    "position_ids", "logprobs", *LOSS_MASKS,
)  # fmt: skip
# Any other field is padded with 0.
FILLS = {
    "labels": IGNORED_LABEL,
    "special_tokens_mask": 1,
    "word_ids": -1,
    "sequence_ids": -1,
    "document_ids": -1,
}
# What the end token has in the fields where that is plain.
_AT_END = {
    "attention_mask": 1, "token_type_ids": 0, "special_tokens_mask": 0, "offset_mapping": 0, "word_ids": -1,
    "sequence_ids": -1,
}  # fmt: skip


def candidates(records: Records) -> list[str]:
    """The fields that may be of tokens: those known to be, and any other lists of numbers."""
    names = (name for name in records if name not in ("label", "labels"))
    return [name for name in names if name in KNOWN or holds_number_lists(records[name])]


def holds_number_lists(column: Any) -> bool:
    if not is_sequence(first_value(column)):
        return False
    item = first_item(column)
    while is_sequence(item) and len(item):
        item = item[0]
    return is_number(item) or item is None


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | np.bool_) or (
        getattr(value, "ndim", None) == 0 and hasattr(value, "is_cuda")
    )


def attach(rows: Rows, records: Records, names: list[str], word_counts: Ints | None = None) -> None:
    """Moves each of these fields from the records to the rows, if it has a value for each token."""
    for name in names:
        column = records[name]
        if name in ("logprobs", "word_ids", "sequence_ids") and not isinstance(column, Rows):
            if first_value(column) is None:
                # A shard's column of conversations that have no samples.
                del records[name]
                continue
            column = _without_nulls(name, as_list(column), rows.lengths)
        try:
            values, lengths = flatten(column, name)
        except TypeError:
            if name in KNOWN:
                raise
            continue
        if name in KNOWN:
            check_counts(name, lengths, rows.lengths)
        elif not np.array_equal(lengths, rows.lengths):
            continue
        elif word_counts is not None and np.array_equal(lengths, word_counts):
            # Other tags of the words, in a batch where each word happens to be one token.
            continue
        rows.fields[name] = for_losses(values) if name == "logprobs" else values
        del records[name]


def _without_nulls(name: str, column: list[Any], lengths: Ints) -> list[Any]:
    if name == "logprobs":
        return [np.zeros(size) if it is None else it for it, size in zip(column, lengths, strict=False)]
    return [[-1 if it is None else it for it in row] if isinstance(row, list) else row for row in column]


def is_copy_of_label(records: Records) -> bool:
    """Whether `labels` is only `label` again, as a mapper gives it."""
    label, labels = records.get("label"), records.get("labels")
    if label is None or labels is None:
        return False
    return label is labels or np.array_equal(as_list(label), as_list(labels))


def for_losses(values: NDArray[Any]) -> NDArray[Any]:
    """In the types that PyTorch's losses take beside a model's output."""
    return values.astype(np.float32 if values.dtype.kind == "f" else np.int64, copy=False)


def without_padding(rows: Rows) -> Rows:
    if (mask := rows.fields.get("attention_mask")) is None:
        return rows
    rows = rows._keep(mask != 0)
    del rows.fields["attention_mask"]
    return rows


def with_token(rows: Rows, id: int, others: int, *, before: bool = False) -> Rows:
    """Each row ends with this token, or begins with it, once. The template has `others` at the other end."""
    rows = without_padding(rows)
    lengths, places = rows.lengths, rows.row_splits[:-1] if before else rows.row_splits[1:]
    lacks = lengths <= others
    lacks[~lacks] = rows.ids[places[~lacks] - (not before)] != id
    # A text may spell the token that the template adds too.
    is_doubled = ~lacks & (lengths > others + 1) & (not before)
    is_doubled[is_doubled] = rows.ids[places[is_doubled] - 2] == id
    if is_doubled.any():
        is_kept = np.ones(len(rows.ids), np.bool_)
        is_kept[places[is_doubled] - 2] = False
        rows = rows._keep(is_kept)
        lengths, places = rows.lengths, rows.row_splits[1:]
    if not lacks.any():
        return rows
    for name in rows.fields.keys() - _AT_END.keys():
        raise EncodeError(
            f"row {lacks.argmax()}: it lacks the end token, and its {name} have no value for one; "
            "add both to the data, or leave eos out"
        )
    fields = {name: np.insert(it, places[lacks], _AT_END[name], 0) for name, it in rows.fields.items()}
    return Rows(_insert(rows.ids, places[lacks], id), splits_of(lengths + lacks), fields=fields)


def _insert(ids: NDArray[Any], places: Ints, id: int) -> NDArray[Any]:
    # NumPy's own goes through a mask, id by id, which pays only where documents are short.
    if len(ids) < 200 * len(places):
        return np.insert(ids, places, id)
    view, cuts = ids.data, itertools.pairwise([0, *places.tolist(), len(ids)])
    pieces = [view[start:end] for start, end in cuts]
    return np.frombuffer(bytearray(np.array(id, ids.dtype).data).join(pieces), ids.dtype)
