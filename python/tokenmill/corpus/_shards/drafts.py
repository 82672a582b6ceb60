"""Writes a shard's files under other names, and gives them their own only when they are whole."""

import contextlib
import os
from collections.abc import Container, Iterable
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from ..._engine.results import Rows
from ..._serialize import serialize
from .checksums import describe, store_chunks
from .formats import NAMES_SUFFIX, Names, Writer
from .layout import Task, task_name_of
from .manifest import ShardFile
from .recipe import Recipe


def remove_drafts(folder: Path, tasks: Iterable[Task]) -> None:
    """Removes what a killed process left of these tasks. Other ranks may be at work on theirs."""
    names = {task.name for task in tasks}
    for path in folder.glob(".shard_*.tmp"):
        if task_name_of(path.name[1:]) in names:
            path.unlink(missing_ok=True)


class Draft:
    """One shard in the making. Leaving the `with` block removes whatever was not published."""

    def __init__(self, recipe: Recipe, name: str, folder: Path) -> None:
        self._recipe, self._name, self._folder = recipe, name, folder
        self._files: dict[str, BinaryIO] = {}
        self._writer: Writer | None = None
        self._chunks: dict[ShardFile, list[int]] = {}

    def _create(self, suffix: str) -> BinaryIO:
        # A worker that a cluster has given up on may still be writing the same shard.
        path = self._folder / f".{self._name}.{os.urandom(6).hex()}.tmp"
        self._files[self._name + suffix] = file = open(path, "xb")  # noqa: SIM115
        return file

    def write(self, rows: Rows, names: Names) -> None:
        if len(rows):
            recipe = self._recipe
            name = recipe.tokenizer_name or recipe.tokenizer_hash
            self._writer = self._writer or recipe.writer(self._create, recipe.dtype, name)
            self._writer.write(rows, names)
            if recipe.has_names_file:
                file = self._files.get(self._name + NAMES_SUFFIX) or self._create(NAMES_SUFFIX)
                file.writelines(serialize(it) + b"\n" for it in names)

    def finish(self) -> list[ShardFile]:
        """Puts the files on disk, still under other names."""
        if not self._writer or (self._writer.needs_tokens and not self._writer.count):
            return []
        self._writer.finish()
        for file in self._files.values():
            file.flush()
            os.fsync(file.fileno())
            file.close()
        self._chunks = dict(describe(Path(file.name), name) for name, file in self._files.items())
        return list(self._chunks)

    def publish(self, target: Path, already_there: Container[ShardFile] = ()) -> None:
        # Readers look for the file of ids, so it comes last.
        for file, chunks in reversed(self._chunks.items()):
            store_chunks(target, file, chunks)
            if file not in already_there:
                os.replace(self._files[file.name].name, target / file.name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, type: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        # On a full disk, closing fails as writing did.
        with contextlib.suppress(OSError, ValueError):
            if self._writer:
                self._writer.abandon()
        for file in self._files.values():
            with contextlib.suppress(OSError):
                file.close()
            Path(file.name).unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno and error.filename is None:
            error.filename = str(self._folder / self._name)
