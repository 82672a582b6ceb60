"""Copies of the caller's data in built-in types, which keep the caller's objects from a template."""

import dataclasses
import datetime
import decimal
import enum
from collections.abc import Mapping
from typing import Any

_SCALARS = frozenset({str, int, float, bool, type(None)})
# Templates only ask whether these are there, and as lists they would be huge.
_MEDIA = frozenset({"image", "images", "video", "videos", "audio"})
# Of NumPy, PyTorch, pandas, Polars, Arrow and pydantic.
_CONVERSIONS = ("tolist", "to_list", "to_pylist", "as_py", "model_dump")


def plain(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if type(value) is dict or isinstance(value, Mapping):
        return {
            key if type(key) is str else plain(key): item if type(item) is str else _field(key, item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float | decimal.Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, type):
        return _placeholder(value)
    if dataclasses.is_dataclass(value):
        return plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    for name in _CONVERSIONS:
        if callable(convert := getattr(value, name, None)):
            converted = convert()
            # NumPy's long double has no counterpart, and converts to itself.
            return float(value) if type(converted) is type(value) else plain(converted)
    return _placeholder(value)


def without_nulls(value: Any) -> Any:
    """Drops the keys that hold null, at any depth. A null in a list is a value."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def _field(key: object, value: Any) -> Any:
    return _placeholder(value) if key in _MEDIA and getattr(value, "ndim", 0) > 1 else plain(value)


def _placeholder(value: object) -> str:
    return f"<{type(value).__name__}>"
