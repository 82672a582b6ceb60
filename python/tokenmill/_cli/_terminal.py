"""Writes results, messages and progress. Nothing of a user's reaches a terminal as a control code."""

import contextlib
import io
import os
import shutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..corpus._messages import log, visible
from ..corpus._streams import Progress
from ..errors import RepairWarning

# Imported where it is used, since most runs of `encode` are shorter than that import.
if TYPE_CHECKING:
    from rich.console import Console

# While a bar is on show, messages must go through its console to land above it.
_bar_consoles: list["Console"] = []


def write(text: str) -> None:
    """Results are UTF-8 whatever the locale."""
    write_bytes(text.encode(errors="backslashreplace") + b"\n")


def write_bytes(data: bytes) -> None:
    rest = memoryview(data)
    # Under PYTHONUNBUFFERED, one call may write only a part.
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]


def tell(message: str, keep: str = "") -> None:
    if _bar_consoles:
        _bar_consoles[-1].out(visible(message, keep), highlight=False)
    else:
        print(visible(message, keep), file=sys.stderr)


@contextlib.contextmanager
def logged_warnings() -> Iterator[list[str]]:
    """The list has their messages once the block has ended. Repairs are told from the diagnostics."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield messages
    messages += [str(it.message) for it in caught or () if it.category is not RepairWarning]
    for line in (line for message in messages for line in message.split("\n")):
        log.warning(line)


def has_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def columns() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def table(rows: Sequence[Sequence[object]], *, numbers: int = 0, width: int = 1 << 20) -> str:
    """Lays cells out as plain text. The first columns may hold `numbers`, and the last wraps at `width`."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    fixed = [
        Column(justify="right" if at < numbers else "left", no_wrap=True) for at in range(len(rows[0]) - 1)
    ]
    grid = Table.grid(*fixed, Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        # Unlike a string, a Text is never read as markup.
        grid.add_row(*(Text(visible(str(cell))) for cell in row))
    Console(file=(out := io.StringIO()), width=width, height=1, color_system=None).print(grid)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


def _shows_progress() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def spinner(message: str) -> contextlib.AbstractContextManager[object]:
    """For work of unknown length."""
    from rich.console import Console

    return Console(stderr=True).status(message) if _shows_progress() else contextlib.nullcontext()


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """None unless standard error is a terminal, so that logs stay clean."""
    if not _shows_progress():
        yield None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("", total=None)
        _bar_consoles.append(bar.console)
        try:
            yield lambda done, total: bar.update(task, completed=done, total=total)
        finally:
            _bar_consoles.pop()
