"""Real models with their default settings, under real trainers, and beside those libraries' own collators."""

import functools
import math

import numpy as np
import pytest

import tokenmill
from tests.support import chats
from tests.support.chats import assistant, user
from tests.support.data import hub_file, need

BERT, ROBERTA, ESM = "google-bert/bert-base-uncased", "FacebookAI/roberta-base", "facebook/esm2_t6_8M_UR50D"
SENTENCES = [
    ["Ångströms", "went", "to", "Ouagadougou"],
    ["Hi"],
    ["Reykjavik", "is", "unbelievable", "!", "Yes"],
]
CONTEXT = "The river runs through many towns. " * 4 + "It ends in the North Sea."


@functools.cache
def both(name, **settings):
    hub_file(BERT)
    return tokenmill.load(name), need("transformers").AutoTokenizer.from_pretrained(name, **settings)


def tiny(kind, tok, **settings):
    need("torch").manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = getattr(need("transformers"), kind)
    return model(model.config_class(vocab_size=len(tok), **sizes | settings))


def dataset(records):
    return need("datasets").Dataset.from_list(records)


def arguments(folder, **settings):
    quiet = {
        "report_to": [],
        "save_strategy": "no",
        "disable_tqdm": True,
        "use_cpu": True,
        "logging_steps": 1,
    }
    return {"output_dir": folder, "max_steps": 6, "learning_rate": 1e-2} | quiet | settings


def assert_learns(trainer):
    trainer.train()
    losses = [it["loss"] for it in trainer.state.log_history if "loss" in it]
    assert 0 < losses[-1] < losses[0] < math.inf


def train(model, data, collator, folder, **settings):
    transformers = need("transformers")
    how = transformers.TrainingArguments(**arguments(folder, **settings))
    assert_learns(transformers.Trainer(model, how, collator, data))


def assert_same(ours, theirs):
    for name, values in theirs.items():
        assert (name, ours[name].dtype, ours[name].tolist()) == (name, values.dtype, values.tolist())


@pytest.mark.parametrize(("name", "kind"), [(BERT, "Bert"), (ROBERTA, "Roberta")])
def test_named_entities(name, kind, tmp_path):
    tok, theirs = both(name, **({"add_prefix_space": True} if name == ROBERTA else {}))
    data = dataset([{"words": it, "tags": [len(word) % 3 for word in it]} for it in SENTENCES])
    samples = []
    for record in data:
        encoded = theirs(record["words"], is_split_into_words=True)
        words = encoded.word_ids()
        labels = [
            -100 if w is None or w == words[at - 1] else record["tags"][w] for at, w in enumerate(words)
        ]
        samples.append({key: encoded[key] for key in ("input_ids", "attention_mask")} | {"labels": labels})
    expected = need("transformers").DataCollatorForTokenClassification(theirs)(samples)
    collator, mapper = (make("words", label_column="tags") for make in (tok.collator, tok.mapper))
    assert_same(collator(list(data)), expected)
    for source in (data, data.with_format("numpy"), data.with_format("pandas")):
        for batched in (True, False):
            assert_same(tok.collator("input_ids")(source.map(mapper, batched=batched)), expected)
    model = functools.partial(tiny, f"{kind}ForTokenClassification", tok, num_labels=3)
    train(model(), data.map(mapper, batched=True), tok.collator("input_ids"), tmp_path)
    train(model(), data, collator, tmp_path, remove_unused_columns=False)
    with pytest.raises(tokenmill.EncodeError, match="remove_unused_columns=False"):
        train(model(), list(data), collator, tmp_path)


def test_question_answering(tmp_path):
    tok, theirs = both(BERT)
    data = dataset(
        [
            {"q": "Where?", "c": CONTEXT, "at": [CONTEXT.index("North")]},
            {"q": "Who?", "c": "North", "at": [0]},
        ]
    )
    options = {"max_length": 24, "stride": 6, "truncation": "only_second"}
    options |= {"return_overflowing_tokens": True, "return_offsets_mapping": True}
    expected = theirs(list(data["q"]), list(data["c"]), **options)
    mapper = tok.mapper("q", pair_column="c", return_word_ids=True, **options)
    for source in (data, data.with_format("arrow"), data.to_iterable_dataset()):
        windows = source.map(mapper, batched=True, remove_columns=["q", "c"]).with_format(None)
        for key in ("input_ids", "token_type_ids", "offset_mapping", "overflow_to_sample_mapping"):
            assert [np.array(it[key]).tolist() for it in windows] == [
                np.array(it).tolist() for it in expected[key]
            ]
        assert [it["at"] for it in windows] == [
            data[at]["at"] for at in expected["overflow_to_sample_mapping"]
        ]
    assert "q" not in data.map(mapper, batched=True, remove_columns=["q"]).column_names
    windows = data.map(mapper, batched=True)
    assert list(windows["q"]) == [data[at]["q"] for at in expected["overflow_to_sample_mapping"]]

    def with_answer(window):
        spans = enumerate(zip(window["offset_mapping"], window["sequence_ids"], strict=True))
        token = next((at for at, ((start, _), text) in spans if text == 1 and [start] == window["at"]), 0)
        return {"start_positions": token, "end_positions": token}

    windows = windows.map(with_answer)
    samples = windows.select_columns(["input_ids", "token_type_ids", "start_positions"]).to_list()
    assert_same(
        tok.collator("input_ids")(samples), need("transformers").DataCollatorWithPadding(theirs)(samples)
    )
    train(tiny("BertForQuestionAnswering", tok), windows, tok.collator("input_ids"), tmp_path)


def test_a_mapper_names_the_row_of_the_data_set():
    data = dataset([{"words": ["a"], "tags": [0] * (1 + (at == 5))} for at in range(7)])
    mapper = both(BERT)[0].mapper("words", label_column="tags")
    for options in ({"batched": True, "batch_size": 2}, {}):
        with pytest.raises(tokenmill.EncodeError, match=r"^row 5 of the data set: it has 1 words"):
            data.map(mapper, with_indices=True, **options)
    with pytest.raises(tokenmill.EncodeError, match=r"^row 1 of this batch"):
        data.map(mapper, batched=True, batch_size=2)


def test_classes(tmp_path):
    tok, theirs = both(BERT)
    data = dataset([{"a": "Good", "b": "very good", "label": 1}, {"a": "Not so good", "b": "no", "label": 0}])
    samples = [dict(theirs(it["a"], it["b"])) | {"label": it["label"]} for it in data]
    assert_same(
        tok.collator("a", "b")(list(data)), need("transformers").DataCollatorWithPadding(theirs)(samples)
    )
    model = tiny("BertForSequenceClassification", tok, hidden_dropout_prob=0)
    train(model, data.map(tok.mapper("a", "b"), batched=True), tok.collator("input_ids"), tmp_path)


def test_regression_on_residues(tmp_path):
    (tok, theirs), transformers = both(ESM), need("transformers")
    records = [
        {"sequence": it, "b": [ord(letter) / 64 for letter in it]} for it in ("MKVLAGVESIK", "MK", "GAVL")
    ]
    collator = tok.collator("sequence", label_column="b", max_length=8)
    batch = collator(records)
    assert_same(
        batch,
        theirs(
            [it["sequence"] for it in records],
            padding=True,
            truncation=True,
            max_length=8,
            return_tensors="pt",
        ),
    )
    rows = [[-100, *it["b"][:6], -100] for it in records]
    assert batch["labels"].tolist() == [row + [-100] * (8 - len(row)) for row in rows]

    def squared_error(outputs, labels, num_items_in_batch=None):
        return need("torch").nn.functional.mse_loss(
            outputs.logits[..., 0][labels != -100], labels[labels != -100]
        )

    model = tiny("EsmForTokenClassification", tok, num_labels=1, pad_token_id=tok.pad_token_id)
    how = transformers.TrainingArguments(**arguments(tmp_path, remove_unused_columns=False))
    assert_learns(
        transformers.Trainer(model, how, collator, dataset(records), compute_loss_func=squared_error)
    )


def answers(form, *names):
    records = [
        {"prompt": f"What is {n} + {n * 7}?"} | {it: f" {n * 8 + at}, then." for at, it in enumerate(names)}
        for n in range(6)
    ]
    if form == "text":
        return records
    return [
        {key: [user(it) if key == "prompt" else assistant(it)] for key, it in record.items()}
        for record in records
    ]


def trl_tokenizer():
    """transformers 5 drops this model's split of digits, so ours follows the live tokenizer."""
    theirs = both(chats.MODEL)[1]
    return tokenmill.load(theirs), theirs


@pytest.mark.parametrize("form", ["text", "messages"])
def test_packed_fine_tuning(form, tmp_path):
    (tok, theirs), trl, data = trl_tokenizer(), need("trl"), dataset(answers(form, "completion"))
    model = tiny("LlamaForCausalLM", tok)
    trainer = trl.SFTTrainer(
        tiny("LlamaForCausalLM", tok),
        trl.SFTConfig(**arguments(tmp_path)),
        train_dataset=data,
        processing_class=theirs,
    )
    expected, padded = trainer.data_collator(list(trainer.train_dataset)), tok.collator("prompt")(list(data))
    if form == "messages":
        # TRL also labels the line break after the end token, which no model generates.
        expected["labels"][range(len(data)), expected["attention_mask"].sum(1) - 1] = -100
    assert_same(padded, expected)

    rows = data.map(tok.mapper("prompt"), batched=True, remove_columns=data.column_names)
    columns = rows.map(functools.partial(tokenmill.pack, max_length=128, return_tensors=None), batched=True)
    assert len(columns) < len(rows)
    loss = model(**padded).loss
    for packed in (tokenmill.pack(rows, 128, return_tensors="pt"), tok.collator("input_ids")(list(columns))):
        need("torch").testing.assert_close(model(**packed).loss, loss)
    train(model, columns, tok.collator("input_ids"), tmp_path)
    train(
        tiny("LlamaForCausalLM", tok),
        rows,
        functools.partial(tokenmill.pack, max_length=128, return_tensors="pt"),
        tmp_path,
    )


def test_a_packed_batch_has_the_loss_of_a_padded_one_in_a_trained_model():
    torch, tok = need("torch"), both(chats.MODEL)[0]
    model = need("transformers").AutoModelForCausalLM.from_pretrained(chats.MODEL, dtype=torch.float32)
    rows = tok.encode_batch(["The code is 4711.", "The code is 4711, as I said.", "Birds sing."])
    with torch.no_grad():
        packed = model(**tokenmill.pack(rows, 32, return_tensors="pt")).loss
        torch.testing.assert_close(packed, model(**tok.collator("input_ids", causal=True)(rows)).loss)


@pytest.mark.parametrize("form", ["text", "messages"])
def test_preferences(form, tmp_path):
    (tok, theirs), trl, data = trl_tokenizer(), need("trl"), dataset(answers(form, "chosen", "rejected"))
    collator, how = (
        tok.collator(["chosen", "rejected"]),
        trl.DPOConfig(**arguments(tmp_path, remove_unused_columns=False)),
    )
    models = tiny("LlamaForCausalLM", tok), tiny("LlamaForCausalLM", tok)
    trainer = trl.DPOTrainer(*models, args=how, train_dataset=data, processing_class=theirs)
    expected = trainer.data_collator(list(trainer.train_dataset))
    if form == "messages":
        expected["completion_mask"][range(2 * len(data)), expected["attention_mask"].sum(1) - 1] = 0
    assert_same(collator(list(data)), expected)
    # It makes labels of its own from that mask.
    trainer.data_collator = lambda samples: {
        key: it for key, it in collator(samples).items() if key != "labels"
    }
    trainer.train_dataset = data
    assert_learns(trainer)


def test_packing_takes_a_data_frame_and_runs_in_a_map():
    for library in ("pandas", "polars"):
        frame = need(library).DataFrame(
            {"input_ids": [[5, 6], [7]], "loss_mask": [[1, 0], [1]], "name": ["a", "b"]}
        )
        packed = tokenmill.pack(frame, 3)
        assert (packed["input_ids"].tolist(), packed["labels"].tolist()) == ([[5, 6, 7]], [[-100] * 3])
    data = dataset([{"input_ids": [5, 6, 7]}] * 8)
    packed = data.map(
        lambda batch: tokenmill.pack(batch, 6, return_tensors=None),
        batched=True,
        remove_columns=["input_ids"],
    )
    assert list(packed["position_ids"]) == [[0, 1, 2] * 2] * 4
