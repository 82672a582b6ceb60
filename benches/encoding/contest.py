"""One cell: a heat that finds the fastest libraries with the right rows, then a final in turns."""

import contextlib
import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benches.encoding.libraries import OURS, PEERS, REFERENCE

HEAT_MEGABYTES, FRESH_MEGABYTES = 1, 2
FINALISTS = 3
# In MB/s. A slower library keeps to the heat's text, or a cell would take minutes.
SLOW = 5


@dataclass(frozen=True)
class Run:
    speed: float  # MB/s, or loads a second
    memory: float  # MB added to the peak
    rows: list[int]  # A digest of each of the first rows

    def share_of(self, truth: "Run") -> float:
        return sum(map(int.__eq__, self.rows, truth.rows)) / len(truth.rows)


@contextlib.contextmanager
def _pinned(cores: int) -> Iterator[None]:
    """A child inherits the cores, so its thread pools never see the others. Only Linux can pin."""
    if sys.platform != "linux":
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-cores:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@dataclass(frozen=True)
class Contest:
    workload: str
    tokenizer: Path
    corpus: Path
    cores: int = 1
    peers_python: str | None = None

    def run(self, library: str, megabytes: float) -> Run | None:
        """None if a peer cannot do the work."""
        python = self.peers_python if self.peers_python and library in PEERS else sys.executable
        arguments = [library, self.workload, str(self.tokenizer), str(self.corpus), str(megabytes)]
        command = [python, "-m", "benches.encoding.worker", *arguments]
        env = os.environ | dict.fromkeys(["RAYON_NUM_THREADS", "TOKENMILL_THREADS"], str(self.cores))
        root = Path(__file__).parents[2]
        try:
            with _pinned(self.cores):
                done = subprocess.run(
                    command, cwd=root, env=env, capture_output=True, timeout=120, check=True
                )
        except subprocess.SubprocessError as error:
            if library in PEERS:
                return None
            raise RuntimeError(f"{library} failed: {getattr(error, 'stderr', b'').decode()}") from error
        return Run(**json.loads(done.stdout.splitlines()[-1]))

    def best_runs(self, turns: int) -> dict[str, Run]:
        """The best run of tokenmill, of the reference, and of each other finalist."""
        entrants = [OURS, REFERENCE, *(PEERS if self.peers_python and self.workload != "offsets" else ())]
        heat = {name: run for name in entrants if (run := self.run(name, HEAT_MEGABYTES))}
        truth = heat[REFERENCE]
        right = [name for name in PEERS if name in heat and heat[name].share_of(truth) >= 0.9]
        fastest = sorted(right, key=lambda name: -heat[name].speed)[:FINALISTS]
        whole = {"fresh": FRESH_MEGABYTES, "load": HEAT_MEGABYTES}.get(self.workload, math.inf)
        final: dict[str, list[Run]] = {name: [] for name in [OURS, REFERENCE, *fastest]}
        for _ in range(turns):
            for name, runs in final.items():
                # A peer that fails on the whole text still stands with its heat.
                runs.append(
                    self.run(name, HEAT_MEGABYTES if heat[name].speed < SLOW else whole) or heat[name]
                )
        assert all(run.rows == truth.rows for run in final[OURS]), "tokenmill's rows are not the reference's"
        return {name: max(runs, key=lambda run: run.speed) for name, runs in final.items()}
