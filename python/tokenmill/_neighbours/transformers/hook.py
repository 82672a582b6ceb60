"""What an accelerated transformers tokenizer holds, and how it survives copying."""

import warnings
from typing import Any

from ... import _stored
from ...compat import Tokenizer
from .. import accelerate
from .direct import encode_directly
from .mirror import Mirror

_ATTRIBUTES = ("__reduce_ex__", "_encode_plus")


def install(tokenizer: Any) -> None:
    if not hasattr(tokenizer, "backend_tokenizer"):
        cause = f"{type(tokenizer).__name__} does not run on the tokenizers library"
        warnings.warn(f"tokenmill leaves this to the original tokenizer: {cause}", stacklevel=3)
        return
    if isinstance(tokenizer.backend_tokenizer, Tokenizer):
        # Under `compat.install()`, it runs on the engine already.
        return
    hook = Hook(tokenizer)
    tokenizer.__reduce_ex__ = hook.reduce_tokenizer
    if _is_stock(tokenizer):
        tokenizer._encode_plus = hook.encode_plus
    # Compiled now, so that forked workers share the engine and a warning comes at once.
    Mirror.of(tokenizer.backend_tokenizer).current()


def _is_stock(tokenizer: Any) -> bool:
    """Whether the methods that `encode_directly` stands in for are those that it was written against."""
    methods = (getattr(tokenizer, name, None) for name in ("_encode_plus", "_convert_encoding"))
    modules = ("transformers.tokenization_utils_tokenizers", __name__)
    return all(getattr(method, "__module__", None) in modules for method in methods)


class Hook:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def encode_plus(self, text: Any, *args: Any, **kwargs: Any) -> Any:
        tokenizer = self._tokenizer
        mirror = Mirror.of(tokenizer.backend_tokenizer)
        if not args and (batch := encode_directly(tokenizer, mirror, text, **kwargs)) is not None:
            return batch
        return type(tokenizer)._encode_plus(tokenizer, text, *args, **kwargs)

    def reduce_tokenizer(self, protocol: int) -> tuple[Any, ...]:
        """A pickle or copy is a plain tokenizer, accelerated anew. This hook knows only its own."""
        kind: Any = type(self._tokenizer)
        if kind.__reduce__ is not object.__reduce__:
            # Such as vLLM's classes, which compute again what they have cached.
            make, arguments, *state = self._tokenizer.__reduce__()
            if not state:
                return _stored.accelerated, (make, *arguments)
        plain = object.__new__(kind)
        vars(plain).update({key: it for key, it in vars(self._tokenizer).items() if key not in _ATTRIBUTES})
        return accelerate, (plain,)
