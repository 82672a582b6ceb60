"""The fields of one encoding as lists, for the methods that change it. The lists are never changed."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from .._config.schema import Padding
from .._engine.options import compile_options
from .._engine.results import MOST_CELLS
from ..errors import EncodeError

# By the names of the engine's columns. Sequence ids follow from the ranges.
FIELDS = (
    "input_ids", "token_type_ids", "tokens", "word_ids", "offset_mapping", "special_tokens_mask",
    "attention_mask",
)  # fmt: skip


class Row(msgspec.Struct, frozen=True):
    fields: dict[str, list[Any]] = msgspec.field(default_factory=lambda: {key: [] for key in FIELDS})
    # The tokens that each sequence id covers.
    sequences: dict[int, range] = msgspec.field(default_factory=dict)
    windows: "tuple[Row, ...]" = ()

    @classmethod
    def special(cls, ids: list[int], tokens: list[str], type_id: int, attention: int = 1) -> "Row":
        count = len(ids)
        columns = (
            ids,
            [type_id] * count,
            tokens,
            [None] * count,
            [(0, 0)] * count,
            [1] * count,
            [attention] * count,
        )
        return cls(dict(zip(FIELDS, columns, strict=True)))

    def __len__(self) -> int:
        return len(self.fields["input_ids"])

    # As the source of an `Encoding`

    def field(self, key: str, row: int) -> list[Any]:
        if key != "sequence_ids":
            return self.fields[key].copy()
        ids: list[int | None] = [None] * len(self)
        for id in range(self.sequence_count(row)):
            tokens = self.sequences.get(id, range(len(self)))
            ids[tokens.start : tokens.stop] = [id] * len(tokens)
        return ids

    def ranges(self, row: int) -> dict[int, range]:
        return self.sequences

    def sequence_count(self, row: int) -> int:
        return len(self.sequences) or 1

    def overflow(self, row: int) -> "list[tuple[Row, int]]":
        return [(window, 0) for window in self.windows]

    # Changes

    def having(self, **fields: list[Any]) -> "Row":
        return replace(self, fields=self.fields | fields)

    def labelled(self, sequence_id: int) -> "Row":
        return replace(self, sequences=self.sequences | {sequence_id: range(len(self))})

    def windowed(self, spans: list[tuple[int, int]]) -> "Row":
        """The first span is kept, and the others are its overflow."""
        first, *rest = (
            self if end - start == len(self) else Row({key: it[start:end] for key, it in self.fields.items()})
            for start, end in spans
        )
        return replace(first, windows=tuple(rest)) if rest else first

    def padded(self, length: int, padding: Padding) -> "Row":
        _check_size(length * (1 + len(self.windows)))
        count = max(length - len(self), 0)
        pad = Row.special([padding.pad_id] * count, [padding.pad_token] * count, padding.pad_type_id, 0)
        row = join([pad, self] if padding.direction == "Left" else [self, pad])
        return replace(row, windows=tuple(window.padded(length, padding) for window in self.windows))


def truncate(rows: list[Row], reserved: int = 0, **truncation: object) -> list[Row]:
    """One text or a pair, cut by the core's rules. `reserved` tokens go to the template."""
    sizes = np.array([[len(rows[0]), len(rows[1]) if len(rows) == 2 else -1, reserved]], np.int64)
    kept = compile_options(truncation=truncation | {"overflow": True}).cut(sizes).tolist()
    spans = ([(it[1], it[2]) for it in kept], [(it[3], it[4]) for it in kept])
    return [row.windowed(list(dict.fromkeys(own))) for row, own in zip(rows, spans, strict=False)]


def _check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise EncodeError(f"the result would have {cells} cells, and the limit is {MOST_CELLS}")


def join(rows: Iterable[Row], growing_offsets: bool = False) -> Row:
    """End to end, without their overflow."""
    joined = Row()
    fields = joined.fields
    for row in rows:
        start, offsets = len(joined), fields["offset_mapping"]
        if growing_offsets and offsets:
            shift = offsets[-1][1]
            row = row.having(offset_mapping=[(a + shift, b + shift) for a, b in row.fields["offset_mapping"]])
        joined.sequences.update(
            {id: range(start + it.start, start + it.stop) for id, it in row.sequences.items()}
        )
        for key, cells in fields.items():
            cells += row.fields[key]
    return joined


def window_choices(rows: list[Row]) -> list[list[Row]]:
    """Each way to take the row or one of its windows from every row, in the reference's order."""
    first: list[Row] = []
    others: list[list[Row]] = []
    for row in rows:
        if row.windows:
            _check_size((len(others) + 1) * (len(row.windows) + 1) * (sum(map(len, first)) + len(row)))
        others = [[*before, it] for before in others for it in (row, *row.windows)]
        others += [[*first, window] for window in row.windows]
        first.append(row)
    return [first, *others]


def merge(rows: list[Row], growing_offsets: bool = False) -> Row:
    first, *rest = (join(choice, growing_offsets) for choice in window_choices(rows))
    return replace(first, windows=tuple(rest))
