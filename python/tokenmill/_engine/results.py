"""What the batch calls return."""

import itertools
import operator
from collections.abc import Iterator, Mapping
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from .._core import to_lists
from .._runtime import require
from ..errors import EncodeError

Ints = NDArray[np.int64]

# Of one padded batch, as in the core.
MOST_CELLS = 2**31
# What PyTorch's losses skip.
IGNORED_LABEL = -100


class Batch(dict[str, Any]):
    """Arrays or tensors by name, one row for each text: ready for `model(**batch)`."""

    __slots__ = ()

    def to(self, device: Any, *, non_blocking: bool = False) -> Self:
        """Moves the arrays to a PyTorch device, in place, and returns this batch."""
        torch = require("torch")
        for key, value in self.items():
            if torch.is_tensor(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf"):
                self[key] = torch.as_tensor(value).to(device, non_blocking=non_blocking)
        return self

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(key) from None


def cast_arrays(batch: Batch, dtype: np.dtype[Any]) -> None:
    limits = np.iinfo(dtype)
    for key, array in batch.items():
        if key == "labels" or array.dtype.kind not in "iu":
            # Losses take only int64.
            continue
        if array.size and not limits.min <= array.min() <= array.max() <= limits.max:
            raise EncodeError(f"{key} runs from {array.min()} to {array.max()}, which {dtype} cannot hold")
        batch[key] = array.astype(dtype)


def share_with_torch(batch: Batch) -> None:
    from_numpy = require("torch").from_numpy
    for key, array in batch.items():
        if isinstance(array, np.ndarray):
            batch[key] = from_numpy(array)


def splits_of(lengths: Ints) -> Ints:
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


def spanning(starts: Ints | int, sizes: Ints) -> Ints:
    """The places in runs of these starts and sizes, end to end."""
    splits = splits_of(sizes)
    return np.repeat(starts - splits[:-1], sizes) + np.arange(splits[-1])


def counting_up(lengths: Ints) -> Ints:
    """0 to n - 1 for each length n, end to end."""
    return spanning(0, lengths)


class _Field:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, rows: "Rows | None", owner: object = None) -> NDArray[Any] | None:
        return None if rows is None else rows.fields.get(self._name)

    def __set__(self, rows: "Rows", values: NDArray[Any] | None) -> None:
        if values is None:
            rows.fields.pop(self._name, None)
        else:
            rows.fields[self._name] = values


class Rows:
    """Rows of unequal length, stored flat: row `i` is `ids[row_splits[i]:row_splits[i + 1]]`.

    `fields` has, by name, arrays with a value for each id. `offsets`, `labels` and `logprobs` are three of
    them, or None.
    """

    __slots__ = ("fields", "ids", "row_splits")

    offsets, labels, logprobs = _Field("offset_mapping"), _Field("labels"), _Field("logprobs")

    def __init__(
        self,
        ids: NDArray[Any],
        row_splits: Ints,
        offsets: NDArray[Any] | None = None,
        labels: NDArray[Any] | None = None,
        fields: Mapping[str, NDArray[Any]] | None = None,
    ) -> None:
        self.ids, self.row_splits, self.fields = ids, row_splits, dict(fields or ())
        if offsets is not None:
            self.offsets = offsets
        if labels is not None:
            self.labels = labels

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.ids, self.row_splits, None, None, self.fields)

    @property
    def lengths(self) -> Ints:
        return self.row_splits[1:] - self.row_splits[:-1]

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    @overload
    def __getitem__(self, row: int) -> NDArray[np.uint32]: ...
    @overload
    def __getitem__(self, row: slice) -> "Rows": ...
    def __getitem__(self, row: int | slice) -> "NDArray[np.uint32] | Rows":
        if isinstance(row, slice):
            return self._take(np.arange(*row.indices(len(self))))
        if not -len(self) <= (row := operator.index(row)) < len(self):
            raise IndexError(f"there is no row {row} among {len(self)}")
        row %= len(self)
        return self.ids[self.row_splits[row] : self.row_splits[row + 1]]

    def _take(self, rows: Ints) -> "Rows":
        lengths = self.lengths[rows]
        return self._gather(spanning(self.row_splits[rows], lengths), lengths)

    def _keep(self, is_kept: NDArray[np.bool_]) -> "Rows":
        """The same rows, with only these tokens."""
        return self._gather(is_kept, self._count(is_kept))

    def _gather(self, tokens: NDArray[Any], lengths: Ints) -> "Rows":
        fields = {name: values[tokens] for name, values in self.fields.items()}
        return Rows(self.ids[tokens], splits_of(lengths), fields=fields)

    def _count(self, flags: NDArray[np.bool_]) -> Ints:
        """For each row, how many of its tokens have their flag set."""
        return np.diff(np.searchsorted(np.flatnonzero(flags), self.row_splits))

    def _row_of(self, places: Any) -> Any:
        return np.searchsorted(self.row_splits, places, side="right") - 1

    def _field(self, name: str) -> "Rows":
        """One field as a column, in the place of the ids."""
        return Rows(self.fields[name], self.row_splits)

    def __iter__(self) -> Iterator[NDArray[np.uint32]]:
        return (self.ids[start:end] for start, end in itertools.pairwise(self.row_splits.tolist()))

    def to_lists(self) -> list[list[int]]:
        return to_lists(self)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        lists = require("pyarrow").LargeListArray.from_arrays(self.row_splits, self.ids)
        capsules: tuple[object, object] = lists.__arrow_c_array__(requested_schema)
        return capsules

    def __repr__(self) -> str:
        return f"<tokenmill.Rows: {len(self)} rows, {len(self.ids)} tokens>"


def concatenate(parts: list[Rows]) -> Rows:
    """The rows of each in turn. All have the same fields."""
    fields = {name: np.concatenate([it.fields[name] for it in parts]) for name in parts[0].fields}
    lengths = np.concatenate([it.lengths for it in parts])
    return Rows(np.concatenate([it.ids for it in parts]), splits_of(lengths), fields=fields)
