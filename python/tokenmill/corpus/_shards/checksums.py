"""A manifest has the checksum of each file. With its value after each chunk, a reader checks only those.

These values lie in a hidden file, which is no more than a short cut: where it is lost, stale or damaged, the
whole file is checked.
"""

import os
from pathlib import Path

import numpy as np

from ..._core import crc32
from .manifest import STATE, ShardFile

# Twice a usual window. A larger one would slow the first reading of scattered windows.
CHUNK = 1 << 13


def describe(path: Path, name: str) -> tuple[ShardFile, list[int]]:
    """With its checksum up to the start of each chunk, and up to its end."""
    sums = [0]
    with open(path, "rb", buffering=8 * CHUNK) as file:
        while data := file.read(CHUNK):
            sums.append(crc32(data, sums[-1]))
        return ShardFile(name, file.tell(), sums[-1]), sums


def path_of_chunks(path: Path) -> str:
    folder, name = os.path.split(path)
    return f"{folder}/{STATE}/{name}.crc"


def store_chunks(folder: Path, file: ShardFile, sums: list[int]) -> None:
    # Parquet is checked whole, which costs far less than unpacking it.
    if file.size <= CHUNK or file.name.endswith(".parquet"):
        return
    path, data = Path(path_of_chunks(folder / file.name)), np.array(sums, "<u4").tobytes()
    if not path.exists() or path.read_bytes() != data:
        # A reader may have the old one mapped.
        path.unlink(missing_ok=True)
        path.write_bytes(data)
