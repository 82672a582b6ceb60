"""One pass over a corpus, from its start to its end: `encode`, `count` and `decode`."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar, Unpack, cast

import msgspec
from msgspec import Struct

from .._config.schema import Id
from .._core import JsonTexts
from .._engine.options import check_seed
from .._engine.results import Rows
from .._stored import held
from ..errors import TokenmillError
from ._encoder import Encoder, Loss, as_tokenizer, seed_at, thread_count
from ._messages import counted, log
from ._read.blocks import Block, Piece, read_blocks
from ._read.discovery import find_inputs
from ._read.documents import ArrowTexts, Documents
from ._read.inputs import Files, Input, Reading, ReadingKeywords
from ._read.parallel import in_order
from ._read.places import bad_records
from ._read.records import parse
from ._records import choose_encoder
from ._view import Stretch

T = TypeVar("T")
# Called with the bytes of input that are done, and their total unless a pipe is among them.
Progress = Callable[[int, int | None], object]


class Meter:
    """Adds up progress for a callback."""

    def __init__(self, progress: Progress | None, total: int | None) -> None:
        self._progress, self._done, self._total = progress, 0, total

    def advance(self, size: int) -> None:
        self._done += size
        if self._progress:
            self._progress(min(self._done, self._total or self._done), self._total)


def total_size(inputs: list[Input]) -> int | None:
    sizes = [input.size for input in inputs if input.size is not None]
    return sum(sizes) if len(sizes) == len(inputs) else None


class Encoded(Struct, frozen=True):
    # The input's place among all inputs.
    index: int
    documents: Documents
    rows: Rows
    stretches: list[Stretch]

    @property
    def utf8_size(self) -> int:
        if isinstance(texts := self.documents.texts, JsonTexts | ArrowTexts):
            return texts.utf8_size
        return sum(len(text) if text.isascii() else len(text.encode()) for text in texts)


def encode_inputs(
    encoder: Encoder,
    inputs: list[Input],
    reading: Reading,
    threads: int | None,
    progress: Progress | None,
    seed: int | None,
) -> Iterator[Encoded]:
    def use(block: Block, documents: Documents, threads: int) -> tuple[Rows, list[Stretch]]:
        return encoder.encode(documents, threads, seed_at(seed, block.place))

    seed = check_seed(seed)
    for block, _, documents, result in read_inputs(use, inputs, reading, threads, progress):
        yield Encoded(block.piece.index, documents, *result)


def read_inputs(
    use: Callable[[Block, Documents, int], T],
    inputs: list[Input],
    reading: Reading,
    threads: int | None,
    progress: Progress | None,
) -> Iterator[tuple[Block, int, Documents, T]]:
    """Each block in order, the lines above it, its documents, and what `use` made of them and its threads."""

    def work(block: Block, threads: int) -> tuple[Documents, T]:
        documents = parse(block, reading)
        return documents, use(block, documents, threads)

    pieces = (Piece(input, index) for index, input in enumerate(inputs))
    blocks = (block for piece in pieces for block in read_blocks(piece))
    meter, lines, skipped = Meter(progress, total_size(inputs)), 0, 0
    for block, (documents, result) in in_order(work, blocks, thread_count(threads)):
        lines = lines if block.number else 0
        for record in bad_records(block, documents, lines, reading):
            log.warning(f"skipped {record.describe(block.piece.input.name, block.format)}")
            skipped += 1
        meter.advance(block.progress)
        yield block, lines, documents, result
        lines += documents.line_count
    if skipped:
        log.warning(f"skipped {counted(skipped, 'bad record')}")


def encode(
    tokenizer: Any,
    files: Files,
    *,
    add_special_tokens: bool = True,
    split_special_tokens: bool | None = None,
    threads: int | None = None,
    seed: int | None = None,
    train_on: str | None = "assistant",
    chat_template: str | None = None,
    revision: str | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Iterator[Rows]:
    """The ids of each document, in order, a batch at a time. Conversations have labels too."""
    how, loss, tok = Reading(**reading), Loss(), as_tokenizer(tokenizer, revision)
    encoder, inputs = choose_encoder(
        tok, find_inputs(files, how), how, add_special_tokens, split_special_tokens, chat_template, train_on
    )
    for encoded in encode_inputs(encoder, inputs, how, threads, None, seed):
        loss += Loss.of(encoded.stretches)
        yield encoded.rows
    loss.warn()


@held
class Count(Struct):
    file: str
    documents: int = 0
    # Of the documents' text, as UTF-8.
    bytes: int = 0
    tokens: int = 0
    skipped: int = 0


def count(
    tokenizer: Any,
    files: Files,
    *,
    add_special_tokens: bool = True,
    split_special_tokens: bool | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    seed: int | None = None,
    chat_template: str | None = None,
    revision: str | None = None,
    **reading: Unpack[ReadingKeywords],
) -> list[Count]:
    """For each file, its `documents`, their `bytes` and `tokens`, and the bad records `skipped`."""
    how, loss, tok = Reading(**reading), Loss(), as_tokenizer(tokenizer, revision)
    encoder, inputs = choose_encoder(
        tok, find_inputs(files, how), how, add_special_tokens, split_special_tokens, chat_template, None
    )
    counts = [Count(input.name) for input in inputs]
    for encoded in encode_inputs(encoder, inputs, how, threads, progress, seed):
        total = counts[encoded.index]
        total.documents += len(encoded.rows)
        total.bytes += encoded.utf8_size
        total.tokens += len(encoded.rows.ids)
        total.skipped += len(encoded.documents.bad)
        loss += Loss.of(encoded.stretches)
    loss.warn()
    return counts


class _Row(Struct):
    input_ids: list[Id]


def decode(
    tokenizer: Any, files: Files, *, skip_special_tokens: bool = True, revision: str | None = None
) -> Iterator[str]:
    """The text of each line of the files, which is a JSON array of ids, or an object with `input_ids`."""
    tok, decoder = as_tokenizer(tokenizer, revision), msgspec.json.Decoder(list[Id] | _Row)
    for index, input in enumerate(find_inputs(files, Reading(input_format="lines"))):
        blocks = (cast(bytes, block.content) for block in read_blocks(Piece(input, index)))
        lines = (line for block in blocks for line in block.splitlines())
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    row = decoder.decode(line)
                    yield tok.decode(row.input_ids if isinstance(row, _Row) else row, skip_special_tokens)
            except msgspec.DecodeError as error:
                raise TokenmillError(
                    f"{input.name}, line {number}: not a JSON array of ids: {error}"
                ) from None
