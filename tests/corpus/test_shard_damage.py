"""Damage is never read as tokens, and two runs never write one folder."""

import json
import random
import shutil
import subprocess
import time

import pytest

from tests.support.corpora import COMMAND, contents, flat, json_lines, proteins, reference_ids, run, write
from tests.support.data import fixture, scaled
from tokenmill import TokenmillError
from tokenmill.corpus import open_shards, shard

TOK, TEXTS = fixture("protein-bpe"), proteins(300) + ["MK"] * 900
END, FORMATS = 2, ["megatron", "datatrove", "llmc", "nanogpt", "parquet"]
ROWS = [[*row, END] for row in reference_ids("protein-bpe", TEXTS)]


@pytest.fixture
def written(tmp_path):
    def written(format):
        shard(TOK, write(tmp_path / "a.jsonl", json_lines(TEXTS)), tmp_path / "out", format, eos=True)
        return tmp_path / "out"

    return written


def tokens_in(folder, **options):
    data = open_shards(folder, **options)
    return flat(item["input_ids"].tolist() for item in data.windows(len(flat(ROWS)) // 7))


def damage(rng, content):
    at, other = rng.choice([rng.randrange(40), rng.randrange(len(content))]), rng.randrange(len(content))
    patch = rng.choice(
        [bytes([content[at % len(content)] ^ 1 << rng.randrange(8)]), bytes(600), content[other:][:64]]
    )
    return (content[:at] + patch + content[at + len(patch) :])[: len(content)]


@pytest.mark.parametrize("has_hidden_files", [True, False])
@pytest.mark.parametrize("format", FORMATS)
def test_damage_to_any_file_is_an_error_or_changes_nothing(written, format, has_hidden_files):
    folder, rng, refused = written(format), random.Random(format), 0
    expected = flat([END, *row[:-1]] if format == "llmc" else row for row in ROWS)
    if not has_hidden_files:
        shutil.rmtree(folder / ".tokenmill")
    files = sorted(contents(folder).items())
    for name, content in files * scaled(14):
        write(folder / name, damage(rng, content))
        try:
            assert tokens_in(folder) == expected[: len(expected) // 7 * 7]
            if format not in ("llmc", "nanogpt"):
                assert open_shards(folder).lengths.tolist() == list(map(len, ROWS))
                assert [item["input_ids"].tolist() for item in open_shards(folder)] == ROWS
        except TokenmillError:
            # What lies there is only a short cut for checking.
            assert not name.startswith(".tokenmill")
            refused += 1
        write(folder / name, content)
    assert refused


def test_only_what_is_read_is_checked_and_running_again_repairs(written):
    path = next((folder := written("megatron")).glob("*.bin"))
    whole = contents(folder)
    write(path, whole[path.name][:-4] + b"\7\0\7\0")
    data = open_shards(folder)
    assert data[0]["input_ids"].tolist() == ROWS[0]
    for _ in range(2):
        with pytest.raises(TokenmillError, match=f"{path.name}: it is damaged"):
            data[-1]
    assert open_shards(folder, verify=False)[-1]["input_ids"].tolist()[-2:] == [7, 7]
    with pytest.raises(TokenmillError, match="it is damaged"):
        open_shards(path.with_suffix(""))[-1]
    next(folder.glob(".tokenmill/*.idx.crc")).unlink()
    written("megatron")
    assert contents(folder) == whole


def test_a_manifest_that_lost_a_shard_is_refused(tmp_path):
    shard(TOK, write(tmp_path / "a.jsonl", json_lines(TEXTS)), tmp_path, "megatron", shard_size=30_000)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    write(tmp_path / "manifest.json", json.dumps(manifest | {"shards": manifest["shards"][1:]}))
    with pytest.raises(TokenmillError, match="manifest is damaged"):
        open_shards(tmp_path)


def test_a_second_run_is_refused_until_the_first_has_gone(tmp_path):
    path, out = write(tmp_path / "a.jsonl", json_lines(TEXTS)), tmp_path / "out"
    arguments = ["-o", out, "--format", "megatron"]
    with subprocess.Popen([*COMMAND, "shard", TOK, "-", *arguments], stdin=subprocess.PIPE) as first:
        while not (out / ".tokenmill/plan.json").exists():
            assert first.poll() is None
            time.sleep(0.01)
        second = run("shard", TOK, path, *arguments)
        first.kill()
    assert (second.returncode, "another run is writing" in second.stderr) == (1, True)
    assert shard(TOK, path, out, "megatron").documents == len(TEXTS)
    assert not any(out.rglob("*.lock"))


def test_only_the_other_ranks_of_a_run_may_join_it(tmp_path):
    arguments = TOK, write(tmp_path / "a.jsonl", json_lines(TEXTS)), tmp_path / "out", "megatron"
    own, joined = {"shard_size": 30_000, "rank": 0, "world_size": 2}, []

    def meanwhile(done, total):
        if joined:
            return
        for other in ({}, {"rank": 1, "world_size": 3}, {"rank": 1, "eos": True}):
            with pytest.raises(TokenmillError, match="another run is writing"):
                shard(*arguments, **own | other)
        joined.append(shard(*arguments, **own | {"rank": 1}))

    assert shard(*arguments, **own, progress=meanwhile).complete
    assert [item["input_ids"].tolist() for item in open_shards(arguments[2])] == [row[:-1] for row in ROWS]
