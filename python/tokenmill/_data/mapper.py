"""A function for `datasets.map`: a batch of texts in, unpadded `input_ids` out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .._engine.results import Rows
from .._runtime import require
from ..errors import EncodeError

# datasets converts a list token by token, and an array at the price of about this many tokens.
_TOKENS_PER_ARRAY = 256


class _Tokenizer(Protocol):
    @property
    def encode_batch(self) -> Callable[..., Rows]: ...


@dataclass(frozen=True, eq=False)
class Mapper:
    """Made by `Tokenizer.mapper`. Use does not change its pickle, by which datasets finds its cache."""

    __module__ = "tokenmill._mapper"

    tokenizer: _Tokenizer
    columns: tuple[str, ...]
    options: dict[str, Any]

    def __post_init__(self) -> None:
        if self.options.get("return_offsets"):
            raise TypeError("a mapper gives only input_ids, and does not take return_offsets")
        if "pairs" in self.options:
            raise TypeError("a mapper takes its pairs from pair_column")
        # A bad option should fail here, and not later in a worker.
        self.tokenizer.encode_batch([], **self.options)

    def __call__(self, batch: Any) -> Any:
        is_table = hasattr(batch, "append_column")
        if not is_table and not isinstance(batch, Mapping):
            raise TypeError(f"expected a mapping of columns or an Arrow table, not {type(batch).__name__}")
        names = batch.column_names if is_table else list(batch)
        for column in self.columns:
            if column not in names:
                raise EncodeError(f"the batch has no column {column!r}, only {names}")
        texts = [_column(batch, column) for column in self.columns]
        if isinstance(texts[0], str | bytes):
            # Without batched=True, datasets passes one example.
            rows = self.tokenizer.encode_batch(*([text] for text in texts), **self.options)
            return {"input_ids": _signed(rows).ids}
        rows = self.tokenizer.encode_batch(*texts, **self.options)
        if is_table:
            pyarrow = require("pyarrow")
            lists = pyarrow.ListArray.from_arrays(pyarrow.array(rows.row_splits, "int32"), _signed(rows).ids)
            return batch.drop_columns(list({"input_ids"} & set(names))).append_column("input_ids", lists)
        # Empty lists alone would not tell datasets the type.
        are_short = 0 < len(rows.ids) < _TOKENS_PER_ARRAY * len(rows)
        return {"input_ids": rows.to_lists() if are_short else list(_signed(rows))}


def _column(batch: Any, name: str) -> Any:
    # A batch of datasets makes Python strings only when asked, so its Arrow column can be read in place.
    if name in getattr(batch, "keys_to_format", ()) and type(batch).__name__ == "LazyBatch":
        return batch.pa_table[name]
    return batch[name]


def _signed(rows: Rows) -> Rows:
    """With int32 ids, as datasets stores them."""
    if len(rows.ids) and (largest := rows.ids.max()) >= 2**31:
        raise EncodeError(f"the id {largest} is too large for a column of int32")
    ids: Any = rows.ids.view(np.int32)
    return Rows(ids, rows.row_splits)
