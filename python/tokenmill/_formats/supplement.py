"""The file in which a saved folder keeps what those of transformers cannot state."""

import hashlib
from typing import Literal

import msgspec
from msgspec.structs import replace

from .._config.rules import Rules
from .._files import read_file
from .._serialize import serialize
from ..errors import ConfigError
from .settings import SUPPLEMENT
from .source import Source


class Supplement(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    version: Literal[1]
    # Of the tokenizer.json that it belongs to.
    sha256: str
    rules: Rules | None = None
    # Tokens that the config names, and that are no added tokens all the same.
    not_added: list[str] = []


def dump(file: bytes, rules: Rules | None, not_added: list[str]) -> bytes:
    return serialize(Supplement(1, hashlib.sha256(file).hexdigest(), rules, not_added))


def with_supplement(source: Source) -> Source:
    try:
        found = msgspec.json.decode(read_file(path := str(source.settings.supplement)), type=Supplement)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise ConfigError(f"{path}: it is damaged, or needs a newer tokenmill: {error}") from None
    if found.sha256 != hashlib.sha256(source.data).hexdigest():
        # Another tool has saved its tokenizer here since.
        return replace(
            source, notes=(f"{SUPPLEMENT}: it belongs to another tokenizer.json, so it was not used",)
        )
    # The hash vouches for the closing brace.
    data = b'%b,"tokenmill":%b}' % (source.data[:-1], serialize(found.rules)) if found.rules else source.data
    settings = replace(source.settings, is_ours=True)
    return replace(
        source, data=data, settings=settings, class_name=None, not_added=frozenset(found.not_added)
    )
