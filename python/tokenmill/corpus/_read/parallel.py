"""Works on several blocks at once, within a bound on memory, and keeps their order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from .blocks import BLOCK_SIZE, Block

T = TypeVar("T")


def in_order(
    work: Callable[[Block, int], T], blocks: Iterable[Block], threads: int
) -> Iterator[tuple[Block, T]]:
    """`work` takes a block and the threads that it may use.

    One thread to a block lets parsing, which holds the GIL, overlap with encoding, which does not.
    """
    if threads == 1:
        yield from ((block, work(block, 1)) for block in blocks)
        return
    pending: deque[tuple[Block, Future[T]]] = deque()

    def finish(leave: int) -> Iterator[tuple[Block, T]]:
        while len(pending) > leave:
            block, future = pending.popleft()
            yield block, future.result()

    with ThreadPoolExecutor(threads) as pool:
        blocks = iter(blocks)
        while True:
            try:
                block = next(blocks, None)
            except Exception:
                # What comes before a fault in reading is served first, as it is with one thread.
                yield from finish(0)
                raise
            if block is None:
                break
            if block.size > 4 * BLOCK_SIZE:
                yield from finish(0)
                yield block, work(block, threads)
            else:
                pending.append((block, pool.submit(work, block, 1)))
                yield from finish(2 * threads)
        yield from finish(0)
