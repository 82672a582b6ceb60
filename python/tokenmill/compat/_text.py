"""Patterns, tokens and strings, and the engine's splitter run on its own."""

import functools
import itertools
from collections.abc import Callable, Sequence
from enum import Enum
from typing import NoReturn

from .._config import schema
from .._core import Splitter, check_pattern
from .._engine.options import choice
from .._engine.plan import Tuning, plan_splitter
from .._serialize import serialize
from ..errors import ConfigError
from ._arguments import typed, written_in_python

Span = tuple[int, int]


class OffsetReferential(Enum):
    ORIGINAL = "original"
    NORMALIZED = "normalized"


class OffsetType(Enum):
    BYTE = "byte"
    CHAR = "char"


class SplitDelimiterBehavior(Enum):
    REMOVED = "removed"
    ISOLATED = "isolated"
    MERGED_WITH_PREVIOUS = "merged_with_previous"
    MERGED_WITH_NEXT = "merged_with_next"
    CONTIGUOUS = "contiguous"


class Regex:
    def __init__(self, pattern: str) -> None:
        check_pattern(pattern)
        self._source = pattern


def to_pattern(pattern: str | Regex) -> dict[str, str]:
    if isinstance(pattern, Regex):
        return {"Regex": pattern._source}
    if not isinstance(pattern, str):
        raise TypeError(f"a pattern is a str or a tokenmill.compat.Regex, not {type(pattern).__name__}")
    return {"String": pattern}


def _refuse_pattern(component: object, pattern: object = None) -> NoReturn:
    raise ConfigError("a pattern cannot be read or set; make a new component")


hidden_pattern = property(_refuse_pattern, _refuse_pattern)


class Token:
    """What a model's `tokenize` gives. Its offsets count UTF-8 bytes."""

    def __init__(self, id: int, value: str, offsets: Span) -> None:
        self.id, self.value, self.offsets = id, value, offsets

    def as_tuple(self) -> tuple[int, str, Span]:
        return self.id, self.value, self.offsets


@functools.lru_cache(maxsize=16)
def _compile_splitter(plan: bytes) -> Splitter:
    return Splitter(plan, None, serialize(Tuning.from_environment()))


def splitter(
    normalizer: schema.Normalizer | None = None, pre_tokenizer: schema.PreTokenizer | None = None
) -> Splitter:
    # With a step, even an idle one, no normalizer is turned into one.
    plan = plan_splitter([], normalizer, pre_tokenizer if normalizer is None else schema.WhitespaceSplit())
    return _compile_splitter(serialize(plan))


def byte_starts(text: str) -> Sequence[int]:
    """Where each character starts in UTF-8, and where the last ends."""
    if text.isascii():
        return range(len(text) + 1)
    return list(itertools.accumulate(map(len, map(str.encode, text)), initial=0))


def in_characters(text: str, words: list[tuple[str, int, int]]) -> list[tuple[str, Span]]:
    if text.isascii():
        return [(word, (start, end)) for word, start, end in words]
    places = {byte: character for character, byte in enumerate(byte_starts(text))}
    return [(word, (places[start], places[end])) for word, start, end in words]


def _for_python_components(self: object, *args: object, **kwargs: object) -> NoReturn:
    raise written_in_python(f"this method of {type(self).__name__}")


def _step(normalizer: schema.Normalizer) -> Callable[["NormalizedString"], None]:
    return lambda self: self._apply(normalizer)


class NormalizedString:
    """A text and its normalized form. It keeps no alignment, which only components written in Python use."""

    def __init__(self, sequence: str) -> None:
        self.original: str = typed("sequence", sequence, str)
        self.normalized: str = self.original

    def _apply(self, normalizer: schema.Normalizer) -> None:
        self.normalized = splitter(normalizer).normalize(self.normalized)

    nfc, nfd, nfkc, nfkd = (
        _step(schema.NFC()),
        _step(schema.NFD()),
        _step(schema.NFKC()),
        _step(schema.NFKD()),
    )
    lowercase, strip = _step(schema.Lowercase()), _step(schema.Strip(True, True))
    lstrip, rstrip = _step(schema.Strip(True, False)), _step(schema.Strip(False, True))
    slice = split = __getitem__ = _for_python_components

    def uppercase(self) -> None:
        self.normalized = self.normalized.upper()

    def prepend(self, s: str) -> None:
        self._apply(schema.Prepend(s))

    def append(self, s: str) -> None:
        self.normalized += s

    def clear(self) -> None:
        self.normalized = ""

    def replace(self, pattern: str | Regex, content: str) -> None:
        self._apply(schema.Replace(to_pattern(pattern), content))  # type: ignore[arg-type]

    def filter(self, func: Callable[[str], bool]) -> None:
        self.normalized = "".join(filter(func, self.normalized))

    def map(self, func: Callable[[str], str]) -> None:
        self.normalized = "".join(map(func, self.normalized))

    def for_each(self, func: Callable[[str], object]) -> None:
        for character in self.normalized:
            func(character)

    def __str__(self) -> str:
        return self.normalized

    def __repr__(self) -> str:
        return f'NormalizedString(original="{self.original}", normalized="{self.normalized}")'


class PreTokenizedString:
    """A text and the pre-tokenizers that have been applied to it."""

    split = normalize = tokenize = to_encoding = _for_python_components

    def __init__(self, sequence: str) -> None:
        self._text: str = typed("sequence", sequence, str)
        self._applied: list[schema.PreTokenizer] = []

    def get_splits(
        self, offset_referential: str = "original", offset_type: str = "char"
    ) -> list[tuple[str, Span, None]]:
        words = splitter(pre_tokenizer=schema.PreTokenizers(self._applied)).words(self._text)
        in_bytes = choice("offset_type", offset_type, "byte", "char") == "byte"
        if choice("offset_referential", offset_referential, "original", "normalized") == "normalized":
            ends = itertools.accumulate((len(word.encode()) for word, _, _ in words), initial=0)
            words = [(it[0], *span) for it, span in zip(words, itertools.pairwise(ends), strict=True)]
            text = "".join(word for word, _, _ in words)
        else:
            text = self._text
        found = (
            [(word, (start, end)) for word, start, end in words] if in_bytes else in_characters(text, words)
        )
        return [(word, span, None) for word, span in found]
