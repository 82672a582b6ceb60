"""`train`, `count_words` and `from_alphabet`, and the learners that give a `Tokenizer`."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ._core import WordCounts
from ._tokenizer import Texts, Tokenizer
from ._train import extension, training
from ._train.alphabet import build
from ._train.counting import Pipeline
from ._train.presets import choose_blueprint


class _Learner:
    def __init__(self, learner: training.Training | extension.Extension) -> None:
        self._learner, self.config, self.pipeline = learner, learner.config, learner.pipeline

    def learn(self, counts: WordCounts, threads: int | None) -> Tokenizer:
        return Tokenizer._create(self._learner.learn(counts, threads))


class Training(_Learner):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(training.Training(*arguments, **options))


class Extension(_Learner):
    def __init__(self, tok: Tokenizer, *arguments: Any) -> None:
        super().__init__(extension.Extension(tok._bundle, *arguments))


def train(
    texts: Texts,
    vocab_size: int,
    *,
    preset: str | None = None,
    like: Any = None,
    special_tokens: Iterable[str] | None = None,
    min_frequency: int = 0,
    max_token_length: int | None = None,
    alphabet: Iterable[str] | None = None,
    threads: int | None = None,
) -> Tokenizer:
    """A new tokenizer of `vocab_size` tokens in all, from texts or from what `count_words` gave.

    `preset` is gpt4 (the default), gpt2, llama, bert, unigram, words or sequences, and `special_tokens`
    replaces its own. In its place, `like` is a tokenizer, or anything that `load` takes, whose pipeline,
    added tokens, roles and templates are kept; `special_tokens` then adds to them. The letters of `alphabet`
    get tokens even if the texts lack them. The result depends on neither threads nor the texts' order.
    """
    blueprint = choose_blueprint(preset, like, special_tokens)
    learner = training.Training(blueprint, vocab_size, min_frequency, max_token_length, alphabet)
    return Tokenizer._create(learner.learn(learner.pipeline.count(texts, threads), threads))


def count_words(
    texts: Texts,
    *,
    preset: str | None = None,
    like: Any = None,
    special_tokens: Iterable[str] | None = None,
    threads: int | None = None,
) -> Counter[str]:
    """How often each word occurs, spelled as the model sees it.

    `train` takes the result, or a sum of them, in place of texts. So do `tok.extend` and `tok.prune`, if
    the words were counted with `like=tok`.
    """
    config = choose_blueprint(preset, like, special_tokens).with_added_tokens
    return Counter(Pipeline.of(config).count(texts, threads).to_dict())


def from_alphabet(
    alphabet: Iterable[str], k: int = 1, *, special_tokens: Iterable[str] | None = None
) -> Tokenizer:
    """A tokenizer with a token for each `k` letters in a row, and single letters for a remainder."""
    return Tokenizer._create(build(alphabet, k, special_tokens))
