"""As much of the protobuf wire format as a SentencePiece model needs."""

from collections.abc import Iterator

from ..errors import ConfigError

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """The number and value of each field of a message."""
    at = 0
    while at < len(data):
        start = at
        key, at = _varint(data, at)
        kind = key & 7
        if key < 8:
            raise ConfigError(f"it is damaged: a field has the number 0, at byte {start} of a message")
        if kind == _VARINT:
            value, at = _varint(data, at)
            yield key >> 3, value
            continue
        size, at = _varint(data, at) if kind == _BYTES else (_FIXED_SIZES.get(kind, -1), at)
        if size < 0:
            raise ConfigError(f"it is damaged: no field can start as the one at byte {start} of a message")
        if at + size > len(data):
            raise ConfigError("it is cut off or damaged: a field is longer than the rest of its message")
        yield key >> 3, data[at : at + size]
        at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ConfigError("it is cut off or damaged: a number does not end")
