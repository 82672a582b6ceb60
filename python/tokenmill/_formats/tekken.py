"""Reads Mistral's tekken.json, with the ids of `mistral-common`."""

import codecs
import re
from typing import Annotated

import msgspec

from .._config.rules import Rules
from ..errors import ConfigError
from . import byte_ranks
from .converted import Converted

_MARKS = re.compile(rb'"default_num_special_tokens"\s*:\s*\d|"rank"\s*:\s*\d+\s*,\s*"token_(?:bytes|str)"')
_LAST_VERSION_WITH_DEFAULTS = 7
_DEFAULT_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] "
    "[TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] "
    "[/SYSTEM_PROMPT] [TOOL_CONTENT]"
)
_ROLES = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
_DIFFERENCES = [
    "it matches the spellings of special tokens, which Tekken keeps as text",
    "of equal merges, it does not always take the leftmost",
]


class _Config(msgspec.Struct):
    pattern: Annotated[str, msgspec.Meta(min_length=1)]
    default_vocab_size: int
    # Those that the file does not list take memory all the same.
    default_num_special_tokens: Annotated[int, msgspec.Meta(ge=0, le=100_000)]
    version: Annotated[str, msgspec.Meta(pattern=r"^v\d{1,4}$")]


class _Token(msgspec.Struct, gc=False):
    rank: int
    token_bytes: bytes


class _SpecialToken(msgspec.Struct):
    rank: int
    token_str: str


class _File(msgspec.Struct):
    config: _Config
    vocab: list[_Token]
    special_tokens: list[_SpecialToken] | None = None


def recognizes(head: bytes) -> bool:
    return head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{") and bool(_MARKS.search(head))


def read(data: bytes) -> Converted:
    try:
        file = msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=_File)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise ConfigError(f"it is a Tekken file that is cut off or damaged: {error}") from None
    special = _special_tokens(file)
    size = file.config.default_vocab_size - len(special)
    tokens = file.vocab[: max(size, 0)]
    ranks = {token.token_bytes: token.rank + len(special) for token in tokens}
    if len(ranks) != size or any(token.rank != at for at, token in enumerate(tokens)):
        raise ConfigError(f"vocab must begin with {size:,} different tokens in the order of their ranks")
    rules = Rules(
        version=1, format="Tekken", differences=_DIFFERENCES, unmatched=list(special), decodes_runs_apart=True
    )
    roles = {role: token for role, token in _ROLES.items() if token in special}
    return Converted(byte_ranks.build(ranks, file.config.pattern, special, rules), roles)


def _special_tokens(file: _File) -> dict[str, int]:
    count, version = file.config.default_num_special_tokens, file.config.version
    if file.special_tokens is not None:
        listed = [(token.token_str, token.rank) for token in file.special_tokens]
    elif int(version[1:]) <= _LAST_VERSION_WITH_DEFAULTS:
        listed = [(token, id) for id, token in enumerate(_DEFAULT_TOKENS.split())]
    else:
        raise ConfigError(f"a Tekken file of version {version} must list its special_tokens")
    tokens = dict(listed) | {f"<SPECIAL_{id}>": id for id in range(len(listed), count)}
    if sorted(tokens.values()) != list(range(count)):
        raise ConfigError(f"special_tokens must be at most {count} different ones, with the ranks from 0 up")
    return tokens
