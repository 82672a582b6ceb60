"""Runs any Hugging Face tokenizer.json with exactly the results of tokenizers 0.23.3, only faster."""

from . import _core
from ._accelerate import accelerate
from ._data.pack import pack
from ._engine.diagnostics import Diagnostic
from ._engine.results import Batch, Rows
from ._loading import load, loads
from ._tokenizer import Tokenizer
from ._train import count_words, from_alphabet, train
from .errors import ConfigError, EncodeError, RepairWarning, TokenmillError

__version__: str = _core.VERSION

__all__ = [
    "Batch",
    "ConfigError",
    "Diagnostic",
    "EncodeError",
    "RepairWarning",
    "Rows",
    "Tokenizer",
    "TokenmillError",
    "accelerate",
    "count_words",
    "from_alphabet",
    "load",
    "loads",
    "pack",
    "train",
]
