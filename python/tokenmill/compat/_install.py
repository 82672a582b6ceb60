"""Makes `import tokenizers` give the drop-in."""

import importlib.metadata
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

VERSION = "0.23.3"
_MODULES = (
    "decoders",
    "implementations",
    "models",
    "normalizers",
    "pre_tokenizers",
    "processors",
    "trainers",
)
_IMPLEMENTATIONS = (
    "base_tokenizer", "bert_wordpiece", "byte_level_bpe", "char_level_bpe", "sentencepiece_bpe",
    "sentencepiece_unigram",
)  # fmt: skip


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        return (
            f"Metadata-Version: 2.1\nName: tokenizers\nVersion: {VERSION}\n"
            if filename == "METADATA"
            else None
        )

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parent / path


class _Metadata:
    """transformers checks the installed release of tokenizers, and there may be none, or another."""

    def find_spec(self, *args: object, **kwargs: object) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[_Distribution]:
        if getattr(context, "name", None) == "tokenizers":
            yield _Distribution()


def install() -> None:
    """Makes `import tokenizers` give the drop-in, in this process. Call it before anything imports that."""
    package = sys.modules["tokenmill.compat"]
    if (found := sys.modules.get("tokenizers")) is package:
        return
    if found is not None:
        raise RuntimeError(
            "tokenizers has already been imported; call tokenmill.compat.install() first, "
            "before importing it or a library that uses it, such as transformers"
        )
    modules = {f"tokenizers.{name}": getattr(package, name) for name in _MODULES}
    modules |= {f"tokenizers.implementations.{name}": package.implementations for name in _IMPLEMENTATIONS}
    sys.modules.update({"tokenizers": package, "tokenizers.tokenizers": package, **modules})
    sys.meta_path.insert(0, _Metadata())
