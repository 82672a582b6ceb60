"""Rows of unequal length, from any container to flat arrays, and from those to padded ones."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._engine.results import IGNORED_LABEL, Rows
from .._runtime import require
from ..errors import EncodeError

Ints = NDArray[np.int64]

_LARGEST_ID = 2**32 - 1


class Ragged(NamedTuple):
    """Columns with a value for each token, `input_ids` first, and the number of tokens in each row."""

    columns: dict[str, NDArray[Any]]
    lengths: Ints

    @classmethod
    def of(cls, rows: Rows) -> "Ragged":
        labels = {} if rows.labels is None else {"labels": rows.labels}
        return cls({"input_ids": rows.ids, **labels}, np.diff(rows.row_splits))

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    def taking(self, tokens: NDArray[Any], lengths: Ints) -> "Ragged":
        return Ragged({name: values[tokens] for name, values in self.columns.items()}, lengths)


def counting_up(lengths: Ints) -> Ints:
    """0 to n - 1 for each length n, end to end."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def splits_of(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)])


def is_arrow(value: object) -> bool:
    return type(value).__module__.startswith("pyarrow")


def as_python(scalar: Any) -> Any:
    """datasets keeps messages of mixed shapes in Arrow's JSON type, which comes out as text."""
    is_json = "arrow.json" in str(scalar.type)
    try:
        value = scalar.as_py()
    except UnicodeDecodeError:
        # The core names the row.
        return ""
    if is_json and isinstance(value, str):
        return json.loads(value)
    return (
        [json.loads(value[0])]
        if is_json and isinstance(value, list) and value and type(value[0]) is str
        else value
    )


def first_item(rows: Iterable[Any]) -> Any:
    """The first item of the first row that has one, or a row that is no list. None if there is neither."""
    for row in rows:
        row = as_python(row) if is_arrow(row) else row
        if (
            isinstance(row, str | bytes | Mapping)
            or not hasattr(row, "__len__")
            or not getattr(row, "ndim", 1)
        ):
            return row
        if len(row):
            return next(iter(row))
    return None


def flatten(rows: Any, name: str = "ids") -> tuple[Ints, Ints]:
    """The values of lists, arrays, tensors or an Arrow column end to end, and each row's length."""
    if isinstance(rows, Rows):
        return rows.ids.astype(np.int64), np.diff(rows.row_splits)
    values, lengths = (_flatten_arrow(rows) if is_arrow(rows) else None) or _flatten_items(rows, name)
    if values.size and not 0 <= values.min() <= values.max() <= _LARGEST_ID:
        is_wrong = (values < 0) | (values > _LARGEST_ID)
        if name == "labels":
            is_wrong &= values != IGNORED_LABEL
        if is_wrong.any():
            at = is_wrong.argmax()
            row = np.searchsorted(np.cumsum(lengths), at, side="right")
            raise EncodeError(f"row {row}: {name} run from 0 to {_LARGEST_ID}, not to {values[at]}")
    return values, lengths


def _flatten_arrow(column: Any) -> tuple[Ints, Ints] | None:
    """None for a column with a fault, which the other way names."""
    compute, types = require("pyarrow.compute"), require("pyarrow").types
    if column.null_count or not types.is_integer(getattr(column.type, "value_type", column.type)):
        return None
    if not types.is_nested(column.type) or (values := compute.list_flatten(column)).null_count:
        return None
    return np.array(values, np.int64), np.array(compute.list_value_length(column), np.int64)


def _flatten_items(rows: Iterable[Any], name: str) -> tuple[Ints, Ints]:
    arrays = []
    for row, values in enumerate(rows):
        try:
            array = np.asarray(values.as_py() if is_arrow(values) else values)
        except ValueError:
            array = np.asarray(None)
        if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size):
            raise TypeError(f"row {row}: expected a list of {name}, not {values!r:.60}")
        arrays.append(array)
    lengths = np.fromiter(map(len, arrays), np.int64, len(arrays))
    return np.concatenate(arrays or [lengths], dtype=np.int64, casting="unsafe"), lengths


def check_parallel(name: str, lengths: Ints, id_counts: Ints) -> None:
    if len(lengths) != len(id_counts):
        raise EncodeError(f"there are {len(id_counts)} rows of ids, but {len(lengths)} of {name}")
    if (differs := lengths != id_counts).any():
        row = differs.argmax()
        raise EncodeError(f"row {row}: it has {id_counts[row]} ids, but its {name} number {lengths[row]}")
