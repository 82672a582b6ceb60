"""Cuts inputs into blocks of whole records. The cuts depend on the bytes alone, never on timing."""

import codecs
import io
import re
import sys
from collections.abc import Iterator

from msgspec import Struct

from ...errors import TokenmillError
from . import arrow, compression, fastq, json_array, parquet, sheets
from .inputs import BESIDE_FIELD, DEFAULT_FIELD, READ_WHOLE, STDIN, Input, damaged
from .rows import MAX_RECORD, gather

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
    # The file's own bytes, or what the reader of its format made of them.
    data: bytes
    # How many bytes of the file as stored it stands for.
    progress: int

    @property
    def place(self) -> tuple[int, int, int]:
        """Tells it from all other blocks of a run."""
        return self.piece.index, self.piece.start, self.number


def read_blocks(piece: Piece, field: str, block_size: int = BLOCK_SIZE) -> Iterator[Block]:
    input = piece.input
    if input.format in ("parquet", "arrow"):
        batches = (
            arrow.read_batches(input, field, block_size)
            if input.format == "arrow"
            else parquet.read_batches(input, field, piece.start, piece.end, block_size)
        )
        for number, (data, share) in enumerate(batches):
            yield Block(piece, number, input.format, data, round(share * (input.size or 0)))
        return
    is_stdin = input.path == STDIN
    if is_stdin and sys.stdin is None:
        raise TokenmillError("standard input is closed")
    with open(sys.stdin.fileno() if is_stdin else input.path, "rb", closefd=not is_stdin) as stored:
        try:
            yield from _cut(piece, stored, field, block_size)
        except compression.Damaged as error:
            raise damaged(input.name, error) from None


def _cut(piece: Piece, stored: io.BufferedReader, field: str, block_size: int) -> Iterator[Block]:
    input, position = piece.input, piece.start
    file = compression.decompressed(stored)
    head = file.peek(compression.HEAD_SIZE)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head[:2]:
        raise TokenmillError(f"{input.name}: it is UTF-16 or binary; save it as UTF-8")
    if compression.is_binary(head):
        raise TokenmillError(
            f"{input.name}: it is binary: a damaged archive, or not gzip, zstd, xz or bzip2 of text"
        )
    format = input.format or _format_of_pipe(input, head, field)
    if format in READ_WHOLE:
        file.read(len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8))
        reported = 0
        for number, data in enumerate(_read_whole(file, input, format, field, block_size)):
            reached = reported + len(data) if input.size is None else stored.tell()
            yield Block(piece, number, format, data, reached - reported)
            reported = reached
        return
    end = sys.maxsize if piece.end is None else piece.end
    if position:
        position = _seek_record(file, format, position, end)
    number, reported = 0, piece.start
    while position < end and (data := file.read(min(block_size, end - position))):
        data = _finish_record(file, format, data)
        if len(data) > block_size + MAX_RECORD:
            advice = "; for one document a line, give --input-format lines" if format == "text" else ""
            limit = f"a record is longer than the limit of {MAX_RECORD >> 20} MiB"
            raise TokenmillError(f"{input.name}: after byte {position:,}, {limit}{advice}")
        is_first, position = position == 0, position + len(data)
        reached = position if input.size is None else min(stored.tell(), end)
        data = data.removeprefix(codecs.BOM_UTF8) if is_first else data
        yield Block(piece, number, format, data, reached - reported)
        number, reported = number + 1, reached


def _read_whole(
    file: io.BufferedReader, input: Input, format: str, field: str, block_size: int
) -> Iterator[bytes]:
    if format == "json":
        return json_array.read_lines(file, input.name, field, block_size)
    if format == "fastq":
        return gather(fastq.read_rows(file, input.name), block_size)
    beside = BESIDE_FIELD if input.has_records else None
    return gather(sheets.read_rows(file, input.name, format, field, beside), block_size)


def _format_of_pipe(input: Input, head: bytes, field: str) -> str:
    head = head.removeprefix(codecs.BOM_UTF8)
    if re.match(rb'\s*\[\s*\{\s*"', head):
        return "json"
    if field != DEFAULT_FIELD:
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
    return format != "fasta" or file.peek(1).startswith(b">")


def _finish_record(file: io.BufferedReader, format: str, data: bytes) -> bytes:
    """Reads on to the end of the record, or to just past the limit."""
    rest, line = bytearray(), data
    while line and (room := MAX_RECORD + BLOCK_SIZE - len(rest)) > 0:
        if format != "text" and line.endswith(b"\n") and _is_at_record(file, format):
            break
        rest += (line := (file.read if format == "text" else file.readline)(min(room, BLOCK_SIZE)))
    return data + rest
