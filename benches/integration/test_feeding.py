"""From stored ids and conversations to batches, beside what trainers use for that."""

import itertools
import random

import numpy as np
import pytest
from megatron.core.datasets.indexed_dataset import IndexedDataset
from transformers import AutoTokenizer, DataCollatorForLanguageModeling

import tokenmill.corpus
from tests.support.corpora import json_lines, write

BERT, CHAT_MODEL = "google-bert/bert-base-uncased", "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\\n' }}"
    "{% if message['role'] == 'assistant' %}START{{ message['content'] + '<|im_end|>' }}END"
    "{% else %}{{ message['content'] + '<|im_end|>' }}{% endif %}{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
TAGGED = CHATML.replace("START", "{% generation %}").replace("END", "{% endgeneration %}")


@pytest.fixture(scope="module")
def shards(documents, tmp_path_factory):
    folder = tmp_path_factory.mktemp("feeding")
    tokenmill.corpus.shard(BERT, write(folder / "a.jsonl", json_lines(documents)), folder / "out", "megatron")
    return folder / "out"


def each(function, items):
    def run():
        for item in items:
            function(item)

    return lambda: run


def test_masked_batches_from_ids(race, documents):
    """The floor is against lists, which transformers is quickest with."""
    tok = tokenmill.load(BERT)
    rows = [row.astype(np.int64) for row in tok.encode_batch(documents, max_length=512)]
    batches = [[{"input_ids": row} for row in rows[at : at + 32]] for at in range(0, len(rows), 32)]
    as_lists = [[{"input_ids": it["input_ids"].tolist()} for it in batch] for batch in batches]
    theirs = DataCollatorForLanguageModeling(AutoTokenizer.from_pretrained(BERT), mlm_probability=0.15)
    rivals = {"transformers": each(theirs, as_lists), "transformers on arrays": each(theirs, batches)}
    race(each(tok.collator("input_ids", mlm_probability=0.15), batches), rivals, floor=10)


def test_random_windows(race, shards):
    """The rivals read as nanoGPT and Megatron's GPTDataset do, and make the same int64 arrays."""
    length, data, (path,) = 2048, tokenmill.corpus.open_shards(shards), shards.glob("*.bin")
    windows, mapped, indexed = (
        data.windows(length),
        np.memmap(path, "<u2", "r"),
        IndexedDataset(str(path.with_suffix(""))),
    )
    order, ends = random.Random(0).choices(range(len(windows)), k=20_000), np.cumsum(data.lengths)

    def pieces(window):
        start, end = window * length, (window + 1) * length
        first, last = np.searchsorted(ends, [start, end - 1], side="right").tolist()
        cuts = [start, *ends[first:last].tolist(), end]
        starts = (ends - data.lengths)[first : last + 1].tolist()
        return [(first + n, a - starts[n], b - a) for n, (a, b) in enumerate(itertools.pairwise(cuts))]

    def bare(at):
        return {"input_ids": mapped[at * length : (at + 1) * length].astype(np.int64)}

    def megatron(at):
        return {"input_ids": np.concatenate([indexed.get(*piece) for piece in planned[at]], dtype=np.int64)}

    planned = list(map(pieces, range(len(windows))))
    assert (
        windows[9]["input_ids"].tolist() == bare(9)["input_ids"].tolist() == megatron(9)["input_ids"].tolist()
    )
    rivals = {"numpy.memmap": each(bare, order), "Megatron": each(megatron, order)}
    race(each(windows.__getitem__, order), rivals, floor=0.75)


@pytest.mark.parametrize(
    "template", [TAGGED, CHATML.replace("START", "").replace("END", "")], ids=["tags", "inferred"]
)
@pytest.mark.parametrize(("characters", "floor"), [(80, 1.8), (400, 3.4)])
def test_labelled_conversations(race, documents, template, characters, floor):
    """Six messages each, of that many characters. transformers finds the assistant's only by tags."""
    texts = (text[at : at + characters] for text in documents for at in range(0, len(text), characters))
    messages = [
        {"role": role, "content": it} for role, it in zip(["user", "assistant"] * 3000, texts, strict=False)
    ]
    conversations = [messages[at : at + 6] for at in range(0, len(messages) - 5, 6)]
    theirs, masks = (
        AutoTokenizer.from_pretrained(CHAT_MODEL),
        {"return_dict": True, "return_assistant_tokens_mask": True},
    )

    def ours():
        tok = tokenmill.load(CHAT_MODEL)
        return lambda: tok.encode_chat(conversations, chat_template=template)

    def rival():
        return lambda: theirs.apply_chat_template(conversations, chat_template=TAGGED, **masks)

    race(ours, {"apply_chat_template": rival}, floor=floor)
