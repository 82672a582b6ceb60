"""`load` and `loads`."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from ._config.document import Document
from ._engine.compile import Compiled, compile_file
from ._formats.recognition import RankOptions
from ._formats.roles import find_roles, given_roles
from ._formats.source import Source
from ._formats.sources import Location, find, from_content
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
) -> Tokenizer:
    """Loads a file, a model's folder, a Hub name, or another library's tokenizer object.

    A file is a tokenizer.json, a SentencePiece model, tiktoken ranks, a Tekken file, a GGUF, or a vocabulary
    with its config. Ranks that are not well known need their `pattern`, and may have `special_tokens`.
    `revision`, `subfolder` and the access `token` are the Hub's; a folder takes a `subfolder` too.

    A file that tokenizers 0.23.3 refuses is repaired where its meaning is clear, with one `RepairWarning`;
    `strict=True` makes that a `ConfigError`. `pad_token` and its like assign roles, and never change ids.
    """
    roles = {"pad": pad_token, "bos": bos_token, "eos": eos_token, "unk": unk_token, "mask": mask_token}
    location, options = Location(revision, subfolder, token), RankOptions(pattern, special_tokens)
    if isinstance(source, Tokenizer):
        for arguments in (location, options):
            arguments.refuse("a tokenizer that is already loaded")
        if strict and source._repairs:
            raise ConfigError("\n- ".join(["strict=True refuses these repairs:", *source._repairs]))
        return source._with_roles({f"{role}_token": token for role, token in roles.items()})
    found = find(source, location, options)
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
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Tokenizer:
    """Loads a file's content, in any format that takes one file. The options are those of `load`."""
    roles = {"pad": pad_token, "bos": bos_token, "eos": eos_token, "unk": unk_token, "mask": mask_token}
    options = RankOptions(pattern, special_tokens)
    return _build(from_content(as_bytes(json), options), strict, roles)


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


def _warn_of_departures(source: Source, compiled: Compiled) -> None:
    settings, id_of, causes = source.settings, compiled.engine.token_to_id, []
    if stated := settings.stated.get("tokenizer_class"):
        causes.append(f"the class {stated!r:.80}, which may add or renumber tokens")
    lacking = [token.content for token in settings.added_tokens if id_of(token.content) != token.id]
    lacking += [content for content in settings.special_contents() if id_of(content) is None]
    if lacking:
        causes.append(f"tokens that the file lacks or has at other ids, such as {lacking[0]!r:.80}")
    if causes:
        fact = f"{source.name} gives the ids of its format's own library, but its config names"
        advice = "for the ids of transformers, load(AutoTokenizer.from_pretrained(...))"
        warnings.warn(f"{fact} {', and '.join(causes)}; {advice}", stacklevel=4)


def _build(source: Source, strict: bool, roles: dict[str, str | None]) -> Tokenizer:
    compiled, document = compile_source(source, strict)
    origin = Origin(source.pretrained_name, len(compiled.config.added_tokens))
    if source.departs_from_class:
        _warn_of_departures(source, compiled)
    if source.takes_tokens and (tokens := source.settings.tokens_to_add(compiled)):
        compiled = compiled.with_tokens(tokens)
    given = {f"{role}_token": token for role, token in roles.items()}
    ids = given_roles(compiled, given)
    companions = source.settings.companions.with_roles(document.role_tokens).with_roles(given)
    warn_of_repairs(source.name, document.repairs, stacklevel=3)
    ids = find_roles(compiled, companions) | ids
    return Tokenizer._create(compiled, ids, companions, tuple(document.repairs), origin)
