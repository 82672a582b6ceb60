"""Parquet is compressed, so a row group is unpacked into a temporary file when it is first read.

That file is mapped, has no name, and goes when the process does. Forked workers share it, with what each has
unpacked. Two that unpack the same group write the same bytes, so they need no lock.
"""

import contextlib
import errno
import mmap
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._engine.results import Ints
from ..._runtime import require
from .files import StoredFile, damaged
from .parts import Item, Part

_ROWS_AT_ONCE = 1024
_GIVEN_AS: dict[str, np.dtype[Any]] = {
    "input_ids": np.dtype(np.int64),
    "labels": np.dtype(np.int64),
    "logprobs": np.dtype(np.float32),
}


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    arrow, parquet = require("pyarrow"), require("pyarrow.parquet")
    with open(path, "rb") as file:
        try:
            yield parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (
            arrow.ArrowException,
            OSError,
            OverflowError,
            UnicodeError,
            KeyError,
            TypeError,
            AttributeError,
        ) as error:
            raise damaged(path, f"it is cut short or damaged: {error}") from None


class TemporaryMap:
    """It takes room on disk only where it has been written."""

    def __init__(self) -> None:
        self._size = 0

    def reserve(self, size: int) -> slice:
        start, self._size = self._size, self._size + size + -size % 8
        return slice(start, start + size)

    def create(self) -> None:
        with tempfile.TemporaryFile(prefix="tokenmill-") as file:
            file.truncate(self._size + 1)
            self.bytes = np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint8)


class RowGroup(Part):
    documents: int
    # Whether any of its rows has `logprobs`.
    has_samples = False
    _columns: dict[str, NDArray[Any]] | None = None
    _names: Any = None

    def __init__(
        self,
        file: StoredFile,
        number: int,
        sizes: tuple[int, int],
        types: dict[str, Any],
        scratch: TemporaryMap,
    ) -> None:
        self.path, self._file, self._number, self._scratch = file.path, file, number, scratch
        self.dtype, self.fields = types["input_ids"], tuple(types)
        self.documents, self.tokens = sizes
        # Whether the boundaries are there, and whether the tokens are.
        self._flags = scratch.reserve(2)
        self._splits = scratch.reserve(8 * (self.documents + 1))
        self._places = {name: (scratch.reserve(self.tokens * it.itemsize), it) for name, it in types.items()}

    def add_logprobs(self) -> None:
        self._places["logprobs"] = self._scratch.reserve(4 * self.tokens), np.dtype(np.float32)
        self.fields = tuple(self._places)

    def read(self, start: int, end: int) -> Item:
        # A loop, since a comprehension costs a call, and this is all that a window takes.
        item = {}
        for name, values in (self._columns or self._load()).items():
            item[name] = values[start:end].astype(_GIVEN_AS[name])
        return item

    @property
    def has_names(self) -> bool:
        return True

    def name(self, document: int) -> str | None:
        if self._names is None:
            self._file.check_whole()
            with _opened(self.path) as file:
                self._names = file.read_row_group(self._number, ["id"], use_threads=False)["id"]
        name: str | None = self._names[document].as_py()
        return name

    def _load(self) -> dict[str, NDArray[Any]]:
        stored = self._scratch.bytes
        columns = {name: stored[place].view(dtype) for name, (place, dtype) in self._places.items()}
        if not stored[self._flags][1]:
            self._unpack(columns)
            stored[self._flags] = 1
        self._columns = columns
        return columns

    def span(self, document: int) -> tuple[int, int]:
        if not self._columns:
            self._load()
        start, end = self._scratch.bytes[self._splits].view(np.int64)[document : document + 2].tolist()
        return start, end

    def lengths(self) -> Ints:
        stored = self._scratch.bytes
        if not stored[self._flags][0]:
            self._unpack({})
            stored[self._flags][0] = 1
        splits: Ints = stored[self._splits].view(np.int64)
        return np.diff(splits)

    def _unpack(self, columns: dict[str, NDArray[Any]]) -> None:
        splits = self._scratch.bytes[self._splits].view(np.int64)
        # Writing to a map on a full disk would kill the process.
        folder, size = tempfile.gettempdir(), splits.nbytes + sum(it.nbytes for it in columns.values())
        if shutil.disk_usage(folder).free < 4 * size:
            raise OSError(
                errno.ENOSPC, "no room to unpack Parquet shards; set TMPDIR to another folder", folder
            )
        self._file.check_whole()
        row = token = 0
        with _opened(self.path) as file:
            names = list(columns) or ["input_ids"]
            for batch in file.iter_batches(_ROWS_AT_ONCE, [self._number], names, use_threads=False):
                ends = token + np.cumsum(batch["input_ids"].value_lengths().fill_null(0))
                for name, column in columns.items():
                    values, place = batch[name].flatten(), column[token : ends[-1]]
                    if name == "logprobs" and batch[name].null_count:
                        # Those rows have no samples, and keep the zeros that the file begins with.
                        is_sampled = np.repeat(batch[name].is_valid(), np.diff(ends, prepend=token))
                        if len(values) == is_sampled.sum() and not values.null_count:
                            place[is_sampled] = values.to_numpy()
                            continue
                    if len(values) != len(place) or values.null_count:
                        raise damaged(self.path, f"its {name} are not as many as it states")
                    place[:] = values.to_numpy()
                splits[row + 1 : row + 1 + len(ends)] = ends
                row, token = row + len(ends), int(ends[-1])
        if (row, token) != (self.documents, self.tokens):
            raise damaged(self.path, "its rows are not as many as it states")


def row_groups(stored: StoredFile, scratch: TemporaryMap) -> list[RowGroup]:
    with _opened(path := stored.path) as file:
        schema, groups = file.schema_arrow, []
        names = ["input_ids", *["labels"] * ("labels" in schema.names)]
        types = {name: np.dtype(str(schema.field(name).type.value_type)) for name in names}
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            if schema.names[0] != "input_ids" or not group.column(0).is_stats_set:
                raise damaged(path, "it does not state its number of tokens")
            sizes = group.num_rows, group.column(0).statistics.num_values
            groups.append(RowGroup(stored, number, sizes, types, scratch))
            if "logprobs" in schema.names:
                stated = group.column(schema.names.index("logprobs")).statistics
                groups[-1].has_samples = stated is None or stated.num_values > 0
        return groups
