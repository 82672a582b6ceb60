"""The `train` command."""

import os
from argparse import Namespace
from typing import Any

import msgspec

from .._formats.destination import check_folder
from .._formats.source import Home
from .._serialize import serialize
from .._tokenizer import Tokenizer
from ..corpus._encoder import thread_count
from ..corpus._inspect.fit import Fit
from ..corpus._inspect.sections import percent
from ..corpus._messages import counted, visible
from ..corpus._read.discovery import find_inputs
from ..corpus._read.inputs import Reading
from ..corpus._train.train import choose_learner, count_files
from . import _terminal

_FIGURES = (
    "documents", "bytes", "tokens", "bytes_per_token", "unknowns", "unknown_rate", "dropped", "dropped_rate",
    "vocabulary_used", "vocabulary_share",
)  # fmt: skip


def run(
    arguments: Namespace,
    like: Tokenizer | None,
    extend: Tokenizer | None,
    threads: int | None,
    **reading: Any,
) -> None:
    inputs = find_inputs(arguments.files, how := Reading(**reading))
    options = (
        arguments.special_tokens,
        arguments.min_frequency,
        arguments.max_token_length,
        arguments.alphabet,
    )
    learner = choose_learner(inputs, arguments.size, arguments.preset, like, extend, *options)
    output, guards = os.path.join(arguments.output or ".", ""), (arguments.overwrite, arguments.approximate)
    home = extend._home() if extend else Home()
    # Better to fail now than after hours.
    check_folder(arguments.output or ".", learner.config, home, arguments.files, *guards)
    with _terminal.progress_bar() as progress:
        counts, sample = count_files(learner.pipeline, inputs, how, threads, arguments.scheduler, progress)
    with (
        _terminal.logged_warnings(),
        _terminal.spinner(f"learning from {counted(len(counts), 'distinct word')}"),
    ):
        tok = learner.learn(counts, threads)
        fit = sample.fit(tok, thread_count(threads))
        tok.save(output, overwrite=arguments.overwrite, approximate=arguments.approximate)
    if arguments.json:
        figures: dict[str, Any] = {name: getattr(fit, name) for name in _FIGURES}
        result = {"vocabulary": len(tok), "is_sample": not sample.is_whole, "fit": figures}
        _terminal.write(msgspec.json.format(serialize(result), indent=1).decode())
    else:
        _terminal.write(_render(arguments.output, len(tok), fit, sample.is_whole))


def _render(output: str, vocabulary: int, fit: Fit, is_whole: bool) -> str:
    extent = f"{counted(fit.documents, 'document')}, {counted(fit.bytes, 'byte')}"
    rows = [
        ("measured on", extent if is_whole else f"a sample of {extent}"),
        ("bytes a token", f"{fit.bytes_per_token:.2f}"),
        ("unknown", f"{counted(fit.unknowns, 'character')} ({percent(fit.unknown_rate)})"),
        *(
            [("dropped", f"{counted(fit.dropped, 'character')} ({percent(fit.dropped_rate)})")]
            if fit.dropped
            else []
        ),
        ("vocabulary used", f"{fit.vocabulary_used:,} ({percent(fit.vocabulary_share)})"),
    ]
    return f"{visible(output)}: {counted(vocabulary, 'token')}\n" + _terminal.table(
        [("", *row) for row in rows]
    )
