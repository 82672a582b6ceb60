"""The pipeline step, under datatrove's local executor."""

import json
import pickle

import pytest

from tests.support import data
from tests.support.corpora import GPT2, contents, flat, json_lines, reference_ids, write
from tests.support.models import model_folder
from tokenmill import TokenmillError, compat, corpus


def execute(inputs, step, logs, **options):
    reader = data.need("datatrove.pipeline.readers").JsonlReader(str(inputs))
    executor = data.need("datatrove.executor").LocalPipelineExecutor
    return executor([reader, step], logging_dir=str(logs), **options).run()


def test_it_writes_what_the_step_of_datatrove_writes(tmp_path):
    texts, file = data.corpus("english", 90), str(data.hub_file(GPT2))
    for part in range(2):
        write(tmp_path / f"in/{part}.jsonl", json_lines(texts[part * 45 :][:45]))
    ours = data.need("tokenmill.datatrove").ShardWriter(str(tmp_path / "ours"), file, eos=True)
    # The third task has no file.
    execute(tmp_path / "in", ours, tmp_path / "our-logs", tasks=3, workers=2)
    theirs = data.need("datatrove.pipeline.tokens").DocumentTokenizer(
        str(tmp_path / "theirs"), file, eos_token="<|endoftext|>", shuffle_documents=False
    )
    execute(tmp_path / "in", theirs, tmp_path / "their-logs", tasks=2, workers=1)

    for pattern in ("*.ds", "*.ds.index"):
        found, expected = (sorted((tmp_path / side).glob(pattern)) for side in ("ours", "theirs"))
        assert len(found) == 2
        assert [path.read_bytes() for path in found] == [path.read_bytes() for path in expected]
    stats = json.loads((tmp_path / "our-logs/stats.json").read_text())[-1]["stats"]
    assert stats["tokens"]["total"] == len(flat(reference_ids(GPT2, texts))) + len(texts)
    assert (tmp_path / "our-logs/executor.json").stat().st_size < 20_000


def test_a_folder_that_is_not_local(tmp_path):
    write(tmp_path / "in/a.jsonl", json_lines(["MKV", "LA"]))
    writer = data.need("tokenmill.datatrove").ShardWriter
    for folder in (str(tmp_path / "local"), "memory://shards"):
        step = writer(folder, data.fixture("protein-bpe"), "megatron")
        execute(tmp_path / "in", step, tmp_path / "logs", skip_completed=False)
    remote = step.output_folder
    assert len(remote.list_files(recursive=False)) == 2
    assert {name: remote.cat_file(name) for name in remote.list_files()} == contents(tmp_path / "local")


def test_its_shards_are_checked_and_a_missing_task_is_named(tmp_path):
    document, writer = data.need("datatrove.data").Document, data.need("tokenmill.datatrove").ShardWriter
    step, texts = writer(str(tmp_path), data.fixture("protein-bpe"), eos=True), ["MKV" * 4000, "LA"]
    step.run([document(texts[0], "a")], 0, 3)
    step.run([], 1, 3)
    with pytest.raises(TokenmillError, match="shard_000002 is unfinished"):
        corpus.open_shards(tmp_path)
    step.run([document(texts[1], "b")], 2, 3)
    rows = [item["input_ids"].tolist() for item in corpus.open_shards(tmp_path)]
    assert rows == [[*row, 2] for row in reference_ids("protein-bpe", texts)]
    write(path := min(tmp_path.glob("*.ds")), path.read_bytes()[::-1])
    with pytest.raises(TokenmillError, match="it is damaged"):
        corpus.open_shards(tmp_path)[0]
    writer(str(tmp_path), data.fixture("protein-wordlevel")).run([], 1, 3)
    with pytest.raises(TokenmillError, match="several runs"):
        corpus.open_shards(tmp_path)


def test_a_refused_document_is_named_and_leaves_no_shard(tmp_path):
    tokenizers = data.need("tokenizers")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, unk_token="missing"))
    write(tmp_path / "in/a.jsonl", '{"id": "one", "text": "a"}\n{"id": "two", "text": "b"}\n')
    step = data.need("tokenmill.datatrove").ShardWriter(str(tmp_path / "out"), words)
    with pytest.raises(ValueError, match="the document 'two'"):
        execute(tmp_path / "in", step, tmp_path / "logs")
    assert contents(tmp_path / "out") == {}


def test_the_metadata_names_the_tokenizer_in_every_worker(tmp_path):
    write(tmp_path / "in/a.jsonl", json_lines(["a b"]))
    model = model_folder(tmp_path / "model", {})
    step = data.need("tokenmill.datatrove").ShardWriter(str(tmp_path / "out"), model)
    execute(tmp_path / "in", pickle.loads(pickle.dumps(step)), tmp_path / "logs")
    assert next((tmp_path / "out").glob("*.metadata")).read_text().startswith(f"{model}|2\n")


def test_a_stored_step_runs(tmp_path):
    data.need("datatrove")
    write(tmp_path / "in/a.jsonl", json_lines(["a b"]))
    step = pickle.loads((data.FIXTURES / "stored/runs-v1/shard-writer.pkl").read_bytes())
    execute(tmp_path / "in", step, tmp_path / "logs")
    assert step.output_folder.cat_file("shard_000000_000000.bin") == b"\1\0\2\0"


def test_the_step_of_datatrove_keeps_its_end_token_on_the_drop_in(tmp_path, monkeypatch):
    write(tmp_path / "in/a.jsonl", json_lines(["MKV", "LA"]))
    for side, library in {"theirs": data.need("tokenizers"), "ours": compat}.items():
        monkeypatch.setattr("tokenizers.Tokenizer", library.Tokenizer)
        step = data.need("datatrove.pipeline.tokens").DocumentTokenizer(
            str(tmp_path / side), str(data.fixture("protein-bpe")), eos_token="<eos>", shuffle_documents=False
        )
        execute(tmp_path / "in", step, tmp_path / f"logs-{side}")
        assert isinstance(step.tokenizer, library.Tokenizer)
    assert contents(tmp_path / "ours") == contents(tmp_path / "theirs")
