"""Damaged corpus files give a result or one of our own errors, and the same however they are read."""

import gzip
import io
import json
import lzma
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

import tokenmill
from tests.support.corpora import proteins, write
from tests.support.data import fixture, scaled
from tokenmill import TokenmillError, corpus

TEXTS = [text[:40] for text in proteins(12)] + ["é 中文\n😀", ""]
SPLICES = [
    b"\n", b"\r", b"\r\n", b"\0", b"\xff", b"\xef\xbb\xbf", b"\xff\xfe", b"\xed\xa0\x80", b"\\ud800",
    b"\\", b'"', b"{", b"}", b"[" * 2000, b">", b"\n>", b";", b"*", b"null", b"NaN", b"1e999",
    b"9" * 5000, b'"id":[{}],',
]  # fmt: skip


def parquet(compression):
    buffer = io.BytesIO()
    table = pa.table({"id": range(len(TEXTS)), "text": TEXTS})
    pq.write_table(table, buffer, row_group_size=5, compression=compression)
    return buffer.getvalue()


RECORDS = [json.dumps({"id": at, "text": text}, ensure_ascii=at % 2) for at, text in enumerate(TEXTS)]
SEEDS = {
    "jsonl": "\n".join(RECORDS).encode(),
    "fasta": "".join(f">{at} x\n{text[:9]}\n{text[9:]}\n" for at, text in enumerate(TEXTS[:12])).encode(),
    "lines": "\n".join(TEXTS).encode(),
    "text": "\n".join(TEXTS).encode(),
}
COMPRESSORS = [bytes, bytes, lambda data: gzip.compress(data, mtime=0), zstandard.compress, lzma.compress]


def mutate(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + rng.randrange(20)]
            case 2:
                data[at:at] = data[other : other + 50]
            case 3 | 4:
                data[at:at] = rng.choice(SPLICES)
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def damaged(rng, format):
    if format == "parquet":
        return mutate(rng, parquet(rng.choice(["none", "snappy"])))
    compress = rng.choice(COMPRESSORS)
    return (
        compress(mutate(rng, SEEDS[format])) if rng.random() < 0.7 else mutate(rng, compress(SEEDS[format]))
    )


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except TokenmillError:
        return None


@pytest.mark.parametrize("format", [*SEEDS, "parquet"])
def test_damaged_corpora(tmp_path, format, caplog):
    tok, read = tokenmill.load(fixture("protein-bpe")), 0
    for seed in range(scaled(150)):
        rng = random.Random(f"{format} {seed}")
        path = write(tmp_path / f"seed-{seed}", damaged(rng, format))
        options = {"input_format": format, "skip_bad": rng.random() < 0.7, "threads": rng.choice([1, 2])}
        report = outcome(corpus.inspect, tok, path, **options)
        options |= {"split_special_tokens": False, "shard_size": rng.choice([300, 10**6])}
        manifest = outcome(corpus.shard, tok, path, tmp_path / "out", "parquet", **options)
        if report and manifest:
            read += 1
            for total in ("documents", "tokens", "skipped", "unknowns"):
                assert getattr(manifest, total) == getattr(report.corpus, total), (seed, total)
        elif format != "parquet":
            # How far pyarrow reads into a damaged page depends on the size of the batch.
            assert report is manifest, seed
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        path.unlink()
        caplog.clear()
    assert read or scaled(150) < 20


def test_damaged_ids(tmp_path):
    tok = tokenmill.load(fixture("protein-bpe"))
    for seed in range(scaled(300)):
        data = mutate(random.Random(seed), b"[8, 9, 10]\n[]\n[4294967295, 2]\n")
        texts = outcome(list, corpus.decode(tok, write(tmp_path / "ids", data)))
        assert texts is None or len(texts) == data.count(b"["), seed
