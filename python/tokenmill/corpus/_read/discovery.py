"""From the user's files, folders, globs and URLs to a list of inputs."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath

from msgspec.structs import replace

from ...errors import TokenmillError
from .._messages import counted, log, some, storable
from . import compression, sheets, storage
from .bookkeeping import without_bookkeeping
from .contents import WORKBOOK, check_stored, content_of, reading_faults
from .inputs import (
    COLUMNS,
    DEFAULT_FIELD,
    FORMATS,
    FORMATS_WITH_FIELDS,
    SHEETS,
    STDIN,
    Files,
    Input,
    Reading,
)

_FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".a3m": "a3m",
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "arrow"),
    **dict.fromkeys([".fastq", ".fq"], "fastq"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".txt", ".text", ".md"], "text"),
    **dict.fromkeys([".fasta", ".fa", ".faa", ".fna", ".ffn", ".fas"], "fasta"),
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_OUTPUT_NAME = re.compile(r"_?manifest\.json|shard_\d{6}_\d{6}\..+")
_NOTE = re.compile(
    r"read_?me([-_.].+)?|licen[cs]e|(?-i:LICEN[CS]E)[-_.].+|copying|notice|citation|changelog|contributing"
    r"|code_of_conduct|terms_of_use|data_?(set)?_?(card|sheet)|(md5|sha\d+|check)sums?",
    re.IGNORECASE,
)
_REQUESTS_AT_ONCE = 16


def find_inputs(files: Files, reading: Reading, output: Path | None = None) -> list[Input]:
    """The inputs in the order given. Folders and globs are sorted, and leave out our `output`."""
    inputs = []
    named = [os.fspath(it) for it in ([files] if isinstance(files, str | os.PathLike) else files)]
    for given in named:
        if given == STDIN:
            inputs.append(
                Input(STDIN, "standard input", reading.input_format, None, reading.fields, reading.codec)
            )
            continue
        paths = _expand(given, reading.input_format, output)
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            found = list(
                (pool.map if storage.is_url(given) else map)(_describe, paths, [reading] * len(paths))
            )
        inputs += _without_side_tables(given, found)
    if len(named) > 1 and reading.input_format != "text":
        _refuse_notes(inputs)
    formats = {input.format for input in inputs}
    if reading.fields != (DEFAULT_FIELD,) and formats.isdisjoint([None, *FORMATS_WITH_FIELDS]):
        raise TokenmillError(f"no input is JSON or a table, so none has the field {some([*reading.fields])}")
    if reading.codec and formats and formats.issubset(COLUMNS):
        raise TokenmillError("Parquet and Arrow hold UTF-8, so they take no encoding")
    return inputs


def _without_side_tables(given: str, inputs: list[Input]) -> list[Input]:
    """A sheet that lies among files of other formats, and lacks the field, is about them."""
    tables = [it for it in inputs if it.format in SHEETS and it.size is not None]
    left_out = []
    for table in tables if len(tables) < len(inputs) else ():
        with storage.open_stored(table.path, sheets.HEAD_SIZE) as file, reading_faults(table):
            if not sheets.has_column(content_of(file, table), table):
                left_out.append(table)
    if names := [os.path.basename(it.name) for it in left_out]:
        tell = f"left out {counted(len(names), 'table')} with no column {left_out[0].wanted}"
        log.warning(f"{storage.label(given)}: {tell}: {some(names)}")
    return [it for it in inputs if it not in left_out]


def _expand(given: str, input_format: str | None, output: Path | None) -> list[str]:
    if (found := storage.files_in(given)) is None:
        return [given if storage.is_url(given) else str(Path(given))]
    paths = without_bookkeeping([path for path in found if not _is_output(path, output)])
    kept = _without_notes([path for path in paths if input_format or _format_by_name(path)])
    left_out, name = [_name(path).name for path in sorted({*paths} - {*kept})], storage.label(given)
    if not kept:
        if workbooks := [it for it in left_out if it.lower().endswith(_WORKBOOKS)]:
            raise TokenmillError(f"{name}: {workbooks[0]}: {WORKBOOK}")
        raise TokenmillError(f"{name}: it has no file of a known format; name one with --input-format")
    if left_out:
        log.warning(f"{name}: left out {counted(len(left_out), 'file')} by name: {some(left_out)}")
    return kept


def _without_notes(paths: list[str]) -> list[str]:
    """A README or a licence is about the data beside it, unless that is Markdown too."""
    data = [path for path in paths if not _is_note(_name(path))]
    return paths if all(_name(path).suffix.lower() == ".md" for path in data) and data else data


def _refuse_notes(inputs: list[Input]) -> None:
    """A shell's `data/*` names a README just as a user who wants it does."""
    names = [_name(it.path) for it in inputs]
    folders = {up for it in names if it.suffix.lower() != ".md" and not _is_note(it) for up in it.parents}
    for note, name in zip(inputs, names, strict=True):
        if _is_note(name) and name.parent in folders:
            raise TokenmillError(
                f"{note.name}: it describes the data beside it; to leave it out, give the folder or quote "
                "the glob, and to read it, rename it or give --input-format text"
            )


def _is_note(name: PurePath) -> bool:
    return name.suffix.lower() in ("", ".md", ".txt", ".rst", ".cff") and bool(_NOTE.fullmatch(name.stem))


def _is_output(path: str, output: Path | None) -> bool:
    return bool(_OUTPUT_NAME.fullmatch(_name(path).name)) and Path(path).parent.resolve() == output


def _name(path: str) -> PurePath:
    return PurePath(storage.label(path))


def _format_by_name(path: str) -> str | None:
    name = _name(path)
    name = PurePath(name.stem) if name.suffix.lower() in compression.SUFFIXES else name
    return _FORMAT_OF_SUFFIX.get(name.suffix.lower())


def _describe(path: str, reading: Reading) -> Input:
    name, format = storable(storage.label(path)), reading.input_format or _format_by_name(path)
    where, codec = path if storage.is_url(path) else os.path.abspath(path), reading.codec
    input = Input(
        where, name, format, storage.size_of(path), reading.fields, None if format in COLUMNS else codec
    )
    if input.size is None:
        return input
    suffixes = [suffix.lower() for suffix in _name(path).suffixes] or [""]
    if suffixes[-1] in _WORKBOOKS and not reading.input_format:
        raise TokenmillError(f"{name}: {WORKBOOK}")
    if format is None:
        formats = ", ".join(FORMATS)
        raise TokenmillError(f"{name}: its extension names no format; give --input-format, one of {formats}")
    with storage.open_stored(path, 1 << 16) as file, reading_faults(input):
        check_stored(head := file.peek(compression.HEAD_SIZE)[: compression.HEAD_SIZE], input)
        is_compressed = compression.is_compressed(head)
        if suffixes[-1] in compression.SUFFIXES and not is_compressed and format != "parquet":
            compression.check_unpacked(head)
        may_be_array = reading.input_format is None and format == "jsonl" and ".json" in suffixes
        if may_be_array and re.match(rb"(\xef\xbb\xbf)?\s*\[", content_of(file, input).peek()):
            format = "json"
    return replace(input, format=format, is_compressed=is_compressed)
