"""The everyday workloads, beside tokenizers 0.23.3 and the fast libraries. `encoding/` has the method."""

import functools
import json
import lzma
import math
from pathlib import Path

import pytest
import tokenizers

import tokenmill
from benches import texts
from benches.conftest import ENTRIES, report, two_cores
from benches.encoding import tables
from benches.encoding.contest import Contest
from benches.encoding.libraries import OURS, REFERENCE
from tests.support import data
from tests.support.corpora import json_lines, write

HUB = {
    "gpt2": "openai-community/gpt2",
    "bert": "google-bert/bert-base-uncased",
    "xlmr": "FacebookAI/xlm-roberta-base",
}
# Near half of the lowest measured speed over the reference's, on the default texts.
FLOORS = {
    "bulk": {"gpt2": 24, "bert": 40, "xlmr": 9, "protein-bpe": 30, "protein-wordlevel": 450},
    "fresh": {"gpt2": 14, "bert": 16, "xlmr": 5},
    "loader": {"gpt2": 30, "bert": 42, "xlmr": 8, "protein-bpe": 75, "protein-wordlevel": 550},
    "short": {"gpt2": 16, "bert": 20, "xlmr": 6},
    "single": {"gpt2": 8, "bert": 12, "xlmr": 4},
    "offsets": {"gpt2": 18, "bert": 20, "xlmr": 6},
    "decode": {"gpt2": 5, "bert": 17, "xlmr": 5},
    "load": {"gpt2": 0.7, "bert": 0.45, "xlmr": 2.4},
}


def pytest_generate_tests(metafunc):
    if "cell" in metafunc.fixturenames:
        option = metafunc.config.option
        cells = tables.published() if option.corpus_dir else tables.on_one_text(option.tokenizer or [*HUB])
        marked = [pytest.param(it, id=str(it), marks=[two_cores] * (it.cores == 2)) for it in cells]
        metafunc.parametrize("cell", marked)


def find(folder, name):
    found = (path for path in (Path(folder, name), Path(folder, f"{name}.xz")) if path.is_file())
    return next(found, None) or data.missing(f"{folder} has no {name}")


@pytest.fixture(scope="module")
def tokenizer_file(pytestconfig, tmp_path_factory):
    @functools.cache
    def copy(name):
        if Path(name).is_file():
            path = Path(name)
        elif name in HUB or "/" in name:
            path = data.hub_file(HUB.get(name, name))
        else:
            folder = data.FIXTURES if name in data.REGULAR else pytestconfig.option.tokenizer_dir
            path = find(folder, f"{name}.json")
        file = json.loads(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())
        # The libraries differ in whether they heed these.
        file = json.dumps(file | {"padding": None, "truncation": None}, ensure_ascii=False)
        return write(tmp_path_factory.mktemp("tokenizer") / "tokenizer.json", file.encode())

    return copy


@pytest.fixture(scope="module")
def corpus_file(pytestconfig, tmp_path_factory, documents):
    @functools.cache
    def copy(name):
        if folder := pytestconfig.option.corpus_dir:
            found = texts.read(str(find(folder, f"{name}.jsonl")))
            chosen = texts.first(found, pytestconfig.option.megabytes or math.inf)
        else:
            chosen = documents if name == "text" else texts.random_proteins(8000)
        return write(tmp_path_factory.mktemp("corpus") / "corpus.jsonl", json_lines(chosen))

    return copy


def measure(request, workload, tokenizer, corpus, cores=1):
    """Our speed, and its ratio to each finalist's."""
    option = request.config.option
    runs = Contest(workload, tokenizer, corpus, cores, option.peers).best_runs(option.runs)
    ours = runs.pop(OURS)
    ratios = {name: ours.speed / run.speed for name, run in runs.items()}
    speed = f"{1e3 / ours.speed:8.1f} ms  " if workload == "load" else f"{ours.speed:8.1f} MB/s"
    others = {f"{name} ({runs[name].memory:.0f} MB)": ratio for name, ratio in ratios.items()}
    report(request, f"{speed} ({ours.memory:.0f} MB)", others)
    return ours.speed, ratios


def test_cell(request, tokenizer_file, corpus_file, cell):
    files = tokenizer_file(cell.tokenizer), corpus_file(cell.corpus)
    speed, ratios = measure(request, cell.workload, *files, cell.cores)
    request.config.stash[ENTRIES][cell] = tables.entry(cell.workload, min(ratios.values()), speed)
    option = request.config.option
    floors = {} if option.corpus or option.corpus_dir or option.megabytes else FLOORS[cell.workload]
    # On any other text or file only a loss fails, but not in `load`: a small file takes less than the import.
    assert ratios[REFERENCE] >= floors.get(cell.tokenizer, 0 if cell.workload == "load" else 1)


@pytest.mark.parametrize(("name", "floor"), [("gpt2", 2.2), ("bert", 2.2), ("xlmr", 5)])
def test_load_once_imported(race, documents, name, floor):
    path = str(data.hub_file(HUB[name]))

    def loading(load):
        return lambda: lambda: load(path).encode_batch(documents[:1])

    race(loading(tokenmill.load), {REFERENCE: loading(tokenizers.Tokenizer.from_file)}, floor=floor)


def test_proteins_with_4000_tokens(request, tmp_path):
    proteins = texts.random_proteins(2000)
    tokenmill.train(proteins[:500], 4000, preset="sequences").save(path := tmp_path / "tokenizer.json")
    _, ratios = measure(request, "bulk", path, write(tmp_path / "unseen.jsonl", json_lines(proteins[500:])))
    assert ratios[REFERENCE] >= 5


def test_with_tokens(race):
    path = data.hub_file(HUB["xlmr"])

    def add():
        tok = tokenmill.load(path)
        return lambda: tok.with_tokens(["<new>"]).encode("a <new> token")

    race(add, {"load": lambda: lambda: tokenmill.load(path).encode("a <new> token")}, floor=20)
