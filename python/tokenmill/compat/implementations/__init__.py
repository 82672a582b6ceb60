"""Stands in for `tokenizers.implementations`: five ready-made pipelines."""

from ..._stored import publish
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

publish(__name__, *map(globals().get, __all__))
