"""What is no document never becomes one; and codecs, lists of fields and URLs work in every format."""

import csv
import gzip
import io
import json
import uuid
import zipfile

import fsspec
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

from tests.support import chats
from tests.support.corpora import contents, json_lines, proteins, reference_ids, run, write
from tests.support.data import fixture
from tokenmill import TokenmillError, corpus

PROTEIN = fixture("protein-bpe")
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"


def saved(name, texts, field="text"):
    """The bytes of a file of that name."""
    out, table = io.BytesIO(), pa.table({"n": range(len(texts)), field: texts})
    match name.partition(".")[2]:
        case "parquet":
            pq.write_table(table, out, row_group_size=20)
        case "arrow":
            feather.write_feather(table, out)
        case "csv" | "tsv" as kind:
            dialect = "excel" if kind == "csv" else "excel-tab"
            csv.writer(text := io.StringIO(), dialect).writerows([("n", field), *enumerate(texts)])
            return text.getvalue().encode()
        case "json":
            return json.dumps(table.to_pylist(), ensure_ascii=False).encode()
        case "jsonl":
            return "".join(json.dumps(it, ensure_ascii=False) + "\n" for it in table.to_pylist()).encode()
        case "jsonl.gz":
            return gzip.compress(saved("a.jsonl", texts, field), mtime=0)
    return out.getvalue()


NAMES = ["a.arrow", "b.csv", "c.json", "d.jsonl", "e.jsonl.gz", "f.parquet", "g.tsv"]


@pytest.mark.parametrize(
    "lines",
    [
        ["id\ttext", '1\t"I never said', "2\tsecond", '3\the is 6 foot 2"'],
        ["text\tid", '"I never said\t1', 'he is 6 foot 2"\t2'],
        ["text", '"I never said', "second", 'he is 6 foot 2"'],
        ["id\ttext", *["1\t" + "x" * 999] * 1100, '2\t"open', "3\tb", '4\t2"'],
        ["id\ttext", *["1\t" + "x" * 999] * 1100, '2\t"whole"', '3\ta 5" nail'],
    ],
    ids=["last column", "first column", "one column", "far down", "a bare quote far down"],
)
def test_a_tsv_that_can_be_read_in_two_ways_is_refused_until_one_is_named(texts_of, tmp_path, lines):
    path = write(tmp_path / "a.tsv", "\n".join(lines) + "\n")
    with pytest.raises(TokenmillError, match=r"a\.tsv, row \d+: .*quoted-tsv or unquoted-tsv"):
        texts_of(path, skip_bad=True)
    for format, quoting in {"unquoted-tsv": csv.QUOTE_NONE, "quoted-tsv": csv.QUOTE_MINIMAL}.items():
        with open(path, newline="") as file:
            expected = [row["text"] for row in csv.DictReader(file, delimiter="\t", quoting=quoting)]
        assert texts_of(path, input_format=format) == expected


def test_other_rows_of_a_tsv_settle_it(texts_of, tmp_path):
    texts = ['"I never said', 'foot 2"', 'a 5" nail']
    assert texts_of(write(tmp_path / "a.tsv", "n\ttext\n" + "".join(f"1\t{it}\n" for it in texts))) == texts
    texts = ["def f():\n\treturn", 'say "hi"']
    assert texts_of(write(tmp_path / "a.tsv", saved("a.tsv", texts))) == texts


@pytest.mark.parametrize(
    "data",
    [
        "id,text\n1,a\nid,text\n2,text\n",
        '\ufeff"id","text"\r\n1,a\r\n\ufeff"id","text"\r\n2,text\r\n',
        "id\ttext\n1\ta\nText\tID\ntext\t2\n",
        "sep=;\nid;text\n1;a\nsep=;\nid;text\n2;text\n",
        "\ufefftext\na\n\ufefftext\ntext\n",
    ],
)
def test_the_header_of_a_sheet_that_was_joined_on_is_no_document(texts_of, tmp_path, data):
    assert texts_of(write(tmp_path / "a.csv", data)) == ["a", "text"]


@pytest.mark.parametrize("name", ["train.jsonl", "data/train.txt"])
def test_what_describes_a_data_set_is_no_document(texts_of, tmp_path, name):
    write(tmp_path / name, "hello" if name.endswith("txt") else json_lines(["hello"]))
    for note in ("README.md", "data/readme.txt", "README_zh.md", "LICENSE.txt", "dataset_infos.json"):
        write(tmp_path / note, "{}")
    assert texts_of(tmp_path) == texts_of(f"{tmp_path}/**") == ["hello"]
    assert texts_of(tmp_path / "README.md") == ["{}"]


@pytest.mark.parametrize("note", ["README.md", "LICENSE.txt", "CONTRIBUTING.md", "md5sums.txt"])
@pytest.mark.parametrize("name", ["train.txt", "data/train.txt"])
def test_a_note_that_a_shell_may_have_named_is_refused(texts_of, tmp_path, note, name):
    write(tmp_path / note, "about"), write(tmp_path / name, "hello")
    named = sorted(tmp_path.glob("*"), key=lambda it: it.name != note)
    with pytest.raises(TokenmillError, match=f"{note}: it describes.*give the folder"):
        texts_of(named, skip_bad=True)
    assert texts_of(tmp_path) == ["hello"]
    assert texts_of(named, input_format="text") == ["about", "hello"]


def test_data_may_be_about_licences(texts_of, tmp_path):
    write(tmp_path / "license_plates.txt", "a"), write(tmp_path / "signs.txt", "b")
    assert texts_of(tmp_path) == ["a", "b"]


@pytest.mark.parametrize("marked", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("named", ["cp1252", "latin-1", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_byte_order_mark_is_not_read_in_another_codec(texts_of, tmp_path, marked, named):
    path = write(tmp_path / "a.txt", "\ufeffCafés".encode(marked))
    if marked.startswith(named):
        assert texts_of(path, encoding=named) == ["Cafés"]
    else:
        with pytest.raises(TokenmillError, match=f"the mark of {marked}"):
            texts_of(path, encoding=named)


def test_a_readme_among_markdown_is_a_document(texts_of, tmp_path):
    for name in ("README.md", "guide.md"):
        write(tmp_path / name, name)
    assert texts_of(tmp_path) == texts_of(sorted(tmp_path.iterdir())) == ["README.md", "guide.md"]


@pytest.mark.parametrize("name", [*NAMES, "a.txt", "a.fasta", "a.fq"])
def test_a_git_lfs_pointer_is_refused(texts_of, tmp_path, name):
    write(tmp_path / name, POINTER)
    with pytest.raises(TokenmillError, match=f"{name}: it is a Git LFS"):
        texts_of(tmp_path, skip_bad=True)


def test_a_workbook_is_to_be_exported(texts_of, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as book:
        book.writestr("[Content_Types].xml", "")
    renamed = write(tmp_path / "b/a.csv", (tmp_path / "a.xlsx").read_bytes())
    for given in (
        tmp_path / "a.xlsx",
        f"{tmp_path}/*.xlsx",
        renamed,
        write(tmp_path / "a.XLS", b"\xd0\xcf\x11\xe0"),
    ):
        with pytest.raises(TokenmillError, match=r"workbook; export .* as CSV"):
            texts_of(given)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "cp1252", "shift_jis"])
@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl", "a.txt"])
def test_an_encoding_can_be_named(texts_of, tmp_path, name, encoding):
    texts = ["ソ表" if encoding == "shift_jis" else "Café €"]
    data = (saved(name, texts).decode() or texts[0]).encode(encoding)
    for path in (write(tmp_path / name, data), write(tmp_path / f"{name}.gz", gzip.compress(data))):
        assert texts_of(path, encoding=encoding) == texts
        with pytest.raises(TokenmillError, match="--encoding"):
            texts_of(path)


def test_an_encoding_holds_for_shards_and_pipes_and_a_wrong_one_is_refused(texts_of, tmp_path):
    texts = proteins(40)
    path = write(tmp_path / "a.jsonl", json_lines(texts).decode().encode("utf-16"))
    corpus.shard(PROTEIN, path, tmp_path / "out", "parquet", encoding="UTF16", shard_size=999)
    assert pq.read_table(tmp_path / "out")["input_ids"].to_pylist() == reference_ids("protein-bpe", texts)
    printed = run("encode", PROTEIN, "--encoding", "utf-16", input=path.read_bytes()).stdout
    assert list(map(json.loads, printed.splitlines())) == reference_ids("protein-bpe", texts)
    for file, encoding, message in [
        (path, "ascii", "a.jsonl: its encoding is not ascii"),
        (path, "hex", "encoding is a codec"),
        (write(tmp_path / "a.parquet", saved("a.parquet", texts)), "cp1252", "take no encoding"),
    ]:
        with pytest.raises(TokenmillError, match=message):
            texts_of(file, encoding=encoding)


def test_each_file_uses_the_first_field_that_it_has(texts_of, tmp_path):
    for name in NAMES:
        write(tmp_path / "in" / name, saved(name, [name], "content"))
    write(tmp_path / "in/h.jsonl", json.dumps({"content": "no", "text": "h"}))
    assert texts_of(tmp_path / "in", field=["text", "content"]) == [*NAMES, "h"]
    for name in NAMES:
        with pytest.raises(TokenmillError, match=r"'a' or 'b'; choose with --field from .*'content'"):
            texts_of(tmp_path / "in" / name, field=["a", "b"])
    # Wherever the file is cut.
    path = write(tmp_path / "a.jsonl", '{"content": "M"}\n' + '{"text": "W", "content": "M"}\n' * 20)
    corpus.shard(PROTEIN, path, tmp_path / "out", "parquet", field=["text", "content"], shard_size=70)
    assert pq.read_table(tmp_path / "out")["input_ids"].to_pylist() == reference_ids(
        "protein-bpe", ["M"] * 21
    )


def test_conversations_may_be_under_several_names(tmp_path):
    tok, talk = chats.letters(*chats.TOKENS), chats.chat("a", "b")
    write(tmp_path / "a.jsonl", json.dumps({"turns": talk}))
    pq.write_table(pa.table({"messages": [talk]}), tmp_path / "b.parquet")
    rows = corpus.encode(tok, tmp_path, field=["messages", "turns"], chat_template=chats.WITH_TOOLS)
    assert [it.to_lists() for it in rows] == [
        tok.encode_chat([talk], chat_template=chats.WITH_TOOLS).to_lists()
    ] * 2


def test_an_alignment_loses_its_insertions(texts_of, tmp_path):
    path = write(tmp_path / "a.a3m", "#5\t1\n>ss_pred\nCCHHC\n>q\nMKVLA\n>h\nMKgg.V\n-Aa\n\0>r\n-----\n")
    assert texts_of(path) == texts_of(path, keep_case=True) == ["MKVLA", "MKV-A", "-----"]


def test_alignments_that_were_joined_keep_their_comments_out(texts_of, tmp_path):
    assert texts_of(write(tmp_path / "a.a3m", "#5\t1\n>q\nMKVLA\n" * 2)) == ["MKVLA"] * 2


def test_parquet_that_is_not_utf8_names_its_row(texts_of, tmp_path):
    pq.write_table(
        pa.table({"text": pa.array([b"a", b"caf\xe9", b"b"]).view(pa.string())}), tmp_path / "a.pq"
    )
    with pytest.raises(TokenmillError, match="row 2: the byte 0xE9"):
        texts_of(tmp_path)
    assert texts_of(tmp_path, skip_bad=True) == ["a", "b"]


@pytest.mark.parametrize("name", NAMES[:3] + NAMES[5:])
def test_a_table_that_changed_is_not_resumed(tmp_path, name):
    arguments = PROTEIN, write(tmp_path / name, saved(name, ["MKV", "LA"])), tmp_path / "out", "megatron"
    corpus.shard(*arguments)
    write(tmp_path / name, saved(name, ["MKL", "LA"]))
    with pytest.raises(TokenmillError, match="has changed"):
        corpus.shard(*arguments)


def test_ranks_do_not_join_shards_of_a_url_that_changed_between_them(tmp_path):
    url, files = f"memory://{uuid.uuid4().hex}/a.jsonl", fsspec.filesystem("memory")
    files.pipe(url, json_lines(["MKV"] * 100))
    corpus.shard(PROTEIN, url, tmp_path, "llmc", shard_size=400, rank=0, world_size=2)
    files.pipe(url, json_lines(["MKL"] * 100))
    with pytest.raises(TokenmillError, match=r"a\.jsonl has changed"):
        corpus.shard(PROTEIN, url, tmp_path, "llmc", shard_size=400, rank=1, world_size=2)


def test_a_url_gives_the_shards_that_its_files_give(texts_of, tmp_path):
    texts, url = proteins(60), f"memory://{uuid.uuid4().hex}"
    files = {f"part/{name}": saved(name, texts) for name in NAMES} | {"README.md": b"#", ".cache/a.txt": b"a"}
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, data in files.items():
            fsspec.filesystem("memory").pipe(f"{url}/{name}", data)
            archive.write(write(tmp_path / "in" / name, data), name)
    for given in (
        url,
        f"{url}/**",
        f"{url}/part/*.*",
        (tmp_path / "in").as_uri(),
        f"zip://part::{tmp_path}/all.zip",
    ):
        assert texts_of(given) == texts * len(NAMES)
    corpus.shard(PROTEIN, tmp_path / "in", tmp_path / "local", "megatron", shard_size=3000)
    for rank in range(2):
        corpus.shard(PROTEIN, url, tmp_path / "remote", "megatron", shard_size=3000, rank=rank, world_size=2)
    assert contents(tmp_path / "remote") == contents(tmp_path / "local")
    for given in (f"{url}/none.jsonl", f"{url}/*.jsonl"):
        with pytest.raises(FileNotFoundError, match=url):
            texts_of(given)
    with pytest.raises(TokenmillError, match=r"nowhere://a\.jsonl: it cannot be read"):
        texts_of("nowhere://a.jsonl")
    with pytest.raises(TokenmillError, match="written to a disk"):
        corpus.shard(PROTEIN, url, f"{url}/out", "megatron")
