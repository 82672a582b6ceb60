"""An input, and how it is to be read."""

import codecs
import io
import os
from collections.abc import Collection, Iterable, Sequence
from typing import TypedDict

from msgspec import Struct

from ..._rows.records import ANSWERS, ATTACHMENTS
from ...errors import TokenmillError
from .._messages import some

StrPath = str | os.PathLike[str]
Files = StrPath | Iterable[StrPath]

STDIN = "-"
DEFAULT_FIELD, DEFAULT_ID_FIELD = "text", "id"
# The fields that may go into a row with the one that is named.
BESIDE_FIELD = ("prompt", *ANSWERS, *ATTACHMENTS)
COLUMNS, SHEETS = ("parquet", "arrow"), ("csv", "tsv", "quoted-tsv", "unquoted-tsv")
SEQUENCES = ("fasta", "a3m", "fastq")
FORMATS_WITH_FIELDS = ("jsonl", "json", *COLUMNS, *SHEETS)
FORMATS = (*FORMATS_WITH_FIELDS, "text", "lines", *SEQUENCES)
# Where a record of these begins cannot be told from the middle of a file.
READ_WHOLE = ("json", "arrow", *SHEETS, "fastq")


class ReadingKeywords(TypedDict, total=False):
    field: str | Sequence[str]
    input_format: str | None
    encoding: str | None
    keep_case: bool
    skip_bad: bool


class Reading(Struct, frozen=True):
    field: str | Sequence[str] = DEFAULT_FIELD
    input_format: str | None = None
    encoding: str | None = None
    keep_case: bool = False
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.input_format not in (None, *FORMATS):
            raise TokenmillError(f"input_format is one of {', '.join(FORMATS)}, not {self.input_format!r}")
        if not (isinstance(self.field, Sequence) and self.fields and {*map(type, self.fields)} == {str}):
            raise TokenmillError(f"field is a name or a list of names, not {self.field!r:.80}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise TokenmillError(f"encoding is a codec such as cp1252, not {self.encoding!r:.80}") from None

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([str(self.field)] if isinstance(self.field, str) else self.field))

    @property
    def codec(self) -> str | None:
        """Its one name, or None for UTF-8."""
        name = codecs.lookup(self.encoding or "utf-8").name
        return None if name in ("utf-8", "utf-8-sig") else name


class Input(Struct, frozen=True):
    # A URL, or absolute, since a cluster's workers have other working folders.
    path: str
    # What messages call it.
    name: str
    # None for a pipe that nobody named the format of.
    format: str | None
    # None for a pipe.
    size: int | None
    # Its documents are in the first of these that it has.
    fields: tuple[str, ...]
    codec: str | None
    is_compressed: bool = False
    # With this, each document is a whole record, which has its field under this name too.
    record_field: str | None = None
    # With this, documents have ids. One that the user named must be there.
    id_field: str | None = None
    needs_id: bool = False

    @property
    def is_stream(self) -> bool:
        """Whether it can be read only from its start."""
        return self.size is None or self.is_compressed or bool(self.codec) or self.format in READ_WHOLE

    @property
    def wanted(self) -> str:
        return " or ".join(map(repr, self.fields))

    def field_among(self, names: Collection[str]) -> str | None:
        return next((field for field in self.fields if field in names), None)

    def check_id(self, is_there: bool, names: Iterable[str]) -> None:
        if self.needs_id and not is_there:
            choices = f"choose with --id-field from {some(list(names))}"
            raise TokenmillError(f"{self.name}: it has no field {self.id_field!r}; {choices}")
