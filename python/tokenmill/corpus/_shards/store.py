"""Finds the shards of a folder, checks that they are whole, and reads any run of their tokens."""

import bisect
import errno
import functools
import hashlib
import itertools
import os
import re
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...errors import TokenmillError
from .._messages import log
from . import manifest as _manifest
from .folder import Ledger
from .formats import WRITERS, LlmC
from .layout import Task, task_name_of
from .stored import DatatrovePart, LlmCPart, MappedPart, MegatronPart, Part, damaged, size_of
from .unpacked import RowGroup, TemporaryMap, row_groups

Item = dict[str, NDArray[Any]]

_TYPES: dict[str, np.dtype[Any]] = {
    "input_ids": np.dtype(np.int64),
    "labels": np.dtype(np.int64),
    "logprobs": np.dtype(np.float32),
}
_PARTS = {"megatron": MegatronPart, "datatrove": DatatrovePart, "llmc": LlmCPart, "nanogpt": MappedPart}
_SHARD_FILE = re.compile(r"(shard_\d{6}_\d{6})(\.bin|\.idx|\.ds|\.ds\.index|\.ds\.metadata|\.parquet)")


class Store:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            code = errno.ENOTDIR if folder.exists() else errno.ENOENT
            raise OSError(code, os.strerror(code), str(folder))
        manifest = _manifest.read(folder / "manifest.json", _manifest.Manifest)
        listed = {shard.name: shard for shard in manifest.shards if shard.files} if manifest else {}
        self.format, names = (manifest.settings.format, list(listed)) if manifest else _survey(folder)
        if self.format not in WRITERS:
            raise TokenmillError(f"{folder}: the format {self.format!r} needs a newer tokenmill")
        self.folder, self.parts, scratch = folder, list[Part](), TemporaryMap()
        for name in names:
            shard, path = listed.get(name), folder / (name + WRITERS[self.format].suffixes[0])
            for file in shard.files if shard else ():
                size_of(folder / file.name, file.size)
            parts = row_groups(path, scratch) if self.format == "parquet" else [_PARTS[self.format](path)]
            if shard and sum(part.tokens for part in parts) != shard.tokens:
                raise damaged(path, f"it does not hold the {shard.tokens:,} tokens that the manifest states")
            self.parts += parts
        if self.format == "parquet":
            groups = [part for part in self.parts if isinstance(part, RowGroup)]
            # All items have the same fields, so that any can share a batch.
            for group in groups if any(it.has_samples for it in groups) else ():
                group.add_logprobs()
            scratch.create()

        self.has_documents = WRITERS[self.format].end_token is None
        # Where each part begins, and where the last one ends.
        self.first_tokens = [0, *itertools.accumulate(part.tokens for part in self.parts)]
        self._first_documents = [0, *itertools.accumulate(part.documents or 0 for part in self.parts)]
        self.tokens, self.documents = self.first_tokens[-1], self._first_documents[-1]
        content = self.first_tokens, self._first_documents, [shard.files for shard in listed.values()]
        self.fingerprint = hashlib.sha256(msgspec.json.encode(content)).digest()[:8]

    def document(self, number: int) -> Item:
        at = bisect.bisect_right(self._first_documents, number) - 1
        part = self.parts[at]
        columns = part.columns or part.load()
        start, end = part.span(number - self._first_documents[at])
        return {name: values[start:end].astype(_TYPES[name]) for name, values in columns.items()}

    def run(self, start: int, count: int) -> Item:
        """`count` tokens, which may be of several documents and shards."""
        at = bisect.bisect_right(self.first_tokens, start) - 1
        part, first = self.parts[at], start - self.first_tokens[at]
        if first + count > part.tokens:
            cuts = [start, *self.first_tokens[at + 1 : bisect.bisect_left(self.first_tokens, start + count)]]
            spans = itertools.pairwise([*dict.fromkeys(cuts), start + count])
            return joined([self.run(begin, end - begin) for begin, end in spans])
        # A loop, since a comprehension costs a call, and this is all that a window takes.
        item = {}
        for name, values in (part.columns or part.load()).items():
            item[name] = values[first : first + count].astype(_TYPES[name])
        return item

    @functools.cached_property
    def lengths(self) -> NDArray[np.int64]:
        lengths = np.empty(self.documents, np.int64)
        for part, first in zip(self.parts, self._first_documents, strict=False):
            lengths[first : first + (part.documents or 0)] = part.lengths()
        return lengths


def joined(items: list[Item]) -> Item:
    return {name: np.concatenate([item[name] for item in items]) for name in items[0]}


def _survey(folder: Path) -> tuple[str, list[str]]:
    """The format and the shards of a folder without a manifest, as `ShardWriter` leaves one."""
    if (folder / ".tokenmill/plan.json").exists():
        for task in map(Task, itertools.count()):
            if (
                not (ledger := _manifest.read(folder / f".tokenmill/{task.name}.json", Ledger))
                or not ledger.is_done
            ):
                raise TokenmillError(
                    f"{folder}: it is unfinished, from {task.name} on, and has no manifest.json; "
                    "run the same `shard` command again"
                )
    files = sorted(os.listdir(folder))
    if drafts := [name for name in files if name.startswith(".shard_") and name.endswith(".tmp")]:
        raise TokenmillError(f"{folder}: {drafts[0].split('.')[1]} is unfinished; run its task again")
    found = [match for name in files if (match := _SHARD_FILE.fullmatch(name))]
    names, suffixes = list(dict.fromkeys(it[1] for it in found)), {it[2] for it in found}
    if not names:
        raise TokenmillError(f"{folder}: it holds no manifest.json, and no shards that tokenmill wrote")
    for number, name in enumerate(dict.fromkeys(map(task_name_of, names))):
        if name != Task(number).name:
            log.warning(f"{folder}: there is no {Task(number).name}: its task failed, or had no documents")
            break
    if suffixes == {".bin"}:
        marks = (tuple(np.fromfile(folder / f"{name}.bin", "<i4", 2)) for name in names)
        return "llmc" if any(mark in LlmC.MARKS.values() for mark in marks) else "nanogpt", names
    for format, writer in WRITERS.items():
        if suffixes <= set(writer.suffixes):
            return format, names
    raise TokenmillError(f"{folder}: it holds shards of several formats: {', '.join(sorted(suffixes))}")
