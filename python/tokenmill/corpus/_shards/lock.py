"""Keeps two runs from writing one folder at once.

Each rank holds a lock that is named for its run, and only then looks for those of other runs. So of two that
start together, at least one sees the other. The system frees the lock of a process that dies.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

from ...errors import TokenmillError
from .manifest import STATE

# In seconds. Another rank may be looking at the same lock.
_PATIENCE = 0.5


@contextlib.contextmanager
def writing(folder: Path, run: str, rank: int, world_size: int) -> Iterator[None]:
    """`run` is whatever the ranks of one run agree on."""
    (folder / STATE).mkdir(parents=True, exist_ok=True)
    name = f"{hashlib.sha256(run.encode()).hexdigest()[:16]}-{world_size}-"
    with _held(folder / STATE / f"{name}{rank}.lock"):
        for other in (folder / STATE).glob("*.lock"):
            if not other.name.startswith(name):
                with _held(other):
                    pass
        yield


@contextlib.contextmanager
def _held(path: Path) -> Iterator[None]:
    import filelock

    lock = filelock.FileLock(path)
    try:
        lock.acquire(_PATIENCE)
    except filelock.Timeout:
        advice = "wait for it to end, or give another folder"
        raise TokenmillError(f"{path.parents[1]}: another run is writing to it; {advice}") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink()
        lock.release()
