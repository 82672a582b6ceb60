"""Which source each item of a mixture comes from, worked out from its index alone.

Two sources take turns by rounding, so that each is within half an item of its share in every prefix. More
are paired up as in a Huffman code. A source then inherits the error of each pairing above it, times its
part of the branch, and as branches grow at least as Fibonacci's numbers do, the sum stays below 1.7.
"""

import heapq
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..._engine.results import Ints


class _Pair(NamedTuple):
    first: "Schedule"
    second: "Schedule"
    # The first's share.
    part: int
    whole: int

    def from_first(self, count: Any) -> Any:
        """How many of the first `count` items. Takes an int or an array."""
        return (2 * self.part * count + self.whole) // (2 * self.whole)


# A leaf is the number of a source.
Schedule = _Pair | int


def make_schedule(weights: list[Fraction]) -> Schedule:
    heap: list[tuple[Fraction, int, Schedule]] = sorted((it, at, at) for at, it in enumerate(weights) if it)
    while len(heap) > 1:
        (light, at, first), (heavy, _, second) = heapq.heappop(heap), heapq.heappop(heap)
        pair = _Pair(first, second, *(light / (light + heavy)).as_integer_ratio())
        heapq.heappush(heap, (light + heavy, at, pair))
    return heap[0][2]


def locate(schedule: Schedule, index: int) -> tuple[int, int]:
    """The item's source, and how many came from that before."""
    while not isinstance(schedule, int):
        if schedule.from_first(index + 1) > (before := schedule.from_first(index)):
            schedule, index = schedule.first, before
        else:
            schedule, index = schedule.second, index - before
    return schedule, index


def locate_all(schedule: Schedule, indices: Ints, places: Ints) -> Iterator[tuple[int, Ints, Ints]]:
    """Each source, with what `locate` gives for its items, and their `places`."""
    if isinstance(schedule, int):
        yield schedule, indices, places
        return
    exact = indices.astype(object) if (int(indices.max(initial=0)) + 2) * schedule.whole >> 62 else indices
    before = schedule.from_first(exact).astype(np.int64)
    is_first = schedule.from_first(exact + 1) > before
    yield from locate_all(schedule.first, before[is_first], places[is_first])
    yield from locate_all(schedule.second, (indices - before)[~is_first], places[~is_first])


def tally(schedule: Schedule, count: int) -> dict[int, int]:
    """How many of the first `count` items each source gives."""
    if isinstance(schedule, int):
        return {schedule: count}
    first = schedule.from_first(count)
    return tally(schedule.first, first) | tally(schedule.second, count - first)
