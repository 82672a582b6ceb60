"""A manifest has the checksum of each file. With those of its chunks, a reader checks only what it reads.

They lie in a hidden file, which ends with the whole file's and is no more than a short cut: where it is
lost, stale or damaged, the whole file is checked.
"""

from pathlib import Path

import numpy as np

from ..._core import crc32
from .manifest import STATE, ShardFile

# Twice a usual window. A larger one would slow the first reading of scattered windows.
CHUNK = 1 << 13
_READ_AT_ONCE = 16 * CHUNK


def describe(path: Path, name: str) -> tuple[ShardFile, list[int]]:
    """With the checksums of its chunks."""
    crc, size, chunks = 0, 0, list[int]()
    with open(path, "rb") as file:
        while data := file.read(_READ_AT_ONCE):
            crc, size = crc32(data, crc), size + len(data)
            chunks += [crc32(data[at : at + CHUNK], 0) for at in range(0, len(data), CHUNK)]
    return ShardFile(name, size, crc), chunks


def path_of_chunks(path: Path) -> Path:
    return path.parent / STATE / f"{path.name}.crc"


def store_chunks(folder: Path, file: ShardFile, chunks: list[int]) -> None:
    # Parquet is checked whole, which costs far less than unpacking it.
    if len(chunks) < 2 or file.name.endswith(".parquet"):
        return
    path, data = path_of_chunks(folder / file.name), np.array([*chunks, file.crc32], "<u4").tobytes()
    if not path.exists() or path.read_bytes() != data:
        # A reader may have the old one mapped.
        path.unlink(missing_ok=True)
        path.write_bytes(data)
