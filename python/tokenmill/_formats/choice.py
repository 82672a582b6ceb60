"""Which of a model's files holds its tokenizer. Names only choose the file; its content tells the format."""

import re
from collections.abc import Callable, Iterable

from ..errors import ConfigError

TOKENIZER = "tokenizer.json"
EXPECTED = f"{TOKENIZER}, *.model, tekken.json, *.tiktoken, vocab.txt, vocab.json or *.gguf"

# A later tier counts only where the earlier ones match nothing.
_TIERS = (
    r"tokenizer\.json",
    r".+\.model|.+\.tiktoken|tekken.*\.json|(.+[-.])?vocab\.(txt|json)",
    # A GGUF in several parts has its metadata in the first, and projectors and the like have no tokenizer.
    r".+\.model\.v\d\w*|.+\.spm|(?!.*mmproj)(?!(.*[-.])?imatrix\.gguf)(?!.*-(?!00001)\d{5}-of-\d{5}\.).+\.gguf",
    r"(.+[-.])?vocab\.json",
)
_NAMES_SHOWN = 8
_QUANTISATION = r"(?i)[-._](ud[-_])?([it]?q\d\w*|b?fp?(16|32)|[mn][xv]fp4\w*)\b|-\d{5}-of-\d{5}"


def without_quantisation(name: str) -> str:
    return re.sub(_QUANTISATION, "", name).lower()


def choose(
    names: Iterable[str], place: str, identify: Callable[[str], object] = without_quantisation
) -> str | None:
    """`names` are those of one folder, which errors call `place`. `identify` gives the model of a GGUF."""
    present = {name for name in names if not name.startswith(".") and "/" not in name}
    for tier in _TIERS:
        found = sorted(name for name in present if re.fullmatch(tier, name))
        if tier is not _TIERS[-1]:
            # Without merges, a vocab.json only renumbers the tokens of another file.
            found = [name for name in found if not name.endswith("vocab.json") or merges_for(name) in present]
        if len(found) > 1 and all(name.endswith(".gguf") for name in found):
            first = identify(found[0])
            found = found[:1] if all(identify(name) == first for name in found[1:]) else found
        if len(found) > 1:
            shown = ", ".join(found[:_NAMES_SHOWN]) + (", ..." if len(found) > _NAMES_SHOWN else "")
            raise ConfigError(
                f"{place} has no {TOKENIZER}, but several others: {shown}; pick one with file= (--file)"
            )
        if found:
            return found[0]
    return None


def candidates(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if any(re.fullmatch(tier, name) for tier in _TIERS[1:]))


def merges_for(vocabulary: str) -> str:
    return (vocabulary.removesuffix("vocab.json") if vocabulary.endswith("vocab.json") else "") + "merges.txt"


def needed_with(name: str) -> list[str]:
    """The other files that reading this one may take, beside those of its settings."""
    return [merges_for(name)] if name.endswith("vocab.json") else []
