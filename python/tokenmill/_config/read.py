"""Bytes to a document, with the true cause if they are no tokenizer.json."""

import codecs
import re
from typing import Any

import msgspec
from msgspec import Raw

from ..errors import ConfigError
from .document import Document, Json

MAX_BYTES = 256 << 20
MAX_DEPTH = 64
_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_DEPTH}"
_LONGEST_TITLE = 1000


def read(data: bytes) -> Document:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    repairs: list[str] = []
    start = _find_start(data, repairs)
    try:
        root = _decode(memoryview(data)[start:])
    except RecursionError:
        raise ConfigError(_TOO_DEEP) from None
    except (msgspec.MsgspecError, UnicodeError) as error:
        check_utf8(data)
        raise ConfigError(_describe(error, data, start)) from None
    _check_depth(root)
    return Document(root, repairs)


def check_utf8(data: bytes) -> None:
    if b"\0" in data[:2]:
        raise ConfigError("it is UTF-16 or binary; save it as UTF-8")
    try:
        data.decode()
    except UnicodeDecodeError as error:
        if error.reason != "unexpected end of data":
            advice = "save it as UTF-8, or unpack it if it is compressed"
            raise ConfigError(f"it is not UTF-8 at byte {error.start}; {advice}") from None


def check_download(data: bytes) -> None:
    """Refuses what a failed download leaves in the place of a JSON file."""
    head = data[:_LONGEST_TITLE].removeprefix(codecs.BOM_UTF8)
    if head.startswith(b"version https://git-lfs"):
        raise ConfigError("it is a Git LFS pointer and not the file itself; run `git lfs pull`")
    if head.lstrip().startswith(b"<") and any(tag in head.lower() for tag in (b"<html", b"<!doctype")):
        raise ConfigError("it is an HTML page; download the raw file and not the page that shows it")
    if not head.strip() and not data.removeprefix(codecs.BOM_UTF8).strip():
        raise ConfigError("it is empty; download or save it again")


def _find_start(data: bytes, repairs: list[str]) -> int:
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    if start:
        repairs.append("skipped a byte-order mark")
    head = data[start : start + _LONGEST_TITLE]
    title, brace, _ = head.partition(b"{")
    check_download(data)
    if head.startswith(b"#version"):
        raise ConfigError("it is a merges.txt; load the vocab.json beside it, or their folder")
    stands_above = title.rstrip(b" \t").endswith((b"\n", b"\r"))
    if brace and title.strip(b"[ \t\r\n") and stands_above and b"\0" not in title:
        repairs.append("skipped a title above the JSON")
        start += len(title)
    return start


def _decode(data: memoryview) -> Json:
    # One level at a time would read past the tables twice.
    root: Json = msgspec.json.decode(
        data, type=dict[str, dict[str, Raw] | list[Any] | str | float | int | bool | None]
    )
    if not isinstance(root.get("model"), dict):
        raise ConfigError(_describe_other_file(root))
    for name, section in root.items():
        tables = ("vocab", "merges") if name == "model" else ()
        if isinstance(section, dict):
            section.update(
                {key: msgspec.json.decode(raw) for key, raw in section.items() if key not in tables}
            )
    return root


def _check_depth(root: Json) -> None:
    level: list[Json | list[object]] = [root]
    for _ in range(MAX_DEPTH):
        values = (node.values() if isinstance(node, dict) else node for node in level)
        level = [value for group in values for value in group if isinstance(value, (dict, list))]
        if not level:
            return
    raise ConfigError(_TOO_DEEP)


_KERAS = "it is a Keras tokenizer, which only keras.preprocessing.text.tokenizer_from_json reads"


def _describe_other_file(sections: Json) -> str:
    if sections and all(type(value) is int for value in sections.values()):
        return "it is a bare vocab.json; give tokenmill.load the folder that has its config"
    if {"class_name", "config"} <= sections.keys():
        return _KERAS
    if sections.keys() & {"tokenizer_class", "added_tokens_decoder", "model_max_length", "chat_template"}:
        return "it is a tokenizer_config.json; load the folder that it is in"
    return 'it has no "model" object, so it is not a tokenizer.json'


def _describe(error: Exception, data: bytes, start: int) -> str:
    if isinstance(error, msgspec.ValidationError):
        if b"class_name" in data[:_LONGEST_TITLE]:
            return _KERAS
        return f"it is not a tokenizer.json: {error}"
    if "truncated" in str(error):
        return f"it is cut off after {len(data)} bytes; download it again"
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(error))
    if not found:
        return f"it is not valid JSON: {error}"
    at = start + int(found[2])
    line, column = data.count(b"\n", 0, at) + 1, at - data.rfind(b"\n", 0, at)
    return f"it is not valid JSON: {found[1]} at line {line}, column {column}"
