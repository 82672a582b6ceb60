"""Reads Arrow's file and stream formats. datasets saves the latter, and Feather is the former."""

from collections.abc import Iterator
from typing import Any

from ..._runtime import require
from ...errors import TokenmillError
from .columns import choose_columns, documents_of, opened, rows_in_block
from .documents import Documents
from .inputs import Input

_FILE_MARK, _STREAM_END = b"ARROW1", bytes(4)


def read_batches(input: Input, block_size: int) -> Iterator[tuple[Documents, int, float]]:
    """The documents of each block, their size, and the share of the file that they are."""
    with opened(input, "Arrow") as file:
        for batch, share in _stored_batches(file, input):
            batch = batch.select(columns := choose_columns(input, batch.schema))
            # Nothing else checks the offsets that the file states.
            batch.validate(full=True)
            rows = rows_in_block(batch.num_rows, batch.nbytes, block_size)
            for start in range(0, batch.num_rows, rows):
                part = batch.slice(start, rows)
                yield *documents_of(input, part, columns[0]), share * part.num_rows / batch.num_rows


def _stored_batches(file: Any, input: Input) -> Iterator[tuple[Any, float]]:
    ipc, size = require("pyarrow.ipc"), file.size()
    if file.read_at(len(_FILE_MARK), 0) == _FILE_MARK:
        reader = ipc.open_file(file)
        count = reader.num_record_batches
        yield from ((reader.get_batch(at), 1 / count) for at in range(count))
        return
    done = file.seek(0)
    for batch in ipc.open_stream(file):
        yield batch, (file.tell() - done) / size
        done = file.tell()
    # pyarrow takes the end of the file for the end of the stream.
    if done == size or file.read_at(len(_STREAM_END), size - len(_STREAM_END)) != _STREAM_END:
        raise TokenmillError(f"{input.name}: it is cut short: the stream has no end mark")
