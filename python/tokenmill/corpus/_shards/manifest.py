"""The stored description of a folder of shards. Later releases must go on reading each version."""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...errors import TokenmillError
from .._read.places import BadRecord

VERSION = 1
# For settings that version 1 has no place for. Other folders keep that, so earlier releases read them.
NEWEST_VERSION = 2

T = TypeVar("T")


class Chat(Struct, frozen=True):
    train_on: str
    # Of the templates, and the special tokens that they get as variables.
    template_sha256: str


class Settings(Struct, frozen=True, omit_defaults=True):
    """All that decides the shards' bytes, beside the tokenizer and the inputs."""

    format: str
    dtype: str
    eos_id: int | None
    split_special_tokens: bool
    field: str
    keep_case: bool
    shard_size: int
    seed: int
    add_special_tokens: bool = True
    # For shards of conversations.
    chat: Chat | None = None

    @property
    def version(self) -> int:
        return VERSION if self.add_special_tokens and self.chat is None else NEWEST_VERSION


class InputFile(Struct, frozen=True):
    # Relative to the deepest folder that holds all inputs, so that they can be moved.
    name: str
    format: str | None
    size: int | None


class Span(Struct):
    """The lines, or Parquet's rows, that a shard took from one input."""

    # A place in the manifest's `inputs`.
    input: int
    first_line: int
    lines: int = 0
    # Of the bytes that were read, after decompression.
    crc32: int = 0
    skipped: int = 0
    # The first of those skipped.
    bad: list[BadRecord] = []


class ShardFile(Struct, frozen=True):
    name: str
    size: int
    crc32: int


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
    return msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"


class _Versioned(Struct):
    version: int


def read(path: Path, type: type[T]) -> T | None:
    """None if there is no such file."""
    try:
        data = path.read_bytes()
        if (version := msgspec.json.decode(data, type=_Versioned).version) not in (VERSION, NEWEST_VERSION):
            raise TokenmillError(f"{path}: it has version {version}, which needs a newer tokenmill")
        return msgspec.json.decode(data, type=type)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TokenmillError(f"{path}: it is damaged, or not tokenmill's: {error}") from None
