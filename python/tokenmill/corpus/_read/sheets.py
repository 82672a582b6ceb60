"""Reads CSV and TSV as spreadsheets export them: finds the header, and whether quotes enclose cells."""

import csv
import io
import itertools
import re
import string
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ...errors import TokenmillError
from .._messages import some, storable
from . import compression
from .documents import MAX_RECORD, TOO_LONG, Row, escaped_byte
from .inputs import BESIDE_FIELD, Input

HEAD_SIZE = 1 << 20
# How far to look ahead for what a TSV means by its quotes.
_QUOTING_SAMPLE = 1 << 20

_BOM = "\ufeff"
# For a sheet of one column, in which a comma is text.
_NO_SEPARATOR = "\x1f"
_STATED_SEPARATOR = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*[\r\n]+', re.IGNORECASE)
_MOST_TITLE_ROWS = 50
_STRAY_QUOTE = 'a cell begins with a quote and does not end with one; within it, write " as ""'
_IF_UNQUOTED = "if its quotes are text, give --input-format unquoted-tsv"
_MAYBE_HEADER = "it repeats the header; remove it, or if it is a document, rename the column"
_OTHER_SEPARATOR = "it states another separator; keep the sheets in files of their own"

# A row's cells, or None if it has a stray quote, and the lines that it took.
Parsed = tuple[list[str] | None, list[str]]


class _NoColumn(TokenmillError):
    pass


class _Header(NamedTuple):
    separator: str
    names: list[str]
    # Of the file, through this one.
    rows: int
    lines: int

    def place(self, name: str | None) -> int | None:
        """An exact name goes before one in another case."""
        for key in (str, _folded) if name is not None else ():
            if len(places := [at for at, it in enumerate(self.names) if key(it) == key(name or "")]) == 1:
                return places[0]
        return None


def _folded(name: str) -> str:
    return name.strip().casefold()


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip(string.whitespace)) for cell in cells)


def _lines(file: io.BufferedReader, input: Input) -> Iterator[str]:
    # Over a reader of its own, since it closes what it wraps.
    text = io.TextIOWrapper(compression.joined(compression.chunks(file)), "utf-8-sig", "surrogateescape", "")
    while line := text.readline(MAX_RECORD):
        if len(line) == MAX_RECORD:
            raise TokenmillError(f"{input.name}: {TOO_LONG.format(MAX_RECORD >> 20)}")
        yield line


def _parse(lines: Iterable[str], separator: str, has_quotes: bool) -> Iterator[Parsed]:
    """A stray quote spoils only its line: those that it swallowed are read again."""
    source, again, taken = iter(lines), deque[str](), list[str]()

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            taken.append(line)
            # Files that were joined keep their marks.
            yield line.removeprefix(_BOM) if len(taken) == 1 else line

    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    while True:
        try:
            quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
            for cells in csv.reader(feed(), delimiter=separator, quoting=quoting, strict=True):
                yield cells, taken
                taken = []
            return
        except csv.Error:
            again.extendleft(reversed(taken[1:]))
            yield None, taken[:1]
            taken = []


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    while size < HEAD_SIZE and (line := next(lines, "")):
        head.append(line)
        size += len(line)
    return head


def _find_header(head: list[str], input: Input, format: str) -> tuple[_Header, str]:
    """The row that names a field, and that field."""
    stated = _STATED_SEPARATOR.fullmatch(head[0]) if head else None
    tables = []
    for separator in stated[1] if stated else ",;\t|" if format == "csv" else "\t,;|":
        rows, end = _parse(head[bool(stated) :], separator, format != "unquoted-tsv"), int(bool(stated))
        tables.append(
            [
                _Header(separator, cells or [], number, end := end + len(lines))
                for number, (cells, lines) in enumerate(itertools.islice(rows, _MOST_TITLE_ROWS), 1)
            ]
        )
    fields = set(map(_folded, input.fields))
    found = [
        (_rank(row, table), row)
        for table in tables
        for row in table
        if not fields.isdisjoint(map(_folded, row.names)) and _is_below_titles(row, table)
    ]
    if header := max(found, key=lambda it: it[0])[1] if found else None:
        field = next(it for it in input.fields if _folded(it) in map(_folded, header.names))
        if header.place(field) is not None:
            return header._replace(separator=_NO_SEPARATOR) if len(header.names) == 1 else header, field
    firsts = (max(table[:10], key=lambda it: _filled(it.names)) for table in tables if table)
    likely = header or max(firsts, key=lambda it: _filled(it.names), default=None)
    names = likely.names if likely else []
    choices = f"choose with --field from {some(names)}" if names else "a quote is never closed"
    cause = escaped_byte("".join(names)) or choices
    raise _NoColumn(f"{input.name}: its header has no single column {input.wanted}; {cause}")


def _is_below_titles(row: _Header, table: list[_Header]) -> bool:
    """A title has fewer cells than the header, or an empty row below it. Otherwise the row is data."""
    above = [_filled(it.names) for it in table[: row.rows - 1]]
    if above and not above[-1]:
        return True
    return max(above, default=0) < _filled(row.names) or sum(above) < 2


def _rank(row: _Header, table: list[_Header]) -> tuple[int, ...]:
    """The first that most rows fit, since a document may hold the field's name between other separators."""
    widths = [len(it.names) for it in table[row.rows :] if _filled(it.names)]
    fits = _filled(row.names) > 1 and 2 * widths.count(len(row.names)) >= max(len(widths), 1)
    return fits, -row.lines, _filled(row.names), len(row.names)


def has_column(file: io.BufferedReader, input: Input) -> bool:
    try:
        return bool(_find_header(_head(_lines(file, input)), input, input.format or ""))
    except _NoColumn:
        return False


def _quoting(row: Parsed, header: _Header) -> Literal["quoted", "unquoted", "either"] | None:
    """What a row shows of its TSV. Spreadsheets quote theirs, and most programs write quotes as text."""
    (cells, lines), width = row, len(header.names)
    if '"' not in lines[0]:
        return None
    if cells is None or len(cells) != width:
        return "unquoted"
    pieces = lines[0].split(header.separator)
    if len(lines) == 1 and len(pieces) == width and any('"' in it and it[0] != '"' for it in pieces):
        return "unquoted"
    if len(pieces) != width or lines[-1].count(header.separator) != width - 1 or '"' in "".join(cells):
        return "quoted"
    # The lines of a cell could be rows, of which the first begins with a quote and the last ends with one.
    return "either" if len(lines) > 1 else None


def _quoting_at_start(lines: Iterator[str], header: _Header) -> set[str | None]:
    seen, size = set[str | None](), 0
    for row in _parse(lines, header.separator, has_quotes=True):
        seen.add(_quoting(row, header))
        if (size := size + sum(map(len, row[1]))) >= _QUOTING_SAMPLE:
            break
    return seen


def _body(file: io.BufferedReader, input: Input, format: str) -> tuple[_Header, str, Iterator[Parsed]] | None:
    lines = _lines(file, input)
    if not "".join(head := _head(lines)).strip():
        return None
    header, field = _find_header(head, input, format)
    lines = itertools.chain(head[header.lines :], lines)
    is_tsv = header.separator == "\t" or (format == "tsv" and len(header.names) == 1)
    if not is_tsv or format not in ("csv", "tsv"):
        return header, field, _parse(lines, header.separator, format != "unquoted-tsv")
    lines, ahead = itertools.tee(lines)
    seen = _quoting_at_start(ahead, header)
    if head[header.lines - 1].startswith('"'):
        seen.add("quoted")
    if "unquoted" in seen and "quoted" not in seen:
        return header, field, _parse(lines, header.separator, has_quotes=False)
    return header, field, _without_doubt(_parse(lines, header.separator, True), header, seen, input)


def _without_doubt(
    rows: Iterator[Parsed], header: _Header, seen: set[str | None], input: Input
) -> Iterator[Parsed]:
    for number, row in enumerate(rows, header.rows + 1):
        seen.add(shown := _quoting(row, header))
        is_doubtful = shown == "either" and "unquoted" in seen
        if is_doubtful or (shown in ("either", "unquoted") and "quoted" not in seen):
            raise TokenmillError(
                f"{input.name}, row {number}: its quotes may enclose cells or be text; "
                "give --input-format quoted-tsv or unquoted-tsv"
            )
        yield row


def read_rows(file: io.BufferedReader, input: Input, format: str) -> Iterator[Row]:
    if not (body := _body(file, input, format)):
        return
    header, field, rows = body
    input.check_id(header.place(input.id_field) is not None, header.names)
    yield Row(lines=header.rows)
    width, names = len(header.names), sorted(map(_folded, header.names))
    longest = 2 * max(map(len, header.names)) + 8
    wanted = (
        {it: it for it in (*BESIDE_FIELD, field)} | {input.record_field: field} if input.record_field else {}
    )

    def places() -> tuple[int, int | None, dict[str, int]]:
        found = {key: at for key, name in wanted.items() if (at := header.place(name)) is not None}
        return header.place(field) or 0, header.place(input.id_field), found

    text_at, id_at, beside = places()
    is_marked = False
    for cells, lines in rows:
        size = sum(map(len, lines))
        if cells is None:
            advice = f", or {_IF_UNQUOTED}" if header.separator == "\t" else ""
            yield Row(fault=_STRAY_QUOTE + advice, size=size)
        elif not any(cell.strip(string.whitespace) for cell in cells):
            yield Row()
        elif size < 64 and (stated := _STATED_SEPARATOR.fullmatch(lines[0].removeprefix(_BOM))):
            yield Row(fault=None if stated[1] == header.separator or width == 1 else _OTHER_SEPARATOR)
        elif len(cells) != width:
            fault = f"{header.separator!r} parts it into {len(cells)} cells, and the header into {width}"
            yield Row(fault=fault, size=size)
        # The header of a file that was joined on. In one column, only its mark tells it from a document.
        elif (
            len(cells[text_at]) <= longest
            and (width > 1 or lines[0].startswith(_BOM))
            and _folded(cells[text_at]) in names
            and sorted(map(_folded, cells)) == names
        ):
            header, is_marked = header._replace(names=cells), True
            text_at, id_at, beside = places()
            yield Row()
        elif cells == header.names and not is_marked:
            yield Row(fault=_MAYBE_HEADER, size=size)
        else:
            id, text = storable(cells[id_at]) or None if id_at is not None else None, cells[text_at]
            if beside:
                record = {name: cells[at] or None for name, at in beside.items()}
                yield Row(record, id, escaped_byte("".join(cells[at] for at in beside.values())), size=size)
            else:
                yield Row(text, id, escaped_byte(text), size=size)
