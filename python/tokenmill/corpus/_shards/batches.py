"""Groups items of like length into batches that fit a budget of tokens."""

import copy
import heapq
import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from ..._engine.options import whole
from ..._engine.results import Ints
from ..._stored import check_pickle_version, held
from ...errors import TokenmillError
from .._messages import counted, log
from .shuffle import Shuffle

# Where a batch starts and ends among the items, once those are sorted.
Span = tuple[int, int]

_STATE_VERSION = 1


class Equal(NamedTuple):
    """Items of one length, which need no table however many they are."""

    size: int
    length: int


class _Steps(NamedTuple):
    """Some batches of an epoch by their numbers, and then the parts of any that were split."""

    numbers: range
    parts: list[Span]

    @property
    def size(self) -> int:
        return len(self.numbers) + len(self.parts)

    def between(self, start: int, end: int) -> "_Steps":
        whole = len(self.numbers)
        return _Steps(self.numbers[start:end], self.parts[max(start - whole, 0) : max(end - whole, 0)])


@held
class Batches(Sequence[list[int]]):
    """A `batch_sampler`: the indices of each batch of one epoch. A slice is the rest of that epoch.

    A data loader that has finished an epoch gets the next. Listing the batches moves nothing on, so ranks
    stay in step though only one of them looks.
    """

    # Whether a loader has taken the epoch's last batch.
    _is_done = False
    # Whether the user has set the epoch since a loader last began one.
    _is_chosen = False
    # The last epoch that accelerate's loader has named. It counts by itself, and from 0 in a resumed run.
    _count: int | None = None
    # Among equal items, where the batches after those of `_spans` start.
    _regular = range(0)
    # The epoch's items from the longest down, unless they are equal.
    _sorted: Ints | None = None

    def __init__(self, items: Ints | Equal, max_tokens: int, seed: int, rank: int, world_size: int) -> None:
        self._seed, self._rank, self._world_size = seed, rank, world_size
        self._lengths = None if isinstance(items, Equal) else items
        if isinstance(items, Equal):
            count, longest = items
            overlong, starts = (
                count * (longest > max_tokens),
                range(0, count, max(max_tokens // max(longest, 1), 1)),
            )
            # Only these can be halved.
            spans = [(start, min(start + starts.step, count)) for start in starts[:world_size]]
            self._regular = range(starts.step * len(spans), count, starts.step)
        else:
            count, longest, overlong = len(items), int(items.max(initial=0)), int((items > max_tokens).sum())
            spans = _spans(np.sort(items)[::-1], max_tokens)
        if overlong:
            log.warning(
                f"each of {counted(overlong, 'item')} over max_tokens is a batch alone, the longest with "
                f"{longest:,} tokens; if the collator crops them, give batches its max_length"
            )
        if 0 < count < world_size:
            raise TokenmillError(f"{counted(count, 'item')} cannot be shared among {world_size} ranks")
        # They depend on the lengths alone, so every epoch has as many batches.
        self._spans = _evenly_many(spans, len(self._regular), world_size)
        self._epoch, self._kept = 0, self._whole

    @property
    def sampler(self) -> "Batches":
        """Where accelerate looks for `set_epoch` when there are several processes."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Each epoch groups and orders the items anew. A slice is whole again in any other epoch."""
        (library, loader), count = _caller(), whole("epoch", epoch)
        if library != "accelerate":
            self._is_chosen = True
            return self._begin(count)
        last, self._count = self._count, count
        # The loader that `skip_first_batches` makes counts apart from the one that takes over from it.
        if hasattr(getattr(loader, "batch_sampler", None), "skip_batches"):
            self._count = None
        if last is None:
            return self._begin(max(count, self._epoch + self._is_done))
        if count - last not in (0, 1):
            return self._begin(count)
        return self._begin(self._epoch if self._is_chosen else self._epoch + count - last)

    def _begin(self, epoch: int) -> None:
        self._is_done = False
        if epoch != self._epoch:
            self._epoch, self._kept, self._sorted = epoch, self._whole, None

    @property
    def _size(self) -> int:
        """The batches of all ranks."""
        return len(self._spans) + len(self._regular)

    @property
    def _items(self) -> int:
        return self._regular.stop if self._lengths is None else len(self._lengths)

    @property
    def _whole(self) -> range:
        return range(self._size // self._world_size)

    def __len__(self) -> int:
        return self._shared(self._processes(_caller()[1])).size

    def __iter__(self) -> Iterator[list[int]]:
        library, caller = _caller()
        is_for_loader = library in ("torch", "torchdata", "accelerate")
        if is_for_loader and self._is_done:
            self._begin(self._epoch + 1)
        self._is_chosen &= not is_for_loader
        return _Pass(self if is_for_loader else copy.copy(self), self._processes(caller))

    def _processes(self, caller: object) -> int:
        """Among how many accelerate deals the batches out. It repeats some unless they go round evenly."""
        processes: int = getattr(caller, "num_processes", 1) if hasattr(caller, "even_batches") else 1
        if processes > 1 < self._world_size:
            raise TokenmillError("accelerate divides the batches itself, so leave rank and world_size out")
        return processes

    def _shared(self, processes: int) -> _Steps:
        """The batches that are kept, in a multiple of `processes`."""
        if self._kept and self._kept == self._whole[self._kept.start :]:
            # As the whole epoch was divided, so that a run resumes exactly.
            steps = self._split_last(_Steps(self._whole, []), processes)
            return self._split_last(steps.between(self._kept.start, steps.size), processes)
        return self._split_last(_Steps(self._kept, []), processes)

    def _split_last(self, steps: _Steps, processes: int) -> _Steps:
        """Splits the last batches until they go round evenly. Only if each is one item are some left out."""
        lacking, at, tail = -steps.size % processes, steps.size, list[Span]()
        while lacking and at and self._items > self._size:
            start, end = self._span_at(steps, at := at - 1)
            parts = min(lacking + 1, end - start)
            tail += reversed(
                list(itertools.pairwise(start + (end - start) * it // parts for it in range(parts + 1)))
            )
            lacking -= parts - 1
        if lacking:
            return steps.between(0, steps.size - steps.size % processes)
        numbers, parts_before = steps.between(0, at)
        return _Steps(numbers, parts_before + tail[::-1])

    @overload
    def __getitem__(self, at: int) -> list[int]: ...
    @overload
    def __getitem__(self, at: slice) -> "Batches": ...
    def __getitem__(self, at: int | slice) -> "list[int] | Batches":
        if isinstance(at, slice):
            rest = copy.copy(self)
            rest._kept, rest._is_done, rest._count = self._kept[at], False, None
            return rest
        return self._indices(self._span(self._kept[at]))

    def _span(self, number: int) -> Span:
        """Of this rank's batch with that number in the epoch."""
        at = Shuffle(self._size, self._seed, self._epoch, 1).one(self._rank + number * self._world_size)
        if at < len(self._spans):
            return self._spans.item(at, 0), self._spans.item(at, 1)
        start = self._regular[at - len(self._spans)]
        return start, min(start + self._regular.step, self._items)

    def _span_at(self, steps: _Steps, at: int) -> Span:
        whole = len(steps.numbers)
        return self._span(steps.numbers[at]) if at < whole else steps.parts[at - whole]

    def _indices(self, span: Span) -> list[int]:
        shuffle = Shuffle(self._items, self._seed, self._epoch, 0)
        if self._lengths is not None and self._sorted is None:
            items = shuffle.many(np.arange(self._items))
            self._sorted = items[np.argsort(-self._lengths[items], kind="stable")]
        found = shuffle.many(np.arange(*span)) if self._sorted is None else self._sorted[slice(*span)]
        indices: list[int] = found.tolist()
        return indices

    def __repr__(self) -> str:
        return f"<tokenmill batches: {len(self):,} in epoch {self._epoch}>"


class _Pass(Iterator[list[int]]):
    """One pass over an epoch. `StatefulDataLoader` saves and restores it."""

    def __init__(self, batches: Batches, processes: int) -> None:
        self._batches, self._processes = batches, processes
        self._start(0)

    def _start(self, at: int) -> None:
        # A copy, which stays in its epoch.
        self._own, self._at = copy.copy(self._batches), at
        self._steps = self._own._shared(self._processes)
        self._batches._is_done = at >= self._steps.size > 0

    def __next__(self) -> list[int]:
        own, size = self._own, self._steps.size
        # A loader that stops after `len` steps never sees the end.
        self._batches._is_done |= self._at + 1 >= size and own._epoch == self._batches._epoch
        if self._at >= size:
            raise StopIteration
        self._at += 1
        return own._indices(own._span_at(self._steps, self._at - 1))

    def state_dict(self) -> dict[str, Any]:
        kept = [self._own._kept.start, self._own._kept.stop, self._own._kept.step]
        return {"version": _STATE_VERSION, "epoch": self._own._epoch, "kept": kept, "done": self._at}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        check_pickle_version(state["version"], _STATE_VERSION)
        self._batches._begin(state["epoch"])
        self._batches._kept = range(*state["kept"])
        self._start(state["done"])


def _caller() -> tuple[str, object]:
    """The library and the object that called a method of the sampler.

    Loaders tell a sampler nothing of themselves, and the same call means another thing from each.
    """
    frame = sys._getframe(2)
    library = frame.f_globals.get("__name__", "").partition(".")[0]
    return library, frame.f_locals.get("self") if library == "accelerate" else None


def _spans(descending: Ints, max_tokens: int) -> list[Span]:
    """A batch is padded to its first item."""
    spans, start = [], 0
    while start < len(descending):
        end = min(start + max(max_tokens // max(descending.item(start), 1), 1), len(descending))
        spans.append((start, end))
        start = end
    return spans


def _evenly_many(spans: list[Span], others: int, world_size: int) -> Ints:
    """Halves the batches with the most items until each rank can have as many, so that no item is lost."""
    heap = sorted((start - end, start, end) for start, end in spans)
    while (len(heap) + others) % world_size and heap[0][0] < -1:
        _, start, end = heapq.heappop(heap)
        for first, last in ((start, (start + end) // 2), ((start + end) // 2, end)):
            heapq.heappush(heap, (first - last, first, last))
    return np.array(sorted(span[1:] for span in heap), np.int64).reshape(-1, 2)
