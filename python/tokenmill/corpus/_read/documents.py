"""What every reader gives: the documents of a stretch of an input, and its bad records."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from ..._core import crc32
from ..._serialize import MSGPACK, serialize

MAX_RECORD = 256 << 20
TOO_LONG = "a record is longer than the limit of {} MiB"
ENCODING_ADVICE = "name the file's codec with --encoding"


class ArrowTexts(Sequence[str]):
    """A column of type `string` or `large_string` with no nulls, which the core reads in place."""

    def __init__(self, column: Any) -> None:
        self._column = column
        _, offsets, content = column.buffers()
        width = np.int32 if column.type == "string" else np.int64
        self._bounds = np.frombuffer(
            offsets, width, len(column) + 1, column.offset * np.dtype(width).itemsize
        )
        self._content = memoryview(content or b"")[self._bounds[0] : self._bounds[-1]]
        self.utf8_size = len(self._content)

    def __arrow_c_array__(self, requested_schema: object = None) -> Any:
        return self._column.__arrow_c_array__(requested_schema)

    def __len__(self) -> int:
        return len(self._column)

    def __getitem__(self, row: Any) -> Any:
        return self._column[row].as_py()

    def __iter__(self) -> Iterator[str]:
        yield from self._column.to_pylist()

    def crc32(self, so_far: int) -> int:
        return crc32(np.diff(self._bounds).astype("<i8").tobytes(), crc32(bytes(self._content), so_far))


class Documents(Struct):
    """Lines, or a table's rows, count from 0 at the block's start."""

    # For an input with a `record_field`, these are dicts until they have been encoded.
    texts: Sequence[Any]
    # Empty unless they were asked for.
    ids: list[str | None]
    # Where each document begins.
    lines: Sequence[int]
    line_count: int
    # The line and the cause of each bad record.
    bad: list[tuple[int, str]] = []

    def crc32(self, so_far: int) -> int:
        so_far = crc32(serialize((self.ids, [line for line, _ in self.bad]), MSGPACK), so_far)
        if isinstance(self.texts, ArrowTexts):
            return self.texts.crc32(so_far)
        if self.texts and isinstance(self.texts[0], dict):
            # A record may hold what MessagePack cannot, such as half a surrogate pair.
            return crc32(json.dumps(self.texts, skipkeys=True).encode(), so_far)
        return crc32(serialize(self.texts, MSGPACK), so_far)


class Row(NamedTuple):
    """A document, a bad record if it has a fault, or else an empty row."""

    text: str | dict[str, Any] | None = None
    id: str | None = None
    fault: str | None = None
    lines: int = 1
    # About the bytes that it took in the file.
    size: int = 0


def not_utf8(byte: int) -> str:
    return f"the byte 0x{byte:02X} is not UTF-8; {ENCODING_ADVICE}"


def escaped_byte(text: str) -> str | None:
    """The fault of a text that was decoded with `surrogateescape`, if it has one."""
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError as error:
        return not_utf8(ord(text[error.start]) & 0xFF)
    return None


def collect(rows: Iterable[Row], block_size: float = float("inf")) -> tuple[Documents, int]:
    """Takes rows until they fill a block, and gives their size too."""
    texts, ids, lines, bad, line, filled = [], [], [], [], 0, 0
    for text, id, fault, line_count, size in rows:
        if fault:
            bad.append((line, fault))
        elif text is not None:
            texts.append(text)
            ids.append(id)
            lines.append(line)
        line, filled = line + line_count, filled + size
        if filled >= block_size:
            break
    return Documents(texts, ids, lines, line, bad), filled
