"""`compare`: several tokenizers side by side, in one pass over a corpus."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np

from ..._engine.results import Rows
from ..._files import write_atomically
from ...errors import TokenmillError
from .._encoder import Encoder, Loss, as_tokenizer, text_encoder
from .._messages import storable
from .._read.blocks import Block
from .._read.discovery import find_inputs
from .._read.documents import Documents
from .._read.inputs import Files, Reading, ReadingKeywords, StrPath
from .._streams import Encoded, Progress, read_inputs
from .._view import Stretch
from .comparison import Comparison, Difference, Excerpt, Standing
from .comparison_page import render_comparison_page
from .page import check_page

# What is shown on each side of the place where two tokenizers part, in tokens and in characters.
_TOKENS_BEFORE, _TOKENS_AFTER = 2, 8
_CHARACTERS_BEFORE, _CHARACTERS_AFTER = 20, 60


class _Tally:
    def __init__(self) -> None:
        self._lengths: Counter[int] = Counter()
        self._used: set[int] = set()
        self._loss = Loss()

    def add(self, rows: Rows, stretches: list[Stretch]) -> None:
        self._lengths.update(np.diff(rows.row_splits).tolist())
        self._used.update(np.unique(rows.ids).tolist())
        self._loss += Loss.of(stretches)

    def standing(self, name: str, vocabulary: int, size: int, characters: int) -> Standing:
        lengths, counts = np.array(sorted(self._lengths.items())).T
        tokens, loss = int(lengths @ counts), self._loss
        return Standing(
            name=name,
            vocabulary=vocabulary,
            tokens=tokens,
            bytes_per_token=size / tokens if tokens else 0.0,
            unknowns=loss.unknowns,
            unknown_rate=loss.unknowns / characters,
            dropped=loss.dropped,
            dropped_rate=loss.dropped / characters,
            vocabulary_used=len(self._used),
            vocabulary_share=len(self._used) / max(vocabulary, 1),
            median_length=int(lengths[np.searchsorted(counts.cumsum(), counts.sum() / 2)]),
            longest=int(lengths[-1]),
        )


def compare(
    tokenizers: Iterable[Any] | Mapping[str, Any],
    files: Files,
    *,
    add_special_tokens: bool = True,
    split_special_tokens: bool | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    seed: int = 0,
    revision: str | None = None,
    html: StrPath | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Comparison:
    """How well each tokenizer fits the files, and the first document on which each two differ.

    A mapping, or pairs, give them names. The result has the fields of `tokenmill compare --json`, and
    `html` is where to write it as a page too.
    """
    how, named = Reading(**reading), _named(tokenizers)
    inputs = find_inputs(files, how)
    check_page(html, (it.path for it in inputs))
    encoders = [
        text_encoder(as_tokenizer(it, revision), add_special_tokens, split_special_tokens) for _, it in named
    ]

    def encode(block: Block, documents: Documents, threads: int) -> list[tuple[Rows, list[Stretch]]]:
        """A document that one tokenizer refuses is left out for all."""
        before = len(documents.texts)
        results = [encoder.encode(documents, threads, seed) for encoder in encoders]
        return results if len(documents.texts) == before else encode(block, documents, threads)

    tallies, pairs = [_Tally() for _ in encoders], list(itertools.combinations(range(len(encoders)), 2))
    differences: dict[tuple[int, int], Difference] = {}
    count = skipped = size = characters = 0
    for block, above, documents, results in read_inputs(encode, inputs, how, threads, progress):
        count, skipped = count + len(documents.texts), skipped + len(documents.bad)
        size += Encoded(block.piece.index, documents, *results[0]).utf8_size
        characters += sum(map(len, documents.texts))
        for tally, result in zip(tallies, results, strict=True):
            tally.add(*result)
        for a, b in pairs:
            if (a, b) not in differences and (place := _first_difference(results[a][0], results[b][0])):
                row, alike = place
                first, second = (_excerpt(it, encoders[it], results[it][0], row, alike) for it in (a, b))
                text = _text_around(encoders[a], documents.texts[row], alike)
                line = above + documents.lines[row] + 1
                differences[a, b] = Difference(
                    block.piece.input.name, block.format, line, alike, text, (first, second)
                )
    if not characters:
        raise TokenmillError("the corpus is empty: there is no text to compare on")
    standings = [
        tally.standing(name, len(encoder.tok), size, characters)
        for (name, _), encoder, tally in zip(named, encoders, tallies, strict=True)
    ]
    comparison = Comparison(
        count, skipped, size, characters, standings, [differences[it] for it in sorted(differences)]
    )
    if html is not None:
        write_atomically(html, render_comparison_page(comparison).encode())
    return comparison


def _named(tokenizers: Iterable[Any] | Mapping[str, Any]) -> list[tuple[str, Any]]:
    if isinstance(tokenizers, str | os.PathLike) or not isinstance(tokenizers, Iterable):
        raise TypeError("expected a list of tokenizers, not one")
    named = []
    for number, it in enumerate(tokenizers.items() if isinstance(tokenizers, Mapping) else tokenizers, 1):
        name = it if isinstance(it, str | os.PathLike) else f"tokenizer {number}"
        named.append(it if isinstance(it, tuple) else (name, it))
    if len(named) < 2:
        raise TokenmillError("comparing takes two tokenizers or more")
    return [(storable(str(name)), source) for name, source in named]


def _first_difference(a: Rows, b: Rows) -> tuple[int, int] | None:
    """The row, and how many of its ids are alike."""
    uneven = np.flatnonzero(a.row_splits != b.row_splits)
    # Rows begin at the same places up to the first whose lengths differ.
    end = min(a.row_splits[uneven[0]], b.row_splits[uneven[0]]) if len(uneven) else len(a.ids)
    if len(unequal := np.flatnonzero(a.ids[:end] != b.ids[:end])):
        row, end = np.searchsorted(a.row_splits, unequal[0], side="right") - 1, unequal[0]
    elif len(uneven):
        row = uneven[0] - 1
    else:
        return None
    return int(row), int(end - a.row_splits[row])


def _excerpt(number: int, encoder: Encoder, rows: Rows, row: int, alike: int) -> Excerpt:
    ids = rows[row][max(alike - _TOKENS_BEFORE, 0) : alike + _TOKENS_AFTER].tolist()
    return Excerpt(number, ids, [encoder.tok.id_to_token(id) or "" for id in ids])


def _text_around(encoder: Encoder, text: str, alike: int) -> str:
    offsets = encoder.rows([text], return_offsets=True, seed=0).offsets
    assert offsets is not None
    place = int(offsets[:alike, 1].max(initial=0))
    return text[max(place - _CHARACTERS_BEFORE, 0) : place + _CHARACTERS_AFTER]
