"""Cuts inputs into blocks of whole records. The cuts depend on the bytes alone, never on timing."""

import codecs
import io
import re
import sys
from collections.abc import Iterator

from msgspec import Struct

from ..._core import crc32
from ...errors import TokenmillError
from . import arrow, compression, fastq, json_array, parquet, sheets
from .contents import content_of, reading_faults
from .documents import MAX_RECORD, TOO_LONG, Documents, Row, collect
from .inputs import COLUMNS, DEFAULT_FIELD, READ_WHOLE, STDIN, Input
from .json_records import field_of_lines
from .storage import open_stored

# Small enough to stay in a core's cache from parsing to writing. Shards of compressed files end at blocks,
# and dropout is seeded by block, so another size needs another version of the manifest.
BLOCK_SIZE = 1 << 20


class Piece(Struct, frozen=True):
    """The records of an input that begin in a range of bytes or, for Parquet, of row groups."""

    input: Input
    # The input's place among all inputs.
    index: int
    start: int = 0
    end: int | None = None


class Block(Struct, frozen=True):
    piece: Piece
    # Its place in the piece.
    number: int
    format: str
    # The file's own bytes where they can be cut without parsing them, which is then left to other threads.
    content: bytes | Documents
    size: int
    # How many bytes of the file as stored it stands for.
    progress: int
    # For JSON Lines, the one that the file uses, once a record has shown it.
    field: str | None = None

    @property
    def place(self) -> tuple[int, int, int]:
        """Tells it from all other blocks of a run."""
        return self.piece.index, self.piece.start, self.number

    def crc32(self, so_far: int = 0) -> int:
        return crc32(self.content, so_far) if isinstance(self.content, bytes) else self.content.crc32(so_far)


def read_blocks(piece: Piece, block_size: int = BLOCK_SIZE) -> Iterator[Block]:
    input = piece.input
    if input.format in COLUMNS:
        batches = (
            arrow.read_batches(input, block_size)
            if input.format == "arrow"
            else parquet.read_batches(input, piece.start, piece.end, block_size)
        )
        for number, (documents, size, share) in enumerate(batches):
            yield Block(piece, number, input.format, documents, size, round(share * (input.size or 0)))
        return
    is_stdin = input.path == STDIN
    if is_stdin and sys.stdin is None:
        raise TokenmillError("standard input is closed")
    with (
        open(sys.stdin.fileno(), "rb", closefd=False) if is_stdin else open_stored(input.path) as stored,
        reading_faults(input),
    ):
        file = content_of(stored, input)
        format = input.format or _format_of_pipe(input, file.peek(compression.HEAD_SIZE))
        yield from (_gather if format in READ_WHOLE else _cut)(piece, stored, file, format, block_size)


def _gather(
    piece: Piece, stored: io.BufferedReader, file: io.BufferedReader, format: str, block_size: int
) -> Iterator[Block]:
    file.read(len(codecs.BOM_UTF8) * file.peek().startswith(codecs.BOM_UTF8))
    rows, number, reported = _rows(file, piece.input, format), 0, 0
    while (collected := collect(rows, block_size))[0].line_count:
        reached = reported + collected[1] if piece.input.size is None else stored.tell()
        yield Block(piece, number, format, *collected, reached - reported)
        number, reported = number + 1, reached


def _rows(file: io.BufferedReader, input: Input, format: str) -> Iterator[Row]:
    if format == "json":
        return json_array.read_rows(file, input)
    return fastq.read_rows(file, input.name) if format == "fastq" else sheets.read_rows(file, input, format)


def _cut(
    piece: Piece, stored: io.BufferedReader, file: io.BufferedReader, format: str, block_size: int
) -> Iterator[Block]:
    input, position, field = piece.input, piece.start, None
    end = sys.maxsize if piece.end is None else piece.end
    if position:
        field = field_of_lines(file, input) if format == "jsonl" else None
        position = _seek_record(file, format, position, end)
    number, reported = 0, piece.start
    while position < end and (data := file.read(min(block_size, end - position))):
        data = _finish_record(file, format, data)
        if len(data) > block_size + MAX_RECORD:
            advice = "; for one document a line, give --input-format lines" if format == "text" else ""
            limit = TOO_LONG.format(MAX_RECORD >> 20)
            raise TokenmillError(f"{input.name}: after byte {position:,}, {limit}{advice}")
        is_first, position = position == 0, position + len(data)
        reached = position if input.size is None else min(stored.tell(), end)
        data = data.removeprefix(codecs.BOM_UTF8) if is_first else data
        if format == "jsonl" and field is None:
            field = field_of_lines(io.BytesIO(data), input)
        yield Block(piece, number, format, data, len(data), reached - reported, field)
        number, reported = number + 1, reached


def _format_of_pipe(input: Input, head: bytes) -> str:
    head = head.removeprefix(codecs.BOM_UTF8)
    if re.match(rb'\s*\[\s*\{\s*"', head):
        return "json"
    if input.fields != (DEFAULT_FIELD,):
        return "jsonl"
    if re.match(rb"\s*+@.*+\n[A-Za-z]++\r?\n\+", head):
        raise TokenmillError(f"{input.name}: it could be FASTQ; give --input-format fastq or lines")
    if re.match(rb"\s*+(;.*+\s*+)*+>", head):
        raise TokenmillError(f"{input.name}: it could be FASTA; give --input-format fasta or lines")
    # Text that is taken for JSON gives an error, where JSON taken for text would give wrong ids.
    return "jsonl" if re.match(rb'\s*\{\s*"', head) else "lines"


def _seek_record(file: io.BufferedReader, format: str, start: int, end: int) -> int:
    """Moves to the first record that begins at `start` or later, and gives up at `end`."""
    position = file.seek(start - 1)
    while position < end and (line := file.readline(min(BLOCK_SIZE, end - position))):
        position += len(line)
        if line.endswith(b"\n") and _is_at_record(file, format):
            break
    return position


def _is_at_record(file: io.BufferedReader, format: str) -> bool:
    """For a file that is at the start of a line."""
    return format not in ("fasta", "a3m") or file.peek(1).startswith(b">")


def _finish_record(file: io.BufferedReader, format: str, data: bytes) -> bytes:
    """Reads on to the end of the record, or to just past the limit."""
    rest, line = bytearray(), data
    while line and (room := MAX_RECORD + BLOCK_SIZE - len(rest)) > 0:
        if format != "text" and line.endswith(b"\n") and _is_at_record(file, format):
            break
        rest += (line := (file.read if format == "text" else file.readline)(min(room, BLOCK_SIZE)))
    return data + rest
