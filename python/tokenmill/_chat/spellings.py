"""Finds special tokens, and pieces of them, in strings."""

import functools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._config.schema import NFC
from .._engine.compile import Compiled
from .._engine.options import ragged
from .rendering import Span
from .template import Template


class Spellings:
    def __init__(self, compiled: Compiled) -> None:
        self._engine = compiled.engine
        self._has_unmatched = bool(compiled.config.rules and compiled.config.rules.unmatched)
        self._tokens = frozenset(token.content for token in compiled.config.added_tokens if token.special)
        self._ids = np.array([id for token, id in self._engine.added_ids() if token in self._tokens])
        self._beginnings, self._begun = _beginnings(self._tokens)
        self._longest = max(map(len, self._tokens), default=0)
        self.initials = frozenset(token[0] for token in self._tokens if token)
        # No other character turns into a bracket, unless a normalizer does more than compose.
        self._needs_initial = isinstance(compiled.config.normalizer, NFC | None) and self.initials <= set(
            "<["
        )

    def __contains__(self, string: str) -> bool:
        return string in self._tokens

    def tokens_in(self, strings: Iterable[str], threads: int | None = 1) -> dict[str, list[tuple[int, Span]]]:
        """The id and place of each special token, for the strings that have any.

        The engine does the search, since a token may match in normalized text or come from the model.
        """
        if self._needs_initial:
            strings = self._with_initials(strings)
        strings, out = list(strings), dict[str, Any]()
        for offsets in (False, True):
            if not strings:
                return {}
            options = ragged(False, False, "default", offsets=offsets or self._has_unmatched)
            # As a template's text, in which even those tokens match that no other text becomes.
            literal: list[list[Span]] | None = [[]] * len(strings) if self._has_unmatched else None
            self._engine.encode(out, strings, None, options, threads, 0, False, literal)
            tokens = np.flatnonzero(np.isin(out["input_ids"], self._ids))
            rows = (np.searchsorted(out["row_splits"], tokens, side="right") - 1).tolist()
            if not offsets:
                strings = [strings[row] for row in dict.fromkeys(rows)]
        found: dict[str, list[tuple[int, Span]]] = {}
        unknown = self._engine.unk_id()
        ids, spans = out["input_ids"][tokens].tolist(), out["offset_mapping"][tokens].tolist()
        for row, id, (start, end) in zip(rows, ids, spans, strict=True):
            # The unknown token mostly stands for text that does not spell it.
            if id != unknown or strings[row][start:end].strip() == self._engine.id_to_token(id):
                found.setdefault(strings[row], []).append((id, (start, end)))
        return found

    def _with_initials(self, strings: Iterable[str]) -> list[str]:
        """For a vocabulary with at most two initials, as most have."""
        first, last = min(self.initials, default="<"), max(self.initials, default="<")
        return [string for string in strings if first in string or last in string]

    def begun_in(self, strings: set[str]) -> dict[str, Span]:
        suspects = self._with_initials(strings) if len(self.initials) <= 2 else strings
        return {string: span for string in suspects if (span := self._begun_at_end(string))}

    def _begun_at_end(self, string: str) -> Span | None:
        """The start of a special token at the end of a string, which the next string could complete."""
        end = len(string.rstrip())
        at = max(end - self._longest, 0)
        while initial := self._begun.search(string, at, end):
            if string[initial.start() : end] in self._beginnings:
                return initial.start(), end
            at = initial.end()
        return None

    def endings(self, template: Template) -> tuple[tuple[str, ...], frozenset[str]]:
        """What would complete a token that the template's own text begins, and the beginnings of that."""
        return _endings(self._tokens, template)


@functools.lru_cache(maxsize=8)
def _beginnings(tokens: frozenset[str]) -> tuple[frozenset[str], re.Pattern[str]]:
    beginnings = frozenset(token[:end] for token in tokens for end in range(1, len(token)))
    initials = sorted({beginning[0] for beginning in beginnings})
    return beginnings, re.compile("|".join(map(re.escape, initials)) or "(?!)")


@functools.lru_cache(maxsize=32)
def _endings(tokens: frozenset[str], template: Template) -> tuple[tuple[str, ...], frozenset[str]]:
    beginnings, longest = _beginnings(tokens)[0], max(map(len, tokens), default=0)
    begun = {text[-length:] for text in template.constants for length in range(1, longest)} & beginnings
    endings = {token[len(it) :] for it in begun for token in tokens if token.startswith(it) and token != it}
    return tuple(endings), frozenset(it[:end] for it in endings for end in range(1, len(it)))
