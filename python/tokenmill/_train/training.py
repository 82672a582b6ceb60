"""Fills a blueprint with a vocabulary that is learned from counted words."""

import warnings
from collections.abc import Iterable
from typing import Any

from .._config import schema
from .._config.alphabets import BYTE_ALPHABET, BYTE_TOKENS
from .._core import WordCounts
from .._engine.options import whole
from .._formats.bundle import Bundle
from ..errors import ConfigError, TokenmillError
from .blueprint import Blueprint
from .counting import Pipeline
from .trainers import BpeTrainer, UnigramTrainer, WordLevelTrainer, WordPieceTrainer

LARGEST_SIZE = 2**31 - 1


class Training:
    """Checks its arguments when it is made, so before any text is read."""

    def __init__(
        self,
        blueprint: Blueprint,
        vocab_size: int,
        min_frequency: int,
        max_token_length: int | None,
        alphabet: Iterable[str] | None = None,
    ) -> None:
        self.config, self.pipeline = blueprint.config, Pipeline.of(blueprint.with_added_tokens)
        self._blueprint, self._size = blueprint, whole("vocab_size", vocab_size, 1, LARGEST_SIZE)
        self._min_frequency, self._longest = check_limits(min_frequency, max_token_length)
        self._longest = self._longest or blueprint.max_token_length
        model = blueprint.config.model
        if self._min_frequency and isinstance(model, schema.Unigram):
            raise ConfigError("min_frequency does not apply to a Unigram model")
        if self._longest and isinstance(model, schema.WordLevel):
            raise ConfigError("max_token_length does not apply to a WordLevel model")
        letters = _letters(alphabet or "")
        if letters and isinstance(model, schema.WordLevel):
            raise ConfigError("alphabet does not apply to a WordLevel model")
        self._byte_tokens = BYTE_TOKENS if getattr(model, "byte_fallback", False) else []
        spells_bytes = self.pipeline.is_byte_level and not isinstance(model, schema.WordLevel)
        # Bytes spell every letter.
        self._alphabet = "".join(sorted(BYTE_ALPHABET if spells_bytes else self.pipeline.spelled(letters)))
        first = [*blueprint.reserved, *self._byte_tokens, *_marked_forms(self._alphabet, model)]
        self._first_tokens = list(dict.fromkeys(first))
        self._check_room(len({*self._first_tokens, *self._alphabet}), "at least ")

    def learn(self, counts: WordCounts, threads: int | None) -> Bundle:
        check_not_empty(counts)
        tok = self._blueprint.build(self._model(counts, threads))
        self._check_room(len(tok), "")
        warn_if_unfilled(len(tok), self._size, "tokens")
        if self._blueprint.caveat:
            warnings.warn(self._blueprint.caveat, stacklevel=3)
        return tok

    def _check_room(self, needed: int, hedge: str) -> None:
        if needed > self._size:
            raise ConfigError(
                f"a size of {self._size:,} is too small: "
                f"the alphabet and the special tokens alone take {hedge}{needed:,}"
            )

    def _model(self, counts: WordCounts, threads: int | None) -> schema.Model:
        model = self._blueprint.config.model
        options: dict[str, Any] = {"vocab_size": self._size, "first_tokens": self._first_tokens}
        if isinstance(model, schema.WordLevel):
            return WordLevelTrainer(**options, min_frequency=self._min_frequency).train(counts, model)
        options["initial_alphabet"] = self._alphabet
        if isinstance(model, schema.Unigram):
            options |= {"max_piece_length": self._longest} if self._longest else {}
            return UnigramTrainer(**options).train(counts, model, threads)
        options |= {"min_frequency": self._min_frequency, "max_token_length": self._longest}
        prefix, suffix = marks(model)
        if isinstance(model, schema.WordPiece):
            return WordPieceTrainer(**options, prefix=prefix).train(counts, model, threads)
        # Text that spells a byte token would decode as that byte.
        trainer = BpeTrainer(**options, prefix=prefix, suffix=suffix, banned=self._byte_tokens)
        return trainer.train(counts, model, threads)


def _letters(alphabet: Iterable[str]) -> set[str]:
    for letter in (letters := set(alphabet)):
        if not isinstance(letter, str) or len(letter) != 1:
            raise ConfigError(f"a letter of the alphabet is one character, not {letter!r:.80}")
    return letters


def marks(model: schema.Model) -> tuple[str, str]:
    """The prefix of every symbol of a word but its first, and the suffix of its last."""
    prefix, suffix = (
        getattr(model, name, None) for name in ("continuing_subword_prefix", "end_of_word_suffix")
    )
    return prefix or "", suffix or ""


def _marked_forms(alphabet: str, model: schema.Model) -> list[str]:
    """A trainer marks only what it has seen, but an alphabet is to be known in every place of a word."""
    prefix, suffix = marks(model)
    if not prefix and not suffix:
        return []
    return [before + c + after for before in ("", prefix) for after in ("", suffix) for c in alphabet]


def check_limits(min_frequency: int, max_token_length: int | None) -> tuple[int, int | None]:
    longest = (
        None if max_token_length is None else whole("max_token_length", max_token_length, 1, LARGEST_SIZE)
    )
    return whole("min_frequency", min_frequency), longest


def check_not_empty(counts: WordCounts) -> None:
    if not len(counts):
        raise TokenmillError("the corpus is empty: there is no word in it to learn from")


def warn_if_unfilled(found: int, wanted: int, noun: str) -> None:
    if found < wanted:
        message = f"the corpus fills only {found:,} of the {wanted:,} {noun} that were asked for"
        warnings.warn(message, stacklevel=4)
