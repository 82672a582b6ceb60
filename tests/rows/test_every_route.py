"""Draws records, options and routes. Each route must give the same batch, or the same refusal."""

import functools
import json
import pickle
import random

import numpy as np
import pyarrow as pa
import pytest

import tokenmill
from tests.support import chats
from tests.support.corpora import write
from tests.support.data import hub_file, scaled
from tokenmill import EncodeError, corpus

MODELS = ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small", chats.MODEL]
WORDS = ["the", "Ouagadougou", "naïve", "中文", "12345", "!", "a", "unbelievable"]
TEMPLATE = chats.TEMPLATES["plain text"][0]
PADDING = ("padding", "padding_side", "pad_to_multiple_of", "dtype")


@functools.cache
def load(name):
    hub_file(name)
    tok = tokenmill.load(name).with_tokens(["<mask>"], special=True)
    return tokenmill.load(tok, eos_token="[SEP]") if "bert-base" in name else tok


def draw(rng, tok):
    """A kind of record, the column, some records, and the options that they call for."""

    def words():
        return rng.choices(WORDS, k=rng.randint(1, 9))

    def text():
        return " ".join(words())

    def labels(count):
        return [rng.randrange(8) / 2 if are_floats else rng.randrange(8) for _ in range(count)]

    def stored():
        ids = tok.encode(text())
        fields = {
            "loss_mask": [int(at > 0) for at in range(len(ids))],
            "logprobs": [-it / 4 for it in labels(len(ids))],
        }
        return {"input_ids": ids, "advantage": labels(len(ids))} | fields

    def answers(*names):
        if is_chat:
            return {"prompt": [chats.user(text())]} | {it: [chats.assistant(text())] for it in names}
        return {"prompt": text()} | {it: " " + text() for it in names}

    are_floats, is_chat, chat = rng.random() < 0.5, rng.random() < 0.5, {"chat_template": TEMPLATE}
    own = rng.choice([{}, {"causal": True}, {"mlm_probability": 0.4}])
    kind, (column, make, options) = rng.choice(
        list(
            {
                "texts": ("text", lambda: {"text": text()}, own | rng.choice([{}, {"eos": True}])),
                "classes": ("text", lambda: {"text": text(), "label": labels(1)[0]}, {}),
                "pairs": ("a", lambda: {"a": text(), "b": text()}, own | {"pair_column": "b"}),
                "targets": ("a", lambda: {"a": text(), "b": text()}, {"target_column": "b"}),
                "words": ("a", lambda: {"a": (it := words()), "y": labels(len(it))}, {"label_column": "y"}),
                "characters": (
                    "a",
                    lambda: {"a": (it := text()), "y": labels(len(it))},
                    {"label_column": "y"},
                ),
                "ids": ("input_ids", stored, own),
                "completions": ("prompt", lambda: answers("completion"), chat if is_chat else {}),
                "preferences": (
                    ["chosen", "rejected"],
                    lambda: answers("chosen", "rejected"),
                    chat if is_chat else {},
                ),
                "conversations": (
                    "messages",
                    lambda: {"messages": chats.chat(text(), text(), text(), text())},
                    chat,
                ),
            }.items()
        )
    )
    return kind, column, [make() | {"n": n} for n in range(rng.randint(1, 5))], options


def draw_options(rng, kind):
    options = {"seed": rng.randrange(99)}
    if rng.random() < 0.7:
        options["max_length"] = rng.choice([9, 14, 40])
        windows = {"return_overflowing_tokens": True, "stride": rng.randrange(2)}
        options |= rng.choice([{}, {"crop": "left"}, {"crop": "random"}, windows, windows | {"crop": "left"}])
        options |= rng.choice([{}, {"overlong": "drop"}, {"overlong": "drop"}])
        options |= rng.choice([{}, {}, {"padding": "max_length"}])
    for name, values in {
        "padding_side": ["left", "right"],
        "pad_to_multiple_of": [8],
        "dtype": ["int32"],
        "return_special_tokens_mask": [True],
        "return_token_type_ids": [True],
        "return_offsets_mapping": [kind in ("texts", "pairs", "words")],
        "return_word_ids": [kind in ("texts", "pairs", "words")],
    }.items():
        if rng.random() < 0.25:
            options[name] = rng.choice(values)
    return options


def outcome(route):
    try:
        batch = route()
    except EncodeError as error:
        if "no label to train on" not in str(error):
            raise
        return "refused"
    return {name: (it.dtype.name, it.tolist()) for name, it in batch.items() if np.size(it)}


def columns_of(records):
    return {name: [it[name] for it in records] for name in records[0]}


def part(options, *names, keep=True):
    return {name: it for name, it in options.items() if (name in names) == keep}


@pytest.mark.parametrize("seed", range(scaled(600)))
def test_each_route_gives_the_same_batch(seed, tmp_path):
    rng = random.Random(seed)
    tok = load(rng.choice(MODELS))
    kind, column, records, reading = draw(rng, tok)
    options = reading | draw_options(rng, kind)

    def collate(column, samples, options):
        return tok.collator(column, return_tensors="np", **options)(samples)

    def mapped(options, as_table):
        mapper = (
            pickle.loads(pickle.dumps(tok.mapper(column, **options)))
            if seed % 50 == 0
            else tok.mapper(column, **options)
        )
        if not as_table:
            return part(columns_of(records), "n", "label") | mapper(columns_of(records))
        return mapper(pa.Table.from_pylist(records)).drop_columns(list(records[0].keys() - stays))

    stays = {"n", "label", "input_ids", "advantage", "loss_mask", "logprobs"}
    padding = part(options, *PADDING, "return_special_tokens_mask")
    padding |= part(options, "max_length") if "padding" in options else {}
    routes = {
        "columns": lambda: collate(column, columns_of(records), options),
        "Arrow": lambda: collate(column, pa.Table.from_pylist(records), options),
        "a mapper": lambda: collate("input_ids", mapped(part(options, *PADDING, keep=False), False), padding),
        "a mapper on Arrow": lambda: collate(
            "input_ids", mapped(part(options, *PADDING, keep=False), True), padding
        ),
        # A list of numbers may be a field of tokens, so the texts are encoded whole and then cut.
        "cut after encoding": lambda: part(
            collate(column, [it | {"z": [0] * 999} for it in records], options), "z", keep=False
        ),
    }
    late = part(options, *reading.keys() - {"causal", "mlm_probability"}, keep=False)
    # Nothing in the ids of T5's or SmolLM2's pairs shows where their texts part.
    is_plain_pair = kind == "pairs" and tok not in map(load, MODELS[:2])
    if (
        kind not in ("targets", "preferences")
        and not is_plain_pair
        and not (kind == "classes" and "causal" in late)
    ):
        early = part(
            options,
            *late.keys() - {"return_offsets_mapping", "return_word_ids", "return_token_type_ids"},
            keep=False,
        )
        routes["cut after a mapper"] = lambda: collate("input_ids", mapped(early, True), late)
    if kind in ("texts", "completions", "conversations") and not (
        options.get("return_offsets_mapping") or options.get("return_word_ids")
    ):
        path = write(tmp_path / "a.jsonl", "\n".join(map(json.dumps, records)))
        corpus.shard(
            tok, path, tmp_path / "s", "parquet", field=column, **part(reading, "eos", "chat_template")
        )
        items = [it | {"n": n} for n, it in enumerate(corpus.open_shards(tmp_path / "s"))]
        routes["shards"] = lambda: collate("input_ids", items, late)

    expected = outcome(lambda: collate(column, records, options))
    for name, route in routes.items():
        assert outcome(route) == expected, (name, kind, options)


@pytest.mark.parametrize("seed", range(scaled(100)))
def test_a_packed_row_holds_what_padded_ones_do(seed):
    rng = random.Random(seed)
    tok = load(rng.choice(MODELS))
    kind, column, records, options = draw(rng, tok)
    if kind in ("classes", "targets") or not options.keys() & {"causal", "label_column", "chat_template"}:
        column, records, options = (
            "input_ids",
            [{"input_ids": tok.encode(it)} for it in WORDS],
            {"causal": True},
        )
    padded = tok.collator(column, return_tensors="np", **options)(records)
    for rows in (padded, tok.mapper(column, **options)(pa.Table.from_pylist(records))):
        packed = tokenmill.pack(rows, 400)
        for row, is_token in enumerate(padded["attention_mask"] == 1):
            for name, values in padded.items():
                if np.ndim(values) > 1 and name != "attention_mask":
                    expected = values[row][is_token].tolist()
                    expected[0] = -100 if name == "labels" else expected[0]
                    assert packed[name][packed["document_ids"] == row].tolist() == expected
