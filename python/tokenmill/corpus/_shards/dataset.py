"""`open_shards`, and the views of what it opens."""

import functools
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from ..._engine.options import whole
from ..._files import check_pickle_version
from ...errors import TokenmillError
from .._read.inputs import StrPath
from .batches import Batches
from .shuffle import Shuffle
from .store import Item, Store, joined

Ints = NDArray[np.int64]
# The name of the method that made a view, and its argument.
Step = tuple[str, Any]

_PICKLE_VERSION = 1
# Places are worked out for this many items at once, when they are read in order.
_AHEAD = 2048


def open_shards(path: StrPath) -> "Shards":
    """The documents of a folder that `shard` or `ShardWriter` wrote, mapped into memory and not loaded."""
    store = Store(Path(path).resolve())
    return Shards(store, (), _Items(store.documents, store.document, lambda: store.lengths))


class _Items(NamedTuple):
    """What a view picks from: documents, or windows, which have one length."""

    size: int
    read: Callable[[int], Item]
    lengths: Callable[[], Ints] | int


class Shards:
    """Made by `open_shards`. An item is a dict with `input_ids`, and any `labels` and `logprobs`.

    Slices, `shuffled` and `windows` give views, and each of those has all that this has.
    """

    __module__ = "tokenmill.corpus"

    def __init__(
        self, store: Store, steps: tuple[Step, ...], items: _Items, order: tuple[range | Shuffle, ...] = ()
    ) -> None:
        """`order` leads from an index of this view to one of `items`, and starts with a range."""
        self._store, self._steps, self._items, self._order = store, steps, items, order
        self._count = len(order[0]) if order and isinstance(order[0], range) else items.size
        self._read = items.read
        # The first index of those that were worked out ahead, and their places.
        self._ahead: tuple[int, list[int]] = (0, [])

    def __len__(self) -> int:
        if not (self._steps or self._store.has_documents):
            raise TokenmillError(
                f"{self._store.folder}: {self._store.format} stores no boundaries between documents; "
                "read it through .windows(length)"
            )
        return self._count

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> "Shards": ...
    def __getitem__(self, index: int | slice) -> "Item | Shards":
        if type(index) is not int or not 0 <= index < self._count:
            if isinstance(index, slice):
                return self._reordered(("__getitem__", index), range(len(self))[index])
            if not -len(self) <= (index := operator.index(index)) < self._count:
                raise IndexError(f"there is no item {index} among {self._count}")
            index %= self._count
        return self._read(self._place(index) if self._order else index)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

    @functools.cached_property
    def lengths(self) -> Ints:
        """The number of tokens in each item."""
        count, lengths = len(self), self._items.lengths
        if isinstance(lengths, int):
            return np.broadcast_to(np.int64(lengths), count)
        found = lengths()[self._places(0, count)] if self._order else lengths()
        found.flags.writeable = False
        return found

    def shuffled(self, seed: int = 0) -> "Shards":
        """The same items in an order that depends on the seed and their number alone."""
        seed = whole("seed", seed, most=2**64 - 1)
        return self._reordered(("shuffled", seed), range(len(self)), Shuffle(len(self), seed))

    def windows(self, length: int) -> "Shards":
        """The tokens of all items end to end, in items of `length`. The remainder is left out."""
        length, store = whole("length", length, least=1), self._store
        if self._steps:
            ends = np.cumsum(self.lengths)
            tokens, run = int(ends[-1]) if len(ends) else 0, functools.partial(self._run, ends)
        else:
            tokens, run = store.tokens, store.run  # type: ignore[assignment]
        items = _Items(tokens // length, lambda at: run(at * length, length), length)
        return Shards(store, (*self._steps, ("windows", length)), items)

    def batches(
        self,
        max_tokens: int,
        seed: int = 0,
        *,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        rank: int = 0,
        world_size: int = 1,
    ) -> Batches:
        """A `batch_sampler` whose batches hold at most `max_tokens`, padding included.

        `max_length` and `pad_to_multiple_of` are the collator's. Ranks get disjoint and equal shares.
        """
        max_tokens, world_size = whole("max_tokens", max_tokens, 1), whole("world_size", world_size, 1)
        lengths = (
            self.lengths if max_length is None else self.lengths.clip(max=whole("max_length", max_length))
        )
        if pad_to_multiple_of:
            lengths = lengths + -lengths % whole("pad_to_multiple_of", pad_to_multiple_of, most=2**31)
        seed, rank = whole("seed", seed, most=2**64 - 1), whole("rank", rank, most=world_size - 1)
        return Batches(lengths, max_tokens, seed, rank, world_size)

    def _reordered(self, step: Step, *order: range | Shuffle) -> "Shards":
        return Shards(self._store, (*self._steps, step), self._items, (*order, *self._order))

    def _place(self, index: int) -> int:
        first, places = self._ahead
        if 0 <= index - first < len(places):
            return places[index - first]
        if index == first + len(places):
            end = min(index + _AHEAD, self._count)
            self._ahead = ahead = index, self._places(index, end).tolist()
            return int(ahead[1][0])
        self._ahead = index + 1, []
        for step in self._order:
            index = step[index] if isinstance(step, range) else step.one(index)
        return index

    def _places(self, start: int, end: int) -> Ints:
        places = np.arange(start, end)
        for step in self._order:
            places = step.start + places * step.step if isinstance(step, range) else step.many(places)
        return places

    def _run(self, ends: Ints, start: int, count: int) -> Item:
        first, last = np.searchsorted(ends, [start, start + count - 1], side="right").tolist()
        skipped = start - (int(ends[first - 1]) if first else 0)
        tokens = joined([self[at] for at in range(first, last + 1)])
        return {name: values[skipped : skipped + count].copy() for name, values in tokens.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (_PICKLE_VERSION, str(self._store.folder), self._store.fingerprint, self._steps)

    def __bool__(self) -> bool:
        return bool(self._count if self._steps or self._store.has_documents else self._store.tokens)

    def __repr__(self) -> str:
        store = self._store
        items = f"{self._count:,} items" if self._steps or store.has_documents else "no boundaries"
        return f"<tokenmill.corpus.Shards: {items}, from {store.tokens:,} tokens of {store.format}>"


def _reopen(version: int, folder: str, fingerprint: bytes, steps: tuple[Step, ...]) -> Shards:
    """Stored pickles name this function, so it must stay where it is."""
    check_pickle_version(version, _PICKLE_VERSION)
    data = open_shards(folder)
    if data._store.fingerprint != fingerprint:
        raise TokenmillError(f"{folder}: its shards are not those that were there when this was pickled")
    for method, argument in steps:
        data = getattr(data, method)(argument)
    return data
