"""Several sources read in turns, each in a new order every time that it runs out."""

import bisect
import math
import numbers
import sys
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..._engine.results import Ints
from ...errors import TokenmillError
from .._messages import counted
from .schedule import locate, locate_all, make_schedule, tally
from .shuffle import Shuffle


class Mixture:
    def __init__(self, sizes: list[int], weights: Iterable[Any], seed: int) -> None:
        self.weights, self.seed, self._sizes = list(map(_exact, weights)), seed, sizes
        if len(self.weights) != len(sizes):
            raise TokenmillError(
                f"there are {counted(len(sizes), 'source')}, and {counted(len(self.weights), 'weight')}"
            )
        if not any(self.weights):
            raise TokenmillError("a mixture needs a source whose weight is above 0")
        self.used = [at for at, weight in enumerate(self.weights) if weight]
        if empty := [at for at in self.used if not sizes[at]]:
            raise TokenmillError(f"source {empty[0]} has no items, so it cannot have its share")
        self._schedule = make_schedule(self.weights)

    def natural_size(self) -> int:
        """Where the first source has run out, and none has begun again."""

        def first_with(spare: int) -> int:
            def has_reached(count: int) -> bool:
                return any(it >= self._sizes[at] + spare for at, it in tally(self._schedule, count).items())

            return bisect.bisect_left(counts, True, key=has_reached)

        counts: Sequence[int] = range(min(sum(self._sizes) + 2, sys.maxsize))
        by_shares = min(self._sizes[at] * sum(self.weights) // self.weights[at] for at in self.used)
        return min(max(by_shares, first_with(0)), first_with(1) - 1)

    def _order(self, source: int, lap: int) -> Shuffle:
        return Shuffle(self._sizes[source], self.seed, source, lap, 0)

    def one(self, index: int) -> tuple[int, int]:
        """The source of an item, and its index there."""
        source, before = locate(self._schedule, index)
        lap, at = divmod(before, self._sizes[source])
        return source, self._order(source, lap).one(at)

    def many(self, indices: Ints) -> Iterable[tuple[int, Ints, Ints]]:
        """Groups of items: their source, their indices there, and their places among `indices`."""
        for source, before, places in locate_all(self._schedule, indices, np.arange(len(indices))):
            laps, within = np.divmod(before, self._sizes[source])
            by_lap = np.argsort(laps, kind="stable")
            for group in np.split(by_lap, np.flatnonzero(np.diff(laps[by_lap])) + 1) if len(laps) else ():
                yield source, self._order(source, int(laps[group[0]])).many(within[group]), places[group]


def _exact(weight: Any) -> Fraction:
    """As it is written, so that 0.8 and 0.2 give the order of 4 and 1."""
    if not isinstance(weight, numbers.Real):
        raise TypeError(f"a weight is a number, not {type(weight).__name__}")
    if not 0 <= float(weight) < math.inf:
        raise TokenmillError(f"a weight is a finite number from 0 up, not {weight}")
    return Fraction(str(weight))
