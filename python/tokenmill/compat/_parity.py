"""Parity-aware BPE: each merge is the most frequent pair of the language that is worst off so far.

Words are counted by the core. The merges are found here, since the core's trainer knows only one corpus.
"""

import functools
import heapq
import itertools
import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Pair = tuple[str, str]
Words = Mapping[str, int]


class _Corpus:
    """Weighted words as symbols, with the count and the places of each pair."""

    def __init__(self, words: Iterable[tuple[list[str], int]], symbols: "_Symbols") -> None:
        self._words, self._symbols = list(words), symbols
        self._counts: Counter[Pair] = Counter()
        self._places: defaultdict[Pair, set[int]] = defaultdict(set)
        self._queue: list[tuple[Any, ...]] = []
        self.length = self.first_length = sum(len(word) * weight for word, weight in self._words)
        self._enqueue({pair for at in range(len(self._words)) for pair in self._tally(at, 1)})

    def _tally(self, at: int, sign: int) -> list[Pair]:
        word, weight = self._words[at]
        pairs = list(filter(self._symbols.may_merge, itertools.pairwise(word)))
        for pair in pairs:
            self._counts[pair] += sign * weight
            self._places[pair].add(at)
        return pairs

    def _enqueue(self, pairs: Iterable[Pair]) -> None:
        for pair in pairs:
            heapq.heappush(self._queue, (-self._counts[pair], *map(self._symbols.last_first, pair), pair))

    def best(self, min_frequency: int) -> Pair | None:
        while self._queue:
            negated, *_, pair = heapq.heappop(self._queue)
            if (count := self._counts[pair]) == -negated:
                return pair if count >= min_frequency else None
            if count > 0:
                self._enqueue([pair])
        return None

    def merge(self, pair: Pair, token: str) -> None:
        made = set()
        for at in self._places.pop(pair, ()):
            self._tally(at, -1)
            word, weight = self._words[at]
            merged, rest = [], word[::-1]
            while rest:
                symbol = rest.pop()
                if rest and (symbol, rest[-1]) == pair:
                    symbol, rest[-1:] = token, []
                merged.append(symbol)
            self._words[at], self.length = (merged, weight), self.length - (len(word) - len(merged)) * weight
            made |= {it for it in self._tally(at, 1) if token in it}
        self._enqueue(made)


class _Symbols:
    """The vocabulary so far, in order of id, with the characters that each token covers."""

    def __init__(self, options: Any, training: list[Words], development: list[Words]) -> None:
        self._prefix, self._suffix = options.continuing_subword_prefix or "", options.end_of_word_suffix or ""
        self._longest = math.inf if options.max_token_length is None else max(options.max_token_length - 1, 2)
        # Orders strings from last to first, since the reference gives a tie to the last.
        self.last_first = functools.cache(lambda token: (*(-ord(it) for it in token), 1))
        seen: dict[str, float] = defaultdict(int)
        for word, count in itertools.chain.from_iterable(words.items() for words in training + development):
            for character in word:
                seen[character] += count
        seen |= dict.fromkeys(options.initial_alphabet, math.inf)
        alphabet = sorted(sorted(seen, key=lambda it: (-seen[it], it))[: options.limit_alphabet])
        self.lengths = dict.fromkeys([*(token.content for token in options.special_tokens), *alphabet], 1)
        marked = {symbol for words in training for word in words for symbol in self.spell(word)}
        self.lengths |= dict.fromkeys(sorted(marked), 1)

    def spell(self, word: str) -> list[str]:
        """Characters outside the vocabulary vanish."""
        return [
            self._prefix * (at > 0) + character + self._suffix * (at == len(word) - 1)
            for at, character in enumerate(word)
            if character in self.lengths
        ]

    def corpus(self, words: Words, only_whole: bool = False) -> _Corpus:
        spelled = ((word, self.spell(word)) for word in words)
        if only_whole:
            spelled = (
                (word, it) for word, it in spelled if len(it) == len(word) and self.lengths.keys() >= {*it}
            )
        return _Corpus(((symbols, words[word]) for word, symbols in spelled), self)

    def may_merge(self, pair: Pair) -> bool:
        return self.lengths[pair[0]] + self.lengths[pair[1]] <= self._longest

    def add(self, left: str, right: str) -> str:
        token = left + right.removeprefix(self._prefix)
        self.lengths[token] = self.lengths[left] + self.lengths[right]
        return token


def _pairs_by_need(
    options: Any, languages: list[_Corpus], measures: list[_Corpus], ratio: list[float] | None
) -> Iterator[Pair]:
    def advantage(at: int) -> float:
        corpus = measures[at]
        if ratio is None:
            return -corpus.length
        return corpus.first_length / corpus.length / ratio[at] if corpus.length else math.inf

    left, recent = list(range(len(languages))), deque[int](maxlen=options.window_size)
    while left:
        order = sorted(left, key=advantage)
        chosen = order[0]
        if options.variant == "window":
            # A language that has had more than its share of late waits, unless all of them have. Once one
            # has run dry, the reference gives such a turn to the first, even if that is the one.
            share, order = options.alpha / len(languages), order + [0] * (len(left) < len(languages))
            chosen = next((at for at in order if recent.count(at) / options.window_size <= share), order[-1])
            recent.append(chosen)
        if chosen in left and (pair := languages[chosen].best(options.min_frequency)):
            yield pair
        elif chosen in left:
            left.remove(chosen)


def learn(
    options: Any, training: list[Words], development: list[Words], ratio: list[float] | None
) -> tuple[list[str], list[Pair]]:
    """The tokens by id, and the merges by rank."""
    symbols = _Symbols(options, training, development)
    languages = [symbols.corpus(words) for words in training]
    held_out = [symbols.corpus(words, only_whole=True) for words in development]
    # The first merges are chosen over all languages together.
    together = symbols.corpus(sum(map(Counter, training), Counter[str]()) if options.global_merges else {})
    by_need = _pairs_by_need(options, languages, held_out or languages, ratio)
    wanted = options.num_merges - len(symbols.lengths) * options.total_symbols
    merges: list[Pair] = []
    while len(merges) < wanted:
        is_global = len(merges) < options.global_merges
        if not (pair := together.best(options.min_frequency) if is_global else next(by_need, None)):
            break
        merges.append(pair)
        token = symbols.add(*pair)
        for corpus in (*languages, *held_out, *[together] * is_global):
            corpus.merge(pair, token)
    return list(symbols.lengths), merges
