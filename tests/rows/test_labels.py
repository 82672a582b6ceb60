"""What is labelled, and which fields go with the tokens. Real trainers are in integration/."""

import functools
import json

import numpy as np
import pyarrow as pa
import pytest

import tokenmill
from tests.support import chats
from tests.support.chats import assistant, user
from tests.support.compare import plain_reference
from tests.support.corpora import run, write
from tests.support.data import fixture, hub_file, read
from tokenmill import ConfigError, EncodeError, TokenmillError, corpus

BERT, ROBERTA, GPT2 = "google-bert/bert-base-uncased", "FacebookAI/roberta-base", "openai-community/gpt2"


@functools.cache
def load(name):
    hub_file(name)
    return tokenmill.load(name)


@pytest.fixture
def tok():
    return load(chats.MODEL)


def collate(tok, column, samples, **options):
    return tok.collator(column, return_tensors="np", **options)(samples)


def spelled(tok, rows):
    return tok.decode_batch(rows, False)


def jsonl(path, records):
    return write(path, "\n".join(map(json.dumps, records)))


@pytest.mark.parametrize("mask", ["completion_mask", "assistant_masks", "loss_mask"])
@pytest.mark.parametrize("kind", [int, bool, float])
def test_a_loss_mask_reaches_the_labels(tok, mask, kind):
    rows = [{"input_ids": [5, 6, 7, 8], mask: list(map(kind, [0, 0, 1, 1]))}]
    assert collate(tok, "input_ids", rows, causal=True)["labels"].tolist() == [[-100, -100, 7, 8]]
    assert tokenmill.pack(rows, 4)["labels"].tolist() == [[-100, -100, 7, 8]]
    assert tok.mapper("input_ids", causal=True)(pa.Table.from_pylist(rows))["labels"].to_pylist() == [
        [-100, -100, 7, 8]
    ]
    assert collate(tok, "input_ids", [rows[0] | {"labels": [1, 2, 3, 4]}])["labels"].tolist() == [
        [-100, -100, 3, 4]
    ]
    masked = collate(load(BERT), "input_ids", rows, mlm_probability=1.0)
    assert masked["labels"].tolist() == [[-100, -100, 7, 8]]
    with pytest.raises(EncodeError, match=f"row 1: it has 1 ids, but its {mask} number 2"):
        tokenmill.pack([*rows, {"input_ids": [5], mask: [0, 1]}], 4)


@pytest.mark.parametrize(
    ("prompt", "completion", "learned"),
    [
        ("The sky is", " blue.", " blue."),
        ("The sky is ", "blue.", " blue."),
        ("Él dijo:\n\n", "sí", "sí"),
        ("", "All", "All"),
        ("Nothing", "", ""),
    ],
)
@pytest.mark.parametrize("field", ["prompt", "completion"])
def test_a_completion_in_plain_text_is_learned(tok, tmp_path, prompt, completion, learned, field):
    record = {"prompt": prompt, "completion": completion}
    corpus.shard(tok, jsonl(tmp_path / "a.jsonl", [record]), tmp_path / "s", "parquet", field=field)
    batch = collate(tok, field, [record], causal=True)
    ids = plain_reference(read(chats.MODEL)).encode(prompt + completion + "<|im_end|>").ids
    for row in ({key: it[0] for key, it in batch.items()}, corpus.open_shards(tmp_path / "s")[0]):
        assert row["input_ids"].tolist() == ids
        assert tok.decode(row["labels"], False) == learned + "<|im_end|>"


def test_completions_at_the_command_line_and_their_faults(tok, tmp_path):
    path = jsonl(tmp_path / "a.jsonl", [{"prompt": "a", "completion": " b"}, {"prompt": "c"}])
    done = run("encode", chats.MODEL, path, "--field", "prompt", "--json", "--skip-bad")
    assert tok.decode(json.loads(done.stdout)["labels"], False) == " b<|im_end|>"
    with pytest.raises(TokenmillError, match="line 2: expected a str for 'completion', not NoneType"):
        corpus.shard(tok, path, tmp_path / "s", "parquet", field="prompt")
    with pytest.raises(TokenmillError, match="use parquet"):
        corpus.shard(tok, path, tmp_path / "m", "megatron", field="prompt")
    with pytest.raises(ConfigError, match="eos_token="):
        collate(chats.letters(), "prompt", [{"prompt": "a", "completion": "b"}])


def preferences(form, n):
    question, yes, no = user(f"Q{n}"), assistant(f"yes{n}"), assistant(f"no{n}")
    history = [user("Hi"), assistant("Hello"), question]
    return {
        "messages": {"prompt": [question], "chosen": [yes], "rejected": [no]},
        "whole conversations": {"chosen": [*history, yes], "rejected": [*history, no]},
        "those with their question": {
            "prompt": f"Q{n}",
            "chosen": [*history, yes],
            "rejected": [*history, no],
        },
        "text": {"prompt": f"Q{n}:", "chosen": f"yes{n}", "rejected": f"no{n}"},
        "whole texts": {"chosen": f"Q{n}:yes{n}", "rejected": f"Q{n}:no{n}"},
    }[form]


@pytest.mark.parametrize(
    "form", ["messages", "whole conversations", "those with their question", "text", "whole texts"]
)
def test_preferences_keep_their_prompt(tok, tmp_path, form):
    records = [preferences(form, n) | {"score": n} for n in (1, 2)]
    batch = collate(tok, ["chosen", "rejected"], records)
    assert spelled(tok, batch["labels"]) == [f"{it}<|im_end|>" for it in ("yes1", "yes2", "no1", "no2")]
    assert [
        text.count(f"Q{n}") for n, text in zip("1212", spelled(tok, batch["input_ids"]), strict=True)
    ] == [1] * 4
    assert (batch["completion_mask"] == (batch["labels"] != -100)).all()
    assert list(batch) == ["input_ids", "attention_mask", "labels", "completion_mask", "score"]
    assert batch["score"].tolist() == [1, 2, 1, 2]
    corpus.shard(tok, jsonl(tmp_path / "a.jsonl", records), tmp_path / "s", "parquet", field="chosen")
    for alone in (
        collate(tok, "chosen", records),
        collate(tok, "input_ids", corpus.open_shards(tmp_path / "s")),
    ):
        for key in ("input_ids", "labels"):
            assert alone[key].tolist() == batch[key][:2].tolist()


def test_a_pair_is_dropped_whole(tok):
    records = [{"prompt": "a", "chosen": " b", "rejected": " c"}] * 2
    records.insert(1, {"chosen": "x", "rejected": "y", "prompt": "word " * 9})
    with pytest.raises(
        EncodeError, match=r"row 1: max_length=8 leaves it no label.*overlong='drop'.*'chosen'"
    ):
        collate(tok, ["chosen", "rejected"], records, max_length=8)
    batch = collate(tok, ["chosen", "rejected"], records, max_length=8, overlong="drop")
    assert spelled(tok, batch["labels"]) == [f" {it}<|im_end|>" for it in "bbcc"]


def test_a_prompt_never_vanishes_or_is_learned_alone(tok):
    with pytest.raises(EncodeError, match="row 0: its 'prompt' is text, and its 'chosen' is messages"):
        collate(tok, "chosen", [{"prompt": "Q", "chosen": [assistant("a")]}])
    with pytest.raises(EncodeError, match="'prompt' alone would be learned"):
        collate(tok, "prompt", [preferences("text", 1)], causal=True)


@pytest.mark.parametrize("text", ["a b", "a b<|im_end|>"])
def test_a_text_ends_with_the_end_token_once(tok, text):
    for column, sample in (("text", text), ("input_ids", tok.encode(text))):
        assert spelled(tok, collate(tok, column, [sample], causal=True, eos=True)["labels"]) == [
            "a b<|im_end|>"
        ]
    # A text that was cut has not ended.
    assert spelled(tok, collate(tok, "text", [text], causal=True, eos=True, max_length=2)["labels"]) == [
        "a b"
    ]
    t5 = "google-t5/t5-small"
    assert load(t5).mapper(eos=True)({"text": ["a"]})["input_ids"] == [
        plain_reference(read(t5)).encode("a").ids
    ]


def test_no_row_loses_all_its_labels(tok):
    records = [{"messages": chats.chat(text, "a"), "id": at} for at, text in enumerate(["q", "word " * 200])]
    with pytest.raises(EncodeError, match=r"row 1: max_length=64 .*overlong='drop'"):
        collate(tok, "messages", records, max_length=64)
    assert collate(tok, "messages", records, max_length=64, overlong="drop")["id"].tolist() == [0]
    assert tok.mapper("messages", max_length=64, overlong="drop")(pa.Table.from_pylist(records))[
        "id"
    ].to_pylist() == [0]
    assert (
        spelled(tok, collate(tok, "messages", records, max_length=64, crop="left")["labels"])
        == ["a<|im_end|>"] * 2
    )


@pytest.mark.parametrize(("label", "dtype"), [(1, "int64"), (0.5, "float32"), ([0.0, 1.0], "float32")])
def test_a_class_label_gives_a_loss(label, dtype):
    tok, samples = load(BERT), [{"text": "good", "label": label}]
    mapped = tok.mapper()(pa.Table.from_pylist(samples)).drop_columns("text")
    for batch in (collate(tok, "text", samples, pad_to_multiple_of=8), collate(tok, "input_ids", mapped)):
        assert (batch["labels"].tolist(), batch["labels"].dtype, batch["label"].tolist()) == (
            [label],
            dtype,
            [label],
        )
    ids = mapped["input_ids"].to_pylist()
    assert collate(tok, "input_ids", mapped, causal=True)["labels"].tolist() == ids
    assert tokenmill.pack(mapped, 3)["labels"].tolist() == [[-100, *ids[0][1:]]]


def test_any_field_with_a_value_for_each_token_goes_with_it(tok):
    rows = [
        {"input_ids": [5, 6, 7, 8], "logprobs": [0.0, -1.0, -2.0, -3.0], "box": [[1, 2]] * 4, "tags": [1]},
        {"input_ids": [5, 6], "logprobs": [0.0, -4.0], "box": [[3, 4]] * 2, "tags": [1, 2, 3]},
    ]
    for samples in (
        rows,
        pa.Table.from_pylist(rows),
        tok.mapper("input_ids", max_length=3)(pa.Table.from_pylist(rows)),
    ):
        batch = collate(tok, "input_ids", samples, max_length=3)
        assert batch["logprobs"].tolist() == [[0, -1, -2], [0, -4, 0]]
        assert batch["box"].tolist() == [[[1, 2]] * 3, [[3, 4], [3, 4], [0, 0]]]
        assert batch["tags"] == [[1], [1, 2, 3]]
    assert tokenmill.pack(rows, 7)["logprobs"].tolist() == [[0, -1, -2, -3, 0, -4, 0]]
    assert collate(tok, "text", [{"text": "a b c", "weight": [1, 2, 3]}], max_length=2, crop="left")[
        "weight"
    ].tolist() == [[2, 3]]


@pytest.mark.parametrize("name", [BERT, ROBERTA, GPT2, "google-t5/t5-small"])
@pytest.mark.parametrize("cut", [{}, {"max_length": 6}, {"max_length": 6, "crop": "left"}])
def test_labels_of_words_reach_their_first_tokens(name, cut):
    file = json.loads(read(name))
    if file["pre_tokenizer"]["type"] == "ByteLevel":
        file["pre_tokenizer"]["add_prefix_space"] = True
    reference = plain_reference(json.dumps(file))
    sentences = [["Ångströms", "went", "", "to", " Ouagadougou", "."], ["A"]]
    samples = [{"words": it, "tags": list(range(1, len(it) + 1))} for it in sentences]
    batch = collate(
        load(name), "words", samples, label_column="tags", pad_id=0, return_offsets_mapping=True, **cut
    )
    for row, words in enumerate(sentences):
        whole = reference.encode(words, is_pretokenized=True)
        labels = [
            -100 if w is None or w in whole.word_ids[:at] else w + 1 for at, w in enumerate(whole.word_ids)
        ]
        kept = [at for at, w in enumerate(whole.word_ids) if w is not None]
        room = cut.get("max_length", 99) - sum(whole.special_tokens_mask)
        kept = kept[-room:] if "crop" in cut else kept[:room]
        kept = [at for at, w in enumerate(whole.word_ids) if w is None or at in kept]
        is_token = batch["attention_mask"][row] == 1
        assert batch["input_ids"][row][is_token].tolist() == [whole.ids[at] for at in kept]
        assert batch["labels"][row][is_token].tolist() == [labels[at] for at in kept]
        assert batch["offset_mapping"][row][is_token][:, 1].tolist() == [whole.offsets[at][1] for at in kept]
    unlabelled = collate(load(name), "words", sentences, is_split_into_words=True, pad_id=0, **cut)
    assert unlabelled["input_ids"].tolist() == batch["input_ids"].tolist()


def test_labels_of_residues_reach_their_tokens():
    tok = tokenmill.load(fixture("protein-wordlevel"))
    rows = [{"sequence": "MKVLAG", "b": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]}, {"sequence": "M", "b": [9.5]}]
    stored = tok.mapper("sequence")(pa.Table.from_pylist(rows)).drop_columns("sequence")
    for column, samples in (("sequence", rows), ("input_ids", stored)):
        labels = collate(tok, column, samples, label_column="b", max_length=5)["labels"]
        assert labels.tolist() == [[-100, 0.5, 1.5, 2.5, -100], [-100, 9.5, -100, -100, -100]]
        assert labels.dtype == np.float32
    # Each residue is labelled with its own id, so any window shows whether they stayed together.
    rows = [{"sequence": "MKVLAGCDE", "b": tok.encode("MKVLAGCDE")[1:-1]}] * 20
    for options in ({"crop": "random"}, {"return_overflowing_tokens": True, "stride": 1}):
        batch = collate(tok, "sequence", rows, label_column="b", max_length=5, **options)
        assert batch["labels"][:, 1:-1].tolist() == batch["input_ids"][:, 1:-1].tolist()
        assert len(np.unique(batch["labels"], axis=0)) > 3


def test_a_token_takes_the_label_of_its_first_character():
    text = "Unbelievable 中文"
    offsets = plain_reference(read(BERT)).encode(text).offsets
    labels = collate(load(BERT), "text", [{"text": text, "y": range(len(text))}], label_column="y")["labels"]
    assert labels.tolist() == [[start if end else -100 for start, end in offsets]]


@pytest.mark.parametrize(
    ("samples", "error", "message"),
    [
        (
            [{"x": "MK", "y": [1, 2]}, {"x": "MKV", "y": [1]}],
            EncodeError,
            "row 1: it has 3 characters, but its labels in 'y' number 1",
        ),
        ([{"x": ["a", "b"], "y": [1]}], EncodeError, "row 0: it has 2 words"),
        ([{"x": ["a"], "y": ["B-LOC"]}], TypeError, "row 0: expected a list of labels in 'y'"),
        ([{"x": "a", "y": 1}], TypeError, "row 0: expected a list of labels in 'y'"),
        ([{"x": "a"}], EncodeError, "no field 'y'.*remove_unused_columns=False"),
        ([{}], EncodeError, "no field 'x'.*remove_unused_columns=False"),
    ],
)
def test_labels_that_do_not_fit(samples, error, message):
    with pytest.raises(error, match=message):
        collate(load(BERT), "x", samples, label_column="y")


def test_labels_of_another_length_are_padded_and_never_cropped():
    tok = tokenmill.load(fixture("protein-wordlevel"))
    rows = [{"input_ids": tok.encode("MKV"), "labels": [0, 1] * 300}, {"input_ids": [5], "labels": [7, -100]}]
    for options in ({}, {"padding": "max_length"}):
        labels = collate(tok, "input_ids", rows, max_length=512, **options)["labels"]
        assert labels.tolist() == [[0, 1] * 300, [7] + [-100] * 599]
    with pytest.raises(EncodeError, match=r"row 0: it has 2 ids, but its labels number 3; .* label_column"):
        collate(tok, "input_ids", [{"input_ids": [5, 6], "labels": [-100, 1, 2]}])


def test_a_target_has_a_length_of_its_own():
    tok, reference = tokenmill.load(fixture("protein-wordlevel")), plain_reference(read("protein-wordlevel"))
    for target in ("MKVLAG", tok.encode("MKVLAG")):
        for options, length in (({}, 4), ({"max_target_length": 6}, 6)):
            reference.enable_truncation(length)
            batch = collate(
                tok,
                "a",
                [{"a": "MKV", "b": target}],
                target_column="b",
                max_length=4,
                padding="max_length",
                **options,
            )
            assert batch["labels"].tolist() == [reference.encode("MKVLAG").ids]


def test_a_mapper_says_whose_row_it_names(tok):
    mapper, batch = tok.mapper(), {"text": ["a", None]}
    with pytest.raises(TypeError, match=r"^row 1 of this batch: .*with_indices=True"):
        mapper(batch)
    with pytest.raises(TypeError, match=r"^row 1001 of the data set: "):
        mapper(batch, [1000, 1001])
    with pytest.raises(EncodeError, match="gives 2 rows, so map needs batched=True"):
        tok.mapper(max_length=1, return_overflowing_tokens=True)({"text": "a b"})


def test_packing_has_the_options_of_the_flattening_collator():
    batch = tokenmill.pack([[5, 6, 7], [8, 9]], 5, position_ids_start=2)
    assert (batch["position_ids"].tolist(), batch["seq_idx"].tolist()) == (
        [[2, 3, 4, 2, 3]],
        [[0, 0, 0, 1, 1]],
    )
    assert batch["use_cache"] is False


def test_packed_columns_collate_to_the_packed_batch(tok):
    documents = [[5, 6, 7], [8, 9], [10, 11, 12, 13], [14]]
    expected, columns = (tokenmill.pack(documents, 6, return_tensors=it) for it in ("np", None))
    assert {len(it) for it in columns.values()} == {2}
    # Trainer keeps only what the model names.
    for kept in (columns, {name: columns[name] for name in ("input_ids", "labels", "position_ids")}):
        batch = collate(tok, "input_ids", kept)
        assert expected.keys() - batch.keys() <= {"document_ids"}
        assert all(np.array_equal(it, expected[name]) for name, it in batch.items())
    with pytest.raises(EncodeError, match="packed already"):
        tokenmill.pack(columns, 12)


def test_decode_skips_the_ignored_label(tok):
    assert (
        tok.decode([-100, 500])
        == tok.decode(np.array([500, -100]))
        == plain_reference(read(chats.MODEL)).decode([500])
    )


def test_the_padding_of_a_source_says_nothing_of_its_target():
    tok = load("google-t5/t5-small")
    stored = tok(
        ["Hi"], text_target=["Guten Tag, meine Damen und Herren"], padding="max_length", max_length=12
    )
    assert collate(tok, "input_ids", stored)["labels"].tolist() == stored["labels"].tolist()


@pytest.mark.parametrize(
    "options", [{"pad_to_multiple_of": 8}, {"max_length": 4}, {"max_length": 9, "padding": "max_length"}]
)
@pytest.mark.parametrize(
    "field", [{"labels": [0, 1, 1, 0]}, {"labels": [0.0, 1, 1, 0, 1]}, {"label": [0, 1, 1, 0, 1]}], ids=str
)
def test_a_vector_of_classes_is_left_alone(options, field):
    batch = collate(load(BERT), "text", [{"text": "a good day"} | field], **options)
    assert {name: batch[name].tolist() for name in field} == {name: [it] for name, it in field.items()}
    assert batch["labels"].tolist() == list(field.values())


def test_labels_that_would_be_one_place_off_are_refused():
    tok = tokenmill.load(fixture("protein-wordlevel"))
    rows = [{"text": "MKV", "labels": [0, 1, 1]}, {"text": "M", "labels": [1]}]
    with pytest.raises(EncodeError, match=r"row 0: it has 5 ids, but its labels number 3; .* label_column"):
        collate(tok, "text", rows, padding="max_length", max_length=6)
    with pytest.raises(EncodeError, match="join them in one field"):
        collate(tok, "prompt", [{"prompt": [5, 6], "completion": [7]}], causal=True)


def test_packing_loses_no_field_of_tokens():
    first = {"input_ids": [5, 6, 7], "advantage": [1.0, 2, 3]}
    with pytest.raises(EncodeError, match="row 1: it has 2 ids, but its advantage number 1"):
        tokenmill.pack([first, {"input_ids": [5, 6], "advantage": [1.0]}], 8)
    with pytest.raises(TypeError, match="row 1: expected a list of advantage"):
        tokenmill.pack([first, {"input_ids": [5, 6]}], 8)


def test_an_end_token_that_is_spelled_is_the_end_token(tok, tmp_path):
    records = [{"prompt": "Q", "completion": " a<|im_end|>", "ratings": [4, 5]}]
    corpus.shard(tok, jsonl(tmp_path / "a.jsonl", records), tmp_path / "s", "parquet", field="prompt")
    expected = plain_reference(read(chats.MODEL)).encode("Q a<|im_end|>").ids
    assert corpus.open_shards(tmp_path / "s")[0]["input_ids"].tolist() == expected
    assert collate(tok, "prompt", records)["input_ids"].tolist() == [expected]
    assert load(ROBERTA).mapper(eos=True)({"text": ["a</s>"]})["input_ids"] == [
        plain_reference(read(ROBERTA)).encode("a").ids
    ]


def test_no_words_still_get_the_template():
    batch = collate(load(BERT), "words", [{"words": [], "tags": []}], label_column="tags")
    assert (batch["input_ids"].tolist(), batch["labels"].tolist()) == ([[101, 102]], [[-100, -100]])
