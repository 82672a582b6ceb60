"""Defaults that depend on the process. The core asks for them only when it needs them."""

import functools
import importlib
import os
import sys
from types import ModuleType

from ._core import available_threads
from .errors import TokenmillError


def default_threads() -> int:
    if setting := os.environ.get("TOKENMILL_THREADS"):
        if not setting.strip().isdecimal() or int(setting) < 1:
            raise TokenmillError(f"TOKENMILL_THREADS must be a whole number from 1 up, not {setting!r}")
        return min(int(setting), sys.maxsize)
    if _is_worker() or os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("false", "0", "off", "no"):
        return 1
    return _cores(os.getpid(), _affinity())


def _affinity() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0


@functools.lru_cache(maxsize=1)
def _cores(process: int, affinity: int) -> int:
    """Reading a container's quota is slow, so it is done again only when an argument changes."""
    return available_threads()


def _is_worker() -> bool:
    # PyTorch starts its workers with the first of these, and datasets with the second.
    modules = (sys.modules.get(name) for name in ("multiprocessing.process", "multiprocess.process"))
    return any(module is not None and module.parent_process() is not None for module in modules)


def fresh_seed() -> int:
    return int.from_bytes(os.urandom(8))


def require(module: str, package: str | None = None) -> ModuleType:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = package or module.partition(".")[0]
        message = f"this needs the package {package}: run `pip install {package}`"
        raise ModuleNotFoundError(message, name=error.name) from error
