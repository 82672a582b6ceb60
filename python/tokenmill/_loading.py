"""`load` and `loads`."""

import os
from collections.abc import Mapping
from typing import Any

from ._formats import loading
from ._formats.recognition import RankOptions
from ._formats.sources import Location
from ._tokenizer import Tokenizer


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
    settings |= _roles(pad=pad_token, bos=bos_token, eos=eos_token, unk=unk_token, mask=mask_token)
    location, options = Location(revision, subfolder, token, file), RankOptions(pattern, special_tokens)
    return Tokenizer._create(loading.load(source, location, options, strict, settings))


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
    settings |= _roles(pad=pad_token, bos=bos_token, eos=eos_token, unk=unk_token, mask=mask_token)
    return Tokenizer._create(loading.loads(json, RankOptions(pattern, special_tokens), strict, settings))


def _roles(**tokens: str | None) -> dict[str, str | None]:
    return {f"{role}_token": token for role, token in tokens.items()}
