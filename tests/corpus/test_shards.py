"""What shards hold, and that it is the same however they were made."""

import gzip
import hashlib
import json
import tempfile
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers

import tokenmill
from tests.support import data
from tests.support.corpora import (
    GPT2,
    bare_ids,
    contents,
    fasta_records,
    flat,
    json_lines,
    llmc_ids,
    proteins,
    reference_ids,
    write,
)
from tests.support.models import model_folder
from tokenmill import TokenmillError
from tokenmill.corpus import shard

FORMATS = ["megatron", "datatrove", "llmc", "nanogpt", "parquet"]
PROTEIN = data.fixture("protein-bpe")
PROTEIN_EOS = 2


def parquet_rows(folder):
    return pa.concat_tables(map(pq.read_table, sorted(folder.glob("*.parquet")))).to_pydict()


def test_english_in_the_formats_that_numpy_reads(tmp_path):
    texts = [*data.corpus("english", 300), "a page that says <|endoftext|>", ""]
    path, tok = write(tmp_path / "a.jsonl", json_lines(texts)), tokenmill.loads(data.read(GPT2))
    rows = reference_ids(GPT2, texts, split_special_tokens=True)
    for format in ("nanogpt", "llmc"):
        assert len(shard(tok, path, tmp_path / format, format, shard_size=200_000).shards) > 3
    assert bare_ids(tmp_path / "nanogpt") == flat([*row, 50256] for row in rows)
    assert llmc_ids(tmp_path / "llmc") == flat([50256, *row] for row in rows)
    assert bare_ids(tmp_path / "nanogpt").count(50256) == len(texts)


def test_proteins_in_the_formats_that_numpy_reads(tmp_path):
    path = data.shared("corpus/proteins.fasta.gz")
    rows = reference_ids("protein-bpe", fasta_records(gzip.decompress(path.read_bytes()).decode())[1])
    for format in ("nanogpt", "llmc"):
        assert shard(PROTEIN, path, tmp_path / format, format, shard_size=50_000).documents == 500
    assert bare_ids(tmp_path / "nanogpt") == flat([*row, PROTEIN_EOS] for row in rows)
    assert llmc_ids(tmp_path / "llmc") == flat([PROTEIN_EOS, *row] for row in rows)


@pytest.mark.parametrize(
    ("template", "format", "eos", "expected"),
    [
        ("$A", "megatron", False, "a"),
        ("$A", "megatron", True, "a </s>"),
        ("<s> $A", "megatron", True, "<s> a </s>"),
        ("<s> $A </s>", "megatron", True, "<s> a </s>"),
        ("</s> $A", "megatron", True, "</s> a </s>"),
        ("<s> $A", "nanogpt", False, "<s> a </s>"),
        ("$A </s>", "nanogpt", True, "a </s>"),
        ("$A", "llmc", True, "</s> a"),
        ("</s> $A", "llmc", False, "</s> a"),
        ("<s> $A", "llmc", False, "</s> <s> a"),
    ],
)
def test_template_and_end_token_but_no_padding_or_truncation(tmp_path, template, format, eos, expected):
    vocab = {"<s>": 0, "</s>": 1, "a": 2, "<unk>": 3}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocab, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    specials = [("<s>", 0), ("</s>", 1)]
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(template, special_tokens=specials)
    tokenizer.enable_padding(length=8, pad_id=3)
    tokenizer.enable_truncation(4)
    lengths = [1, 0, 2000, 3]
    path = write(tmp_path / "a.jsonl", json_lines("a " * length for length in lengths))
    shard(tokenizer, path, tmp_path / "out", format, eos=eos)
    tokens = flat(expected.replace("a", "a " * length).split() for length in lengths)
    assert (llmc_ids if format == "llmc" else bare_ids)(tmp_path / "out") == [vocab[it] for it in tokens]


def test_special_tokens_in_text_are_matched_only_on_request(tmp_path):
    texts = ["MK<eos>V"]
    path = write(tmp_path / "a.jsonl", json_lines(texts))
    for split in (True, False):
        shard(PROTEIN, path, tmp_path / str(split), "megatron", split_special_tokens=split)
        assert bare_ids(tmp_path / str(split)) == flat(
            reference_ids("protein-bpe", texts, split_special_tokens=split)
        )
    shard(PROTEIN, path, tmp_path / "default", "megatron")
    assert PROTEIN_EOS not in bare_ids(tmp_path / "default")


def sparse(largest):
    return tokenizers.Tokenizer(tokenizers.models.WordLevel({"</s>": 0, "?": 1, "a": largest}, "?"))


def sparse_json(largest):
    return sparse(2).to_str().replace('"a":2', f'"a":{largest}')


@pytest.mark.parametrize(
    ("format", "largest", "dtype"),
    [
        ("megatron", 65_498, "uint16"),
        ("megatron", 65_499, "int32"),
        ("megatron", 2**31, None),
        ("llmc", 65_535, "uint16"),
        ("llmc", 65_536, "uint32"),
        ("nanogpt", 65_535, "uint16"),
        ("nanogpt", 65_536, None),
    ],
)
def test_the_width_comes_from_the_largest_id_not_the_count(tmp_path, format, largest, dtype):
    arguments = (
        tokenmill.loads(sparse_json(largest)),
        write(tmp_path / "a.txt", "a"),
        tmp_path / "out",
        format,
    )
    if dtype is None:
        with pytest.raises(TokenmillError, match=f"{format} holds ids up to .* {largest:,}"):
            shard(*arguments)
        return
    assert shard(*arguments).settings.dtype == dtype
    assert largest in (llmc_ids(tmp_path / "out") if format == "llmc" else bare_ids(tmp_path / "out", dtype))


def test_the_width_allows_for_the_template(tmp_path):
    tokenizer = sparse(2)
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 70_000), ("[CLS]", 1))
    shard(tokenizer, write(tmp_path / "a.txt", "a"), tmp_path / "out", "megatron")
    assert bare_ids(tmp_path / "out", "<i4") == tokenizer.encode("a").ids


def test_a_missing_end_token_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(TokenmillError, match="--eos-token"):
        shard(data.fixture("chatml-bytelevel"), write(tmp_path / "a.txt", "a"), tmp_path / "out", "nanogpt")
    assert not (tmp_path / "out").exists()


@pytest.fixture
def mixed(tmp_path):
    """A folder with every kind of input, and its sequences and their ids in order."""
    texts, folder = proteins(251), tmp_path / "in"
    names = [*map(str, range(50)), *[None] * 50, *(f"p{at}" for at in range(100)), *[None] * 51]
    write(folder / "a.jsonl", "".join(json.dumps({"id": at, "text": texts[at]}) + "\n" for at in range(50)))
    write(folder / "b.jsonl.gz", gzip.compress(json_lines(texts[50:100])))
    records = (f">{names[at]} x\r\n{texts[at][:60]}\r\n{texts[at][60:]}\r\n" for at in range(100, 150))
    write(folder / "c.fasta", "\ufeff" + "".join(records))
    table = pa.table({"id": names[150:200], "text": texts[150:200]})
    pq.write_table(table, folder / "d.parquet", row_group_size=7)
    write(folder / "e.txt", texts[200])
    write(folder / "empty.jsonl", "")
    write(folder / "f.jsonl", json_lines(texts[201:]).rstrip())
    return folder, texts, names


@pytest.mark.parametrize("shard_size", [97, 1000, 5000, 10**9])
def test_any_cut_keeps_each_document_once_and_in_order(mixed, tmp_path, shard_size):
    folder, texts, names = mixed
    shard(PROTEIN, folder, tmp_path / "out", "parquet", shard_size=shard_size)
    assert parquet_rows(tmp_path / "out") == {"input_ids": reference_ids("protein-bpe", texts), "id": names}


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.fasta", ">a\nMK\nV\n>b\nL\n\n>c\nAA\n"), ("a.txt", "\ufeffMKV\r\nL\n\nAA")],
)
def test_a_cut_at_every_byte(tmp_path, name, text):
    path, expected = write(tmp_path / name, text), reference_ids("protein-bpe", ["MKV", "L", "AA"])
    for size in range(1, len(text) + 3):
        format = "lines" if name == "a.txt" else None
        shard(PROTEIN, path, tmp_path / str(size), "parquet", shard_size=size, input_format=format)
        assert parquet_rows(tmp_path / str(size))["input_ids"] == expected


@pytest.mark.parametrize("format", FORMATS)
def test_same_bytes_for_any_threads_and_ranks(mixed, tmp_path, format):
    arguments = {"tokenizer": PROTEIN, "files": mixed[0], "format": format, "shard_size": 4000}
    shard(**arguments, output=tmp_path / "one", threads=1)
    shard(**arguments, output=tmp_path / "three", threads=3)
    for rank in (2, 0, 1):
        assert not (tmp_path / "ranks" / "manifest.json").exists()
        assert shard(**arguments, output=tmp_path / "ranks", rank=rank, world_size=3).complete == (rank == 1)
    assert contents(tmp_path / "one") == contents(tmp_path / "three") == contents(tmp_path / "ranks")


def test_dropout_follows_the_seed_alone(tmp_path):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "aa": 1}, [("a", "a")], dropout=0.5))
    path = write(tmp_path / "a.jsonl", json_lines(["a" * 87] * 25_000))
    for name, options in {"one": {"threads": 1}, "two": {"threads": 2}, "other": {"seed": 1}}.items():
        shard(tokenizer, path, tmp_path / name, "megatron", shard_size=1_200_000, **options)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert bare_ids(tmp_path / "one") != bare_ids(tmp_path / "other")
    first, second, _ = sorted((tmp_path / "one").glob("*.bin"))
    assert first.read_bytes() != second.read_bytes()


def test_the_manifest_describes_the_files(mixed, tmp_path):
    folder, texts, _ = mixed
    tok = tokenmill.load(PROTEIN)
    shard(tok, folder, tmp_path / "out", "megatron", shard_size=4000)
    manifest, files = json.loads((tmp_path / "out/manifest.json").read_text()), contents(tmp_path / "out")
    assert manifest["version"] == 3
    assert manifest["tokenizer_sha256"] == hashlib.sha256(tok.to_str().encode()).hexdigest()
    assert [input["name"] for input in manifest["inputs"]] == sorted(path.name for path in folder.iterdir())
    assert (manifest["documents"], manifest["tokens"]) == (len(texts), sum(map(len, texts)))
    listed = {
        file["name"]: (file["size"], file["crc32"]) for it in manifest["shards"] for file in it["files"]
    }
    assert listed == {name: (len(it), zlib.crc32(it)) for name, it in files.items() if name[:6] == "shard_"}
    for entry in manifest["shards"]:
        assert entry["tokens"] * 2 == len(files[entry["name"] + ".bin"])


@pytest.mark.parametrize(
    ("name", "text", "unknowns", "dropped"),
    [("abc-template", "AxB yy C", 0, 3), ("protein-bpe", "MXKxé", 2, 0), ("protein-bpe", "MXK", 0, 0)],
)
def test_lost_text_is_counted_and_told(tmp_path, caplog, name, text, unknowns, dropped):
    path = write(tmp_path / "a.jsonl", json_lines(["", "A", text, "A"]))
    (entry,) = shard(data.fixture(name), path, tmp_path / "out", "megatron").shards
    assert (entry.unknowns, entry.dropped) == (unknowns, dropped)
    assert ("dropped 3 characters" in caplog.text) == bool(dropped)
    assert ("2 characters became the unknown token" in caplog.text) == bool(unknowns)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_bad_records_have_their_lines_in_the_file_not_the_shard(tmp_path, caplog, compress):
    lines = [b"{\n" if number in (40, 77) else b'{"text": "MKV"}\n' for number in range(1, 101)]
    arguments = PROTEIN, write(tmp_path / "a.jsonl", compress(b"".join(lines))), tmp_path / "out", "megatron"
    with pytest.raises(TokenmillError, match=r"a\.jsonl, line 40:"):
        shard(*arguments, shard_size=200)
    for _ in range(2):
        manifest = shard(*arguments, shard_size=200, skip_bad=True)
        assert [bad.line for it in manifest.shards for span in it.inputs for bad in span.bad] == [40, 77]
        assert (manifest.documents, manifest.skipped) == (98, 2)
    assert "a.jsonl, line 77:" in caplog.text
    with pytest.raises(TokenmillError, match="no --skip-bad"):
        shard(*arguments, shard_size=200)


def test_ids_of_any_kind_become_text(tmp_path):
    ids = {'"a\\u00e9"': "aé", '"é"': "é", "7": "7", "1.5": "1.5", "null": None, "[1]": "[1]", "NaN": "NaN"}
    path = write(tmp_path / "a.jsonl", "".join(f'{{"id": {id} , "text": "M"}}\n' for id in ids))
    shard(PROTEIN, path, tmp_path / "out", "parquet")
    assert parquet_rows(tmp_path / "out")["id"] == list(ids.values())


def test_output_among_the_inputs_is_not_read(tmp_path):
    write(tmp_path / "a.txt", "MKV")
    for _ in range(2):
        assert shard(PROTEIN, tmp_path, tmp_path / "out", "parquet").documents == 1


def test_too_many_shards_are_refused(tmp_path):
    with pytest.raises(TokenmillError, match="raise --shard-size"):
        shard(PROTEIN, write(tmp_path / "a.jsonl", b"\n" * 2_000_000), tmp_path / "o", "llmc", shard_size=1)


@pytest.mark.parametrize("format", ["megatron", "datatrove"])
def test_no_file_is_empty(tmp_path, format):
    path = write(tmp_path / "a.jsonl", json_lines(["MK", ""]))
    manifest = shard(PROTEIN, path, tmp_path / "out", format, shard_size=len(json_lines(["MK"])))
    assert [(it.documents, bool(it.files)) for it in manifest.shards] == [(1, True), (0, False)]
    assert all(contents(tmp_path / "out").values())


def test_datatrove_metadata_names_what_transformers_can_load(tmp_path, monkeypatch, caplog):
    def name_for(tokenizer, **options):
        shard(tokenizer, path, out := tempfile.mkdtemp(dir=tmp_path), "datatrove", **options)
        return contents(out)["shard_000000_000000.ds.metadata"].decode().partition("|")[0]

    monkeypatch.chdir(tmp_path)
    path, folder = write(tmp_path / "a.txt", "a"), model_folder(tmp_path / "model", {})
    for source in ("model", "model/tokenizer.json", tokenmill.load(tokenmill.load(folder), eos_token="<s>")):
        assert name_for(source) == str(folder)
    assert name_for(PROTEIN, tokenizer_name="org/model") == "org/model"
    assert "--tokenizer-name" not in caplog.text
    for source in (PROTEIN, tokenmill.load(folder).with_tokens(["x"]), model_folder(tmp_path / "a|b", {})):
        caplog.clear()
        assert len(name_for(source)) == 64
        assert "--tokenizer-name" in caplog.text
    with pytest.raises(TokenmillError, match="one line"):
        name_for(folder, tokenizer_name="a|b")
