"""Slices of a text that fit a number of tokens.

A slice can encode to more tokens than it had inside the whole text, so offsets only propose a cut.
Every slice is counted on its own before it is given out.
"""

import bisect
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .. import _core
from .._engine.options import check_seed, ragged, whole
from ..errors import EncodeError

# Best first: paragraph, line, sentence, word. The greedy start finds the last one in a stretch.
_BREAKS = [
    re.compile(f"(?s:.*)(?:{ending})")
    for ending in (
        r"\n[ \t\r]{0,80}\n|\u2029",
        r"\n",
        r"[.!?…؟।][\"'”’»)\]]{0,3}\s|[。！？][”’」』）]{0,3}",
        r"\s|[，、；]",
    )
]
_WORD_START = re.compile(r"(?<=\s)\S")
_CHARACTERS_PER_TOKEN = 6
# The last tokens of a window may be there only because it ends.
_SPARE_TOKENS = 8
_LONGEST_TOKEN = 64


class Budget:
    def __init__(
        self,
        engine: _core.Engine,
        text: str,
        max_length: int,
        add_special_tokens: bool,
        split_special_tokens: bool,
        on_unknown: str,
        seed: int | None,
    ) -> None:
        if not isinstance(text, str):
            raise TypeError(f"expected one str, not {type(text).__name__}")
        self._engine, self._text, self._seed = engine, text, check_seed(seed)
        self._max_length = whole("max_length", max_length, most=2**62)
        self._counting = ragged(False, split_special_tokens, "default")
        self._locating = ragged(False, split_special_tokens, "default", offsets=True)
        # This pass also finds bad text, so that errors give positions in the whole of it.
        options = ragged(add_special_tokens, split_special_tokens, on_unknown)
        total, reserved = engine.count([text, ""], None, options, 1, self._seed).tolist()
        if reserved > self._max_length:
            raise EncodeError(f"max_length is {max_length}, but the special tokens alone take {reserved}")
        self._all_fits, self._room = total <= self._max_length, self._max_length - reserved

    def truncate(self) -> str:
        return self._text if self._all_fits else self._text[: self._reach(0)]

    def chunks(self, overlap: int) -> Iterator[tuple[int, int]]:
        if (overlap := whole("overlap", overlap)) >= max(self._room, 1):
            raise EncodeError(
                f"overlap is {overlap}, but must be below the {self._room} tokens that max_length leaves"
            )
        start = done = 0
        while done < len(self._text):
            end = len(self._text) if self._all_fits else self._reach(start)
            if end <= done:
                # Not even one new character fits after the overlap.
                start, end = done, self._reach_or_refuse(done)
            if end < len(self._text):
                end = self._best_break(start, (done + end) // 2, end)
            yield start, end
            start, done = self._overlap_start(start, end, overlap), end

    def _count(self, start: int, end: int) -> int:
        return int(self._engine.count([self._text[start:end]], None, self._counting, 1, self._seed)[0])

    def _reach(self, start: int) -> int:
        """The end of a slice from `start` that fits, and is as full as it can be."""
        room, width = self._room, (self._room + _SPARE_TOKENS) * _CHARACTERS_PER_TOKEN
        while True:
            window, out = self._text[start : start + width], dict[str, Any]()
            self._engine.encode(out, [window], None, self._locating, 1, self._seed)
            offsets = out["offset_mapping"]
            if len(offsets) > room + _SPARE_TOKENS or start + width >= len(self._text):
                break
            width *= 2
        fits, too_far = start, start + len(window)
        if len(offsets) <= room:
            return too_far
        # One character can be several tokens, which then share a span.
        guess = start + int(min(offsets[room - 1, 1], offsets[room, 0])) if room else start
        if (count := self._count(start, guess)) == room:
            return guess
        fits, too_far = (guess, too_far) if count < room else (fits, guess)
        return fits + bisect.bisect_left(
            range(fits + 1, too_far), True, key=lambda end: self._count(start, end) > room
        )

    def _reach_or_refuse(self, start: int) -> int:
        if (end := self._reach(start)) > start:
            return end
        # A longer slice can have fewer tokens than a shorter one.
        for end in range(min(start + _LONGEST_TOKEN, len(self._text)), start, -1):
            if self._count(start, end) <= self._room:
                return end
        raise EncodeError(
            f"max_length is {self._max_length}, which leaves {self._room} tokens, but {self._text[start]!r} "
            f"at position {start} takes {self._count(start, start + 1)}"
        )

    def _best_break(self, start: int, least: int, most: int) -> int:
        # White space that follows the last token often costs nothing.
        spaces = self._text[most : most + _LONGEST_TOKEN]
        beyond = most + len(spaces) - len(spaces.lstrip())
        for pattern in _BREAKS:
            limit = beyond
            for _ in range(3):
                if not (found := pattern.match(self._text, least, limit)):
                    break
                if self._count(start, found.end()) <= self._room:
                    return found.end()
                limit = min(found.end() - 1, most)
        return most

    def _overlap_start(self, start: int, end: int, overlap: int) -> int:
        """Where the next chunk begins: at a word if possible, at most `overlap` tokens before `end`."""
        if overlap:
            words = [found.start() for found in _WORD_START.finditer(self._text, start + 1, end)]
            places: Sequence[int]
            for places in (words, range(start + 1, end)):
                at = bisect.bisect_left(places, True, key=lambda place: self._count(place, end) <= overlap)
                if at < len(places):
                    return places[at]
        return end
