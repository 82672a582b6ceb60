"""What the batch calls return."""

import itertools
import operator
from collections.abc import Iterator
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._runtime import require
from ..errors import EncodeError

# What PyTorch's losses skip.
IGNORED_LABEL = -100


class Batch(dict[str, Any]):
    """Arrays or tensors by name, one row for each text: ready for `model(**batch)`."""

    __module__ = "tokenmill"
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
        if key == "labels":
            # Losses take only int64.
            continue
        if array.size and not limits.min <= array.min() <= array.max() <= limits.max:
            raise EncodeError(f"{key} runs from {array.min()} to {array.max()}, which {dtype} cannot hold")
        batch[key] = array.astype(dtype)


def share_with_torch(batch: Batch) -> None:
    from_numpy = require("torch").from_numpy
    for key, array in batch.items():
        batch[key] = from_numpy(array)


class Rows:
    """Rows of unequal length, stored flat: row `i` is `ids[row_splits[i]:row_splits[i + 1]]`.

    `offsets` and `labels` run parallel to `ids`, and are None unless they were asked for.
    """

    __module__ = "tokenmill"
    __slots__ = ("ids", "labels", "offsets", "row_splits")

    def __init__(
        self,
        ids: NDArray[np.uint32],
        row_splits: NDArray[np.int64],
        offsets: NDArray[np.uint32] | None = None,
        labels: NDArray[np.int64] | None = None,
    ) -> None:
        self.ids, self.row_splits, self.offsets, self.labels = ids, row_splits, offsets, labels

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.ids, self.row_splits, self.offsets, self.labels)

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

    def _take(self, rows: NDArray[np.int64]) -> "Rows":
        lengths = np.diff(self.row_splits)[rows]
        splits = np.concatenate([[0], np.cumsum(lengths)])
        tokens = np.repeat(self.row_splits[rows] - splits[:-1], lengths) + np.arange(splits[-1])
        offsets = None if self.offsets is None else self.offsets[tokens]
        labels = None if self.labels is None else self.labels[tokens]
        return Rows(self.ids[tokens], splits, offsets, labels)

    def __iter__(self) -> Iterator[NDArray[np.uint32]]:
        return (self.ids[start:end] for start, end in itertools.pairwise(self.row_splits.tolist()))

    def to_lists(self) -> list[list[int]]:
        return _core.to_lists(self)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        lists = require("pyarrow").LargeListArray.from_arrays(self.row_splits, self.ids)
        capsules: tuple[object, object] = lists.__arrow_c_array__(requested_schema)
        return capsules

    def __repr__(self) -> str:
        return f"<tokenmill.Rows: {len(self)} rows, {len(self.ids)} tokens>"
