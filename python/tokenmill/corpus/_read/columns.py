"""What Parquet and Arrow share: which columns to read, and the documents of a batch of them."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ..._runtime import require
from ...errors import TokenmillError
from .._messages import some
from .documents import ArrowTexts, Documents, Row, collect, not_utf8
from .inputs import BESIDE_FIELD, Input
from .json_records import row_of
from .storage import is_url, open_stored

# A stated size says little of a column that a dictionary has shrunk.
_MOST_ROWS = 4096


@contextlib.contextmanager
def opened(input: Input, kind: str) -> Iterator[Any]:
    if input.size is None or input.is_compressed:
        raise TokenmillError(f"{input.name}: {kind} is read from a plain file, not a pipe or an archive")
    arrow = require("pyarrow")
    # One batch of Arrow may be the whole file, so a map keeps it out of memory.
    local, path = arrow.memory_map if kind == "Arrow" else arrow.OSFile, input.path
    with arrow.PythonFile(open_stored(path), "r") if is_url(path) else local(os.fsencode(path)) as file:
        try:
            yield file
        except (arrow.ArrowException, OSError, OverflowError, UnicodeError) as error:
            raise TokenmillError(f"{input.name}: it is not valid {kind}: {error}") from None


def rows_in_block(rows: int, size: int, block_size: int) -> int:
    return min(max(rows * block_size // max(size, 1), 1), _MOST_ROWS)


def choose_columns(input: Input, schema: Any) -> list[str]:
    """The field comes first."""
    types, field = require("pyarrow").types, input.field_among(schema.names)
    if field is None or schema.names.count(field) != 1:
        choices = f"choose with --field from {some(schema.names)}"
        raise TokenmillError(f"{input.name}: it has no single column {input.wanted}; {choices}")
    type = schema.field(field).type
    values = type.value_type if types.is_dictionary(type) else type
    is_text = str(values).removeprefix("large_").removesuffix("_view") in ("string", "binary", "null")
    if not (is_text or input.record_field):
        raise TokenmillError(f"{input.name}: the column {field!r} holds {type}, not text")
    single = [name for name in schema.names if schema.names.count(name) == 1]
    flat = [name for name in single if not types.is_nested(schema.field(name).type)]
    input.check_id(input.id_field in flat, flat)
    beside = [name for name in BESIDE_FIELD if input.record_field and name in single]
    return list(dict.fromkeys([field, *(name for name in flat if name == input.id_field), *beside]))


def documents_of(input: Input, batch: Any, field: str) -> tuple[Documents, int]:
    """With their size."""
    if input.record_field:
        from ..._chat.plain import plain
        from ..._chat.tables import python_rows

        # A row with no messages is to be named for its null, and not for a field that it lacks.
        records = ({field: None} | plain(row) for row in python_rows(batch))
        return collect(row_of(record, input, field) for record in records)[0], batch.nbytes
    arrow, column, count = require("pyarrow"), batch[field], batch.num_rows
    has_ids = input.id_field in batch.schema.names
    ids = list(map(_id_as_text, batch[input.id_field].to_pylist())) if has_ids else []
    with contextlib.suppress(arrow.ArrowInvalid):
        texts = column if column.type in ("string", "large_string") else column.cast("large_string")
        if count and not texts.null_count:
            # Parquet's reader takes the file's word for it that strings are UTF-8.
            texts.validate(full=True)
            in_place = ArrowTexts(texts)
            return Documents(in_place, ids, range(count), count), in_place.utf8_size + count
    values = column.cast("large_binary").to_pylist()
    return collect(_row(value, id, field) for value, id in zip(values, ids or [None] * count, strict=True))


def _row(value: bytes | None, id: str | None, field: str) -> Row:
    if value is None:
        return Row(fault=f"the column {field!r} is null")
    try:
        return Row(value.decode(), id, size=len(value) + 1)
    except UnicodeDecodeError as error:
        return Row(fault=not_utf8(value[error.start]).partition(";")[0])


def _id_as_text(id: object) -> str | None:
    return id.decode(errors="backslashreplace") if isinstance(id, bytes) else None if id is None else str(id)
