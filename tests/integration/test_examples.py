"""The programs in examples/ run as they are, and their models learn."""

import json
import os
import re
import socket
import subprocess
import sys
from statistics import mean

import pytest

import tokenmill.corpus
from tests.support import chats
from tests.support.corpora import json_lines, proteins, write
from tests.support.data import ROOT, fixture, hub_file, need, shared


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


def pretrain(folder, output, steps, kill_at=None):
    """Each rank's lines by step. The ranks are started as torchrun does it, but on loopback alone."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    inputs = fixture("protein-bpe"), folder / "web.jsonl", folder / "code.jsonl"
    command = [sys.executable, ROOT / "examples/pretrain.py", *inputs, folder / output, str(steps)]
    environment = os.environ | group | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment | {"RANK": rank})
        for rank in "01"
    ]
    lines = []
    for process in ranks:
        for line in process.stdout:
            lines.append(line)
            for rank in ranks if line.startswith(f"rank 0, step {kill_at}:") else ():
                rank.kill()
    assert [rank.wait() for rank in ranks] == [0 if kill_at is None else -9] * 2
    return {tuple(map(int, re.findall(r"\d+", line)[:2])): line for line in lines}


def test_pretraining_is_killed_and_resumes_on_the_next_batch(tmp_path):
    torch = need("torch")
    write(tmp_path / "web.jsonl", json_lines(it * 2 for it in ["MKVLA", "ACD", "EFGHI"] * 200))
    write(tmp_path / "code.jsonl", json_lines(proteins(50)))
    before = pretrain(tmp_path, "killed", 10**6, kill_at=10)
    done = torch.load(tmp_path / "killed/checkpoint.pt")[-1]
    whole, after = (pretrain(tmp_path, output, done + 40) for output in ("whole", "killed"))
    assert done >= 10
    assert after == {key: line for key, line in whole.items() if key[1] >= done}
    assert before | after == whole
    assert len({line.split()[5] for line in whole.values()}) == 2 * (done + 40)
    assert float(whole[0, done + 39].split()[-1]) < 0.8 * float(whole[0, 0].split()[-1])


def test_rollout():
    hub_file(chats.MODEL)
    output, _ = run("rollout.py")
    count, difference = re.search(r"(\d+) sampled tokens.* is (\S+)", output).groups()
    assert int(count) >= 3
    assert float(difference) < 1e-3
