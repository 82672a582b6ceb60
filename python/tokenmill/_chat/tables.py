"""The rows of a table or a column as Python values.

A column of structs gives each the keys of all, with nulls for those it lacked. They are dropped here, where
the column's type still tells them from the nulls within JSON.
"""

import json
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from .plain import without_nulls


def python_rows(source: Any) -> Any:
    """Anything that is no table or column comes back as it is."""
    if isinstance(source, list | tuple | dict | str) or source is None:
        return source
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if "pyarrow" in libraries:
        return _from_arrow(source)
    if isinstance(source, Mapping):
        return source
    if "polars" in libraries:
        return without_nulls(source.to_dicts() if hasattr(source, "to_dicts") else source.to_list())
    if "pandas" in libraries:
        return source.to_dict("records") if hasattr(source, "columns") else source.to_list()
    if "datasets" in libraries and getattr(source, "features", None) is not None:
        if getattr(source, "format", {}).get("type") in ("arrow", "pandas", "polars"):
            # Each row would come as a table.
            source = source.with_format(None)
        schema = sys.modules["datasets"].Features({"row": source.features}).arrow_schema
        return _unfilled_rows(source, schema.field(0).type, parses_json=False)
    return source


def _from_arrow(source: Any) -> Any:
    if hasattr(source, "read_all"):
        source = source.read_all()
    if hasattr(source, "as_py"):
        return _unfilled(source.as_py(), source.type, parses_json=True)
    kind = sys.modules["pyarrow"].struct(source.schema) if hasattr(source, "schema") else source.type
    return _unfilled_rows(source.to_pylist(), kind, parses_json=True)


def _unfilled_rows(rows: Iterable[Any], kind: Any, parses_json: bool) -> list[Any]:
    return [_unfilled(row, kind, parses_json) for row in rows]


def _unfilled(value: Any, kind: Any, parses_json: bool) -> Any:
    if getattr(kind, "extension_name", None) == "arrow.json":
        return json.loads(value) if parses_json and isinstance(value, str) else value
    if isinstance(value, dict) and hasattr(kind, "get_field_index"):
        return {
            key: _unfilled(item, kind[key].type, parses_json) if kind.get_field_index(key) >= 0 else item
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list) and hasattr(kind, "item_type"):
        return {key: _unfilled(item, kind.item_type, parses_json) for key, item in value}
    if hasattr(kind, "value_type") and (isinstance(value, list) or getattr(value, "dtype", None) == "O"):
        return [_unfilled(item, kind.value_type, parses_json) for item in value]
    return value
