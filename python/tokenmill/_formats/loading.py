"""From a source and the arguments of `load` to a bundle."""

import warnings
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from .._config.document import Document
from .._engine.compile import Compiled, compile_file
from ..errors import ConfigError, RepairWarning
from .bundle import Bundle, Origin
from .recognition import RankOptions
from .roles import CONVENTIONS, Companions, find_roles, given_roles
from .source import Source, named
from .sources import Location, Request, find, from_content


def load(
    source: Any,
    location: Location = Location(),  # noqa: B008
    options: RankOptions = RankOptions(),  # noqa: B008
    strict: bool = False,
    arguments: Mapping[str, Any] = {},
) -> Bundle:
    """`arguments` are roles and settings."""
    roles, settings = _parted(arguments)
    if not isinstance(bundle := getattr(source, "_bundle", None), Bundle):
        # A class knows only its own tokens, so one that an argument names is put in afterwards.
        later = {f"add_{role}" for role, token in roles.items() if token is not None}
        found = find(
            source, Request(location, options, {k: v for k, v in settings.items() if k not in later})
        )
        found = replace(found, applied=found.applied - later)
        if getattr(source, "encode_special_tokens", False):
            settings.setdefault("split_special_tokens", True)
        return _build(found, strict, roles, settings)
    for given in (location, options):
        given.refuse("a tokenizer that is already loaded")
    if strict and bundle.repairs:
        raise ConfigError("\n- ".join(["strict=True refuses these repairs:", *bundle.repairs]))
    ids, companions = bundle.roles | given_roles(bundle.compiled, roles), bundle.companions.with_roles(roles)
    return _with_settings(replace(bundle, roles=ids, companions=companions), settings)


def loads(content: object, options: RankOptions, strict: bool, arguments: Mapping[str, Any]) -> Bundle:
    return _build(from_content(as_bytes(content), options), strict, *_parted(arguments))


def _parted(arguments: Mapping[str, Any]) -> tuple[dict[str, str | None], dict[str, Any]]:
    settings = dict(arguments)
    return {role: settings.pop(role, None) for role in CONVENTIONS}, settings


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


def _build(source: Source, strict: bool, roles: dict[str, str | None], settings: dict[str, Any]) -> Bundle:
    if source.standing == "model" and source.settings.supplement:
        from .supplement import with_supplement

        source = with_supplement(source)
    in_file, document = compile_source(source, strict)
    with named(source.name):
        compiled, companions = _with_other_files(in_file, source, document.saved_roles())
    ids = given_roles(compiled, roles)
    companions = companions.with_roles(document.role_tokens).with_roles(roles)
    warn_of_repairs(source.name, document.repairs, stacklevel=4)
    ids = find_roles(compiled, companions) | ids
    origin = Origin(
        source.pretrained_name, _tokens_in_file(in_file, compiled, source), source.home, in_file.config
    )
    settings = {name: value for name, value in settings.items() if name not in source.applied}
    with named(source.name):
        return _with_settings(Bundle(compiled, ids, companions, tuple(document.repairs), origin), settings)


def _with_other_files(
    compiled: Compiled, source: Source, saved_roles: dict[str, str]
) -> tuple[Compiled, Companions]:
    settings = source.settings
    if source.is_wrapped or source.standing not in ("alone", "named"):
        from .model import as_trained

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


def _with_settings(bundle: Bundle, settings: Mapping[str, Any]) -> Bundle:
    if not settings:
        return bundle
    from .arguments import with_arguments

    compiled, companions = with_arguments(bundle.compiled, bundle.companions, bundle.roles, settings)
    if (origin := bundle.origin) and compiled is not bundle.compiled:
        origin = Origin(None, len(compiled.config.added_tokens), origin.home)
    return replace(bundle, compiled=compiled, companions=companions, origin=origin)
