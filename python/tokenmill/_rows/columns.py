"""Between columns of lists, in any container, and flat arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._config.schema import LARGEST_ID
from .._engine.results import IGNORED_LABEL, Ints, Rows, splits_of
from .._runtime import require
from ..errors import EncodeError
from .records import as_list, is_arrow

# datasets converts a list token by token, and an array at the price of about this many tokens.
_TOKENS_PER_ARRAY = 256


def flatten(column: Any, name: str, kinds: str = "biuf") -> tuple[NDArray[Any], Ints]:
    """A copy of all rows' values end to end, and each row's length. `kinds` are the NumPy kinds to accept."""
    if isinstance(column, Rows):
        return column.ids.astype(np.int64 if name == "ids" else column.ids.dtype), column.lengths
    if is_arrow(column):
        return _flatten_arrow(column, kinds) or _flatten_items(as_list(column), name, kinds)
    return _flatten_items(column, name, kinds)


def _flatten_arrow(column: Any, kinds: str) -> tuple[NDArray[Any], Ints] | None:
    """None unless it is lists of numbers. The other way names the fault."""
    compute, types = require("pyarrow.compute"), require("pyarrow").types
    if column.null_count or not types.is_nested(column.type) or not hasattr(column.type, "value_type"):
        return None
    values = compute.list_flatten(column)
    if values.null_count or (array := np.asarray(values)).dtype.kind not in kinds:
        return None
    return array.copy(), np.asarray(compute.list_value_length(column)).astype(np.int64)


def _flatten_items(column: Iterable[Any], name: str, kinds: str) -> tuple[NDArray[Any], Ints]:
    arrays: list[NDArray[Any]] = []
    # The shape of one token's value.
    lengths, depth = [], () if name == "ids" else None
    for row, values in enumerate(column):
        try:
            array = np.asarray(as_array(values) if hasattr(values, "is_cuda") else values)
            if array.dtype.hasobject and array.ndim:
                # pandas keeps a list of lists as an array of arrays.
                array = np.array(array.tolist())
        except ValueError:
            array = np.asarray(None)
        if array.shape[:1] == (0,):
            lengths.append(0)
            continue
        depth = array.shape[1:] if depth is None else depth
        if not array.ndim or array.dtype.kind not in kinds or array.shape[1:] != depth:
            raise TypeError(f"row {row}: expected a list of {name}, not {values!r:.60}")
        lengths.append(len(array))
        arrays.append(array)
    return np.concatenate(arrays or [np.zeros(0, np.int64)]), np.array(lengths, np.int64)


def as_array(tensor: Any) -> Any:
    """NumPy has no bfloat16, and takes no tensor that has a gradient or is on a GPU."""
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_narrow else tensor).numpy(force=True)


def read_ids(column: Any, may_ignore: bool = False) -> Rows:
    ids, lengths = flatten(column, "ids", "iu")
    rows = Rows(ids, splits_of(lengths))
    if ids.size and not 0 <= ids.min() <= ids.max() <= LARGEST_ID:
        is_wrong = ((ids < 0) | (ids > LARGEST_ID)) & ~(may_ignore & (ids == IGNORED_LABEL))
        if is_wrong[at := is_wrong.argmax()]:
            raise EncodeError(f"row {rows._row_of(at)}: ids run from 0 to {LARGEST_ID}, not to {ids[at]}")
    rows.ids = ids.astype(np.int64, copy=False)
    return rows


def check_counts(name: str, lengths: Ints, counts: Ints, unit: str = "ids") -> None:
    if len(lengths) != len(counts):
        raise EncodeError(f"there are {len(counts)} rows of {unit}, but {len(lengths)} of {name}")
    if (differs := lengths != counts).any():
        row = differs.argmax()
        raise EncodeError(f"row {row}: it has {counts[row]} {unit}, but its {name} number {lengths[row]}")


def as_lists(column: Rows) -> list[Any]:
    """In the form that datasets takes fastest."""
    values = column.ids
    # Empty lists alone would not tell datasets the type, and Python's floats would change it.
    if values.dtype.kind == "f" or not 0 < len(values) < _TOKENS_PER_ARRAY * len(column):
        return list(column)
    are_ids = values.ndim == 1 and values.dtype == np.int32 and values.min() >= 0
    return column.to_lists() if are_ids else [row.tolist() for row in column]


def as_arrow(column: Rows) -> Any:
    arrow, values = require("pyarrow"), column.ids
    items = arrow.array(values.reshape(-1))
    for size in reversed(values.shape[1:]):
        items = arrow.ListArray.from_arrays(np.arange(0, len(items) + 1, size, dtype=np.int32), items)
    return arrow.ListArray.from_arrays(arrow.array(column.row_splits, "int32"), items)
