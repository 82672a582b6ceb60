"""Sequences, sentences and prose without spaces, which take other paths than words that repeat."""

import json
import random

import pytest
import sentencepiece
import tokenizers

import tokenmill
from tests.support import data
from tests.support.pipelines import WORD_PATTERNS, split_on
from tests.support.texts import awkward
from tests.support.tuning import is_on, needs

LARGE = "tokenizers/large/{}.json.xz"


def agree(file, texts, threads=2):
    tok, reference = tokenmill.loads(file), tokenizers.Tokenizer.from_str(file)
    expected = reference.encode_batch(texts)
    ids = [row.ids for row in expected]
    # With an empty cache and with a warm one.
    for count in (1, threads):
        assert tok.encode_batch(texts, threads=count).to_lists() == ids
    for text, row in zip(texts[:20], expected, strict=False):
        found = tok([text], return_offsets_mapping=True, return_word_ids=True)
        assert list(map(tuple, found["offset_mapping"][0].tolist())) == row.offsets
        assert found["word_ids"][0].tolist() == [-1 if it is None else it for it in row.word_ids]
    offsets = tok.encode_batch(texts, return_offsets=True, threads=threads).offsets
    assert list(map(tuple, offsets.tolist())) == [span for row in expected for span in row.offsets]
    assert tok.encode_batch(texts, max_length=500).to_lists() == [row[:500] for row in ids]
    return tok


@pytest.mark.parametrize(
    ("name", "corpus", "count", "accelerator"),
    [
        ("dna-4k", "genome", 2, "windows"),
        ("protein-8k", "protein", 300, "windows"),
        ("superword", "english", 60, "superwords"),
        ("superword", "multilingual", 20, "superwords"),
        *((name, "japanese", 30, "prose") for name in ["qwen2", "tekken", "mistral-7b"]),
    ],
)
def test_real_text(name, corpus, count, accelerator):
    needs(accelerator, "lanes", "fragments", "scanner", "windows")
    assert is_on(agree(data.read(LARGE.format(name)).decode(), data.corpus(corpus, count)), accelerator)


@pytest.mark.parametrize("normalizer", [None, {"type": "Lowercase"}])
def test_a_chromosome_with_gaps_and_repeats(normalizer):
    first, *rest = data.corpus("genome", 4)
    text = "".join([first, "N" * 3001, first[:5000].lower(), "A" * 9001, "AT" * 3001, *rest])
    file = json.loads(data.read(LARGE.format("dna-4k"))) | {"normalizer": normalizer}
    if normalizer:
        model = file["model"]
        model["merges"] = [[part.lower() for part in pair] for pair in model["merges"]]
        model["vocab"] = {(it.lower() if it[1:] else it): id for it, id in model["vocab"].items()}
    agree(json.dumps(file), [text], threads=7)


def test_a_fragment_that_is_a_token_is_not_a_whole_word():
    needs("prose", "lanes", "fragments", "scanner")
    vocab = {token: id for id, token in enumerate(["<unk>", " ", "中", "文", "的", "中文", "的的"])}
    model = {
        "type": "BPE",
        "vocab": vocab,
        "merges": [["的", "的"]],
        "unk_token": "<unk>",
        "ignore_merges": True,
    }
    file = json.dumps({"model": model, "pre_tokenizer": split_on(WORD_PATTERNS["llama3"])})
    texts = ["中文", "的中文的中文", "中文,的的中文,中文"]
    for order in (texts, texts[::-1]):
        assert is_on(agree(file, order), "prose")


@pytest.mark.parametrize("name", ["t5", "xlmr", "albert"])
def test_unigram_over_whole_texts(name):
    needs("sums", "char_map")
    model, rng = data.read(f"tokenizers/other/sentencepiece/{name}.model.xz"), random.Random(0)
    texts = [text for corpus in ["japanese", "english", "code"] for text in data.corpus(corpus, 15)]
    texts += [
        " ".join(texts),
        *(awkward(rng, ["▁", "  ", "<unk>", "-------", "か\u3099"]) for _ in range(200)),
    ]
    tok = tokenmill.loads(model)
    assert tok.encode_batch(texts).to_lists() == sentencepiece.SentencePieceProcessor(
        model_proto=model
    ).encode(texts)
    assert is_on(tok, "sums")
    assert is_on(tok, "char_map")
    assert is_on(agree(tok.to_str(approximate=True), texts), "sums")
