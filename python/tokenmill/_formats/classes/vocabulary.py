"""Reads a vocab.txt, or a vocab.json with its merges.txt, as a class does."""

import codecs
import os
import re
import warnings

import msgspec

from ..._config import schema as s
from ..._config.read import check_download
from ..._files import read_file
from ...errors import ConfigError
from ..choice import merges_for
from ..converted import raw
from ..settings import MODEL_CONFIG
from . import esm, letters
from .building import Building

# Rust's idea of it, without the separators U+001C to U+001F.
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_MERGE = re.compile("[^ ]+ [^ ]+").fullmatch
# Whole files fall short of what the others state too, by padding and by reserved tokens.
_SHARE_OF_A_WHOLE_FILE, _USUAL_SHORTFALL = 0.9, 1024


def build(building: Building, path: str) -> s.Config:
    """The other files lie beside `path`."""
    data = read_file(path)
    if building.kind.reads == "letters":
        return letters.build(building, _table(data, building.values["target_lang"]))
    if building.kind.reads == "vocab.json":
        ids, (folder, name) = _table(data), os.path.split(path)
        merges = raw(_merges(os.path.join(folder, merges_for(name)), ids))
        unk_token, suffix = (building.unknown(ids), "</w>") if building.name == "CLIP" else (None, "")
        model = s.BPE(
            unk_token=unk_token,
            continuing_subword_prefix="",
            end_of_word_suffix=suffix,
            vocab=raw(ids),
            merges=merges,
        )
        return building.config(model, ids, building.added(ids), building.stages())
    lines = _lines(data)
    if isinstance(size := building.settings.model.get("vocab_size"), int) and _falls_short(len(lines), size):
        cause = f"it has {len(lines)} lines, and {MODEL_CONFIG} states {size} tokens"
        warnings.warn(f"{path} may be cut off: {cause}", stacklevel=2)
    if building.name == "Esm":
        return esm.build(building, [line.strip() for line in "\n".join([*lines, ""]).splitlines()])
    ids = {line.rstrip(_WHITE_SPACE): id for id, line in enumerate(lines)}
    words = s.WordPiece(building.unknown(ids), "##", 100, raw(ids))
    return building.config(words, ids, building.added(ids), building.stages())


def _text(data: bytes) -> str:
    check_download(data)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ConfigError("it is UTF-16; save it as UTF-8")
    if (at := data.find(b"\0\0")) >= 0:
        raise ConfigError(f"it is damaged or binary: there are zero bytes at byte {at}")
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data":
            raise ConfigError(f"it is cut off after {len(data)} bytes; download it again") from None
        raise ConfigError(f"it is not UTF-8 at byte {error.start}; save it as UTF-8") from None


def _lines(data: bytes) -> list[str]:
    return _text(data).replace("\r\n", "\n").removesuffix("\n").split("\n")


def _table(data: bytes, language: str | None = None) -> dict[str, int]:
    try:
        if language is None:
            return msgspec.json.decode(_text(data), type=dict[str, s.Id])
        tables = msgspec.json.decode(_text(data), type=dict[str, dict[str, s.Id]])
    except msgspec.MsgspecError as error:
        if "truncated" in str(error):
            raise ConfigError(f"it is cut off after {len(data)} bytes; download it again") from None
        advice = "; if it has one for each language, give target_lang" * ("got `object`" in str(error))
        raise ConfigError(f"it is no JSON object of tokens and their ids: {error}{advice}") from None
    if language not in tables:
        raise ConfigError(f"target_lang is {language!r:.60}, which is none of its {len(tables)} languages")
    return tables[language]


def _merges(path: str, vocab: dict[str, int]) -> list[str]:
    if not os.path.exists(path):
        raise ConfigError(f"it needs its merges, and there is no {path}")
    data = read_file(path)
    try:
        merges = []
        for number, line in enumerate(_lines(data), 1):
            if not line or line.startswith("#version"):
                continue
            if not _MERGE(line):
                raise ConfigError(f"line {number} is not two tokens with a space between: {line!r:.80}")
            left, right = line.split(" ")
            if left not in vocab or right not in vocab or left + right not in vocab:
                raise ConfigError(f"line {number} needs a token that the vocabulary lacks: {line!r:.80}")
            merges.append(line)
        if _falls_short(len(merges), len(vocab)):
            cause = f"it has {len(merges)} merges for {len(vocab)} tokens"
            if not data.endswith(b"\n"):
                raise ConfigError(f"it is cut off: {cause}, and ends within a line")
            warnings.warn(f"{path} may be cut off: {cause}", stacklevel=2)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return merges


def _falls_short(found: int, stated: int) -> bool:
    return (found + _USUAL_SHORTFALL) / _SHARE_OF_A_WHOLE_FILE < stated
