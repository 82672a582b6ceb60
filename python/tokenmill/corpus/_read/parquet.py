"""Reads the text and the ids of a Parquet file, a few rows at a time."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..._runtime import require
from ...errors import TokenmillError
from .columns import choose_columns, documents_of, rows_in_block
from .documents import Documents
from .inputs import Input
from .storage import open_stored


@contextlib.contextmanager
def _opened(input: Input) -> Iterator[Any]:
    if input.size is None or input.is_compressed:
        raise TokenmillError(f"{input.name}: Parquet is read from a plain file, not a pipe or an archive")
    arrow, parquet = require("pyarrow"), require("pyarrow.parquet")
    with open_stored(input.path) as file:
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


def read_batches(
    input: Input, start: int, end: int | None, block_size: int
) -> Iterator[tuple[Documents, int, float]]:
    """The documents of each block in a range of row groups, their size, and their share of the rows."""
    with _opened(input) as file:
        columns = choose_columns(input, file.schema_arrow)
        for at in range(file.num_row_groups)[start:end]:
            group = file.metadata.row_group(at)
            rows = rows_in_block(group.num_rows, group.total_byte_size, block_size)
            for batch in file.iter_batches(rows, [at], columns, use_threads=False):
                yield *documents_of(input, batch, columns[0]), batch.num_rows / max(file.metadata.num_rows, 1)
