"""A datatrove pipeline step that tokenizes with tokenmill, under any of datatrove's executors."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._engine.options import check_threads
from ._files import write_atomically
from ._runtime import require
from .corpus._encoder import Encoder, as_tokenizer, thread_count
from .corpus._read.documents import Documents
from .corpus._read.inputs import DEFAULT_FIELD
from .corpus._shards.drafts import Draft, remove_drafts
from .corpus._shards.layout import Task
from .corpus._shards.lock import writing
from .corpus._shards.manifest import STATE, Shard, dump
from .corpus._shards.recipe import Recipe
from .corpus._shards.survey import receipt_path
from .errors import EncodeError, TokenmillError

__all__ = ["ShardWriter"]

if TYPE_CHECKING:
    # Typed alike whether or not datatrove is installed.
    PipelineStep = Any
else:
    PipelineStep = require("datatrove.pipeline.base").PipelineStep

_BATCH_CHARACTERS = 4_000_000


class ShardWriter(PipelineStep):  # type: ignore[misc]
    """Ends a pipeline by writing each task's documents, in order, as one shard.

    `output_folder` is anything that datatrove takes for a folder, and `tokenizer` anything that
    `tokenmill.load` takes. The other arguments are those of `tokenmill.corpus.shard`.
    """

    name = "tokenmill"
    type = "🔢 - TOKENIZER"

    def __init__(
        self,
        output_folder: Any,
        tokenizer: Any,
        format: str = "datatrove",
        *,
        eos: bool = False,
        split_special_tokens: bool = True,
        seed: int = 0,
        tokenizer_name: str | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__()
        self.output_folder = require("datatrove.io").get_datafolder(output_folder)
        encoder = Encoder(as_tokenizer(tokenizer), True, split_special_tokens)
        self._recipe = Recipe(encoder, format, eos, seed, tokenizer_name)
        self._threads = check_threads(threads)

    def run(self, data: Iterable[Any], rank: int = 0, world_size: int = 1) -> None:
        if self.output_folder.exists(f"{STATE}/plan.json"):
            raise TokenmillError(
                f"{self.output_folder.path}: it holds the output of `shard`; give another folder"
            )
        if self.output_folder.is_local():
            self._write(data, rank, world_size, Path(self.output_folder.path))
            return
        with tempfile.TemporaryDirectory() as staging:
            receipt = self._write(data, rank, world_size, Path(staging))
            # Readers look for the file of ids, and take the receipt for the end of the task.
            files = [it for it in Path(staging).rglob("*") if it.is_file() and it != receipt]
            for path in (*sorted(files, key=lambda it: it.suffix in (".bin", ".ds")), receipt):
                self.output_folder.put_file(str(path), path.relative_to(staging).as_posix())

    def _write(self, data: Iterable[Any], rank: int, world_size: int, folder: Path) -> Path:
        """Gives the path of the task's receipt: a manifest of its one shard."""
        recipe, encoder = self._recipe, self._recipe.encoder
        plan = recipe.plan(
            [],
            split_special_tokens=encoder.split_special_tokens,
            field=DEFAULT_FIELD,
            keep_case=False,
            shard_size=0,
        )
        with writing(folder, f"{plan} {recipe.stamp}", rank, world_size):
            remove_drafts(folder, [Task(rank)])
            manifest = plan.with_shards([self._shard(data, rank, folder)], complete=True)
            write_atomically(receipt := receipt_path(folder, rank, world_size), dump(manifest))
        return receipt

    def _shard(self, data: Iterable[Any], rank: int, folder: Path) -> Shard:
        threads, shard = thread_count(self._threads), Shard(Task(rank).shard_name(0))
        with Draft(self._recipe, shard.name, folder) as draft:
            for number, batch in enumerate(_batches(data)):
                with self.track_time(unit="batch"):
                    ids: list[str | None] = [str(document.id) for document in batch]
                    documents = Documents([document.text for document in batch], ids, range(len(batch)), 0)
                    rows, loss = self._recipe.apply(documents, threads, (rank, number))
                    for row, cause in documents.bad:
                        raise EncodeError(f"the document {batch[row].id!r}: {cause}")
                    draft.write(rows, documents.ids)
                shard.add(len(rows), len(rows.ids), loss.unknowns, loss.dropped)
                self.stat_update("documents", value=len(batch), unit="batch")
                self.stat_update("tokens", value=len(rows.ids), unit="batch")
                self.stat_update("unknown characters", value=loss.unknowns, unit="batch")
                self.stat_update("dropped characters", value=loss.dropped, unit="batch")
            shard.files = draft.finish()
            draft.publish(folder)
        return shard


def _batches(documents: Iterable[Any]) -> Iterator[list[Any]]:
    batch, size = [], 0
    for document in documents:
        batch.append(document)
        size += len(document.text) + 100
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
