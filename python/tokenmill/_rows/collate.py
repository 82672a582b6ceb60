"""A `collate_fn` for data loaders: the line, and then padding."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._engine.options import choice
from .._engine.results import IGNORED_LABEL, Batch, Rows, cast_arrays, share_with_torch
from .._formats.bundle import Holder
from ..errors import EncodeError
from .columns import as_array
from .feed import Feed
from .fields import for_losses, is_copy_of_label
from .line import make_rows
from .pack import are_packed, keep_apart
from .pad import pad
from .records import as_list, first_value, read_records, select


class Collator:
    """Made by `Tokenizer.collator`."""

    def __init__(
        self, tokenizer: Holder, column: Any, pair_column: str | None, options: dict[str, Any]
    ) -> None:
        self._feed, self._options = Feed(tokenizer, column, pair_column, options), options
        self._is_for_torch = choice("return_tensors", options["return_tensors"], "np", "pt") == "pt"
        self._calls: tuple[object, Iterator[int]] = None, itertools.count()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._feed.reduce("collator", self._options)

    def __call__(self, samples: Iterable[Any]) -> Batch:
        feed = self._feed
        made = make_rows(feed, read_records(samples, feed.columns[0]), self._next_seed(), feed.padding)
        batch = pad(made.rows, feed.padding)
        if feed.narrow_type is not None:
            cast_arrays(batch, feed.narrow_type)
        if feed.call.return_overflowing_tokens:
            batch["overflow_to_sample_mapping"] = made.sources
        if made.targets is not None:
            batch["labels"] = self._padded_targets(made.targets._take(made.sources))
        for name, column in made.others.items():
            if name in batch:
                raise EncodeError(f"the samples have a field {name!r}, which the collator also makes")
            if name == "labels" and first_value(column) is None and is_copy_of_label(made.others):
                continue
            column = column if made.is_aligned(len(column)) else select(column, made.sources)
            batch[name] = _stacked(as_list(column), name)
        if are_packed(made.rows):
            keep_apart(batch, batch.pop("attention_mask") != 0)
        if self._is_for_torch:
            share_with_torch(batch)
        return batch

    def _padded_targets(self, targets: Rows) -> Any:
        feed = self._feed
        padding = feed.padding and feed.padding | {"id": IGNORED_LABEL}
        if padding and padding["length"] is not None:
            length = padding["length"] if feed.max_target_length is None else feed.max_target_length
            padding["length"] = max(length, int(targets.lengths.max(initial=0)))
        return pad(targets, padding)["input_ids"]

    def _next_seed(self) -> int | None:
        """Each call of each worker has its own. Without a seed they follow PyTorch's, new in each epoch."""
        seed, worker = self._feed.seed, None
        if torch := sys.modules.get("torch"):
            worker = torch.utils.data.get_worker_info()
            seed = torch.initial_seed() if seed is None else seed
        if self._calls[0] != (owner := (os.getpid(), seed)):
            self._calls = owner, itertools.count()
        # The first is a mapper's. The factors are odd, and far from any multiple of each other.
        steps = next(self._calls[1]) * 0x9E3779B97F4A7C15 + (worker.id if worker else 0) * 0xD6E8FEB86659FD93
        return None if seed is None else (seed + steps) % 2**64


def _stacked(values: list[Any], name: str) -> Any:
    """Numbers of one shape become an array, and anything else stays a list."""
    if not values or any(issubclass(kind, str | bytes) for kind in set(map(type, values))):
        return values
    if (torch := sys.modules.get("torch")) and all(map(torch.is_tensor, values)):
        if name == "labels":
            return _stacked(list(map(as_array, values)), name)
        return torch.stack(values) if len({value.shape for value in values}) == 1 else values
    try:
        array = np.array(values)
    except ValueError:
        return values
    if array.dtype.kind in "biuf":
        return for_losses(array) if name == "labels" else array
    if name == "labels" and None in values:
        raise TypeError(f"row {values.index(None)}: its label is None")
    return values
