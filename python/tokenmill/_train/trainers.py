"""The four trainers: options and counted words in, a model out.

Each `train` empties the counts, and gives `model` with a new vocabulary and its other settings as they
were. `first_tokens` take the first ids. As in the reference, `vocab_size` does not cut BPE's alphabet.
"""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from .._config import schema
from .._core import WordCounts
from .._formats.converted import raw
from .._serialize import serialize


def numbered(tokens: Iterable[str]) -> msgspec.Raw:
    return raw({token: id for id, token in enumerate(tokens)})


class Trainer(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Its JSON is the core's options."""

    vocab_size: int
    first_tokens: Sequence[str] = ()


class MergeTrainer(Trainer, frozen=True, kw_only=True):
    min_frequency: int = 0
    initial_alphabet: str = ""
    # Keeps this many of the most frequent characters.
    limit_alphabet: int | None = None
    # Mark every symbol of a word but its first, and its last.
    prefix: str = ""
    suffix: str = ""
    # The true maximum, in characters without marks. The reference's L is max(L - 1, 2).
    max_token_length: int | None = None
    # Left, right and result, as places in `first_tokens`. They are applied before anything is learned.
    old_merges: Sequence[tuple[int, int, int]] = ()
    # A character outside the vocabulary parts its neighbours, where it would otherwise vanish.
    unknown_separates: bool = False
    # Words that are already tokens teach nothing.
    ignore_merges: bool = False
    # No merge may make one of these.
    banned: Sequence[str] = ()

    def learn(self, counts: WordCounts, threads: int | None) -> tuple[list[str], list[tuple[str, str]]]:
        """The tokens by id, and the new merges by rank."""
        tokens, merges = counts.train_bpe(serialize(self), threads)
        return tokens, [(tokens[left], tokens[right]) for left, right in merges]


class BpeTrainer(MergeTrainer, frozen=True, kw_only=True):
    def train(self, counts: WordCounts, model: schema.BPE, threads: int | None = None) -> schema.BPE:
        tokens, merges = self.learn(counts, threads)
        return replace(
            model,
            vocab=numbered(tokens),
            merges=raw(merges),
            continuing_subword_prefix=self.prefix or None,
            end_of_word_suffix=self.suffix or None,
        )


class WordPieceTrainer(MergeTrainer, frozen=True, kw_only=True):
    def train(
        self, counts: WordCounts, model: schema.WordPiece, threads: int | None = None
    ) -> schema.WordPiece:
        tokens, _ = counts.train_bpe(serialize(self), threads)
        return replace(model, vocab=numbered(tokens), continuing_subword_prefix=self.prefix)


class WordLevelTrainer(Trainer, frozen=True, kw_only=True):
    min_frequency: int = 0

    def train(self, counts: WordCounts, model: schema.WordLevel) -> schema.WordLevel:
        return replace(model, vocab=numbered(counts.train_word_level(serialize(self))))


class UnigramTrainer(Trainer, frozen=True, kw_only=True):
    initial_alphabet: str = ""
    max_piece_length: int = 16
    shrinking_factor: float = 0.75
    n_sub_iterations: int = 2
    seed_size: int = 1_000_000

    def train(self, counts: WordCounts, model: schema.Unigram, threads: int | None = None) -> schema.Unigram:
        """The model's `unk_id` is to be a place in `first_tokens`."""
        return replace(model, vocab=raw(counts.train_unigram(serialize(self), threads)))
