"""Reads tiktoken's rank files, whose lines each hold a token in base64 and its rank."""

import binascii
import codecs
import hashlib
import re
from collections.abc import Mapping
from typing import Any

from .._config.rules import Rules
from ..errors import ConfigError
from . import byte_ranks
from .converted import Converted
from .known_ranks import KNOWN

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:[A-Za-z0-9+/]+=*[ \t]+\d+[ \t]*(?:[\r\n]+|\Z)){2}")
_RULES = Rules(
    version=1, format="tiktoken", differences=["of equal merges, it does not always take the leftmost"]
)


def recognizes(head: bytes) -> bool:
    return bool(_START.match(head)) and all(len(token) % 4 == 0 for token in head.split()[2:3])


def read(data: bytes, pattern: str | None, special_tokens: Mapping[str, int] | None) -> Converted:
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines()
    ranks = _parse(lines)
    tidy = b"".join(b" ".join(parts) + b"\n" for parts in map(bytes.split, lines) if parts)
    if known := KNOWN.get(hashlib.sha256(tidy).hexdigest()):
        pattern = known.pattern if pattern is None else pattern
        special_tokens = known.special_tokens if special_tokens is None else special_tokens
        if special_tokens is None:
            cause = f"these are the ranks of {known.name}, whose special tokens differ between models"
            raise ConfigError(f"{cause}; give special_tokens={{'<|endoftext|>': {len(ranks)}, ...}}")
    if pattern is None:
        names = ", ".join(known.name for known in KNOWN.values())
        raise ConfigError(
            f"a rank file does not say how to split text, and these {len(ranks):,} ranks are not those of "
            f"{names}; give pattern= and special_tokens=, or download it again if it is cut off"
        )
    return _converted(ranks, pattern, special_tokens or {})


def from_encoding(encoding: Any) -> Converted:
    """These are the attributes from which tiktoken's own manual has users build one encoding on another."""
    return _converted(encoding._mergeable_ranks, encoding._pat_str, encoding._special_tokens)


def _converted(ranks: Mapping[bytes, int], pattern: str, special_tokens: Mapping[str, int]) -> Converted:
    if not isinstance(pattern, str) or not isinstance(special_tokens, Mapping):
        raise TypeError("pattern is a str, and special_tokens maps spellings to ids")
    if not pattern:
        raise ConfigError("the pattern is empty, and would drop all text")
    return Converted(byte_ranks.build(ranks, pattern, special_tokens, _RULES))


def _parse(lines: list[bytes]) -> dict[bytes, int]:
    ranks: dict[bytes, int] = {}
    for number, line in enumerate(lines, 1):
        if parts := line.split():
            try:
                spelled, rank = parts
                # Whisper spells its empty token so.
                token = b"" if spelled == b"=" else binascii.a2b_base64(spelled, strict_mode=True)
                is_new, ranks[token] = token not in ranks, int(rank)
            except ValueError:
                cause = "; the file may be cut off" if number == len(lines) else ""
                raise ConfigError(f"line {number} is not a token in base64 and its rank{cause}") from None
            if not is_new:
                raise ConfigError(f"line {number} repeats the token {token!r:.80}")
    return ranks
