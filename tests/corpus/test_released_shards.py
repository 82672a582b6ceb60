"""The folders that 68f22f3 and efcab9a wrote open, are checked, and resume to what a new run writes."""

import pickle
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.corpora import GPT2, contents, flat, reference_ids, write
from tests.support.data import FIXTURES, fixture, hub_file
from tokenmill import TokenmillError
from tokenmill.corpus import mix, open_shards, shard

STORED, END = FIXTURES / "stored/releases", 2
ROWS = reference_ids("protein-bpe", pq.read_table(STORED / "inputs/a.parquet")["text"].to_pylist())
# Each folder's input and options.
RUNS = {
    "68f22f3-llmc": ("a.jsonl", {"shard_size": 10**6}),
    "68f22f3-parquet": ("a.parquet", {"eos": True, "shard_size": 10**6}),
    "efcab9a-megatron": ("a.parquet", {"eos": True, "shard_size": 100, "add_special_tokens": False}),
    "efcab9a-parquet": ("a.csv", {"shard_size": 20}),
}


def run_again(name, folder, **more):
    input, options = RUNS[name]
    return shard(fixture("protein-bpe"), STORED / "inputs" / input, folder, name[8:], **options | more)


def tokens_in(folder):
    return flat(item["input_ids"].tolist() for item in open_shards(folder).windows(1, joined=True))


@pytest.mark.parametrize("name", RUNS)
def test_they_open_and_their_damage_is_found(tmp_path, name):
    folder = shutil.copytree(STORED / name, tmp_path / "out")
    ends = [END] * RUNS[name][1].get("eos", False)
    assert tokens_in(folder) == flat([END, *row] if "llmc" in name else row + ends for row in ROWS)
    for path in folder.glob("shard_*"):
        content = path.read_bytes()
        write(path, content[:-12] + bytes([content[-12] ^ 1]) + content[-11:])
        with pytest.raises(TokenmillError, match=path.stem):
            tokens_in(folder), open_shards(folder).lengths
        write(path, content)


@pytest.mark.parametrize("lost", [[], [".tokenmill/*"], ["manifest.json", "shard_000000_000000.*"]])
@pytest.mark.parametrize("world_size", [1, 2])
@pytest.mark.parametrize("name", RUNS)
def test_they_resume(tmp_path, name, world_size, lost):
    folder = shutil.copytree(STORED / name, tmp_path / "out")
    for path in flat(list(folder.glob(pattern)) for pattern in lost):
        path.unlink()
    for rank in reversed(range(world_size)):
        manifest = run_again(name, folder, rank=rank, world_size=world_size)
    assert manifest == run_again(name, tmp_path / "new")
    assert contents(folder) == contents(tmp_path / "new")
    with pytest.raises(TokenmillError, match="seed was 0"):
        run_again(name, shutil.copytree(STORED / name, tmp_path / "other"), seed=1)


def test_they_mix_with_new_shards_and_their_documents_stay_apart(tmp_path):
    run_again("efcab9a-megatron", tmp_path)
    sources = [
        open_shards(it).windows(4) for it in (tmp_path, STORED / "efcab9a-megatron", STORED / "68f22f3-llmc")
    ]
    assert len(mix(sources, [1, 1, 1])) == 3 * len(sources[0])
    with pytest.raises(TokenmillError, match="joined=True"):
        open_shards(STORED / "efcab9a-parquet").windows(4)


def test_a_tokenizer_whose_hash_has_changed_is_still_the_same(tmp_path):
    """GPT-2's class now sets a flag of its post-processor, which decides no id."""
    hub_file(GPT2)
    old, new = shutil.copytree(STORED / "efcab9a-gpt2", tmp_path / "old"), tmp_path / "new"
    shard(GPT2, STORED / "inputs/a.jsonl", new, "megatron", eos=True)
    assert tokens_in([old, new]) == 2 * tokens_in(old)
    assert len(mix([open_shards(new), open_shards(old)], [1, 1])) == 2 * len(open_shards(old))
    with pytest.raises(TokenmillError, match="different tokenizers"):
        open_shards([new, STORED / "efcab9a-megatron"])
    shard(GPT2, STORED / "inputs/a.jsonl", old, "megatron", eos=True)
    assert contents(old) == contents(new)


def test_stored_windows_and_batches_go_on_in_their_order(monkeypatch):
    """Beside the pickles is what that release gave for them. The folder's path was made relative."""
    monkeypatch.chdir(STORED)
    stored = pickle.loads(Path("efcab9a-views.pkl").read_bytes())
    windows = pickle.loads(stored["windows"])
    assert [item["input_ids"].tolist() for item in windows] == stored["items"]
    assert list(pickle.loads(stored["batches"])) == list(windows.batches(8, seed=2)) == stored["listed"]
