"""Keeps added tokens whole in a byte-level decoder, which would read their `é` as one byte."""

import re
from collections.abc import Iterable

from . import schema as s
from .alphabets import BYTE_ALPHABET


def mistakable(tokens: Iterable[str]) -> list[str]:
    """Those that a byte-level decoder reads as other bytes than their own."""
    alphabet = set(BYTE_ALPHABET)
    return [token for token in tokens if not token.isascii() and alphabet.issuperset(token)]


def keeping_spelled(decoder: s.Decoder, tokens: Iterable[str]) -> s.Decoder:
    """A decoder from which `tokens` come out just as they are spelled."""
    steps = list(s.flatten(decoder))
    at = next((at for at, step in enumerate(steps) if isinstance(step, s.ByteLevel)), None)
    # A token grows as it is respelled, so in this order none is respelled twice.
    tokens = sorted(mistakable(tokens), key=len, reverse=True)
    if at is None or not tokens:
        return decoder
    steps[at:at] = (
        s.Replace({"Regex": whole_token([token])}, "".join(BYTE_ALPHABET[it] for it in token.encode()))
        for token in tokens
    )
    return s.Decoders(steps)


def whole_token(tokens: Iterable[str]) -> str:
    escaped = (re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", token) for token in tokens)
    return rf"\A(?:{'|'.join(escaped)})\z"
