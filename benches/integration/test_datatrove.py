"""From JSON Lines to datatrove's format, beside datatrove's own reader and tokenizer step."""

import tempfile

import pytest

import tokenmill
from tests.support.corpora import GPT2, json_lines, write
from tests.support.data import hub_file, need
from tokenmill.corpus import shard


@pytest.mark.parametrize(("way", "floor"), [("shard", 15), ("step", 10)])
def test_datatrove(race, documents, tmp_path, way, floor):
    path, file = write(tmp_path / "in/corpus.jsonl", json_lines(documents)), str(hub_file(GPT2))
    reader = need("datatrove.pipeline.readers").JsonlReader

    def ours():
        tok, output = tokenmill.load(file), tempfile.mkdtemp(dir=tmp_path)
        if way == "shard":
            return lambda: shard(tok, path, output, "datatrove", eos=True)
        step = need("tokenmill.datatrove").ShardWriter(output, tok, eos=True)
        return lambda: step(reader(str(path.parent))())

    def theirs():
        step = need("datatrove.pipeline.tokens").DocumentTokenizer(
            tempfile.mkdtemp(dir=tmp_path), file, eos_token="<|endoftext|>", shuffle_documents=False
        )
        # It loads on first use, and loading is not timed.
        step.tokenizer.get_vocab_size()
        return lambda: step(reader(str(path.parent))())

    race(ours, {"datatrove": theirs}, floor=floor, size=sum(len(text.encode()) for text in documents))
