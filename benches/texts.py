"""The documents to measure on."""

import json
import lzma
import random
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np


def _in_pieces(text: str) -> list[str]:
    lines = text.splitlines(keepends=True)
    return ["".join(lines[start : start + 80]) for start in range(0, len(lines), 80)]


def read(corpus: str | None) -> Iterator[str]:
    if corpus is None:
        # Real text that every machine has.
        for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
            yield from _in_pieces(path.read_text(encoding="utf-8"))
        return
    with (lzma.open if corpus.endswith(".xz") else open)(corpus, "rt", encoding="utf-8-sig") as file:
        if ".jsonl" in corpus:
            yield from (json.loads(line)["text"] for line in file if line.strip())
        else:
            yield from _in_pieces(file.read())


def first(texts: Iterable[str], megabytes: float, at_least: int = 1) -> list[str]:
    found, room = [], megabytes * 1e6
    for text in texts:
        found.append(text)
        if (room := room - len(text.encode())) <= 0 and len(found) >= at_least:
            break
    return found


def random_dna(size: int, length: int) -> list[str]:
    letters = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", "u1"), size).tobytes().decode()
    return [letters[at : at + length] for at in range(0, size, length)]


def random_proteins(count: int) -> list[str]:
    rng = random.Random(0)
    return ["".join(rng.choices("ACDEFGHIKLMNPQRSTVWY", k=rng.randrange(50, 900))) for _ in range(count)]
