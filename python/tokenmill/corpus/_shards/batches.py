"""Groups items of like length into batches that fit a budget of tokens."""

import copy
import heapq
import sys
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ..._engine.options import whole
from ..._files import check_pickle_version
from ...errors import TokenmillError
from .._messages import counted, log
from .shuffle import Shuffle

# For each batch, its start and end among the items.
Spans = NDArray[np.int64]

_STATE_VERSION = 1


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

    def __init__(
        self, lengths: NDArray[np.int64], max_tokens: int, seed: int, rank: int, world_size: int
    ) -> None:
        self._lengths, self._seed, self._rank, self._world_size = lengths, seed, rank, world_size
        descending = np.sort(lengths)[::-1]
        if overlong := int((descending > max_tokens).sum()):
            log.warning(
                f"each of {counted(overlong, 'item')} over max_tokens is a batch alone, the longest with "
                f"{descending[0]:,} tokens; if the collator crops them, give batches its max_length"
            )
        if 0 < len(lengths) < world_size:
            raise TokenmillError(f"{counted(len(lengths), 'item')} cannot be shared among {world_size} ranks")
        # They depend on the lengths alone, so every epoch has as many batches.
        self._spans = _evenly_many(_spans(descending, max_tokens), world_size)
        self._epoch, self._kept = 0, self._whole
        self._plan: tuple[NDArray[np.int64], NDArray[np.int64]] | None = None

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
            self._epoch, self._kept, self._plan = epoch, self._whole, None

    @property
    def _whole(self) -> range:
        return range(len(self._spans) // self._world_size)

    def __len__(self) -> int:
        processes = self._processes(_caller()[1])
        return len(self._kept) if processes == 1 else len(self._shared(processes))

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

    def _shared(self, processes: int) -> Spans:
        """The spans of the batches that are kept, in a multiple of `processes`."""
        spans, kept = self._drawn()[1], self._kept
        if processes > 1 and kept and kept == self._whole[kept.start :]:
            # As the whole epoch was divided, so that a run resumes exactly.
            return _split_last(_split_last(spans, processes)[kept.start :], processes)
        return _split_last(spans[kept], processes)

    @overload
    def __getitem__(self, at: int) -> list[int]: ...
    @overload
    def __getitem__(self, at: slice) -> "Batches": ...
    def __getitem__(self, at: int | slice) -> "list[int] | Batches":
        if isinstance(at, slice):
            rest = copy.copy(self)
            rest._kept, rest._is_done, rest._count = self._kept[at], False, None
            return rest
        items, spans = self._drawn()
        start, end = spans[self._kept[at]]
        indices: list[int] = items[start:end].tolist()
        return indices

    def _drawn(self) -> tuple[NDArray[np.int64], Spans]:
        self._plan = self._plan or self._draw()
        return self._plan

    def _draw(self) -> tuple[NDArray[np.int64], Spans]:
        """All items from the longest down, and the spans of those that are this rank's batches."""
        items, order = (
            Shuffle(size, self._seed, self._epoch, use).many(np.arange(size))
            for use, size in enumerate((len(self._lengths), len(self._spans)))
        )
        items = items[np.argsort(-self._lengths[items], kind="stable")]
        return items, self._spans[order[self._rank :: self._world_size][: len(self._whole)]]

    def __repr__(self) -> str:
        return f"<tokenmill batches: {len(self):,} in epoch {self._epoch}>"


class _Pass(Iterator[list[int]]):
    """One pass over an epoch. `StatefulDataLoader` saves and restores it."""

    def __init__(self, batches: Batches, processes: int) -> None:
        self._batches, self._processes = batches, processes
        self._start(0)

    def _start(self, at: int) -> None:
        batches = self._batches
        self._epoch, self._kept, self._at = batches._epoch, batches._kept, at
        self._items, self._spans = batches._drawn()[0], batches._shared(self._processes)
        batches._is_done = at >= len(self._spans) > 0

    def __next__(self) -> list[int]:
        # A loader that stops after `len` steps never sees the end.
        self._batches._is_done |= self._at + 1 >= len(self._spans) and self._epoch == self._batches._epoch
        if self._at >= len(self._spans):
            raise StopIteration
        start, end = self._spans[self._at]
        self._at += 1
        indices: list[int] = self._items[start:end].tolist()
        return indices

    def state_dict(self) -> dict[str, Any]:
        kept = [self._kept.start, self._kept.stop, self._kept.step]
        return {"version": _STATE_VERSION, "epoch": self._epoch, "kept": kept, "done": self._at}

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


def _split_last(spans: Spans, processes: int) -> Spans:
    """Splits the last batches until they go round evenly. Only if each is one item are some left out."""
    lacking, at, tail = -len(spans) % processes, len(spans), list[Spans]()
    if (spans[:, 1] - spans[:, 0] - 1).sum() < lacking:
        return spans[: len(spans) - len(spans) % processes]
    while lacking:
        start, end = spans[at := at - 1]
        parts = min(lacking + 1, end - start)
        cuts = start + (end - start) * np.arange(parts + 1) // parts
        tail.append(np.column_stack([cuts[:-1], cuts[1:]]))
        lacking -= parts - 1
    return np.concatenate([spans[:at], *reversed(tail)])


def _spans(descending: NDArray[np.int64], max_tokens: int) -> list[tuple[int, int]]:
    """A batch is padded to its first item."""
    spans, start = [], 0
    while start < len(descending):
        end = min(start + max(max_tokens // max(descending.item(start), 1), 1), len(descending))
        spans.append((start, end))
        start = end
    return spans


def _evenly_many(spans: list[tuple[int, int]], world_size: int) -> NDArray[np.int64]:
    """Halves the batches with the most items until each rank can have as many, so that no item is lost."""
    heap = sorted((start - end, start, end) for start, end in spans)
    while len(heap) % world_size and heap[0][0] < -1:
        _, start, end = heapq.heappop(heap)
        for first, last in ((start, (start + end) // 2), ((start + end) // 2, end)):
            heapq.heappush(heap, (first - last, first, last))
    return np.array(sorted(span[1:] for span in heap), np.int64).reshape(-1, 2)
