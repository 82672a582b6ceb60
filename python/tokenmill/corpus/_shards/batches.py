"""Groups items of like length into batches that fit a budget of tokens."""

import copy
import heapq
from collections.abc import Sequence
from typing import overload

import numpy as np
from numpy.typing import NDArray

from ..._engine.options import whole
from ...errors import TokenmillError
from .._messages import counted, log
from .shuffle import Shuffle


class Batches(Sequence[list[int]]):
    """A `batch_sampler`: the indices of each batch of one epoch. A slice is the rest of that epoch."""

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
        self._epoch, self._kept = 0, range(len(self._spans) // world_size)
        self._plan: tuple[NDArray[np.int64], NDArray[np.int64]] | None = None

    def set_epoch(self, epoch: int) -> None:
        """Each epoch groups and orders the items anew. A slice is whole again in any other epoch."""
        if (epoch := whole("epoch", epoch)) != self._epoch:
            self._epoch, self._kept, self._plan = epoch, range(len(self._spans) // self._world_size), None

    def __len__(self) -> int:
        return len(self._kept)

    @overload
    def __getitem__(self, at: int) -> list[int]: ...
    @overload
    def __getitem__(self, at: slice) -> "Batches": ...
    def __getitem__(self, at: int | slice) -> "list[int] | Batches":
        if isinstance(at, slice):
            rest = copy.copy(self)
            rest._kept = self._kept[at]
            return rest
        items, spans = self._plan = self._plan or self._draw()
        start, end = spans[self._kept[at]]
        indices: list[int] = items[start:end].tolist()
        return indices

    def _draw(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """All items from the longest down, and the spans of those that are this rank's batches."""
        items, order = (
            Shuffle(size, self._seed, self._epoch, use).many(np.arange(size))
            for use, size in enumerate((len(self._lengths), len(self._spans)))
        )
        items = items[np.argsort(-self._lengths[items], kind="stable")]
        return items, self._spans[order[self._rank :: self._world_size]]

    def __repr__(self) -> str:
        return f"<tokenmill batches: {len(self):,} in epoch {self._epoch}>"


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
