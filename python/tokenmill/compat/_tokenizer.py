"""The reference's mutable tokenizer, over the same engine as `tokenmill.Tokenizer`."""

import difflib
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from .._config import schema
from .._config.document import SECTIONS
from .._engine.compile import Compiled, compile_file
from .._engine.options import STRATEGIES, choice, whole
from .._engine.templates import added_token_count
from .._files import check_pickle_version, read_file, write_atomically
from .._formats.hub import Repository
from .._loading import as_bytes, warn_of_repairs
from ..errors import EncodeError
from ._added_token import AddedToken, from_schema, to_schema
from ._component import Section
from ._encoding import Encoding
from ._job import Job, settings

PICKLE_VERSION = 1
_SETTINGS = (*SECTIONS, "model", "padding", "truncation", "encode_special_tokens")


class Tokenizer:
    __module__ = "tokenmill.compat"

    encode_special_tokens: bool
    normalizer = Section()
    pre_tokenizer = Section()
    model = Section()
    post_processor = Section()
    decoder = Section()

    def __init__(self) -> None:
        raise TypeError("use Tokenizer.from_file, from_str, from_buffer or from_pretrained")

    def __setattr__(self, name: str, value: object) -> None:
        # The reference holds any attribute, and libraries do tag it and wrap its methods.
        if type(self) is Tokenizer and name[:1] != "_" and name not in _SETTINGS and not callable(value):
            if close := difflib.get_close_matches(name, _SETTINGS, 1, 0.8):
                raise AttributeError(f"a Tokenizer has no setting {name!r}; did you mean {close[0]!r}?")
            warnings.warn(f"{name!r} is no setting of a Tokenizer, and changes no result", stacklevel=2)
        super().__setattr__(name, value)

    def _open(self, data: bytes, name: str) -> Self:
        self._compiled, document = compile_file(data, name)
        warn_of_repairs(name, document.repairs, stacklevel=3)
        self._truncation, self._padding = self._compiled.config.truncation, self._compiled.config.padding
        self._added = {token.content: replace(token, id=0) for token in self._compiled.config.added_tokens}
        # Compiled in on next use, so that adding tokens one by one stays cheap.
        self._pending: list[schema.AddedToken] = []
        self.encode_special_tokens = False
        return self

    def _current(self) -> Compiled:
        if pending := self._pending:
            self._compiled, self._pending = self._compiled.with_tokens(pending), []
        return self._compiled

    # Loading and saving

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        return cls.__new__(cls)._open(read_file(path), os.fspath(path))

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

    def to_str(self, pretty: bool = False) -> str:
        compiled = self._current()
        config = replace(compiled.config, truncation=self._truncation, padding=self._padding)
        data = replace(compiled, config=config).export()
        return msgspec.json.format(data, indent=2 if pretty else -1).decode()

    def save(self, path: str | os.PathLike[str], pretty: bool = True) -> None:
        write_atomically(path, self.to_str(pretty).encode())

    def __getstate__(self) -> tuple[int, str, bool]:
        return PICKLE_VERSION, self.to_str(), self.encode_special_tokens

    def __setstate__(self, state: tuple[int, str, bool]) -> None:
        check_pickle_version(state[0], PICKLE_VERSION)
        self._open(state[1].encode(), "the pickle").encode_special_tokens = state[2]

    # Encoding and decoding

    def encode(
        self, sequence: Any, pair: Any = None, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Encoding:
        pairs = None if pair is None else [pair]
        return self._encode([sequence], pairs, is_pretokenized, add_special_tokens, is_blank=False)[0]

    def encode_batch(
        self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        return self._encode(
            *_unzip(input, is_pretokenized), is_pretokenized, add_special_tokens, is_blank=False
        )

    def encode_batch_fast(
        self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        """As in the reference, offsets, word ids and tokens are blank. `encode_batch` is as fast."""
        return self._encode(
            *_unzip(input, is_pretokenized), is_pretokenized, add_special_tokens, is_blank=True
        )

    def _encode(
        self,
        texts: list[Any],
        pairs: list[Any] | None,
        pre_split: bool,
        add_special_tokens: bool,
        is_blank: bool,
    ) -> list[Encoding]:
        fields = settings(self._truncation, self._padding, self.encode_special_tokens)
        fields["add_special_tokens"] = bool(add_special_tokens)
        if pre_split:
            texts, pairs = _frozen(texts), pairs and _frozen(pairs)
        job = Job(self._current(), fields, texts, pairs, bool(pre_split), is_blank)
        return [Encoding(job, row) for row in range(len(texts))]

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True) -> str:
        return self._current().engine.decode(ids, bool(skip_special_tokens))

    def decode_batch(self, sequences: Iterable[Any], skip_special_tokens: bool = True) -> list[str]:
        return self._current().engine.decode_batch(sequences, bool(skip_special_tokens))

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return added_token_count(self._compiled.config.post_processor, bool(is_pair))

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
    ) -> None:
        """`max_length` is the reference's old name for `length`."""
        if None not in (length, max_length) and length != max_length:
            raise EncodeError("give length or max_length, not both")
        length = max_length if length is None else length
        if not isinstance(pad_token, str):
            raise TypeError(f"pad_token must be a str, not {type(pad_token).__name__}")
        self._padding = schema.Padding(
            strategy="BatchLongest" if length is None else {"Fixed": whole("length", length)},
            direction=_direction(direction),
            pad_to_multiple_of=pad_to_multiple_of and whole("pad_to_multiple_of", pad_to_multiple_of),
            pad_id=whole("pad_id", pad_id, most=2**32 - 1),
            pad_type_id=whole("pad_type_id", pad_type_id, most=2**32 - 1),
            pad_token=pad_token,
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
        self, max_length: int, stride: int = 0, strategy: str = "longest_first", direction: str = "right"
    ) -> None:
        names: dict[str, Any] = {ours: theirs for theirs, ours in STRATEGIES.items()}
        truncation = schema.Truncation(
            max_length=whole("max_length", max_length),
            stride=whole("stride", stride),
            strategy=names[choice("strategy", strategy, *names)],
            direction=_direction(direction),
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
        return self._add(tokens, special=False)

    def add_special_tokens(self, tokens: Sequence[str | AddedToken]) -> int:
        return self._add(tokens, special=True)

    def _add(self, tokens: Sequence[str | AddedToken], *, special: bool) -> int:
        if isinstance(tokens, str):
            raise TypeError("expected a list of tokens, not one str")
        before = len(self._pending)
        for token in [to_schema(token, special=special) for token in tokens]:
            if token.content and self._added.get(token.content) != token:
                self._added[token.content] = token
                self._pending.append(token)
        return len(self._pending) - before

    def get_added_tokens_decoder(self) -> dict[int, AddedToken]:
        tokens = {id: content for content, id in self._current().engine.added_ids()}
        return {id: from_schema(self._added[tokens[id]]) for id in sorted(tokens)}

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        engine = self._current().engine
        return engine.model_vocab() | dict(engine.added_ids() if with_added_tokens else ())

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        return self._current().engine.vocab_size(bool(with_added_tokens))

    def token_to_id(self, token: str) -> int | None:
        return self._current().engine.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self._current().engine.id_to_token(whole("id", id, most=2**32 - 1))


def _direction(direction: str) -> schema.Direction:
    return "Left" if choice("direction", direction, "left", "right") == "left" else "Right"


def _unzip(rows: Iterable[Any], pre_split: bool) -> tuple[list[Any], list[Any] | None]:
    """The first and second texts of rows that are each a text or a pair."""
    if isinstance(rows, str | bytes):
        raise TypeError("expected a list of texts, not one text")
    rows = list(rows)
    if not pre_split and set(map(type, rows)) <= {str}:
        return rows, None

    def is_pair(row: Any) -> bool:
        is_two = not isinstance(row, str | bytes) and hasattr(row, "__len__") and len(row) == 2
        return is_two and not (pre_split and isinstance(row[0], str | bytes))

    pairs = [row if is_pair(row) else (row, ...) for row in rows]
    return [first for first, _ in pairs], [second for _, second in pairs]


def _frozen(rows: list[Any]) -> list[Any]:
    """Fields are computed later, when the caller may have changed a list of words."""
    return [
        tuple(row) if isinstance(row, Iterable) and not isinstance(row, str | bytes) else row for row in rows
    ]
