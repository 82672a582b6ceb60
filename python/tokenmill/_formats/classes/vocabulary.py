"""Reads a vocab.txt, or a vocab.json with its merges.txt, as a class does."""

import codecs
import os
import re

import msgspec

from ..._config import schema as s
from ..._config.alphabets import WHITE_SPACE
from ..._config.read import check_download
from ..._files import read_file
from ...errors import ConfigError
from ..choice import merges_for
from ..converted import raw
from ..settings import MODEL_CONFIG
from . import esm, letters
from .building import Building
from .naming import ADVICE

_MERGE = re.compile("[^ ]+ [^ ]+").fullmatch
# Whole files fall short of what the others state too, by padding and by reserved tokens.
_SHARE_OF_A_WHOLE_FILE, _USUAL_SHORTFALL = 0.9, 1024


def build(building: Building, path: str) -> s.Config:
    """The other files lie beside `path`."""
    data = read_file(path)
    listed = {token.content for token in building.settings.all_tokens(building.kind.flags)}
    if building.kind.reads == "letters":
        return letters.build(building, _table(data, building.values["target_lang"]))
    if building.kind.reads == "vocab.json":
        ids, (folder, name) = _table(data), os.path.split(path)
        merges = raw(_merges(os.path.join(folder, merges_for(name)), ids, len(ids.keys() - listed)))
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
    size = building.settings.model.get("vocab_size")
    if isinstance(size, int) and _falls_short(len(listed.union(lines)), size):
        cause = f"it has {len(lines)} lines, and {MODEL_CONFIG} states {size} tokens"
        raise ConfigError(f"it seems cut off: {cause}; download it again, or correct that vocab_size")
    if building.name == "Esm":
        return esm.build(building, [line.strip() for line in "\n".join([*lines, ""]).splitlines()])
    ids = {line.rstrip(WHITE_SPACE): id for id, line in enumerate(lines)}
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


def _merges(path: str, vocab: dict[str, int], ordinary: int) -> list[str]:
    """`ordinary` counts the tokens of `vocab` that are no added ones."""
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
        if _falls_short(len(merges), ordinary):
            cause = f"it has {len(merges)} merges for {len(vocab)} tokens"
            raise ConfigError(f"it seems cut off: {cause}; download it again, or if it is whole, {ADVICE}")
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return merges


def _falls_short(found: int, stated: int) -> bool:
    return (found + _USUAL_SHORTFALL) / _SHARE_OF_A_WHOLE_FILE < stated
