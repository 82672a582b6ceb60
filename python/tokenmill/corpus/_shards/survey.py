"""Finds the shards at a path, and what their writer stated of them."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import TokenmillError
from .._messages import log
from .._read.storage import not_found
from . import manifest as _manifest
from .folder import Ledger
from .formats import WRITERS, LlmC
from .layout import Task, task_name_of
from .manifest import STATE, Manifest, Shard

_OURS = re.compile(r"shard_\d{6}_\d{6}")
_SHARD_FILE = re.compile(r"([^.].*?)(\.bin|\.idx|\.ds|\.ds\.index|\.parquet)")
_RECEIPT = re.compile(r"task_(\d{6})_of_(\d{6})\.json")


class Found(NamedTuple):
    format: str
    # Of the file of ids.
    path: Path
    # None for the shards of other tools.
    shard: Shard | None = None
    manifest: Manifest | None = None


def receipt_path(folder: Path, rank: int, world_size: int) -> Path:
    """The manifest of one task of `ShardWriter`."""
    return folder / STATE / f"task_{rank:06d}_of_{world_size:06d}.json"


def survey(path: Path) -> list[Found]:
    """Takes a folder, a shard's file, or that without its suffix."""
    if path.is_dir():
        return _in_folder(path)
    name = match[1] if (match := _SHARD_FILE.fullmatch(path.name)) and path.exists() else path.name
    suffixes = {
        it for it in (".bin", ".idx", ".ds", ".ds.index", ".parquet") if (path.parent / (name + it)).exists()
    }
    if not suffixes:
        raise (
            TokenmillError(f"{path}: it is no shard, and no folder of them")
            if path.exists()
            else not_found(str(path))
        )
    if _OURS.fullmatch(name) and (manifest := _manifest.read_in(path.parent)):
        return [it for it in _listed(path.parent, manifest) if it.path.stem == name]
    return _unlisted(path.parent, {name: suffixes})


def _in_folder(folder: Path) -> list[Found]:
    if manifest := _manifest.read_in(folder):
        return _listed(folder, manifest)
    if (folder / STATE / "plan.json").exists():
        task = Task(0)
        while (ledger := _manifest.read(folder / STATE / f"{task.name}.json", Ledger)) and ledger.is_done:
            task = Task(task.number + 1)
        raise TokenmillError(
            f"{folder}: it is unfinished, from {task.name} on, and has no manifest; "
            "run the same `shard` command again"
        )
    names: dict[str, set[str]] = {}
    for file in sorted(os.listdir(folder)):
        if file.startswith(".shard_") and file.endswith(".tmp"):
            raise TokenmillError(f"{folder}: {file.split('.')[1]} is unfinished; run its task again")
        if match := _SHARD_FILE.fullmatch(file):
            names.setdefault(match[1], set()).add(match[2])
    if receipts := [it for path in folder.glob(f"{STATE}/task_*") if (it := _RECEIPT.fullmatch(path.name))]:
        return _of_tasks(folder, receipts, names)
    # A folder of ours may hold its inputs too.
    ours = {name: suffixes for name, suffixes in names.items() if _OURS.fullmatch(name)}
    for number, name in enumerate(dict.fromkeys(map(task_name_of, ours))):
        if name != Task(number).name:
            log.warning(f"{folder}: there is no {Task(number).name}: its task failed, or had no documents")
            break
    if not (names := ours or {name: it for name, it in names.items() if it != {".parquet"}}):
        raise TokenmillError(f"{folder}: it holds no manifest, and no shards")
    return _unlisted(folder, names)


def _listed(folder: Path, manifest: Manifest) -> list[Found]:
    if (format := manifest.settings.format) not in WRITERS:
        raise TokenmillError(f"{folder}: the format {format!r} needs a newer tokenmill")
    shards, suffix = [shard for shard in manifest.shards if shard.files], WRITERS[format].suffixes[0]
    is_whole = sum(shard.tokens for shard in shards) == manifest.tokens
    if not is_whole or any(shard.files[0].name != shard.name + suffix for shard in shards):
        raise TokenmillError(f"{folder}: its manifest is damaged, and does not agree with itself")
    return [Found(format, folder / shard.files[0].name, shard, manifest) for shard in shards]


def _of_tasks(folder: Path, receipts: list[re.Match[str]], names: dict[str, set[str]]) -> list[Found]:
    counts, found, plans = {int(it[2]) for it in receipts}, [], set()
    for rank in range(max(*counts, *(int(it[1]) + 1 for it in receipts))):
        if manifest := _manifest.read(receipt_path(folder, rank, max(counts)), Manifest):
            found += _listed(folder, manifest)
            plans.add((manifest.tokenizer_sha256, manifest.settings))
        elif (name := Task(rank).shard_name(0)) in names:
            found += _unlisted(folder, {name: names[name]})
        elif len(counts) == 1:
            raise TokenmillError(f"{folder}: {Task(rank).name} is unfinished; run its task again")
    if len(counts) > 1 or len(plans) > 1:
        raise TokenmillError(f"{folder}: it holds the shards of several runs; write them to an empty folder")
    return found


def _unlisted(folder: Path, names: dict[str, set[str]]) -> list[Found]:
    suffixes = set().union(*names.values())
    formats = [format for format, writer in WRITERS.items() if suffixes <= set(writer.suffixes)]
    if suffixes == {".bin"}:
        marks = (tuple(np.fromfile(folder / f"{name}.bin", "<i4", 2)) for name in names)
        formats = ["llmc" if any(mark in LlmC.MARKS.values() for mark in marks) else "nanogpt"]
    if not formats:
        raise TokenmillError(f"{folder}: it holds shards of several formats: {', '.join(sorted(suffixes))}")
    if formats == ["nanogpt"] and not all(map(_OURS.fullmatch, names)):
        raise TokenmillError(
            f"{folder / min(names)}.bin: it has no .idx and no header, to tell the type of its ids"
        )
    return [Found(formats[0], folder / (name + WRITERS[formats[0]].suffixes[0])) for name in names]
