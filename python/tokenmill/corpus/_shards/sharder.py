"""Does one task: checks the shards that it already has, and writes the rest."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from ..._engine.results import Rows
from ...errors import TokenmillError
from .._encoder import Loss
from .._read.blocks import BLOCK_SIZE, Block, Piece, read_blocks
from .._read.documents import Documents
from .._read.inputs import COLUMNS, READ_WHOLE, Input, Reading
from .._read.parallel import in_order
from .._read.places import bad_records
from .._read.records import parse
from .._read.storage import size_of
from .checksums import describe, store_chunks
from .drafts import Draft
from .folder import Folder
from .layout import Task
from .manifest import VERSION, Shard, ShardFile, Span
from .recipe import Recipe

# For each input of each shard.
_BAD_RECORDS_LISTED = 1000


class Sharder(Struct, frozen=True):
    """All that a worker needs, beside its task."""

    recipe: Recipe
    reading: Reading
    folder: Folder
    threads: int

    def run(self, task: Task, advance: Callable[[int], None] = lambda size: None) -> list[str]:
        """Gives the names of whole files that were replaced, since this recipe writes others."""
        ledger, replaced = self.folder.ledger(task), []
        # Shards with another stamp may be right, but only encoding them again can tell.
        is_trusted = ledger.stamp == self.folder.stamp
        if not is_trusted:
            # Until the end, they may be of either recipe.
            ledger.stamp = ""
        # Before version 3, the checksums of parsed inputs, and the cuts between their shards, were others.
        is_comparable = ledger.version >= 3 or not any(map(_is_parsed, task.pieces))
        ledger.is_done &= is_comparable
        # The lines read so far of each piece, by its input.
        lines: dict[int, int] = {}
        count = 0
        for part, blocks in self._blocks_by_shard(task, advance):
            known = ledger.shards[part] if part < len(ledger.shards) else None
            if known is None and ledger.is_done:
                raise self._changed(task.pieces[-1].index)
            intact = list(filter(self._is_intact, known.files)) if known else []
            if known and is_trusted and intact == known.files:
                self._compare(known, _checksums(blocks))
                for span in known.inputs:
                    lines[span.input] = lines.get(span.input, 0) + span.lines
            else:
                shard = self._write(task.shard_name(part), blocks, lines, known, intact, is_comparable)
                replaced += [file.name for file in intact if file not in shard.files]
                ledger.shards[part : part + 1] = [shard]
                self.folder.record(task, ledger)
            count += 1
        if count < len(ledger.shards) and is_comparable:
            raise self._changed(task.pieces[-1].index)
        while count < len(ledger.shards):
            self._remove(ledger.shards.pop())
        if not (ledger.is_done and is_trusted):
            ledger.version, ledger.is_done, ledger.stamp = VERSION, True, self.folder.stamp
            self.folder.record(task, ledger)
        return replaced

    def _blocks_by_shard(
        self, task: Task, advance: Callable[[int], None]
    ) -> Iterator[tuple[int, Iterator[Block]]]:
        shard_size = self.folder.plan.settings.shard_size
        part = filled = 0

        def blocks() -> Iterator[Block]:
            for piece in task.pieces:
                self._check_size(piece.input)
                for block in read_blocks(piece, min(BLOCK_SIZE, shard_size)):
                    yield block
                    advance(block.progress)
                self._check_size(piece.input)

        def part_of(block: Block) -> int:
            nonlocal part, filled
            # Other inputs were cut to size beforehand.
            if block.piece.input.is_stream and filled >= shard_size:
                part, filled = part + 1, 0
            filled += block.size
            return part

        return itertools.groupby(blocks(), part_of)

    def _check_size(self, input: Input) -> None:
        if input.size is not None and size_of(input.path) != input.size:
            raise TokenmillError(f"{input.name}: it changed during the run")

    def _remove(self, shard: Shard) -> None:
        self.folder.reopen()
        for file in shard.files:
            (self.folder.path / file.name).unlink(missing_ok=True)

    def _changed(self, input: int) -> TokenmillError:
        return self.folder.refusal(f"{self.folder.plan.inputs[input].name} has changed")

    def _is_intact(self, file: ShardFile) -> bool:
        path = self.folder.path / file.name
        found, chunks = describe(path, file.name) if path.is_file() else (None, [])
        if found == file:
            store_chunks(self.folder.path, file, chunks)
        return found == file

    def _compare(self, known: Shard, checksums: dict[int, int]) -> None:
        then = {span.input: span.crc32 for span in known.inputs}
        if changed := [input for input in checksums if checksums[input] != then.get(input)]:
            raise self._changed(changed[0])
        if then != checksums:
            raise self.folder.refusal(f"the inputs of {known.name} have changed")
        if not self.reading.skip_bad and any(span.skipped for span in known.inputs):
            raise self.folder.refusal("it skipped bad records, and this one has no --skip-bad")

    def _encode(self, block: Block, threads: int) -> tuple[Documents, Rows, Loss]:
        documents = parse(block, self.reading)
        return documents, *self.recipe.apply(documents, threads, block.place)

    def _write(
        self,
        name: str,
        blocks: Iterable[Block],
        lines: dict[int, int],
        known: Shard | None,
        intact: list[ShardFile],
        is_comparable: bool,
    ) -> Shard:
        shard = Shard(name)
        with Draft(self.recipe, name, self.folder.state) as draft:
            for block, (documents, rows, loss) in in_order(self._encode, blocks, self.threads):
                input = block.piece.index
                before = lines.get(input, 0)
                bad = bad_records(block, documents, before, self.reading)
                lines[input] = before + documents.line_count
                draft.write(rows, documents.ids)

                if not shard.inputs or shard.inputs[-1].input != input:
                    shard.inputs.append(Span(input, first_line=before + 1))
                span = shard.inputs[-1]
                span.lines += documents.line_count
                span.crc32 = block.crc32(span.crc32)
                span.skipped += len(bad)
                span.bad += bad[: _BAD_RECORDS_LISTED - len(span.bad)]
                shard.add(len(rows), len(rows.ids), loss.unknowns, loss.dropped)
            if known and is_comparable:
                self._compare(known, {span.input: span.crc32 for span in shard.inputs})
            files = draft.finish()
            if not known or files != intact:
                self.folder.reopen()
            draft.publish(self.folder.path, intact)
        if not files:
            shard.documents = 0
            if known and known.files:
                self._remove(known)
        shard.files = files
        return shard


def _is_parsed(piece: Piece) -> bool:
    """A pipe may be of any format."""
    return piece.input.format in (None, *COLUMNS, *READ_WHOLE)


def _checksums(blocks: Iterable[Block]) -> dict[int, int]:
    checksums: dict[int, int] = {}
    for block in blocks:
        checksums[block.piece.index] = block.crc32(checksums.get(block.piece.index, 0))
    return checksums
