"""Reads what transformers keeps beside a tokenizer.json, in each form that it has been saved in."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from .._config.document import Json
from .._config.read import check_download
from .._config.schema import AddedToken
from .._engine.compile import Compiled
from .._files import read_file
from ..errors import ConfigError
from .roles import CONVENTIONS, CallDefaults, Companions, is_bracketed, side

CONFIG, TEMPLATE, TEMPLATES = "tokenizer_config.json", "chat_template.jinja", "additional_chat_templates"
_TOKEN_MAP, _ADDED_TOKENS = "special_tokens_map.json", "added_tokens.json"
# What the files of transformers cannot state, in a folder that tokenmill has saved.
SUPPLEMENT = "tokenmill.json"
FILES = (CONFIG, _TOKEN_MAP, _ADDED_TOKENS, TEMPLATE, SUPPLEMENT)
MODEL_CONFIG = "config.json"
PLAIN_CLASS = "PreTrainedTokenizerFast"

_TOKEN_GROUPS = ("model_specific_special_tokens", "additional_special_tokens", "extra_special_tokens")
_CALL_DEFAULTS = ("model_max_length", "max_len", "padding_side", "truncation_side")
# These tell where one machine found the files.
_PLACES = ("name_or_path", "is_local", "local_files_only", "fast_tokenizer_files")
TOKEN_SETTINGS = (*_TOKEN_GROUPS, "added_tokens_decoder")
# Those that `Companions` has a field for.
READ = {*CONVENTIONS, *TOKEN_SETTINGS, *_CALL_DEFAULTS, "chat_template"}
_TEXTS = (
    "language",
    "task",
    "src_lang",
    "tgt_lang",
    "target_lang",
    "word_delimiter_token",
    "replace_word_delimiter_char",
)
_MOST_SENTINELS = 100_000


class Settings(msgspec.Struct, frozen=True):
    companions: Companions = Companions()
    # In the order of their stated ids.
    added_tokens: tuple[AddedToken, ...] = ()
    # The tokenizer_config.json itself, with what special_tokens_map.json changes in it.
    stated: Mapping[str, Any] = {}
    # The model's config.json.
    model: Mapping[str, Any] = {}
    # Where the supplement is.
    supplement: str | None = None
    # Whether tokenmill wrote the config, for a tokenizer.json that it meant to be taken as it is.
    is_ours: bool = False

    def over(self, defaults: Mapping[str, Any]) -> "Settings":
        """With `defaults`, in the form of a tokenizer_config.json, for what these do not state."""
        return self.under({key: value for key, value in defaults.items() if key not in self.stated})

    def under(self, changes: Mapping[str, Any]) -> "Settings":
        merged = from_mapping({**self.stated, **changes})
        templates = self.companions.chat_templates or merged.companions.chat_templates
        return replace(
            self, companions=replace(merged.companions, chat_templates=templates), stated=merged.stated
        )

    def with_unnamed(self, tokens: list[str]) -> "Settings":
        """With more special tokens that have no role."""
        key = next((it for it in _TOKEN_GROUPS[::-1] if self._listed(it)), "additional_special_tokens")
        return self.under({key: [*self._listed(key), *tokens]}) if tokens else self

    def _listed(self, key: str) -> list[Any]:
        return group if isinstance(group := self.stated.get(key), list) else []

    def special_contents(self) -> list[str]:
        """The tokens with a role, with another name and with none, in the order that transformers has."""
        named = self.companions.special_tokens
        roles = [named[role] for role in CONVENTIONS if role in named]
        return list(dict.fromkeys((*roles, *named.values(), *self.companions.unnamed_special_tokens)))

    def all_tokens(self, flags: Mapping[str, str]) -> list[AddedToken]:
        """What transformers adds to a vocabulary, in its order. The ids mean nothing.

        `flags` has, by role, the names of those that a token gets if it is stated as a plain string.
        """
        named, special = self.companions.special_tokens, self.special_contents()
        tokens = {
            it.content: replace(it, special=it.special or it.content in named.values())
            for it in self.added_tokens
        }
        forms = [self.stated.get(name) for name in (*CONVENTIONS, *named)]
        forms += [it for key in _TOKEN_GROUPS for it in self._listed(key)]
        forms += [
            dict.fromkeys(it.split(), True) | {"content": named.get(role)} for role, it in flags.items()
        ]
        stated = {
            it["content"]: it
            for it in reversed(forms)
            if isinstance(it, dict) and isinstance(it.get("content"), str)
        }
        for content in special:
            tokens.setdefault(
                content, _added(0, stated.get(content, {}) | {"content": content, "special": True})
            )
        return list(tokens.values())

    def tokens_to_add(self, compiled: Compiled, flags: Mapping[str, str] | None = None) -> list[AddedToken]:
        """Those that the tokenizer.json lacks. With a class's `flags`, all that transformers adds."""
        engine, found = compiled.engine, []
        known = {token.content: token for token in compiled.config.added_tokens}
        listed = {token.content: token for token in self.added_tokens}
        next_id = engine.vocab_size(True)
        for token in self.all_tokens(flags or {}):
            id, content = engine.token_to_id(token.content), token.content
            if content in known:
                is_stated = content in listed and "added_tokens_decoder" in self.stated
                is_new = (
                    flags is not None
                    and is_stated
                    and replace(listed[content], id=0) != replace(known[content], id=0)
                )
            else:
                # Beside a file, a word or a letter that has been given a role stays ordinary text.
                is_new = flags is not None or id is None or content in listed or bool(is_bracketed(content))
            if is_new:
                found.append(replace(token, id=next_id if id is None else id))
                next_id += id is None
        return found


def check_setting(name: str, value: object) -> Any:
    """For the settings that shape a pipeline."""
    if name == "extra_ids":
        is_right, kind = (
            type(value) is int and 0 <= value <= _MOST_SENTINELS,
            f"from 0 to {_MOST_SENTINELS:,}",
        )
    elif name in _TEXTS:
        value = value.get("content") if isinstance(value, dict) else value
        is_right, kind = isinstance(value, str) and value.isprintable(), "a string"
    else:
        is_right, kind = value in (True, False), "true or false"
        value = bool(value) if is_right else value
    if not is_right:
        raise ConfigError(f"{name} must be {kind}, not {value!r:.60}")
    return value


def is_named_template(name: str) -> bool:
    return os.path.dirname(name) == TEMPLATES and name.endswith(".jinja")


def named_templates_in(folder: str) -> list[str]:
    path = os.path.join(folder, TEMPLATES)
    names = (f"{TEMPLATES}/{name}" for name in (os.listdir(path) if os.path.isdir(path) else ()))
    return sorted(filter(is_named_template, names))


def read_folder(folder: str, *, with_model: bool = False) -> Settings:
    def find(name: str) -> str | None:
        if name == MODEL_CONFIG and not with_model:
            return None
        # A link that leads nowhere is a file that was lost.
        return path if os.path.lexists(path := os.path.join(folder, name)) else None

    return read_files(find, named_templates_in(folder))


def read_files(find: Callable[[str], str | None], named_templates: Iterable[str]) -> Settings:
    """`find` gives the path of a file of the model, or None if there is no such file."""
    settings: Json = {}
    found, path = Settings(), None
    try:
        if path := find(CONFIG):
            found = from_mapping(settings := read_object(path))
            found = replace(found, is_ours=_is_ours(settings, path))
        # The older files count only beside an older config.
        if "added_tokens_decoder" not in settings:
            if path := find(_TOKEN_MAP):
                found = from_mapping(_with_token_map(settings, read_object(path)))
            if path := find(_ADDED_TOKENS):
                found = replace(found, added_tokens=_from_ids(read_object(path), found.companions))
        templates = {}
        for name in (TEMPLATE, *named_templates):
            if path := find(name):
                key = "default" if name == TEMPLATE else os.path.basename(name).removesuffix(".jinja")
                templates[key] = _read_template(path)
        if path := find(MODEL_CONFIG):
            found = replace(found, model=read_object(path))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from None
    if templates:
        found = replace(found, companions=replace(found.companions, chat_templates=templates))
    return replace(found, supplement=find(SUPPLEMENT))


def config_text(settings: Json) -> bytes:
    import json

    return (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def _is_ours(settings: Json, path: str) -> bool:
    """transformers sorts the keys, and every release of tokenmill ends with the added tokens."""
    if settings.get("tokenizer_class") != PLAIN_CLASS or list(settings)[-1] != "added_tokens_decoder":
        return False
    return read_file(path).split() == config_text(settings).split()


def read_object(path: str) -> Json:
    import json

    check_download(data := read_file(path))
    # Python wrote these files, so they may hold Infinity, which msgspec refuses.
    if not isinstance(value := json.loads(data), dict):
        raise ValueError("expected a JSON object")
    return value


def _read_template(path: str) -> str:
    if (data := read_file(path)).startswith(b"version https://git-lfs"):
        check_download(data)
    return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")


def _with_token_map(settings: Json, token_map: Json) -> Json:
    """The map wins, but for a list of extra tokens, which it lengthens."""
    key = "extra_special_tokens"
    if isinstance(settings.get(key), dict):
        settings = settings | settings[key] | {key: None}
    elif isinstance(settings.get(key), list) and isinstance(token_map.get(key), list):
        token_map = token_map | {key: settings[key] + token_map[key]}
    return settings | token_map


def from_mapping(settings: Mapping[str, Any]) -> Settings:
    """`settings` is a tokenizer_config.json, or a live tokenizer's attributes in that form."""
    import json

    named = {
        name: token
        for name, token in settings.items()
        if name in CONVENTIONS or (name.endswith("_token") and isinstance(token, str | dict))
    }
    unnamed: list[str] = []
    for key in _TOKEN_GROUPS:
        match settings.get(key):
            case dict(group):
                named |= group
            case list(group) if group:
                unnamed = [_content(key, token) for token in group]
            case other if other:
                raise ValueError(f"{key} must be a list or an object, not {other!r:.60}")
    tokens = {name: "" if token is None else _content(name, token) for name, token in named.items()}
    others = {
        key: value
        for key, value in settings.items()
        if key not in READ and key not in _PLACES and key not in named and not key.endswith("_file")
    }
    companions = Companions(
        special_tokens={name: token for name, token in tokens.items() if token},
        chat_templates=_templates(settings.get("chat_template")),
        call_defaults=_call_defaults(settings),
        vacant_roles=tuple(role for role in CONVENTIONS if tokens.get(role) == ""),
        unnamed_special_tokens=tuple(dict.fromkeys(filter(None, unnamed))),
        other_settings=json.dumps(others, sort_keys=True),
    )
    if not isinstance(by_id := settings.get("added_tokens_decoder") or {}, dict):
        raise ValueError("added_tokens_decoder must be an object")
    return Settings(companions, _in_order(_added(id, token) for id, token in by_id.items()), settings)


def to_mapping(companions: Companions) -> Json:
    """The inverse of `from_mapping`, but for chat templates and added tokens."""
    import json

    settings: Json = json.loads(companions.other_settings) | dict.fromkeys(companions.vacant_roles)
    settings |= {name: token for name, token in companions.special_tokens.items() if name in CONVENTIONS}
    defaults = companions.call_defaults or CallDefaults()
    stated = {
        "additional_special_tokens": list(companions.unnamed_special_tokens),
        "extra_special_tokens": {
            name: it for name, it in companions.special_tokens.items() if name not in CONVENTIONS
        },
        "model_max_length": defaults.max_length,
        "padding_side": side(defaults.pads_left),
        "truncation_side": side(defaults.truncates_left),
    }
    return settings | {key: value for key, value in stated.items() if value}


def type_ids_of(settings: Mapping[str, Any]) -> bool | None:
    if (names := settings.get("model_input_names")) is None:
        return None
    if not isinstance(names, list):
        raise ConfigError(f"model_input_names must be a list, not {names!r:.60}")
    return "token_type_ids" in names


def _content(name: str, token: object) -> str:
    if not isinstance(content := token.get("content") if isinstance(token, dict) else token, str):
        raise ValueError(f"{name} must be a string or have one as its content, not {token!r:.60}")
    # Refuses half a surrogate pair.
    return content.encode().decode()


def _added(id: object, token: object) -> AddedToken:
    if not str(id).isdecimal() or int(str(id)) >= 2**32:
        raise ValueError(f"the added token {token!r:.60} has the id {id!r:.60}")
    flags = token if isinstance(token, dict) else {}
    special = bool(flags.get("special"))
    return AddedToken(
        int(str(id)),
        _content(f"the added token {id}", token),
        single_word=bool(flags.get("single_word")),
        lstrip=bool(flags.get("lstrip")),
        rstrip=bool(flags.get("rstrip")),
        normalized=bool(flags.get("normalized", not special)),
        special=special,
    )


def _from_ids(ids: Json, companions: Companions) -> tuple[AddedToken, ...]:
    special = {*companions.special_tokens.values(), *companions.unnamed_special_tokens}
    return _in_order(_added(id, {"content": it, "special": it in special}) for it, id in ids.items())


def _in_order(tokens: Iterable[AddedToken]) -> tuple[AddedToken, ...]:
    return tuple(sorted((token for token in tokens if token.content), key=lambda token: token.id))


def _templates(stated: object) -> dict[str, str]:
    if isinstance(stated, list) and all(isinstance(entry, dict) for entry in stated):
        stated = {entry.get("name"): entry.get("template") for entry in stated}
    templates = {} if stated is None else stated if isinstance(stated, dict) else {"default": stated}
    if not all(isinstance(text, str) for entry in templates.items() for text in entry):
        raise ValueError("chat_template must be a string, or a list of objects with a name and a template")
    return dict(templates)


def _call_defaults(settings: Mapping[str, Any]) -> CallDefaults | None:
    def is_left(key: str) -> bool | None:
        if (side := settings.get(key)) not in (None, "left", "right"):
            raise ValueError(f"{key} must be 'left' or 'right', not {side!r:.60}")
        return None if side is None else bool(side == "left")

    limit = settings.get("model_max_length", settings.get("max_len"))
    limit = int(limit) if isinstance(limit, str) and limit.isdecimal() else limit
    if not isinstance(limit, int | float | None):
        raise ValueError(f"model_max_length must be a number, not {limit!r:.60}")
    defaults = CallDefaults(
        pads_left=is_left("padding_side"),
        truncates_left=is_left("truncation_side"),
        # With no limit, transformers has a huge number here.
        max_length=int(limit) if limit is not None and 0 < limit < 2**62 else None,
    )
    return None if defaults == CallDefaults() else defaults
