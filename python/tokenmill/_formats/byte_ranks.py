"""The config of a BPE that runs by the ranks of byte strings, as tiktoken's and Tekken's do."""

import re
from collections.abc import Mapping
from itertools import pairwise

from msgspec.structs import replace

from .._config import schema as s
from .._config.alphabets import BYTE_ALPHABET
from .._config.respelling import keeping_spelled
from .._config.rules import Rules
from ..errors import ConfigError
from .converted import added_token, merges_into_one, merges_of, raw
from .rust_regex import respell

_BYTES = s.ByteLevel(add_prefix_space=False, trim_offsets=False, use_regex=False)
_SPACES = r"\s+(?!\S)|\s+"
_LAST_SPACES = r"\s++\z|"


def build(
    ranks: Mapping[bytes, int], pattern: str, special_tokens: Mapping[str, int], rules: Rules
) -> s.Config:
    """A token's id is its rank."""
    ranked = sorted(ranks, key=ranks.__getitem__)
    vocab = {token.decode("latin-1").translate(BYTE_ALPHABET): ranks[token] for token in ranked}
    _check(vocab, special_tokens)
    shares_ids = len(set(special_tokens.values())) < len(special_tokens)
    differences = [
        *rules.differences,
        *["of special tokens with one id, it matches only the first"] * shares_ids,
    ]
    model = s.BPE(
        # A special token has the id that it states only if the model has it too.
        vocab=raw(vocab | dict(special_tokens)),
        merges=merges_of(list(vocab)),
        ignore_merges=True,
        # Naming a token that is not there makes an error of a byte that has no rank.
        unk_token=None if all(bytes([byte]) in ranks for byte in range(256)) else "<a rank for each byte>",
    )
    split = s.Split({"Regex": _simplified(respell(pattern), ranks)}, "Removed", invert=True)
    added = [added_token(id, token, special=True) for token, id in special_tokens.items()]
    return s.Config(
        # The last added token of an id gives its text, and the first spelling is the one that is meant.
        added_tokens=added[::-1] if shares_ids else added,
        pre_tokenizer=s.PreTokenizers([split, _BYTES]),
        model=model,
        decoder=keeping_spelled(_BYTES, special_tokens),
        rules=replace(rules, equal_ranks=[], shared_ids=shares_ids, differences=differences),
    )


def _check(vocab: dict[str, int], special_tokens: Mapping[str, int]) -> None:
    ids = set(vocab.values())
    if len(ids) < len(vocab):
        twice = next(rank for rank, after in pairwise(vocab.values()) if rank == after)
        raise ConfigError(f"two tokens have the rank {twice}")
    if ids and not 0 <= min(ids) <= max(ids) < 2**32:
        raise ConfigError("a rank is not between 0 and 2**32 - 1")
    for token, id in special_tokens.items():
        if not (isinstance(token, str) and token and type(id) is int and 0 <= id < 2**32):
            raise ConfigError(f"special_tokens maps spellings to ids, and not {token!r:.80} to {id!r:.40}")
        if id in ids or token in vocab:
            raise ConfigError(f"the special token {token!r:.80} has the id or spelling of an ordinary one")


def _simplified(pattern: str, ranks: Mapping[bytes, int]) -> str:
    """An equivalent in the spelling that the scanner knows."""
    # Where the first of these fails, just one space is left.
    if pattern.endswith("|" + _SPACES[:-1]):
        pattern += "+"
    pattern = pattern.replace(f"|{_LAST_SPACES}{_SPACES}", f"|{_SPACES}")
    by_lines = rf"\s*[\r\n]|{_SPACES}"
    if pattern.endswith(f"|{_LAST_SPACES}{by_lines}") and _lines_stay_apart(ranks):
        return pattern.removesuffix(_LAST_SPACES + by_lines) + by_lines
    return pattern


def _lines_stay_apart(ranks: Mapping[bytes, int]) -> bool:
    """Whether white space gives the same tokens if it is cut after its last newline."""
    if any(map(re.compile(rb"[\r\n][^\r\n]+\Z").search, ranks)):
        return False
    blanks = (token for token in ranks if token.decode(errors="replace").isspace())
    return all(
        merges_into_one([bytes([it]) for it in token], lambda a, b: ranks.get(a + b)) for token in blanks
    )
