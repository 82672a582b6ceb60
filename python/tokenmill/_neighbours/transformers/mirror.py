"""Keeps an engine equal to a live `tokenizers.Tokenizer`, which its owner may change at any time."""

import ctypes
import functools
import hashlib
import warnings
import weakref
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ..._config import schema
from ..._engine.compile import Compiled
from ..._engine.plan import Tuning
from ..._formats.live import adopt
from ..._formats.loading import compile_source
from ...compat._added_token import to_schema
from ...compat._encoding import Encoding
from ...compat._inputs import unzip
from ...compat._lazy import LazyFields, settings_of
from ...errors import ConfigError, EncodeError

# These change tables that are too large to compare on each call.
_ADDERS, _TRAINERS = ("add_tokens", "add_special_tokens"), ("train", "train_from_iterator")
_STAGES = {
    "normalizer": schema.Normalizer,
    "pre_tokenizer": schema.PreTokenizer,
    "post_processor": schema.Processor,
}
_MODEL_SETTINGS = (
    "alpha", "byte_fallback", "continuing_subword_prefix", "dropout", "end_of_word_suffix", "fuse_unk",
    "ignore_merges", "max_input_chars_per_word", "unk_token",
)  # fmt: skip
# Translation models swap the post-processor between source and target, twice in a call.
_KEPT_ENGINES = 4
# Reading this many bytes of state takes as long as the original takes to encode one character.
_STATE_BYTES_PER_CHARACTER = 256


class _Version(NamedTuple):
    model_state: list[object]
    state: list[object]
    # Held so that no other model gets its address.
    model: object
    compiled: Compiled | None


@dataclass
class _Shared:
    """An engine for all backends with the same content, which lives as long as one of them."""

    compiled: Compiled


# By content and not by descent, as the reference rounds a Unigram model's scores in copying it.
_shared: weakref.WeakValueDictionary[tuple[bytes, Tuning], _Shared] = weakref.WeakValueDictionary()


def _share(backend: Any) -> _Shared:
    source = adopt(backend)
    # Truncation and padding come first. They are those of the last call, and no part of the engine.
    content = memoryview(source.data)[max(source.data.find(b'"added_tokens":'), 0) :]
    key = hashlib.sha256(content).digest(), Tuning.from_environment()
    return _shared.get(key) or _shared.setdefault(key, _Shared(compile_source(source, strict=True)[0]))


class Mirror:
    """Answers the backend's `encode_batch`."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self._versions: tuple[_Version, ...] = ()
        self._shared: _Shared | None = None
        self._additions = self._least_characters = 0
        self._has_warned = False
        for name in (*_ADDERS, *_TRAINERS):
            setattr(backend, name, functools.partial(self._mutate, name))
        backend.encode_batch = self.encode_batch

    @classmethod
    def of(cls, backend: Any) -> "Mirror":
        found = getattr(backend.encode_batch, "__self__", None)
        return found if isinstance(found, cls) else cls(backend)

    def _mutate(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return getattr(type(self.backend), name)(self.backend, *args, **kwargs)
        finally:
            self._additions += 1
            self._versions = self._versions[:1] if name in _ADDERS else ()

    def current(self) -> Compiled | None:
        """The backend as it is now, or None if tokenmill cannot run it."""
        backend, model = self.backend, self.backend.model
        try:
            stages = (getattr(backend, name) for name in _STAGES)
            settings = [b"null" if stage is None else stage.__getstate__() for stage in stages]
        except Exception:
            self.warn("one of its components is written in Python")
            return None
        model_state = [_handle(model), backend.get_vocab_size(False)]
        model_state += [getattr(model, name, None) for name in _MODEL_SETTINGS]
        state = [self._additions, backend.get_vocab_size(), *settings]
        alike = [version for version in self._versions if version.model_state == model_state]
        for version in alike:
            if version.state == state:
                return version.compiled
        self._least_characters = len(settings[0]) // _STATE_BYTES_PER_CHARACTER
        compiled = self._follow(alike[0].compiled, settings) if alike and alike[0].compiled else None
        version = _Version(model_state, state, model, compiled or self._compile())
        self._versions = (version, *self._versions[: _KEPT_ENGINES - 1])
        return version.compiled

    def _follow(self, compiled: Compiled, settings: list[bytes]) -> Compiled | None:
        """Compiles all but the model anew. None if anything is odd, which compiling the whole then names."""
        tokens = sorted(self.backend.get_added_tokens_decoder().items())
        added = [replace(to_schema(token, special=False), id=id) for id, token in tokens]
        try:
            stages = {
                name: msgspec.json.decode(state, type=kind | None)
                for (name, kind), state in zip(_STAGES.items(), settings, strict=True)
            }
            compiled = compiled.changed(added_tokens=added, **stages)
        except (msgspec.MsgspecError, ConfigError):
            return None
        return None if compiled.moved_tokens() else compiled

    def _compile(self) -> Compiled | None:
        if getattr(self.backend.model, "alpha", None):
            self.warn("its Unigram model samples")
            return None
        try:
            self._shared = _share(self.backend)
        except ConfigError as error:
            self.warn(str(error))
            return None
        return self._shared.compiled

    def is_worth_checking(self, texts: Any) -> bool:
        """A SentencePiece normalizer is so large that a short text is encoded sooner than it is read."""
        least = self._least_characters
        return len(texts) >= least or sum(len(it) if isinstance(it, str) else least for it in texts) >= least

    def encode_batch(self, input: Any, is_pretokenized: bool = False, add_special_tokens: bool = True) -> Any:
        failure = None
        is_plain = (
            isinstance(input, list | tuple) and type(is_pretokenized) is type(add_special_tokens) is bool
        )
        if is_plain and self.is_worth_checking(input) and (compiled := self.current()):
            try:
                texts, pairs = unzip(input, is_pretokenized)
                settings = settings_of(self.backend)
                fields = LazyFields(compiled, settings, texts, add_special_tokens, pairs, is_pretokenized)
                return fields.views(Encoding)
            except (EncodeError, TypeError) as error:
                failure = str(error)
        # For bad input, this raises the error that the caller knows.
        encodings = type(self.backend).encode_batch(self.backend, input, is_pretokenized, add_special_tokens)
        if failure:
            self.warn(failure)
        return encodings

    def warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"tokenmill leaves this to the original tokenizer: {cause}", stacklevel=2)


def _handle(model: object) -> bytes:
    """What tells one model from another with the same settings.

    The backend wraps its model in a new object on each access, offers no comparison, and takes tens of
    milliseconds to write it out. But the wrapper holds only a pointer, so equal bytes mean the same model.
    """
    header = object.__basicsize__
    return ctypes.string_at(id(model) + header, type(model).__basicsize__ - header)
