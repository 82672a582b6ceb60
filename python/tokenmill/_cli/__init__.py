"""The `tokenmill` command: runs one of the commands, and turns its faults into messages and exit codes."""

import logging
import os
import sys
from collections.abc import Sequence

from ..corpus._messages import log
from ..errors import TokenmillError
from . import _terminal
from ._arguments import parse_arguments

_BAD_INPUT = 1
# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _terminal.tell(f"tokenmill: warning: {record.getMessage()}")


def main(argv: Sequence[str] | None = None) -> int:
    if sys.stdout is None:
        _terminal.tell("tokenmill: error: standard output is closed")
        return _BAD_INPUT
    handler = _Warnings()
    log.addHandler(handler)
    try:
        try:
            arguments = parse_arguments(argv)
            arguments.run(arguments)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        _terminal.tell("tokenmill: interrupted")
        return _INTERRUPTED
    except (TokenmillError, ModuleNotFoundError, OSError, MemoryError) as error:
        _terminal.tell(f"tokenmill: error: {_describe(error)}", keep="\n")
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return _BAD_INPUT
    finally:
        log.removeHandler(handler)
    return 0


def _discard_output() -> None:
    """Python flushes once more as it exits, and would print that failure."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or "not enough memory"
