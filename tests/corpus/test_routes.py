"""Whatever route data takes, its ids and labels are those of the direct call."""

import csv
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tokenmill
from tests.support import chats
from tests.support.corpora import json_lines, proteins, run, write
from tests.support.data import fixture, scaled
from tokenmill import EncodeError, TokenmillError, corpus

TEMPLATE = {"chat_template": chats.WITH_TOOLS}


def lists(batch):
    return {name: (str(array.dtype), array.tolist()) for name, array in batch.items()}


def samples_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def some_options(rng):
    choices = {
        "max_length": [4, 17, 90],
        "padding_side": ["left", "right"],
        "pad_to_multiple_of": [8],
        "dtype": ["int32"],
        "return_special_tokens_mask": [True],
    }
    options = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.6}
    return options | ({"padding": "max_length"} if "max_length" in options and rng.random() < 0.3 else {})


@pytest.mark.parametrize("name", ["protein-wordlevel", "protein-bpe", "abc-template"])
def test_texts(tmp_path, name):
    tok, rng = tokenmill.load(fixture(name)).with_tokens(["<mask>"], special=True), random.Random(name)
    texts = ["", *proteins(12)] if "protein" in name else ["A B C" * count for count in range(30)]
    corpus.shard(tok, write(tmp_path / "a.jsonl", json_lines(texts)), tmp_path / "out", "megatron")
    routes = [
        list(corpus.open_shards(tmp_path / "out")),
        tok.encode_batch(texts),
        tok.encode_batch(texts).to_lists(),
        {"input_ids": tok.mapper()(pa.table({"text": texts}))["input_ids"]},
        samples_of(tok.mapper()({"text": texts})),
    ]
    for seed in range(scaled(60)):
        options = some_options(rng) | {"pad_id": 1}
        crop = rng.choice(["right", "left", "random"]) if "max_length" in options else None
        labels = rng.choice([{}, {"causal": True}, {"mlm_probability": 0.3}])
        collate = {"crop": crop, "seed": seed, "return_tensors": "np"} | options | labels
        expected = tok.collator(**collate)(texts)
        for samples in routes:
            assert lists(tok.collator("input_ids", **collate)(samples)) == lists(expected)
        if crop == "random" or "mlm_probability" in labels:
            continue
        direct = tok(texts, truncation_side=crop, **options)
        assert lists(direct).items() <= lists(expected).items()
        cut = {"max_length": options.get("max_length"), "crop": crop}
        unpadded = [
            ids[mask == 1].tolist() for ids, mask in zip(direct.input_ids, direct.attention_mask, strict=True)
        ]
        for column, values in (("text", texts), ("input_ids", routes[2])):
            assert list(map(list, tok.mapper(column, **cut)({column: values})["input_ids"])) == unpadded


def test_targets():
    tok, rng = tokenmill.load(fixture("protein-wordlevel")), random.Random(0)
    columns = {"text": proteins(8)[:4], "target": ["", *proteins(8)[5:]]}
    for _ in range(scaled(40)):
        options = some_options(rng) | {"truncation_side": rng.choice(["left", "right"])}
        expected, alone = (
            tok(columns["text"], text_target=columns["target"], **options),
            tok(columns["target"], **options),
        )
        assert (
            expected["labels"].tolist()
            == np.where(alone["attention_mask"], alone["input_ids"], -100).tolist()
        )
        options["return_tensors"] = "np"
        assert lists(tok.collator(target_column="target", **options)(samples_of(columns))) == lists(expected)
        cut = {name: options[name] for name in ("max_length", "truncation_side") if name in options}
        mapped = tok.mapper(target_column="target", **cut)(columns)
        assert lists(tok.collator("input_ids", **options)(samples_of(mapped))) == lists(expected)
    assert tok("MK", text_target="V")["labels"].tolist() == [tok.encode("V")]
    rows = tok(["MKVLA", "M"], text_target=["A", "C"], max_length=4, return_overflowing_tokens=True)
    assert rows["labels"].tolist() == [tok.encode(it) for it in "AAAC"]
    with pytest.raises(EncodeError, match="2 texts, but text_target has 1"):
        tok(["M", "K"], text_target=["V"])


def test_a_random_crop_reaches_every_window_and_keeps_the_template():
    tok = tokenmill.load(fixture("protein-wordlevel"), mask_token="<m>")
    expected = {tuple(tok.encode("MKVLAC"[at : at + 3])) for at in range(4)}
    collate = tok.collator(max_length=5, crop="random", seed=0, return_tensors="np")
    mapper = tok.mapper(max_length=5, crop="random", seed=0)
    assert set(map(tuple, collate(["MKVLAC"] * 60)["input_ids"].tolist())) == expected
    assert set(map(tuple, mapper({"text": ["MKVLAC"] * 60})["input_ids"])) == expected
    masked = tok.mapper(mlm_probability=1.0, seed=0)({"text": ["MKVLAC" * 9]})
    assert masked["labels"] == [[-100, *tok.encode("MKVLAC" * 9)[1:-1], -100]]
    assert 30 < masked["input_ids"][0].count(tok.mask_token_id) < 54


@pytest.mark.parametrize("name", ["position_ids", "completion_mask", "assistant_masks"])
def test_fields_beside_ids_stay_with_their_tokens(name):
    tok = tokenmill.load(fixture("protein-bpe"))
    columns = {"text": [[5, 6, 7, 8], [9]], name: [[0, 0, 1, 1], [1]]}
    batch = tok.collator(max_length=3, crop="left", return_tensors="np")(samples_of(columns))
    assert batch[name].tolist() == [[0, 1, 1], [1, 0, 0]]
    assert tok.mapper(max_length=3, crop="left")(columns)[name] == [[0, 1, 1], [1]]


def test_what_cannot_act_is_refused():
    tok = tokenmill.load(fixture("protein-wordlevel"), mask_token="<m>")
    for options, samples, message in [
        ({"crop": "left"}, [], "needs max_length"),
        ({"crop": "random", "max_length": 4, "return_overflowing_tokens": True}, [], "not both"),
        ({"causal": True, "target_column": "a"}, [], "not both"),
        ({"return_word_ids": True}, [[1]], "is for texts"),
        ({"train_on": "last"}, [[1]], "is for conversations"),
        ({"truncation": "only_second", "max_length": 4}, [[1]], "is for pairs"),
        ({"padding": False}, [[1], [1, 2]], "row 0: it has 1 tokens"),
        ({}, [[1], [-1]], "row 1: ids run from 0"),
        ({"max_length": 1}, [tok.encode("MK")], "special tokens alone"),
        ({"causal": True}, [{"text": [1, 2], "labels": [1]}], "row 0: it has 2 ids, but its labels number 1"),
    ]:
        with pytest.raises(EncodeError, match=message):
            tok.collator(return_tensors="np", **options)(samples)
    classes = tok.collator(return_tensors="np")([{"text": [1, 2], "labels": 3}, {"text": [1], "labels": 0}])
    assert classes["labels"].tolist() == [3, 0]


def save(path, records):
    table = pa.Table.from_pylist([{"tools": None} | record for record in records])
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=7)
    elif path.suffix == ".arrow":
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table)
    elif path.suffix == ".csv":
        with open(path, "w", newline="") as file:
            rows = [
                (json.dumps(it["messages"]), json.dumps(it["tools"]) if "tools" in it else "")
                for it in records
            ]
            csv.writer(file).writerows([("Messages", "Tools"), *rows])
    else:
        write(
            path,
            json.dumps(records, indent=1) if path.suffix == ".json" else "\n".join(map(json.dumps, records)),
        )
    return path


@pytest.mark.parametrize("train_on", ["assistant", "last", "all"])
@pytest.mark.parametrize("suffix", ["jsonl", "json", "parquet", "arrow", "csv"])
def test_conversations(tmp_path, suffix, train_on):
    tok, how = chats.letters(*chats.TOKENS), TEMPLATE | {"train_on": train_on}
    records = [*chats.records(20), {"messages": chats.chat("<|end|>", "a")}]
    direct, path = tok.encode_chat(records, **how), save(tmp_path / f"a.{suffix}", records)
    manifest = corpus.shard(tok, path, tmp_path / "out", "parquet", field="messages", shard_size=2000, **how)
    assert (manifest.version, len(manifest.shards) > 1) == (3, True)
    streamed = list(corpus.encode(tok, path, field="messages", **how))
    assert np.concatenate([rows.labels for rows in streamed]).tolist() == direct.labels.tolist()
    assert corpus.count(tok, path, field="messages", **TEMPLATE)[0].tokens == len(direct.ids)

    data, table = (
        corpus.open_shards(tmp_path / "out"),
        pa.Table.from_pylist([{"tools": None} | it for it in records]),
    )
    mapped = tok.mapper("messages", **how)(table).select(["input_ids", "labels"])
    assert data.windows(len(direct.ids))[0]["labels"].tolist() == direct.labels.tolist()
    for rows in (
        data,
        mapped,
        mapped.to_pylist(),
        tok.collator("messages", pad_id=0, return_tensors="np", **how)(records),
    ):
        assert np.array_equal(tokenmill.pack(rows, 300)["labels"], tokenmill.pack(direct, 300)["labels"])
    for cut in (
        {},
        {"max_length": 40},
        {"max_length": 40, "crop": "left"},
        {"max_length": 40, "crop": "random"},
    ):
        cut |= {"overlong": "drop"} if cut else {}
        options = cut | {"pad_id": 0, "seed": 0, "return_tensors": "np", "causal": True}
        expected = tok.collator("messages", **how, **options)(records)
        for samples in (list(data), mapped.to_pylist(), direct):
            assert lists(tok.collator("input_ids", **options)(samples)) == lists(expected)
        if "crop" not in cut:
            kept = [row[: cut.get("max_length")] for row in np.split(direct.labels, direct.row_splits[1:-1])]
            kept = [label for row in kept if (row != -100).any() for label in row]
            assert expected["labels"][expected["attention_mask"] == 1].tolist() == kept


def test_overlong_conversations():
    rows = [
        {"input_ids": [1, 2, 3, 4, 5], "labels": [-100] * 4 + [5]},
        {"input_ids": [6, 7], "labels": [-100, 7]},
    ]
    dropped = tokenmill.pack(rows, 4, overlong="drop")
    assert (dropped["input_ids"].tolist(), dropped["document_ids"].tolist()) == (
        [[6, 7, 0, 0]],
        [[1, 1, -1, -1]],
    )
    with pytest.raises(EncodeError, match=r"row 0: .* no label to train on.*overlong='drop'"):
        tokenmill.pack(rows, 4, overlong="truncate")
    with pytest.raises(EncodeError, match=r"row 0: .* part an answer from its prompt; give overlong="):
        tokenmill.pack(rows, 4)
    assert tokenmill.pack(rows, 4, overlong="split")["input_ids"].tolist() == [[1, 2, 3, 4], [6, 7, 5, 0]]
    with pytest.raises(TypeError, match="row 2: expected a list of labels"):
        tokenmill.pack([*rows, {"input_ids": [1]}], 4)


def test_faults_in_a_corpus_of_conversations(tmp_path):
    tok, good = chats.letters(*chats.TOKENS), json.dumps({"id": 7, "messages": chats.chat("a", "b")})
    lines = [
        "{",
        good,
        '{"messages": null}',
        json.dumps({"messages": chats.chat("a")}),
        '{"messages": [1]}',
        good,
    ]
    path, how = write(tmp_path / "a.jsonl", "\n".join(lines)), TEMPLATE | {"field": "messages"}
    with pytest.raises(TokenmillError, match="line 1: expected one JSON object"):
        corpus.shard(tok, path, tmp_path / "out", "parquet", **how)
    (shard,) = corpus.shard(tok, path, tmp_path / "out", "parquet", skip_bad=True, **how).shards
    assert [it.line for it in shard.inputs[0].bad] == [1, 3, 4, 5]
    assert pq.read_table(tmp_path / "out" / shard.files[0].name)["id"].to_pylist() == ["7", "7"]
    for format, options, message in [
        ("parquet", {"train_on": "last"}, "another run: chat"),
        ("parquet", {"chat_template": chats.WITH_TOOLS + " "}, "another run: chat"),
        ("parquet", {"chat_template": None}, "no chat template"),
        ("parquet", {"eos": True}, "is for texts"),
        ("megatron", {}, "use parquet"),
    ]:
        with pytest.raises(TokenmillError, match=message):
            corpus.shard(tok, path, tmp_path / "out", format, skip_bad=True, **how | options)
    assert corpus.count(tok, write(path, '{"messages": "abc"}'), field="messages")[0].tokens == 3


def test_conversations_at_the_command_line(tmp_path):
    tok, records = chats.letters(*chats.TOKENS), chats.records(2)
    tok.save(tmp_path / "t.json")
    arguments = (
        tmp_path / "t.json",
        "-",
        "--field",
        "messages",
        "--chat-template",
        write(tmp_path / "t.jinja", chats.WITH_TOOLS),
    )
    piped, direct = "\n".join(map(json.dumps, records)), tok.encode_chat(records, "last", **TEMPLATE)
    printed = run("encode", *arguments, "--json", "--train-on", "last", input=piped).stdout
    assert json.loads(printed.splitlines()[1])["labels"] == direct[1:].labels.tolist()
    assert run("decode", tmp_path / "t.json", input=printed).stdout == "\n".join(
        [*tok.decode_batch(direct), ""]
    )
    done = run("shard", *arguments, "-o", tmp_path / "out", "--format", "parquet", "--json", input=piped)
    assert json.loads(done.stdout)["tokens"] == len(direct.ids)
