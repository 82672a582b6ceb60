"""Reads FASTQ, wrapped or not. Only their number tells where a record's qualities end."""

import functools
import io
from collections.abc import Iterator

from ...errors import TokenmillError
from .documents import MAX_RECORD, TOO_LONG, Row


def name_in(header: bytes) -> str | None:
    return words[0].decode(errors="backslashreplace") if (words := header.split(None, 1)) else None


def read_rows(file: io.BufferedReader, name: str) -> Iterator[Row]:
    lines = iter(functools.partial(file.readline, MAX_RECORD), b"")
    header, is_lost = next(lines, b""), False
    while header:
        if not header.startswith(b"@"):
            # A fault is named once, and not for each line that is left of its record.
            is_stray = not (is_lost or header.isspace())
            yield Row(fault="expected a line that begins with '@'" if is_stray else None)
            header, is_lost = next(lines, b""), is_lost or is_stray
            continue
        if b"\r+" in header:
            raise TokenmillError(f"{name}: the lines end in CR alone; save the file with LF or CRLF")
        sequence, count, qualities = bytearray(), 1, 0
        while (line := next(lines, b"")) and line[0] not in b"+@":
            sequence += line.strip()
            count += 1
            if len(sequence) >= MAX_RECORD:
                raise TokenmillError(f"{name}: {TOO_LONG.format(MAX_RECORD >> 20)}")
        if has_qualities := line.startswith(b"+"):
            count += 1
            while line := next(lines, b""):
                more = len(line.strip())
                # Qualities may begin with '@' too, but those fit.
                if qualities >= len(sequence) or (line.startswith(b"@") and qualities + more > len(sequence)):
                    break
                qualities, count = qualities + more, count + 1
        fault = None
        if not has_qualities:
            fault = "the record has no '+' line, so it is cut short"
        elif qualities != len(sequence):
            fault = f"the record has {len(sequence):,} letters, but {qualities:,} qualities"
        elif not sequence.isascii():
            fault = "the sequence holds a character that is not ASCII"
        elif not sequence:
            fault = "the record has no sequence"
        yield Row(sequence.decode("latin-1"), name_in(header[1:]), fault, count, len(sequence) + 1)
        header, is_lost = line, fault is not None
