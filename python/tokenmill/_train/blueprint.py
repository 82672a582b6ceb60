"""All of a tokenizer but its vocabulary."""

from collections.abc import Callable, Iterable
from typing import Self

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from .._config import schema
from .._config.respelling import keeping_spelled
from .._config.rules import NO_RULES, Rules
from .._engine.compile import compile_config
from .._engine.options import check_token
from .._formats.bundle import Bundle
from .._formats.roles import Companions, find_roles
from ..errors import ConfigError
from .renumber import renumber, stated_tokens


class Blueprint(msgspec.Struct, frozen=True):
    # Its model gives the kind and the settings, and its ids are places in `reserved`.
    config: schema.Config
    # The tokens that take the first ids.
    reserved: list[str]
    # Those of them that become special, beside the config's added tokens.
    special_tokens: list[str]
    # By names such as `pad_token`.
    roles: dict[str, str]
    companions: Companions
    # Where the result will treat text otherwise than the tokenizer that it is like.
    caveat: str | None = None
    # Unless the user gives one.
    max_token_length: int | None = None

    @classmethod
    def like(cls, tok: Bundle, special_tokens: list[str]) -> Self:
        config, token_at = tok.compiled.config, tokens_by_id(tok)
        known = {token.content for token in config.added_tokens}
        special_tokens = [token for token in special_tokens if token not in known]
        reserved = list(dict.fromkeys(fixed_tokens(tok) + special_tokens))
        ids = {token: id for id, token in enumerate(reserved)}

        def move(stated: str, id: int) -> tuple[str, int]:
            token = token_at(id) or stated
            return token, ids.get(token, 0)

        added = [replace(it, id=ids[it.content]) for it in config.added_tokens if it.content]
        caveat = _caveat(config.rules or NO_RULES)
        config = replace(renumber(config, move), added_tokens=added, rules=UNSET)
        if isinstance(config.model, schema.Unigram) and config.model.unk_id is not None:
            config = replace(config, model=replace(config.model, unk_id=move("", config.model.unk_id)[1]))
        roles = {role: token for role, id in tok.roles.items() if (token := token_at(id))}
        return cls(config, reserved, special_tokens, roles, replace(tok.companions, notes=()), caveat)

    @property
    def with_added_tokens(self) -> schema.Config:
        """They are matched when words are counted, so nothing is learned from their spellings."""
        ids = {token: id for id, token in enumerate(self.reserved)}
        added = [
            schema.AddedToken(ids[token], token, False, False, False, normalized=False, special=True)
            for token in self.special_tokens
        ]
        return replace(self.config, added_tokens=self.config.added_tokens + added)

    def build(self, model: schema.Model) -> Bundle:
        """The vocabulary of `model` begins with the reserved tokens."""
        ids = {token: id for id, token in enumerate(self.reserved)}
        decoder = self.config.decoder and keeping_spelled(self.config.decoder, self.special_tokens)
        compiled = compile_config(replace(self.with_added_tokens, model=model, decoder=decoder))
        found = find_roles(compiled, self.companions, self.special_tokens)
        # A learned token may happen to be spelled like one that has a role.
        roles = {role: id for role, id in found.items() if id < len(ids)}
        roles |= {role: ids[token] for role, token in self.roles.items()}
        return Bundle(compiled, roles, self.companions)


def _caveat(rules: Rules) -> str | None:
    causes = ["matches the spellings of special tokens in text"] * bool(rules.unmatched)
    causes += ["treats the spaces beside user-defined symbols in another way"] * bool(rules.verbatim)
    fact = f"the new tokenizer is a tokenizer.json, so unlike the {rules.format} file it"
    return f"{fact} {', and '.join(causes)}" if causes else None


def tokens_by_id(tok: Bundle) -> Callable[[int], str | None]:
    """Like `id_to_token`, but an added token is spelled as its content, and never normalized."""
    added = {id: token for token, id in tok.compiled.engine.added_ids()}
    return lambda id: added.get(id) or tok.compiled.engine.id_to_token(id)


def fixed_tokens(tok: Bundle) -> list[str]:
    """The tokens that something other than the vocabulary relies on, in the order of their ids."""
    config, companions, token_at = tok.compiled.config, tok.companions, tokens_by_id(tok)
    tokens = [token.content for token in config.added_tokens]
    tokens += [token_at(id) or stated for stated, id in stated_tokens(config)]
    tokens += [
        token_at(id) or "" for id in (*tok.roles.values(), tok.compiled.engine.unk_id()) if id is not None
    ]
    named = (*companions.special_tokens.values(), *companions.unnamed_special_tokens)
    tokens += [token for token in named if tok.compiled.engine.token_to_id(token) is not None]
    if not isinstance(config.model, schema.Unigram) and config.model.unk_token:
        tokens.append(config.model.unk_token)
    ids = {token: tok.compiled.engine.token_to_id(token) for token in tokens if token}
    return sorted(ids, key=lambda token: (ids[token] is None, ids[token]))


def distinct_strings(name: str, given: Iterable[str]) -> list[str]:
    if isinstance(given, set | frozenset):
        raise TypeError(f"the order of {name} decides ids, so give a list and not a set")
    seen: dict[str, None] = {}
    for item in given:
        if not isinstance(item, str):
            raise TypeError(f"{name} must hold str, not {type(item).__name__}")
        if not item:
            raise ConfigError(f"{name} holds an empty string")
        if item in seen:
            raise ConfigError(f"{item!r:.80} is repeated in {name}")
        seen[check_token(str(item))] = None
    return list(seen)


def check_special_tokens(given: Iterable[str]) -> list[str]:
    if isinstance(given, str):
        raise TypeError("special_tokens is a list of tokens, not one str")
    return distinct_strings("special_tokens", given)
