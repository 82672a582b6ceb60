"""Stands in for `tokenizers.pre_tokenizers`."""

from collections.abc import Iterable
from typing import NoReturn

from .._config import schema
from .._config.alphabets import BYTE_ALPHABET
from .._engine.options import choice
from ._arguments import checked, typed, written_in_python
from ._component import ComponentView, SequenceView, Setting
from ._text import (
    PreTokenizedString,
    Regex,
    Span,
    SplitDelimiterBehavior,
    hidden_pattern,
    in_characters,
    splitter,
    to_pattern,
)


def _behavior(name: str) -> str:
    choice("behavior", typed("behavior", name, str), *(it.value for it in SplitDelimiterBehavior))
    return name.title().replace("_", "")


class _Behavior(Setting[str]):
    def read(self, stored: str) -> str:
        # The reference leaves the underscores out here.
        return stored.lower()

    def write(self, value: str) -> str:
        return _behavior(value)


class PreTokenizer(ComponentView, section="pre_tokenizer"):
    @staticmethod
    def custom(pretok: object) -> NoReturn:
        raise written_in_python("PreTokenizer.custom")

    def pre_tokenize(self, pretok: PreTokenizedString) -> None:
        pretok._applied.append(self._described())

    def pre_tokenize_str(self, s: str) -> list[tuple[str, Span]]:
        config = self._described()
        if s == "" and not any(schema.flatten(config)):
            return [("", (0, 0))]
        return in_characters(s, splitter(pre_tokenizer=config).words(s))


class ByteLevel(PreTokenizer, of=schema.ByteLevel):
    add_prefix_space = Setting[bool]()
    trim_offsets = Setting[bool]()
    use_regex = Setting[bool]()

    def __init__(
        self,
        add_prefix_space: bool = True,
        trim_offsets: bool = True,
        use_regex: bool = True,
        **state: object,
    ) -> None:
        """Takes the rest of its own JSON too, so that `ByteLevel(**json.loads(state))` works."""
        self._config = checked(schema.ByteLevel, add_prefix_space, trim_offsets, use_regex)

    @staticmethod
    def alphabet() -> list[str]:
        return list(BYTE_ALPHABET)


class Metaspace(PreTokenizer, of=schema.Metaspace):
    replacement = Setting[str]()
    prepend_scheme = Setting[str]()
    split = Setting[bool]()

    def __init__(self, replacement: str = "▁", prepend_scheme: str = "always", split: bool = True) -> None:
        self._config = checked(schema.Metaspace, replacement, prepend_scheme, split)


class Whitespace(PreTokenizer, of=schema.Whitespace): ...


class WhitespaceSplit(PreTokenizer, of=schema.WhitespaceSplit): ...


class BertPreTokenizer(PreTokenizer, of=schema.BertPreTokenizer): ...


class UnicodeScripts(PreTokenizer, of=schema.UnicodeScripts): ...


class Split(PreTokenizer, of=schema.Split):
    pattern = hidden_pattern
    behavior = _Behavior()
    invert = Setting[bool]()

    def __init__(self, pattern: str | Regex, behavior: str, invert: bool = False) -> None:
        self._config = checked(schema.Split, to_pattern(pattern), _behavior(behavior), invert)


class Punctuation(PreTokenizer, of=schema.Punctuation):
    behavior = _Behavior()

    def __init__(self, behavior: str = "isolated") -> None:
        self._config = checked(schema.Punctuation, _behavior(behavior))


class Digits(PreTokenizer, of=schema.Digits):
    individual_digits = Setting[bool]()

    def __init__(self, individual_digits: bool = False) -> None:
        self._config = checked(schema.Digits, individual_digits)


class CharDelimiterSplit(PreTokenizer, of=schema.CharDelimiterSplit):
    delimiter = Setting[str]()

    def __init__(self, delimiter: str) -> None:
        self._config = checked(schema.CharDelimiterSplit, delimiter)


class FixedLength(PreTokenizer, of=schema.FixedLength):
    length = Setting[int]()

    def __init__(self, length: int = 5) -> None:
        self._config = checked(schema.FixedLength, length)


class Sequence(SequenceView, PreTokenizer, of=schema.PreTokenizers):
    def __init__(self, pre_tokenizers: Iterable[PreTokenizer]) -> None:
        self._gather(pre_tokenizers)
