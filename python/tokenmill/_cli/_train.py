"""The `train` command."""

import contextlib
import errno
import os
import signal
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from .._formats.settings import TEMPLATE, named_templates_in
from .._tokenizer import Tokenizer
from .._train import DEFAULT_PRESET
from ..corpus._encoder import thread_count
from ..corpus._inspect.fit import Fit
from ..corpus._inspect.sections import percent
from ..corpus._messages import counted, visible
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
    special_tokens = arguments.special_tokens
    limits = arguments.min_frequency, arguments.max_token_length
    learner = choose_learner(
        arguments.size, arguments.preset or DEFAULT_PRESET, like, extend, special_tokens, *limits
    )
    output = Path(arguments.output).resolve()
    with _draft(output, arguments.output):
        pass  # Better to fail now than after hours.
    with _terminal.progress_bar() as progress:
        counts, sample = count_files(
            learner.pipeline, arguments.files, Reading(**reading), threads, arguments.scheduler, progress
        )
    with (
        _terminal.logged_warnings(),
        _terminal.spinner(f"learning from {counted(len(counts), 'distinct word')}"),
    ):
        tok = learner.learn(counts, threads)
        fit = sample.fit(tok, thread_count(threads))
        _save(tok, output, arguments.output)
    if arguments.json:
        figures: dict[str, Any] = {name: getattr(fit, name) for name in _FIGURES}
        result = {"vocabulary": len(tok), "is_sample": not sample.is_whole, "fit": figures}
        _terminal.write(msgspec.json.format(msgspec.json.encode(result), indent=1).decode())
    else:
        _terminal.write(_render(arguments.output, len(tok), fit, sample.is_whole))


@contextlib.contextmanager
def _draft(output: Path, name: str) -> Iterator[Path]:
    """A hidden folder on the output's file system, which is removed afterwards."""
    home = next(folder for folder in (output, *output.parents) if folder.exists())
    try:
        if not home.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
        with tempfile.TemporaryDirectory(".tmp", ".tokenmill-", home) as draft:
            yield Path(draft)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, name) from None


def _save(tok: Tokenizer, output: Path, name: str) -> None:
    """Whole or not at all. Other files in a folder that exists stay, but for its chat templates."""
    with _draft(output, name) as draft:
        tok.save(f"{draft}/new/")
        new = draft / "new"
        with _undisturbed():
            if not output.exists():
                output.parent.mkdir(parents=True, exist_ok=True)
                new.rename(output)
                return
            for stale in (TEMPLATE, *named_templates_in(str(output))):
                (output / stale).unlink(missing_ok=True)
            for path in sorted(new.rglob("*.*")):
                (target := output / path.relative_to(new)).parent.mkdir(exist_ok=True)
                path.replace(target)


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Ignores Ctrl-C for the moment in which files change places, since the work is then done."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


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
