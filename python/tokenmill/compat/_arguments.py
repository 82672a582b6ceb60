"""Checks arguments, and raises the exception types that callers of the reference catch."""

import functools
import operator
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
import numpy as np

from .._config.schema import Direction
from .._engine.options import choice, whole
from .._serialize import serialize
from ..errors import ConfigError, EncodeError, TokenmillError

S = TypeVar("S", bound=msgspec.Struct)


class OutOfRangeError(EncodeError, OverflowError):
    """A negative or too large number."""


class InputTypeError(EncodeError, TypeError):
    """A value that the reference cannot convert, such as a str with half a surrogate pair."""


class UnsupportedError(ConfigError, NotImplementedError):
    """A part of the reference that the drop-in leaves out."""


def as_in_reference(error: TokenmillError) -> TokenmillError:
    """An error of the engine, with the type or the words by which callers know it."""
    cause = str(error)
    if "surrogate" in cause:
        return InputTypeError(f"TextInputSequence must be str that is valid Unicode; {cause}")
    if "is no id" in cause:
        return OutOfRangeError(cause)
    if "has no unk_id" in cause:
        error = EncodeError("Encountered an unknown token but `unk_id` is missing")
        error.add_note(cause)
    return error


def written_in_python(what: str) -> UnsupportedError:
    return UnsupportedError(f"{what}: tokenmill cannot run components written in Python; use tokenizers")


def unsigned(name: str, value: Any, most: int = 2**63 - 1) -> int:
    try:
        return whole(name, value, most=most)
    except EncodeError as error:
        raise OutOfRangeError(*error.args) from None


def direction_of(direction: str) -> Direction:
    return "Left" if choice("direction", direction, "left", "right") == "left" else "Right"


def ignore(options: Iterable[str]) -> None:
    """The reference prints a note for an option that it does not know, and carries on."""
    for name in options:
        warnings.warn(f"ignored the unknown option {name!r}", stacklevel=3)


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return float(value) if isinstance(value, float) else operator.index(value)


to_json = functools.partial(serialize, encoder=msgspec.json.Encoder(enc_hook=_plain))


def typed(name: str, value: object, annotation: Any) -> Any:
    """The value as that type of the schema."""
    try:
        if isinstance(value, bytes):
            raise TypeError("it cannot be bytes")
        return msgspec.json.decode(to_json(value), type=annotation)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None
    except msgspec.ValidationError as error:
        cause = str(error)
    if "`str` of length" in cause:
        raise ConfigError(f"{name}: expected a string of length 1, not {value!r:.80}")
    kind = OutOfRangeError if "= " in cause else ConfigError if cause.startswith("Invalid") else TypeError
    raise kind(f"{name}: {cause}")


@functools.cache
def field_types(kind: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(kind)}


def checked(kind: type[S], *values: object, **named: object) -> S:
    """A struct of the schema from a caller's arguments. Tables are left for the core to check."""
    types = field_types(kind)
    fields = dict(zip(types, values, strict=False)) | named
    return kind(
        **{
            name: value if isinstance(value, msgspec.Raw) else typed(name, value, types[name])
            for name, value in fields.items()
        }
    )
