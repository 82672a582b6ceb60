"""A `tiktoken.Encoding` that encodes and decodes on the engine.

The engine takes what is regular. Anything else, such as a forbidden token or an unknown id, goes to the
inherited method, so that every error is that of the installed tiktoken.
"""

import array
import functools
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import tiktoken
from numpy.typing import NDArray

from .._loading import load
from .._runtime import default_threads
from .._tokenizer import Tokenizer
from ..errors import ConfigError, EncodeError
from . import accelerate

_NONE: frozenset[str] = frozenset()
_REPLACEMENT = "\ufffd"
# Fewer ids are checked sooner than NumPy gets going.
_FEW_IDS = 48
# A subclass may encode or decode in its own way, which the inherited batches follow row by row.
_BATCHES = ("encode_batch", "encode_ordinary_batch", "decode_batch")


def twin_of(encoding: Any) -> Any:
    if isinstance(encoding, Encoding):
        return encoding
    try:
        tok = load(encoding)
    except ConfigError as error:
        warnings.warn(f"tokenmill leaves this to the original tokenizer: {error}", stacklevel=3)
        return encoding
    twin = object.__new__(_class_for(type(encoding)))
    vars(twin).update(vars(encoding))
    twin._start(encoding, tok)
    return twin


def _class_for(kind: Any) -> type["Encoding"]:
    if kind is tiktoken.Encoding:
        return Encoding
    return type(kind.__name__, (kind, Encoding), {name: getattr(kind, name) for name in _BATCHES})


class Encoding(tiktoken.Encoding):
    def _start(self, original: tiktoken.Encoding, tok: Tokenizer) -> None:
        self._original, self._tok, spellings = original, tok, sorted(self._special_tokens)
        self._find_special = re.compile("|".join(map(re.escape, spellings)) or r"\A(?!)").search
        # Of two special tokens that start at one place, tiktoken takes the first in a table of its own.
        self._has_ties = any(after.startswith(it) for it, after in itertools.pairwise(spellings))
        # Which spelling a shared id decodes to is tiktoken's choice too.
        shared = (id for id, count in Counter(self._special_tokens.values()).items() if count > 1)
        ids = {*self._mergeable_ranks.values(), *self._special_tokens.values()}.difference(shared)
        self._first_gap = next(itertools.filterfalse(ids.__contains__, itertools.count()))
        self._past_the_gap = {id for id in ids if id > self._first_gap}

    def __reduce__(self) -> tuple[Any, ...]:
        return accelerate, (self._original,)

    # Encoding

    def _ordinary(self, text: str) -> list[int]:
        return self._tok.encode(text, split_special_tokens=self._find_special(text) is not None)

    def _ids(self, text: str, allowed: Any, disallowed: Any) -> list[int] | None:
        """None if the call is irregular."""
        if not (isinstance(text, str) and self._are_plain(allowed, disallowed)):
            return None
        ids, start, found = [], 0, self._find_special(text)
        try:
            if not found:
                return self._tok.encode(text)
            while found:
                token, is_allowed = found[0], allowed == "all" or found[0] in allowed
                if self._has_ties or (not is_allowed if disallowed == "all" else token in disallowed):
                    return None
                if is_allowed and found.start() >= start:
                    ids += self._ordinary(text[start : found.start()])
                    ids.append(self._special_tokens[token])
                    start = found.end()
                found = self._find_special(text, found.start() + 1)
            return ids + self._ordinary(text[start:])
        except EncodeError:
            return None

    def _are_plain(self, allowed: Any, disallowed: Any) -> bool:
        """Whether they name special tokens alone. tiktoken forbids any other text that is named, too."""
        known = self.special_tokens_set
        if not (allowed == "all" or (isinstance(allowed, set | frozenset) and allowed <= known)):
            return False
        is_collection = isinstance(disallowed, set | frozenset | tuple | list)
        return known.issuperset(disallowed) if is_collection else disallowed == "all"

    def encode_ordinary(self, text: str) -> list[int]:
        try:
            return self._ordinary(text)
        except (EncodeError, TypeError):
            return super().encode_ordinary(text)

    def encode(
        self, text: str, *, allowed_special: Any = _NONE, disallowed_special: Any = "all"
    ) -> list[int]:
        if (ids := self._ids(text, allowed_special, disallowed_special)) is not None:
            return ids
        return super().encode(text, allowed_special=allowed_special, disallowed_special=disallowed_special)

    def encode_to_numpy(
        self, text: str, *, allowed_special: Any = _NONE, disallowed_special: Any = "all"
    ) -> NDArray[np.uint32]:
        if (ids := self._ids(text, allowed_special, disallowed_special)) is not None:
            # Read-only, as tiktoken's is.
            return np.frombuffer(np.array(ids, np.uint32).tobytes(), np.uint32)
        options = {"allowed_special": allowed_special, "disallowed_special": disallowed_special}
        return super().encode_to_numpy(text, **options)

    def _rows(self, texts: list[Any], threads: int, one: Callable[[str], list[int]]) -> list[list[int]]:
        """The texts that spell no special token are encoded together, and the others by `one`."""
        are_plain = [isinstance(it, str) and not self._find_special(it) for it in texts]
        try:
            rows = self._tok.encode_batch(list(itertools.compress(texts, are_plain)), threads=threads)
        except EncodeError:
            return list(map(one, texts))
        plain = iter(rows.to_lists())
        return [next(plain) if is_plain else one(it) for it, is_plain in zip(texts, are_plain, strict=True)]

    def encode_ordinary_batch(self, text: list[str], *, num_threads: int = 8) -> list[list[int]]:
        if not (threads := _threads(num_threads)):
            return super().encode_ordinary_batch(text, num_threads=num_threads)
        return self._rows(list(text), threads, self.encode_ordinary)

    def encode_batch(
        self,
        text: list[str],
        *,
        num_threads: int = 8,
        allowed_special: Any = _NONE,
        disallowed_special: Any = "all",
    ) -> list[list[int]]:
        options = {"allowed_special": allowed_special, "disallowed_special": disallowed_special}
        if not ((threads := _threads(num_threads)) and self._are_plain(allowed_special, disallowed_special)):
            return super().encode_batch(text, num_threads=num_threads, **options)
        return self._rows(list(text), threads, functools.partial(self.encode, **options))

    # Decoding

    def _text(self, tokens: Any) -> str | None:
        """None if an id has no token, since the engine would skip it."""
        if not isinstance(tokens, list | tuple):
            return None
        try:
            ids = array.array("I", tokens)
        except (OverflowError, TypeError):
            return None
        if len(ids) < _FEW_IDS:
            rare = [id for id in ids if id >= self._first_gap]
        else:
            tokens = np.frombuffer(ids, np.uint32)
            rare = tokens[tokens >= self._first_gap].tolist()
        return self._tok._engine.decode(tokens, False) if self._past_the_gap.issuperset(rare) else None

    def decode(self, tokens: Any, errors: str = "replace") -> str:
        if (text := self._text(tokens)) is not None and (errors == "replace" or _REPLACEMENT not in text):
            return text
        return super().decode(tokens, errors)

    def decode_bytes(self, tokens: Any) -> bytes:
        text = self._text(tokens)
        return super().decode_bytes(tokens) if text is None or _REPLACEMENT in text else text.encode()

    def decode_batch(self, batch: Any, *, errors: str = "replace", num_threads: int = 8) -> list[str]:
        if not _threads(num_threads):
            return super().decode_batch(batch, errors=errors, num_threads=num_threads)
        return [self.decode(tokens, errors) for tokens in batch]


def _threads(asked: object) -> int | None:
    """tiktoken's default of 8 suits no particular machine, so it is taken as a limit."""
    return min(asked, default_threads()) if isinstance(asked, int) and asked > 0 else None
