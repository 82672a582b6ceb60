"""Published files against the reference, in every field and in decoding."""

import json
import random
import re

import pytest
import tokenizers

import tokenmill
from tests.support import data
from tests.support.compare import Panic, assert_same_encoding, assert_streams_to, attempt, plain_reference
from tests.support.texts import awkward
from tests.support.tuning import compat_of

FILES = [
    *data.REGULAR,
    *data.HUB_MODELS,
    *data.shared_files("tokenizers/large"),
    *data.shared_files("tokenizers/wild"),
]
BYTE_LEVEL = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "tokenizers/large/qwen2.json.xz",
    "tokenizers/large/tekken.json.xz",
]
OTHER_FAMILIES = [
    "tokenizers/large/mistral-7b.json.xz",
    "google-bert/bert-base-uncased",
    "FacebookAI/xlm-roberta-base",
]


def without_dropout(source):
    return re.sub(rb'"dropout":\s*0\.\d+', b'"dropout":null', source)


def check(reference, tok, texts, rng):
    ours = compat_of(tok)
    compared = 0
    for text in texts:
        pair = [rng.choice(texts)[:40]] if rng.random() < 0.2 else []
        try:
            ids = assert_same_encoding(reference, ours, text[:600] if pair else text, *pair)
        except Panic:
            continue
        compared += 1
        for skip in (False, True) if ids else ():
            expected = attempt(lambda skip=skip, ids=ids: reference.decode(ids, skip))
            assert tok.decode(ids, skip) == expected
            if "\ufffd" not in expected:
                assert_streams_to(tok, ids, expected, skip)
    assert compared > len(texts) / 2


@pytest.mark.parametrize("name", FILES)
def test_every_field_agrees(name):
    source = without_dropout(data.read(name))
    reference, tok = tokenizers.Tokenizer.from_buffer(source), tokenmill.loads(source, strict=True)
    vocab = reference.get_vocab()
    assert tok.get_vocab() == vocab
    assert len(tok) == reference.get_vocab_size()
    rng = random.Random(name)
    own = rng.sample(sorted(vocab), min(len(vocab), 200))
    own += [token["content"] for token in json.loads(source).get("added_tokens", [])[:50]]
    texts = [awkward(rng, own) for _ in range(data.scaled(100))]
    texts += ["".join(rng.choices(own, k=6)) for _ in range(data.scaled(20))]
    if name not in data.REGULAR:
        texts += [text for corpus in data.CORPORA for text in data.corpus(corpus, data.scaled(2))]
    check(reference, tok, texts, rng)


def test_the_handwritten_file_agrees_with_its_saved_form():
    with pytest.warns(tokenmill.RepairWarning):
        tok = tokenmill.load(data.fixture("inst-handwritten"))
    rng = random.Random(0)
    texts = [awkward(rng, ["[INST]", "[/INST]", "<s>", "</s>", "[inst]"]) for _ in range(300)]
    check(tokenizers.Tokenizer.from_str(tok.to_str()), tok, texts, rng)


@pytest.mark.parametrize(
    ("name", "corpus"),
    [(name, corpus) for name in BYTE_LEVEL + OTHER_FAMILIES for corpus in data.CORPORA]
    + [("protein-bpe", "protein"), ("protein-wordlevel", "protein")],
)
def test_a_corpus_gives_the_same_ids(name, corpus):
    """TOKENMILL_TEST_SCALE=200 takes every document."""
    source = data.read(name)
    reference, tok = plain_reference(source), tokenmill.loads(source)
    documents = data.corpus(corpus, data.scaled(100))
    for start in range(0, len(documents), 500):
        texts = documents[start : start + 500]
        expected = [encoding.ids for encoding in reference.encode_batch_fast(texts)]
        assert tok.encode_batch(texts).to_lists() == expected
    whole = "\n".join(documents[:60])
    expected = reference.encode_batch_fast([whole])[0].ids
    assert tok.encode(whole) == expected
    assert tok.encode_batch([whole], threads=3).ids.tolist() == expected
    reference.enable_truncation(100)
    expected = [encoding.ids for encoding in reference.encode_batch_fast(documents[:100])]
    assert tok.encode_batch(documents[:100], max_length=100).to_lists() == expected
