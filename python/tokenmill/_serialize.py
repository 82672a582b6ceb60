"""Writes values that can be large, so that a lack of memory is a MemoryError."""

import msgspec

_JSON = msgspec.json.Encoder()
SORTED_JSON = msgspec.json.Encoder(order="deterministic")
MSGPACK = msgspec.msgpack.Encoder()


def serialize(value: object, encoder: msgspec.json.Encoder | msgspec.msgpack.Encoder = _JSON) -> bytes:
    # In msgspec 0.23, `encode` crashes the process if its own buffer cannot grow.
    buffer = bytearray()
    encoder.encode_into(value, buffer)
    return bytes(buffer)
