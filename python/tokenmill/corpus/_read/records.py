"""Turns a block into documents, and says what is wrong with each record that is none."""

import functools
import io
import json
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ..._core import JsonTexts
from .._messages import some, storable
from .blocks import Block
from .columns import Columns
from .inputs import Reading
from .rows import not_utf8

_JSON_FAULTS = (msgspec.DecodeError, ValueError, RecursionError)
_JSON_TYPES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


class Documents(Struct):
    """The documents of a block. Lines, or Parquet's rows, count from 0 at the block's start."""

    texts: Sequence[str]
    # Empty unless they were asked for.
    ids: list[str | None]
    # Where each document begins.
    lines: Sequence[int]
    line_count: int
    # The line and the cause of each bad record.
    bad: list[tuple[int, str]] = []


class _BadRecord(ValueError):
    pass


def parse(block: Block, reading: Reading, with_ids: bool = False) -> Documents:
    match block.format:
        case "csv" | "tsv" | "fastq":
            documents = Documents(*msgspec.msgpack.decode(block.data))
            documents.bad = [(line, cause) for line, cause in documents.bad]
            if block.format == "fastq" and not reading.keep_case:
                documents.texts = [text.upper() for text in documents.texts]
        case _ if block.piece.input.has_records:
            documents = _lines(block.data)
        case "jsonl" | "json":
            documents = _json_lines(block.data, reading.field, with_ids)
        case "parquet" | "arrow":
            documents = _rows(block.data, reading.field)
        case "fasta":
            documents = _fasta(_with_line_feeds(block.data), reading.keep_case)
        case "lines":
            documents = _lines(_with_line_feeds(block.data))
        case _:
            documents = _whole(_with_line_feeds(block.data))
    documents.ids = (documents.ids or [None] * len(documents.texts)) if with_ids else []
    return documents


def count_lines(block: Block) -> int:
    """What `parse` gives as `line_count`, for a block that is not the last of its file."""
    if block.format == "parquet" and not block.piece.input.has_records:
        return len(msgspec.msgpack.decode(block.data)[0])
    return (block.data if block.format == "jsonl" else _with_line_feeds(block.data)).count(b"\n")


def _with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _whole(data: bytes) -> Documents:
    try:
        return Documents([data.decode()], [], [0], 0) if data else Documents([], [], [], 0)
    except UnicodeDecodeError as error:
        return Documents([], [], [], 0, [(data.count(b"\n", 0, error.start), not_utf8(error))])


def _lines(data: bytes) -> Documents:
    lines = data.splitlines()
    texts, kept, bad = [], [], []
    for at, line in enumerate(lines):
        try:
            if line and not line.isspace():
                texts.append(line.decode())
                kept.append(at)
        except UnicodeDecodeError as error:
            bad.append((at, not_utf8(error)))
    return Documents(texts, [], kept, len(lines), bad)


def _rows(data: bytes, field: str) -> Documents:
    values, ids = msgspec.msgpack.decode(data, type=Columns)
    texts, kept, bad = [], [], []
    for at, value in enumerate(values):
        try:
            if value is None:
                bad.append((at, f"the column {field!r} is null"))
            else:
                texts.append(value.decode())
                kept.append(at)
        except UnicodeDecodeError as error:
            bad.append((at, not_utf8(error)))
    names = [None if (id := ids[at]) is None else id.decode(errors="backslashreplace") for at in kept]
    return Documents(texts, names, kept, len(values), bad)


def _fasta(data: bytes, keep_case: bool) -> Documents:
    preamble, *records = (b"\n" + data).split(b"\n>")
    strays = (at for at, line in enumerate(preamble.split(b"\n")[1:]) if line.strip()[:1] not in b";")
    bad = [] if (stray := next(strays, None)) is None else [(stray, "there is no '>' line above this one")]
    texts, kept = [], []
    ids: list[str | None] = []
    line = preamble.count(b"\n")
    for record in records:
        header, _, body = record.partition(b"\n")
        if b";" in body:
            body = b"".join(part for part in body.split(b"\n") if not part.startswith(b";"))
        sequence = body.translate(None, b" \t\n").removesuffix(b"*")
        if not sequence:
            bad.append((line, "the record has no sequence"))
        elif not sequence.isascii() or b">" in sequence:
            bad.append((line, "the sequence holds a '>' or a character that is not ASCII"))
        else:
            texts.append((sequence if keep_case else sequence.upper()).decode())
            ids.append(words[0].decode(errors="backslashreplace") if (words := header.split()) else None)
            kept.append(line)
        line += record.count(b"\n") + 1
    return Documents(texts, ids, kept, data.count(b"\n"), bad)


@functools.lru_cache(maxsize=16)
def _decoder(field: str, with_ids: bool) -> Callable[[bytes], Any]:
    if msgspec.json.encode(field)[1:-1] != field.encode():
        # msgspec takes no name that JSON must escape.
        return functools.partial(_slow_record, field=field)
    # Raw, so that asking for ids never changes which records are good.
    fields: list[Any] = [("text", str), *([("id", Raw, Raw(b"null"))] if with_ids else [])]
    return msgspec.json.Decoder(msgspec.defstruct("Record", fields, rename={"text": field}, gc=False)).decode


def _json_lines(data: bytes, field: str, with_ids: bool) -> Documents:
    if not with_ids and (texts := JsonTexts.read(data, field)) is not None:
        # Unlike what follows, this needs no GIL and makes no str.
        return Documents(texts, [], range(len(texts)), len(texts))
    lines, with_ids = io.BytesIO(data).readlines(), with_ids and field != "id"
    decode = _decoder(field, with_ids)
    kept: Sequence[int] = range(len(lines))
    bad: list[tuple[int, str]] = []
    try:
        # Not `decode_lines`, which lets records share a line or span several.
        records = list(map(decode, lines))
    except _JSON_FAULTS:
        records, kept = [], []
        for at, line in enumerate(lines):
            try:
                if not line.isspace():
                    records.append(_any_record(line, field, decode))
                    kept.append(at)
            except _BadRecord as cause:
                bad.append((at, str(cause)))
    ids = [_id_as_text(bytes(record.id)) for record in records] if with_ids else []
    return Documents([record.text for record in records], ids, kept, len(lines), bad)


def _any_record(line: bytes, field: str, decode: Callable[[bytes], Any]) -> Any:
    try:
        return decode(line)
    except _JSON_FAULTS:
        return _slow_record(line, field)


def _slow_record(line: bytes, field: str) -> SimpleNamespace:
    record = _json_record(line, field)
    return SimpleNamespace(text=record[field], id=json.dumps(record.get("id")).encode())


def _json_record(line: bytes, field: str) -> dict[str, Any]:
    """Python's own parser gives a column for each fault, and reads the NaN that it writes."""
    if line.lstrip().startswith(b"["):
        raise _BadRecord("expected one JSON object a line, not an array; for that, give --input-format json")
    if b"}\r{" in line:
        raise _BadRecord("the lines end in CR alone; save the file with LF or CRLF")
    try:
        record = json.loads(line.decode("utf-8-sig").rstrip("\r\n"))
    except UnicodeDecodeError as error:
        raise _BadRecord(not_utf8(error)) from None
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise _BadRecord(f"expected one JSON object a line: {fault}") from None
    except (ValueError, RecursionError):
        raise _BadRecord("the JSON is nested too deeply, or has too long a number") from None
    if not isinstance(record, dict):
        raise _BadRecord(f"expected one JSON object a line, not {_JSON_TYPES.get(type(record), 'a number')}")
    if field not in record:
        others = f"choose with --field from {some(list(record))}" if record else "the object is empty"
        raise _BadRecord(f"there is no field {field!r}; {others}")
    if not isinstance(text := record[field], str):
        raise _BadRecord(f"the field {field!r} is {_JSON_TYPES.get(type(text), 'a number')}, not a string")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise _BadRecord(f"the text has half a surrogate pair at position {error.start}") from None
    return record


def _id_as_text(raw: bytes) -> str | None:
    text = raw.decode(errors="replace")
    if not text.startswith('"'):
        return None if text == "null" else text
    return storable(json.loads(text, strict=False)) if "\\" in text else text[1:-1]
