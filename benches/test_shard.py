"""From JSON Lines and Parquet to shards on disk, beside `encode_batch` on the same texts in memory."""

import tempfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tokenmill
from tests.support.corpora import GPT2, json_lines, write
from tests.support.data import read
from tokenmill.corpus import shard


@pytest.mark.parametrize("threads", [1, None], ids=["one-thread", "all-threads"])
@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_shard(race, documents, tmp_path, format, threads):
    write(tmp_path / "corpus.jsonl", json_lines(documents))
    pq.write_table(pa.table({"text": documents}), tmp_path / "corpus.parquet")
    path, file = tmp_path / f"corpus.{format}", read(GPT2)

    def ours():
        tok, output = tokenmill.loads(file), tempfile.mkdtemp(dir=tmp_path)
        return lambda: shard(tok, path, output, "megatron", eos=True, threads=threads)

    def in_memory():
        tok = tokenmill.loads(file)
        return lambda: tok.encode_batch(documents, threads=threads)

    size = sum(len(text.encode()) for text in documents)
    race(ours, {"encode_batch": in_memory}, floor=0.2, size=size)
