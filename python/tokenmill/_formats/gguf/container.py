"""The keys and values at the head of a GGUF file."""

import os
import struct
from collections.abc import Callable
from typing import Any, BinaryIO

from ...errors import ConfigError

MAGIC = b"GGUF"

# A model's size bounds nothing, so these do. The largest vocabularies need well under half of each.
MAX_BYTES = 1 << 27
MAX_ITEMS = 1 << 21
MAX_ENTRIES = 1 << 16
_MAX_KEY_BYTES = (1 << 16) - 1

_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_CHUNK_BYTES = 1 << 16
_length_at = struct.Struct("<Q").unpack_from


def read_metadata(file: BinaryIO, is_wanted: Callable[[str], bool]) -> dict[str, Any]:
    reader, place = _Reader(file), "the header"
    found: dict[str, Any] = {}
    try:
        for index in range(reader.header()):
            place = f"entry {index}"
            key = reader.key()
            place = f"{key!r:.80}"
            if key in found:
                raise ConfigError("the key occurs twice")
            found[key] = reader.value(keep=is_wanted(key))
    except ConfigError as error:
        raise ConfigError(f"GGUF metadata, in {place}: {error}") from None
    return {key: value for key, value in found.items() if value is not None}


class _Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._strings_left = MAX_ITEMS
        file.seek(0)

    def header(self) -> int:
        """Gives the number of entries."""
        if self._take(4) != MAGIC:
            raise ConfigError("this is no GGUF file")
        if (version := self._number("I")) not in (2, 3):
            if version and not version & 0xFFFF:
                raise ConfigError("the file is big-endian, and only little-endian ones are supported")
            raise ConfigError(f"version {version} is not supported, only 2 and 3")
        _tensors, entries = self._number("Q"), self._number("Q")
        return _at_most(MAX_ENTRIES, entries, "entries")

    def key(self) -> str:
        if not (key := self._take(_at_most(_MAX_KEY_BYTES, self._number("Q"), "bytes in a key"))):
            raise ConfigError("the key is empty, so the file is damaged")
        return key.decode(errors="backslashreplace")

    def value(self, *, keep: bool) -> Any:
        """Gives None for one that is not to be kept."""
        kind, count = self._number("I"), None
        if kind == _ARRAY:
            kind, count = self._number("I"), self._number("Q")
        if kind == _STRING:
            values = self._strings(1 if count is None else count, keep)
        elif kind in _NUMBERS:
            values = self._numbers(_NUMBERS[kind], 1 if count is None else count, keep)
        else:
            raise ConfigError("arrays cannot hold arrays" if kind == _ARRAY else f"there is no type {kind}")
        return None if not keep else values[0] if count is None else values

    def _numbers(self, code: str, count: int, keep: bool) -> list[Any]:
        size = count * struct.calcsize(f"<{code}")
        self._require(size)
        if not keep:
            self._file.seek(size, os.SEEK_CUR)
            return []
        return list(struct.unpack(f"<{_at_most(MAX_ITEMS, count, 'numbers')}{code}", self._take(size)))

    def _strings(self, count: int, keep: bool) -> list[str]:
        self._require(8 * count)
        self._strings_left -= count
        _at_most(MAX_ITEMS, MAX_ITEMS - self._strings_left, "strings")
        strings: list[bytes] = []
        while len(strings) < count:
            strings.append(self._take(self._number("Q")))
            # Two reads for each string would take most of a load.
            chunk, at = self._file.read(min(_CHUNK_BYTES, 64 * (count - len(strings)))), 0
            size = len(chunk)
            for _ in range(count - len(strings)):
                if (start := at + 8) > size or (end := start + _length_at(chunk, at)[0]) > size:
                    break
                strings.append(chunk[start:end])
                at = end
            self._file.seek(at - size, os.SEEK_CUR)
        try:
            return list(map(bytes.decode, strings)) if keep else []
        except UnicodeDecodeError as error:
            raise ConfigError(
                f"string {strings.index(error.object)}, {error.object!r:.60}, is not UTF-8"
            ) from None

    def _number(self, code: str) -> int:
        return int.from_bytes(self._take(struct.calcsize(f"<{code}")), "little")

    def _take(self, size: int) -> bytes:
        self._require(size)
        return self._file.read(size)

    def _require(self, size: int) -> None:
        if (end := self._file.tell() + size) > self._size:
            raise ConfigError(
                f"the file is cut off or damaged: it has {self._size:,} bytes, and needs {end:,}"
            )
        _at_most(MAX_BYTES, end, "bytes of metadata")


def _at_most(limit: int, count: int, what: str) -> int:
    if count > limit:
        raise ConfigError(f"the file states {count:,} {what}, and the limit is {limit:,}; it may be damaged")
    return count
