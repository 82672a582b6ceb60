"""Sheets, JSON arrays, Arrow and FASTQ give the texts that were written into them, or name the fault."""

import csv
import gzip
import io
import json
import random

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

import tokenmill
from tests.support.corpora import contents, write
from tests.support.data import fixture, scaled
from tokenmill import TokenmillError, corpus
from tokenmill.corpus._read import json_array, sheets

TEXTS = ["Hello, wörld; a\tb | c", "two\nlines", "", "中文 😀", ' "quoted" \\ ', "NA", "007", "text"]


def sheet(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


def test_sheets_as_spreadsheets_export_them(texts_of, tmp_path, monkeypatch):
    rng = random.Random(0)
    for _ in range(scaled(300)):
        monkeypatch.setattr(sheets, "HEAD_SIZE", rng.randint(150, 400))
        width, separator = rng.randint(1, 4), rng.choice(",;\t|")
        at, texts = rng.randrange(width), rng.choices([it for it in TEXTS if it or width > 1], k=30)
        header = [rng.choice(["text", "Text", " TEXT "]) if it == at else f"c{it}" for it in range(width)]
        rows = [[text if it == at else rng.choice(["1,5", "x"]) for it in range(width)] for text in texts]
        for _ in range(rng.randrange(4)):
            rows.insert(rng.randint(0, len(rows)), rng.choice([[], [""] * width, [" "] * width]))
        title = rng.choice([[], [[]], [["My export"]], [["Export, 2024", *[""] * (width - 1)], [""] * width]])
        quoting, end = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n", "\r"])
        lines = [sheet([row], delimiter=separator, quoting=quoting)[:-2] for row in [*title, header, *rows]]
        start = rng.choice(["", "\ufeff"]) + rng.choice(["", "", f"sep={separator}{end}"])
        data = (start + end.join(lines) + rng.choice(["", end])).encode()
        name = rng.choice(["a.csv", "a.TSV", "a.csv.gz"])
        path = write(tmp_path / name, gzip.compress(data) if "gz" in name else data)
        if width == 1 and header[0] in texts:
            with pytest.raises(TokenmillError, match="repeats the header"):
                texts_of(path)
            assert texts_of(path, skip_bad=True) == [it for it in texts if it != header[0]], data
        else:
            assert texts_of(path) == texts, data


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("header", [["text"], ["id", "text"]])
@pytest.mark.parametrize("at", range(3))
@pytest.mark.parametrize(
    "text", ["audio;text;video", "images, text, sound", 'A "T"\n| id | text | n |\n' + "| 1 | a | b |\n" * 40]
)
def test_a_document_that_names_the_field_is_no_header(texts_of, tmp_path, delimiter, header, at, text):
    texts = ["a", "b"]
    texts.insert(at, text)
    rows = [header, *(["1", it][-len(header) :] for it in texts)]
    name = "a.csv" if delimiter == "," else "a.tsv"
    assert texts_of(write(tmp_path / name, sheet(rows, delimiter=delimiter))) == texts


def test_a_title_may_name_the_field(texts_of, tmp_path):
    for title in ("Text", "Text,", "Text; images"):
        assert texts_of(write(tmp_path / "a.csv", f"{title}\nid,text,n\n1,a,2\n")) == ["a"]


def test_quotes_are_text_in_a_tsv_that_does_not_quote(texts_of, tmp_path):
    texts = ['"Hi," she said', '"open', 'a 5" nail', '"whole"']
    assert texts_of(write(tmp_path / "a.tsv", "n\ttext\n" + "".join(f"1\t{it}\n" for it in texts))) == texts


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1,a,b", "into 3 cells"),
        (b"1", "into 1 cells"),
        (b'1,"open', "quote"),
        (b"1,caf\xe9", "0xE9 is not UTF-8"),
    ],
)
@pytest.mark.parametrize("last", [b"b", b'"b"'])
def test_a_bad_row_is_named_or_skipped(texts_of, tmp_path, row, cause, last):
    path = write(tmp_path / "a.csv", b'Title\nn,text\n1,"a\na"\n\n' + row + b"\n1," + last)
    with pytest.raises(TokenmillError, match=rf"a\.csv, row 5: .*{cause}"):
        texts_of(path)
    assert texts_of(path, skip_bad=True) == ["a\na", "b"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", "Title\nid;body\n1;a\n", "choose with --field from 'id', 'body'"),
        ("a.csv", "body,type\na,image\nb,text\nc,image\n", "no single column 'text'"),
        ("a.csv", "word\napple\ntext\nzebra\n", "no single column 'text'"),
        ("a.csv", "text\na\ntext\nb\n", "row 3: it repeats the header"),
        ("a.csv", "id,text\n1,a\nsep=;\n", "row 3: it states another separator"),
        ("a.csv", "text,text\na,b\n", "no single column"),
        ("a.tsv", "text\na".encode("utf-16"), "UTF-16"),
        ("a.json", '[{"text": "a"},\n{"text": 1}]', "item 2: the field 'text' is a number"),
        ("a.json", '[{"text": "a"},\n{"text" "b"}]', "line 2: Expecting ':'"),
        ("a.json", '[{"text": "a"}]\n[{"text": "b"}]', "line 2: there is more"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.fq", "@a\nAC\n+\nII\n@b\nACGT\n+\nII", "line 5: the record has 4 letters, but 2 qualities"),
        ("a.fq", "@a\nAC\n@b\nAC\n+\nII", "line 1: the record has no '\\+' line"),
        ("a.fq", ">a\nAC\n", "line 1: expected a line that begins with '@'"),
        ("a.arrow", b"ARROW1", "not valid Arrow"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(texts_of, tmp_path, name, data, message):
    with pytest.raises(TokenmillError, match=f"{name}.*{message}"):
        texts_of(write(tmp_path / name, data))


def test_a_sheet_about_a_folder_is_left_out(texts_of, tmp_path, caplog):
    for name, data in {"a.txt": "a", "b.csv": "text\nb", "sources.tsv": "file\turl\n"}.items():
        write(tmp_path / name, data)
    assert texts_of(tmp_path) == ["a", "b"]
    assert "sources.tsv" in caplog.text


@pytest.mark.parametrize("step", [1, 7, 1 << 20])
def test_json_arrays(texts_of, tmp_path, monkeypatch, step):
    monkeypatch.setattr(json_array, "_STEP", step)
    records = [{"n": [1.5e10, None, True], "text": text} for text in TEXTS]
    for data in (
        json.dumps(records),
        json.dumps(TEXTS),
        "\ufeff\n" + json.dumps(records, indent=1, ensure_ascii=False),
    ):
        assert texts_of(write(tmp_path / "a.json", data)) == TEXTS
        assert texts_of(write(tmp_path / "a.JSON.gz", gzip.compress(data.encode()))) == TEXTS
    assert texts_of(write(tmp_path / "a.json", "[ ]")) == []
    for size in range(1, len(data := json.dumps(records[:2]))):
        with pytest.raises(TokenmillError, match="line 1"):
            texts_of(write(tmp_path / "a.json", data[:size]), skip_bad=True)


def test_arrow(texts_of, tmp_path):
    table = pa.table({"n": range(len(TEXTS)), "text": TEXTS})
    feather.write_feather(table, tmp_path / "a.feather", chunksize=3)
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=3)
    assert texts_of(tmp_path) == TEXTS * 2
    data = (tmp_path / "a.arrow").read_bytes()
    for size in range(0, len(data), 4):
        with pytest.raises(TokenmillError, match=r"b\.arrow: it is (cut short|not valid)"):
            texts_of(write(tmp_path / "b.arrow", data[:size]))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_fastq(texts_of, tmp_path, newline):
    text = "\ufeff@a x\nACgt\n+\n@III\n\n@b\nAC\nGT\n+b\n+I\n@I\n@bad\nACGT\n+\nI\n@name\nN\n+\n@".replace(
        "\n", newline
    )
    path = write(tmp_path / "a.fq.gz", gzip.compress(text.encode()))
    assert texts_of(path, skip_bad=True) == ["ACGT", "ACGT", "N"]
    assert texts_of(path, skip_bad=True, keep_case=True)[0] == "ACgt"


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.fastq"])
def test_they_are_sharded_with_their_ids_and_resumed(tmp_path, name):
    records = [{"id": f"r{number}", "text": "MKV" * (number + 1)} for number in range(30)]
    data = {
        "a.csv": sheet([("ID", "Text"), *(it.values() for it in records)]),
        "a.json": json.dumps(records),
        "a.fastq": "".join("@{id} x\n{text}\n+\n{text}\n".format(**it) for it in records),
    }
    arguments = (
        tokenmill.load(fixture("protein-bpe")),
        write(tmp_path / name, data[name]),
        tmp_path / "out",
        "parquet",
    )
    assert len(corpus.shard(*arguments, shard_size=400).shards) > 2
    paths, before = sorted((tmp_path / "out").glob("*.parquet")), contents(tmp_path / "out")
    assert pq.read_table(paths)["id"].to_pylist() == [it["id"] for it in records]
    paths[1].unlink()
    corpus.shard(*arguments, shard_size=400, threads=2)
    assert contents(tmp_path / "out") == before
