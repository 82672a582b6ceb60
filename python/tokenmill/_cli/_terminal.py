"""Writes results, messages and progress. Nothing of a user's reaches a terminal as a control code."""

import contextlib
import datetime
import os
import shutil
import sys
import time
import unicodedata
from collections.abc import Iterator

from ..corpus._messages import visible
from ..corpus._streams import Progress

_CLEAR_LINE = "\r\x1b[K"
_BAR_WIDTH = 20
_SECONDS_BETWEEN_DRAWS = 0.1


def write(text: str) -> None:
    """Results are UTF-8 whatever the locale."""
    write_bytes(text.encode(errors="backslashreplace") + b"\n")


def write_bytes(data: bytes) -> None:
    rest = memoryview(data)
    # Under PYTHONUNBUFFERED, one call may write only a part.
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]


def tell(message: str, keep: str = "") -> None:
    print(f"{_CLEAR_LINE if _can_redraw() else ''}{visible(message, keep)}", file=sys.stderr)


def has_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def columns() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def width(text: str) -> int:
    """The cells that printable text takes."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)


def _can_redraw() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """None unless standard error is a terminal, so that logs stay clean."""
    if not _can_redraw():
        yield None
        return
    started, drawn = time.monotonic(), 0.0

    def draw(done: int, total: int | None) -> None:
        nonlocal drawn
        if done and (now := time.monotonic()) - drawn >= _SECONDS_BETWEEN_DRAWS:
            drawn, rate = now, done / max(now - started, 1e-6)
            line = f"{done / 1e6:,.0f} MB  {rate / 1e6:,.1f} MB/s"
            if total:
                bar = "#" * (_BAR_WIDTH * done // total)
                left = datetime.timedelta(seconds=round((total - done) / rate))
                line = f"[{bar:-<{_BAR_WIDTH}}] {done / total:4.0%}  {line}  {left} left"
            print(_CLEAR_LINE + line[: columns() - 1], end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
