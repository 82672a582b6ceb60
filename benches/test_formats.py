"""SentencePiece and tiktoken files on one thread, beside their own libraries."""

import base64
import json

import pytest
import sentencepiece
import tiktoken

import tokenmill
from tests.support import data

FOLDER = "tokenizers/other"


def run(race, documents, file, name, encode, floor):
    def ours():
        tok = tokenmill.loads(file)
        return lambda: tok.encode_batch(documents, threads=1)

    size = sum(len(text.encode()) for text in documents)
    race(ours, {name: lambda: lambda: list(map(encode, documents))}, floor=floor, size=size)


@pytest.mark.parametrize(
    ("name", "floor"), [("mistral-v1", 18), ("bpemb-nl", 2.5), ("t5", 1.7), ("albert", 1.5)]
)
def test_sentence_piece(race, documents, name, floor):
    file = data.read(f"{FOLDER}/sentencepiece/{name}.model.xz")
    oracle = sentencepiece.SentencePieceProcessor(model_proto=file)
    run(race, documents, file, "sentencepiece", oracle.encode, floor)


@pytest.mark.parametrize("name", ["t5", "xlmr"])
@pytest.mark.parametrize(("corpus", "floor"), [("english", 2.5), ("japanese", 1)])
def test_unigram_on_prose(race, name, corpus, floor):
    file = data.read(f"{FOLDER}/sentencepiece/{name}.model.xz")
    oracle = sentencepiece.SentencePieceProcessor(model_proto=file)
    run(race, data.corpus(corpus, data.scaled(5000)), file, "sentencepiece", oracle.encode, floor)


def test_ranks(race, documents):
    stated = json.loads(data.read(f"{FOLDER}/tiktoken/encodings.json"))["cl100k_base"]
    file = data.read(f"{FOLDER}/tiktoken/{stated['file']}.xz")
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, file.splitlines())}
    oracle = tiktoken.Encoding("", pat_str=stated["pattern"], mergeable_ranks=ranks, special_tokens={})
    run(race, documents, file, "tiktoken", oracle.encode_ordinary, floor=10)
