"""One run: a process that times one library on one workload, sees each text once, and prints JSON."""

import json
import sys
import time
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from benches import texts as corpora
from benches.encoding.libraries import LIBRARIES

CHECKED_ROWS = 400
BATCH = {"bulk": 1000, "fresh": 16, "loader": 64, "short": 32, "offsets": 1000, "decode": 1000}


def texts_for(workload: str, corpus: str, megabytes: float) -> list[str]:
    texts = corpora.first(corpora.read(corpus), megabytes, at_least=CHECKED_ROWS)
    if workload in ("short", "single"):
        return [line[:200] for text in texts for line in text.splitlines() if len(line) >= 20][:100_000]
    # Lists of ids take ten times the room of their text.
    return texts[:3000] if workload == "decode" else texts


def timed(call: Callable[[Any], Any], arguments: list[Any], keep: int) -> tuple[float, list[Any]]:
    """Drops each result as a consumer would, but for the first `keep`."""
    head, tail = arguments[:keep], arguments[keep:]
    start = time.perf_counter()
    kept = [call(argument) for argument in head]
    for argument in tail:
        call(argument)
    return time.perf_counter() - start, kept


def work(tok: Any, workload: str, texts: list[str]) -> tuple[float, list[Any]]:
    """The seconds taken, and the first rows."""
    if workload == "single":
        return timed(tok.single, texts, CHECKED_ROWS)
    size = BATCH[workload]
    batches, keep = [texts[at : at + size] for at in range(0, len(texts), size)], -(-CHECKED_ROWS // size)
    if workload == "decode":
        ids = [[np.asarray(row).tolist() for row in tok.rows(tok.bulk(batch))] for batch in batches]
        seconds, kept = timed(tok.decode, ids, keep)
        return seconds, [list(text.encode()) for text in kept[0][:CHECKED_ROWS]]
    if workload == "offsets":
        seconds, (batch,) = timed(tok.offsets, batches, keep)
        return seconds, list(map(np.append, tok.rows(batch)[:CHECKED_ROWS], tok.spans(batch)))
    if workload in ("loader", "short"):
        seconds, kept = timed(tok.padded, batches, keep)
        return seconds, [ids[mask == 1] for batch in kept for ids, mask in zip(*batch, strict=True)]
    seconds, kept = timed(tok.bulk, batches, keep)
    return seconds, [row for batch in kept for row in tok.rows(batch)]


def peak_mb() -> float:
    if sys.platform != "linux":
        return 0
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1e3


def main(library: str, workload: str, tokenizer: str, corpus: str, megabytes: str) -> None:
    texts = texts_for(workload, corpus, float(megabytes))
    # Some libraries finish loading in their first call. Backwards, its text teaches a cache nothing.
    opening = texts[0] if workload == "load" else texts[0][::-1]
    before, start = peak_mb(), time.perf_counter()
    tok = LIBRARIES[library](tokenizer)
    batch = tok.bulk([opening])
    seconds = time.perf_counter() - start
    if workload == "load":
        speed, rows = 1 / seconds, tok.rows(batch)
    else:
        seconds, rows = work(tok, workload, texts)
        speed = sum(len(text.encode()) for text in texts) / seconds / 1e6
    digests = [zlib.crc32(np.asarray(row, np.int64).tobytes()) for row in rows[:CHECKED_ROWS]]
    print(json.dumps({"speed": speed, "memory": peak_mb() - before, "rows": digests}))


if __name__ == "__main__":
    main(*sys.argv[1:])
