"""Format 1.0. A field has a default here only if the reference has one when it reads a file."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Raw, UnsetType

from .rules import Rules

LARGEST_ID = 2**32 - 1
Id = Annotated[int, Meta(ge=0, le=LARGEST_ID)]
Size = Annotated[int, Meta(ge=0)]
Char = Annotated[str, Meta(min_length=1, max_length=1)]
Direction = Literal["Left", "Right"]
Behavior = Literal["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
_ONE_KEY = Meta(min_length=1, max_length=1)
Pattern = Annotated[dict[Literal["String", "Regex"], str], _ONE_KEY]


class Record(msgspec.Struct, frozen=True):
    pass


class Component(Record, frozen=True, tag_field="type", tag=True):
    pass


# These serve in several places.


class ByteLevel(Component, frozen=True):
    add_prefix_space: bool
    trim_offsets: bool
    use_regex: bool = True


class Metaspace(Component, frozen=True):
    replacement: Char
    prepend_scheme: Literal["always", "first", "never"] = "always"
    split: bool | None = True


class Replace(Component, frozen=True):
    pattern: Pattern
    content: str


# Normalizers


class BertNormalizer(Component, frozen=True):
    clean_text: bool
    handle_chinese_chars: bool
    lowercase: bool
    strip_accents: bool | None = None


class NFC(Component, frozen=True): ...


class NFD(Component, frozen=True): ...


class NFKC(Component, frozen=True): ...


class NFKD(Component, frozen=True): ...


class Lowercase(Component, frozen=True): ...


class StripAccents(Component, frozen=True): ...


class Nmt(Component, frozen=True): ...


class ByteLevelNormalizer(Component, frozen=True, tag="ByteLevel"): ...


class Strip(Component, frozen=True):
    strip_left: bool
    strip_right: bool


class Prepend(Component, frozen=True):
    prepend: str


class Precompiled(Component, frozen=True):
    precompiled_charsmap: str


class Normalizers(Component, frozen=True, tag="Sequence"):
    normalizers: "list[Normalizer]"


Normalizer = (
    BertNormalizer | NFC | NFD | NFKC | NFKD | Lowercase | StripAccents | Nmt | ByteLevelNormalizer
    | Strip | Prepend | Replace | Precompiled | Normalizers
)  # fmt: skip


# Pre-tokenizers


class Whitespace(Component, frozen=True): ...


class WhitespaceSplit(Component, frozen=True): ...


class BertPreTokenizer(Component, frozen=True): ...


class UnicodeScripts(Component, frozen=True): ...


class Split(Component, frozen=True):
    pattern: Pattern
    behavior: Behavior
    invert: bool


class Punctuation(Component, frozen=True):
    behavior: Behavior = "Isolated"


class Digits(Component, frozen=True):
    individual_digits: bool


class CharDelimiterSplit(Component, frozen=True):
    delimiter: Char


class FixedLength(Component, frozen=True):
    length: Size = 5


class PreTokenizers(Component, frozen=True, tag="Sequence"):
    pretokenizers: "list[PreTokenizer]"


PreTokenizer = (
    ByteLevel | Metaspace | Whitespace | WhitespaceSplit | BertPreTokenizer | UnicodeScripts | Split
    | Punctuation | Digits | CharDelimiterSplit | FixedLength | PreTokenizers
)  # fmt: skip


# Models. Their tables stay JSON, for the core to read: Python objects would cost ten times as much,
# and Python's floats would change Unigram's scores.


class BPE(Component, frozen=True, kw_only=True):
    dropout: Annotated[float, Meta(ge=0, le=1)] | None = None
    unk_token: str | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool | None = False
    byte_fallback: bool | None = False
    ignore_merges: bool | None = False
    vocab: Raw
    merges: Raw

    def pairs(self) -> list[tuple[str, str]]:
        """The merges by rank, however they are spelled."""
        stated = msgspec.json.decode(self.merges, type=list[str | tuple[str, str]])
        return [
            merge.partition(" ")[::2] if isinstance(merge, str) else merge
            for merge in stated
            if not (isinstance(merge, str) and merge.startswith("#version"))
        ]


class WordLevel(Component, frozen=True):
    vocab: Raw
    unk_token: str


class WordPiece(Component, frozen=True):
    unk_token: str
    continuing_subword_prefix: str
    max_input_chars_per_word: Size
    vocab: Raw


class Unigram(Component, frozen=True, kw_only=True):
    unk_id: Size | None = None
    vocab: Raw
    byte_fallback: bool = False


Model = BPE | WordLevel | WordPiece | Unigram


# Post-processors


class BertProcessing(Component, frozen=True):
    sep: tuple[str, Id]
    cls: tuple[str, Id]


class RobertaProcessing(Component, frozen=True):
    sep: tuple[str, Id]
    cls: tuple[str, Id]
    trim_offsets: bool
    add_prefix_space: bool


class Piece(Record, frozen=True):
    id: str
    type_id: Id


class SpecialToken(Record, frozen=True):
    id: str
    ids: list[Id]
    tokens: list[str]


Template = list[Annotated[dict[Literal["Sequence", "SpecialToken"], Piece], _ONE_KEY]]


class TemplateProcessing(Component, frozen=True):
    single: Template
    pair: Template
    special_tokens: dict[str, SpecialToken]


class Processors(Component, frozen=True, tag="Sequence"):
    processors: "list[Processor]"


Processor = BertProcessing | RobertaProcessing | ByteLevel | TemplateProcessing | Processors


# Decoders


class BPEDecoder(Component, frozen=True):
    suffix: str


class WordPieceDecoder(Component, frozen=True, tag="WordPiece"):
    prefix: str
    cleanup: bool


class CTC(Component, frozen=True):
    pad_token: str
    word_delimiter_token: str
    cleanup: bool


class ByteFallback(Component, frozen=True): ...


class Fuse(Component, frozen=True): ...


class StripDecoder(Component, frozen=True, tag="Strip"):
    content: Char
    start: Size
    stop: Size


class Decoders(Component, frozen=True, tag="Sequence"):
    decoders: "list[Decoder]"


Decoder = (
    BPEDecoder | ByteLevel | WordPieceDecoder | Metaspace | CTC | ByteFallback | Fuse | StripDecoder
    | Replace | Decoders
)  # fmt: skip


# The file


class AddedToken(Record, frozen=True):
    id: Id
    content: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool


class Truncation(Record, frozen=True, kw_only=True):
    direction: Direction = "Right"
    max_length: Size
    strategy: Literal["LongestFirst", "OnlyFirst", "OnlySecond"]
    stride: Size


class Padding(Record, frozen=True, kw_only=True):
    strategy: Literal["BatchLongest"] | Annotated[dict[Literal["Fixed"], Size], _ONE_KEY]
    direction: Direction
    pad_to_multiple_of: Size | None = None
    pad_id: Id
    pad_type_id: Id
    pad_token: str

    @property
    def length(self) -> int | None:
        return None if isinstance(self.strategy, str) else self.strategy["Fixed"]


class Config(Record, frozen=True, kw_only=True):
    version: Literal["1.0"] = "1.0"
    truncation: Truncation | None = None
    padding: Padding | None = None
    added_tokens: list[AddedToken] = msgspec.field(default_factory=list)
    normalizer: Normalizer | None = None
    pre_tokenizer: PreTokenizer | None = None
    post_processor: Processor | None = None
    decoder: Decoder | None = None
    model: Model
    rules: Rules | UnsetType = msgspec.field(default=UNSET, name="tokenmill")


def flatten(component: Component | None) -> Iterator[Any]:
    """The components inside any nest of sequences, in order."""
    if isinstance(component, Normalizers | PreTokenizers | Processors | Decoders):
        (members,) = msgspec.structs.astuple(component)
        for member in members:
            yield from flatten(member)
    elif component is not None:
        yield component
