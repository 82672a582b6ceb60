"""Parses a SentencePiece model file. The numbers are those of its protobuf fields."""

import math
import struct
from collections import Counter
from typing import NamedTuple, TypeVar

import numpy as np

from ..errors import ConfigError
from .protobuf import fields

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
_ALGORITHMS = {1: "unigram", 2: "bpe", 3: "word", 4: "char"}
_ROLES = {"bos_token": (46, "<s>"), "eos_token": (47, "</s>"), "pad_token": (48, "<pad>")}
_FLOAT = struct.Struct("<f")

_Message = dict[int, int | bytes]
_Value = TypeVar("_Value", int, bytes)


class Piece(NamedTuple):
    text: str
    score: float
    kind: int


class Normalizing(NamedTuple):
    charsmap: bytes
    adds_dummy_space: bool
    removes_extra_spaces: bool
    escapes_spaces: bool


class ModelFile(NamedTuple):
    pieces: list[Piece]
    algorithm: str
    space_is_suffix: bool
    byte_fallback: bool
    unk_surface: str
    # The spellings that have a role if they are control pieces.
    roles: dict[str, str]
    normalizing: Normalizing
    denormalizing: Normalizing

    def texts(self, *kinds: int) -> list[str]:
        return [piece.text for piece in self.pieces if piece.kind in kinds]


def parse(data: bytes) -> ModelFile:
    pieces: list[Piece] = []
    messages: dict[int, _Message] = {2: {}, 3: {}, 5: {}}
    seen = set()
    for number, value in fields(data):
        if number == 1 and isinstance(value, bytes):
            pieces.append(_piece(dict(fields(value)), len(pieces)))
        elif number in messages and isinstance(value, bytes):
            messages[number].update(fields(value))
            seen.add(number)
    # A file that ends between two fields is still protobuf, and would run with the defaults.
    if not seen >= {2, 3}:
        raise ConfigError("it is cut off: the settings that follow its pieces are missing; download it again")
    trainer = messages[2]
    if (algorithm := _get(trainer, 3, 1)) not in _ALGORITHMS:
        raise ConfigError(f"its model type {algorithm} is none of Unigram, BPE, word and char")
    roles = {
        role: _text(_get(trainer, number, b""), role) or usual for role, (number, usual) in _ROLES.items()
    }
    model = ModelFile(
        pieces,
        _ALGORITHMS[algorithm],
        space_is_suffix=bool(_get(trainer, 24, 0)),
        byte_fallback=bool(_get(trainer, 35, 0)),
        unk_surface=_text(_get(trainer, 44, " \u2047 ".encode()), "the surface of unknown text"),
        roles=roles,
        normalizing=_normalizing(messages[3]),
        denormalizing=_normalizing(messages[5]),
    )
    _check(model)
    return model


def _get(message: _Message, number: int, default: _Value) -> _Value:
    if not isinstance(value := message.get(number, default), type(default)):
        raise ConfigError(f"it is damaged: the field {number} of a message has the wrong type")
    return value


def _text(data: bytes, name: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ConfigError(f"{name} is not UTF-8") from None


def _piece(message: _Message, id: int) -> Piece:
    text, score, kind = _get(message, 1, b""), _get(message, 2, bytes(4)), _get(message, 3, NORMAL)
    if not text or len(score) != 4 or not NORMAL <= kind <= BYTE:
        raise ConfigError(f"the piece {id} is empty or damaged")
    piece = Piece(_text(text, f"the piece {id}"), _FLOAT.unpack(score)[0], kind)
    if not math.isfinite(piece.score):
        raise ConfigError(f"the score of the piece {id} is {piece.score}")
    return piece


def _normalizing(message: _Message) -> Normalizing:
    if (charsmap := _get(message, 2, b"")) and not _is_whole(charsmap):
        raise ConfigError("it is damaged: the table of its normalizer is not whole; download it again")
    return Normalizing(charsmap, *(bool(_get(message, number, 1)) for number in (3, 4, 5)))


def _is_whole(charsmap: bytes) -> bool:
    """It holds a size, a double-array trie in blocks of 256 units, and the strings of its leaves."""
    size = int.from_bytes(charsmap[:4], "little")
    strings = charsmap[4 + size :]
    if not size or size % 1024 or not strings.endswith(b"\0"):
        return False
    units = np.frombuffer(charsmap, "<u4", size // 4, 4).astype(np.int64)
    is_leaf, offsets = units >> 31 == 1, (units >> 10) << ((units & 0x200) >> 6)
    children = np.arange(len(units)) ^ offsets
    is_inside = np.where(is_leaf, units & 0x7FFFFFFF < len(strings), children < len(units))
    if not is_inside.all() or is_leaf[0] or not offsets[0]:
        return False
    has_leaf = ~is_leaf & (units & 0x100 > 0)
    # Strings end with one zero each, and just one of them can be empty.
    return bool(is_leaf[children[has_leaf]].all()) and b"\0\0\0" not in strings


def _check(model: ModelFile) -> None:
    for text, count in Counter(piece.text for piece in model.pieces).most_common(1):
        if count > 1:
            raise ConfigError(f"the piece {text!r:.80} is listed {count} times")
    if (count := len(model.texts(UNKNOWN))) != 1:
        raise ConfigError(f"it has {count} unknown pieces, and needs exactly one")
    wanted = {f"<0x{byte:02X}>" for byte in range(256 if model.byte_fallback else 0)}
    if set(model.texts(BYTE)) != wanted:
        raise ConfigError(f"its byte pieces must be {len(wanted)}, with byte_fallback={model.byte_fallback}")
