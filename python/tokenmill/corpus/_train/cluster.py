"""Counts words on a Dask cluster whose workers share this machine's files."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from ..._core import WordCounts
from ..._runtime import require
from ..._train.counting import Pipeline
from ...errors import TokenmillError
from .._dask import connect
from .._messages import counted, log
from .._read.blocks import BLOCK_SIZE, read_blocks
from .._read.inputs import Input, Reading
from .._read.places import BadRecord, bad_records
from .._read.records import parse
from .._read.storage import size_of
from .._shards.layout import Task, divide
from .._streams import Meter, Progress, total_size
from .sample import Sample

# Small tasks balance the load and lose little with a worker. Large ones send fewer words twice.
_TASKS_A_THREAD, _LARGEST_TASK = 8, 256_000_000


class _Counted(Struct):
    task: Task
    sample: Sample
    words: dict[str, int] = {}
    # For each piece, its lines, and its bad records by their line in it.
    pieces: list[tuple[int, list[BadRecord]]] = []


def count_on_cluster(
    address: str,
    pipeline: Pipeline,
    inputs: list[Input],
    reading: Reading,
    threads: int,
    progress: Progress | None,
    sample: Sample,
) -> WordCounts:
    if (total := total_size(inputs)) is None:
        raise TokenmillError("a pipe cannot be shared among workers; give files")
    distributed, counts, meter = require("distributed"), WordCounts(), Meter(progress, total)
    pieces: dict[int, list[tuple[int, list[BadRecord]]]] = {}
    with connect(address) as client:
        share = total // (_TASKS_A_THREAD * max(sum(client.nthreads().values()), 1))
        tasks = divide(inputs, min(max(share, BLOCK_SIZE), _LARGEST_TASK))
        room = sample.characters // len(tasks)
        # Nothing else holds a future, so a worker frees each result once it has been added.
        results = distributed.as_completed(
            [client.submit(_count, pipeline, task, reading, threads, room, pure=False) for task in tasks],
            loop=client.loop,
        )
        try:
            for future in results:
                done = future.result()
                counts.add_counts(done.words)
                sample.join(done.sample)
                pieces[done.task.number] = done.pieces
                meter.advance(done.task.stored)
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise TokenmillError(f"the cluster gave up: {error}") from None
    _warn_of_skipped(tasks, pieces)
    return counts


def _count(pipeline: Pipeline, task: Task, reading: Reading, threads: int, room: int) -> _Counted:
    done = _Counted(task, Sample(room))

    def texts() -> Iterator[list[str]]:
        for piece in task.pieces:
            input, lines, bad = piece.input, 0, []
            if size_of(input.path) != input.size:
                raise TokenmillError(f"{input.name}: a worker sees another file; all must share it")
            for block in read_blocks(piece):
                documents = parse(block, reading)
                bad += bad_records(block, documents, lines, reading)
                lines += documents.line_count
                done.sample.add(block, documents)
                yield list(documents.texts)
            done.pieces.append((lines, bad))

    done.words = pipeline.count(texts(), threads).to_dict()
    return done


def _warn_of_skipped(tasks: list[Task], pieces: dict[int, list[tuple[int, list[BadRecord]]]]) -> None:
    above: Counter[int] = Counter()
    skipped = 0
    for task in tasks:
        for piece, (lines, bad) in zip(task.pieces, pieces[task.number], strict=True):
            for record in bad:
                placed = BadRecord(above[piece.index] + record.line, record.cause)
                log.warning(f"skipped {placed.describe(piece.input.name, piece.input.format)}")
            above[piece.index] += lines
            skipped += len(bad)
    if skipped:
        log.warning(f"skipped {counted(skipped, 'bad record')}")
