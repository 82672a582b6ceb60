"""Wherever in a call memory runs out, that is a MemoryError, and the tokenizer still works."""

import pytest

from tests.support import child

SETUP = """
import pickle, pyarrow
from tokenmill import compat
load = lambda name: tokenmill.load(data.fixture(name))
protein, bytewise = load("protein-bpe").with_tokens(["x" * 128]), load("chatml-bytelevel")
words, n = load("abc-template"), 1_000_000
def variant(**sections):
    return tokenmill.loads(json.dumps(json.loads(protein.to_str()) | sections))
"""
SWEEP = """
soft, hard = resource.getrlimit(resource.RLIMIT_AS)
refused = 0
for megabytes in (1, 8, 20, 45, 70, 110):
    with open("/proc/self/statm") as statm:
        used = int(statm.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), hard))
    try:
        call()
    except MemoryError:
        refused += 1
    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
assert refused and protein.decode(protein.encode("MKV")) == "MKV"
"""
CTC = "{'type': 'CTC', 'pad_token': '_', 'word_delimiter_token': '|', 'cleanup': True}"
# What is made before the cap is set, and the call.
CALLS = {
    "many texts": ("[''] * 2 * n", "protein.encode_batch(x)"),
    "on threads": ("['MK'] * n", "protein.encode_batch(x, threads=2, return_offsets=True)"),
    "an iterator": ("None", "protein.count('' for _ in range(2 * n))"),
    "pairs": ("['A'] * n", "words(x, x)"),
    "words": ("[['A', 'B']] * n", "words(x, is_split_into_words=True)"),
    "arrow": ("pyarrow.array(['A'] * 2 * n)", "words.encode_batch(x)"),
    "a list of ids": ("'MKV' * 3 * n", "protein.encode(x)"),
    "lists": ("tokenmill.Rows(numpy.arange(3 * n, dtype='u4'), numpy.arange(4) * n)", "x.to_lists()"),
    "tokens": ("'hi é ' * n", "bytewise.tokenize(x)"),
    "unknowns": ("'é' * 3 * n", "protein.encode_batch([x], return_offsets=True)"),
    "normalizing": ("variant(normalizer={'type': 'NFKD'}), 'ﷺ' * n", "x[0].count(x[1])"),
    "long tokens": ("numpy.full(n, len(protein) - 1, 'u4')", "protein.decode(x)"),
    "many rows": ("[[9] * 30] * n", "protein.decode_batch(x)"),
    "no table": (f"variant(decoder={CTC}), [8, 9] * n", "x[0].decode(x[1])"),
    "the drop-in": ("compat.Tokenizer.from_str(words.to_str())", "x.encode('A ' * n).offsets"),
    "loading": (
        "json.dumps({'model': {'type': 'Unigram', 'vocab': [[f'{i}', -1] for i in range(n // 2)]}})",
        "tokenmill.loads(x).get_vocab()",
    ),
    "saving": (
        "variant(model={'type': 'BPE', 'vocab': {f'{i:900}': i for i in range(n // 20)}, 'merges': []})",
        "(pickle.dumps(x), x.to_str())",
    ),
    "pickling a template": (
        "tokenmill.load(protein, chat_template='x' * 30 * n)",
        "pickle.dumps(x)",
    ),
    "a decoder": ("compat.decoders.Replace('a', 'x' * 30 * n)", "x.decode(['b'])"),
    "a normalizer": ("compat.normalizers.Prepend('x' * 30 * n)", "x.normalize_str('')"),
    "a trainer": ("compat.trainers.BpeTrainer(special_tokens=['x' * 30 * n])", "pickle.dumps(x)"),
    "adding": ("[f'<{i}>' for i in range(n // 10)]", "protein.with_tokens(x)"),
}


@pytest.mark.parametrize("name", CALLS)
def test_running_out_of_memory_raises(name):
    argument, call = CALLS[name]
    child.run(f"{SETUP}x = {argument}\ncall = lambda: {call}\n{SWEEP}", seconds=30)
