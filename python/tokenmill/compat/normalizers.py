"""Stands in for `tokenizers.normalizers`."""

import base64
from collections.abc import Iterable
from typing import NoReturn

from .._config import schema
from .._core import Splitter
from .._engine.options import choice
from ._arguments import checked, written_in_python
from ._component import ComponentView, SequenceView, Setting
from ._text import NormalizedString, Regex, hidden_pattern, splitter, to_pattern


class Normalizer(ComponentView, section="normalizer"):
    _kept: tuple[object, Splitter] | None = None

    @staticmethod
    def custom(normalizer: object) -> NoReturn:
        raise written_in_python("Normalizer.custom")

    def normalize(self, normalized: NormalizedString) -> None:
        normalized.normalized = self.normalize_str(normalized.normalized)

    def normalize_str(self, sequence: str) -> str:
        config, kept = self._described(), self._kept
        if kept is None or kept[0] != config:
            kept = self._kept = config, splitter(config)
        return kept[1].normalize(sequence)


class _WrittenBertNormalizer(schema.Component, frozen=True, tag="BertNormalizer"):
    """The fields in the reference's order, so that saved files are the same bytes."""

    clean_text: bool
    handle_chinese_chars: bool
    strip_accents: bool | None
    lowercase: bool


class BertNormalizer(Normalizer, of=schema.BertNormalizer):
    clean_text = Setting[bool]()
    handle_chinese_chars = Setting[bool]()
    strip_accents = Setting[bool | None]()
    lowercase = Setting[bool]()

    def __init__(
        self,
        clean_text: bool = True,
        handle_chinese_chars: bool = True,
        strip_accents: bool | None = None,
        lowercase: bool = True,
    ) -> None:
        self._config = checked(
            schema.BertNormalizer,
            clean_text,
            handle_chinese_chars,
            lowercase=lowercase,
            strip_accents=strip_accents,
        )

    def _canonical(self) -> _WrittenBertNormalizer:
        return _WrittenBertNormalizer(
            self.clean_text, self.handle_chinese_chars, self.strip_accents, self.lowercase
        )


class NFC(Normalizer, of=schema.NFC): ...


class NFD(Normalizer, of=schema.NFD): ...


class NFKC(Normalizer, of=schema.NFKC): ...


class NFKD(Normalizer, of=schema.NFKD): ...


class Lowercase(Normalizer, of=schema.Lowercase): ...


class StripAccents(Normalizer, of=schema.StripAccents): ...


class Nmt(Normalizer, of=schema.Nmt): ...


class ByteLevel(Normalizer, of=schema.ByteLevelNormalizer): ...


class Strip(Normalizer, of=schema.Strip):
    left = Setting[bool]("strip_left")
    right = Setting[bool]("strip_right")

    def __init__(self, left: bool = True, right: bool = True) -> None:
        self._config = checked(schema.Strip, left, right)


class Prepend(Normalizer, of=schema.Prepend):
    prepend = Setting[str]()

    def __init__(self, prepend: str = "▁") -> None:
        self._config = checked(schema.Prepend, prepend)


class Replace(Normalizer, of=schema.Replace):
    pattern = hidden_pattern
    content = Setting[str]()

    def __init__(self, pattern: str | Regex, content: str) -> None:
        self._config = checked(schema.Replace, to_pattern(pattern), content)


class Precompiled(Normalizer, of=schema.Precompiled):
    def __init__(self, precompiled_charsmap: bytes) -> None:
        self._config = schema.Precompiled(base64.b64encode(bytes(iter(precompiled_charsmap))).decode())
        # A damaged map is refused here, and not on first use.
        self.normalize_str("")


class Sequence(SequenceView, Normalizer, of=schema.Normalizers):
    def __init__(self, normalizers: Iterable[Normalizer]) -> None:
        self._gather(normalizers)

    def __len__(self) -> int:
        return len(self._members)


NORMALIZERS: dict[str, type[Normalizer]] = {"nfc": NFC, "nfd": NFD, "nfkc": NFKC, "nfkd": NFKD}


def unicode_normalizer_from_str(normalizer: str) -> Normalizer:
    return NORMALIZERS[choice("normalizer", normalizer, *NORMALIZERS)]()
