"""From the user's files, folders and globs to a list of inputs, and how each is to be read."""

import codecs
import errno
import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypedDict

from msgspec import Struct

from ..._rows.records import ANSWERS, ATTACHMENTS
from ...errors import TokenmillError
from .._messages import counted, log, some, storable
from . import compression, sheets
from .saved import without_bookkeeping

StrPath = str | os.PathLike[str]
Files = StrPath | Iterable[StrPath]

STDIN = "-"
DEFAULT_FIELD = "text"
# The fields that may go into a row with the one that is named.
BESIDE_FIELD = ("prompt", *ANSWERS, *ATTACHMENTS)
FORMATS_WITH_FIELDS = ("jsonl", "json", "parquet", "arrow", "csv", "tsv")
FORMATS = (*FORMATS_WITH_FIELDS, "text", "lines", "fasta", "fastq")
# Where a record of these begins cannot be told from the middle of a file.
READ_WHOLE = ("json", "arrow", "csv", "tsv", "fastq")
_FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "arrow"),
    **dict.fromkeys([".fastq", ".fq"], "fastq"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".txt", ".text", ".md"], "text"),
    **dict.fromkeys([".fasta", ".fa", ".faa", ".fna", ".ffn", ".fas"], "fasta"),
}
_OUTPUT_NAME = re.compile(r"manifest\.json|shard_\d{6}_\d{6}\..+")


class ReadingKeywords(TypedDict, total=False):
    field: str
    input_format: str | None
    keep_case: bool
    skip_bad: bool


class Reading(Struct, frozen=True):
    field: str = DEFAULT_FIELD
    input_format: str | None = None
    keep_case: bool = False
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.input_format not in (None, *FORMATS):
            raise TokenmillError(f"input_format is one of {', '.join(FORMATS)}, not {self.input_format!r}")


class Input(Struct, frozen=True):
    # Absolute, since a cluster's workers have other working folders.
    path: str
    # What messages call it.
    name: str
    # None for a pipe that nobody named the format of.
    format: str | None
    # None for a pipe.
    size: int | None
    is_compressed: bool = False
    # Then the text of each of its documents is a whole record, as JSON.
    has_records: bool = False

    @property
    def is_stream(self) -> bool:
        """Whether it can be read only from its start."""
        return self.size is None or self.is_compressed or self.format in READ_WHOLE


def find_inputs(files: Files, reading: Reading, output: Path | None = None) -> list[Input]:
    """The inputs in the order given. Folders and globs are sorted, and leave out our `output`."""
    inputs, input_format = [], reading.input_format
    for file in [files] if isinstance(files, str | os.PathLike) else files:
        if (given := os.fspath(file)) == STDIN:
            inputs.append(Input(STDIN, "standard input", input_format, None))
        else:
            found = [_describe(path, input_format) for path in _expand(given, input_format, output)]
            inputs += _without_side_tables(given, found, reading.field)
    if reading.field != DEFAULT_FIELD and not any(it.format in (None, *FORMATS_WITH_FIELDS) for it in inputs):
        raise TokenmillError(f"no input is JSON or a table, so none has the field {reading.field!r}")
    return inputs


def _without_side_tables(given: str, inputs: list[Input], field: str) -> list[Input]:
    """A sheet that lies among files of other formats, and lacks the field, is about them."""
    tables = [it for it in inputs if it.format in ("csv", "tsv") and it.size is not None]
    left_out = []
    for table in tables if len(tables) < len(inputs) else ():
        try:
            sheets.find_header(
                _head(table.path, table.name, sheets.HEAD_SIZE), table.name, table.format or "", field
            )
        except sheets.NoColumn:
            left_out.append(table)
    if names := [os.path.basename(it.name) for it in left_out]:
        log.warning(
            f"{given}: left out {counted(len(names), 'table')} with no column {field!r}: {some(names)}"
        )
    return [it for it in inputs if it not in left_out]


def _head(path: StrPath, name: str, size: int) -> bytes:
    with open(path, "rb") as file:
        try:
            return compression.decompressed(file).read(size).removeprefix(codecs.BOM_UTF8)
        except compression.Damaged as error:
            raise damaged(name, error) from None


def damaged(name: str, error: compression.Damaged) -> TokenmillError:
    return TokenmillError(f"{name}: its compression is damaged or cut short: {error}")


def _expand(given: str, input_format: str | None, output: Path | None) -> list[Path]:
    if os.path.exists(given) and not os.path.isdir(given):
        return [Path(given)]
    matches = [given] if os.path.exists(given) else glob.glob(given, recursive=True)
    if not matches:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), given)
    found = {path for match in matches for path in _walk(Path(match), ())}
    paths = without_bookkeeping(sorted(path for path in found if not _is_output(path, output)))
    kept = {path for path in paths if _belongs(path, input_format)}
    if left_out := [path.name for path in paths if path not in kept]:
        log.warning(f"{given}: left out {counted(len(left_out), 'file')} by extension: {some(left_out)}")
    if not kept:
        raise TokenmillError(f"{given}: it has no file of a known format; name one with --input-format")
    return sorted(kept)


def _is_output(path: Path, output: Path | None) -> bool:
    return bool(_OUTPUT_NAME.fullmatch(path.name)) and path.parent.resolve() == output


def _walk(path: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in ancestors:
        for child in path.iterdir():
            if not child.name.startswith("."):
                yield from _walk(child, (*ancestors, real))


def _belongs(path: Path, input_format: str | None) -> bool:
    return input_format is not None or _format_by_name(path) is not None


def _format_by_name(path: Path) -> str | None:
    name = path.stem if path.suffix.lower() in compression.SUFFIXES else path.name
    return _FORMAT_OF_SUFFIX.get(Path(name).suffix.lower())


def _describe(path: Path, input_format: str | None) -> Input:
    name, format, size = storable(str(path)), input_format or _format_by_name(path), path.stat().st_size
    if not path.is_file():
        return Input(os.path.abspath(path), name, format, None)
    if format is None:
        formats = ", ".join(FORMATS)
        raise TokenmillError(f"{name}: its extension names no format; give --input-format, one of {formats}")
    with open(path, "rb") as file:
        head = file.read(compression.HEAD_SIZE)
    is_compressed = compression.is_compressed(head)
    if path.suffix.lower() in compression.SUFFIXES and not is_compressed and format != "parquet":
        try:
            compression.check_unpacked(head)
        except compression.Damaged as error:
            raise damaged(name, error) from None
    may_be_array = input_format is None and format == "jsonl" and ".json" in map(str.lower, path.suffixes)
    if may_be_array and _head(path, name, compression.HEAD_SIZE).lstrip().startswith(b"["):
        format = "json"
    return Input(os.path.abspath(path), name, format, size, is_compressed)
