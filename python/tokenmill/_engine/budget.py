"""Slices of a text that fit a number of tokens.

A slice can encode to more tokens than it had inside the whole text, so offsets only propose a cut.
Every slice is counted on its own before it is given out.

The search in each text is a generator, which yields the slice that it needs measured and is sent the answer.
So the searches of many texts go in step, and the core measures all their slices at once, on all cores.
"""

import re
from collections.abc import Generator, Iterable, Mapping
from typing import Any, TypeVar

from ..errors import EncodeError
from .compile import Compiled
from .options import check_seed, check_threads, choice, ragged, whole

T = TypeVar("T")
# A str asks for its number of tokens, and a str in a tuple for their offsets.
Search = Generator[str | tuple[str], Any, T]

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
_CHARACTER = re.compile(".", re.DOTALL)
_CHARACTERS_PER_TOKEN = 6
# The last tokens of a window may be there only because it ends.
_SPARE_TOKENS = 8
_LONGEST_TOKEN = 64
# How many texts go in step.
_GROUP = 2048


class Budget:
    def __init__(
        self,
        compiled: Compiled,
        max_length: int,
        add_special_tokens: bool,
        split_special_tokens: bool,
        on_unknown: str,
        seed: int | None,
        threads: int | None,
    ) -> None:
        self._engine, self._threads, self._seed = compiled.engine, check_threads(threads), check_seed(seed)
        # Dropout depends on a text's place in its batch, and the budget is to hold for a slice alone.
        self._group = 1 if getattr(compiled.config.model, "dropout", None) else _GROUP
        self._max_length = whole("max_length", max_length, most=2**62)
        self._whole = ragged(add_special_tokens, split_special_tokens, on_unknown)
        self._counting = ragged(False, split_special_tokens, "default")
        self._locating = ragged(False, split_special_tokens, "default", offsets=True)
        reserved = int(self._engine.count([""], None, self._whole, 1, self._seed)[0])
        if reserved > self._max_length:
            raise EncodeError(f"max_length is {max_length}, but the special tokens alone take {reserved}")
        self._room = self._max_length - reserved

    def truncate(self, text: str, side: str) -> str:
        if not isinstance(text, str):
            raise TypeError(f"expected one str, not {type(text).__name__}")
        is_left, cutter = choice("side", side, "left", "right") == "left", _Cutter(text, self._room)
        if self._fit([text])[0]:
            return text
        place = self._run({0: cutter.reach_back() if is_left else cutter.reach(0)})[0]
        return text[place:] if is_left else text[:place]

    def chunks(self, column: Any, overlap: int) -> list[list[tuple[int, int]]]:
        if (overlap := whole("overlap", overlap)) >= max(self._room, 1):
            raise EncodeError(
                f"overlap is {overlap}, but must be below the {self._room} tokens that max_length leaves"
            )
        texts = _strings(column)
        spans = [[(0, len(text))] if text else [] for text in texts]
        long = [row for row, fits in enumerate(self._fit(texts)) if not fits]
        for first in range(0, len(long), self._group):
            rows = long[first : first + self._group]
            searches = {row: _Cutter(texts[row], self._room).chunks(overlap) for row in rows}
            for row, found in self._run(searches).items():
                spans[row] = found
        return spans

    def _fit(self, texts: list[str]) -> list[bool]:
        """This pass also finds bad text, so that errors give its row, and positions in the whole of it."""
        counts = self._engine.count(texts, None, self._whole, self._threads, self._seed).tolist()
        if self._group == 1 < len(texts):
            return [self._fit([text])[0] for text in texts]
        return [count <= self._max_length for count in counts]

    def _run(self, searches: dict[int, Search[T]]) -> dict[int, T]:
        results: dict[int, T] = {}
        answers: Iterable[tuple[int, Any]] = [(row, None) for row in searches]
        while len(results) < len(searches):
            to_count: dict[int, str] = {}
            to_locate: dict[int, str] = {}
            for row, answer in answers:
                try:
                    question = searches[row].send(answer)
                except StopIteration as end:
                    results[row] = end.value
                except EncodeError as error:
                    raise EncodeError(f"row {row}: max_length is {self._max_length}, {error}") from None
                else:
                    if isinstance(question, str):
                        to_count[row] = question
                    else:
                        to_locate[row] = question[0]
            answers = [*self._counts(to_count), *self._offsets(to_locate)]
        return results

    def _counts(self, texts: dict[int, str]) -> Iterable[tuple[int, Any]]:
        if not texts:
            return ()
        counts = self._engine.count(list(texts.values()), None, self._counting, self._threads, self._seed)
        return zip(texts, counts.tolist(), strict=True)

    def _offsets(self, texts: dict[int, str]) -> Iterable[tuple[int, Any]]:
        if not texts:
            return ()
        out: dict[str, Any] = {}
        self._engine.encode(out, list(texts.values()), None, self._locating, self._threads, self._seed)
        offsets, splits = out["offset_mapping"], out["row_splits"].tolist()
        return [(row, offsets[splits[at] : splits[at + 1]]) for at, row in enumerate(texts)]


def _strings(column: Any) -> list[str]:
    # A mapping or a data frame would give the names of its columns.
    if isinstance(column, bytes | Mapping) or hasattr(column, "columns") or not isinstance(column, Iterable):
        raise TypeError(f"expected one str or many, not {type(column).__name__}")
    texts = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(
                f"row {row}: spans count characters, so expected a str, not {type(text).__name__}"
            )
    return texts


class _Cutter:
    """The searches in one text that is too long for `room` tokens."""

    def __init__(self, text: str, room: int) -> None:
        self._text, self._room = text, room

    def chunks(self, overlap: int) -> Search[list[tuple[int, int]]]:
        spans, start, done = [], 0, 0
        while done < len(self._text):
            end = yield from self.reach(start)
            if end <= done:
                # Not even one new character fits after the overlap.
                start, end = done, (yield from self._reach_or_refuse(done))
            if end < len(self._text):
                end = yield from self._best_break(start, (done + end) // 2, end)
            spans.append((start, done := end))
            start = (yield from self._overlap_start(start, end, overlap)) if overlap else end
        return spans

    def reach(self, start: int) -> Search[int]:
        """The end of a slice from `start` that fits, and is as full as it can be."""
        text, room, width = self._text, self._room, (self._room + _SPARE_TOKENS) * _CHARACTERS_PER_TOKEN
        while True:
            offsets = yield (text[start : start + width],)
            if len(offsets) > room + _SPARE_TOKENS or start + width >= len(text):
                break
            width *= 2
        fits, too_far = start, min(start + width, len(text))
        if len(offsets) <= room:
            return too_far
        # One character can be several tokens, which then share a span.
        guess = start + int(min(offsets[room - 1, 1], offsets[room, 0])) if room else start
        if (count := (yield text[start:guess])) == room:
            return guess
        fits, too_far = (guess, too_far) if count < room else (fits, guess)
        while too_far - fits > 1:
            middle = (fits + 1 + too_far) // 2
            fits, too_far = (fits, middle) if (yield text[start:middle]) > room else (middle, too_far)
        return fits

    def reach_back(self) -> Search[int]:
        """The start of a slice to the text's end that fits, and is as full as it can be."""
        text, room, width = self._text, self._room, (self._room + _SPARE_TOKENS) * _CHARACTERS_PER_TOKEN
        while len(offsets := (yield (text[-width:],))) <= room + _SPARE_TOKENS and width < len(text):
            width *= 2
        too_far, fits = max(len(text) - width, 0), len(text)
        if 0 < room < len(offsets):
            guess = too_far + int(max(offsets[-room, 0], offsets[-room - 1, 1]))
            if (count := (yield text[guess:])) == room:
                return guess
            too_far, fits = (too_far, guess) if count < room else (guess, fits)
        while fits - too_far > 1:
            middle = (too_far + fits) // 2
            too_far, fits = (middle, fits) if (yield text[middle:]) > room else (too_far, middle)
        return fits

    def _reach_or_refuse(self, start: int) -> Search[int]:
        if (end := (yield from self.reach(start))) > start:
            return end
        # A longer slice can have fewer tokens than a shorter one.
        for end in range(min(start + _LONGEST_TOKEN, len(self._text)), start, -1):
            if (yield self._text[start:end]) <= self._room:
                return end
        count = yield self._text[start]
        raise EncodeError(
            f"which leaves {self._room} tokens, but {self._text[start]!r} at position {start} takes {count}"
        )

    def _best_break(self, start: int, least: int, most: int) -> Search[int]:
        # White space that follows the last token often costs nothing.
        spaces = self._text[most : most + _LONGEST_TOKEN]
        beyond = most + len(spaces) - len(spaces.lstrip())
        for pattern in _BREAKS:
            limit = beyond
            for _ in range(3):
                if not (found := pattern.match(self._text, least, limit)):
                    break
                if (yield self._text[start : found.end()]) <= self._room:
                    return found.end()
                limit = min(found.end() - 1, most)
        return most

    def _overlap_start(self, start: int, end: int, overlap: int) -> Search[int]:
        """Where the next chunk begins: at a word if possible, at most `overlap` tokens before `end`."""
        if end == len(self._text):
            return end
        for pattern in (_WORD_START, _CHARACTER):
            low, high, best = start + 1, end, end
            while low < high:
                middle = (low + high) // 2
                if not (found := pattern.search(self._text, middle, high)):
                    high = middle
                elif (yield self._text[found.start() : end]) <= overlap:
                    high, best = middle, found.start()
                else:
                    low = found.start() + 1
            if best < end:
                return best
        return end
