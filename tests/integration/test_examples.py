"""The programs in examples/ run as they are, and their models learn."""

import json
import re
import subprocess
import sys
from statistics import mean

import pytest

import tokenmill.corpus
from tests.support import chats
from tests.support.corpora import write
from tests.support.data import ROOT, hub_file, need, shared


def run(name, *arguments):
    need("transformers")
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / name, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, [float(loss) for loss in re.findall(r"loss (\S+)", done.stdout)]


def test_proteins(tmp_path):
    _, losses = run("proteins.py", shared("corpus/proteins.fasta.gz"), tmp_path)
    assert len(losses) == 40
    assert mean(losses[-10:]) < losses[0] - 0.2


def test_chat(tmp_path):
    hub_file(chats.MODEL)
    path = write(tmp_path / "chats.jsonl", "\n".join(map(json.dumps, chats.records(40))))
    output, losses = run("chat.py", path, tmp_path / "shards")
    assert mean(losses[-3:]) < 0.8 * losses[0]
    packed, padded = map(float, re.findall(r"held out, \w+: (\S+)", output))
    assert packed == pytest.approx(padded, abs=2e-5)

    labels = tokenmill.corpus.open_shards(tmp_path / "shards")[1]["labels"]
    learned = tokenmill.load(chats.MODEL).decode(labels[labels >= 0], skip_special_tokens=False)
    assert re.fullmatch(r'<call>\{"name": "add", .*\}</call><\|im_end\|>It is \d+\.<\|im_end\|>', learned)


def test_rollout():
    hub_file(chats.MODEL)
    output, _ = run("rollout.py")
    count, difference = re.search(r"(\d+) sampled tokens.* is (\S+)", output).groups()
    assert int(count) >= 3
    assert float(difference) < 1e-3
