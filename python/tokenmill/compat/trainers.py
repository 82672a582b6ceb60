"""Stands in for `tokenizers.trainers`. Options that ask for a progress bar are kept, and show none."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar, Literal

import msgspec
from msgspec.structs import asdict, replace

from .._config import schema
from .._config.schema import Size
from .._core import WordCounts
from .._formats.converted import raw
from .._serialize import serialize
from .._train import counting
from .._train import trainers as native
from ..errors import ConfigError
from . import _added_token, _inputs, _parity
from ._arguments import checked, ignore, typed
from ._component import Setting
from ._repr import as_repr, as_str

# The options, in the order and with the names that the reference's pickles have.


class _AddedToken(schema.Record, frozen=True):
    content: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool


class _BpeTrainer(schema.Record, frozen=True):
    min_frequency: Size = 0
    vocab_size: Size = 30_000
    show_progress: bool = True
    progress_format: str = "Indicatif"
    special_tokens: list[_AddedToken] = msgspec.field(default_factory=list)
    limit_alphabet: Size | None = None
    initial_alphabet: list[str] = msgspec.field(default_factory=list)
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    max_token_length: Size | None = None
    words: dict[str, int] = msgspec.field(default_factory=dict)


class _WordPieceTrainer(schema.Record, frozen=True):
    bpe_trainer: _BpeTrainer


class _WordLevelTrainer(schema.Record, frozen=True):
    min_frequency: Size = 0
    vocab_size: Size = 30_000
    show_progress: bool = True
    special_tokens: list[_AddedToken] = msgspec.field(default_factory=list)
    words: dict[str, int] = msgspec.field(default_factory=dict)


class _UnigramTrainer(schema.Record, frozen=True):
    show_progress: bool = True
    vocab_size: Size = 8_000
    n_sub_iterations: Size = 2
    shrinking_factor: float = 0.75
    special_tokens: list[_AddedToken] = msgspec.field(default_factory=list)
    initial_alphabet: list[str] = msgspec.field(default_factory=list)
    unk_token: str | None = None
    max_piece_length: Size = 16
    seed_size: Size = 1_000_000
    words: dict[str, int] = msgspec.field(default_factory=dict)


class _ParityBpeTrainer(schema.Record, frozen=True):
    num_merges: Size
    variant: Literal["base", "window"]
    min_frequency: Size
    ratio: list[float] | None
    global_merges: Size
    window_size: Size
    alpha: float
    total_symbols: bool
    special_tokens: list[_AddedToken]
    show_progress: bool
    limit_alphabet: Size | None
    initial_alphabet: list[schema.Char]
    continuing_subword_prefix: str | None
    end_of_word_suffix: str | None
    max_token_length: Size | None


class _SpecialTokens(Setting[list[Any]]):
    def read(self, stored: list[_AddedToken]) -> list[_added_token.AddedToken]:
        return [_added_token.AddedToken(**asdict(token)) for token in stored]

    def write(self, value: Iterable[Any]) -> list[schema.AddedToken]:
        return _added_token.to_schemas(value, special=True)


class _Alphabet(Setting[list[str]]):
    def read(self, stored: list[str]) -> list[str]:
        return stored.copy()

    def write(self, value: Iterable[str]) -> list[str]:
        return sorted({text[0] for text in typed("initial_alphabet", value, list[str]) if text})


class _ProgressFormat(Setting[str]):
    _NAMES: ClassVar = {"indicatif": "Indicatif", "json": "JsonLines", "silent": "Silent"}

    def read(self, stored: str) -> str:
        return next(name for name, it in self._NAMES.items() if it == stored)

    def write(self, value: str) -> str:
        return self._NAMES.get(value, "Indicatif")


class Trainer:
    _classes: ClassVar[dict[type, type["Trainer"]]] = {}
    _model: ClassVar[type]
    _defaults: ClassVar[Any]
    _word_count = 0

    vocab_size = Setting[int]()
    show_progress = Setting[bool]()
    special_tokens = _SpecialTokens()

    def __init_subclass__(cls, of: type | None = None) -> None:
        if of:
            cls._classes[of], cls._model = cls, of

    def __init__(self, **options: Any) -> None:
        if not hasattr(self, "_model"):
            raise TypeError("Trainer is only a base class")
        self._config = self._defaults
        ignore(name for name in options if not isinstance(getattr(type(self), name, None), Setting))
        for name, value in options.items():
            if isinstance(getattr(type(self), name, None), Setting):
                setattr(self, name, value)

    def _change(self, config: Any) -> None:
        self._config = config

    def _first_tokens(self) -> list[str]:
        return list(dict.fromkeys(token.content for token in self._config.special_tokens))

    def _check(self, model: schema.Model) -> None:
        if type(model) is not self._model:
            name = self._classes[self._model].__name__
            raise ConfigError(f"{name} can only train a {self._model.__name__}, not a {type(model).__name__}")

    def _train(self, counts: WordCounts, model: Any) -> schema.Model:
        raise NotImplementedError

    def _state(self) -> Any:
        return self._config

    def __getstate__(self) -> bytes:
        return serialize({self._classes[self._model].__name__: self._state()})

    def __setstate__(self, state: bytes) -> None:
        (options,) = msgspec.json.decode(state).values()
        self._config = msgspec.convert(options.get("bpe_trainer", options), type(self._defaults))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({as_repr(self._state())})"

    def __str__(self) -> str:
        return f"{type(self).__name__}({as_str(self._state())})"


class _MergeTrainer(Trainer):
    min_frequency = Setting[int]()
    limit_alphabet = Setting[int | None]()
    initial_alphabet = _Alphabet()
    continuing_subword_prefix = Setting[str | None]()
    end_of_word_suffix = Setting[str | None]()

    def _options(self) -> dict[str, Any]:
        limit = self._config.max_token_length
        return {
            "vocab_size": self.vocab_size,
            "first_tokens": self._first_tokens(),
            "min_frequency": self.min_frequency,
            "initial_alphabet": "".join(self.initial_alphabet),
            "limit_alphabet": self.limit_alphabet,
            "prefix": self.continuing_subword_prefix or "",
            "suffix": self.end_of_word_suffix or "",
            # The reference stops one short, but always merges two characters.
            "max_token_length": None if limit is None else max(limit - 1, 2),
        }


class BpeTrainer(_MergeTrainer, of=schema.BPE):
    _defaults = _BpeTrainer()

    max_token_length = Setting[int | None]()
    progress_format = _ProgressFormat()

    def get_word_count(self) -> int:
        """How many distinct words it was last trained on."""
        return self._word_count

    def _train(self, counts: WordCounts, model: schema.BPE) -> schema.Model:
        self._word_count = len(counts)
        return replace(
            native.BpeTrainer(**self._options()).train(counts, model),
            continuing_subword_prefix=self.continuing_subword_prefix,
            end_of_word_suffix=self.end_of_word_suffix,
        )


class WordPieceTrainer(_MergeTrainer, of=schema.WordPiece):
    _defaults = _BpeTrainer(continuing_subword_prefix="##")

    def _state(self) -> _WordPieceTrainer:
        return _WordPieceTrainer(self._config)

    def _train(self, counts: WordCounts, model: schema.WordPiece) -> schema.Model:
        model = native.WordPieceTrainer(**self._options()).train(counts, model)
        return (
            replace(model, continuing_subword_prefix="##")
            if self.continuing_subword_prefix is None
            else model
        )


class WordLevelTrainer(Trainer, of=schema.WordLevel):
    _defaults = _WordLevelTrainer()

    min_frequency = Setting[int]()

    def _train(self, counts: WordCounts, model: schema.WordLevel) -> schema.Model:
        trainer = native.WordLevelTrainer(
            vocab_size=self.vocab_size, first_tokens=self._first_tokens(), min_frequency=self.min_frequency
        )
        return trainer.train(counts, model)


class UnigramTrainer(Trainer, of=schema.Unigram):
    _defaults = _UnigramTrainer()

    initial_alphabet = _Alphabet()
    unk_token = Setting[str | None]()
    max_piece_length = Setting[int]()
    shrinking_factor = Setting[float]()
    n_sub_iterations = Setting[int]()
    seed_size = Setting[int]()

    def _train(self, counts: WordCounts, model: schema.Unigram) -> schema.Model:
        first, unknown = self._first_tokens(), self.unk_token
        if unknown is not None and unknown not in first:
            first.insert(0, unknown)
        trainer = native.UnigramTrainer(
            vocab_size=self.vocab_size,
            first_tokens=first,
            initial_alphabet="".join(self.initial_alphabet),
            max_piece_length=self.max_piece_length,
            shrinking_factor=self.shrinking_factor,
            n_sub_iterations=self.n_sub_iterations,
            seed_size=self.seed_size,
        )
        return trainer.train(counts, replace(model, unk_id=None if unknown is None else first.index(unknown)))


class ParityBpeTrainer:
    """Balances BPE over languages. As in the reference, it is no `Trainer`, and is given the tokenizer."""

    num_merges = Setting[int]()
    variant = Setting[str]()
    min_frequency = Setting[int]()
    global_merges = Setting[int]()
    window_size = Setting[int]()
    alpha = Setting[float]()
    total_symbols = Setting[bool]()
    special_tokens = _SpecialTokens()
    show_progress = Setting[bool]()
    limit_alphabet = Setting[int | None]()
    initial_alphabet = _Alphabet()
    continuing_subword_prefix = Setting[str | None]()
    end_of_word_suffix = Setting[str | None]()
    max_token_length = Setting[int | None]()

    def __init__(
        self,
        num_merges: int = 32_000,
        variant: str = "base",
        min_frequency: int = 0,
        ratio: list[float] | None = None,
        global_merges: int = 0,
        window_size: int = 100,
        alpha: float = 2.0,
        total_symbols: bool = False,
        special_tokens: Iterable[Any] | None = None,
        show_progress: bool = True,
        limit_alphabet: int | None = None,
        initial_alphabet: Iterable[str] | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        max_token_length: int | None = None,
    ) -> None:
        special = _added_token.to_schemas(special_tokens or (), special=True)
        self._config = checked(
            _ParityBpeTrainer,
            *(num_merges, variant, min_frequency, ratio, global_merges, window_size, alpha, total_symbols),
            *(special, show_progress, limit_alphabet, initial_alphabet or []),
            *(continuing_subword_prefix, end_of_word_suffix, max_token_length),
        )

    def _change(self, config: Any) -> None:
        self._config = config

    def train_from_iterator(
        self,
        tokenizer: Any,
        train_iterators: Iterable[Iterable[Any]],
        dev_iterators: Iterable[Iterable[Any]] | None = None,
        ratio: list[float] | None = None,
    ) -> None:
        """One iterator a language. Need is measured on `dev_iterators`, else by `ratio`, else by length."""
        options, training = self._config, list(train_iterators)
        development = None if dev_iterators is None else list(dev_iterators)
        if not training or (development is not None and len(development) != len(training)):
            raise ConfigError("give one or more train_iterators, and as many dev_iterators if any")
        ratio = options.ratio if ratio is None else typed("ratio", ratio, list[float])
        ratio = None if development else ratio
        if ratio is not None and (len(ratio) != len(training) or not all(0 < it < math.inf for it in ratio)):
            raise RuntimeError("ratio needs one positive number for each language")
        if options.variant == "window" and not (options.window_size and 0 < options.alpha < math.inf):
            raise RuntimeError("window_size and alpha must be positive")
        stages = counting.Pipeline.of(replace(tokenizer._current().config, added_tokens=[]))

        def count(languages: list[Iterable[Any]]) -> list[_parity.Words]:
            return [stages.count(_inputs.texts_of_iterator(it), None).to_dict() for it in languages]

        tokens, merges = _parity.learn(options, count(training), count(development or []), ratio)
        model = schema.BPE(
            vocab=native.numbered(tokens),
            merges=raw(merges),
            continuing_subword_prefix=options.continuing_subword_prefix,
            end_of_word_suffix=options.end_of_word_suffix,
        )
        tokenizer.model = tokenizer.model._of(model)
        tokenizer.add_special_tokens(self.special_tokens)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = msgspec.to_builtins(self._config)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._config = msgspec.convert(state, _ParityBpeTrainer)

    def __repr__(self) -> str:
        return as_repr(self._config)
