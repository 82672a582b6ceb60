"""The ready-made pipelines around BPE."""

from collections.abc import Iterable
from typing import Any, Self

from .. import decoders, normalizers, pre_tokenizers, processors
from .._added_token import AddedToken
from .._model_files import Path
from .._tokenizer import Tokenizer
from ..models import BPE
from ..trainers import BpeTrainer
from ._base import Tokens, Vocab, _Trainable

_Merges = list[tuple[str, str]] | Path | None


def _tokenizer(vocab: Vocab, merges: _Merges, **options: Any) -> Tokenizer:
    """One table without the other is an untrained model, as in the reference."""
    return Tokenizer(BPE(**options) if vocab is None or merges is None else BPE(vocab, merges, **options))


class _FromFiles(_Trainable):
    @classmethod
    def from_file(cls, vocab_filename: Path, merges_filename: Path, **kwargs: Any) -> Self:
        tables: Any = BPE.read_file(vocab_filename, merges_filename)
        return cls(*tables, **kwargs)


class ByteLevelBPETokenizer(_FromFiles):
    """GPT-2's pipeline."""

    def __init__(
        self,
        vocab: Vocab = None,
        merges: _Merges = None,
        add_prefix_space: bool = False,
        lowercase: bool = False,
        dropout: float | None = None,
        unicode_normalizer: str | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        trim_offsets: bool = False,
    ) -> None:
        marks = {
            "continuing_subword_prefix": continuing_subword_prefix,
            "end_of_word_suffix": end_of_word_suffix,
        }
        options = {"dropout": dropout} | {name: mark or "" for name, mark in marks.items()}
        super().__init__(
            _tokenizer(vocab, merges, **({} if vocab is None or merges is None else options)),
            {
                "model": "ByteLevelBPE", "add_prefix_space": add_prefix_space, "lowercase": lowercase,
                "dropout": dropout, "unicode_normalizer": unicode_normalizer, **marks,
                "trim_offsets": trim_offsets,
            },
        )  # fmt: skip
        self._normalize_with(unicode_normalizer, lowercase)
        self.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space)
        self.post_processor = processors.ByteLevel(trim_offsets=trim_offsets)
        self.decoder = decoders.ByteLevel()

    def _trainer(
        self,
        vocab_size: int = 30_000,
        min_frequency: int = 2,
        show_progress: bool = True,
        special_tokens: Tokens = (),
    ) -> BpeTrainer:
        return BpeTrainer(
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            special_tokens=special_tokens,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        )


class CharBPETokenizer(_FromFiles):
    """BPE over characters, with a suffix at the end of each word."""

    def __init__(
        self,
        vocab: Vocab = None,
        merges: _Merges = None,
        unk_token: str | AddedToken = "<unk>",
        suffix: str = "</w>",
        dropout: float | None = None,
        lowercase: bool = False,
        unicode_normalizer: str | None = None,
        bert_normalizer: bool = True,
        split_on_whitespace_only: bool = False,
    ) -> None:
        super().__init__(
            _tokenizer(vocab, merges, dropout=dropout, unk_token=str(unk_token), end_of_word_suffix=suffix),
            {
                "model": "BPE", "unk_token": unk_token, "suffix": suffix, "dropout": dropout,
                "lowercase": lowercase, "unicode_normalizer": unicode_normalizer,
                "bert_normalizer": bert_normalizer, "split_on_whitespace_only": split_on_whitespace_only,
            },
        )  # fmt: skip
        self._mark_special(unk_token)
        cleaning = [normalizers.BertNormalizer(lowercase=False)] if bert_normalizer else []
        self._normalize_with(unicode_normalizer, lowercase, *cleaning)
        split = (
            pre_tokenizers.WhitespaceSplit if split_on_whitespace_only else pre_tokenizers.BertPreTokenizer
        )
        self.pre_tokenizer, self.decoder = split(), decoders.BPEDecoder(suffix)

    def _trainer(
        self,
        vocab_size: int = 30_000,
        min_frequency: int = 2,
        special_tokens: Tokens = ("<unk>",),
        limit_alphabet: int = 1000,
        initial_alphabet: Iterable[str] = (),
        suffix: str | None = "</w>",
        show_progress: bool = True,
    ) -> BpeTrainer:
        return BpeTrainer(
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            special_tokens=special_tokens,
            limit_alphabet=limit_alphabet,
            initial_alphabet=initial_alphabet,
            end_of_word_suffix=suffix,
        )


class SentencePieceBPETokenizer(_FromFiles):
    """BPE on Metaspace words."""

    def __init__(
        self,
        vocab: Vocab = None,
        merges: _Merges = None,
        unk_token: str | AddedToken = "<unk>",
        replacement: str = "▁",
        add_prefix_space: bool = True,
        dropout: float | None = None,
        fuse_unk: bool = False,
    ) -> None:
        unknown = None if unk_token is None else str(unk_token)
        super().__init__(
            _tokenizer(vocab, merges, dropout=dropout, unk_token=unknown, fuse_unk=fuse_unk),
            {
                "model": "SentencePieceBPE", "unk_token": unk_token, "replacement": replacement,
                "add_prefix_space": add_prefix_space, "dropout": dropout,
            },
        )  # fmt: skip
        self._mark_special(unk_token)
        self.normalizer = normalizers.NFKC()
        self._use_metaspace(replacement, add_prefix_space)

    def _trainer(
        self,
        vocab_size: int = 30_000,
        min_frequency: int = 2,
        special_tokens: Tokens = ("<unk>",),
        limit_alphabet: int = 1000,
        initial_alphabet: Iterable[str] = (),
        show_progress: bool = True,
    ) -> BpeTrainer:
        return BpeTrainer(
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            special_tokens=special_tokens,
            limit_alphabet=limit_alphabet,
            initial_alphabet=initial_alphabet,
        )
