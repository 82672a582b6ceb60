"""Corpora in every form give the reference's ids for the texts that were written into them."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import re
import tarfile
import threading
import time
import tracemalloc
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
import zstandard

from tests.support.corpora import json_lines, write
from tokenmill import TokenmillError, corpus
from tokenmill.corpus._read import blocks

TEXTS = ["Hello, wörld", "two\nlines", "", "中文 \u2028 😀", ' "quoted" \\ ']


def in_two(compress, data):
    return compress(data[:23]) + compress(b"") + compress(data[23:])


CLEAN = json_lines(TEXTS)
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x01\0\0\0x"
COMPRESSORS = {
    "gz": gzip.compress,
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    "xz": lzma.compress,
    "bz2": bz2.compress,
}


def gzip_with_every_field(data):
    header = b"\x1f\x8b\x08\x1f" + bytes(6) + b"\x04\0AB\0\0" + b"name\0comment\0"
    return header + zlib.crc32(header).to_bytes(4, "little")[:2] + gzip.compress(data)[10:]


SAVED = {
    "clean.jsonl": CLEAN,
    "bom.jsonl": codecs.BOM_UTF8 + CLEAN,
    "joined-boms.jsonl": b"".join(codecs.BOM_UTF8 + json_lines([text]) for text in TEXTS),
    "crlf.jsonl": CLEAN.replace(b"\n", b"\r\n"),
    "blank-lines.ndjson": b"\n" + CLEAN.replace(b"\n", b"\n \r\n\n"),
    "unended.json": CLEAN.rstrip(),
    "escaped.jsonl": "".join(json.dumps({"score": float("nan"), "text": text}) + "\n" for text in TEXTS),
    "UPPER.JSONL.GZ": gzip.compress(codecs.BOM_UTF8 + CLEAN),
    "members.jsonl.gz": in_two(gzip.compress, CLEAN),
    "frames.jsonl.zst": in_two(zstandard.compress, CLEAN),
    "pzstd.jsonl.zst": SKIPPABLE_FRAME + zstandard.compress(CLEAN),
    "streams.jsonl.xz": in_two(lzma.compress, CLEAN),
    "padded.jsonl.xz": in_two(lambda data: lzma.compress(data) + bytes(8192), CLEAN),
    "last-skippable.jsonl.zst": in_two(
        lambda it: b"\x5f" + SKIPPABLE_FRAME[1:] + zstandard.compress(it), CLEAN
    ),
    "seek-table.jsonl.zst": zstandard.compress(CLEAN) + b"\x5e" + SKIPPABLE_FRAME[1:],
    "streams.jsonl.bz2": in_two(bz2.compress, CLEAN),
    "empty-first.jsonl.bz2": bz2.compress(b"", 1) + bz2.compress(CLEAN),
    "fields.jsonl.bgz": in_two(gzip_with_every_field, CLEAN),
    "tape.jsonl.gz": gzip.compress(CLEAN) + bytes(10_001),
    "misnamed.jsonl.gz": bz2.compress(CLEAN),
    "unpacked-by-a-browser.jsonl.gz": CLEAN,
}


@pytest.mark.parametrize("name", SAVED)
def test_json_lines_as_people_save_them(texts_of, tmp_path, name):
    assert texts_of(write(tmp_path / name, SAVED[name])) == TEXTS


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_plain_text_by_file_and_by_line(texts_of, tmp_path, newline):
    path = write(tmp_path / "a.TXT", "\ufeffone \n\n \ntwo\u2028é\n".replace("\n", newline))
    assert texts_of(path) == ["one \n\n \ntwo\u2028é\n"]
    assert texts_of(path, input_format="lines") == ["one ", "two\u2028é"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_fasta_as_people_save_it(texts_of, tmp_path, newline):
    text = "\ufeff\n;comment\n>a first > one\nMKV\nla \n\n>b\n;comment\nmk*\nV*\n>\nAA"
    path = write(tmp_path / "a.Fa", text.replace("\n", newline))
    assert texts_of(path) == ["MKVLA", "MK*V", "AA"]
    assert texts_of(path, keep_case=True) == ["MKVla", "mk*V", "AA"]


@pytest.mark.parametrize("type", ["string", "large_string", "string_view", "binary", "dictionary"])
def test_parquet_columns(texts_of, tmp_path, type):
    column = pa.array(TEXTS).dictionary_encode() if type == "dictionary" else pa.array(TEXTS, type)
    pq.write_table(pa.table({"n": range(5), "body": column}), tmp_path / "a.parquet", row_group_size=2)
    assert texts_of(tmp_path / "a.parquet", field="body") == TEXTS
    with pytest.raises(TokenmillError, match=r"a\.parquet: .* 'text'.* from 'n', 'body'"):
        texts_of(tmp_path / "a.parquet")
    with pytest.raises(TokenmillError, match="'n' holds int64, not text"):
        texts_of(tmp_path / "a.parquet", field="n")


def test_folders_and_globs_are_sorted_and_name_what_they_leave_out(texts_of, tmp_path, caplog):
    for name in ["b.txt", "a/z.txt", "a/b.txt", "c[1].txt", ".hidden.txt", "notes.pdf"]:
        write(tmp_path / name, name)
    os.symlink(tmp_path, tmp_path / "a" / "loop")
    assert texts_of(tmp_path) == ["a/b.txt", "a/z.txt", "b.txt", "c[1].txt"]
    assert re.search(r"left out 1 file .*notes\.pdf", caplog.text)
    given = [tmp_path / "c[1].txt", f"{tmp_path}/a/*.txt"]
    assert texts_of(given) == ["c[1].txt", "a/b.txt", "a/z.txt"]
    with pytest.raises(FileNotFoundError, match=r"\*\.jsonl"):
        texts_of(f"{tmp_path}/*.jsonl")
    with pytest.raises(TokenmillError, match=r"notes\.pdf: .*--input-format"):
        texts_of(tmp_path / "notes.pdf")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"body": "x", "url": 1}', "no field 'text'; choose with --field from 'body', 'url'"),
        (b'{"text": null}', "is null, not a string"),
        (b'{"text": 3}', "is a number, not a string"),
        (b'["text"]', "not an array"),
        (b'{"text": "a"}\r{"text": "b"}', "end in CR alone"),
        (b'{"text": "cut', "at column 10"),
        (b'{"text": "a"} {"text": "b"}', "Extra data"),
        (b'{"text": "caf\xe9"}', "0xE9 is not UTF-8"),
        (b'{"text": "\\ud83d"}', "half a surrogate pair"),
        (b'{"text": "a", "b": ' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_named_or_skipped(texts_of, tmp_path, caplog, line, cause):
    path = write(tmp_path / "a.jsonl", b'{"text": "a"}\n\n' + line + b'\n{"text": "b"}\n')
    place = rf"a\.jsonl, line 3: .*{re.escape(cause)}"
    with pytest.raises(TokenmillError, match=place):
        texts_of(path)
    assert texts_of(path, skip_bad=True) == ["a", "b"]
    assert re.search(place, caplog.text)
    assert "skipped 1 bad record" in caplog.text


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.fasta", b"\nMKV\n>a\nMKV\n", "line 2: there is no '>' line"),
        ("a.fasta", b">a\nMK\nV\n>b\n>c\nMKV\n", "line 4: the record has no sequence"),
        ("a.fasta", b">a\nM\n>b\nMKV>c\nMKV\n", "line 3: the sequence holds a '>'"),
        ("a.txt", b"one\ncaf\xe9\n", "line 2: the byte 0xE9"),
        ("a.txt", "one".encode("utf-16"), "UTF-16"),
        ("a.txt", "one".encode("utf-16-le"), "UTF-16"),
        ("a.txt", "one".encode("utf-16-be"), "UTF-16"),
        ("a.parquet", b"PAR1", "not valid Parquet"),
    ],
)
def test_faults_of_other_formats(texts_of, tmp_path, name, data, message):
    with pytest.raises(TokenmillError, match=f"{name}.*{message}"):
        texts_of(write(tmp_path / name, data))


def test_a_null_in_parquet_names_its_row(texts_of, tmp_path):
    pq.write_table(pa.table({"text": ["a", "b", "c", None]}), tmp_path / "a.parquet", row_group_size=2)
    with pytest.raises(TokenmillError, match="row 4: the column 'text' is null"):
        texts_of(tmp_path / "a.parquet")


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_an_archive_cut_anywhere_is_an_error_even_with_skip_bad(texts_of, tmp_path, compress):
    data = compress(CLEAN)
    for size in range(len(data)):
        with pytest.raises(TokenmillError, match="damaged or cut short"):
            texts_of(write(tmp_path / "a.jsonl.gz", data[:size]), skip_bad=True)


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_a_damaged_later_member_is_an_error(texts_of, tmp_path, compress):
    member = compress(CLEAN)
    for later in (b"?" + member[1:], member[:3], member[:-1]):
        with pytest.raises(TokenmillError, match="damaged or cut short"):
            texts_of(write(tmp_path / "a.jsonl.gz", member + later))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_changed_byte_is_an_error_or_changes_nothing(texts_of, tmp_path, suffix):
    data, refused = COMPRESSORS[suffix](CLEAN), 0
    for at in range(len(data)):
        changed = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        try:
            assert texts_of(write(tmp_path / f"a.jsonl.{suffix}", changed), skip_bad=True) == TEXTS
        except TokenmillError:
            refused += 1
    # Only a time stamp and the like go unchecked.
    assert refused > len(data) - 10


def tar_of(data):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("a.jsonl")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


DAMAGED = {
    "zeros-after.jsonl.zst": zstandard.compress(CLEAN) + bytes(28),
    "zeros-after.jsonl.bz2": bz2.compress(CLEAN) + bytes(28),
    "odd-padding.jsonl.xz": lzma.compress(CLEAN) + bytes(4099),
    "zeroed-member.jsonl.gz": gzip.compress(CLEAN) + bytes(99) + gzip.compress(CLEAN),
    "header-checksum.jsonl.gz": gzip_with_every_field(CLEAN).replace(b"name", b"mane"),
    "cut-skippable.jsonl.zst": zstandard.compress(CLEAN) + SKIPPABLE_FRAME[:-1],
    "no-suffix.jsonl": b"\x1e" + gzip.compress(CLEAN)[1:],
    "twice.jsonl.gz": gzip.compress(gzip.compress(CLEAN)),
    "tar.jsonl.gz": gzip.compress(tar_of(CLEAN)),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_what_a_format_forbids_is_an_error_even_with_skip_bad(texts_of, tmp_path, name):
    with pytest.raises(TokenmillError, match=f"{name}: .*damaged"):
        texts_of(write(tmp_path / name, DAMAGED[name]), skip_bad=True)


def test_text_may_begin_like_an_archive(texts_of, tmp_path):
    for text in ("BZh9 is a mark", "P*M"):
        assert texts_of(write(tmp_path / "a.txt", text)) == [text]


@pytest.mark.parametrize("data", [CLEAN, gzip.compress(CLEAN)], ids=["plain", "gzip"])
def test_a_pipe_is_known_by_its_bytes_however_they_arrive(texts_of, tmp_path, data):
    def trickle():
        with open(pipe, "wb", buffering=0) as file:
            file.write(data[:1])
            time.sleep(0.1)
            file.write(data[1:])

    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=trickle)
    writer.start()
    assert texts_of(pipe) == TEXTS
    writer.join()


@pytest.mark.parametrize("field", ['a"b', "a\\b", "a\tb", "é", ""])
def test_a_field_may_have_any_name(texts_of, tmp_path, field):
    path = write(tmp_path / "a.jsonl", json.dumps({field: "one"}) + "\n\n{}\n")
    assert texts_of(path, field=field, skip_bad=True) == ["one"]


@pytest.mark.parametrize("threads", [1, 3])
def test_order_and_line_numbers_hold_across_blocks(texts_of, tmp_path, threads):
    texts = [f"{number} " + "x" * 400 for number in range(8000)]
    path = write(tmp_path / "a.jsonl", json_lines(texts))
    assert texts_of(path, threads=threads) == texts
    with pytest.raises(TokenmillError, match="line 8001:"):
        texts_of([path, write(tmp_path / "b.jsonl", json_lines(texts) + b"{")], threads=threads)


def test_text_that_the_tokenizer_refuses_is_a_bad_record(tmp_path):
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "b": 1}, unk_token="missing"))
    path = write(tmp_path / "a.jsonl", json_lines(["a", "c", "b"]))
    with pytest.raises(TokenmillError, match=r"line 2: .*missing"):
        corpus.count(words, path)
    assert [rows.to_lists() for rows in corpus.encode(words, path, skip_bad=True)] == [[[0], [1]]]


def test_a_record_past_the_limit_is_refused(texts_of, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_RECORD", 1 << 20)
    for name in ("a.txt", "a.jsonl", "a.fasta"):
        with pytest.raises(TokenmillError, match="longer than the limit of 1 MiB"):
            texts_of(write(tmp_path / name, b"x" * (4 << 20)))


@pytest.mark.parametrize("suffix", ["gz", "bz2"])
def test_memory_does_not_grow_with_the_file(bytewise, tmp_path, suffix):
    path = write(tmp_path / f"a.jsonl.{suffix}", COMPRESSORS[suffix](json_lines(["word " * 200] * 1000)) * 60)
    tracemalloc.start()
    try:
        (count,) = corpus.count(bytewise, path, threads=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (count.documents, count.bytes, count.tokens) == (60_000, 60_000_000, 60_000_000)
    assert peak < 30_000_000
