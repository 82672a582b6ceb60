"""Stands in for `tokenizers.decoders`."""

import functools
from collections.abc import Iterable
from typing import NoReturn

from .._config import schema
from .._core import Decoder as CoreDecoder
from .._engine.plan import plan_decoder
from .._serialize import serialize
from ._arguments import checked, written_in_python
from ._component import ComponentView, Setting
from ._stream import DecodeStream as DecodeStream
from ._text import Regex, to_pattern

_compile = functools.lru_cache(maxsize=16)(CoreDecoder)


class Decoder(ComponentView, section="decoder"):
    @staticmethod
    def custom(decoder: object) -> NoReturn:
        raise written_in_python("Decoder.custom")

    def decode(self, tokens: list[str]) -> str:
        return _compile(serialize(plan_decoder(self._config))).decode(tokens)


class ByteLevel(Decoder, of=schema.ByteLevel):
    def __init__(self, **state: object) -> None:
        """No option changes what it decodes."""
        self._config = schema.ByteLevel(add_prefix_space=True, trim_offsets=True)


class WordPiece(Decoder, of=schema.WordPieceDecoder):
    prefix = Setting[str]()
    cleanup = Setting[bool]()

    def __init__(self, prefix: str = "##", cleanup: bool = True) -> None:
        self._config = checked(schema.WordPieceDecoder, prefix, cleanup)


class Metaspace(Decoder, of=schema.Metaspace):
    replacement = Setting[str]()
    prepend_scheme = Setting[str]()
    split = Setting[bool]()

    def __init__(self, replacement: str = "▁", prepend_scheme: str = "always", split: bool = True) -> None:
        self._config = checked(schema.Metaspace, replacement, prepend_scheme, split)


class BPEDecoder(Decoder, of=schema.BPEDecoder):
    suffix = Setting[str]()

    def __init__(self, suffix: str = "</w>") -> None:
        self._config = checked(schema.BPEDecoder, suffix)


class CTC(Decoder, of=schema.CTC):
    pad_token = Setting[str]()
    word_delimiter_token = Setting[str]()
    cleanup = Setting[bool]()

    def __init__(
        self, pad_token: str = "<pad>", word_delimiter_token: str = "|", cleanup: bool = True
    ) -> None:
        self._config = checked(schema.CTC, pad_token, word_delimiter_token, cleanup)


class ByteFallback(Decoder, of=schema.ByteFallback): ...


class Fuse(Decoder, of=schema.Fuse): ...


class Strip(Decoder, of=schema.StripDecoder):
    content = Setting[str]()
    start = Setting[int]()
    stop = Setting[int]()

    def __init__(self, content: str = " ", left: int = 0, right: int = 0) -> None:
        self._config = checked(schema.StripDecoder, content, left, right)


class Replace(Decoder, of=schema.Replace):
    def __init__(self, pattern: str | Regex, content: str) -> None:
        self._config = checked(schema.Replace, to_pattern(pattern), content)


class Sequence(Decoder, of=schema.Decoders):
    """Unlike the other sequences, the reference's copies its members and does not show them."""

    def __init__(self, decoders: Iterable[Decoder]) -> None:
        self._config = schema.Decoders([self._adopt(decoder)._config for decoder in decoders])
