"""Reads a JSON array a few items at a time, as if each were a line of JSON Lines."""

import codecs
import io
import json
import re
from collections.abc import Iterator

from ...errors import TokenmillError
from .rows import MAX_RECORD

_SPACE = re.compile(r"[ \t\r\n]*")
_STEP = 1 << 20
# A fault this near the end of what was read may be a word or an escape that was cut in two.
_LONGEST_WORD = 16


def read_lines(file: io.BufferedReader, name: str, field: str, block_size: int) -> Iterator[bytes]:
    lines, size, key = [], 0, json.dumps(field)
    for item in _Items(file, name):
        # An array of bare texts or conversations has no field to choose.
        line = f"{{{key}:{item}}}" if item[0] in '"[' else item
        lines.append(line.replace("\n", " ").replace("\r", " ").encode(errors="surrogateescape") + b"\n")
        if (size := size + len(line)) >= block_size:
            yield b"".join(lines)
            lines, size = [], 0
    if lines:
        yield b"".join(lines)


class _Items:
    """The text of each item."""

    def __init__(self, file: io.BufferedReader, name: str) -> None:
        self._file, self._name = file, name
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        # Numbers stay as they are written, since only where an item ends is of interest.
        self._parse = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode
        self._text, self._at, self._line = "", 0, 1

    def __iter__(self) -> Iterator[str]:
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
            raise self._fault(f"a record is longer than the limit of {MAX_RECORD >> 20} MiB")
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

    def _item(self) -> str:
        while True:
            try:
                _, end = self._parse(self._text, self._at)
            except RecursionError:
                raise self._fault("the JSON is nested too deeply") from None
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated")
                if (is_open or error.pos + _LONGEST_WORD > len(self._text)) and self._read_on():
                    continue
                self._at = error.pos
                is_cut = is_open or not self._peek()
                raise self._fault(
                    "the array is cut short" if is_cut else error.msg.removesuffix(" at")
                ) from None
            if end + _LONGEST_WORD <= len(self._text) or not self._read_on():
                start, self._at = self._at, end
                return self._text[start:end]

    def _fault(self, cause: str) -> TokenmillError:
        line = self._line + self._text.count("\n", 0, self._at)
        return TokenmillError(f"{self._name}, line {line}: {cause}")
