"""What a tokenizer of another format does that a tokenizer.json cannot state.

Its config is the nearest tokenizer.json, and these rules stand in for parts of it. They are stored in a
section of their own in pickles, and are left out of the files that other libraries read.
"""

from typing import Literal

import msgspec

SYMBOLS_DIFFER = "it treats user-defined symbols, and the spaces beside them, in another way"


class _Rule(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class PieceNormalizer(_Rule, frozen=True):
    """SentencePiece's normalizer."""

    charsmap: str
    # These pass through unchanged.
    symbols: list[str]
    dummy_space: Literal["none", "before", "after"]
    remove_extra_spaces: bool
    escape_spaces: bool


class PieceModel(_Rule, frozen=True):
    """A SentencePiece model that sees a whole text at once."""

    algorithm: Literal["unigram", "bpe", "word"]
    unk_token: str
    unk_score: float
    byte_fallback: bool
    # No text gives these.
    reserved: list[str]
    # Only for BPE: the score of each piece that can be made, and those that are split again at the end.
    scores: dict[str, float] = {}
    unused: list[str] = []


class PieceDecoder(_Rule, frozen=True):
    """SentencePiece's decoder."""

    unk_token: str
    unk_surface: str
    byte_fallback: bool
    # Which pieces lose a leading space.
    strips: Literal["none", "first", "while_empty"]
    denormalizer: PieceNormalizer | None = None


class Rules(_Rule, frozen=True):
    version: Literal[1]
    # Its name in messages.
    format: str
    # Where the nearest tokenizer.json can give other ids, which keeps it from being saved alone.
    differences: list[str] = []

    # Special tokens that no text becomes, unless a chat template wrote it.
    unmatched: list[str] = []
    # Added tokens that are matched in the normalized text, just as they are spelled.
    verbatim: list[str] = []
    # The longest added token is cut out first, wherever it stands, and only ASCII white space is swallowed.
    longest_first: bool = False
    # Added tokens that have one id all match.
    shared_ids: bool = False
    # Stands in for the normalizer.
    normalizer: PieceNormalizer | None = None

    # Neighbouring merges have one rank if they make the same token, or tokens of one of these groups.
    equal_ranks: list[list[str]] | None = None
    # Stands in for the pre-tokenizer too.
    model: PieceModel | None = None

    # The runs of tokens between special ones are decoded apart.
    decodes_runs_apart: bool = False
    decoder: PieceDecoder | None = None

    @property
    def is_another_format(self) -> bool:
        return self.format != NO_RULES.format


NO_RULES = Rules(version=1, format="tokenizer.json")
