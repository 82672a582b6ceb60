"""An accelerated tiktoken encoding beside the original: the same calls on one thread, lists included."""

import pytest

import tokenmill
from tests.support.ranks import published

CALLS = {
    "encode_ordinary": lambda encoding, texts: list(map(encoding.encode_ordinary, texts)),
    "encode": lambda encoding, texts: list(map(encoding.encode, texts)),
    "encode_batch": lambda encoding, texts: encoding.encode_batch(texts, num_threads=1),
}


@pytest.mark.parametrize(
    ("name", "call"), [*(("cl100k_base", call) for call in CALLS), ("o200k_base", "encode_ordinary")]
)
def test_tiktoken(race, documents, name, call):
    original = published(name)

    def ours():
        twin = tokenmill.accelerate(original)
        return lambda: CALLS[call](twin, documents)

    size = sum(len(text.encode()) for text in documents)
    race(ours, {"tiktoken": lambda: lambda: CALLS[call](original, documents)}, floor=4, size=size)
