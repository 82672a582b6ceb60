"""Windows keep documents apart; ids come back; and shards open from anywhere."""

import json
import pickle
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tokenmill
from tests.support.corpora import flat, json_lines, proteins, reference_ids, run, write
from tests.support.data import fixture
from tokenmill import TokenmillError
from tokenmill.corpus import mix, open_shards, shard

BARE, FRAMED, END = "protein-bpe", "protein-wordlevel", 2
TEXTS = [*proteins(40), "", "M", ""]


def written(folder, format="megatron", name=BARE, texts=TEXTS, **options):
    path = write(folder.with_suffix(".jsonl"), json_lines(texts))
    shard(fixture(name), path, folder, format, shard_size=2000, **options)
    return folder


def as_another_tools(folder):
    """A copy under other names, with no manifest."""
    (copy := folder.with_name(f"{folder.name}-copy")).mkdir()
    for path in folder.glob("shard_*"):
        shutil.copy(path, copy / path.name.replace("shard_", "web.v1_"))
    return copy


def field(view, name="input_ids"):
    return [item[name].tolist() for item in view]


@pytest.mark.parametrize("copy", [lambda it: it, as_another_tools], ids=["ours", "another's"])
@pytest.mark.parametrize(
    ("options", "is_separated"),
    [
        ({}, False),
        ({"texts": ["M" + it for it in TEXTS]}, False),
        ({"texts": ["M"] * 9}, False),
        ({"texts": TEXTS[:1]}, True),
        ({"eos": True}, True),
        ({"name": FRAMED}, True),
        ({"name": FRAMED, "add_special_tokens": False}, False),
        ({"texts": [it + "<eos>" for it in TEXTS], "split_special_tokens": False}, True),
    ],
)
def test_documents_are_not_run_together_unasked(tmp_path, copy, options, is_separated):
    data = open_shards(copy(written(tmp_path / "a", **options)))
    tokens = flat(field(data))
    assert flat(field(data.windows(1, joined=True))) == tokens
    for view in (data, data.shuffled(0)[:30], mix([data], [1])):
        if is_separated:
            assert len(view.windows(1)) == view.lengths.sum()
        else:
            with pytest.raises(TokenmillError, match=r"--eos.*joined=True"):
                view.windows(3)
    assert len(data.windows(1, joined=True).windows(2)) == len(tokens) // 2


@pytest.mark.parametrize("format", ["megatron", "datatrove", "llmc", "nanogpt", "parquet"])
def test_positions_start_again_in_each_document_and_window(tmp_path, format):
    data = open_shards(written(tmp_path / "a", format, eos=True))
    lengths = [len(row) + 1 for row in reference_ids(BARE, TEXTS)]
    owners = flat([number] * length for number, length in enumerate(lengths))
    for view in [data] if format in ("llmc", "nanogpt") else [data, data[:]]:
        for length in (1, 64, 2500, len(owners)):
            cuts = [owners[at : at + length] for at in range(0, len(owners) - length + 1, length)]
            expected = [[at - cut.index(owner) for at, owner in enumerate(cut)] for cut in cuts]
            windows = pickle.loads(pickle.dumps(view.windows(length, position_ids=True)))
            assert field(windows, "position_ids") == expected
            assert field(windows) == field(view.windows(length))
    with pytest.raises(TokenmillError, match="where those are made"):
        data.windows(8).windows(16, position_ids=True)


def test_a_collator_keeps_the_documents_of_a_window_apart(tmp_path):
    windows = open_shards(written(tmp_path / "a", eos=True)).windows(500, position_ids=True)
    collate = tokenmill.load(fixture(BARE)).collator("input_ids", causal=True, return_tensors="np")
    batch = collate([windows[0], windows[1]])
    assert batch["position_ids"].tolist() == field(windows[:2], "position_ids")
    assert (batch["labels"][:, 1:][batch["position_ids"][:, 1:] == 0] == -100).all()


def test_a_list_joins_folders_prefixes_and_files(tmp_path):
    rows = [[*row, END] for row in reference_ids(BARE, TEXTS)]
    first, second = written(tmp_path / "a", eos=True), written(tmp_path / "b", "parquet", eos=True)
    pairs = sorted(as_another_tools(first).glob("*.bin"))
    paths = [second, pairs[0].with_suffix(""), pairs[1].with_suffix(".idx"), *map(str, pairs[2:])]
    data = pickle.loads(pickle.dumps(open_shards(paths)))
    assert (field(data), data.lengths.tolist()) == (rows * 2, list(map(len, rows * 2)))
    assert flat(field(data.windows(len(flat(rows)) * 2))) == flat(rows * 2)
    with pytest.raises(TokenmillError, match="different tokenizers"):
        open_shards([first, written(tmp_path / "c", name=FRAMED)])
    pairs[0].with_suffix(".idx").unlink()
    for path, message in [(pairs[0], "no .idx and no header"), (pairs[0].parent, "idx: it is missing")]:
        with pytest.raises(TokenmillError, match=message):
            open_shards(path)
    with pytest.raises(TokenmillError, match="copy them to a disk"):
        open_shards("memory://shards")


@pytest.mark.parametrize("format", ["megatron", "datatrove", "parquet"])
def test_the_ids_of_documents_come_back(tmp_path, format):
    write(tmp_path / "in/a.csv", "entry,Sequence\nP1,MKV\n,LA\n")
    write(tmp_path / "in/b.fasta", ">sp|P2|A_HUMAN kinase\nMKV\n")
    write(tmp_path / "in/c.jsonl", json.dumps({"Entry": "a\né", "text": "M", "id": 0}))
    pq.write_table(pa.table({"Entry": [7], "text": ["W"]}), tmp_path / "in/d.parquet")
    options = ["--format", format, "--field", "text", "--field", "Sequence", "--id-field", "Entry"]
    assert run("shard", fixture(BARE), tmp_path / "in", "-o", tmp_path / "out", *options).returncode == 0
    data = pickle.loads(pickle.dumps(open_shards(tmp_path / "out", ids=True)[::-1]))
    assert [item["id"] for item in data] == ["7", "a\né", "sp|P2|A_HUMAN", None, "P1"]
    assert field(data) == reference_ids(BARE, ["W", "M", "MKV", "LA", "MKV"])
    assert list(open_shards(tmp_path / "out")[0]) == list(data.windows(2, joined=True)[0]) == ["input_ids"]
    how = {"field": ["text", "Sequence"], "id_field": "key", "skip_bad": True}
    for name in ("a.csv", "c.jsonl", "d.parquet"):
        with pytest.raises(TokenmillError, match=f"{name}: it has no field 'key'; choose with --id-field"):
            shard(fixture(BARE), tmp_path / "in" / name, tmp_path / "none", format, **how)


def test_ids_that_cannot_be_had_are_refused(tmp_path):
    with pytest.raises(TokenmillError, match="write it with --id-field"):
        open_shards(written(tmp_path / "a"), ids=True)
    with pytest.raises(TokenmillError, match="none has an id"):
        written(tmp_path / "b", "llmc", id_field="id")


def test_pyarrow_opens_a_parquet_folder_as_it_is(tmp_path):
    assert pq.read_table(written(tmp_path / "a", "parquet"))["input_ids"].to_pylist() == reference_ids(
        BARE, TEXTS
    )
