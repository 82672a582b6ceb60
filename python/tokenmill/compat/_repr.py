"""Prints a config as the reference prints its objects."""

import itertools
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from .._config import schema

_CHOICES = ("behavior", "prepend_scheme", "direction", "strategy", "progress_format")
_NAMES = {"Truncation": "TruncationParams", "Padding": "PaddingParams"}


class Printer(NamedTuple):
    most_items: int
    most_characters: int | None

    def show(self, value: Any, field: str = "") -> str:
        if isinstance(value, msgspec.Raw):
            value = msgspec.json.decode(value)
            value = list(map(tuple, value)) if isinstance(value, list) else value
        match value:
            case schema.AddedToken():
                return self.show(msgspec.structs.asdict(value))
            case msgspec.Struct():
                name = type(value).__name__.removeprefix("_")
                given = {
                    key: it for key, it in msgspec.structs.asdict(value).items() if it is not msgspec.UNSET
                }
                fields = (f"{key}={self.show(it, key)}" for key, it in given.items())
                return f"{value.__struct_config__.tag or _NAMES.get(name, name)}({', '.join(fields)})"
            case {"Sequence": schema.Piece(id, type_id)}:
                return f"Sequence(id={id}, type_id={type_id})"
            case {"SpecialToken": schema.Piece(id, type_id)}:
                return f"SpecialToken(id={self.show(id)}, type_id={type_id})"
            case dict() if field in ("pattern", "strategy"):
                ((variant, inner),) = value.items()
                return f"{variant}({self.show(inner)})"
            case dict():
                entries = (f"{self.show(key)}:{self.show(it)}" for key, it in value.items())
                return f"{{{self._join(entries, value)}}}"
            case list():
                return f"[{self._join(map(self.show, value), value)}]"
            case tuple():
                return f"({self._join(map(self.show, value), value)})"
            case str() if field not in _CHOICES:
                shown = value[: self.most_characters]
                return f'"{shown}{"..." * (shown != value)}"'
            case float():
                return np.format_float_positional(
                    float(np.float32(value)) if field == "dropout" else value, trim="-"
                )
        return str(value)

    def _join(self, items: Iterable[str], whole: Collection[Any]) -> str:
        return ", ".join(itertools.islice(items, self.most_items)) + ", ..." * (len(whole) > self.most_items)


as_repr, as_str = Printer(99, None).show, Printer(5, 100).show
