"""Adds tokens so that each has an id of its own, and in another format is found and decoded as spelled."""

import msgspec
from msgspec.structs import replace

from .._config import schema as s
from .._config.respelling import keeping_spelled, mistakable
from .._config.rules import SYMBOLS_DIFFER, Rules
from .._serialize import serialize
from ..errors import ConfigError
from .compile import Compiled


def add_tokens(compiled: Compiled, tokens: list[str], special: bool) -> Compiled:
    config, engine = compiled.config, compiled.engine
    distinct = [token for token in dict.fromkeys(tokens) if token]
    new = [token for token in distinct if engine.token_to_id(token) is None]
    symbols: list[str] = []
    if (rules := config.rules) and rules.is_another_format:
        if config.decoder and any(isinstance(step, s.ByteLevel) for step in s.flatten(config.decoder)):
            _check_spellings(compiled, distinct)
            compiled = compiled.changed(decoder=keeping_spelled(config.decoder, new))
        # These normalizers put a space first, so a normalized token would be found only after one.
        if config.normalizer and not special:
            symbols = [token for token in distinct if " " not in token]
        compiled = compiled.changed(rules=_with_symbols(rules, symbols))
    as_spelled = set(tokens if special else symbols)
    added = [
        s.AddedToken(id, token, False, False, False, normalized=token not in as_spelled, special=special)
        for id, token in enumerate(tokens, engine.vocab_size(True))
    ]
    larger = compiled.with_tokens(added)
    ids = map(larger.engine.token_to_id, new)
    if any(id is not None and engine.id_to_token(id) is not None for id in ids):
        return larger.changed(model=_with_last_ids(compiled, new))
    return larger


def _with_symbols(rules: Rules, symbols: list[str]) -> Rules:
    """They become what SentencePiece calls user-defined symbols."""
    if not symbols:
        return rules
    normalizer = rules.normalizer
    return replace(
        rules,
        verbatim=_union(rules.verbatim, symbols),
        normalizer=normalizer and replace(normalizer, symbols=_union(normalizer.symbols, symbols)),
        differences=_union(rules.differences, [SYMBOLS_DIFFER]),
    )


def _union(old: list[str], new: list[str]) -> list[str]:
    return list(dict.fromkeys(old + new))


def _check_spellings(compiled: Compiled, tokens: list[str]) -> None:
    added = {token.content for token in compiled.config.added_tokens}
    for token in mistakable(tokens):
        if token not in added and (id := compiled.engine.token_to_id(token)) is not None:
            raise ConfigError(
                f"{token!r:.80} cannot be added: it is the name of id {id}, which has other bytes"
            )


def _with_last_ids(compiled: Compiled, new: list[str]) -> s.Model:
    """An added token that the model lacks is numbered by count, which after a gap can be an id in use."""
    engine = compiled.engine
    first = (engine.largest_id() or 0) + 1
    if first + len(new) > 2**32:
        raise ConfigError(f"the ids reach {first - 1:,}, which leaves no room for more")
    vocab = engine.model_vocab() | dict(engine.added_ids())
    vocab |= {token: id for id, token in enumerate(new, first)}
    table = serialize(dict(sorted(vocab.items(), key=lambda entry: (entry[1], entry[0]))))
    return replace(compiled.config.model, vocab=msgspec.Raw(table))
