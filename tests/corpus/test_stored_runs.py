"""What an earlier release left half done is finished with the bytes of a new run.

Ranks 0, 2 and 4 of six wrote these folders, a document each. The ids of the second are wrong, the third has
an empty file, and nanoGPT's end token is an ordinary entry. That release did not add the config's token.
"""

import pickle
import re
import shutil

import pytest

import tokenmill
from tests.support import data
from tests.support.corpora import contents, write
from tokenmill.corpus import shard

STORED = data.FIXTURES / "stored/runs-v1"
INPUTS = STORED / "model", STORED / "corpus.jsonl"


def shards_in(folder):
    return {name: content for name, content in contents(folder).items() if name.startswith("shard_")}


@pytest.mark.parametrize("ranks", [[(0, 1)], [(1, 6), (3, 6), (5, 6)]], ids=["alone", "the other ranks"])
@pytest.mark.parametrize("format", ["megatron", "datatrove"])
def test_resuming_replaces_what_differs_and_says_so(tmp_path, caplog, format, ranks):
    shard(*INPUTS, tmp_path / "new", format, shard_size=24)
    out, expected = shutil.copytree(STORED / format, tmp_path / "out"), shards_in(tmp_path / "new")
    inodes = {name: (out / name).stat().st_ino for name in shards_in(out)}
    wrong = {name for name, content in shards_in(out).items() if expected.get(name) != content}
    for rank, world_size in ranks:
        manifest = shard(*INPUTS, out, format, shard_size=24, rank=rank, world_size=world_size)
    assert manifest.complete
    assert shards_in(out) == expected
    assert set(re.findall(r"(shard_\S+) was not", caplog.text)) == wrong != set()
    assert all((out / name).stat().st_ino == inodes[name] for name in inodes.keys() - wrong)
    caplog.clear()
    assert shard(*INPUTS, out, format, shard_size=24) == manifest
    assert not caplog.text


def test_another_end_token_is_refused_and_the_old_one_can_be_named(tmp_path):
    out, (model, corpus) = shutil.copytree(STORED / "nanogpt", tmp_path / "out"), INPUTS
    with pytest.raises(tokenmill.TokenmillError, match="none is known"):
        shard(model, corpus, out, "nanogpt", shard_size=24)
    with pytest.raises(tokenmill.TokenmillError, match="eos_id was 10, not 11"):
        shard(tokenmill.load(model, eos_token="<x>"), corpus, out, "nanogpt", shard_size=24)
    assert contents(out) == contents(STORED / "nanogpt")
    assert shard(tokenmill.load(model, eos_token="</s>"), corpus, out, "nanogpt", shard_size=24).complete


def test_stored_results_open(tmp_path):
    stored = pickle.loads((STORED / "results.pkl").read_bytes())
    tok = tokenmill.load(STORED / "model/tokenizer.json")
    path = write(tmp_path / "a.jsonl", '{"text":"ab c"}\n{\n')
    assert stored["manifest"].shards == shard(tok, path, tmp_path / "out", "megatron", skip_bad=True).shards
    assert (stored["counts"][0].tokens, stored["report"].corpus.worst[0].text) == (3, "c")
    assert stored["adopted"](["aab", "a"], truncation=True)["input_ids"].tolist() == [[1, 2], [8, 1]]
