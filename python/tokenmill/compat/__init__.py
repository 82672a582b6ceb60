"""Stands in for tokenizers 0.23, with its modules, classes, mutability, results and exception types."""

from .._stored import publish
from . import decoders, implementations, models, normalizers, pre_tokenizers, processors, trainers
from ._added_token import AddedToken
from ._encoding import Encoding
from ._install import VERSION, install
from ._stream import DecodeStream
from ._text import (
    NormalizedString,
    OffsetReferential,
    OffsetType,
    PreTokenizedString,
    Regex,
    SplitDelimiterBehavior,
    Token,
)
from ._tokenizer import Tokenizer
from .implementations import (
    BertWordPieceTokenizer,
    ByteLevelBPETokenizer,
    CharBPETokenizer,
    SentencePieceBPETokenizer,
    SentencePieceUnigramTokenizer,
)

__version__ = VERSION

Offsets = tuple[int, int]
TextInputSequence = str
PreTokenizedInputSequence = list[str] | tuple[str, ...]
InputSequence = TextInputSequence | PreTokenizedInputSequence
TextEncodeInput = str | tuple[str, str] | list[str]
PreTokenizedEncodeInput = (
    PreTokenizedInputSequence
    | tuple[PreTokenizedInputSequence, PreTokenizedInputSequence]
    | list[PreTokenizedInputSequence]
)
EncodeInput = TextEncodeInput | PreTokenizedEncodeInput

__all__ = [
    "AddedToken",
    "BertWordPieceTokenizer",
    "ByteLevelBPETokenizer",
    "CharBPETokenizer",
    "DecodeStream",
    "EncodeInput",
    "Encoding",
    "InputSequence",
    "NormalizedString",
    "OffsetReferential",
    "OffsetType",
    "Offsets",
    "PreTokenizedEncodeInput",
    "PreTokenizedInputSequence",
    "PreTokenizedString",
    "Regex",
    "SentencePieceBPETokenizer",
    "SentencePieceUnigramTokenizer",
    "SplitDelimiterBehavior",
    "TextEncodeInput",
    "TextInputSequence",
    "Token",
    "Tokenizer",
    "decoders",
    "implementations",
    "install",
    "models",
    "normalizers",
    "pre_tokenizers",
    "processors",
    "trainers",
]

publish(__name__, *map(globals().get, __all__))
