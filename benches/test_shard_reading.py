"""Reading shards back: what checking costs, and that neither their number nor a mixture's size does."""

import os
import random
import resource
import tracemalloc

import pytest

from benches.conftest import report, seconds
from tests.support.corpora import json_lines, write
from tests.support.data import fixture
from tokenmill.corpus import mix, open_shards, shard

LENGTH, MANY, FEW = 2048, 4000, 40


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The same 16 million tokens in each number of shards."""
    folder, line = tmp_path_factory.mktemp("reading"), json_lines(["MKV" * 341])
    path = write(folder / "a.jsonl", line * 4 * MANY)
    with pytest.MonkeyPatch.context() as patch:
        # Waiting for the disk would take most of the time, and is not what is measured.
        patch.setattr(os, "fsync", lambda descriptor: None)
        for count in (FEW, MANY):
            size = path.stat().st_size // count
            shard(
                fixture("protein-bpe"),
                path,
                folder / str(count),
                "megatron",
                eos=True,
                shard_size=size,
                threads=1,
            )
    return {count: folder / str(count) for count in (FEW, MANY)}


def reading(data, order):
    def run():
        for at in order:
            data[at]

    return run


def after_a_pass(run):
    run()
    return run


@pytest.mark.parametrize(("time", "floor"), [("first", 0.35), ("after", 0.5)])
def test_checked_windows(race, folders, time, floor):
    order = random.Random(0).sample(range(8000), 8000)

    def contender(verify):
        run = reading(open_shards(folders[FEW], verify=verify).windows(LENGTH), order)
        return run if time == "first" else after_a_pass(run)

    race(lambda: contender(True), {"verify=False": lambda: contender(False)}, floor=floor)


@pytest.fixture
def few_open_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.usefixtures("few_open_files")
@pytest.mark.parametrize("items", ["documents", "windows"])
def test_many_shards(race, folders, items):
    def contender(count):
        data = open_shards(folders[count])
        data = (data if items == "documents" else data.windows(LENGTH)).shuffled(0)
        run = after_a_pass(reading(data, range(len(data))))
        return lambda: run

    race(contender(MANY), {f"{FEW} shards": contender(FEW)}, floor=0.3)


def test_a_mixture_resumes(request, folders):
    """10^11 windows of 4,040 shards: from opening them to the tokens of one rank's batch near the end."""

    def resume():
        data = mix([open_shards(it).windows(LENGTH) for it in folders.values()], [0.8, 0.2], size=10**11)
        batches = data.batches(16 * LENGTH, rank=5, world_size=1024)
        return [data[at] for at in next(iter(batches[len(batches) - 9 :]))]

    taken = min(seconds(resume) for _ in range(3))
    tracemalloc.start()
    try:
        assert len(resume()) == 16
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    report(request, f"{taken * 1e3:8.1f} ms, {peak / 1e6:.1f} MB", {})
    assert (taken < 1, peak < 50e6) == (True, True)
