"""Reads a JSON array an item at a time.

Python's own parser reads the items. ijson refuses the NaN that Python writes, and turns half a surrogate
pair into another character in silence.
"""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from ...errors import TokenmillError
from .documents import MAX_RECORD, TOO_LONG, Row, escaped_byte
from .inputs import Input
from .json_records import field_of_record, row_of

_SPACE = re.compile(r"[ \t\r\n]*")
_STEP = 1 << 20
# A fault this near the end of what was read may be a word or an escape that was cut in two.
_LONGEST_WORD = 16


def read_rows(file: io.BufferedReader, input: Input) -> Iterator[Row]:
    field = None
    for item, source in _Items(file, input.name):
        # An array of bare texts or conversations has no field to choose.
        record = {field or input.fields[0]: item} if isinstance(item, str | list) else item
        field = field_of_record(record, input) if field is None else field
        fault = escaped_byte(source)
        yield Row(fault=fault, size=len(source)) if fault else row_of(record, input, field, len(source) + 1)


class _Items:
    """The value and the text of each item."""

    def __init__(self, file: io.BufferedReader, name: str) -> None:
        self._file, self._name = file, name
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._parse = json.JSONDecoder().raw_decode
        self._text, self._at, self._line = "", 0, 1

    def __iter__(self) -> Iterator[tuple[Any, str]]:
        self._take("[", "expected a JSON array; for one object a line, give --input-format jsonl")
        while self._peek() != "]":
            yield self._item()
            if self._peek() != "]":
                self._take(",", "expected ',' or ']'")
        self._at += 1
        if self._peek():
            raise self._fault("there is more after the array; for a record a line, each must be an object")

    def _read_on(self) -> bool:
        if (held := len(self._text) - self._at) > MAX_RECORD:
            raise self._fault(TOO_LONG.format(MAX_RECORD >> 20))
        if not (data := self._file.read(max(_STEP, held))):
            self._text += self._decode(b"", True)
            return False
        self._line += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :] + self._decode(data), 0
        return True

    def _peek(self) -> str:
        while True:
            self._at = space.end() if (space := _SPACE.match(self._text, self._at)) else self._at
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def _take(self, mark: str, fault: str) -> None:
        if (found := self._peek()) != mark:
            raise self._fault(fault if found else "the array is cut short")
        self._at += 1

    def _item(self) -> tuple[Any, str]:
        while True:
            try:
                item, end = self._parse(self._text, self._at)
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated")
                if (is_open or error.pos + _LONGEST_WORD > len(self._text)) and self._read_on():
                    continue
                start, self._at = self._at, error.pos
                is_cut = is_open or not self._peek()
                cause = escaped_byte(self._text[start : self._at]) or error.msg.removesuffix(" at")
                raise self._fault("the array is cut short" if is_cut else cause) from None
            except (ValueError, RecursionError):
                raise self._fault("the JSON is nested too deeply, or has too long a number") from None
            if end + _LONGEST_WORD <= len(self._text) or not self._read_on():
                start, self._at = self._at, end
                return item, self._text[start:end]

    def _fault(self, cause: str) -> TokenmillError:
        line = self._line + self._text.count("\n", 0, self._at)
        return TokenmillError(f"{self._name}, line {line}: {cause}")
