"""Puts the engine under a transformers tokenizer, by attributes on that one object and its backend."""

from typing import TypeVar

T = TypeVar("T")


def accelerate(tokenizer: T) -> T:
    """Makes a transformers tokenizer encode with tokenmill, and returns the same object.

    Its results do not change, and later changes to it are followed. What tokenmill cannot run goes to the
    original backend, with one warning.
    """
    from .hook import install

    install(tokenizer)
    return tokenizer


# Stored pickles name this function.
accelerate.__module__ = "tokenmill"
