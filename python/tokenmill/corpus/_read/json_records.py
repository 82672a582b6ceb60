"""Turns JSON's records into documents, and says what is wrong with each that is none."""

import functools
import io
import json
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Raw

from ..._core import JsonTexts
from ..._serialize import serialize
from .._messages import some, storable
from .documents import Documents, Row, collect, not_utf8
from .inputs import Input

_FAULTS = (msgspec.DecodeError, ValueError, RecursionError)
_TYPES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


class _BadRecord(ValueError):
    pass


def field_of_record(record: object, input: Input) -> str | None:
    """A file's first record that has any of the fields decides which one the file uses."""
    if not isinstance(record, dict) or (field := input.field_among(record)) is None:
        return None
    input.check_id(input.id_field in record, record)
    return field


def field_of_lines(lines: Iterable[bytes], input: Input) -> str | None:
    if len(input.fields) == 1 and not input.needs_id:
        return input.fields[0]
    for line in lines:
        try:
            if (field := field_of_record(_load(line), input)) is not None:
                return field
        except _BadRecord:
            continue
    return None


def row_of(record: object, input: Input, field: str | None, size: int = 0) -> Row:
    """`field` is None as long as no record has had one."""
    if not isinstance(record, dict):
        return Row(fault=f"expected a JSON object, not {_TYPES.get(type(record), 'a number')}", size=size)
    if field is None or field not in record:
        others = f"choose with --field from {some(list(record))}" if record else "the object is empty"
        return Row(
            fault=f"there is no field {input.wanted if field is None else repr(field)}; {others}", size=size
        )
    text, id = record[field], record.get(input.id_field)
    id = None if id is None else storable(id) if isinstance(id, str) else json.dumps(id)
    if input.record_field:
        return Row(record | {input.record_field: text}, id, size=size)
    if not isinstance(text, str):
        fault = f"the field {field!r} is {_TYPES.get(type(text), 'a number')}, not a string"
        return Row(fault=fault, size=size)
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError as error:
        return Row(fault=f"the text has half a surrogate pair at position {error.start}", size=size)
    return Row(text, id, size=size)


def read_lines(data: bytes, input: Input, field: str | None) -> Documents:
    has_texts = field is not None and not input.record_field
    if has_texts and input.id_field is None and (texts := JsonTexts.read(data, field or "")) is not None:
        # Unlike what follows, this needs no GIL and makes no str.
        return Documents(texts, [], range(len(texts)), len(texts))
    decode = _decoder(field, input.id_field) if has_texts else None

    def row(line: bytes) -> Row:
        if decode:
            try:
                record = decode(line)
                return Row(record.text, _id_as_text(bytes(record.id)) if input.id_field else None)
            except _FAULTS:
                pass
        try:
            return Row() if line.isspace() else row_of(_load(line), input, field)
        except _BadRecord as cause:
            return Row(fault=str(cause))

    # Not `decode_lines`, which lets records share a line or span several.
    return collect(map(row, io.BytesIO(data)))[0]


@functools.lru_cache(maxsize=16)
def _decoder(field: str, id_field: str | None) -> Callable[[bytes], Any] | None:
    names = {"text": field} | ({"id": id_field} if id_field else {})
    # msgspec takes no name twice, and none that JSON must escape.
    if field == id_field or any(serialize(storable(it))[1:-1].decode() != it for it in names.values()):
        return None
    # Raw, so that asking for ids never changes which records are good.
    fields: list[Any] = [("text", str), ("id", Raw, Raw(b"null"))][: len(names)]
    return msgspec.json.Decoder(msgspec.defstruct("Record", fields, rename=names, gc=False)).decode


def _load(line: bytes) -> object:
    """Python's own parser gives a column for each fault, and reads the NaN that it writes."""
    if line.lstrip().startswith(b"["):
        raise _BadRecord("expected one JSON object a line, not an array; for that, give --input-format json")
    try:
        return json.loads(line.decode("utf-8-sig").rstrip("\r\n"))
    except UnicodeDecodeError as error:
        raise _BadRecord(not_utf8(error.object[error.start])) from None
    except json.JSONDecodeError as error:
        if b"}\r{" in line:
            raise _BadRecord("the lines end in CR alone; save the file with LF or CRLF") from None
        fault = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise _BadRecord(f"expected one JSON object a line: {fault}") from None
    except (ValueError, RecursionError):
        raise _BadRecord("the JSON is nested too deeply, or has too long a number") from None


def _id_as_text(raw: bytes) -> str | None:
    text = raw.decode(errors="replace")
    if not text.startswith('"'):
        return None if text == "null" else text
    return storable(json.loads(text, strict=False)) if "\\" in text else text[1:-1]
