"""The fields of one call's encodings, computed in one pass over its texts when any is first read."""

import bisect
import functools
from typing import Any

from .._config.document import Json
from .._core import Options
from .._engine.compile import Compiled
from .._engine.templates import describe_row
from .._runtime import fresh_seed
from .._serialize import serialize
from ._row import FIELDS

_ALL = {
    "columns": [*(key for key in FIELDS if key != "tokens"), "sequence_ids"],
    "tokens": True,
    "windows": True,
}
_options = functools.lru_cache(maxsize=256)(Options)


def settings_of(tokenizer: Any) -> Json:
    """The settings of the reference's tokenizer, or of ours, as fields of the core's options."""
    settings: Json = {"special_text": "unmatched" if tokenizer.encode_special_tokens else "matched"}
    if truncation := tokenizer.truncation:
        settings["truncation"] = {key: truncation[key] for key in ("max_length", "strategy", "stride")} | {
            "left": truncation["direction"] == "left",
            "overflow": False,
        }
    if padding := tokenizer.padding:
        settings["padding"] = {
            "length": padding["length"],
            "multiple_of": padding["pad_to_multiple_of"] or 0,
            "left": padding["direction"] == "left",
            "id": padding["pad_id"],
            "type_id": padding["pad_type_id"],
            "token": padding["pad_token"],
        }
    return settings


class LazyFields:
    """An ellipsis among `pairs` marks a row with no second text. `is_blank` is for encode_batch_fast."""

    def __init__(
        self,
        compiled: Compiled,
        settings: Json,
        texts: list[Any],
        add_special_tokens: bool,
        pairs: list[Any] | None = None,
        pre_split: bool = False,
        is_blank: bool = False,
    ) -> None:
        self._compiled, self._settings, self._add = compiled, settings, bool(add_special_tokens)
        self._texts, self._pairs, self._pre_split, self._is_blank = texts, pairs, pre_split, is_blank
        # Every pass must see the same dropout.
        self._seed = fresh_seed() if getattr(compiled.config.model, "dropout", None) else None
        self._all: Json | None = None
        self._overflow: LazyFields | None = None

    def _arguments(self, outputs: Json) -> tuple[Any, ...]:
        options = _options(serialize(self._settings | outputs | {"add_special_tokens": self._add}))
        return self._texts, self._pairs, options, None, self._seed, self._pre_split

    def compute(self, outputs: Json) -> Json:
        out: Json = {}
        self._compiled.engine.encode(out, *self._arguments(outputs))
        return out

    def views(self, kind: type[Any]) -> list[Any]:
        """Encodes now. Each row is a `kind` with its ids, type ids and mask, which asks here for the rest."""
        columns = ["input_ids", "token_type_ids", "attention_mask"]
        views = self._compiled.engine.encodings(kind, self, *self._arguments({"columns": columns}))
        if self._is_blank and self._pairs is not None:
            describe = functools.partial(describe_row, self._compiled.config.post_processor, [(1, False)] * 2)
            if describe(self._add, second_type_id=0) != describe(self._add, second_type_id=1):
                for view in views:
                    view._forget()
        return views

    def _columns(self) -> Json:
        if self._all is None:
            out = self.compute(_ALL)
            self._all = out | {"row_splits": out["row_splits"].tolist()}
        return self._all

    def _cells(self, key: str, row: int) -> Any:
        columns = self._columns()
        return columns[key][slice(*columns["row_splits"][row : row + 2])]

    def field(self, key: str, row: int) -> list[Any]:
        cells = self._cells(key, row)
        if self._is_blank and key in ("offset_mapping", "word_ids"):
            return [(0, 0) if key == "offset_mapping" else None] * len(cells)
        if key == "tokens" and self._is_blank:
            words = self._cells("word_ids", row)
            return [token if word < 0 else "" for token, word in zip(cells, words, strict=True)]
        if key == "offset_mapping":
            return list(zip(*cells.T.tolist(), strict=True))
        values: list[Any] = cells if key == "tokens" else cells.tolist()
        if self._is_blank and key == "token_type_ids" and self._pairs is not None:
            start, _, type_ids = self._describe(row)
            values[start : start + len(type_ids)] = type_ids
        return [None if v < 0 else v for v in values] if key in ("word_ids", "sequence_ids") else values

    def ranges(self, row: int) -> dict[int, range]:
        """The tokens that each sequence id covers."""
        start, ranges, _ = self._describe(row)
        return {id: range(span.start + start, span.stop + start) for id, span in ranges.items()}

    def sequence_count(self, row: int) -> int:
        if self._all is not None:
            return len(self.ranges(row)) or 1
        # transformers asks this of every batch, so it must not cost a pass.
        if self._pairs is None or self._pairs[row] is ...:
            return 1
        return len(describe_row(self._compiled.config.post_processor, [(0, False)] * 2, self._add, 1)[0]) or 1

    def _describe(self, row: int) -> tuple[int, dict[int, range], list[int]]:
        """Where the row starts after its padding, and `describe_row`."""
        columns = self._columns()
        samples = columns.get("overflow_to_sample_mapping")
        is_pair = self._pairs is not None and self._pairs[row if samples is None else samples[row]] is not ...
        windows, processor = columns["windows"][row][: 1 + is_pair], self._compiled.config.post_processor
        # The reference's encode_batch_fast forgets to give the second text its type.
        ranges, type_ids = describe_row(processor, windows, self._add, second_type_id=int(not self._is_blank))
        pads_left = self._settings.get("padding", {}).get("left")
        return len(self._cells("input_ids", row)) - len(type_ids) if pads_left else 0, ranges, type_ids

    def overflow(self, row: int) -> "list[tuple[LazyFields, int]]":
        """The further rows of a row's sample, each with what holds it."""
        truncation = self._settings.get("truncation")
        if not truncation or truncation["overflow"]:
            return []
        if self._overflow is None:
            settings = self._settings | {"truncation": truncation | {"overflow": True}}
            call = (self._texts, self._add, self._pairs, self._pre_split, self._is_blank)
            overflow = LazyFields(self._compiled, settings, *call)
            overflow._seed = self._seed
            self._overflow = overflow
        samples = self._overflow._columns()["overflow_to_sample_mapping"]
        rows = range(bisect.bisect_left(samples, row) + 1, bisect.bisect_right(samples, row))
        return [(self._overflow, row) for row in rows]
