"""What each reader of another format gives, and the parts that several of them need."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, AnyStr, NamedTuple

import msgspec

from .._config.schema import AddedToken, Config
from .._core import list_merges
from .._serialize import serialize


class Converted(NamedTuple):
    config: Config
    # Roles and templates, as a tokenizer_config.json would state them.
    settings: Mapping[str, Any] = {}


def raw(table: object) -> msgspec.Raw:
    return msgspec.Raw(serialize(table))


def added_token(id: int, content: str, *, special: bool) -> AddedToken:
    return AddedToken(id, content, False, False, False, False, special)


def merges_of(tokens: Sequence[str]) -> msgspec.Raw:
    """Every way to join two of `tokens` into a third, in the order of the third."""
    return msgspec.Raw(list_merges(tokens))


def merges_into_one(parts: list[AnyStr], rank: Callable[[AnyStr, AnyStr], int | None]) -> bool:
    """Whether BPE joins all of `parts`. Too many to try count as not."""
    while len(parts) <= 256 and (
        joins := [(it, at) for at, pair in enumerate(pairwise(parts)) if (it := rank(*pair)) is not None]
    ):
        _, at = min(joins)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return len(parts) == 1


def merges_by_score(pieces: Iterable[tuple[str, float]]) -> tuple[msgspec.Raw, list[list[str]]]:
    """The merges and `Rules.equal_ranks` of a BPE that always makes the piece of the highest score."""
    ranked = sorted(pieces, key=lambda piece: -piece[1])
    groups = ([text for text, _ in group if len(text) > 1] for _, group in groupby(ranked, lambda it: it[1]))
    return merges_of([text for text, _ in ranked]), [group for group in groups if len(group) > 1]
