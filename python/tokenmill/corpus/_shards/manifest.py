"""The stored description of a folder of shards. Later releases must go on reading each version."""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from ..._serialize import serialize
from ..._stored import held
from ...errors import TokenmillError
from .._read.places import BadRecord

VERSION = 3
# The hidden folder with the records of a run.
STATE = ".tokenmill"
# pyarrow and pandas take every file of a folder for Parquet, unless its name begins with `_` or a dot.
NAMES = _PLAIN, _PASSED_OVER = "manifest.json", "_manifest.json"

T = TypeVar("T")


@held
class Chat(Struct, frozen=True):
    train_on: str
    # Of the templates, and the special tokens that they get as variables.
    template_sha256: str


@held
class Settings(Struct, frozen=True, omit_defaults=True):
    """All that decides the shards' bytes, beside the tokenizer and the inputs."""

    format: str
    dtype: str
    eos_id: int | None
    split_special_tokens: bool
    field: str | tuple[str, ...]
    keep_case: bool
    shard_size: int
    seed: int
    add_special_tokens: bool = True
    # For shards of conversations.
    chat: Chat | None = None
    encoding: str | None = None
    id_field: str | None = None


@held
class InputFile(Struct, frozen=True):
    # Relative to the deepest folder that holds all inputs, so that they can be moved.
    name: str
    format: str | None
    size: int | None


@held
class Span(Struct):
    """The lines, or Parquet's rows, that a shard took from one input."""

    # A place in the manifest's `inputs`.
    input: int
    first_line: int
    lines: int = 0
    # Of the bytes that were read, after decompression; for a format that is parsed whole, of its documents.
    crc32: int = 0
    skipped: int = 0
    # The first of those skipped.
    bad: list[BadRecord] = []


@held
class ShardFile(Struct, frozen=True):
    name: str
    size: int
    crc32: int


@held
class Shard(Struct):
    name: str
    inputs: list[Span] = []
    documents: int = 0
    tokens: int = 0
    # Characters that became the unknown token, and that left no token.
    unknowns: int = 0
    dropped: int = 0
    # A shard without documents has none.
    files: list[ShardFile] = []

    def add(self, documents: int, tokens: int, unknowns: int, dropped: int) -> None:
        self.documents, self.tokens = self.documents + documents, self.tokens + tokens
        self.unknowns, self.dropped = self.unknowns + unknowns, self.dropped + dropped


@held
class Manifest(Struct, frozen=True):
    version: int
    tokenizer_sha256: str
    settings: Settings
    inputs: list[InputFile]
    # False until every rank has finished.
    complete: bool = False
    documents: int = 0
    tokens: int = 0
    unknowns: int = 0
    dropped: int = 0
    skipped: int = 0
    shards: list[Shard] = []
    # Whether a token stands between documents. From version 3.
    separated: bool | UnsetType = UNSET
    # What earlier releases' manifests know the same tokenizer by, if that is another hash.
    former_sha256s: tuple[str, ...] | UnsetType = UNSET

    @property
    def file_name(self) -> str:
        return _PASSED_OVER if self.settings.format == "parquet" else _PLAIN

    def with_shards(self, shards: list[Shard], complete: bool) -> "Manifest":
        return replace(
            self,
            complete=complete,
            documents=sum(shard.documents for shard in shards),
            tokens=sum(shard.tokens for shard in shards),
            unknowns=sum(shard.unknowns for shard in shards),
            dropped=sum(shard.dropped for shard in shards),
            skipped=sum(span.skipped for shard in shards for span in shard.inputs),
            shards=shards,
        )


def number_lines(shards: list[Shard]) -> None:
    """Counts lines from the start of each input. Whoever wrote a shard knew only those of its own piece."""
    next_line: dict[int, int] = {}
    for span in (span for shard in shards for span in shard.inputs):
        shift = next_line.get(span.input, 1) - span.first_line
        span.first_line += shift
        span.bad = [replace(record, line=record.line + shift) for record in span.bad]
        next_line[span.input] = span.first_line + span.lines


def dump(record: Struct) -> bytes:
    return msgspec.json.format(serialize(record), indent=1) + b"\n"


class _Versioned(Struct):
    version: int


def read_in(folder: Path) -> Manifest | None:
    return read(folder / _PASSED_OVER, Manifest) or read(folder / _PLAIN, Manifest)


def read(path: Path, type: type[T]) -> T | None:
    """None if there is no such file."""
    try:
        data = path.read_bytes()
        if (version := msgspec.json.decode(data, type=_Versioned).version) not in range(1, VERSION + 1):
            raise TokenmillError(f"{path}: it has version {version}, which needs a newer tokenmill")
        return msgspec.json.decode(data, type=type)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TokenmillError(f"{path}: it is damaged, or not tokenmill's: {error}") from None
