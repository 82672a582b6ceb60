"""A GGUF file's speed, beside that of the tokenizer.json that the same model has."""

import functools
import warnings

import pytest

import tokenmill
from tests.support import data

# Without a published one, the file's own nearest tokenizer.json stands in.
PUBLISHED = {"gpt-2": "openai-community/gpt2"}


@pytest.mark.parametrize("name", ["gpt-2", "mpt", "llama-spm"])
def test_gguf(race, documents, tmp_path, name):
    (path := tmp_path / "model.gguf").write_bytes(data.read(f"tokenizers/other/gguf/{name}.gguf.xz"))
    with warnings.catch_warnings(action="ignore"):
        plain = (
            data.read(PUBLISHED[name]) if name in PUBLISHED else tokenmill.load(path).to_str(approximate=True)
        )

    def prepare(load, source):
        tokenizer = load(source)
        return lambda: tokenizer.encode_batch(documents, threads=1)

    race(
        functools.partial(prepare, tokenmill.load, path),
        {"tokenizer.json": functools.partial(prepare, tokenmill.loads, plain)},
        floor=0.4,
        size=sum(len(text.encode()) for text in documents),
    )
