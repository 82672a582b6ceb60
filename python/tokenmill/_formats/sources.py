"""Where a tokenizer comes from: a file, a folder, the Hub, or a live object."""

import errno
import os
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from .._config.read import MAX_BYTES, check_download
from .._runtime import require
from ..errors import ConfigError
from .roles import CallDefaults, Companions

_NO_FILE = "if the model has only older files, use tokenmill.load(AutoTokenizer.from_pretrained(...))"


class Source(NamedTuple):
    data: bytes
    # What errors call it.
    name: str
    companions: Companions = Companions()
    is_live: bool = False


def find(source: object, revision: str | None = None, token: str | None = None) -> Source:
    if not isinstance(source, str | os.PathLike):
        return adopt(source)
    path = os.path.expanduser(source)
    if path.lstrip().startswith("{") and not os.path.exists(path):
        raise FileNotFoundError(f"{path!r:.40} is no file or folder; for the JSON itself use loads")
    is_file_name = os.path.exists(path) or path.lower().endswith(".json")
    if isinstance(source, str) and not is_file_name and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", source):
        return from_hub(source, revision, token)
    if os.path.isdir(path):
        path = os.path.join(path, "tokenizer.json")
        if not os.path.exists(path):
            raise FileNotFoundError(errno.ENOENT, f"the folder has no tokenizer.json; {_NO_FILE}", path)

    def beside(name: str) -> str | None:
        neighbour = os.path.join(os.path.dirname(path), name)
        return neighbour if os.path.exists(neighbour) else None

    folder = beside("additional_chat_templates")
    named_templates = [os.path.join(folder, name) for name in sorted(os.listdir(folder))] if folder else []
    return Source(read_file(path), path, _read_companions(beside, named_templates))


def read_file(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_BYTES:
            raise ConfigError(f"{path}: it is larger than the limit of {MAX_BYTES >> 20} MiB")
        # A pipe has no size. One byte too many is enough to refuse it.
        return file.read(size or MAX_BYTES + 1)


def from_hub(name: str, revision: str | None, token: str | None = None) -> Source:
    hub = require("huggingface_hub")

    def download(file: str) -> str:
        return str(hub.hf_hub_download(name, file, revision=revision, token=token))

    try:
        path = download("tokenizer.json")
    except hub.errors.LocalEntryNotFoundError as error:
        cause = "it is not cached, and the Hub is offline or out of reach, or lacks it; " + _NO_FILE
        raise FileNotFoundError(f"{name!r} is no file or folder, and as a Hub name {cause}") from error
    except hub.errors.EntryNotFoundError as error:
        raise FileNotFoundError(f"the Hub model {name!r} has no tokenizer.json; {_NO_FILE}") from error
    except (hub.errors.HfHubHTTPError, hub.errors.HFValidationError) as error:
        raise FileNotFoundError(f"{name!r} is no file or folder, and the Hub refuses it: {error}") from error

    def beside(file: str) -> str | None:
        try:
            return download(file)
        except hub.errors.EntryNotFoundError:
            return None

    return Source(read_file(path), name, _read_companions(beside))


def _read_companions(beside: Callable[[str], str | None], named_templates: Iterable[str] = ()) -> Companions:
    settings: Any = {}
    templates = {}
    try:
        if path := beside("tokenizer_config.json"):
            # Python wrote this file, so it may hold Infinity, which msgspec refuses.
            import json

            check_download(data := read_file(path))
            settings = json.loads(data)
            if not isinstance(settings, dict):
                raise ValueError("expected a JSON object")
        if path := beside("chat_template.jinja"):
            templates["default"] = _read_template(path)
        for path in named_templates:
            if path.endswith(".jinja"):
                templates[os.path.basename(path).removesuffix(".jinja")] = _read_template(path)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from None
    return Companions.from_settings(settings | {"chat_template": templates} if templates else settings)


def _read_template(path: str) -> str:
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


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
    settings = dict(getattr(tokenizer, "special_tokens_map", {}))
    settings["chat_template"] = getattr(tokenizer, "chat_template", None)
    # Our own objects write scores for the usual parser.
    is_live = not type(backend).__module__.startswith("tokenmill")
    companions = Companions.from_settings(settings)
    if backend is not tokenizer:
        companions = replace(companions, call_defaults=_call_defaults(tokenizer))
    return Source(data, name, companions, is_live)


def _call_defaults(tokenizer: Any) -> CallDefaults:
    # With no limit, transformers has a huge number here.
    limit = tokenizer.model_max_length
    return CallDefaults(
        pads_left=tokenizer.padding_side == "left",
        pad_type_id=tokenizer.pad_token_type_id,
        truncates_left=tokenizer.truncation_side == "left",
        max_length=int(limit) if limit < 2**63 else None,
    )
