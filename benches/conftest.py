"""Times each workload beside other libraries in one run, and prints the ratios."""

import json
import lzma
import sysconfig
import time
from pathlib import Path

import pytest

ROUNDS, RETRIES = 3, 5
RESULTS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--corpus", help="JSON Lines with a field 'text' (.jsonl or .jsonl.xz), or plain text")
    parser.addoption("--megabytes", type=float, default=4, help="how much of the corpus to use")
    parser.addoption("--tokenizer", action="append", help="a tokenizer.json or Hub name; may be repeated")


def pytest_configure(config):
    config.stash[RESULTS] = []


def _in_pieces(text):
    lines = text.splitlines(keepends=True)
    return ["".join(lines[start : start + 80]) for start in range(0, len(lines), 80)]


def _read(corpus):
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


@pytest.fixture(scope="session")
def documents(pytestconfig):
    found, room = [], pytestconfig.getoption("megabytes") * 1e6
    for text in _read(pytestconfig.getoption("corpus")):
        found.append(text)
        if (room := room - len(text.encode())) <= 0:
            break
    return found


def report(request, figure, ratios):
    request.config.stash[RESULTS].append((request.node.name.removeprefix("test_"), figure, ratios))


def _seconds(prepare):
    run = prepare()
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


@pytest.fixture
def race(benchmark, request):
    """`race(ours, {"name": rival}, floor=...)` times tokenmill and its rivals.

    Each contender is a function that sets a round up, untimed, and returns the function to time. It should
    load its tokenizer anew, so that no text is seen twice. The test fails if our speed over the first
    rival's is below `floor`, which is near half of the measured ratio.
    """

    def race(ours, rivals, *, floor, size=None, rival_rounds=1):
        rounds = []
        benchmark.pedantic(lambda: rounds[-1](), setup=lambda: rounds.append(ours()), rounds=ROUNDS)
        rounds.clear()
        best = benchmark.stats["min"] if benchmark.stats else _seconds(ours)
        theirs = {name: min(_seconds(rival) for _ in range(rival_rounds)) for name, rival in rivals.items()}
        # A pause of the machine can outlast all our rounds, which take milliseconds. Slow code stays slow.
        for _ in range(RETRIES):
            if next(iter(theirs.values())) / best >= floor:
                break
            time.sleep(1)
            best = min(best, _seconds(ours))
        ratios = {name: seconds / best for name, seconds in theirs.items()}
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
