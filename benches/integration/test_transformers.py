"""Code that is written for transformers and datasets, before and after changing one line."""

import datasets
import pytest
from transformers import AutoTokenizer

import tokenmill
from tests.support import data

MODELS = ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small"]
CALL = {"padding": True, "truncation": True, "max_length": 512, "return_tensors": "np"}

each_model = pytest.mark.parametrize("model", MODELS)


def _plain(model):
    return AutoTokenizer.from_pretrained(model)


def _accelerated(model):
    return tokenmill.accelerate(_plain(model))


def _adopted(model):
    return tokenmill.load(_plain(model))


@pytest.mark.parametrize("ours", [_accelerated, _adopted], ids=["accelerate", "load"])
@each_model
def test_batches_of_64(race, documents, model, ours):
    batches = [documents[start : start + 64] for start in range(0, len(documents), 64)]

    def calling(make):
        def prepare():
            tokenizer = make(model)

            def run():
                for batch in batches:
                    tokenizer(batch, **CALL)

            return run

        return prepare

    race(calling(ours), {"AutoTokenizer": calling(_plain)}, floor=15, size=_size(documents))


def _with_transformers(make):
    def function(model):
        tokenizer = make(model)
        return lambda batch: tokenizer(batch["text"], verbose=False)

    return function


@pytest.mark.parametrize(
    ("ours", "floor"),
    [(_with_transformers(_accelerated), 1.5), (lambda model: _adopted(model).mapper("text"), 10)],
    ids=["accelerate", "mapper"],
)
@each_model
def test_datasets_map(race, documents, model, ours, floor):
    datasets.disable_progress_bars()
    # In memory, so that no round finds another's cache.
    data = datasets.Dataset.from_dict({"text": documents})

    def mapping(make):
        def prepare():
            function = make(model)
            return lambda: data.map(function, batched=True)

        return prepare

    race(
        mapping(ours),
        {"AutoTokenizer": mapping(_with_transformers(_plain))},
        floor=floor,
        size=_size(documents),
    )


def _size(documents):
    return sum(len(text.encode()) for text in documents)


def test_following_an_added_token(race):
    # A shorter text would be left to the original.
    model, text = "FacebookAI/xlm-roberta-base", "a <new> token " * 200

    def follow():
        tokenizer = _accelerated(model)
        tokenizer(text)
        tokenizer.add_tokens(["<new>"])
        return lambda: tokenizer(text)

    path = data.hub_file(model)
    race(follow, {"load": lambda: lambda: tokenmill.load(path).encode(text)}, floor=20)
