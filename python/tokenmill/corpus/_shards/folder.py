"""The output folder: whose it is, and which shards are finished.

Each task has a ledger of its own, so the workers of a run need no lock among them. Ledgers stay when the
manifest is written, since another rank may be reading them.
"""

import hashlib
import itertools
from pathlib import Path

from msgspec import UNSET, Struct
from msgspec.structs import replace

from ..._files import write_atomically
from ..._serialize import serialize
from ...errors import TokenmillError
from .._read.storage import last_written
from . import manifest as _manifest
from .drafts import remove_drafts
from .formats import WRITERS
from .layout import Task, task_name_of
from .manifest import STATE, Manifest, Shard

_ADVICE = "give another folder, or empty this one"
_SHARD_SUFFIXES = tuple(suffix for writer in WRITERS.values() for suffix in writer.suffixes)


class Ledger(Struct):
    version: int
    # The hash of the plan that these shards belong to.
    plan: str
    shards: list[Shard] = []
    is_done: bool = False
    # The recipe's, once all these shards are known to be what it writes.
    stamp: str = ""


class Folder:
    def __init__(self, path: Path, plan: Manifest, stamp: str) -> None:
        """`plan` is the manifest without any shards."""
        self.path, self.state, self.plan, self.stamp = path, path / STATE, plan, stamp
        self.plan_hash = _hash(plan)
        # With those that earlier releases gave the same plan.
        self._plan_hashes = {self.plan_hash}

    def claim(self, tasks: list[Task]) -> None:
        """Makes the folder this plan's, unless it holds the output of another."""
        # Shards are listed first: a rank that wrote one had stored its plan before.
        shards = sorted(path.name for path in self.path.iterdir() if path.name.endswith(_SHARD_SUFFIXES))
        has_output = shards or any(self.state.glob("shard_*.json"))
        manifest = _manifest.read_in(self.path)
        stored = manifest or _manifest.read(self.state / "plan.json", Manifest)
        if stored is None and shards:
            raise TokenmillError(f"{self.path}: it holds {shards[0]}, which no manifest describes; {_ADVICE}")
        if stored and (manifest or has_output):
            hashes = {self.plan.tokenizer_sha256, *(self.plan.former_sha256s or ())}
            if stored.tokenizer_sha256 not in hashes:
                raise self.refusal("the tokenizer was another")
            if difference := _difference(stored, self.plan):
                raise self.refusal(difference)
            for version, tokenizer in itertools.product(range(1, _manifest.VERSION), hashes):
                former = replace(self.plan, version=version, tokenizer_sha256=tokenizer, separated=UNSET)
                self._plan_hashes.add(_hash(former))
        write_atomically(self.state / "plan.json", _manifest.dump(self.plan))
        if manifest:
            self._restore_ledgers(manifest, tasks)

    def _restore_ledgers(self, manifest: Manifest, tasks: list[Task]) -> None:
        """For a folder that was copied without its hidden files."""
        by_task = itertools.groupby(manifest.shards, lambda shard: task_name_of(shard.name))
        shards = {name: list(group) for name, group in by_task}
        for task in tasks:
            if not (self.state / f"{task.name}.json").exists():
                self.record(task, Ledger(manifest.version, self.plan_hash, shards.get(task.name, []), True))

    def sweep(self, tasks: list[Task], is_alone: bool) -> None:
        remove_drafts(self.state, tasks)
        if is_alone:
            for path in (*self.path.glob(".*manifest.json.*.tmp"), *self.state.glob(".plan.json.*.tmp")):
                path.unlink(missing_ok=True)

    def refusal(self, difference: str) -> TokenmillError:
        return TokenmillError(f"{self.path}: it holds the output of another run: {difference}; {_ADVICE}")

    def ledger(self, task: Task) -> Ledger:
        ledger = _manifest.read(self.state / f"{task.name}.json", Ledger)
        if ledger and ledger.plan not in self._plan_hashes:
            raise self.refusal(f"{task.name} was made with other settings or inputs")
        return ledger or Ledger(_manifest.VERSION, self.plan_hash, stamp=self.stamp)

    def record(self, task: Task, ledger: Ledger) -> None:
        write_atomically(
            self.state / f"{task.name}.json", _manifest.dump(replace(ledger, plan=self.plan_hash))
        )

    def in_doubt(self, tasks: list[Task]) -> list[Task]:
        """If all these tasks are done, those with another stamp, or an input that was written to since."""

        def is_touched(task: Task) -> bool:
            done = (self.state / f"{task.name}.json").stat().st_mtime_ns
            return any(last_written(piece.input.path) >= done for piece in task.pieces)

        ledgers = [(task, self.ledger(task)) for task in tasks]
        if not all(ledger.is_done for _, ledger in ledgers):
            return []
        return [task for task, ledger in ledgers if ledger.stamp != self.stamp or is_touched(task)]

    def reopen(self, but: str | None = None) -> None:
        """For when a shard must be made again: only a whole folder has a manifest."""
        for name in {*_manifest.NAMES} - {but}:
            (self.path / name).unlink(missing_ok=True)

    def conclude(self, tasks: list[Task]) -> Manifest:
        """Describes the finished shards, and writes the manifest if those are all."""
        ledgers = [self.ledger(task) for task in tasks]
        shards = [shard for ledger in ledgers for shard in ledger.shards]
        if not all(ledger.is_done for ledger in ledgers):
            return self.plan.with_shards(shards, complete=False)
        _manifest.number_lines(shards)
        manifest = self.plan.with_shards(shards, complete=True)
        write_atomically(self.path / manifest.file_name, _manifest.dump(manifest))
        self.reopen(but=manifest.file_name)
        return manifest


def _hash(plan: Manifest) -> str:
    # Former hashes are known only for a tokenizer that was loaded from its files.
    return hashlib.sha256(serialize(replace(plan, former_sha256s=UNSET))).hexdigest()


def _difference(stored: Manifest, plan: Manifest) -> str | None:
    for name in plan.settings.__struct_fields__:
        if (then := getattr(stored.settings, name)) != (now := getattr(plan.settings, name)):
            hint = " (--eos-token names the end token)" if name == "eos_id" and then is not None else ""
            return f"{name} was {then!r}, not {now!r}{hint}"
    if len(stored.inputs) != len(plan.inputs):
        return f"the number of inputs was {len(stored.inputs)}, not {len(plan.inputs)}"
    for then, now in zip(stored.inputs, plan.inputs, strict=True):
        if then.name != now.name:
            return f"it read {then.name}, not {now.name}"
        if then != now:
            how = f"as {then.format}" if then.format else "without --input-format"
            change = f"was read {how}" if then.format != now.format else "has changed"
            return f"{now.name} {change}"
    return None
