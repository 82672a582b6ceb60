"""`load` and `loads`."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from ._config.document import Document
from ._engine.compile import Compiled, compile_file
from ._formats.recognition import RankOptions
from ._formats.roles import CONVENTIONS, Companions, find_roles, given_roles
from ._formats.source import Source, named
from ._formats.sources import Location, Request, find, from_content
from ._tokenizer import Origin, Tokenizer
from .errors import ConfigError, RepairWarning


def load(
    source: str | os.PathLike[str] | Any,
    *,
    revision: str | None = None,
    strict: bool = False,
    pad_token: str | None = None,
    bos_token: str | None = None,
    eos_token: str | None = None,
    unk_token: str | None = None,
    mask_token: str | None = None,
    subfolder: str | None = None,
    token: str | bool | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    file: str | None = None,
    **settings: Any,
) -> Tokenizer:
    """Loads a file, a model's folder, a Hub name, or another library's tokenizer object.

    A file is a tokenizer.json, a SentencePiece model, tiktoken ranks, a Tekken file, a GGUF, or a vocabulary
    with its config. Ranks that are not well known need their `pattern`, and may have `special_tokens`.
    `revision`, `subfolder` and the access `token` are the Hub's; a folder takes a `subfolder` too. `file`
    picks one file of either.

    A folder or Hub name gives what the model was trained with, and `settings` are those of its
    tokenizer_config.json, such as `add_prefix_space` or `padding_side`. Each works or raises.

    A file that tokenizers 0.23.3 refuses is repaired where its meaning is clear, with one `RepairWarning`;
    `strict=True` makes that a `ConfigError`. `pad_token` and its like assign roles, and never change ids.
    """
    roles = _roles(settings, pad=pad_token, bos=bos_token, eos=eos_token, unk=unk_token, mask=mask_token)
    location, options = Location(revision, subfolder, token, file), RankOptions(pattern, special_tokens)
    if not isinstance(source, Tokenizer):
        # A class knows only its own tokens, so one that an argument names is put in afterwards.
        later = {f"add_{role}" for role, token in roles.items() if token is not None}
        found = find(
            source, Request(location, options, {k: v for k, v in settings.items() if k not in later})
        )
        found = replace(found, applied=found.applied - later)
        if getattr(source, "encode_special_tokens", False):
            settings.setdefault("split_special_tokens", True)
        return _build(found, strict, roles, settings)
    for arguments in (location, options):
        arguments.refuse("a tokenizer that is already loaded")
    if strict and source._repairs:
        raise ConfigError("\n- ".join(["strict=True refuses these repairs:", *source._repairs]))
    compiled, ids = source._compiled, source._roles | given_roles(source._compiled, roles)
    return _with_settings(
        compiled, ids, source._companions.with_roles(roles), settings, source._repairs, source._origin
    )


def loads(
    json: str | bytes,
    *,
    strict: bool = False,
    pad_token: str | None = None,
    bos_token: str | None = None,
    eos_token: str | None = None,
    unk_token: str | None = None,
    mask_token: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    **settings: Any,
) -> Tokenizer:
    """Loads a file's content, in any format that takes one file. The options are those of `load`."""
    roles = _roles(settings, pad=pad_token, bos=bos_token, eos=eos_token, unk=unk_token, mask=mask_token)
    return _build(from_content(as_bytes(json), RankOptions(pattern, special_tokens)), strict, roles, settings)


def _roles(settings: dict[str, Any], **named: str | None) -> dict[str, str | None]:
    """Takes the other roles out of `settings`."""
    return {role: settings.pop(role, named.get(role.removesuffix("_token"))) for role in CONVENTIONS}


def as_bytes(json: object) -> bytes:
    if not isinstance(json, str | bytes | bytearray | memoryview):
        raise TypeError(f"expected JSON as str or bytes, not {type(json).__name__}")
    return json.encode(errors="surrogatepass") if isinstance(json, str) else bytes(json)


def warn_of_repairs(name: str, repairs: list[str], stacklevel: int) -> None:
    if repairs:
        message = "\n- ".join([f"{name} was loaded with repairs:", *repairs])
        warnings.warn(message, RepairWarning, stacklevel=stacklevel + 1)


def compile_source(source: Source, strict: bool) -> tuple[Compiled, Document]:
    compiled, document = compile_file(
        source.data, source.name, strict=strict, exact_scores=source.is_live or source.standing == "built"
    )
    if source.is_live and (moved := compiled.moved_tokens()):
        token, id = moved[0]
        raise ConfigError(
            f"{source.name}: a file cannot keep {token.content!r} at id {token.id}, only at {id}"
        )
    if source.is_wrapped:
        # transformers sets these anew for each call, so they only tell what the last one asked for.
        compiled = replace(compiled, config=replace(compiled.config, padding=None, truncation=None))
    return compiled, document


def _build(source: Source, strict: bool, roles: dict[str, str | None], settings: dict[str, Any]) -> Tokenizer:
    if source.standing == "model" and source.settings.supplement:
        from ._formats.supplement import with_supplement

        source = with_supplement(source)
    in_file, document = compile_source(source, strict)
    with named(source.name):
        compiled, companions = _with_other_files(in_file, source, document.saved_roles())
    ids = given_roles(compiled, roles)
    companions = companions.with_roles(document.role_tokens).with_roles(roles)
    warn_of_repairs(source.name, document.repairs, stacklevel=3)
    ids = find_roles(compiled, companions) | ids
    origin = Origin(
        source.pretrained_name, _tokens_in_file(in_file, compiled, source), source.home, in_file.config
    )
    settings = {name: value for name, value in settings.items() if name not in source.applied}
    with named(source.name):
        return _with_settings(compiled, ids, companions, settings, tuple(document.repairs), origin)


def _with_other_files(
    compiled: Compiled, source: Source, saved_roles: dict[str, str]
) -> tuple[Compiled, Companions]:
    settings = source.settings
    if source.is_wrapped or source.standing not in ("alone", "named"):
        from ._formats.model import as_trained

        # In a model's folder, its config has the last word.
        return as_trained(
            compiled, replace(source, settings=settings.over(saved_roles)) if saved_roles else source
        )
    if source.standing == "named" and (tokens := settings.tokens_to_add(compiled)):
        compiled = compiled.with_tokens(tokens)
    return compiled, settings.companions.with_roles(saved_roles)


def _tokens_in_file(in_file: Compiled, compiled: Compiled, source: Source) -> int:
    """Counts all of them as the file's, unless it would get the same others by its own path."""
    count, tokens = len(in_file.config.added_tokens), compiled.config.added_tokens
    may_be_same = len(tokens) > count and source.standing in ("named", "model")
    return count if may_be_same and tokens[count:] == source.settings.tokens_to_add(in_file) else len(tokens)


def _with_settings(
    compiled: Compiled,
    roles: dict[str, int],
    companions: Companions,
    settings: Mapping[str, Any],
    repairs: tuple[str, ...],
    origin: Origin | None,
) -> Tokenizer:
    if settings:
        from ._formats.arguments import with_arguments

        before, (compiled, companions) = compiled, with_arguments(compiled, companions, roles, settings)
        if origin and compiled is not before:
            origin = Origin(None, len(compiled.config.added_tokens), origin.home)
    return Tokenizer._create(compiled, roles, companions, repairs, origin)
