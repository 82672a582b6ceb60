"""Reads a vocab.txt, or a vocab.json with its merges.txt, as the class that their config names does."""

import codecs
import os
import re
import warnings

import msgspec

from .._config.document import Json
from .._config.read import check_download
from .._config.schema import Id
from .._files import read_file
from ..errors import ConfigError
from . import classes, esm
from .choice import MODEL_CONFIG, merges_for
from .converted import Converted, raw
from .settings import CONFIG, Settings, read_object

# Rust's idea of it, without the separators U+001C to U+001F.
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_MERGE = re.compile("[^ ]+ [^ ]+").fullmatch
# Whole files fall short of what the others state too, by padding and by reserved tokens.
_SHARE_OF_A_WHOLE_FILE, _USUAL_SHORTFALL = 0.9, 1024


def read(path: str, is_json: bool, settings: Settings) -> Converted:
    """The other files lie beside `path`."""
    folder, name = os.path.split(path)
    data = read_file(path)
    table = _table(data) if is_json else _lines(data)
    model = _model_config(os.path.join(folder, MODEL_CONFIG))
    class_name = _class_name(settings, model, is_json)
    if (class_name in classes.WITH_MERGES) != is_json:
        needed = "a vocab.txt" if is_json else "a vocab.json and a merges.txt"
        raise ConfigError(f"its config names {class_name}, which reads {needed}")
    if isinstance(table, dict):
        merges = _merges(os.path.join(folder, merges_for(name)), table)
        return classes.build(class_name, table, raw(merges), settings)
    if isinstance(size := model.get("vocab_size"), int) and _falls_short(len(table), size):
        cause = f"it has {len(table)} lines, and {MODEL_CONFIG} states {size} tokens"
        warnings.warn(f"{path} may be cut off: {cause}", stacklevel=2)
    if class_name == "Esm":
        return esm.build([line.strip() for line in "\n".join([*table, ""]).splitlines()], settings)
    vocab = {line.rstrip(_WHITE_SPACE): id for id, line in enumerate(table)}
    return classes.build(class_name, vocab, raw([]), settings)


def _class_name(settings: Settings, model: Json, is_json: bool) -> str:
    stated, model_type = settings.stated.get("tokenizer_class"), str(model.get("model_type") or "")
    # transformers overrules the stated class for this type.
    stated = None if model_type == "qwen2" else stated or model.get("tokenizer_class")
    otherwise = "if it is a fast tokenizer, use tokenmill.load(AutoTokenizer.from_pretrained(...))"
    code = settings.stated.get("auto_map")
    if isinstance(code, list) or (isinstance(code, dict) and code.get("AutoTokenizer")):
        raise ConfigError(
            f"the auto_map of its {CONFIG} leaves the pipeline to the model's code; {otherwise}"
        )
    if stated:
        if name := classes.BY_CLASS.get(str(stated).removesuffix("Fast").removesuffix("Tokenizer")):
            return name
        known = ", ".join(f"{name}Tokenizer" for name in dict.fromkeys(classes.BY_CLASS.values()))
        raise ConfigError(
            f"its tokenizer_class {stated!r:.80} is none of {known} or their aliases; {otherwise}"
        )
    if name := classes.BY_MODEL_TYPE.get(model_type):
        return name
    example = '"GPT2Tokenizer"' if is_json else '"BertTokenizer", "do_lower_case": true'
    unknown = f", nor does the model_type {model_type!r:.80} tell one" if model_type else ""
    raise ConfigError(
        f"it is a bare {'vocab.json' if is_json else 'vocab.txt'}, which states no pipeline{unknown}; "
        f'put a {CONFIG} beside it that names its class, such as {{"tokenizer_class": {example}}}'
    )


def _model_config(path: str) -> Json:
    try:
        return read_object(path) if os.path.lexists(path) else {}
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from None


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


def _table(data: bytes) -> dict[str, int]:
    try:
        return msgspec.json.decode(_text(data), type=dict[str, Id])
    except msgspec.MsgspecError as error:
        if "truncated" in str(error):
            raise ConfigError(f"it is cut off after {len(data)} bytes; download it again") from None
        raise ConfigError(f"it is no JSON object of tokens and their ids: {error}") from None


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
