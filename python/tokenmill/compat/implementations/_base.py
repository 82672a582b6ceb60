"""What the ready-made pipelines share."""

import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

from .. import decoders, normalizers, pre_tokenizers
from .._added_token import AddedToken
from .._encoding import Encoding
from .._model_files import Path
from .._tokenizer import Tokenizer
from ..trainers import Trainer

Files = Path | Iterable[Path]
Tokens = Iterable[str | AddedToken]
Vocab = dict[str, int] | Path | None


def _method(name: str) -> Any:
    @functools.wraps(getattr(Tokenizer, name))
    def forward(self: "BaseTokenizer", *args: Any, **kwargs: Any) -> Any:
        return getattr(self._tokenizer, name)(*args, **kwargs)

    return forward


def _attribute(name: str) -> Any:
    return property(
        lambda self: getattr(self._tokenizer, name), lambda self, value: setattr(self._tokenizer, name, value)
    )


def _given(name: str, value: Any) -> Any:
    if value is None:
        raise ValueError(f"{name} cannot be None")
    return value


class BaseTokenizer:
    def __init__(self, tokenizer: Tokenizer, parameters: dict[str, Any] | None = None) -> None:
        self._tokenizer, self._parameters = tokenizer, parameters or {}

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value}" for name, value in self._parameters.items())
        return f"Tokenizer(vocabulary_size={self.get_vocab_size()}, {parameters})"

    model = _attribute("model")
    normalizer = _attribute("normalizer")
    pre_tokenizer = _attribute("pre_tokenizer")
    post_processor = _attribute("post_processor")
    decoder = _attribute("decoder")
    padding = _attribute("padding")
    truncation = _attribute("truncation")

    add_tokens = _method("add_tokens")
    enable_truncation = _method("enable_truncation")
    get_added_tokens_decoder = _method("get_added_tokens_decoder")
    get_vocab = _method("get_vocab")
    get_vocab_size = _method("get_vocab_size")
    id_to_token = _method("id_to_token")
    no_padding = _method("no_padding")
    no_truncation = _method("no_truncation")
    num_special_tokens_to_add = _method("num_special_tokens_to_add")
    post_process = _method("post_process")
    save = _method("save")
    to_str = _method("to_str")
    token_to_id = _method("token_to_id")

    # These differ from the tokenizer's own in the names or the order of their arguments, or in their errors.

    def enable_padding(
        self,
        direction: str = "right",
        pad_to_multiple_of: int | None = None,
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        length: int | None = None,
    ) -> None:
        self._tokenizer.enable_padding(direction, pad_id, pad_type_id, pad_token, length, pad_to_multiple_of)

    def add_special_tokens(self, special_tokens: list[str | AddedToken]) -> int:
        return self._tokenizer.add_special_tokens(special_tokens)

    def encode(
        self, sequence: Any, pair: Any = None, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Any:
        return self._tokenizer.encode(_given("sequence", sequence), pair, is_pretokenized, add_special_tokens)

    def encode_batch(
        self, inputs: Any, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        return self._tokenizer.encode_batch(_given("inputs", inputs), is_pretokenized, add_special_tokens)

    async def async_encode_batch(
        self, inputs: Any, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        inputs = _given("inputs", inputs)
        return await self._tokenizer.async_encode_batch(inputs, is_pretokenized, add_special_tokens)

    async def async_encode_batch_fast(
        self, inputs: Any, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        inputs = _given("inputs", inputs)
        return await self._tokenizer.async_encode_batch_fast(inputs, is_pretokenized, add_special_tokens)

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True) -> str:
        return self._tokenizer.decode(_given("ids", ids), skip_special_tokens)

    def decode_batch(self, sequences: Any, skip_special_tokens: bool = True) -> list[str]:
        return self._tokenizer.decode_batch(_given("sequences", sequences), skip_special_tokens)

    async def async_decode_batch(self, sequences: Any, skip_special_tokens: bool = True) -> list[str]:
        return await self._tokenizer.async_decode_batch(_given("sequences", sequences), skip_special_tokens)

    def normalize(self, sequence: str) -> str:
        normalized: str = self.normalizer.normalize_str(sequence)
        return normalized

    def save_model(self, directory: Path, prefix: str | None = None) -> list[str]:
        paths: list[str] = self.model.save(directory, prefix)
        return paths

    # For subclasses

    def _mark_special(self, *tokens: str | AddedToken) -> None:
        """Those of them that the vocabulary has."""
        self.add_special_tokens([str(token) for token in tokens if self.token_to_id(str(token)) is not None])

    def _normalize_with(self, form: str | None, lowercase: bool, *between: normalizers.Normalizer) -> None:
        steps = [normalizers.unicode_normalizer_from_str(form)] if form else []
        steps += [*between, normalizers.Lowercase()] if lowercase else between
        self.normalizer = normalizers.Sequence(steps) if len(steps) > 1 else next(iter(steps), None)

    def _use_metaspace(self, replacement: str, add_prefix_space: bool) -> None:
        scheme = "always" if add_prefix_space else "never"
        self.pre_tokenizer = pre_tokenizers.Metaspace(replacement, scheme)
        self.decoder = decoders.Metaspace(replacement, scheme)


class _Trainable(BaseTokenizer):
    """After the texts, both ways to train take the arguments of the subclass's `_trainer`."""

    _trainer: Callable[..., Trainer]

    def train(self, files: Files, *args: Any, **kwargs: Any) -> None:
        paths = [files] if isinstance(files, str | os.PathLike) else files
        self._tokenizer.train(paths, self._trainer(*args, **kwargs))

    def train_from_iterator(
        self, iterator: Iterable[Any], *args: Any, length: int | None = None, **kwargs: Any
    ) -> None:
        self._tokenizer.train_from_iterator(iterator, self._trainer(*args, **kwargs), length)
