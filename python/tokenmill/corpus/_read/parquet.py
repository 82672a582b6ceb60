"""Reads the text and the ids of a Parquet file, a few rows at a time."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..._runtime import require
from ...errors import TokenmillError
from .._messages import some
from .inputs import Input

# A row group's stated size says little of a column that a dictionary has shrunk.
_MOST_ROWS = 4096

Columns = tuple[list[bytes | None], list[bytes | None]]


@contextlib.contextmanager
def _opened(input: Input) -> Iterator[Any]:
    if input.is_stream:
        raise TokenmillError(f"{input.name}: Parquet is read from a plain file, not a pipe or an archive")
    arrow, parquet = require("pyarrow"), require("pyarrow.parquet")
    with open(input.path, "rb") as file:
        try:
            # Without a buffer size, a row group's whole column is read at once.
            yield parquet.ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
        except (arrow.ArrowException, OSError, OverflowError, UnicodeError) as error:
            raise TokenmillError(f"{input.name}: it is not valid Parquet: {error}") from None


def row_group_sizes(input: Input) -> list[int]:
    """The bytes of each row group, uncompressed."""
    with _opened(input) as file:
        return [max(file.metadata.row_group(at).total_byte_size, 1) for at in range(file.num_row_groups)]


def read_rows(
    input: Input, field: str, start: int, end: int | None, block_size: int
) -> Iterator[tuple[Columns, float]]:
    """Texts and ids from a range of row groups, with the share of the file's rows that they are."""
    arrow = require("pyarrow")
    with _opened(input) as file:
        _check_column(input, file.schema_arrow, field)
        has_id = file.schema_arrow.names.count("id") == 1
        has_id = has_id and not arrow.types.is_nested(file.schema_arrow.field("id").type)
        columns = list(dict.fromkeys([field, "id"] if has_id else [field]))
        for at in range(file.num_row_groups)[start:end]:
            group = file.metadata.row_group(at)
            rows = min(max(group.num_rows * block_size // max(group.total_byte_size, 1), 1), _MOST_ROWS)
            for batch in file.iter_batches(rows, [at], columns, use_threads=False):
                texts = batch[field].cast(arrow.large_binary()).to_pylist()
                ids = _as_bytes(batch["id"].to_pylist() if has_id else [None] * len(texts))
                yield (texts, ids), len(texts) / max(file.metadata.num_rows, 1)


def _as_bytes(values: list[Any]) -> list[bytes | None]:
    return [value if value is None or isinstance(value, bytes) else str(value).encode() for value in values]


def _check_column(input: Input, schema: Any, field: str) -> None:
    if schema.names.count(field) != 1:
        raise TokenmillError(
            f"{input.name}: it has no single column {field!r}; choose with --field from {some(schema.names)}"
        )
    type = schema.field(field).type
    values = type.value_type if require("pyarrow").types.is_dictionary(type) else type
    if str(values).removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        raise TokenmillError(f"{input.name}: the column {field!r} holds {type}, not text")
