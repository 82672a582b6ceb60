"""Counts the words of a stream of texts, with the engine's own splitter."""

from collections.abc import Iterable, Iterator, Mapping
from operator import length_hint
from typing import Any, Self

import msgspec

from .._config import schema
from .._config.alphabets import BYTE_ALPHABET
from .._core import Splitter, WordCounts
from .._engine.options import check_threads, whole
from .._engine.plan import Tuning, splitter_of
from .._serialize import serialize
from ..errors import EncodeError

_BATCH_CHARACTERS, _BATCH_ROWS = 16_000_000, 1 << 18
_FEWEST_SPACED = 20


class Pipeline(msgspec.Struct, frozen=True):
    """The stages before a model, in a form that can be sent to another machine."""

    plan: bytes
    # Its words are spelled in the byte alphabet alone.
    is_byte_level: bool
    # A matched added token is a word too, as it is for the reference's trainers.
    counts_added: bool = False

    @classmethod
    def of(cls, config: schema.Config, counts_added: bool = False) -> Self:
        plan = splitter_of(config)
        stages = [stage["op"] for stage in plan["normalizers"] + plan["steps"]]
        rewrites = [op for op in stages if op in ("bytes", "prefix", "swap_spaces")]
        return cls(serialize(plan), rewrites[-1:] == ["bytes"], counts_added)

    def count(self, texts: Iterable[Any], threads: int | None) -> WordCounts:
        """Takes texts, lists of texts, or a mapping of words that are already counted."""
        counts, threads, row = WordCounts(), check_threads(threads), 0
        if isinstance(texts, Mapping):
            counts.add_counts(self._checked(texts))
            return counts
        splitter = Splitter(self.plan, None, serialize(Tuning.from_environment()))
        for batch in _batches(texts):
            counts.add_texts(splitter, batch, threads, row, self.counts_added)
            row += length_hint(batch)
        return counts

    def spelled(self, letters: set[str]) -> set[str]:
        """The characters that the model sees of these, so in lower case if the normalizer makes them so."""
        return set("".join(self.count(sorted(letters), 1).to_dict())) if letters else set()

    def _checked(self, words: Mapping[Any, Any]) -> Mapping[str, int]:
        if set(map(type, words.values())) != {int} or min(words.values()) <= 0:
            words = {word: count for word, count in words.items() if _checked_count(word, count)}
        if strays := [kind for kind in set(map(type, words)) if not issubclass(kind, str)]:
            raise TypeError(f"a counted word is a str, not {strays[0].__name__}")
        if self.is_byte_level and (foreign := set("".join(words)).difference(BYTE_ALPHABET)):
            raise EncodeError(
                f"a counted word holds {min(foreign)!r}, which a byte-level model never sees; "
                "give count_words the same preset or tokenizer"
            )
        if not self.is_byte_level and _look_byte_level(words):
            raise EncodeError(
                "these words were counted for a byte-level model, and this is none; "
                "give count_words the same preset or tokenizer"
            )
        return words


def _look_byte_level(words: Mapping[str, int]) -> bool:
    """There, many words begin with the letter for a space. No language has so many of a Maltese Ġ."""
    spaced = sum(word.startswith(BYTE_ALPHABET[ord(" ")]) for word in words)
    return spaced > max(len(words) // 4, _FEWEST_SPACED) and set("".join(words)) <= set(BYTE_ALPHABET)


def _checked_count(word: object, count: object) -> int:
    if isinstance(count, Iterable) and not hasattr(count, "__index__"):
        raise TypeError(f"expected texts or counted words, not a mapping of columns; pass {word!r:.60} alone")
    return whole(f"the count of {word!r:.60}", count, most=2**64 - 1)


def _batches(texts: Any) -> Iterator[Any]:
    """Holds little of a stream at a time. What is no text is left for the core, which names its row."""
    is_arrow = hasattr(texts, "__arrow_c_array__") or hasattr(texts, "__arrow_c_stream__")
    if is_arrow or isinstance(texts, str | bytes | bytearray | memoryview):
        yield texts
    elif isinstance(texts, list) and texts and isinstance(texts[0], str | bytes):
        yield from (texts[start : start + _BATCH_ROWS] for start in range(0, len(texts), _BATCH_ROWS))
    else:
        batch: list[Any] = []
        size = 0
        for item in texts:
            if isinstance(item, list):
                batch += item
                size += sum(map(length_hint, item))
            else:
                batch.append(item)
                size += length_hint(item)
            if size >= _BATCH_CHARACTERS or len(batch) >= _BATCH_ROWS:
                yield batch
                batch, size = [], 0
        yield batch
