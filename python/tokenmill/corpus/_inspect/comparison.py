"""What `compare` returns."""

from msgspec import Struct

from ..._stored import held


@held
class Standing(Struct, frozen=True):
    """One tokenizer's figures. Those that `inspect` has too mean the same there."""

    name: str
    vocabulary: int
    tokens: int
    bytes_per_token: float
    unknowns: int
    unknown_rate: float
    dropped: int
    dropped_rate: float
    vocabulary_used: int
    vocabulary_share: float
    median_length: int
    longest: int


@held
class Excerpt(Struct, frozen=True):
    # A place in `Comparison.tokenizers`.
    tokenizer: int
    ids: list[int]
    tokens: list[str]


@held
class Difference(Struct, frozen=True):
    """The first document to which two tokenizers give different ids."""

    file: str
    format: str
    # From 1. For Parquet, the row.
    line: int
    # How many of its tokens are the same before they part. The text and the excerpts are from around there.
    tokens_alike: int
    text: str
    excerpts: tuple[Excerpt, Excerpt]


@held
class Comparison(Struct, frozen=True):
    documents: int
    skipped: int
    bytes: int
    characters: int
    tokenizers: list[Standing]
    # A pair that is not here agrees on every document.
    differences: list[Difference]
