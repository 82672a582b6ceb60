"""`shard`: plans the work, hands it out, and writes the manifest."""

import os
from pathlib import Path
from typing import Any, Unpack

from ..._engine.options import check_threads, choice, whole
from ...errors import TokenmillError
from .._encoder import Loss, as_tokenizer, thread_count
from .._messages import counted, log, storable
from .._read.inputs import Files, Input, Reading, ReadingKeywords, StrPath, find_inputs
from .._records import choose_encoder
from .._streams import Meter, Progress, total_size
from .cluster import run_on_cluster
from .folder import Folder
from .layout import Task, divide
from .manifest import Chat, InputFile, Manifest, Settings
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
    **reading: Unpack[ReadingKeywords],
) -> Manifest:
    """Writes a corpus as training shards, each from about `shard_size` bytes of input, or resumes that.

    The bytes are the same for any `threads`, Dask `scheduler` or `world_size`. The result has the fields of
    manifest.json; it is not `complete`, and that file is not written, while other ranks have work left.
    `tokenizer_name` goes into datatrove's metadata, in place of the tokenizer's folder or Hub name.
    Conversations, and prompts with their answers, are stored with the labels that a collator gives them.
    """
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
    recipe = Recipe(encoder, format, eos or eos_token is not None, seed, tokenizer_name)
    chat = Chat(train_on, encoder.view.chat_sha256(chat_template)) if recipe.has_conversations else None
    has_pipe = total_size(inputs) is None
    if has_pipe and (scheduler or world_size > 1):
        raise TokenmillError("a pipe cannot be shared among workers; give files")
    tasks = divide(inputs, shard_size)

    settings = Settings(
        format, recipe.dtype.name, recipe.eos_id, bool(split_special_tokens),
        how.field, bool(how.keep_case), shard_size, int(seed), bool(add_special_tokens), chat,
    )  # fmt: skip
    plan = Manifest(settings.version, recipe.tokenizer_hash, settings, _describe(inputs))
    folder = Folder(path, plan, recipe.stamp)
    sharder, own = Sharder(recipe, how, folder, threads), tasks[rank::world_size]
    folder.claim(tasks, recipe.encoder.view.former_sha256s())
    folder.sweep(own, is_alone=world_size == 1)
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
    manifest = folder.conclude(tasks)
    if manifest.complete:
        _warn(manifest, inputs)
    return manifest


def _describe(inputs: list[Input]) -> list[InputFile]:
    folders = [os.path.dirname(input.path) for input in inputs if input.size is not None]
    root = os.path.commonpath(folders) if folders else ""
    names = ["-" if input.size is None else Path(input.path).relative_to(root).as_posix() for input in inputs]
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
