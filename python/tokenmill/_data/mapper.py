"""A function for `datasets.map`: a batch of texts, ids or conversations in, unpadded rows out."""

import functools
import numbers
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import crc32
from .._engine.results import IGNORED_LABEL, Rows
from .._runtime import require
from ..errors import EncodeError
from .feed import ATTACHMENTS, PER_TOKEN, Feed, Tokenizer, kind_of
from .ragged import Ints, Ragged, is_arrow, splits_of

# datasets converts a list token by token, and an array at the price of about this many tokens.
_TOKENS_PER_ARRAY = 256


@dataclass(frozen=True, eq=False)
class Mapper:
    """Made by `Tokenizer.mapper`. Use does not change its pickle, by which datasets finds its cache."""

    __module__ = "tokenmill._mapper"

    tokenizer: Tokenizer
    columns: tuple[str, ...]
    options: dict[str, Any]

    def __post_init__(self) -> None:
        feed = self._feed
        if self.options.get("return_offsets"):
            raise TypeError("a mapper gives only ids and labels, and does not take return_offsets")
        if "pairs" in self.options:
            raise TypeError("a mapper takes its pairs from pair_column")
        if feed.crop and self.options.get("max_length") is None:
            raise EncodeError("crop needs max_length")
        if len(self.columns) > 1 and feed.crop in ("left", "random"):
            raise EncodeError(f"give crop={feed.crop!r} or pair_column, not both")
        # A bad option should fail here, and not later in a worker.
        self.tokenizer.encode_batch([], **feed.options)

    def __getstate__(self) -> dict[str, Any]:
        return {"tokenizer": self.tokenizer, "columns": self.columns, "options": self.options}

    @functools.cached_property
    def _feed(self) -> Feed:
        return Feed(self.tokenizer, self.columns[0], self.options)

    def __call__(self, batch: Any) -> Any:
        is_table = hasattr(batch, "append_column")
        if not is_table and not isinstance(batch, Mapping):
            raise TypeError(f"expected a mapping of columns or an Arrow table, not {type(batch).__name__}")
        names, target = batch.column_names if is_table else list(batch), self._feed.target_column
        for column in self.columns if target is None else (*self.columns, target):
            if column not in names:
                raise EncodeError(f"the batch has no column {column!r}, only {names}")
        wanted = {*self.columns, target, *ATTACHMENTS, "completion", *PER_TOKEN, "labels"}
        fields = {name: _column(batch, name) for name in names if name in wanted}
        # Without batched=True, datasets passes one example.
        if _is_one(fields[self.columns[0]]):
            made = self._make({name: [value] for name, value in fields.items()})
            return {name: values for name, (values, _) in made.items()}
        made = self._make(fields)
        if not is_table:
            return {name: _as_rows(*column) for name, column in made.items()}
        pyarrow = require("pyarrow")
        batch = batch.drop_columns([name for name in names if name in made])
        for name, (values, splits) in made.items():
            batch = batch.append_column(
                name, pyarrow.ListArray.from_arrays(pyarrow.array(splits, "int32"), values)
            )
        return batch

    def _make(self, fields: dict[str, Any]) -> dict[str, tuple[NDArray[np.int32], Ints]]:
        """Each new column's values end to end, and where its rows split."""
        feed, kind = self._feed, kind_of(fields[self.columns[0]])
        width, seed, side = self.options.get("max_length"), self.options.get("seed"), feed.crop or "right"
        if len(fields[feed.column]):
            feed.check(kind)
        if kind == "texts" and side == "right":
            rows = Ragged.of(self.tokenizer.encode_batch(*map(fields.get, self.columns), **feed.options))
        elif len(self.columns) > 1:
            raise EncodeError(f"pair_column is for texts, and {feed.column!r} holds {kind}")
        else:
            rows = feed.rows(kind, dict(fields), seed)
        targets = feed.label(kind, rows, fields, seed)
        random = _generator(seed, rows) if side == "random" or feed.mlm_probability is not None else None
        columns, lengths = rows = feed.cropped(rows, width, side, random)
        if random and feed.mlm_probability is not None:
            is_fixed = columns.get("special_tokens_mask", feed.ends.mask_of(rows))
            columns["labels"] = feed.mask(columns["input_ids"], is_fixed, random)
        elif feed.causal and "labels" not in columns:
            ids, mask = columns["input_ids"], columns.get("attention_mask")
            columns["labels"] = ids if mask is None else np.where(mask, ids, IGNORED_LABEL)
        made = {name: (_signed(values), splits_of(lengths)) for name, values in columns.items()}
        if targets is not None:
            columns, lengths = feed.cropped(targets, width, "left" if side == "left" else "right", None)
            made["labels"] = _signed(columns["input_ids"]), splits_of(lengths)
        return made


def _generator(seed: int | None, rows: Ragged) -> np.random.Generator:
    """Seeded by the rows too, so that batches differ, and none depends on which process maps it."""
    content = crc32(rows.columns["input_ids"].astype(np.uint32).tobytes(), 0)
    return np.random.default_rng(None if seed is None else [seed, content])


def _is_one(column: Any) -> bool:
    """Whether it is one text, one row of ids or one conversation."""
    if isinstance(column, str | bytes) or not isinstance(column, Iterable):
        return True
    if is_arrow(column):
        return False
    item = next(iter(column), None)
    is_message = isinstance(item, Mapping) and ("role" in item or "from" in item)
    is_id = isinstance(item, numbers.Integral) or (hasattr(item, "is_cuda") and not getattr(item, "ndim", 1))
    return is_message or is_id


def _as_rows(values: Any, splits: Ints) -> list[Any]:
    rows = Rows(values, splits)
    # Empty lists alone would not tell datasets the type.
    if not 0 < len(values) < _TOKENS_PER_ARRAY * len(rows):
        return list(rows)
    return rows.to_lists() if values.min() >= 0 else [row.tolist() for row in rows]


def _column(batch: Any, name: str) -> Any:
    # A batch of datasets makes Python strings only when asked, so its Arrow column can be read in place.
    if name in getattr(batch, "keys_to_format", ()) and type(batch).__name__ == "LazyBatch":
        return batch.pa_table[name]
    return list(column) if isinstance(column := batch[name], Iterator) else column


def _signed(values: NDArray[Any]) -> NDArray[np.int32]:
    """As datasets stores ids."""
    if len(values) and (largest := values.max()) >= 2**31:
        raise EncodeError(f"the id {largest} is too large for a column of int32")
    return values.view(np.int32) if values.dtype == np.uint32 else values.astype(np.int32)
