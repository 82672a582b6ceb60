"""Decoding one id at a time, with the reference's interface."""

import copy
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from .._config.schema import LARGEST_ID
from .._core import Engine, Stream
from ..errors import TokenmillError
from ._arguments import InputTypeError, unsigned

if TYPE_CHECKING:
    from ._tokenizer import Tokenizer

# Far more than any decoder looks back.
_CONTEXT_IDS = 64


class DecodeStream:
    """`ids` is the prompt: it gives context, and none of its text comes out."""

    def __init__(self, ids: Iterable[int] | None = None, skip_special_tokens: bool = False) -> None:
        self._skip_special_tokens = bool(skip_special_tokens)
        # The tokenizer comes with each step, and may have changed. The stream is then made again from these.
        self._recent = deque(unsigned("id", id, LARGEST_ID) for id in (() if ids is None else ids))
        self._engine: Engine | None = None
        self._stream: Stream | None = None

    def step(self, tokenizer: "Tokenizer", id: int | list[int]) -> str | None:
        """The text that the id or ids complete, or None if there is none yet."""
        engine = tokenizer._current().engine
        if self._stream is None or engine is not self._engine:
            self._stream = Stream(engine, self._recent, self._skip_special_tokens, holds_replacement=True)
            self._engine = engine
            self._recent = deque(self._recent, _CONTEXT_IDS)
        ids: Any = id if isinstance(id, list | tuple) or getattr(id, "ndim", 0) > 0 else [id]
        try:
            text = self._stream.step(ids)
        except TokenmillError as error:
            raise InputTypeError(*error.args) from None
        self._recent.extend(ids)
        return text

    def flush(self) -> str:
        """All the text that is still held back. The reference has no such method."""
        return self._stream.flush() if self._stream else ""

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self), _recent=self._recent.copy(), _stream=copy.copy(self._stream))
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()
