"""Which of a model's files holds its tokenizer. Names only choose the file; its content tells the format."""

import re
from collections.abc import Iterable

from ..errors import ConfigError

TOKENIZER, MODEL_CONFIG = "tokenizer.json", "config.json"
EXPECTED = f"{TOKENIZER}, *.model, tekken.json, *.tiktoken, vocab.txt, vocab.json or *.gguf"

# A later tier counts only where the earlier ones match nothing.
_TIERS = (
    r"tokenizer\.json",
    r".+\.model|.+\.tiktoken|tekken.*\.json|(.+[-.])?vocab\.(txt|json)",
    # A GGUF in several parts has its metadata in the first, and a projector has no tokenizer.
    r".+\.model\.v\d\w*|.+\.spm|(?!.*mmproj)(?!.*-(?!00001)\d{5}-of-\d{5}\.).+\.gguf",
    r"(.+[-.])?vocab\.json",
)
_NAMES_SHOWN = 8


def choose(names: Iterable[str], place: str) -> str | None:
    """`names` are those of one folder, which `place` stands for in errors."""
    present = {name for name in names if not name.startswith(".") and "/" not in name}
    for tier in _TIERS:
        found = sorted(name for name in present if re.fullmatch(tier, name))
        if tier is not _TIERS[-1]:
            # Without merges, a vocab.json only renumbers the tokens of another file.
            found = [name for name in found if not name.endswith("vocab.json") or merges_for(name) in present]
        if len(found) > 1:
            shown = ", ".join(found[:_NAMES_SHOWN]) + (", ..." if len(found) > _NAMES_SHOWN else "")
            raise ConfigError(
                f"{place} has no {TOKENIZER}, but several others: {shown}; load one by its local path"
            )
        if found:
            return found[0]
    return None


def merges_for(vocabulary: str) -> str:
    return (vocabulary.removesuffix("vocab.json") if vocabulary.endswith("vocab.json") else "") + "merges.txt"


def needed_with(name: str) -> list[str]:
    """The other files that reading this one may take, beside those of its settings."""
    if name.endswith("vocab.json"):
        return [MODEL_CONFIG, merges_for(name)]
    return [MODEL_CONFIG] if name.endswith("vocab.txt") else []
