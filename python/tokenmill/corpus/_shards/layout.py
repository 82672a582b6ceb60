"""Divides the inputs into tasks, by their sizes alone, so that every machine finds the same ones."""

from msgspec import Struct

from ...errors import TokenmillError
from .._read import parquet
from .._read.blocks import Piece
from .._read.inputs import Input

# Names have six digits for the task and six for the shard, and must sort in the documents' order.
_MOST = 10**6


class Task(Struct):
    """What one worker reads in one go. It gives one shard, or several if a stream turns out to be long."""

    number: int
    pieces: list[Piece] = []
    # Bytes that count toward the shard's size, and bytes of the files as stored.
    weight: int = 0
    stored: int = 0

    @property
    def name(self) -> str:
        return f"shard_{self.number:06d}"

    def shard_name(self, part: int) -> str:
        _check_count(part + 1)
        return f"{self.name}_{part:06d}"


def task_name_of(file_name: str) -> str:
    return file_name[: len(Task(0).name)]


def _check_count(count: int) -> None:
    if count > _MOST:
        raise TokenmillError(f"there would be more than {_MOST:,} shards; raise --shard-size")


def divide(inputs: list[Input], shard_size: int) -> list[Task]:
    _check_count(sum(input.size or 0 for input in inputs) // shard_size)
    tasks = [Task(0)]

    def add(piece: Piece, weight: int, stored: int) -> None:
        if tasks[-1].weight and tasks[-1].weight + weight > shard_size:
            tasks.append(Task(len(tasks)))
        task = tasks[-1]
        task.weight, task.stored = task.weight + weight, task.stored + stored
        if task.pieces and task.pieces[-1].index == piece.index:
            piece = Piece(piece.input, piece.index, task.pieces.pop().start, piece.end)
        task.pieces.append(piece)

    for index, input in enumerate(inputs):
        size = input.size or 0
        if input.format == "parquet":
            weights = parquet.row_group_sizes(input)
            total = sum(weights)
            for group, weight in enumerate(weights):
                add(Piece(input, index, group, group + 1), weight, size * weight // total)
        elif input.is_stream or input.format == "text":
            add(Piece(input, index), shard_size if input.size is None else size, size)
        else:
            start = 0
            while start < size:
                room = shard_size - tasks[-1].weight
                end = min(start + (room if room > 0 else shard_size), size)
                add(Piece(input, index, start, end), end - start, end - start)
                start = end
    _check_count(len(tasks))
    return tasks
