"""Stands in for tokenizers 0.23 at inference, with its names, arguments, mutability and results."""

from ._added_token import AddedToken
from ._encoding import Encoding
from ._stream import DecodeStream
from ._tokenizer import Tokenizer

__all__ = ["AddedToken", "DecodeStream", "Encoding", "Tokenizer"]
