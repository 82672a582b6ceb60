"""The drop-in: a batch beside the reference, and one line beside the native call."""

import pytest
import tokenizers

import tokenmill
from tests.support import data
from tokenmill import compat

pytestmark = pytest.mark.parametrize("model", ["openai-community/gpt2", "google-bert/bert-base-uncased"])


def size(texts):
    return sum(len(text.encode()) for text in texts)


def test_drop_in_batch(race, documents, model):
    def contender(library):
        def prepare():
            tok = library.Tokenizer.from_file(str(data.hub_file(model)))

            def run():
                for encoding in tok.encode_batch(documents):
                    _ = encoding.ids, encoding.attention_mask, encoding.type_ids

            return run

        return prepare

    race(contender(compat), {"tokenizers": contender(tokenizers)}, floor=10, size=size(documents))


def test_drop_in_line(race, documents, model):
    lines = [line[:200] for text in documents for line in text.splitlines() if len(line) >= 20][:30_000]
    path = str(data.hub_file(model))

    def drop_in(library):
        def prepare():
            encode = library.Tokenizer.from_file(path).encode
            return lambda: sum(encode(line).ids is None for line in lines)

        return prepare

    def native():
        encode = tokenmill.load(path).encode
        return lambda: sum(encode(line) is None for line in lines)

    rivals = {"native": native, "tokenizers": drop_in(tokenizers)}
    race(drop_in(compat), rivals, floor=0.3, size=size(lines))
