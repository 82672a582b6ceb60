"""One file of a shard, as an array. It is mapped when it is first read, and checked as it is read."""

import contextlib
import os
import weakref
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core import crc32
from ...errors import TokenmillError
from .checksums import CHUNK, describe, path_of_chunks
from .manifest import ShardFile
from .mapping import map_file

# Each takes up to two maps, and Linux allows a process 65,530.
_MOST_MAPPED = 24_000
_mapped: "deque[weakref.ref[StoredFile]]" = deque()
_NOTHING = memoryview(b"")


def damaged(path: Path, fault: str) -> TokenmillError:
    return TokenmillError(f"{path}: {fault}; write it again, as the same `shard` command does")


def check_size(path: Path, size: int, expected: int) -> None:
    if size != expected:
        fault = "it is cut short" if size < expected else "it is too long"
        raise damaged(path, f"{fault}: it has {size:,} bytes, and should have {expected:,}")


def size_of(path: Path) -> int:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        raise damaged(path, "it is missing") from None


class StoredFile:
    # Among thousands of shards, each object that a read touches is a miss of the processor's cache.
    __slots__ = (
        "__weakref__", "_bytes", "_checked", "_crc", "_first", "_last", "_offset", "_shift", "_sums",
        "_values", "dtype", "has_checksum", "path", "size",
    )  # fmt: skip

    def __init__(self, path: Path, stated: ShardFile | None, verify: bool) -> None:
        self.path, self.size, self.has_checksum = path, size_of(path), stated is not None
        if stated:
            check_size(path, self.size, stated.size)
        # None when there is nothing left to check.
        self._crc = stated.crc32 if stated and verify else None
        # A flag for each chunk, and one for the end of the file.
        self._checked = bytearray()
        self._values: NDArray[Any] | None = None
        self._bytes = _NOTHING
        self._sums: Sequence[int] = ()
        self.holds("u1")

    def holds(self, dtype: str, offset: int = 0) -> None:
        """Says what `read` counts in, and from which byte."""
        self.dtype: np.dtype[Any] = np.dtype(f"<{dtype}")
        self._offset, width = offset, self.dtype.itemsize
        # From a range of values to its first and last chunk. A value that is not aligned may lie in two.
        self._first, self._last = offset // width, (offset - 1) // width
        self._shift = (CHUNK // width).bit_length() - 1

    def peek(self, *ranges: tuple[int, int]) -> list[bytes]:
        """The bytes at each offset and of each size, unchecked: for headers, which a manifest repeats."""
        if any(not 0 <= offset <= self.size - size for offset, size in ranges):
            raise damaged(self.path, "it is cut short")
        with open(self.path, "rb", buffering=0) as file:
            return [(file.seek(offset), file.read(size))[1] for offset, size in ranges]

    def read(self, start: int, end: int) -> NDArray[Any]:
        if (values := self._values) is None:
            values = self._map()
        if self._crc is not None:
            first, last = (start + self._first) >> self._shift, (end + self._last) >> self._shift
            if last - first > 1 or not (self._checked[first] and self._checked[last]):
                self._check_chunks(first, last)
        return values[start:end]

    def check_whole(self) -> None:
        check_size(self.path, size_of(self.path), self.size)
        if (crc := self._crc) is not None and describe(self.path, "")[0].crc32 != crc:
            raise damaged(self.path, "it is damaged: its checksum is not the one that was stored")
        self._crc, self._sums = None, ()

    def _check_chunks(self, first: int, last: int) -> None:
        data, sums, checked = self._bytes, self._sums, self._checked
        for chunk in range(first, last + 1):
            if not checked[chunk]:
                content = data[chunk * CHUNK : (chunk + 1) * CHUNK].tobytes()
                if not sums or crc32(content, sums[chunk]) != sums[chunk + 1]:
                    self.check_whole()
                    return
                checked[chunk] = 1
        if 0 not in checked:
            self._crc, self._sums = None, ()

    def _stored_sums(self) -> Sequence[int]:
        with contextlib.suppress(OSError):
            sums = map_file(path_of_chunks(self.path)).data
            if len(sums) == 4 * len(self._checked) and sums.cast("I")[-1] == self._crc:
                return sums.cast("I")
        return ()

    def _map(self) -> NDArray[Any]:
        _mapped.append(weakref.ref(self))
        if len(_mapped) > _MOST_MAPPED and (oldest := _mapped.popleft()()):
            oldest._values, oldest._sums, oldest._bytes = None, (), _NOTHING
        try:
            data = map_file(str(self.path))
        except FileNotFoundError:
            raise damaged(self.path, "it is missing") from None
        check_size(self.path, len(data), self.size)
        if self._crc is not None:
            self._bytes, self._checked = data.data, self._checked or bytearray(-(-self.size // CHUNK)) + b"\1"
            self._sums = (0, self._crc) if self.size <= CHUNK else self._stored_sums()
        end = self.size - (self.size - self._offset) % self.dtype.itemsize
        values = self._values = data[self._offset : end].view(self.dtype)
        return values
