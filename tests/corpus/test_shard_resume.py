"""A run that is stopped ends with the same bytes, and never mixes with another's output."""

import gzip
import json
import resource
import shutil
import signal
import subprocess
import time

import pytest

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
from tokenmill import TokenmillError
from tokenmill.corpus import shard

PROTEIN = data.fixture("protein-bpe")
STORED = data.FIXTURES / "stored/shards-v1"


def stamps(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("shard_*")}


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.002)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_stopped_in_the_middle_of_a_shard(tmp_path, stop):
    text, out = json_lines(proteins(300)) * 120, tmp_path / "out"
    arguments = [
        "shard",
        PROTEIN,
        "-",
        "--format",
        "megatron",
        "--shard-size",
        "1.1MB",
        "--threads",
        "1",
        "-o",
    ]
    assert run(*arguments, tmp_path / "whole", input=text).returncode == 0
    whole = contents(tmp_path / "whole")
    # The pipe holds the run at a known point: one shard is finished, and the next is begun.
    with subprocess.Popen(
        [*COMMAND, *arguments, out], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdin.write(text[:3_500_000])
        process.stdin.flush()
        wait_for(lambda: any(out.glob(".tokenmill/.shard_000000_000001*")), process)
        process.send_signal(stop)
        # As in a shell, where the pipe's writer stops too. A read that is under way may wait for that.
        told = process.communicate(timeout=60)[1]
        assert told == (b"tokenmill: interrupted\n" if stop == signal.SIGINT else b"")
    finished = stamps(out)
    assert sorted(path.name for path in out.glob("[!.]*")) == [
        f"shard_000000_000000.{it}" for it in ("bin", "idx")
    ]
    assert run(*arguments, out, input=text).returncode == 0
    assert contents(out) == whole
    assert finished.items() < stamps(out).items()


def test_killed_at_any_moment(tmp_path):
    path, out = write(tmp_path / "a.jsonl", json_lines(proteins(3000))), tmp_path / "out"
    arguments = ["shard", PROTEIN, path, "--format", "datatrove", "--shard-size", "2000", "-o"]
    run(*arguments, tmp_path / "whole")
    whole = contents(tmp_path / "whole")
    for count in (1, 20, 40):
        with subprocess.Popen([*COMMAND, *arguments, out]) as process:
            wait_for(lambda count=count: len(list(out.glob("*.ds"))) >= count, process)
            process.kill()
        assert all(path.read_bytes() == whole[path.name] for path in out.glob("[!.]*"))
    run(*arguments, out)
    assert contents(out) == whole


@pytest.mark.parametrize("format", ["megatron", "parquet"])
def test_no_room_to_write(tmp_path, format):
    texts, out = proteins(2000), tmp_path / "out"
    files = write(tmp_path / "a.txt", texts[0]), write(tmp_path / "b.txt", "".join(texts))
    arguments = ["shard", PROTEIN, *files, "--format", format, "--shard-size", "1000", "-o"]
    failed = run(*arguments, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert failed.returncode == 1
    assert failed.stderr == f"tokenmill: error: {out}/.tokenmill/shard_000001_000000: File too large\n"
    assert not any(out.rglob("*.tmp"))
    assert not any(out.glob("shard_000001*"))
    run(*arguments, out)
    run(*arguments, tmp_path / "whole")
    assert contents(out) == contents(tmp_path / "whole")


@pytest.fixture(params=[bytes, lambda text: gzip.compress(text, 0, mtime=0)], ids=["plain", "gzip"])
def finished(request, tmp_path):
    """The arguments of a finished run, and a function that rewrites its input."""

    def rewrite(texts):
        return write(tmp_path / "in/a.jsonl", request.param(json_lines(texts)))

    arguments = {"tokenizer": PROTEIN, "files": rewrite(["MKV"] * 100), "output": tmp_path / "out"}
    arguments |= {"format": "megatron", "shard_size": 400}
    shard(**arguments)
    return arguments, rewrite


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tokenizer": data.fixture("protein-wordlevel")}, "the tokenizer was another"),
        ({"format": "llmc"}, "format was 'megatron', not 'llmc'"),
        ({"eos": True}, "eos_id was None, not 2"),
        ({"shard_size": 500}, "shard_size was 400, not 500"),
        ({"field": "body"}, "field was 'text'"),
        ({"input_format": "lines"}, "was read as jsonl"),
        ({"split_special_tokens": False}, "split_special_tokens was True"),
    ],
)
def test_other_settings_are_refused(finished, change, message):
    arguments, _ = finished
    before = contents(arguments["output"])
    with pytest.raises(TokenmillError, match=message):
        shard(**arguments | change)
    assert contents(arguments["output"]) == before


@pytest.mark.parametrize("texts", [["MKV"] * 101, ["MKV"] * 99 + ["MKL"]], ids=["longer", "same-size"])
def test_a_changed_input_is_refused(finished, texts):
    arguments, rewrite = finished
    before = contents(arguments["output"])
    rewrite(texts)
    with pytest.raises(TokenmillError, match=r"a\.jsonl has changed"):
        shard(**arguments)
    assert contents(arguments["output"]) == before


def test_ranks_do_not_join_shards_of_an_input_that_changed_between_them(tmp_path):
    for rank, text in enumerate(["MKV", "MKL"]):
        write(tmp_path / "a.jsonl", json_lines([text] * 100))
        options = ["--format", "llmc", "--shard-size", "400", "--rank", rank, "--world-size", 2]
        done = run("shard", PROTEIN, tmp_path / "a.jsonl", "-o", tmp_path / "out", *options)
        assert done.returncode == rank
    assert "a.jsonl has changed" in done.stderr
    assert not (tmp_path / "out/manifest.json").exists()


def test_inputs_may_share_the_output_folder_whatever_their_names(tmp_path):
    write(tmp_path / "a.jsonl", json_lines(["MKV"]))
    write(tmp_path / "shard_00.jsonl", json_lines(["LA"]))
    assert [shard(PROTEIN, tmp_path, tmp_path, "parquet").documents for _ in range(2)] == [2, 2]


@pytest.mark.parametrize("count", [25, 75])
def test_a_pipe_that_ends_elsewhere_is_refused(tmp_path, count):
    arguments = ["shard", PROTEIN, "-", "--format", "llmc", "--shard-size", "100", "-o", tmp_path]
    assert run(*arguments, input="MKV\n" * 50).returncode == 0
    assert "has changed" in run(*arguments, input="MKV\n" * count).stderr


def test_only_damaged_shards_are_made_again_even_after_a_move(finished, tmp_path):
    arguments, _ = finished
    out = arguments["output"]
    whole, before = contents(out), stamps(out)
    first, _, third, *_ = sorted(out.glob("*.bin"))
    first.unlink()
    third.write_bytes(bytes(third.stat().st_size))
    shard(**arguments | {"files": (tmp_path / "in").rename(tmp_path / "moved")})
    assert contents(out) == whole
    rewritten = {name.partition(".")[0] for name, stamp in stamps(out).items() if stamp != before[name]}
    assert rewritten == {first.stem, third.stem}


def test_a_run_that_wrote_nothing_binds_nobody(tmp_path):
    arguments = PROTEIN, write(tmp_path / "a.jsonl", '{"body": "MKV"}'), tmp_path / "out", "megatron"
    with pytest.raises(TokenmillError, match="no field 'text'"):
        shard(*arguments)
    assert shard(*arguments, field="body").tokens == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train.bin", "", "holds train.bin"),
        ("manifest.json", "{}", "not tokenmill's"),
        ("manifest.json", '{"version": 4}', "needs a newer tokenmill"),
    ],
)
def test_the_files_of_others_are_left_alone(tmp_path, name, content, message):
    write(tmp_path / "out" / name, content)
    with pytest.raises(TokenmillError, match=message):
        shard(PROTEIN, write(tmp_path / "a.txt", "MKV"), tmp_path / "out", "llmc")
    assert contents(tmp_path / "out") == {name: content.encode()}


@pytest.mark.parametrize("lost", [["manifest.json", ".tokenmill/shard_000001.json"], [".tokenmill/*"], []])
def test_a_folder_of_version_1_is_resumed(tmp_path, lost):
    out = shutil.copytree(STORED / "shards", tmp_path / "out")
    for path in flat(list(out.glob(pattern)) for pattern in [*lost, "shard_000001_*"]):
        path.unlink()
    kept = stamps(out)
    shard(PROTEIN, STORED / "corpus.jsonl", out, "megatron", eos=True, shard_size=80)
    assert kept.items() < stamps(out).items()
    for name, content in contents(STORED / "shards").items():
        assert not name.startswith("shard_") or (out / name).read_bytes() == content
    before, after = (json.loads((it / "manifest.json").read_text()) for it in (STORED / "shards", out))
    assert after == before | {"version": 3, "separated": True}
    texts = [json.loads(line)["text"] for line in (STORED / "corpus.jsonl").read_text().splitlines()]
    assert bare_ids(out) == flat([*row, 2] for row in reference_ids("protein-bpe", texts))
