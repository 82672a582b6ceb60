"""A tokenizer that has been found and read, but not yet compiled."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import msgspec

from .._serialize import serialize
from ..errors import ConfigError
from .choice import TOKENIZER
from .settings import FILES, Settings, named_templates_in

if TYPE_CHECKING:
    from .converted import Converted


class Home(msgspec.Struct, frozen=True):
    """Where on disk a tokenizer came from."""

    file: str | None = None
    # Only if it is that folder's own tokenizer.
    folder: str | None = None
    # For a file that a saved folder is to keep: its name there, and its size and time when it was read.
    kept: tuple[str, tuple[int, int]] | None = None
    # The stamps of the tokenizer's files in the folder, as they were loaded or last saved.
    seen: dict[str, tuple[int, int]] = {}


def stamp(path: str) -> tuple[int, int]:
    return (status := os.stat(path)).st_size, status.st_mtime_ns


def stamps_in(folder: str) -> dict[str, tuple[int, int]]:
    paths = {name: os.path.join(folder, name) for name in (TOKENIZER, *FILES, *named_templates_in(folder))}
    return {name: stamp(path) for name, path in paths.items() if os.path.isfile(path)}


class Source(msgspec.Struct, frozen=True):
    # A tokenizer.json.
    data: bytes
    # What errors call it.
    name: str
    settings: Settings = Settings()
    # What `AutoTokenizer.from_pretrained` finds it by.
    pretrained_name: str | None = None
    is_live: bool = False
    # Whether it is a transformers object, and not a bare backend.
    is_wrapped: bool = False
    # A file by its own path is "alone", or "named" if it is called tokenizer.json. In a model's folder it is
    # the "model"'s tokenizer.json, or "native" if its own library reads it, or "built" if a class does.
    standing: Literal["alone", "named", "model", "native", "built"] = "alone"
    class_name: str | None = None
    # The settings that building has read.
    applied: frozenset[str] = frozenset()
    home: Home = Home()
    # What its supplement says, or what there is to say of it.
    not_added: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, converted: "Converted", name: str, beside: Settings = Settings()) -> "Source":  # noqa: B008
        return cls(serialize(converted.config), name, beside.over(converted.settings))


@contextlib.contextmanager
def named(name: str) -> Iterator[None]:
    """Readers leave the name of their file to this."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None
