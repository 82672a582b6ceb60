"""A tokenizer of k-mers, which needs no training."""

import itertools
from collections.abc import Iterable

from msgspec.structs import replace

from .._config import schema
from .._engine.options import whole
from .._formats.bundle import Bundle
from ..errors import ConfigError
from .blueprint import distinct_strings
from .presets import choose_blueprint
from .trainers import numbered

_MOST_KMERS, _LARGEST_K = 1 << 22, 64


def build(alphabet: Iterable[str], k: int, special_tokens: Iterable[str] | None) -> Bundle:
    letters, k = distinct_strings("the alphabet", alphabet), whole("k", k, 1, _LARGEST_K)
    if not letters:
        raise ConfigError("the alphabet is empty")
    if long := [letter for letter in letters if len(letter) > 1]:
        raise ConfigError(f"a letter of the alphabet is one character, not {long[0]!r:.80}")
    if len(letters) ** k > _MOST_KMERS:
        raise ConfigError(
            f"{len(letters)} letters with k={k} make more than the limit of {_MOST_KMERS:,} tokens"
        )
    blueprint = choose_blueprint("sequences", None, special_tokens)
    for token in blueprint.reserved:
        if len(token) in (1, k) and set(token) <= set(letters):
            raise ConfigError(f"the special token {token!r} is also a token of the alphabet")
    kmers = map("".join, itertools.product(letters, repeat=k)) if k > 1 else ()
    model = replace(blueprint.config.model, vocab=numbered([*blueprint.reserved, *letters, *kmers]))
    if k == 1:
        return blueprint.build(model)
    # With no merges, k letters are a token if the vocabulary has them, and single letters if not.
    config = replace(blueprint.config, pre_tokenizer=schema.FixedLength(k))
    return replace(blueprint, config=config).build(replace(model, ignore_merges=True))
