"""Runs tasks on a Dask cluster whose workers share this machine's files."""

import pickle
from collections.abc import Callable

from ..._runtime import require
from ...errors import TokenmillError
from .._dask import connect
from .layout import Task
from .sharder import Sharder


def run_on_cluster(
    address: str, sharder: Sharder, rounds: list[list[Task]], advance: Callable[[int], None]
) -> list[str]:
    """Gives what `Sharder.run` gives, for all the tasks."""
    replaced: list[str] = []
    distributed = require("distributed")
    with connect(address) as client:
        # As a task, the sharder is sent once and can be made again. Scattered data is lost with its worker.
        shared = client.submit(pickle.loads, pickle.dumps(sharder), pure=False)
        for tasks in rounds:
            futures = [client.submit(_run, shared, task, pure=False) for task in tasks]
            try:
                for future in distributed.as_completed(futures, loop=client.loop):
                    stored, names = future.result()
                    advance(stored)
                    replaced += names
            except (distributed.KilledWorker, distributed.CancelledError) as error:
                raise TokenmillError(f"the cluster gave up, and the same command resumes: {error}") from None
    return replaced


def _run(sharder: Sharder, task: Task) -> tuple[int, list[str]]:
    if not sharder.folder.state.is_dir():
        raise TokenmillError(f"a worker cannot see {sharder.folder.path}; all must share one file system")
    return task.stored, sharder.run(task)
