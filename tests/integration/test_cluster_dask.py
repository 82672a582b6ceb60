"""`shard` and `train` with `--scheduler`, on a real cluster of processes."""

import gzip
import os
import signal
import subprocess
import time

from tests.support import data
from tests.support.corpora import (
    COMMAND,
    bare_ids,
    contents,
    flat,
    json_lines,
    proteins,
    reference_ids,
    run,
    write,
)
from tokenmill import corpus

PROTEIN = data.fixture("protein-bpe")


def test_a_cluster_writes_the_same_bytes_as_one_process(client, tmp_path):
    texts = proteins(2000)
    write(tmp_path / "in/a.jsonl", json_lines(texts[:1500]))
    write(tmp_path / "in/b.jsonl.gz", gzip.compress(json_lines(texts[1500:])))
    arguments = ["shard", PROTEIN, "in", "--format", "megatron", "--shard-size", "20kB", "-o"]
    done = run(*arguments, "cluster", "--scheduler", client.scheduler.address, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    run(*arguments, "alone", cwd=tmp_path)
    assert contents(tmp_path / "cluster") == contents(tmp_path / "alone")
    assert bare_ids(tmp_path / "cluster") == flat(reference_ids("protein-bpe", texts))
    executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(executed.values()) > 1


def test_a_bad_record_is_named_from_afar(client, tmp_path):
    path = write(tmp_path / "a.jsonl", json_lines(proteins(500)) + b"{\n")
    options = ["--format", "llmc", "--shard-size", "9kB", "--scheduler", client.scheduler.address]
    done = run("shard", PROTEIN, path, "-o", tmp_path / "out", *options)
    assert done.returncode == 1
    assert "a.jsonl, line 501:" in done.stderr


def test_a_worker_is_killed_mid_run(client, tmp_path):
    path, out = write(tmp_path / "a.jsonl", json_lines(proteins(1000)) * 200), tmp_path / "out"
    arguments = ["shard", PROTEIN, path, "--format", "megatron", "--shard-size", "200kB", "-o"]
    victim = min(client.run(os.getpid).values())
    with subprocess.Popen([*COMMAND, *arguments, out, "--scheduler", client.scheduler.address]) as process:
        while len(list(out.glob("*.bin"))) < 5:
            assert process.poll() is None
            time.sleep(0.002)
        os.kill(victim, signal.SIGKILL)
        assert not (out / "manifest.json").exists()
        assert process.wait(120) == 0
    run(*arguments, tmp_path / "alone")
    assert contents(out) == contents(tmp_path / "alone")


def test_a_cluster_trains_the_same_tokenizer(client, tmp_path):
    lines = json_lines(proteins(2000))
    write(tmp_path / "in/a.jsonl", lines * 9 + b"{\n" + json_lines(["WWWW"] * 5000))
    write(tmp_path / "in/b.jsonl.gz", gzip.compress(b"[]\n" + lines[: lines.index(b"\n", 9000)]))
    arguments = ["train", "in", "--size", 500, "--preset", "sequences", "-o"]
    scheduler = ["--scheduler", client.scheduler.address]
    refused = run(*arguments, "out", *scheduler, cwd=tmp_path)
    assert refused.returncode == 1
    assert "a.jsonl, line 18001:" in refused.stderr or "b.jsonl.gz, line 1:" in refused.stderr
    spread = run(*arguments, "cluster", "--skip-bad", *scheduler, cwd=tmp_path)
    alone = run(*arguments, "alone", "--skip-bad", cwd=tmp_path)
    assert (spread.returncode, spread.stderr) == (0, alone.stderr)
    assert contents(tmp_path / "cluster") == contents(tmp_path / "alone")
    assert sorted(os.listdir(tmp_path)) == ["alone", "cluster", "in"]


def test_a_worker_is_killed_while_counting(client, tmp_path):
    # Each stretch has its own texts, so a task that was lost or counted twice would show.
    texts = proteins(400)
    path = write(tmp_path / "a.jsonl", b"".join(json_lines([text]) * 900 for text in texts))
    client.wait_for_workers(2)
    victim, shares = min(client.run(os.getpid).values()), []

    def kill_once(done, total):
        if not shares:
            os.kill(victim, signal.SIGKILL)
        shares.append(done / total)

    spread = corpus.train(path, 2000, scheduler=client.scheduler.address, progress=kill_once)
    assert (shares[0] < 0.2, shares[-1]) == (True, 1)
    assert spread.to_str() == corpus.train(path, 2000).to_str()
