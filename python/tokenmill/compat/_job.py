"""One call's texts and settings, from which each field of its encodings is computed when first read."""

import bisect
from typing import Any

from .._config.document import Json
from .._config.schema import Padding, Truncation
from .._engine.compile import Compiled
from .._engine.options import STRATEGIES, compile_options
from .._engine.templates import describe_row
from .._runtime import fresh_seed

# The fields that are computed together, since they cost about the same as any one of them.
_GROUPS: list[Json] = [
    {"columns": ["input_ids"]},
    {"columns": ["attention_mask"]},
    {"columns": ["token_type_ids", "special_tokens_mask", "sequence_ids"], "windows": True},
    {"columns": ["offset_mapping", "word_ids"]},
    {"columns": [], "tokens": True},
]
_GROUP_OF = {key: group for group in _GROUPS for key in (*group["columns"], *(group.keys() - {"columns"}))}


def settings(truncation: Truncation | None, padding: Padding | None, encode_special_tokens: bool) -> Json:
    """The reference's settings as fields of the core's options."""
    fields: Json = {"special_text": "unmatched" if encode_special_tokens else "matched"}
    if truncation:
        fields["truncation"] = {
            "max_length": truncation.max_length,
            "strategy": STRATEGIES[truncation.strategy],
            "left": truncation.direction == "Left",
            "stride": truncation.stride,
            "overflow": False,
        }
    if padding:
        fields["padding"] = {
            "length": padding.length,
            "multiple_of": padding.pad_to_multiple_of or 0,
            "left": padding.direction == "Left",
            "id": padding.pad_id,
            "type_id": padding.pad_type_id,
            "token": padding.pad_token,
        }
    return fields


class Job:
    """An ellipsis among `pairs` marks a row with no second text. `is_blank` is for encode_batch_fast."""

    def __init__(
        self,
        compiled: Compiled,
        fields: Json,
        texts: list[Any],
        pairs: list[Any] | None,
        pre_split: bool,
        is_blank: bool = False,
        seed: int | None = None,
    ) -> None:
        self._compiled, self._fields, self._texts, self._pairs = compiled, fields, texts, pairs
        self._pre_split, self._is_blank = pre_split, is_blank
        # Every field must see the same dropout.
        self._seed = (
            fresh_seed() if seed is None and getattr(compiled.config.model, "dropout", None) else seed
        )
        self._overflow: Job | None = None
        self._columns: Json = {}
        self._compute("input_ids")
        self._splits: list[int] = self._columns["row_splits"].tolist()

    def _compute(self, key: str) -> Any:
        if key not in self._columns:
            options, out = compile_options(**self._fields, **_GROUP_OF[key]), dict[str, Any]()
            self._compiled.engine.encode(
                out, self._texts, self._pairs, options, None, self._seed, self._pre_split
            )
            self._columns.update(out)
        return self._columns[key]

    def length(self, row: int) -> int:
        return self._splits[row + 1] - self._splits[row]

    def _cells(self, key: str, row: int) -> Any:
        return self._compute(key)[self._splits[row] : self._splits[row + 1]]

    def field(self, key: str, row: int) -> list[Any]:
        if self._is_blank and key in ("offset_mapping", "word_ids"):
            return [(0, 0) if key == "offset_mapping" else None] * self.length(row)
        cells = self._cells(key, row)
        if key == "tokens":
            words = self._cells("word_ids", row) if self._is_blank else [-1] * len(cells)
            return [token if word < 0 else "" for token, word in zip(cells, words, strict=True)]
        if key == "offset_mapping":
            return list(zip(*cells.T.tolist(), strict=True))
        values: list[Any] = cells.tolist()
        if self._is_blank and key == "token_type_ids" and self._pairs is not None:
            start, _, type_ids = self._describe(row)
            values[start : start + len(type_ids)] = type_ids
        return [None if v < 0 else v for v in values] if key in ("word_ids", "sequence_ids") else values

    def ranges(self, row: int) -> dict[int, range]:
        """The tokens that each sequence id covers."""
        start, ranges, _ = self._describe(row)
        return {id: range(span.start + start, span.stop + start) for id, span in ranges.items()}

    def _describe(self, row: int) -> tuple[int, dict[int, range], list[int]]:
        """Where the row starts after its padding, and `describe_row`."""
        samples = self._columns.get("overflow_to_sample_mapping")
        is_pair = self._pairs is not None and self._pairs[row if samples is None else samples[row]] is not ...
        windows = self._compute("windows")[row][: 1 + is_pair]
        processor, add = self._compiled.config.post_processor, self._fields["add_special_tokens"]
        # The reference's encode_batch_fast forgets to give the second text its type.
        ranges, type_ids = describe_row(processor, windows, add, second_type_id=int(not self._is_blank))
        pads_left = self._fields.get("padding", {}).get("left")
        return self.length(row) - len(type_ids) if pads_left else 0, ranges, type_ids

    def overflow(self, row: int) -> "list[tuple[Job, int]]":
        """The further rows of a row's sample, each with the job that holds it."""
        truncation = self._fields.get("truncation")
        if not truncation or truncation["overflow"]:
            return []
        if self._overflow is None:
            fields = self._fields | {"truncation": truncation | {"overflow": True}}
            call = (self._texts, self._pairs, self._pre_split, self._is_blank, self._seed)
            self._overflow = Job(self._compiled, fields, *call)
        samples = self._overflow._columns["overflow_to_sample_mapping"]
        rows = range(bisect.bisect_left(samples, row) + 1, bisect.bisect_right(samples, row))
        return [(self._overflow, row) for row in rows]
