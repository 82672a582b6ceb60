"""Where a tokenizer comes from: a file, a folder, the Hub, or a live object."""

import errno
import os
import re
from typing import Any, NamedTuple

from msgspec.structs import replace

from .._files import read_file
from ..errors import ConfigError
from .hub import NO_FILE, Repository
from .roles import CONVENTIONS, CallDefaults, Companions
from .settings import Settings, from_mapping, read_folder

_LIVE_SETTINGS = (
    "chat_template", "model_max_length", "padding_side", "truncation_side", "model_input_names",
    "split_special_tokens", "clean_up_tokenization_spaces", "response_template", "chat_control_tokens",
    "sanitize_control_tokens",
)  # fmt: skip


class Source(NamedTuple):
    data: bytes
    # What errors call it.
    name: str
    settings: Settings = Settings()
    # What `AutoTokenizer.from_pretrained` finds it by.
    pretrained_name: str | None = None
    is_live: bool = False
    # Whether it is a transformers object, and not a bare backend.
    is_wrapped: bool = False


def find(source: object, revision: str | None = None) -> Source:
    if not isinstance(source, str | os.PathLike):
        refuse_revision(revision, f"a {type(source).__name__} object")
        return adopt(source)
    path = os.path.expanduser(source)
    if path.lstrip().startswith("{") and not os.path.exists(path):
        raise FileNotFoundError(f"{path!r:.40} is no file or folder; for the JSON itself use loads")
    is_file_name = os.path.exists(path) or path.lower().endswith(".json")
    if isinstance(source, str) and not is_file_name and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", source):
        file, settings = Repository(source, revision).all_files()
        return Source(read_file(file), source, settings, source)
    refuse_revision(revision, f"the local path {path}")
    if os.path.isdir(path):
        path = os.path.join(path, "tokenizer.json")
        if not os.path.exists(path):
            raise FileNotFoundError(errno.ENOENT, f"the folder has no tokenizer.json; {NO_FILE}", path)
    folder, name = os.path.split(path)
    pretrained_name = os.path.abspath(folder) if name == "tokenizer.json" else None
    return Source(read_file(path), path, read_folder(folder), pretrained_name)


def refuse_revision(revision: str | None, source: str) -> None:
    if revision is not None:
        raise ConfigError(f"the revision {revision!r} is for a Hub name, and cannot apply to {source}")


def adopt(tokenizer: Any) -> Source:
    """A tokenizers or transformers object, as it is now configured."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    name = f"the {type(tokenizer).__name__} object"
    if not callable(getattr(backend, "to_str", None)):
        advice = "; for the JSON itself use loads" if isinstance(tokenizer, bytes | dict) else ""
        raise TypeError(
            f"expected a path, a Hub name or a fast tokenizer, not {type(tokenizer).__name__}{advice}"
        )
    try:
        data = backend.to_str().encode()
    except Exception as error:
        raise ConfigError(f"{name}: it cannot be written as a tokenizer.json: {error}") from error
    # Our own objects write scores for the usual parser.
    is_live = not type(backend).__module__.startswith("tokenmill")
    if backend is tokenizer:
        return Source(data, name, is_live=is_live)
    try:
        settings = Settings(_live_companions(tokenizer))
    except ValueError as error:
        raise ConfigError(f"{name}: {error}") from None
    place = str(tokenizer.name_or_path or "")
    pretrained_name = os.path.abspath(place) if os.path.isdir(place) else place
    return Source(data, name, settings, pretrained_name or None, is_live, is_wrapped=True)


def _live_companions(tokenizer: Any) -> Companions:
    settings = {key: value for key in _LIVE_SETTINGS if (value := getattr(tokenizer, key, None)) is not None}
    named = dict.fromkeys(CONVENTIONS) | tokenizer.special_tokens_map
    # transformers 4 has the unnamed ones in that map.
    unnamed = named.pop("additional_special_tokens", None) or getattr(tokenizer, "extra_special_tokens", None)
    settings["model_specific_special_tokens"] = named
    settings["additional_special_tokens"] = list(map(str, unnamed)) if isinstance(unnamed, list) else []
    companions = from_mapping(settings).companions
    defaults = replace(companions.call_defaults or CallDefaults(), pad_type_id=tokenizer.pad_token_type_id)
    return replace(companions, call_defaults=defaults)
