"""Shrinks a vocabulary to the tokens that a corpus uses most."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from .._config import schema
from .._config.alphabets import BYTE_TOKENS
from .._engine.options import check_threads, ragged, whole
from .._formats.bundle import Bundle
from .._formats.converted import raw
from ..errors import ConfigError, EncodeError
from .blueprint import fixed_tokens, tokens_by_id
from .counting import Pipeline
from .merges import Merge, read_merges
from .renumber import renumber, stated_tokens
from .trainers import numbered
from .training import check_not_empty, marks

Parts = dict[str, tuple[str, str]]


def prune(
    tok: Bundle, texts: Iterable[Any], vocab_size: int, threads: int | None
) -> tuple[Bundle, NDArray[np.int64]]:
    config, vocab = tok.compiled.config, tok.vocab()
    size = whole("vocab_size", vocab_size, 1)
    if size > len(vocab):
        raise ConfigError(f"a size of {size:,} is more than the {len(vocab):,} tokens that there are")
    for token, id in stated_tokens(config):
        if tok.compiled.engine.id_to_token(id) is None:
            raise ConfigError(f"the template or padding gives {token!r:.80} the id {id}, which no token has")
    merges = read_merges(config.model) if isinstance(config.model, schema.BPE) else []
    parts, protected = _parts(merges, marks(config.model)[0]), _protected(tok, vocab)
    if size < (least := len(_with_parts(protected, parts))):
        raise ConfigError(
            f"a size of {size:,} is too small: the alphabet and the special tokens alone take {least:,}"
        )
    counts = Pipeline.of(config).count(texts, threads)
    check_not_empty(counts)
    kept = _choose(vocab, size, _uses(tok, counts.to_dict(), threads), parts, protected)
    return _rebuild(tok, kept, merges), np.array([vocab[token] for token in kept], np.int64)


def _protected(tok: Bundle, vocab: dict[str, int]) -> set[str]:
    model, tokens = tok.compiled.config.model, fixed_tokens(tok)
    if getattr(model, "byte_fallback", False):
        tokens += BYTE_TOKENS
    if (rules := tok.compiled.config.rules) and rules.is_another_format and isinstance(model, schema.Unigram):
        # SentencePiece's user-defined symbols, which are no added tokens there. Only they score above 0.
        pieces = msgspec.json.decode(model.vocab, type=list[tuple[str, float]])
        tokens += [piece for piece, score in pieces if score > 0]
    if not isinstance(model, schema.WordLevel):
        prefix, suffix = marks(model)
        tokens += [
            it for it in vocab if len(it) == 1 or len(it.removeprefix(prefix).removesuffix(suffix)) == 1
        ]
    return vocab.keys() & tokens


def _parts(merges: list[Merge], prefix: str) -> Parts:
    """The two tokens that each token is merged from."""

    def length(token: str) -> int:
        return len(token.removeprefix(prefix) or token)

    # Where text holds the prefix, a token can be merged from itself.
    merges = [it for it in merges if length(it[0]) < length(it[2]) > length(it[1])]
    ranks = {(left, right): (rank, both) for rank, (left, right, both) in enumerate(merges)}
    parts = {both: (left, right) for left, right, both in reversed(merges)}

    def symbols(token: str) -> list[str]:
        found, pending = [], [token]
        while pending:
            if (token := pending.pop()) in parts:
                pending += reversed(parts[token])
            else:
                found.append(token)
        return found

    def last_merge(word: list[str]) -> tuple[str, str] | None:
        while len(word) > 2:
            options = [
                (*ranks[pair], at) for at, pair in enumerate(itertools.pairwise(word)) if pair in ranks
            ]
            if not options:
                return None
            _, both, at = min(options)
            word[at : at + 2] = [both]
        return (word[0], word[1]) if (word[0], word[1]) in ranks else None

    # Converted vocabularies list every way to split a token, of which encoding only ever takes one.
    ways = Counter(both for _, _, both in merges)
    ambiguous = (token for token in parts if ways[token] > 1)
    return parts | {token: pair for token in ambiguous if (pair := last_merge(symbols(token)))}


def _with_parts(tokens: set[str], parts: Parts) -> set[str]:
    found = set(tokens)
    while tokens := {part for token in tokens for part in parts.get(token, ())} - found:
        found |= tokens
    return found


def _uses(tok: Bundle, words: dict[str, int], threads: int | None) -> dict[int, float]:
    """By id, how often the model gives each token for these words."""
    model = tok.compiled.config.model
    if isinstance(model, schema.BPE):
        model = replace(model, dropout=None)
    compiled = tok.compiled.changed(added_tokens=[], normalizer=None, pre_tokenizer=None, model=model)
    # In a fixed order, so that sums too large to be exact are still repeatable.
    spellings = sorted(words)
    out: dict[str, Any] = {}
    try:
        compiled.engine.encode(
            out, spellings, None, ragged(False, False, "default"), check_threads(threads), None
        )
    except EncodeError as error:
        raise EncodeError(
            f"a word of the corpus cannot be encoded: {str(error).partition(': ')[2]}"
        ) from None
    weights = np.repeat(np.array([words[word] for word in spellings], np.float64), np.diff(out["row_splits"]))
    ids, places = np.unique(out["input_ids"], return_inverse=True)
    return dict(zip(ids.tolist(), np.bincount(places, weights).tolist(), strict=True))


def _choose(
    vocab: dict[str, int], size: int, uses_by_id: dict[int, float], parts: Parts, protected: set[str]
) -> list[str]:
    """Drops the least used token that no other is merged from, again and again. Its uses go to its parts."""
    uses = {token: uses_by_id.get(id, 0) for token, id in vocab.items()}
    needs = Counter(itertools.chain(protected, *parts.values()))
    free = [(uses[token], -id, token) for token, id in vocab.items() if not needs[token]]
    heapq.heapify(free)
    while len(uses) > size:
        count, _, token = heapq.heappop(free)
        del uses[token]
        for part in parts.get(token, ()):
            uses[part] += count
            needs[part] -= 1
            if not needs[part]:
                heapq.heappush(free, (uses[part], -vocab[part], part))
    return sorted(uses, key=lambda token: (vocab[token], token))


def _rebuild(tok: Bundle, kept: list[str], merges: list[Merge]) -> Bundle:
    config, ids = tok.compiled.config, {token: id for id, token in enumerate(kept)}
    token_at = tokens_by_id(tok)

    def new_id(old: int) -> int:
        return ids[token_at(old) or ""]

    model = config.model
    if isinstance(model, schema.Unigram):
        # Scores stay as they are spelled. Added tokens that the model lacks come last, and stay outside it.
        scores = dict(msgspec.json.decode(model.vocab, type=list[tuple[str, msgspec.Raw]]))
        pieces = [(token, scores[token]) for token in kept if token in scores]
        model = replace(
            model, vocab=raw(pieces), unk_id=None if model.unk_id is None else new_id(model.unk_id)
        )
    else:
        own = tok.compiled.engine.model_vocab().keys()
        are_last = all(token in own for token in kept[: len(own & ids)])
        model = replace(model, vocab=numbered(token for token in kept if token in own or not are_last))
    if isinstance(model, schema.BPE):
        model = replace(model, merges=raw([it[:2] for it in merges if all(token in ids for token in it)]))
    config = renumber(config, lambda token, id: (token, new_id(id)))
    compiled = tok.compiled.changed(model=model, post_processor=config.post_processor, padding=config.padding)
    roles = {role: new_id(id) for role, id in tok.roles.items()}
    return tok.derived(compiled, roles)
