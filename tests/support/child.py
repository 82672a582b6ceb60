"""Runs a program in a process of its own, under a cap on memory and time."""

import os
import subprocess
import sys
import textwrap

import pytest

from .data import ROOT

PRELUDE = """
import json, resource, sys
import numpy, pytest, tokenmill
from tests.support import data

def resident_mb():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * resource.getpagesize() / 1e6

def cap_memory(megabytes):
    with open("/proc/self/statm") as statm:
        cap = int(statm.read().split()[0]) * resource.getpagesize() + megabytes * 10**6
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
"""


def run(program, *, megabytes=None, seconds=120):
    """The program may use `megabytes` more address space than it starts with. Returns what it prints."""
    if sys.platform != "linux":
        pytest.skip("the caps are Linux's")
    source = PRELUDE + (f"cap_memory({megabytes})\n" if megabytes else "") + textwrap.dedent(program)
    # Address space that is reserved in advance, as free-threaded Python's allocator does, escapes a cap.
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2", "MIMALLOC_ARENA_RESERVE": "0"}
    command = [sys.executable, "-c", source]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=seconds)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
