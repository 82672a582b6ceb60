"""A datatrove pipeline step that tokenizes with tokenmill, under any of datatrove's executors."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._engine.options import check_threads
from ._runtime import require
from .corpus._encoder import Encoder, as_tokenizer, thread_count
from .corpus._read.records import Documents
from .corpus._shards.drafts import Draft, remove_drafts
from .corpus._shards.layout import Task
from .corpus._shards.recipe import Recipe
from .errors import EncodeError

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
        if self.output_folder.is_local():
            folder = Path(self.output_folder.path)
            folder.mkdir(parents=True, exist_ok=True)
            remove_drafts(folder, [Task(rank)])
            self._write(data, rank, folder)
            return
        with tempfile.TemporaryDirectory() as staging:
            for name in reversed(self._write(data, rank, Path(staging))):
                self.output_folder.put_file(str(Path(staging, name)), name)

    def _write(self, data: Iterable[Any], rank: int, folder: Path) -> list[str]:
        threads = thread_count(self._threads)
        with Draft(self._recipe, Task(rank).shard_name(0), folder) as draft:
            for number, batch in enumerate(_batches(data)):
                with self.track_time(unit="batch"):
                    ids: list[str | None] = [str(document.id) for document in batch]
                    documents = Documents([document.text for document in batch], ids, range(len(batch)), 0)
                    rows, loss = self._recipe.apply(documents, threads, (rank, number))
                    for row, cause in documents.bad:
                        raise EncodeError(f"the document {batch[row].id!r}: {cause}")
                    draft.write(rows, documents.ids)
                self.stat_update("documents", value=len(batch), unit="batch")
                self.stat_update("tokens", value=len(rows.ids), unit="batch")
                self.stat_update("unknown characters", value=loss.unknowns, unit="batch")
                self.stat_update("dropped characters", value=loss.dropped, unit="batch")
            draft.publish(folder, files := draft.finish())
            return [file.name for file in files]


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
