"""Opened shards in real data loaders, and the routes that need datasets or transformers."""

import json

import numpy as np
import pytest

import tokenmill
from tests.support import chats
from tests.support.corpora import json_lines, proteins, reference_ids, write
from tests.support.data import fixture, hub_file, need
from tokenmill import corpus


@pytest.mark.parametrize(
    ("format", "start"), [("megatron", "fork"), ("parquet", "fork"), ("parquet", "spawn")]
)
def test_workers_read_each_document_once(tmp_path, format, start):
    torch, tok, texts = need("torch"), tokenmill.load(fixture("protein-wordlevel")), proteins(200)
    corpus.shard(
        tok, write(tmp_path / "a.jsonl", json_lines(texts)), tmp_path / "out", format, shard_size=9000
    )
    data = corpus.open_shards(tmp_path / "out").shuffled(1)[:]
    loader = torch.utils.data.DataLoader(
        data,
        batch_sampler=data.batches(2000),
        collate_fn=tok.collator("input_ids"),
        num_workers=2,
        multiprocessing_context=start,
    )
    rows = [
        ids[mask == 1].tolist()
        for batch in loader
        for ids, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)
    ]
    assert sorted(rows) == sorted(reference_ids("protein-wordlevel", texts))
    windows = next(iter(torch.utils.data.DataLoader(data.windows(16), batch_size=3)))["input_ids"]
    assert (windows.shape, windows.dtype) == ((3, 16), torch.int64)


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize("format", [None, "arrow", "torch", "numpy"])
def test_conversations_through_datasets(format, batched):
    datasets, tok, records = need("datasets"), chats.letters(*chats.TOKENS), chats.records(6)
    data = datasets.Dataset.from_list([{"tools": None} | it for it in records])
    expected = tok.encode_chat(records, chat_template=chats.WITH_TOOLS)
    mapper = tok.mapper("messages", chat_template=chats.WITH_TOOLS)
    mapped = data.map(mapper, batched=batched, remove_columns=data.column_names).with_format(format)
    again = mapped.map(tok.mapper("input_ids", max_length=1000), batched=batched)
    for found in (mapped, again):
        assert found.with_format(None)[:]["input_ids"] == expected.to_lists()
        assert np.array_equal(tokenmill.pack(found, 512)["labels"], tokenmill.pack(expected, 512)["labels"])
    collate = tok.collator("messages", chat_template=chats.WITH_TOOLS, pad_id=0)
    stored = mapped[:] if format != "arrow" else mapped.to_list()
    assert tok.collator("input_ids", pad_id=0)(stored)["labels"].equal(collate(list(data))["labels"])


def test_conversations_that_datasets_loaded_from_json(tmp_path):
    datasets, tok, records = need("datasets"), chats.letters(*chats.TOKENS), chats.records(6)
    records[3]["messages"][1]["tool_calls"] = [chats.call("other", c="d")]
    path, how = (
        write(tmp_path / "a.jsonl", "\n".join(map(json.dumps, records))),
        {"chat_template": chats.WITH_TOOLS},
    )
    data = datasets.load_dataset(
        "json", data_files=str(path), split="train", cache_dir=str(tmp_path / "cache")
    )
    expected = tok.encode_chat(data, **how).to_lists()
    for source in (data, data.with_format("arrow")):
        assert (
            source.map(tok.mapper("messages", **how), batched=True).with_format(None)[:]["input_ids"]
            == expected
        )
    assert data.map(tok.mapper("messages", **how))[:]["input_ids"] == expected
    data.save_to_disk(tmp_path / "saved")
    assert next(corpus.encode(tok, tmp_path / "saved", field="messages", **how)).to_lists() == expected


def test_folders_that_datasets_saved(tmp_path, caplog):
    datasets, tok, texts = need("datasets"), tokenmill.load(fixture("protein-wordlevel")), proteins(30)
    data = datasets.Dataset.from_dict({"text": texts})
    splits = datasets.DatasetDict(a=data.select(range(20)), b=data.select(range(20, 30)))
    splits.save_to_disk(tmp_path, num_shards={"a": 3, "b": 1})
    datasets.load_from_disk(tmp_path / "a").map(lambda row: {"text": "M"})
    assert list(tmp_path.glob("a/cache-*.arrow"))

    def ids(files):
        return [row for rows in corpus.encode(tok, files) for row in rows.to_lists()]

    expected = reference_ids("protein-wordlevel", texts)
    assert ids(tmp_path / "a") == ids(f"{tmp_path}/a/*") == expected[:20]
    assert not caplog.text
    assert ids(tmp_path) == expected
    assert "splits 'a', 'b'" in caplog.text
    (tmp_path / "a/data-00001-of-00003.arrow").unlink()
    with pytest.raises(FileNotFoundError, match="data-00001"):
        ids(tmp_path / "a")


def test_datasets_reads_stored_labels(tmp_path):
    tok, records = chats.letters(*chats.TOKENS), chats.records(6)
    path = write(tmp_path / "a.json", json.dumps(records))
    corpus.shard(tok, path, tmp_path / "out", "parquet", field="messages", chat_template=chats.WITH_TOOLS)
    data = need("datasets").load_dataset(
        str(tmp_path / "out"), split="train", cache_dir=str(tmp_path / "cache")
    )
    expected = tok.encode_chat(records, chat_template=chats.WITH_TOOLS)
    assert np.concatenate(data[:]["labels"]).tolist() == expected.labels.tolist()


def test_targets_are_those_of_transformers():
    transformers, name = need("transformers"), "google-t5/t5-small"
    hub_file(name)
    theirs, texts, targets = (
        transformers.AutoTokenizer.from_pretrained(name),
        ["a b c", "d"],
        ["e", "f g h i j k"],
    )
    encoded = theirs(texts, text_target=targets, max_length=6, truncation=True)
    samples = [{key: rows[at] for key, rows in encoded.items()} for at in range(2)]
    expected, tok = transformers.DataCollatorForSeq2Seq(theirs)(samples), tokenmill.load(theirs)
    for found in (tok(texts, text_target=targets, max_length=6), tok.collator("input_ids")(samples)):
        assert {key: it.tolist() for key, it in found.items()} == {
            key: it.tolist() for key, it in expected.items()
        }


@pytest.mark.parametrize("format", ["megatron", "datatrove", "llmc", "nanogpt", "parquet"])
def test_what_datatrove_wrote_opens(tmp_path, format):
    document, texts = need("datatrove.data").Document, proteins(9)
    from tokenmill.datatrove import ShardWriter

    tok = tokenmill.load(fixture("protein-wordlevel"))
    for rank in range(3):
        ShardWriter(str(tmp_path / "out"), tok, format).run(
            [document(it, "id") for it in texts[3 * rank :][:3]], rank
        )
    corpus.shard(tok, write(tmp_path / "a.jsonl", json_lines(texts)), tmp_path / "whole", format)
    found, expected = (corpus.open_shards(tmp_path / it).windows(7) for it in ("out", "whole"))
    assert [it["input_ids"].tolist() for it in found] == [it["input_ids"].tolist() for it in expected] != []
