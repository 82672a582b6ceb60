"""The reference's mutable tokenizer, over the same engine as `tokenmill.Tokenizer`."""

import asyncio
import copyreg
import difflib
import functools
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Self, TypeVar

import msgspec
from msgspec.structs import replace

from .._config import schema
from .._config.schema import LARGEST_ID
from .._core import DropInFront
from .._engine.compile import Compiled, compile_file
from .._engine.options import STRATEGIES, choice
from .._engine.templates import added_token_count, describe_row
from .._files import read_file, write_atomically
from .._formats.hub import Repository
from .._formats.loading import as_bytes, warn_of_repairs
from .._serialize import serialize
from .._stored import check_pickle_version
from .._train import counting
from ..errors import EncodeError
from . import _inputs
from ._added_token import AddedToken, from_schema, to_schemas
from ._arguments import direction_of, ignore, unsigned
from ._calls import encodings_of, in_thread, run, with_byte_offsets
from ._component import ComponentView, changes
from ._encoding import Encoding, rows_of
from ._lazy import LazyFields, settings_of
from ._model_files import Path, canonical
from ._pipeline import Pipeline
from ._post_process import post_process
from ._repr import as_repr, as_str
from .decoders import Decoder
from .models import Model
from .normalizers import Normalizer
from .pre_tokenizers import PreTokenizer
from .processors import PostProcessor
from .trainers import Trainer

T = TypeVar("T")
PICKLE_VERSION = 1
_STAGES: tuple[type[ComponentView], ...] = (Normalizer, PreTokenizer, PostProcessor, Decoder)
_SETTINGS = (
    *(stage._section for stage in _STAGES),
    "model",
    "padding",
    "truncation",
    "encode_special_tokens",
)


class _Section(Generic[T]):
    def __init__(self, family: type[ComponentView]) -> None:
        self._family = family

    def __get__(self, tok: Any, kind: type | None = None) -> T:
        component: Any = self if tok is None else tok._pipeline.components[self._family._section]
        return component  # type: ignore[no-any-return]

    def __set__(self, tok: Any, component: Any) -> None:
        is_absent = component is None and self._family is not Model
        tok._pipeline.assign(self._family._section, None if is_absent else self._family._adopt(component))


class Tokenizer(DropInFront):
    normalizer = _Section[Any](Normalizer)
    pre_tokenizer = _Section[Any](PreTokenizer)
    model = _Section[Any](Model)
    post_processor = _Section[Any](PostProcessor)
    decoder = _Section[Any](Decoder)
    encode_special_tokens: bool

    def __init__(self, model: Model | None = None) -> None:
        model = Model._adopt(model)
        self._hold(model._alone(), model)

    def _hold(self, compiled: Compiled, model: Model | None = None) -> Self:
        config = compiled.config
        components: dict[str, Any] = {"model": model or Model._within(compiled)}
        for family in _STAGES:
            stage = getattr(config, family._section)
            components[family._section] = None if stage is None else family._of(stage)
        self._pipeline = Pipeline(compiled, components)
        self._truncation, self._padding = config.truncation, config.padding
        self.encode_special_tokens = False
        return self

    def __setattr__(self, name: str, value: object) -> None:
        # The reference holds any attribute, and libraries do tag it and wrap its methods.
        if type(self) is Tokenizer and name[:1] != "_" and name not in _SETTINGS and not callable(value):
            advice = "".join(
                f"; did you mean {it!r}?" for it in difflib.get_close_matches(name, _SETTINGS, 1, 0.8)
            )
            warnings.warn(
                f"{name!r} is no setting of a Tokenizer, and changes no result{advice}", stacklevel=2
            )
        super().__setattr__(name, value)
        if name in ("_truncation", "_padding", "encode_special_tokens"):
            changes.note()

    def _current(self) -> Compiled:
        return self._pipeline.current()

    @property
    def _has_exact_scores(self) -> bool:
        """Whether `to_str` writes Unigram scores that need a correctly rounding parser."""
        return self._current().exact_scores

    # Loading and saving

    def _open(self, data: bytes, name: str) -> Self:
        compiled, document = compile_file(data, name)
        warn_of_repairs(name, document.repairs, stacklevel=3)
        return self._hold(compiled)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls.__new__(cls)._open(read_file(os.fspath(path)), os.fspath(path))

    @classmethod
    def from_str(cls, json: str) -> Self:
        return cls.__new__(cls)._open(as_bytes(json), "the tokenizer JSON")

    @classmethod
    def from_buffer(cls, buffer: bytes) -> Self:
        return cls.__new__(cls)._open(as_bytes(buffer), "the tokenizer JSON")

    @classmethod
    def from_pretrained(cls, identifier: str, revision: str = "main", token: str | None = None) -> Self:
        path = Repository(identifier, revision, token).tokenizer_file()
        return cls.__new__(cls)._open(read_file(path), identifier)

    def _config(self, *, is_canonical: bool = True) -> schema.Config:
        config = self._current().config
        views = {stage._section: getattr(self, stage._section) for stage in _STAGES}
        return replace(
            config,
            **{section: view._canonical() for section, view in views.items() if view is not None},
            truncation=self._truncation,
            padding=self._padding,
            added_tokens=self._pipeline.added_tokens(),
            model=canonical(config.model) if is_canonical else config.model,
        )

    def to_str(self, pretty: bool = False) -> str:
        data = serialize(self._config())
        return (msgspec.json.format(data, indent=2) if pretty else data).decode()

    def save(self, path: Path, pretty: bool = True) -> None:
        write_atomically(path, self.to_str(pretty).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        json = serialize(self._config(is_canonical=False)).decode()
        state = PICKLE_VERSION, json, self.encode_special_tokens
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]

    def __getstate__(self) -> bytes:
        return self.to_str().encode()

    def __setstate__(self, state: tuple[int, str, bool] | bytes) -> None:
        if isinstance(state, bytes):
            self._open(state, "the pickle")
            return
        check_pickle_version(state[0], PICKLE_VERSION)
        self._open(state[1].encode(), "the pickle").encode_special_tokens = state[2]

    def __repr__(self) -> str:
        return "Tokenizer" + as_repr(self._config()).removeprefix("Config")

    def __str__(self) -> str:
        return "Tokenizer" + as_str(self._config()).removeprefix("Config")

    # Encoding and decoding

    def _encoder(self) -> Callable[..., LazyFields]:
        """Takes a call's texts. It is bound to the tokenizer as that is now."""
        self.model._refuse_sampling()
        return functools.partial(LazyFields, self._current(), settings_of(self))

    def _one(self, sequence: Any, pair: Any, pre_split: bool, add_special_tokens: bool) -> LazyFields:
        text = _inputs.check_text(sequence, pre_split)
        pairs = None if pair is None else [_inputs.check_text(pair, pre_split)]
        return self._encoder()([text], add_special_tokens, pairs, bool(pre_split))

    def _many(
        self, rows: Any, pre_split: bool, add_special_tokens: bool, is_blank: bool = False
    ) -> LazyFields:
        texts, pairs = _inputs.unzip(rows, pre_split)
        return self._encoder()(texts, add_special_tokens, pairs, bool(pre_split), is_blank)

    def _encode(self, sequence: Any, pair: Any, is_pretokenized: bool, add_special_tokens: bool) -> Encoding:
        """For the calls of `encode` that the core does not answer alone."""
        fields = self._one(sequence, pair, is_pretokenized, add_special_tokens)
        if pair is None and not (is_pretokenized or self._padding or self._truncation):
            self._offer_to_core()
        return encodings_of(fields)[0]

    def _offer_to_core(self) -> None:
        stamp, compiled = changes.stamp, self._current()
        has_options = self._padding or self._truncation or self.encode_special_tokens
        if has_options or getattr(compiled.config.model, "dropout", None):
            return
        if _is_all_type_zero(compiled.config.post_processor):
            self._set_ready(compiled.engine, Encoding, self._encoder())
            # Another thread may have changed something since it was looked at.
            if changes.stamp is not stamp:
                self._set_ready(None, Encoding, None)

    def encode_batch(
        self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        return encodings_of(self._many(input, is_pretokenized, add_special_tokens))

    def encode_batch_fast(
        self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        """As in the reference, offsets, word ids and tokens are blank. `encode_batch` is as fast."""
        return encodings_of(self._many(input, is_pretokenized, add_special_tokens, is_blank=True))

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True) -> str:
        return run(self._current().engine.decode, ids, bool(skip_special_tokens))

    def decode_batch(self, sequences: Iterable[Any], skip_special_tokens: bool = True) -> list[str]:
        return run(self._current().engine.decode_batch, sequences, bool(skip_special_tokens))

    def _steps_after_model(self) -> schema.Config:
        return replace(self._current().config, truncation=self._truncation, padding=self._padding)

    def post_process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        return Encoding(
            post_process(self._steps_after_model(), rows_of(encoding, pair), bool(add_special_tokens))
        )

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return added_token_count(self._pipeline.stages()["post_processor"], bool(is_pair))

    # These take their input and the settings at once, and work on a thread of the running event loop.

    def async_encode(
        self, sequence: Any, pair: Any = None, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> "asyncio.Future[Encoding]":
        """As in the reference, its offsets count UTF-8 bytes."""
        fields = self._one(sequence, pair, is_pretokenized, add_special_tokens)
        return in_thread(with_byte_offsets, fields, self._steps_after_model())

    def async_encode_batch(
        self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> "asyncio.Future[list[Encoding]]":
        return in_thread(encodings_of, self._many(input, is_pretokenized, add_special_tokens))

    def async_encode_batch_fast(
        self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> "asyncio.Future[list[Encoding]]":
        return in_thread(encodings_of, self._many(input, is_pretokenized, add_special_tokens, is_blank=True))

    def async_decode_batch(
        self, sequences: Iterable[Any], skip_special_tokens: bool = True
    ) -> "asyncio.Future[list[str]]":
        rows = [list(ids) for ids in sequences]
        return in_thread(run, self._current().engine.decode_batch, rows, bool(skip_special_tokens))

    # Padding and truncation

    def enable_padding(
        self,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        length: int | None = None,
        pad_to_multiple_of: int | None = None,
        *,
        max_length: int | None = None,
        **unknown: object,
    ) -> None:
        """`max_length` is the reference's old name for `length`."""
        ignore(unknown)
        if None not in (length, max_length) and length != max_length:
            raise EncodeError("give length or max_length, not both")
        length = max_length if length is None else length
        if not isinstance(pad_token, str):
            raise TypeError(f"pad_token must be a str, not {type(pad_token).__name__}")
        self._padding = schema.Padding(
            strategy="BatchLongest" if length is None else {"Fixed": unsigned("length", length)},
            direction=direction_of(direction),
            pad_to_multiple_of=pad_to_multiple_of and unsigned("pad_to_multiple_of", pad_to_multiple_of),
            pad_id=unsigned("pad_id", pad_id, LARGEST_ID),
            pad_type_id=unsigned("pad_type_id", pad_type_id, LARGEST_ID),
            pad_token=str.__str__(pad_token),
        )

    def no_padding(self) -> None:
        self._padding = None

    @property
    def padding(self) -> dict[str, Any] | None:
        if (padding := self._padding) is None:
            return None
        fields = ("length", "pad_to_multiple_of", "pad_id", "pad_token", "pad_type_id")
        return {field: getattr(padding, field) for field in fields} | {"direction": padding.direction.lower()}

    def enable_truncation(
        self,
        max_length: int,
        stride: int = 0,
        strategy: str = "longest_first",
        direction: str = "right",
        **unknown: object,
    ) -> None:
        ignore(unknown)
        names: dict[str, Any] = {ours: theirs for theirs, ours in STRATEGIES.items()}
        truncation = schema.Truncation(
            max_length=unsigned("max_length", max_length),
            stride=unsigned("stride", stride),
            strategy=names[choice("strategy", strategy, *names)],
            direction=direction_of(direction),
        )
        if 0 <= (room := max_length - self.num_special_tokens_to_add(False)) < stride:
            raise EncodeError(f"stride is {stride}, but max_length leaves only {room} tokens for the text")
        self._truncation = truncation

    def no_truncation(self) -> None:
        self._truncation = None

    @property
    def truncation(self) -> dict[str, Any] | None:
        if (truncation := self._truncation) is None:
            return None
        names = {"strategy": STRATEGIES[truncation.strategy], "direction": truncation.direction.lower()}
        return {"max_length": truncation.max_length, "stride": truncation.stride, **names}

    # The vocabulary

    def add_tokens(self, tokens: Sequence[str | AddedToken]) -> int:
        """Returns how many of them are new, or have new flags."""
        return self._pipeline.add(to_schemas(tokens, special=False))

    def add_special_tokens(self, tokens: Sequence[str | AddedToken]) -> int:
        return self._pipeline.add(to_schemas(tokens, special=True))

    def get_added_tokens_decoder(self) -> dict[int, AddedToken]:
        return {token.id: from_schema(token) for token in self._pipeline.added_tokens()}

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        engine = self._current().engine
        return engine.model_vocab() | dict(engine.added_ids() if with_added_tokens else ())

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        return self._current().engine.vocab_size(bool(with_added_tokens))

    def token_to_id(self, token: str) -> int | None:
        return self._current().engine.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self._current().engine.id_to_token(unsigned("id", id, LARGEST_ID))

    # Training

    def train(self, files: Iterable[Path], trainer: Trainer | None = None) -> None:
        self.train_from_iterator(_inputs.lines_of_files(files), trainer)

    def train_from_iterator(
        self, iterator: Iterable[Any], trainer: Trainer | None = None, length: int | None = None
    ) -> None:
        """Changes the model in place. `length` only sizes the reference's progress bar."""
        model = self.model
        trainer = model.get_trainer() if trainer is None else trainer
        if not isinstance(trainer, Trainer):
            raise TypeError(f"expected a trainer of tokenmill.compat, not {type(trainer)}")
        trainer._check(model._config)
        stages = counting.Pipeline.of(self._current().config, counts_added=True)
        counts = run(stages.count, _inputs.texts_of_iterator(iterator), None)
        model._change(trainer._train(counts, model._config), isinstance(model._config, schema.Unigram))
        self.add_special_tokens(trainer.special_tokens)


def _is_all_type_zero(processor: schema.Processor | None) -> bool:
    return not any(any(describe_row(processor, [(1, False)], add, 1)[1]) for add in (False, True))
