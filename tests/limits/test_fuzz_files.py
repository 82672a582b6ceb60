"""Damaged tokenizer.json files: only our own errors may come out. TOKENMILL_TEST_SCALE makes it longer."""

import contextlib
import json
import pickle
import random
import warnings

import pytest

import tokenmill
from tests.support import data
from tests.support.pipelines import Generator
from tests.support.texts import awkward
from tokenmill import compat

FILES = [
    path.read_bytes()
    for path in sorted(data.FIXTURES.glob("*.json")) + sorted(data.FIXTURES.glob("format2/*"))
]
ODD_VALUES = [
    None, True, False, 0, -1, 1, 0.5, 2**31, 2**32, 2**63, 2**64, 10**30, 1e300, "", " ", "A", "B", "\0",
    "\ud800", "é" * 300, "(", "2.0", "Sequence", "BPE", "Unigram", "ByteLevel", "TemplateProcessing", [],
    [[]], [None], ["a", "b"], {}, {"type": {}},
]  # fmt: skip


def slots(node):
    """Every place in a file, but few of a large table."""
    keys = list(node) if isinstance(node, dict) else range(len(node))
    for key in keys if len(keys) < 16 else keys[:3]:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def damage_structure(file, rng):
    for _ in range(rng.randint(1, 3)):
        places = list(slots(file))
        (node, key), (donor, donor_key) = rng.choices(places, k=2)
        if rng.random() < 0.25 and len(places) > 50:
            del node[key]
        else:
            node[key] = json.loads(json.dumps(rng.choice([donor[donor_key], *rng.sample(ODD_VALUES, 2)])))
    return json.dumps(file).encode()


def damage_bytes(source, rng):
    start, other = rng.randrange(len(source)), rng.randrange(len(source))
    inserted = rng.choice([b"", rng.randbytes(2), source[other : other + 30], b"\\ud800", b"\xef\xbb\xbf"])
    return source[:start] + inserted + source[start + rng.choice([0, 1, 20, len(source)]) :]


def exercise(tok, source, rng):
    texts = [awkward(rng, ["A B", "<s>", "MKV"], 8) for _ in range(3)]
    assert tok.explain()
    assert pickle.loads(pickle.dumps(tok)).get_vocab() == tok.get_vocab()
    assert all(tok.diagnostics)
    tokenmill.loads(tok.to_str(), strict=True)
    with contextlib.suppress(tokenmill.EncodeError):
        rows = tok.encode_batch(texts, texts, return_offsets=True, split_special_tokens=True)
        stream = tok.stream(rows[0])
        assert len([*tok.decode_batch(rows), *map(stream.step, rows[1]), stream.flush()]) > 3
    # A valid file may ask for gigabytes of padding.
    padding = tok._compiled.config.padding
    if not padding or max(padding.length or 0, padding.pad_to_multiple_of or 0) < 10**6:
        tok(texts, return_overflowing_tokens=True, return_word_ids=True)
        pickle.dumps(compat.Tokenizer.from_buffer(source).encode(texts[0][:20], texts[1][:20]))


@pytest.mark.parametrize("block", range(data.scaled(10)))
def test_damaged_files(block):
    loaded = 0
    for seed in range(block * 200, (block + 1) * 200):
        rng = random.Random(seed)
        source = rng.choice(FILES) if rng.random() < 0.5 else json.dumps(Generator(rng).file()).encode()
        source = (
            damage_bytes(source, rng) if rng.random() < 0.2 else damage_structure(json.loads(source), rng)
        )
        try:
            loaded += check(source, rng)
        except BaseException as error:
            error.add_note(f"with seed {seed}")
            raise
    assert 10 < loaded < 190


def check(source, rng):
    """Tells whether the file loads."""
    with warnings.catch_warnings(action="ignore", category=tokenmill.RepairWarning):
        try:
            tok = tokenmill.loads(source)
        except tokenmill.ConfigError:
            return False
        with contextlib.suppress(tokenmill.EncodeError):
            exercise(tok, source, rng)
    return True
