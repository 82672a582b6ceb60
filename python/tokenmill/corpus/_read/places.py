"""Numbers the lines of a piece as its blocks go by, and names the place of each bad record."""

from msgspec import Struct

from ..._stored import held
from ...errors import TokenmillError
from .blocks import Block, Piece, read_blocks
from .documents import Documents
from .inputs import COLUMNS, SHEETS, Reading
from .records import count_lines

_UNITS = {**dict.fromkeys([*COLUMNS, *SHEETS], "row"), "json": "item"}


def place_in(name: str, format: str | None, line: int) -> str:
    return f"{name}, {_UNITS.get(format or '', 'line')} {line}"


@held
class BadRecord(Struct, frozen=True):
    # From 1. For a table, the row, and for a JSON array, the item.
    line: int
    cause: str

    def describe(self, name: str, format: str | None) -> str:
        return f"{place_in(name, format, self.line)}: {self.cause}"


def bad_records(block: Block, documents: Documents, lines_before: int, reading: Reading) -> list[BadRecord]:
    """The block's bad records, by their line in the piece. Raises the first unless they are to be skipped."""
    records = [BadRecord(lines_before + line + 1, cause) for line, cause in sorted(documents.bad)]
    if records and not reading.skip_bad:
        piece = block.piece
        first = BadRecord(_lines_above(piece) + records[0].line, records[0].cause)
        place = first.describe(piece.input.name, block.format)
        raise TokenmillError(f"{place} (--skip-bad leaves such records out)")
    return records


def _lines_above(piece: Piece) -> int:
    above = Piece(piece.input, piece.index, 0, piece.start)
    return sum(map(count_lines, read_blocks(above))) if piece.start else 0
