"""`shard`: plans the work, hands it out, and writes the manifest."""

import itertools
import os
from pathlib import Path, PurePath
from typing import Any, Unpack

from msgspec.structs import replace

from ..._engine.options import check_threads, choice, whole
from ...errors import TokenmillError
from .._encoder import Loss, as_tokenizer, thread_count
from .._messages import counted, log, storable
from .._read.discovery import find_inputs
from .._read.inputs import DEFAULT_ID_FIELD, Files, Input, Reading, ReadingKeywords, StrPath
from .._read.storage import is_url, label
from .._records import choose_encoder
from .._streams import Meter, Progress, total_size
from .cluster import run_on_cluster
from .folder import Folder
from .layout import Task, divide
from .lock import writing
from .manifest import Chat, InputFile, Manifest
from .recipe import Recipe
from .sharder import Sharder

DEFAULT_SHARD_SIZE = 256_000_000


def shard(
    tokenizer: Any,
    files: Files,
    output: StrPath,
    format: str,
    *,
    eos: bool = False,
    split_special_tokens: bool = True,
    shard_size: int = DEFAULT_SHARD_SIZE,
    seed: int = 0,
    tokenizer_name: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    rank: int = 0,
    world_size: int = 1,
    progress: Progress | None = None,
    add_special_tokens: bool = True,
    eos_token: str | None = None,
    train_on: str = "assistant",
    chat_template: str | None = None,
    revision: str | None = None,
    id_field: str | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Manifest:
    """Writes a corpus as training shards, each from about `shard_size` bytes of input, or resumes that.

    The bytes are the same for any `threads`, Dask `scheduler` or `world_size`. The result has the fields of
    the manifest; it is not `complete`, and that file is not written, while other ranks have work left.
    `tokenizer_name` goes into datatrove's metadata, in place of the tokenizer's folder or Hub name.
    Conversations, and prompts with their answers, are stored with the labels that a collator gives them.
    `id_field` names the field whose values `open_shards(ids=True)` gives back.
    """
    if is_url(os.fspath(output)):
        raise TokenmillError(f"{output}: shards are written to a disk; give a folder, and copy it there")
    how, path = Reading(**reading), Path(output).resolve()
    shard_size, world_size = whole("shard_size", shard_size, 1), whole("world_size", world_size, 1)
    rank = whole("rank", rank, most=world_size - 1)
    threads = (check_threads(threads) or 1) if scheduler else thread_count(threads)
    train_on = choice("train_on", train_on, "assistant", "last", "all")
    tok, inputs = as_tokenizer(tokenizer, revision, eos_token), find_inputs(files, how, path)
    if not inputs:
        raise TokenmillError("there are no files to read")
    special = bool(add_special_tokens), bool(split_special_tokens)
    encoder, inputs = choose_encoder(tok, inputs, how, *special, chat_template, train_on)
    recipe = Recipe(encoder, format, eos or eos_token is not None, seed, tokenizer_name, id_field is not None)
    inputs = _with_ids(inputs, id_field, recipe)
    chat = Chat(train_on, encoder.view.chat_sha256(chat_template)) if recipe.has_conversations else None
    if total_size(inputs) is None and (scheduler or world_size > 1):
        raise TokenmillError("a pipe cannot be shared among workers; give files")
    tasks = divide(inputs, shard_size)

    plan = recipe.plan(
        _describe(inputs), split_special_tokens=special[1], add_special_tokens=special[0], chat=chat,
        field=how.fields if len(how.fields) > 1 else how.fields[0], id_field=id_field, encoding=how.codec,
        keep_case=bool(how.keep_case), shard_size=shard_size,
    )  # fmt: skip
    folder = Folder(path, plan, recipe.stamp)
    with writing(path, folder.plan_hash + folder.stamp, rank, world_size):
        folder.claim(tasks)
        _run(Sharder(recipe, how, folder, threads), tasks, rank, world_size, scheduler, progress)
        manifest = folder.conclude(tasks)
    if manifest.complete:
        _warn(manifest, inputs)
    return manifest


def _run(
    sharder: Sharder,
    tasks: list[Task],
    rank: int,
    world_size: int,
    scheduler: str | None,
    progress: Progress | None,
) -> None:
    folder, own = sharder.folder, tasks[rank::world_size]
    folder.sweep(own, is_alone=world_size == 1)
    has_pipe = any(input.size is None for input in folder.plan.inputs)
    meter = Meter(progress, None if has_pipe else sum(task.stored for task in own))
    rounds = _checks_first(folder, own)
    if scheduler:
        replaced = run_on_cluster(scheduler, sharder, rounds, meter.advance)
        folder.sweep(own, is_alone=False)
    else:
        replaced = [name for round in rounds for task in round for name in sharder.run(task, meter.advance)]
    for task in folder.in_doubt([task for task in tasks if task.number % world_size != rank]):
        replaced += sharder.run(task)
    for name in sorted(replaced):
        log.warning(f"{name} was not what this release and tokenizer write, and is now put right")


def _with_ids(inputs: list[Input], id_field: str | None, recipe: Recipe) -> list[Input]:
    if id_field is None:
        return (
            [replace(it, id_field=DEFAULT_ID_FIELD) for it in inputs] if recipe.writer.keeps_names else inputs
        )
    if all(input.format in ("text", "lines") for input in inputs):
        raise TokenmillError(f"the inputs are plain text, so none has the field {id_field!r}")
    return [replace(input, id_field=id_field, needs_id=True) for input in inputs]


def _describe(inputs: list[Input]) -> list[InputFile]:
    paths = [PurePath(label(input.path)) for input in inputs]
    folders = [path.parent.parts for path, it in zip(paths, inputs, strict=True) if it.size is not None]
    # Not `commonpath`, which refuses a mix of URLs and paths.
    depth = sum(1 for _ in itertools.takewhile(lambda level: len({*level}) == 1, zip(*folders, strict=False)))
    names = [
        "-" if it.size is None else PurePath(*path.parts[depth:]).as_posix()
        for path, it in zip(paths, inputs, strict=True)
    ]
    return [InputFile(storable(name), it.format, it.size) for name, it in zip(names, inputs, strict=True)]


def _checks_first(folder: Folder, tasks: list[Task]) -> list[list[Task]]:
    """Finished tasks, then begun ones, then new ones: a changed input is found before more is written."""
    rounds: list[list[Task]] = [[], [], []]
    for task in tasks:
        ledger = folder.ledger(task)
        rounds[0 if ledger.is_done else 1 if ledger.shards else 2].append(task)
    return rounds


def _warn(manifest: Manifest, inputs: list[Input]) -> None:
    for span in (span for shard in manifest.shards for span in shard.inputs):
        input = inputs[span.input]
        for record in span.bad:
            log.warning(f"skipped {record.describe(input.name, input.format)}")
    if manifest.skipped:
        log.warning(f"skipped {counted(manifest.skipped, 'bad record')}")
    Loss(manifest.unknowns, manifest.dropped).warn()
