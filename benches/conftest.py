"""Times each workload beside other libraries in one run, and prints the ratios."""

import os
import time

import pytest

from benches import texts
from benches.encoding import tables
from tests.support import data
from tokenmill._core import available_threads

RESULTS = pytest.StashKey[list]()
ENTRIES = pytest.StashKey[dict]()
# Without parallelism a second thread gives 1x, give or take the noise, so half of the ratio would pass.
SECOND_CORE_FLOOR = 1.2

two_cores = pytest.mark.skipif(available_threads() < 2, reason="this process may use only one core")


def pytest_addoption(parser):
    add = parser.addoption
    add("--corpus", help="JSON Lines with a field 'text' (.jsonl or .jsonl.xz), or plain text")
    add("--megabytes", type=float, help="how much of a corpus to use: 4, or all of those in --corpus-dir")
    add("--tokenizer", action="append", help="a tokenizer.json or Hub name; may be repeated")
    add("--corpus-dir", help="a folder with english.jsonl and the rest, for the published tables")
    add(
        "--tokenizer-dir",
        default=data.DATA / "tokenizers/large",
        help="a folder with qwen2.json and the rest",
    )
    add("--peers", type=os.path.abspath, help="the Python that has benches/encoding/peers.txt installed")
    add("--runs", type=int, default=3, help="how many runs each contender gets")


def pytest_configure(config):
    config.stash[RESULTS], config.stash[ENTRIES] = [], {}


@pytest.fixture(scope="session")
def documents(pytestconfig):
    return texts.first(texts.read(pytestconfig.option.corpus), pytestconfig.option.megabytes or 4)


def report(request, figure, ratios):
    request.config.stash[RESULTS].append((request.node.name.removeprefix("test_"), figure, ratios))


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


@pytest.fixture
def race(benchmark, request):
    """`race(ours, {"name": rival}, floor=...)` times tokenmill and its rivals in turns, equally often.

    Each contender is a function that sets a run up, untimed, and returns the function to time. It should
    load its tokenizer anew, so that no text is seen twice. The test fails if our best speed over the first
    rival's best is below `floor`, which is near half of the lowest measured ratio.
    """

    def race(ours, rivals, *, floor, size=None):
        our_times, their_times = [], {name: [] for name in rivals}

        # The rivals take their turn in the set-up, so that pytest-benchmark records only ours.
        def set_up():
            for name, rival in rivals.items():
                their_times[name].append(seconds(rival()))
            return (ours(),), {}

        runs = request.config.option.runs
        benchmark.pedantic(lambda run: our_times.append(seconds(run)), setup=set_up, rounds=runs)
        best = min(our_times)
        ratios = {name: min(times) / best for name, times in their_times.items()}
        benchmark.extra_info.update(ratios)
        speed = f"{size / best / 1e6:8.1f} MB/s" if size else f"{best * 1e3:8.1f} ms  "
        report(request, speed, ratios)
        assert next(iter(ratios.values())) >= floor

    return race


def pytest_terminal_summary(terminalreporter, config):
    if results := config.stash[RESULTS]:
        terminalreporter.section("tokenmill's speed, and its ratio to the others'")
        width = max(len(name) for name, _, _ in results)
        for name, speed, ratios in results:
            others = "  ".join(f"{ratio:6.1f}x {rival}" for rival, ratio in ratios.items())
            terminalreporter.line(f"{name:<{width}} {speed}  {others}")
    if entries := config.stash[ENTRIES]:
        others = "the best other library's" if config.option.peers else "that of tokenizers 0.23.3"
        terminalreporter.section(f"tokenmill's speed over {others}, and in MB/s")
        terminalreporter.line("\n".join(tables.markdown(entries)))
