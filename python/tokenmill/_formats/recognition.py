"""Tells a file's format by its first bytes, and runs its reader."""

import io
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

from ..errors import ConfigError

if TYPE_CHECKING:
    from .converted import Converted

HEAD = 4096
Format = Literal["tokenizer.json", "GGUF", "Tekken", "ranks", "SentencePiece", "vocab.json", "vocab.txt"]

_USUAL_START = rb'\{\s*"version"\s*:\s*"\d'
_JSON_OBJECT = rb'\{\s*"[^"\n]+"\s*:'
_TOKENS_WITH_IDS = rb'\s*\{(\s*"([^"\\]|\\.)*"\s*:\s*\d+\s*(,|\}\s*\Z)){3}'
_FEWEST_LINES = 4


class RankOptions(NamedTuple):
    """What a file of ranks does not state."""

    pattern: str | None = None
    special_tokens: Mapping[str, int] | None = None

    def refuse(self, source: str) -> None:
        for name, value in self._asdict().items():
            if value is not None:
                raise ConfigError(f"{name} is for a file of tiktoken ranks, and cannot apply to {source}")


def recognize(head: bytes) -> Format:
    """What is of no known format counts as a tokenizer.json, whose reader says what is wrong with it."""
    if re.match(_USUAL_START, head):
        return "tokenizer.json"
    from . import gguf, ranks, sentence_piece, tekken

    text = head.removeprefix(b"\xef\xbb\xbf")
    if gguf.recognizes(head):
        return "GGUF"
    if re.match(_TOKENS_WITH_IDS, text):
        return "vocab.json"
    if tekken.recognizes(head):
        return "Tekken"
    if ranks.recognizes(head):
        return "ranks"
    if sentence_piece.recognizes(head):
        return "SentencePiece"
    return "vocab.txt" if _is_list_of_tokens(text) else "tokenizer.json"


def _is_list_of_tokens(head: bytes) -> bool:
    if b"\0" in head or re.search(_JSON_OBJECT, head):
        return False
    lines = head.split(b"\n")
    return sum(len(line.split()) == 1 for line in lines) >= max(_FEWEST_LINES, 0.8 * len(lines))


def convert(format: Format, data: bytes, options: RankOptions) -> "Converted":
    """For the formats that take one file."""
    from . import gguf, ranks, sentence_piece, tekken

    match format:
        case "GGUF":
            return gguf.read(io.BytesIO(data))
        case "Tekken":
            return tekken.read(data)
        case "ranks":
            return ranks.read(data, options.pattern, options.special_tokens)
        case "SentencePiece":
            return sentence_piece.read(data)
    advice = "load it by its path, with the tokenizer_config.json that names its tokenizer_class beside it"
    raise ConfigError(f"it is a bare {format}, which states no pipeline; {advice}")
