"""Blocks for the formats whose records cannot be told apart without reading them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..._serialize import MSGPACK, serialize

MAX_RECORD = 256 << 20


class Row(NamedTuple):
    """A document, a bad record if it has a fault, or else an empty row."""

    text: bytes | None = None
    id: bytes | None = None
    fault: str | None = None
    lines: int = 1


def not_utf8(error: UnicodeDecodeError) -> str:
    return f"the byte 0x{error.object[error.start]:02X} is not UTF-8; save the file as UTF-8"


def gather(rows: Iterable[Row], block_size: int) -> Iterator[bytes]:
    """Each block is the fields of `Documents` as MessagePack."""
    rows = iter(rows)
    while True:
        texts, ids, lines, bad, line, size = [], [], [], [], 0, 0
        for text, id, fault, line_count in rows:
            if fault:
                bad.append((line, fault))
            elif text is not None:
                try:
                    texts.append(text.decode())
                    ids.append(id.decode(errors="backslashreplace") if id else None)
                    lines.append(line)
                except UnicodeDecodeError as error:
                    bad.append((line, not_utf8(error)))
            line += line_count
            size += len(text or fault or "") + (text is not None)
            if size >= block_size:
                break
        if not line:
            return
        yield serialize((texts, ids, lines, line, bad), MSGPACK)
