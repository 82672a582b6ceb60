"""A tokenizer that has been found and read, but not yet compiled."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from .._serialize import serialize
from ..errors import ConfigError
from .settings import Settings

if TYPE_CHECKING:
    from .converted import Converted


class Source(NamedTuple):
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
    # Whether the tokens that only its settings name are added to it.
    takes_tokens: bool = False
    # Whether it is a model's file of a format with a library of its own, which transformers reads otherwise.
    departs_from_class: bool = False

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
