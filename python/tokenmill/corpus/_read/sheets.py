"""Reads CSV and TSV as spreadsheets export them.

pyarrow reads the cells. It is given only runs of rows that a pattern has found sound, since by itself it
would let a quote that is never closed swallow the rows below, and say nothing.
"""

import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..._runtime import require
from ...errors import TokenmillError
from .._messages import log, some
from .rows import MAX_RECORD, Row

HEAD_SIZE = 1 << 20

_SEPARATORS = {"csv": b",;\t|", "tsv": b"\t,;|"}
# For a sheet of one column, in which a comma is text.
_NO_SEPARATOR = b"\x1f"
_STATED_SEPARATOR = re.compile(rb'"?sep=([\t -!#-~])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_MOST_TITLE_ROWS = 50
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_LINE_END = rb"(?:\r\n?+|\n)"
_LINE = re.compile(rb"[^\r\n]*+" + _LINE_END)


class NoColumn(TokenmillError):
    pass


class _Dialect:
    def __init__(self, separator: bytes, has_quotes: bool = True) -> None:
        self.separator, self.has_quotes = separator, has_quotes
        self._mark = mark = re.escape(separator)
        plain = rb"[^%b\r\n]*+" % mark
        self._cell = rb'(?>%b|(?!")%b)' % (_QUOTED, plain) if has_quotes else plain
        self._row = re.compile(rb"%b(?:%b%b)*+%b" % (self._cell, mark, self._cell, _LINE_END))
        self._cells = re.compile(rb"(%b)(?:%b|%b)" % (self._cell, mark, _LINE_END))
        # The data ends before the row does.
        last = rb'(?:"[^"]*+(?:""[^"]*+)*+|%b)' % self._cell
        self.open_row = re.compile(rb"(?:%b%b)*+%b\Z" % (self._cell, mark, last))

    def rows_of(self, width: int) -> re.Pattern[bytes]:
        """Matches as many rows as have that many cells, or none at all."""
        row = rb"%b(?:%b%b){%d}" % (self._cell, self._mark, self._cell, width - 1)
        return re.compile(rb"(?:%b%b|%b)*+" % (row, _LINE_END, _LINE_END))

    def row_at(self, data: bytes, at: int) -> tuple[list[bytes] | None, int]:
        """Its cells as they are written, and its end. A row with a stray quote is a line, with none."""
        if row := self._row.match(data, at):
            return self._cells.findall(row[0]), row.end()
        return None, line.end() if (line := _LINE.match(data, at)) else len(data)

    def rows_in(self, data: bytes, at: int) -> Iterator[tuple[list[bytes] | None, int]]:
        """Up to a row that is not whole."""
        while _LINE.match(data, at) and not (self.has_quotes and self.open_row.match(data, at)):
            cells, at = self.row_at(data, at)
            yield cells, at


class _Header(NamedTuple):
    dialect: _Dialect
    names: list[str]
    # Of the file, through this one.
    rows: int
    end: int

    def place(self, name: str) -> int | None:
        """An exact name goes before one in another case."""
        for key in (str, _folded):
            if len(places := [at for at, it in enumerate(self.names) if key(it) == key(name)]) == 1:
                return places[0]
        return None


def _folded(name: str) -> str:
    return name.strip().casefold()


def _name(cell: bytes) -> str:
    cell = cell[1:-1].replace(b'""', b'"') if cell.startswith(b'"') else cell
    return cell.decode(errors="backslashreplace")


def _filled(names: list[str]) -> int:
    return sum(bool(name.strip()) for name in names)


def find_header(head: bytes, name: str, format: str, field: str) -> _Header:
    """The row that names the field, under the separator that gives it the most cells."""
    stated = _STATED_SEPARATOR.match(head)
    tables = []
    for separator in stated[1] if stated else _SEPARATORS[format]:
        dialect = _Dialect(bytes([separator]))
        rows = itertools.islice(
            dialect.rows_in(head + b"\n", stated.end() if stated else 0), _MOST_TITLE_ROWS
        )
        tables.append(
            [_Header(dialect, list(map(_name, it or [])), n, end) for n, (it, end) in enumerate(rows, 1)]
        )
    found = [
        row
        for table in tables
        for row in table
        if _folded(field) in map(_folded, row.names) and _is_below_titles(row, table)
    ]
    header = max(found, key=lambda it: (_filled(it.names), -it.rows, len(it.names)), default=None)
    if header is None or header.place(field) is None:
        firsts = (max(table[:10], key=lambda it: _filled(it.names)) for table in tables if table)
        likely = header or max(firsts, key=lambda it: _filled(it.names), default=None)
        choices = f"choose with --field from {some(likely.names)}" if likely else "a quote is never closed"
        raise NoColumn(f"{name}: its header has no single column {field!r}; {choices}")
    if len(header.names) == 1:
        header = header._replace(dialect=_Dialect(_NO_SEPARATOR))
    # Spreadsheets quote TSV, and most programs do not: then a quote is text.
    is_tsv = header.dialect.separator == b"\t" or (format == "tsv" and len(header.names) == 1)
    if is_tsv and any(cells is None for cells, _ in header.dialect.rows_in(head, header.end)):
        return header._replace(dialect=_Dialect(header.dialect.separator, has_quotes=False))
    return header


def _is_below_titles(row: _Header, table: list[_Header]) -> bool:
    """A title has fewer cells than the header, or an empty row below it. Otherwise the row is data."""
    above = [_filled(it.names) for it in table[: row.rows - 1]]
    if above and not above[-1]:
        return True
    return max(above, default=0) < max(_filled(row.names), 2)


def read_rows(
    file: io.BufferedReader, name: str, format: str, field: str, beside: tuple[str, ...] | None
) -> Iterator[Row]:
    """Given the columns that go `beside` the field, a row's text is a JSON object with all of them."""
    require("pyarrow")
    if not (data := file.read(HEAD_SIZE)).strip():
        return
    header = find_header(data, name, format, field)
    if not header.dialect.has_quotes and beside is None:
        log.warning(f"{name}: its quotes do not enclose whole cells, so all of them are read as text")
    yield Row(lines=header.rows)
    dialect, width = header.dialect, len(header.names)
    sound_rows, at, has_more = dialect.rows_of(width), min(header.end, len(data)), True
    while has_more or at < len(data):
        # A CR at the end may be half of a CRLF.
        limit = len(data) - (has_more and data.endswith(b"\r"))
        if (run := sound_rows.match(data, at, limit)) and run.end() > at:
            yield from _cells(run[0], header, field, beside)
            at = run.end()
            continue
        cells, end = dialect.row_at(data, at)
        if has_more and (
            end == len(data) or (cells is None and dialect.has_quotes and dialect.open_row.match(data, at))
        ):
            if len(data) - at > MAX_RECORD:
                limit = MAX_RECORD >> 20
                raise TokenmillError(
                    f"{name}: a quote is never closed, or a row is over the limit of {limit} MiB"
                )
            more = file.read(max(HEAD_SIZE, len(data) - at))
            data, at, has_more = data[at:] + more, 0, bool(more)
            data += b"\n" if data and not (has_more or data.endswith((b"\n", b"\r"))) else b""
            continue
        at = end
        if cells is None:
            yield Row(fault='a cell begins with a quote and does not end with one; within it, write " as ""')
        elif not _filled(list(map(_name, cells))):
            yield Row()
        else:
            separator = dialect.separator.decode()
            yield Row(fault=f"{separator!r} parts it into {len(cells)} cells, and the header into {width}")


def _cells(data: bytes, header: _Header, field: str, beside: tuple[str, ...] | None) -> Iterator[Row]:
    arrow, csv = require("pyarrow"), require("pyarrow.csv")
    numbers, dialect = [str(at) for at in range(len(header.names))], header.dialect
    table = csv.read_csv(
        arrow.py_buffer(data),
        csv.ReadOptions(column_names=numbers, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(
            delimiter=dialect.separator.decode(),
            quote_char='"' if dialect.has_quotes else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(numbers, arrow.binary())),
    )
    places = {name: header.place(name) for name in (field, "id", *(beside or ()))}
    columns = {name: table.column(at).to_pylist() for name, at in places.items() if at is not None}
    ids = columns.get("id") or itertools.repeat(None)
    for row, (text, id) in enumerate(zip(columns[field], ids, strict=False)):
        if not text.strip() and not any(column[row].as_py().strip() for column in table.columns):
            yield Row()
        elif beside is None:
            yield Row(text, id)
        else:
            cells = {name: it[row].decode(errors="surrogateescape") or None for name, it in columns.items()}
            yield Row(json.dumps(cells, ensure_ascii=False).encode(errors="surrogateescape"))
