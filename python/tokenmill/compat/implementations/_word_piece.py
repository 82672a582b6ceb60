"""BERT's pipeline, ready-made."""

from collections.abc import Iterable
from typing import Any, Self

from .. import decoders, normalizers, pre_tokenizers, processors
from .._added_token import AddedToken
from .._model_files import Path
from .._tokenizer import Tokenizer
from ..models import WordPiece
from ..trainers import WordPieceTrainer
from ._base import Tokens, Vocab, _Trainable


class BertWordPieceTokenizer(_Trainable):
    def __init__(
        self,
        vocab: Vocab = None,
        unk_token: str | AddedToken = "[UNK]",
        sep_token: str | AddedToken = "[SEP]",
        cls_token: str | AddedToken = "[CLS]",
        pad_token: str | AddedToken = "[PAD]",
        mask_token: str | AddedToken = "[MASK]",
        clean_text: bool = True,
        handle_chinese_chars: bool = True,
        strip_accents: bool | None = None,
        lowercase: bool = True,
        wordpieces_prefix: str = "##",
    ) -> None:
        roles = {
            "unk_token": unk_token, "sep_token": sep_token, "cls_token": cls_token, "pad_token": pad_token,
            "mask_token": mask_token,
        }  # fmt: skip
        cleaning: dict[str, Any] = {
            "clean_text": clean_text, "handle_chinese_chars": handle_chinese_chars,
            "strip_accents": strip_accents, "lowercase": lowercase,
        }  # fmt: skip
        parameters = {"model": "BertWordPiece", **roles, **cleaning, "wordpieces_prefix": wordpieces_prefix}
        super().__init__(Tokenizer(WordPiece(vocab, unk_token=str(unk_token))), parameters)
        self._mark_special(*roles.values())
        self.normalizer = normalizers.BertNormalizer(**cleaning)
        self.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self.decoder = decoders.WordPiece(wordpieces_prefix)
        if vocab is not None:
            self.post_processor = processors.BertProcessing(self._entry(sep_token), self._entry(cls_token))

    def _entry(self, token: str | AddedToken) -> tuple[str, int]:
        if (id := self.token_to_id(str(token))) is None:
            raise TypeError(f"the template needs {str(token)!r}, which is not in the vocabulary")
        return str(token), id

    @classmethod
    def from_file(cls, vocab: Path, **kwargs: Any) -> Self:
        return cls(WordPiece.read_file(vocab), **kwargs)

    def _trainer(
        self,
        vocab_size: int = 30_000,
        min_frequency: int = 2,
        limit_alphabet: int = 1000,
        initial_alphabet: Iterable[str] = (),
        special_tokens: Tokens = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
        show_progress: bool = True,
        wordpieces_prefix: str = "##",
    ) -> WordPieceTrainer:
        return WordPieceTrainer(
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            limit_alphabet=limit_alphabet,
            initial_alphabet=initial_alphabet,
            special_tokens=special_tokens,
            continuing_subword_prefix=wordpieces_prefix,
        )
