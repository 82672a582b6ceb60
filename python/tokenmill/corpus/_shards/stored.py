"""Maps one shard's files into memory, when its first token is asked for."""

import mmap
import os
import re
import struct
import weakref
from collections import deque
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...errors import TokenmillError
from .formats import LlmC, Megatron

# Each map holds a file open, and a process may be allowed as few as 256.
_MOST_MAPPED = 100
_mapped: "deque[weakref.ref[MappedPart]]" = deque()
_INT32, _INT64 = struct.Struct("<i").unpack_from, struct.Struct("<q").unpack_from


def damaged(path: Path, fault: str) -> TokenmillError:
    return TokenmillError(f"{path}: {fault}; write it again, as the same `shard` command does")


def size_of(path: Path, expected: int | None = None) -> int:
    try:
        size = os.stat(path).st_size
    except FileNotFoundError:
        raise damaged(path, "it is missing") from None
    if expected is not None and size != expected:
        fault = "it is cut short" if size < expected else "it is too long"
        raise damaged(path, f"{fault}: it has {size:,} bytes, and should have {expected:,}")
    return size


class Part:
    """Some documents end to end: a shard, or a row group of one."""

    # None where the format stores no boundaries.
    documents: int | None = None
    tokens: int
    # `input_ids`, and any other fields of tokens. None until `load` is called, and maybe again later.
    columns: dict[str, NDArray[Any]] | None = None

    def load(self) -> dict[str, NDArray[Any]]:
        raise NotImplementedError

    def span(self, document: int) -> tuple[int, int]:
        raise NotImplementedError

    def lengths(self) -> NDArray[Any]:
        raise NotImplementedError


class MappedPart(Part):
    """Bare ids, as nanoGPT has them."""

    _header_size: ClassVar[int] = 0
    _index: NDArray[np.uint8] | None = None

    def __init__(self, path: Path) -> None:
        self.path, self._size = path, size_of(path)
        self._dtype = np.dtype(self._describe()).newbyteorder("<")
        size_of(path, self._header_size + self.tokens * self._dtype.itemsize)

    def _describe(self) -> str:
        """Sets `tokens` and `documents`, and gives the type of the ids."""
        self.tokens = -(-self._size // 2)
        return "u2"

    def load(self) -> dict[str, NDArray[Any]]:
        ids = self._map(self.path, self._size)[self._header_size :].view(self._dtype)
        columns = self.columns = {"input_ids": ids}
        return columns

    def _map(self, path: Path, size: int) -> NDArray[np.uint8]:
        _mapped.append(weakref.ref(self))
        if len(_mapped) > _MOST_MAPPED and (oldest := _mapped.popleft()()):
            oldest.columns = oldest._index = None
        if not size_of(path, size):
            return np.zeros(0, np.uint8)
        with open(path, "rb") as file:
            return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def _head(path: Path, size: int) -> bytes:
    if size_of(path) < size:
        raise damaged(path, "it is cut short within its header")
    with open(path, "rb") as file:
        return file.read(size)


class LlmCPart(MappedPart):
    _header_size = LlmC.HEADER.size

    def _describe(self) -> str:
        magic, version, self.tokens = LlmC.HEADER.unpack(_head(self.path, self._header_size))
        for width, mark in LlmC.MARKS.items():
            if mark == (magic, version):
                return f"u{width}"
        raise damaged(self.path, "it does not begin with llm.c's header")


class _IndexedPart(MappedPart):
    documents: int
    _index_path: Path
    _index_size: int

    def _mapped_index(self) -> NDArray[np.uint8]:
        if (index := self._index) is None:
            index = self._index = self._map(self._index_path, self._index_size)
        return index

    def _checked(self, start: int, end: int) -> tuple[int, int]:
        if not 0 <= start <= end <= self.tokens:
            raise damaged(self._index_path, "it places a document outside the shard")
        return start, end

    def _checked_lengths(self, lengths: NDArray[Any]) -> NDArray[Any]:
        if lengths.min(initial=0) < 0 or lengths.sum() != self.tokens:
            raise damaged(self._index_path, "its lengths do not add up to the shard's tokens")
        return lengths

    def _last(self, dtype: str, end: int) -> int:
        """The number in the index that ends at this byte."""
        return int(np.fromfile(self._index_path, dtype, 1, offset=end - np.dtype(dtype).itemsize)[0])


class MegatronPart(_IndexedPart):
    def _describe(self) -> str:
        self._index_path = path = self.path.with_suffix(".idx")
        magic, _, code, self.documents, _ = Megatron.HEADER.unpack(_head(path, Megatron.HEADER.size))
        if magic != Megatron.MAGIC or code not in (4, 8):
            raise damaged(path, "it does not begin with Megatron's header")
        self._index_size = size_of(path, Megatron.HEADER.size + 20 * self.documents + 8)
        self._starts_at = Megatron.HEADER.size + 4 * self.documents
        start = self._last("<i8", self._starts_at + 8 * self.documents) // (2 if code == 8 else 4)
        self.tokens = start + self._last("<i4", self._starts_at) if self.documents else 0
        return "u2" if code == 8 else "i4"

    def span(self, document: int) -> tuple[int, int]:
        index = self._mapped_index().data
        start = _INT64(index, self._starts_at + 8 * document)[0] // self._dtype.itemsize
        return self._checked(start, start + _INT32(index, Megatron.HEADER.size + 4 * document)[0])

    def lengths(self) -> NDArray[Any]:
        lengths = self._mapped_index()[Megatron.HEADER.size : self._starts_at].view("<i4")
        return self._checked_lengths(lengths)


class DatatrovePart(_IndexedPart):
    def _describe(self) -> str:
        self._index_path, metadata = Path(f"{self.path}.index"), Path(f"{self.path}.metadata")
        size_of(metadata)
        if not (stated := re.match(rb".*\|([24])\n(\d{1,18})\n", metadata.read_bytes())):
            raise damaged(metadata, "it does not state the size and the number of the ids")
        self._index_size, self.tokens = size_of(self._index_path), int(stated[2])
        self.documents, rest = divmod(self._index_size, 8)
        if rest or not self.documents or self._last("<i8", self._index_size) != self.tokens:
            raise damaged(self._index_path, "it is cut short, or ends at another token than its shard")
        return f"u{int(stated[1])}"

    def span(self, document: int) -> tuple[int, int]:
        index = self._mapped_index().data
        start = _INT64(index, 8 * document - 8)[0] if document else 0
        return self._checked(start, _INT64(index, 8 * document)[0])

    def lengths(self) -> NDArray[Any]:
        return self._checked_lengths(np.diff(self._mapped_index().view("<i8"), prepend=0))
