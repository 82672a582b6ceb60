"""Runs any Hugging Face tokenizer.json with exactly the results of tokenizers 0.23.3, only faster."""

import importlib
from typing import TYPE_CHECKING

from . import _stored
from ._core import VERSION
from ._engine.diagnostics import Diagnostic
from ._engine.results import Batch, Rows
from ._loading import load, loads
from ._tokenizer import Tokenizer
from .errors import ConfigError, EncodeError, RepairWarning, TokenmillError

if TYPE_CHECKING:
    from . import compat as compat
    from . import corpus as corpus
    from ._neighbours import accelerate
    from ._rows.pack import pack
    from ._training import count_words, from_alphabet, train
else:
    _IMPORTED_ON_USE = {
        "accelerate": "._neighbours",
        "count_words": "._training",
        "from_alphabet": "._training",
        "pack": "._rows.pack",
        "train": "._training",
    }

    def __getattr__(name: str) -> object:
        if name in ("compat", "corpus"):
            return importlib.import_module(f".{name}", __name__)
        if name not in _IMPORTED_ON_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_IMPORTED_ON_USE[name], __name__), name)
        _stored.publish(__name__, globals()[name])
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__: str = VERSION

_stored.publish(__name__, Batch, Diagnostic, Rows, Tokenizer, load, loads)
_stored.answer_pickles()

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
