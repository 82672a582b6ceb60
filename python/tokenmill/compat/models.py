"""Stands in for `tokenizers.models`."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from .._config import schema
from .._config.schema import LARGEST_ID
from .._engine.compile import Compiled, compile_config
from .._engine.options import ragged
from ..errors import ConfigError
from . import _model_files, trainers
from ._arguments import UnsupportedError, checked, ignore, to_json, typed, unsigned
from ._component import ComponentView, Setting, changes
from ._model_files import Path
from ._text import Token, byte_starts

_Vocab = Mapping[str, int] | Path | None


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _table(name: str, table: object, kind: type) -> msgspec.Raw:
    if _is_path(table) or not isinstance(table, kind):
        raise TypeError(
            f"{name} must be a {'dict' if kind is Mapping else 'list'}, not {type(table).__name__}"
        )
    return msgspec.Raw(to_json(dict(table) if isinstance(table, Mapping) else list(table)))  # type: ignore[call-overload]


class Model(ComponentView, section="model"):
    # Any engine that holds this model. Tokenizers share the compiled model with it.
    __slots__ = ("_compiled", "_sampling")

    _compiled: Compiled
    _sampling: tuple[float | None, int | None]

    def __init__(self) -> None:
        self._load(BPE()._config)

    @classmethod
    def _within(cls, compiled: Compiled) -> "Model":
        model: Model = object.__new__(cls._classes[type(compiled.config.model)])
        model._config, model._compiled, model._sampling = compiled.config.model, compiled, (None, None)
        return model

    @classmethod
    def _adopt(cls, component: Any) -> Self:
        model = super()._adopt(component)
        if isinstance(model, Unigram) and model is not component:
            model._load(model._config, exact_scores=True)
            model._sampling = component.alpha, component.nbest_size
        return model

    def _load(self, config: Any, exact_scores: bool = False) -> None:
        """Scores from JSON are read as the reference reads them, and Python's own floats exactly."""
        self._compiled = compile_config(schema.Config(model=config), exact_scores=exact_scores)
        self._config, self._sampling = config, getattr(self, "_sampling", (None, None))

    def _change(self, config: Any, exact_scores: bool = False) -> None:
        self._load(config, exact_scores)
        changes.note()

    def _build(self, config: Any) -> None:
        """From a constructor's arguments."""
        try:
            self._load(config)
        except ConfigError as error:
            try:
                msgspec.json.decode(config.vocab, type=dict[str, schema.Id])
            except msgspec.ValidationError:
                raise TypeError(f"vocab must map each token to an id: {error}") from None
            raise

    def _canonical(self) -> schema.Model:
        return _model_files.canonical(self._config)

    def _alone(self) -> Compiled:
        """An engine with no other stage."""
        compiled = self._compiled
        if compiled.config != (alone := schema.Config(model=compiled.config.model)):
            compiled = self._compiled = compiled.changed(**msgspec.structs.asdict(alone))
        return compiled

    def _refuse_sampling(self) -> None:
        if self._sampling[0]:
            raise UnsupportedError("tokenmill cannot sample from a Unigram model; set its alpha to None")

    def tokenize(self, sequence: str) -> list[Token]:
        self._refuse_sampling()
        out: dict[str, Any] = {}
        options = ragged(False, False, "default", offsets=True, tokens=True)
        self._alone().engine.encode(out, [typed("sequence", sequence, str)], None, options, 1, None)
        starts = byte_starts(sequence)
        spans = [(starts[start], starts[end]) for start, end in out["offset_mapping"].tolist()]
        if isinstance(self._config, schema.BPE):
            # The byte tokens of one character share its span, but here each has its own byte.
            for at in range(1, len(spans)):
                if (start := spans[at - 1][0]) >= spans[at][0] and spans[at - 1][1] - start > 1:
                    spans[at - 1], spans[at] = (start, start + 1), (start + 1, spans[at][1])
        return list(map(Token, out["input_ids"].tolist(), out["tokens"], spans))

    def token_to_id(self, token: str) -> int | None:
        return self._alone().engine.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self._alone().engine.id_to_token(unsigned("id", id, LARGEST_ID))

    def save(self, folder: Path, prefix: str | None = None, name: str | None = None) -> list[str]:
        """Writes the vocabulary and any merges, and returns their paths."""
        if name is not None:
            warnings.warn("the argument name is now called prefix", DeprecationWarning, stacklevel=2)
        return _model_files.save(self._config, folder, name if prefix is None else prefix)

    def get_trainer(self) -> trainers.Trainer:
        return trainers.Trainer._classes[type(self._config)]()

    def _clear_cache(self) -> None:
        """The engine's caches are bounded, and never change a result."""

    def _resize_cache(self, capacity: int) -> None:
        """The same holds here."""


class _Flag(Setting[bool]):
    def read(self, stored: bool | None) -> bool:
        return bool(stored)


class _Dropout(Setting[float | None]):
    def read(self, stored: float | None) -> float | None:
        return stored and float(np.float32(stored))


class BPE(Model, of=schema.BPE):
    __slots__ = ()

    dropout = _Dropout()
    unk_token = Setting[str | None]()
    continuing_subword_prefix = Setting[str | None]()
    end_of_word_suffix = Setting[str | None]()
    fuse_unk = _Flag()
    byte_fallback = _Flag()
    ignore_merges = _Flag()

    def __init__(
        self,
        vocab: _Vocab = None,
        merges: Iterable[tuple[str, str]] | Path | None = None,
        cache_capacity: int | None = None,
        dropout: float | None = None,
        unk_token: str | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        fuse_unk: bool | None = None,
        byte_fallback: bool = False,
        ignore_merges: bool = False,
        **unknown: object,
    ) -> None:
        ignore(unknown)
        if (vocab is None) != (merges is None) or _is_path(vocab) != _is_path(merges):
            raise ConfigError("give vocab and merges together, both as tables or both as paths")
        if isinstance(vocab, str | os.PathLike) and isinstance(merges, str | os.PathLike):
            vocab, merges = self.read_file(vocab, merges)
        config = checked(
            schema.BPE,
            *(dropout, unk_token, continuing_subword_prefix, end_of_word_suffix),
            *(fuse_unk, byte_fallback, ignore_merges),
            vocab=_table("vocab", {} if vocab is None else vocab, Mapping),
            merges=_table("merges", [] if merges is None else merges, Iterable),
        )
        self._build(config)

    @staticmethod
    def read_file(vocab: Path, merges: Path) -> tuple[dict[str, int], list[tuple[str, str]]]:
        return _model_files.read_vocab_json(vocab), _model_files.read_merges(merges)

    @classmethod
    def from_file(cls, vocab: Path, merges: Path, **kwargs: Any) -> Self:
        return cls(*cls.read_file(vocab, merges), **kwargs)


class WordPiece(Model, of=schema.WordPiece):
    __slots__ = ()

    unk_token = Setting[str]()
    continuing_subword_prefix = Setting[str]()
    max_input_chars_per_word = Setting[int]()

    def __init__(
        self,
        vocab: _Vocab = None,
        unk_token: str = "[UNK]",
        max_input_chars_per_word: int = 100,
        continuing_subword_prefix: str = "##",
        **unknown: object,
    ) -> None:
        ignore(unknown)
        vocab = self.read_file(vocab) if isinstance(vocab, str | os.PathLike) else vocab
        table = _table("vocab", {} if vocab is None else vocab, Mapping)
        self._build(
            checked(schema.WordPiece, unk_token, continuing_subword_prefix, max_input_chars_per_word, table)
        )

    @staticmethod
    def read_file(vocab: Path) -> dict[str, int]:
        return _model_files.read_vocab_lines(vocab)

    @classmethod
    def from_file(cls, vocab: Path, **kwargs: Any) -> Self:
        return cls(cls.read_file(vocab), **kwargs)


class WordLevel(Model, of=schema.WordLevel):
    __slots__ = ()

    unk_token = Setting[str]()

    def __init__(self, vocab: _Vocab = None, unk_token: str | None = None) -> None:
        vocab = self.read_file(vocab) if isinstance(vocab, str | os.PathLike) else vocab
        table = _table("vocab", {} if vocab is None else vocab, Mapping)
        self._build(checked(schema.WordLevel, table, "<unk>" if unk_token is None else unk_token))

    @staticmethod
    def read_file(vocab: Path) -> dict[str, int]:
        return _model_files.read_vocab_json(vocab)

    @classmethod
    def from_file(cls, vocab: Path, unk_token: str | None = None) -> Self:
        return cls(cls.read_file(vocab), unk_token)


class Unigram(Model, of=schema.Unigram):
    """`alpha` and `nbest_size` are kept, but encoding with an `alpha` is an error."""

    __slots__ = ()

    def __init__(
        self,
        vocab: Iterable[tuple[str, float]] | None = None,
        unk_id: int | None = None,
        byte_fallback: bool | None = None,
        alpha: float | None = None,
        nbest_size: int | None = None,
    ) -> None:
        if vocab is None:
            if unk_id is not None:
                raise ConfigError("unk_id needs a vocab")
            vocab, unk_id, byte_fallback = [("<unk>", 0.0)], 0, False
        pieces = typed("vocab", _table("vocab", vocab, Iterable), list[tuple[str, float]])
        config = checked(schema.Unigram, unk_id, msgspec.Raw(to_json(pieces)), byte_fallback or False)
        self._load(config, exact_scores=True)
        self._sampling = (
            typed("alpha", alpha, float | None),
            typed("nbest_size", nbest_size, schema.Size | None),
        )

    @property
    def alpha(self) -> float | None:
        return self._sampling[0]

    @alpha.setter
    def alpha(self, alpha: float | None) -> None:
        self._sampling = typed("alpha", alpha, float | None), self.nbest_size
        changes.note()

    @property
    def nbest_size(self) -> int | None:
        return self._sampling[1]

    @nbest_size.setter
    def nbest_size(self, nbest_size: int | None) -> None:
        self._sampling = self.alpha, typed("nbest_size", nbest_size, schema.Size | None)
