"""Puts the engine under other libraries: transformers, tiktoken and vLLM."""

import sys
from typing import TypeVar, cast

from .._stored import publish

T = TypeVar("T")


def accelerate(tokenizer: T) -> T:
    """A transformers tokenizer or a `tiktoken.Encoding` that runs on tokenmill, with the same results.

    The first is changed in place, and later changes to it are followed. The second is left as it is, and a
    twin is returned. What tokenmill cannot run goes to the original, with one warning.
    """
    if _is_a(tokenizer, "tiktoken", "Encoding"):
        from .tiktoken import twin_of

        return cast(T, twin_of(tokenizer))
    if not _is_a(tokenizer, "transformers.tokenization_utils_base", "PreTrainedTokenizerBase"):
        raise TypeError(
            f"expected a transformers tokenizer or a tiktoken Encoding, not {type(tokenizer).__name__}; "
            "tokenmill.load and tokenmill.compat serve the others"
        )
    from .transformers.hook import install

    install(tokenizer)
    return tokenizer


# The plug-in comes to it without passing the package.
publish("tokenmill", accelerate)


def _is_a(thing: object, module: str, name: str) -> bool:
    """Without importing the library: whoever has such an object has done that."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))
