"""`open_shards` and `mix`, and the views of what they give."""

import bisect
import functools
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from ..._engine.options import whole
from ..._engine.results import Ints, counting_up
from ..._stored import check_pickle_version
from ...errors import TokenmillError
from .._read.inputs import Files
from .._read.storage import is_url
from .batches import Batches, Equal
from .mixture import Mixture
from .parts import Item
from .shuffle import Shuffle
from .store import Store, check_alike, joined

# The name of the method that made a view, and its arguments.
Step = tuple[Any, ...]

_PICKLE_VERSION = 2
# Places are worked out for this many items at once, when they are read in order.
_AHEAD = 2048


def open_shards(path: Files, *, ids: bool = False, verify: bool = True) -> "Shards":
    """The documents of a folder of shards, of one shard, or of a list of those, mapped and not loaded.

    With `ids`, each document also has its `id`. Tokens are checked against their stored checksums as they
    are first read, unless `verify` is false.
    """
    paths = [os.fspath(it) for it in ([path] if isinstance(path, str | os.PathLike) else path)]
    if not paths:
        raise TokenmillError("there are no shards to open")
    if urls := list(filter(is_url, paths)):
        raise TokenmillError(f"{urls[0]}: shards are mapped into memory, so copy them to a disk first")
    # The files of a shard may each be a link, as in the Hub's cache.
    store = Store(
        [it.resolve() if (it := Path(each)).is_dir() else it.absolute() for each in paths],
        bool(ids),
        bool(verify),
    )

    def lengths(places: Ints | None) -> Ints:
        return store.lengths if places is None else store.lengths[places]

    return Shards(store, (), _Items(store.documents, store.document, lengths, store.fields, (store,)))


def mix(
    sources: Iterable["Shards"], weights: Iterable[float], *, size: int | None = None, seed: int = 0
) -> "Shards":
    """A view in which the sources take turns. In every prefix, each has its share to within two items.

    A source is read in a shuffled order, and in a new one each time that it runs out. Without `size`, the
    mixture ends with the first source to run out.
    """
    views = [] if isinstance(sources, Shards) else list(sources)
    if isinstance(sources, Shards) or not all(isinstance(it, Shards) for it in views):
        raise TypeError("sources is a list of what open_shards gives, or of views of that")
    mixture = Mixture(list(map(len, views)), weights, whole("seed", seed, most=2**64 - 1))
    size, used = (
        mixture.natural_size() if size is None else whole("size", size),
        [views[at] for at in mixture.used],
    )
    stores = tuple(store for view in used for store in view._stores)
    fields = {view._items.fields: view._stores[0].paths[0] for view in used}
    check_alike({key: path for store in stores for key, path in store.tokenizers.items()}, fields)

    def read(index: int) -> Item:
        source, at = mixture.one(index)
        return views[source][at]

    def lengths(places: Ints | None) -> Ints:
        found = np.empty(size if places is None else len(places), np.int64)
        for source, indices, at in mixture.many(np.arange(size) if places is None else places):
            found[at] = views[source]._lengths_at(indices)
        return found

    first = used[0]._items.lengths
    is_equal = isinstance(first, int) and all(view._items.lengths == first for view in used)
    documents_of = tuple(store for view in used for store in view._items.documents_of)
    items = _Items(size, read, first if is_equal else lengths, used[0]._items.fields, documents_of)
    return Shards(_Mixed(views, mixture, size, stores), (), items)


class _Mixed(NamedTuple):
    sources: list["Shards"]
    mixture: Mixture
    size: int
    stores: tuple[Store, ...]

    def __str__(self) -> str:
        return f"a mixture of {len(self.sources)}"


class _Items(NamedTuple):
    """What a view picks from: documents, windows, or the items of a mixture."""

    size: int
    read: Callable[[int], Item]
    # Of those at some places, or of all; or the one length that all have.
    lengths: Callable[[Ints | None], Ints] | int
    fields: tuple[str, ...]
    # The stores whose documents are among them, as they are and not in windows.
    documents_of: tuple[Store, ...] = ()


class Shards:
    """Made by `open_shards` or `mix`. An item is a dict with `input_ids`, and any other stored fields.

    Slices, `shuffled` and `windows` give views, and each of those has all that this has.
    """

    def __init__(
        self,
        store: Store | _Mixed,
        steps: tuple[Step, ...],
        items: _Items,
        order: tuple[range | Shuffle, ...] = (),
    ) -> None:
        """`order` leads from an index of this view to one of `items`, and starts with a range."""
        self._store, self._steps, self._items, self._order = store, steps, items, order
        self._stores = (store,) if isinstance(store, Store) else store.stores
        self._has_items = bool(steps) or not isinstance(store, Store) or store.has_documents
        self._count = len(order[0]) if order and isinstance(order[0], range) else items.size * self._has_items
        self._read = items.read
        # The first index of those that were worked out ahead, and their places.
        self._ahead: tuple[int, list[int]] = (0, [])

    def __len__(self) -> int:
        if not self._has_items:
            raise TokenmillError(
                f"{self._stores[0].paths[0]}: {self._stores[0].format} stores no boundaries between "
                "documents; read it through .windows(length)"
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
        found = lengths(self._places(np.arange(count)) if self._order else None)
        found.flags.writeable = False
        return found

    def shuffled(self, seed: int = 0) -> "Shards":
        """The same items in an order that depends on the seed and their number alone."""
        seed = whole("seed", seed, most=2**64 - 1)
        return self._reordered(("shuffled", seed), range(len(self)), Shuffle(len(self), seed))

    def windows(self, length: int, *, joined: bool = False, position_ids: bool = False) -> "Shards":
        """The tokens of all items end to end, in items of `length`. The remainder is left out.

        Documents need a token between them, unless `joined`. `position_ids` count from 0 in each document,
        and in each window.
        """
        length, items = whole("length", length, least=1), self._items
        for store in () if joined else items.documents_of:
            if path := store.unseparated():
                raise TokenmillError(
                    f"{path.parent}: no token separates its documents, so windows would run them together; "
                    "write it with --eos, or give joined=True"
                )
        fields = tuple(name for name in items.fields if name != "id")
        is_counted = bool(position_ids) and "position_ids" not in fields
        if is_counted and not self._is_of_documents():
            raise TokenmillError("these items are windows, so give position_ids=True where those are made")
        if isinstance(self._store, Store) and not self._steps:
            tokens, read = self._store.tokens, self._store.window_reader(length, is_counted)
        else:
            ends = self._ends()
            tokens, read = (
                int(ends[-1]) if len(ends) else 0,
                functools.partial(self._window, ends, length, is_counted),
            )
        items = _Items(tokens // length, read, length, fields + ("position_ids",) * is_counted)
        return Shards(self._store, (*self._steps, ("windows", length, is_counted)), items)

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
        is_equal = isinstance(self._items.lengths, int)
        lengths = np.array([self._items.lengths], np.int64) if is_equal else self.lengths
        if max_length is not None:
            lengths = lengths.clip(max=whole("max_length", max_length))
        if pad_to_multiple_of:
            lengths = lengths + -lengths % whole("pad_to_multiple_of", pad_to_multiple_of, most=2**31)
        seed, rank = whole("seed", seed, most=2**64 - 1), whole("rank", rank, most=world_size - 1)
        items = Equal(len(self), lengths.item()) if is_equal else lengths
        return Batches(items, max_tokens, seed, rank, world_size)

    def _is_of_documents(self) -> bool:
        if any(step[0] == "windows" for step in self._steps):
            return False
        return isinstance(self._store, Store) or all(it._is_of_documents() for it in self._store.sources)

    def _reordered(self, step: Step, *order: range | Shuffle) -> "Shards":
        return Shards(self._store, (*self._steps, step), self._items, (*order, *self._order))

    def _place(self, index: int) -> int:
        first, places = self._ahead
        if 0 <= index - first < len(places):
            return places[index - first]
        if index == first + len(places):
            end = min(index + _AHEAD, self._count)
            self._ahead = ahead = index, self._places(np.arange(index, end)).tolist()
            return int(ahead[1][0])
        self._ahead = index + 1, []
        for step in self._order:
            index = step[index] if isinstance(step, range) else step.one(index)
        return index

    def _places(self, indices: Ints) -> Ints:
        for step in self._order:
            indices = step.start + indices * step.step if isinstance(step, range) else step.many(indices)
        return indices

    def _lengths_at(self, indices: Ints) -> Ints | int:
        lengths = self._items.lengths
        return lengths if isinstance(lengths, int) else lengths(self._places(indices))

    def _ends(self) -> Ints | range:
        """Where each item ends among the tokens of all."""
        length = self._items.lengths
        return (
            range(length, length * len(self) + 1, length)
            if isinstance(length, int)
            else self.lengths.cumsum()
        )

    def _window(self, ends: Ints | range, length: int, position_ids: bool, index: int) -> Item:
        start = index * length
        first, last = (bisect.bisect_right(ends, it) for it in (start, start + length - 1))
        skipped = start - (int(ends[first - 1]) if first else 0)
        tokens = joined(items := [self[at] for at in range(first, last + 1)])
        if position_ids:
            tokens["position_ids"] = counting_up(np.array([len(item["input_ids"]) for item in items]))
        window = {name: values[skipped : skipped + length].copy() for name, values in tokens.items()}
        if (positions := window.get("position_ids")) is not None:
            # The first document began in an earlier window.
            np.minimum(positions, np.arange(length), out=positions)
        return window

    def __getstate__(self) -> tuple[Any, ...]:
        """What made it, in built-in types."""
        if isinstance(store := self._store, Store):
            made: Step = "open", list(map(str, store.paths)), store.ids, store.verify, store.fingerprint
        else:
            made = "mix", store.sources, store.mixture.weights, store.size, store.mixture.seed
        return _PICKLE_VERSION, made, self._steps

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        check_pickle_version(state[0], _PICKLE_VERSION)
        _, (how, *arguments), steps = state
        if how == "mix":
            sources, weights, size, seed = arguments
            data = mix(sources, weights, size=size, seed=seed)
        else:
            paths, ids, verify, fingerprint = arguments
            data = open_shards(paths, ids=ids, verify=verify)
            if data._stores[0].fingerprint != fingerprint:
                raise TokenmillError(
                    f"{paths[0]}: its shards are not those that were there when this was pickled"
                )
        for method, argument, *position_ids in steps:
            options = {"joined": True, "position_ids": any(position_ids)} if method == "windows" else {}
            data = getattr(data, method)(argument, **options)
        vars(self).update(vars(data))

    def __bool__(self) -> bool:
        return bool(self._count if self._has_items else self._stores[0].tokens)

    def __repr__(self) -> str:
        items = f"{self._count:,} items" if self._has_items else "no boundaries"
        return f"<tokenmill.corpus.Shards: {items}, from {self._store}>"
