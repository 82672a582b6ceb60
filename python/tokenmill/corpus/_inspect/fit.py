"""How well a tokenizer fits a corpus."""

import contextlib
from collections import Counter
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from ..._config import schema
from ..._stored import held
from ...errors import EncodeError
from .._encoder import Encoder, Loss
from .._streams import Encoded
from .segments import Segment, segments

_WORST_SHOWN = 20
_MOST_CULPRITS = 100_000
_SAMPLES, _SAMPLE_LENGTH = 3, 400


@held
class Culprit(Struct, frozen=True):
    """A character that has no token, or a word where the model takes whole words."""

    text: str
    count: int


@held
class Bin(Struct, frozen=True):
    """The documents with `least` to `most` tokens."""

    least: int
    most: int
    documents: int


@held
class Fit(Struct, frozen=True):
    documents: int
    skipped: int
    bytes: int
    characters: int
    tokens: int
    bytes_per_token: float
    # Counts and rates are of characters.
    unknowns: int
    unknown_rate: float
    dropped: int
    dropped_rate: float
    worst: list[Culprit]
    vocabulary_used: int
    vocabulary_share: float
    longest: int
    max_length: int
    over_max_length: int
    over_max_length_share: float
    histogram: list[Bin]
    samples: list[list[Segment]]


def measure(encoder: Encoder, batches: Iterable[Encoded], max_length: int) -> Fit:
    lengths: Counter[int] = Counter()
    culprits: Counter[str] = Counter()
    used: set[int] = set()
    first: list[str] = []
    lossy: list[str] = []
    size = characters = skipped = 0
    loss = Loss()
    for batch in batches:
        texts = list(batch.documents.texts)
        lengths.update(np.diff(batch.rows.row_splits).tolist())
        used.update(np.unique(batch.rows.ids).tolist())
        size, characters = size + batch.utf8_size, characters + sum(map(len, texts))
        skipped, loss = skipped + len(batch.documents.bad), loss + Loss.of(batch.stretches)
        culprits += _blame(encoder, Counter(texts[row][start:end] for row, start, end, _ in batch.stretches))
        if len(culprits) > 2 * _MOST_CULPRITS:
            culprits = Counter(dict(culprits.most_common(_MOST_CULPRITS)))
        first += [text[:_SAMPLE_LENGTH] for text in texts[: _SAMPLES - len(first)]]
        if batch.stretches and len(lossy) < _SAMPLES:
            row, start, _, _ = batch.stretches[0]
            lossy.append(texts[row][max(start - _SAMPLE_LENGTH // 2, 0) :][:_SAMPLE_LENGTH])

    documents, tokens = lengths.total(), sum(length * count for length, count in lengths.items())
    over = sum(count for length, count in lengths.items() if length > max_length)
    return Fit(
        documents=documents,
        skipped=skipped,
        bytes=size,
        characters=characters,
        tokens=tokens,
        bytes_per_token=_ratio(size, tokens),
        unknowns=loss.unknowns,
        unknown_rate=_ratio(loss.unknowns, characters),
        dropped=loss.dropped,
        dropped_rate=_ratio(loss.dropped, characters),
        worst=[Culprit(text, count) for text, count in culprits.most_common(_WORST_SHOWN)],
        vocabulary_used=len(used),
        vocabulary_share=_ratio(len(used), len(encoder.tok)),
        longest=max(lengths, default=0),
        max_length=max_length,
        over_max_length=over,
        over_max_length_share=_ratio(over, documents),
        histogram=_histogram(lengths),
        samples=_samples(encoder, list(dict.fromkeys(first + lossy))),
    )


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def _blame(encoder: Encoder, stretches: Counter[str]) -> Counter[str]:
    """A whole word can be unknown for one of its characters, and then that one is named."""
    characters = list(set("".join(stretches)))
    takes_words = isinstance(encoder.view.config.model, schema.WordLevel)
    unknown = set() if takes_words else {characters[row] for row, *_ in encoder.stretches(characters)}
    blamed: Counter[str] = Counter()
    for stretch, count in stretches.items():
        for culprit in [character for character in stretch if character in unknown] or [stretch[:40]]:
            blamed[culprit] += count
    return blamed


def _histogram(lengths: Counter[int]) -> list[Bin]:
    """Bins end at powers of two, as context windows do."""
    bins: Counter[int] = Counter()
    for length, count in lengths.items():
        bins[max(length - 1, 0).bit_length()] += count
    powers = range(min(bins), max(bins) + 1) if bins else ()
    return [Bin(2 ** (power - 1) + 1 if power else 0, 2**power, bins[power]) for power in powers]


def _samples(encoder: Encoder, texts: list[str]) -> list[list[Segment]]:
    samples = []
    for text in texts:
        # Cutting a sample can leave half a word that the model refuses.
        with contextlib.suppress(EncodeError):
            samples.append(segments(encoder, text))
    return samples
