"""Stands in for `tokenizers.implementations`: five ready-made pipelines."""

from ._base import BaseTokenizer
from ._bpe import ByteLevelBPETokenizer, CharBPETokenizer, SentencePieceBPETokenizer
from ._unigram import SentencePieceUnigramTokenizer
from ._word_piece import BertWordPieceTokenizer

__all__ = [
    "BaseTokenizer",
    "BertWordPieceTokenizer",
    "ByteLevelBPETokenizer",
    "CharBPETokenizer",
    "SentencePieceBPETokenizer",
    "SentencePieceUnigramTokenizer",
]
