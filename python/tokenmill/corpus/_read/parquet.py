"""Reads the text and the ids of a Parquet file, a few rows at a time."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..._runtime import require
from .columns import choose_columns, documents_of, opened, rows_in_block
from .documents import Documents
from .inputs import Input


@contextlib.contextmanager
def _opened(input: Input) -> Iterator[Any]:
    with opened(input, "Parquet") as file:
        # Without a buffer size, a row group's whole column is read at once.
        options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
        yield require("pyarrow.parquet").ParquetFile(file, **options)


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
