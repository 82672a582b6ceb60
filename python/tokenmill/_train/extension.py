"""Goes on training a BPE model from where its merges end."""

from msgspec.structs import replace

from .._config import schema
from .._config.alphabets import BYTE_TOKENS
from .._core import WordCounts
from .._engine.options import whole
from .._formats.bundle import Bundle
from .._formats.converted import raw
from ..errors import ConfigError
from .blueprint import fixed_tokens
from .counting import Pipeline
from .merges import read_merges
from .renumber import stated_tokens
from .trainers import BpeTrainer
from .training import LARGEST_SIZE, check_limits, check_not_empty, marks, warn_if_unfilled


class Extension:
    """Checks its arguments when it is made, so before any text is read."""

    def __init__(
        self, tok: Bundle, new_tokens: int, min_frequency: int, max_token_length: int | None
    ) -> None:
        config = tok.compiled.config
        if not isinstance(config.model, schema.BPE):
            kind = type(config.model).__name__
            raise ConfigError(
                f"only a BPE model can be extended, and this is {kind}; train a new one like it"
            )
        if config.rules and config.rules.model:
            raise ConfigError(
                f"this {config.rules.format} model does not run by merges, so it cannot get more"
            )
        self.config, self.pipeline, self._tok, self._model = config, Pipeline.of(config), tok, config.model
        self._first_id = 1 + max(
            [tok.compiled.engine.largest_id() or 0, *(id for _, id in stated_tokens(config))]
        )
        self._count = whole("the number of new tokens", new_tokens, 1, LARGEST_SIZE - len(tok))
        if self._first_id + self._count > 2**32:
            raise ConfigError(f"the ids reach {self._first_id - 1:,}, which leaves no room for more")
        self._min_frequency, self._longest = check_limits(min_frequency, max_token_length)

    def learn(self, counts: WordCounts, threads: int | None) -> Bundle:
        check_not_empty(counts)
        tok, model = self._tok, self._model
        # An added token that the model lacks takes the next free id, so it must join the model to stay put.
        vocab = dict(sorted(tok.vocab().items(), key=lambda entry: (entry[1], entry[0])))
        places, old_merges = {token: at for at, token in enumerate(vocab)}, read_merges(model)
        prefix, suffix = marks(model)
        tokens, merges = BpeTrainer(
            vocab_size=len(vocab) + self._count,
            first_tokens=list(vocab),
            old_merges=[(places[left], places[right], places[both]) for left, right, both in old_merges],
            limit_alphabet=self._most_new_characters(),
            min_frequency=self._min_frequency,
            max_token_length=self._longest,
            prefix=prefix,
            suffix=suffix,
            unknown_separates=True,
            ignore_merges=bool(model.ignore_merges),
            banned=fixed_tokens(tok) + (BYTE_TOKENS if model.byte_fallback else []),
        ).learn(counts, threads)
        # Marked forms of old characters can take more than all the room, and then there are no merges.
        new = tokens[len(vocab) :][: self._count]
        warn_if_unfilled(len(new), self._count, "new tokens")
        vocab |= {token: id for id, token in enumerate(new, self._first_id)}
        model = replace(model, vocab=raw(vocab), merges=raw([merge[:2] for merge in old_merges] + merges))
        return tok.derived(tok.compiled.changed(model=model), tok.roles)

    def _most_new_characters(self) -> int:
        """Characters that would be lost come first. If bytes can spell them, half the room is for merges."""
        return (self._count + 1) // 2 if self._model.byte_fallback else self._count
