"""`load` and `loads`."""

import os
import warnings
from typing import Any

from msgspec.structs import replace

from ._config.document import Document
from ._engine.compile import Compiled, compile_file
from ._formats.roles import find_roles, given_roles
from ._formats.sources import Source, find, refuse_revision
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
) -> Tokenizer:
    """Loads a tokenizer.json, a folder with one, a Hub name, or a live tokenizers or transformers object.

    A file that tokenizers 0.23.3 refuses is repaired where its meaning is clear, with one `RepairWarning`;
    `strict=True` makes that a `ConfigError`. The token arguments assign roles, and never change ids.
    """
    roles = {"pad": pad_token, "bos": bos_token, "eos": eos_token, "unk": unk_token, "mask": mask_token}
    if isinstance(source, Tokenizer):
        refuse_revision(revision, "a tokenizer that is already loaded")
        if strict and source._repairs:
            raise ConfigError("\n- ".join(["strict=True refuses these repairs:", *source._repairs]))
        return source._with_roles({f"{role}_token": token for role, token in roles.items()})
    found = find(source, revision)
    is_stated = '"split_special_tokens": true' in found.settings.companions.other_settings
    if is_stated or getattr(source, "encode_special_tokens", False):
        advice = "give split_special_tokens=True to each call"
        warnings.warn(f"this tokenizer keeps special tokens as text; for the same, {advice}", stacklevel=2)
    return _build(found, strict, roles)


def loads(
    json: str | bytes,
    *,
    strict: bool = False,
    pad_token: str | None = None,
    bos_token: str | None = None,
    eos_token: str | None = None,
    unk_token: str | None = None,
    mask_token: str | None = None,
) -> Tokenizer:
    """Loads the content of a tokenizer.json. The options are those of `load`."""
    roles = {"pad": pad_token, "bos": bos_token, "eos": eos_token, "unk": unk_token, "mask": mask_token}
    return _build(Source(as_bytes(json), "the tokenizer JSON"), strict, roles)


def as_bytes(json: object) -> bytes:
    if not isinstance(json, str | bytes | bytearray | memoryview):
        raise TypeError(f"expected JSON as str or bytes, not {type(json).__name__}")
    return json.encode(errors="surrogatepass") if isinstance(json, str) else bytes(json)


def warn_of_repairs(name: str, repairs: list[str], stacklevel: int) -> None:
    if repairs:
        message = "\n- ".join([f"{name} was loaded with repairs:", *repairs])
        warnings.warn(message, RepairWarning, stacklevel=stacklevel + 1)


def compile_source(source: Source, strict: bool) -> tuple[Compiled, Document]:
    compiled, document = compile_file(source.data, source.name, strict=strict, exact_scores=source.is_live)
    if source.is_live and (moved := compiled.moved_tokens()):
        token, id = moved[0]
        raise ConfigError(
            f"{source.name}: a file cannot keep {token.content!r} at id {token.id}, only at {id}"
        )
    if source.is_wrapped:
        # transformers sets these anew for each call, so they only tell what the last one asked for.
        compiled = replace(compiled, config=replace(compiled.config, padding=None, truncation=None))
    return compiled, document


def _build(source: Source, strict: bool, roles: dict[str, str | None]) -> Tokenizer:
    compiled, document = compile_source(source, strict)
    origin = Origin(source.pretrained_name, len(compiled.config.added_tokens))
    # A file of another name only happens to lie beside the model's own.
    is_of_a_model = source.pretrained_name is not None and not source.is_wrapped
    if is_of_a_model and (tokens := source.settings.tokens_to_add(compiled)):
        compiled = compiled.with_tokens(tokens)
    given = {f"{role}_token": token for role, token in roles.items()}
    ids = given_roles(compiled, given)
    companions = source.settings.companions.with_roles(document.role_tokens).with_roles(given)
    warn_of_repairs(source.name, document.repairs, stacklevel=3)
    ids = find_roles(compiled, companions) | ids
    return Tokenizer._create(compiled, ids, companions, tuple(document.repairs), origin)
