"""Reads records, from whatever holds them, as columns by name, and tells what a column holds."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from .._engine.results import Rows
from ..errors import EncodeError

# A column is a sequence with an item for each record. Arrow's stay in Arrow.
Records = dict[str, Any]
Kind = Literal["texts", "words", "ids", "conversations"]

# What follows a prompt, by TRL's names.
ANSWERS = ("completion", "chosen", "rejected")
PREFERENCES = ANSWERS[1:]
# What belongs to a conversation, beside its messages.
ATTACHMENTS = ("system", "system_prompt", "tools", "functions", "documents", "chat_template_kwargs")
# Tables often keep the messages of these as JSON.
CONVERSATION_COLUMNS = ("messages", "conversations")
# A record may lack these where others have them.
_OPTIONAL = frozenset({*ATTACHMENTS, "logprobs"})


def read_records(source: Any, column: str, *, same_fields: bool = True) -> Records:
    """Values that come without a name are those of `column`. Unless `same_fields`, a missing one is None."""
    if type(source) is not list:
        if isinstance(source, str | bytes):
            raise TypeError("expected a list of samples, not one text")
        if (columns := _columns_of(source, column)) is not None:
            return columns
        source = list(source)
    if not (source and isinstance(source[0], Mapping)):
        return {column: source}
    first = source[0].keys()
    names = dict.fromkeys(first)
    for row, sample in enumerate(source):
        if type(sample) is not dict and not isinstance(sample, Mapping):
            raise TypeError(f"row {row}: expected a mapping like row 0, not {type(sample).__name__}")
        if sample.keys() != first:
            if same_fields and not _OPTIONAL.issuperset(sample.keys() ^ first):
                raise EncodeError(f"row {row}: its fields are {list(sample)}, but row 0 has {list(first)}")
            names |= dict.fromkeys(sample)
    return {name: [sample.get(name) for sample in source] for name in names}


def _columns_of(source: Any, column: str) -> Records | None:
    if isinstance(source, Rows):
        return {column: source} | {name: source._field(name) for name in source.fields}
    if hasattr(source, "with_format") and getattr(source, "format", {}).get("type", "custom") != "custom":
        source = source.with_format("arrow", source.format["columns"])[:]
    if isinstance(source, Mapping):
        return {name: _column(source, name) for name in source}
    if is_arrow(source):
        names = getattr(source, "column_names", None)
        return {column: source} if names is None else {name: source[name] for name in names}
    if library(source) == "polars":
        return _columns_of(source.to_arrow(), column)
    if library(source) == "pandas" and hasattr(source, "columns"):
        return {name: source[name].tolist() for name in source.columns}
    return None


def _column(batch: Mapping[str, Any], name: str) -> Any:
    # A batch of datasets makes Python values only when asked, so its Arrow column can be read in place.
    if is_lazy_batch(batch) and name in batch.keys_to_format:  # type: ignore[attr-defined]
        return batch.pa_table[name]  # type: ignore[attr-defined]
    column = batch[name]
    is_indexed = library(column) in ("pandas", "polars")
    return column.to_list() if is_indexed else list(column) if isinstance(column, Iterator) else column


def library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def is_arrow(value: object) -> bool:
    return library(value) == "pyarrow"


def is_lazy_batch(value: object) -> bool:
    return type(value).__name__ == "LazyBatch"


def as_list(column: Any) -> list[Any]:
    if not is_arrow(column):
        return list(column)
    values: list[Any] = column.to_pylist()
    return list(map(_parsed, values)) if "arrow.json" in str(column.type) else values


def _parsed(value: Any) -> Any:
    """datasets keeps values of mixed shapes in Arrow's JSON type, which comes out as text."""
    if isinstance(value, list):
        return list(map(_parsed, value))
    return json.loads(value) if isinstance(value, str) else value


def select(column: Any, rows: Any) -> Any:
    return column.take(rows) if is_arrow(column) else [column[row] for row in rows.tolist()]


def is_sequence(value: object) -> bool:
    if not hasattr(value, "__len__") or isinstance(value, (str, bytes, Mapping)):
        return False
    return getattr(value, "ndim", 1) > 0


def _values(column: Any) -> Iterable[Any]:
    """One by one, since the first mostly settles a question."""
    if not is_arrow(column):
        yield from column
    elif "string" in (kind := str(column.type)) and not kind.endswith(">"):
        # As bytes, since the core names the row of invalid UTF-8.
        yield from (it.as_buffer().to_pybytes() if it.is_valid else None for it in column)
    else:
        yield from (as_list(column.slice(at, 1))[0] for at in range(len(column)))


def first_value(column: Any) -> Any:
    return next((value for value in _values(column) if value is not None), None)


def first_item(column: Any) -> Any:
    """The first item of the first row that has one. None if there is none, or the rows are no lists."""
    for row in _values(column):
        if row is not None and not is_sequence(row):
            return None
        if row is not None and len(row):
            return next(iter(row))
    return None


def kind_of(column: Any, name: str) -> Kind:
    """Whatever is nothing else is taken for texts, whose checks then name the row."""
    if isinstance(column, Rows):
        return "ids"
    row = first_value(column)
    if isinstance(row, Mapping) or hasattr(row, "messages"):
        return "conversations"
    if not is_sequence(row):
        return "conversations" if name in CONVERSATION_COLUMNS and is_json_list(row) else "texts"
    item = first_item(column)
    if isinstance(item, Mapping) or hasattr(item, "role"):
        return "conversations"
    if isinstance(item, str | bytes):
        return "conversations" if name in CONVERSATION_COLUMNS else "words"
    return "ids"


def is_json_list(value: object) -> bool:
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return isinstance(text, str) and text.lstrip().startswith("[") and text.rstrip().endswith("]")


def prompt_and_answer(column: str, names: Iterable[str]) -> tuple[str | None, str] | None:
    """The fields that TRL joins for this column. Preferences with no prompt share their start."""
    names = set(names)
    if column == "prompt":
        return ("prompt", "completion") if "completion" in names else None
    if column in ANSWERS and "prompt" in names:
        return "prompt", column
    return (None, column) if column in PREFERENCES and names.issuperset(PREFERENCES) else None
