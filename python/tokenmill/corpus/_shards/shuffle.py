"""A seeded permutation that takes no memory, and is the same on every machine and in every release."""

import hashlib
import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MASK = 2**64 - 1
_ROUNDS = 8


class Shuffle:
    """A Feistel network on the two digits of a number, in a base just above the root of `size`.

    It permutes a few more numbers than that, so one that lands outside is sent through again.
    """

    def __init__(self, size: int, *seed: int) -> None:
        self._size, self._base = size, max(math.isqrt(size) + 1, 4)
        digest = hashlib.sha512(" ".join(map(str, seed)).encode()).digest()
        self._keys = struct.unpack(f"<{_ROUNDS}Q", digest)

    def _scramble(self, numbers: Any) -> Any:
        """Takes an int or an array of uint64."""
        base = self._base
        high, low = divmod(numbers, base)
        for key in self._keys:
            mixed = (low ^ key) * 0x9E3779B97F4A7C15 & _MASK
            mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 & _MASK
            high, low = low, (high + (mixed >> 32)) % base
        return high * base + low

    def one(self, number: int) -> int:
        while (number := self._scramble(number)) >= self._size:
            pass
        return number

    def many(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        found: NDArray[np.uint64] = self._scramble(numbers.astype(np.uint64))
        outside = np.flatnonzero(found >= self._size)
        while len(outside):
            found[outside] = self._scramble(found[outside])
            outside = outside[found[outside] >= self._size]
        return found.view(np.int64)
