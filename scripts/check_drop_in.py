"""Runs the Python tests of the reference's source package, on the reference and then on the drop-in.

Usage: python scripts/check_drop_in.py, where tokenmill and the `test` dependency group are installed.
It fails if the drop-in passes under 93% of what the reference passes, or if docs/drop-in.md does not list
exactly the tests that remain. This file is also the pytest plugin of both runs.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = "tokenizers==0.23.3"
LEAST_SHARE = 0.93
# These measure speed and assert nothing, or need a large data set.
LEFT_OUT = [
    "--ignore=tests/test_benchmarks.py",
    "--ignore=tests/documentation/test_tutorial_train_from_iterators.py",
    "--deselect=tests/bindings/test_tokenizer.py::TestAsyncTokenizer::test_performance_comparison",
]
# Files of well-known models stand in for those that the tests download.
MODELS = {
    "gpt2": "openai-community/gpt2",
    "hf-internal-testing/gpt-oss-20b": "openai-community/gpt2",
    "bert-base-cased": "google-bert/bert-base-cased",
    "t5-base": "google-t5/t5-small",
}
FILES = {
    "roberta-base-vocab.json": ("FacebookAI/roberta-base", "vocab.json"),
    "roberta-base-merges.txt": ("FacebookAI/roberta-base", "merges.txt"),
    "bert-base-uncased-vocab.txt": ("google-bert/bert-base-uncased", "vocab.txt"),
    "openai-gpt-vocab.json": ("openai-community/openai-gpt", "vocab.json"),
    "openai-gpt-merges.txt": ("openai-community/openai-gpt", "merges.txt"),
    "albert-base-v1-tokenizer.json": ("google-t5/t5-small", "tokenizer.json"),
}
TEXTS = {"small.txt": "this.py", "big.txt": "argparse.py"}


def pytest_configure() -> None:
    import huggingface_hub

    download = huggingface_hub.hf_hub_download

    def stand_in(repo_id: str, filename: str, **options: Any) -> Any:
        if filename in TEXTS:
            return str(Path(sysconfig.get_path("stdlib"), TEXTS[filename]))
        if filename in FILES:
            return download(*FILES[filename])
        if repo_id in MODELS:
            return download(MODELS[repo_id], filename)
        raise FileNotFoundError(f"nothing stands in for {repo_id}/{filename}")

    huggingface_hub.hf_hub_download = stand_in
    if os.environ["LIBRARY_UNDER_TEST"] == "drop-in":
        import tokenmill.compat

        tokenmill.compat.install()


def pip(*arguments: str | Path) -> None:
    subprocess.run(
        [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True
    )


def fetch(scratch: Path) -> Path:
    pip("download", "--no-deps", "--no-binary=tokenizers", "--dest", scratch, REFERENCE)
    pip("install", "--no-deps", "--target", scratch / "plugins", "pytest-asyncio")
    with tarfile.open(next(scratch.glob("tokenizers-*.tar.gz"))) as archive:
        archive.extractall(scratch, filter="data")
    return next(scratch.glob("tokenizers-*/bindings/python"))


def passing(library: str, folder: Path, scratch: Path) -> set[str]:
    report = scratch / f"{library}.xml"
    paths = [ROOT / "scripts", scratch / "plugins", *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"LIBRARY_UNDER_TEST": library, "PYTHONPATH": os.pathsep.join(map(str, paths))}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        Path(__file__).stem,
        f"--junitxml={report}",
        *LEFT_OUT,
        "tests",
    ]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    if done.returncode > 1 or not report.exists():
        sys.exit(f"the tests did not run on the {library}:\n{done.stdout}{done.stderr}")
    return {
        f"{case.attrib['classname'].removeprefix('tests.')}.{case.attrib['name']}"
        for case in ElementTree.parse(report).iter("testcase")
        if len(case) == 0
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = fetch(scratch := Path(name))
        expected, passed = (passing(library, folder, scratch) for library in ("reference", "drop-in"))
    remaining, share = sorted(expected - passed), len(expected & passed) / len(expected)
    print(f"The drop-in passes {len(expected & passed)} of the reference's {len(expected)}: {share:.1%}")
    print(*remaining, sep="\n")
    page = (ROOT / "docs/drop-in.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"`(Test\w+\.test_\w+)`", page))
    if differing := listed ^ {".".join(test.split(".")[-2:]) for test in remaining}:
        sys.exit(f"docs/drop-in.md is wrong about {', '.join(sorted(differing))}")
    if share < LEAST_SHARE:
        sys.exit(f"that is under {LEAST_SHARE:.0%}")


if __name__ == "__main__":
    main()
