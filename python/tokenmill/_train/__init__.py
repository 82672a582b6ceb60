"""Makes tokenizers. The work is imported only when it is asked for.

From the bottom up: `counting` turns texts into counted words, and `trainers` turns those into a model.
`blueprint` and `presets` describe all of a tokenizer but its vocabulary. `training`, `extension`,
`pruning` and `alphabet` each give a whole tokenizer.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from .._tokenizer import Texts, Tokenizer

DEFAULT_PRESET = "gpt4"


def train(
    texts: Texts,
    vocab_size: int,
    *,
    preset: str = DEFAULT_PRESET,
    like: Any = None,
    special_tokens: Iterable[str] | None = None,
    min_frequency: int = 0,
    max_token_length: int | None = None,
    threads: int | None = None,
) -> Tokenizer:
    """A new tokenizer of `vocab_size` tokens in all, from texts or from what `count_words` gave.

    `preset` is gpt4, gpt2, llama, bert, unigram, words or sequences, and `special_tokens` replaces its own.
    `like` is a tokenizer, or anything that `load` takes, whose pipeline, added tokens, roles and templates
    are kept; `special_tokens` then adds to them. The result depends on neither threads nor the texts' order.
    """
    from .presets import choose_blueprint
    from .training import Training

    blueprint = choose_blueprint(preset, like, special_tokens)
    training = Training(blueprint, vocab_size, min_frequency, max_token_length)
    return training.learn(training.pipeline.count(texts, threads), threads)


def count_words(
    texts: Texts, *, preset: str = DEFAULT_PRESET, like: Any = None, threads: int | None = None
) -> Counter[str]:
    """How often each word occurs, spelled as the model sees it.

    `train` takes the result, or a sum of them, in place of texts. So do `tok.extend` and `tok.prune`, if
    the words were counted with `like=tok`.
    """
    from .counting import Pipeline
    from .presets import choose_blueprint

    return Counter(Pipeline.of(choose_blueprint(preset, like, None).config).count(texts, threads).to_dict())


def from_alphabet(
    alphabet: Iterable[str], k: int = 1, *, special_tokens: Iterable[str] | None = None
) -> Tokenizer:
    """A tokenizer with a token for each `k` letters in a row, and single letters for a remainder."""
    from .alphabet import build

    return build(alphabet, k, special_tokens)
