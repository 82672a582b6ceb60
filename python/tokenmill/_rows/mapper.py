"""A function for `datasets.map`: the line, with its rows as columns."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engine.results import Rows
from .._formats.bundle import Holder
from .._runtime import require
from ..errors import EncodeError
from .columns import as_arrow, as_lists
from .feed import Feed
from .fields import KNOWN, is_number
from .line import Made, make_rows
from .records import Records, as_list, is_arrow, is_lazy_batch, is_sequence, library, read_records, select

_PADDING_OPTIONS = ("padding", "pad_id", "padding_side", "pad_to_multiple_of", "dtype", "return_tensors")


class Mapper:
    """Made by `Tokenizer.mapper`. Use does not change its pickle, by which datasets finds its cache."""

    def __init__(
        self, tokenizer: Holder, column: Any, pair_column: str | None, options: dict[str, Any]
    ) -> None:
        for name in options.keys() & _PADDING_OPTIONS:
            raise TypeError(f"a mapper leaves padding to the collator, so give {name} to that")
        self._feed, self._options = Feed(tokenizer, column, pair_column, options), options

    def __reduce__(self) -> tuple[Any, ...]:
        return self._feed.reduce("mapper", self._options)

    def __call__(self, batch: Any, indices: Any = None, rank: int | None = None) -> Any:
        """`indices` and `rank` are what datasets passes under `with_indices` and `with_rank`."""
        if library(batch) in ("pandas", "polars"):
            batch = batch.to_arrow() if library(batch) == "polars" else require("pyarrow").table(batch)
        if not (isinstance(batch, Mapping) or hasattr(batch, "append_column")):
            raise TypeError(f"expected a mapping of columns or a table, not {type(batch).__name__}")
        is_one = self._is_one(batch)
        records = {name: [it] for name, it in batch.items()} if is_one else read_records(batch, "")
        count = len(next(iter(records.values()), ()))
        try:
            made = make_rows(self._feed, self._current(records), self._feed.seed)
        except (EncodeError, TypeError) as error:
            rows = [indices] if is_one and indices is not None else indices if is_sequence(indices) else None
            raise type(error)(_placed(str(error), rows)) from None
        columns, is_aligned = self._new_columns(made, records), made.is_aligned(count)
        if is_one:
            if not is_aligned:
                raise EncodeError(f"this example gives {len(made.rows)} rows, so map needs batched=True")
            return {name: column[0] for name, column in columns.items()}
        if is_arrow(batch):
            table = (batch if is_aligned else batch.take(made.sources)).drop_columns(
                list(columns.keys() & records)
            )
            for name, column in columns.items():
                table = table.append_column(
                    name,
                    as_arrow(column)
                    if isinstance(column, Rows)
                    else column
                    if is_arrow(column)
                    else [column],
                )
            return table
        if is_lazy_batch(batch) and is_arrow(columns.get("labels")):
            # Only here may a column be Arrow's, which has a type even where each label is null.
            batch["labels"] = records["labels"] = made.others["labels"]
            del columns["labels"]
        columns = {name: _for_datasets(name, it) for name, it in columns.items()}
        if is_aligned:
            return columns
        if not is_lazy_batch(batch):
            return {name: as_list(select(it, made.sources)) for name, it in made.others.items()} | columns
        # datasets adds the batch's own columns to these, less its `remove_columns`.
        batch.update({name: select(column, made.sources) for name, column in records.items()})
        return columns

    def _current(self, records: Records) -> Records:
        """Ids of an earlier encoding are replaced, and their fields say nothing of the new ones."""
        if "input_ids" not in records or "input_ids" in self._feed.columns:
            return records
        return {name: column for name, column in records.items() if name not in KNOWN}

    def _new_columns(self, made: Made, records: Records) -> dict[str, Any]:
        rows = made.rows
        columns: dict[str, Any] = {"input_ids": Rows(rows.ids, rows.row_splits)}
        columns |= {name: rows._field(name) for name in rows.fields}
        if made.targets is not None:
            columns["labels"] = made.targets._take(made.sources)
        for name in columns.keys() & {"input_ids", "labels", *KNOWN}:
            columns[name].ids = _narrow(columns[name].ids, name)
        if "labels" in made.others and "labels" not in records:
            columns["labels"] = select(made.others["labels"], made.sources)
        if self._feed.call.return_overflowing_tokens:
            columns["overflow_to_sample_mapping"] = made.sources.tolist()
        return columns

    def _is_one(self, batch: Any) -> bool:
        """Whether it is one example, as datasets passes without `batched=True`."""
        feed = self._feed
        if is_arrow(batch) or is_lazy_batch(batch):
            return False
        if type(batch).__name__ == "LazyRow" or not is_sequence(value := batch.get(feed.columns[0], ())):
            return True
        item = None if is_arrow(value) else next(iter(value), None)
        if isinstance(item, str) and feed.label_column in batch:
            return is_number(next(iter(batch[feed.label_column]), None))
        is_message = isinstance(item, Mapping) and ("role" in item or "from" in item)
        return is_message or is_number(item) or (isinstance(item, str) and feed.has_words)


def _placed(message: str, indices: Any) -> str:
    """The line counts rows from the start of the batch."""
    if not (found := re.match(r"row (\d+)", message)):
        return message
    if indices is not None:
        return f"row {indices[int(found[1])]} of the data set{message[found.end() :]}"
    advice = "given with_indices=True, map names the row of the data set"
    return f"{found[0]} of this batch{message[found.end() :]} ({advice})"


def _for_datasets(name: str, column: Any) -> list[Any]:
    if not isinstance(column, Rows):
        return as_list(column)
    # It makes int64 of any other lists of ints, and all batches must agree.
    if name != "input_ids" and column.ids.dtype == np.int32:
        column.ids = column.ids.astype(np.int64)
    return as_lists(column)


def _narrow(values: NDArray[Any], name: str) -> NDArray[Any]:
    """As datasets stores ids."""
    if values.dtype.kind not in "iu":
        return values
    if values.size and (largest := values.max()) >= 2**31:
        raise EncodeError(f"{largest} is too large for {name}, a column of int32")
    return values.view(np.int32) if values.dtype == np.uint32 else values.astype(np.int32)
