"""Files that the reference refuses: repaired so that it runs them to our ids, or refused with the cause."""

import copy
import json
import random
import warnings

import pytest
import tokenizers

import tokenmill
from tests.support import data
from tests.support.compare import Panic, attempt, plain_reference
from tests.support.pipelines import Generator
from tests.support.texts import awkward

REFUSED = {
    "IsmaelMousa+bart-arabic-pytorch-scratch+1.json": "it is empty",
    "IsmaelMousa+bart-arabic-pytorch-scratch+2.json": "Git LFS pointer",
    "drgoulet+Codon-optimization+1.json": "Keras",
    "huggingface+swift-transformers+1.json": r"merges\[0\].*'off' is not in the vocabulary",
    "meta-pytorch+tokenizers+1.json": r"merges\[0\].*'He' is not in the vocabulary",
    "meta-pytorch+tokenizers+2.json": r"merges\[0\].*'He' is not in the vocabulary",
    "salvanight+rust-prime+1.json": r"(?s)version.*missing required field `vocab`",
}


def assert_saved_form_agrees(tok, texts):
    reference = plain_reference(tok.to_str())
    for text in texts:
        try:
            expected = attempt(lambda text=text: reference.encode(text).ids)
        except Panic:
            continue
        assert attempt(lambda text=text: tok.encode(text)) == expected


def repaired(file):
    with pytest.warns(tokenmill.RepairWarning) as caught:
        tok = tokenmill.loads(file if isinstance(file, bytes) else json.dumps(file))
    repairs = [diagnostic for diagnostic in tok.diagnostics if diagnostic.kind == "repair"]
    assert len(caught) == 1
    assert repairs
    assert all(repair in str(caught[0].message) for repair in repairs)
    return tok


@pytest.mark.parametrize("name", data.shared_files("tokenizers/irregular"))
def test_irregular_file(name):
    source = data.read(name)
    if cause := REFUSED.get(name.rpartition("/")[2]):
        with pytest.raises(tokenmill.ConfigError, match=cause):
            tokenmill.loads(source)
        return
    tok, rng = repaired(source), random.Random(name)
    assert_saved_form_agrees(tok, [awkward(rng, sorted(tok.get_vocab())[:300]) for _ in range(100)])
    with pytest.raises(tokenmill.ConfigError, match="strict=True"):
        tokenmill.loads(source, strict=True)


def test_the_handwritten_dialect():
    tok = repaired(data.read("inst-handwritten"))
    assert tok.encode("Hi [INST]a b[/INST]") == [1, 7, 78, 79, 7, 3, 71, 7, 72, 4, 2]
    assert tok.decode([1, 7, 78, 79, 7, 3, 71, 7, 72, 4, 2]) == " hi [INST]a b[/INST]"
    assert tok.encode("") == [1, 7, 2]
    assert tok.encode("a", "b") == [71, 72]


def keys(node, path=()):
    """The path of every key in a file, outside the model's tables."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(key, str):
            yield (*path, key)
        if isinstance(value, dict | list) and key not in ("vocab", "merges"):
            yield from keys(value, (*path, key))


@pytest.mark.parametrize("seed", range(data.scaled(25)))
def test_a_missing_key_is_repaired_only_if_the_reference_refuses_it(seed):
    generator = Generator(random.Random(seed))
    file = generator.file()
    file["added_tokens"] = [token | {"normalized": False} for token in file["added_tokens"]]
    texts = [generator.text() for _ in range(5)]
    for *parents, key in keys(file):
        node = mutant = copy.deepcopy(file)
        for parent in parents:
            node = node[parent]
        del node[key]
        source = json.dumps(mutant)
        try:
            reference = attempt(lambda source=source: plain_reference(source))
        except Panic:
            reference = None
        if reference is not None:
            tok = tokenmill.loads(source, strict=True)
            assert json.loads(plain_reference(tok.to_str()).to_str()) == json.loads(reference.to_str())
            continue
        with pytest.raises(tokenmill.ConfigError):
            tokenmill.loads(source, strict=True)
        try:
            with warnings.catch_warnings(action="ignore"):
                tok = tokenmill.loads(source)
        except tokenmill.ConfigError:
            continue
        assert_saved_form_agrees(tok, texts)


def bpe(vocab, merges):
    return {
        "model": {"type": "BPE", "vocab": {token: id for id, token in enumerate(vocab)}, "merges": merges}
    }


@pytest.mark.parametrize(
    ("file", "same_as"),
    [
        (bpe("ab", None), bpe("ab", [])),
        (bpe("ab", {}), bpe("ab", [])),
        (
            bpe(["a", " ", "b", "a ", "a b"], ["a  ", "a  b"]),
            bpe(["a", " ", "b", "a ", "a b"], [["a", " "], ["a ", "b"]]),
        ),
        (bpe(["a", "b", "ab", "aa"], ["a b", ["a", "a"]]), bpe(["a", "b", "ab", "aa"], ["a b", "a a"])),
        (
            {"model": {"vocab": {"a": 0, "<unk>": 1}}},
            {"model": {"vocab": {"a": 0, "<unk>": 1}, "unk_token": "<unk>"}},
        ),
        (
            bpe("ab", []) | {"normalizer": {"type": "Precompiled", "precompiled_charsmap": None}},
            bpe("ab", []),
        ),
        (
            bpe("ab▁", [])
            | {"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "add_prefix_space": False}},
            bpe("ab▁", [])
            | {"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never"}},
        ),
        (
            bpe("abĠ", []) | {"pre_tokenizer": {"type": "ByteLevel"}},
            bpe("abĠ", [])
            | {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}},
        ),
    ],
)
def test_repair(file, same_as):
    texts = ["a", "a b", "aa ab", "b a "]
    tok, reference = repaired(file), plain_reference(json.dumps(same_as))
    assert [tok.encode(text) for text in texts] == [reference.encode(text).ids for text in texts]
    assert_saved_form_agrees(tok, texts)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b" \n", "it is empty"),
        (b"<!DOCTYPE html>\n<html><style>\n{}", "HTML page"),
        (data.read("abc-template")[:900], "cut off after 900 bytes"),
        (data.read("abc-template").decode().encode("utf-16"), "not UTF-8 at byte 0"),
        (b'{"model": {"type": "BPE", "merges": [], "vocab": {"\xe9": 0}}}', "not UTF-8 at byte 51"),
        (data.read("abc-template").decode().encode("utf-16-le"), "UTF-16"),
        (b'{\n"model": {},\n}', "line 3, column 1"),
        (b'{"tokenizer_class": "GPT2Tokenizer"}', r"tokenizer_config\.json"),
        (b'{"a": 0, "model": 1}', r"bare vocab\.json"),
        (b'{"class_name": "Tokenizer", "config": {}}', "Keras"),
        (b"[1]", r"not a tokenizer\.json"),
        (bpe(["a", "a b", "b c", "c"], ["a b c"]), r"merges\[0\].*2 ways"),
        (bpe("ab", ["a b", "x a"]), r"(?s)merges\[0\].*'ab' is not.*merges\[1\].*'x' is not"),
        (
            bpe("ab", ["a b"]) | {"normalizer": {"type": "Novel"}, "padding": 3},
            r"(?s)padding.*normalizer.*Novel.*merges",
        ),
        ({"model": {"type": "BPE", "vocab": {"a": -1}, "merges": []}}, r"model\.vocab.*>= 0"),
        (
            bpe("a", []) | {"normalizer": {"type": "Replace", "pattern": {"Regex": "("}, "content": ""}},
            r'normalizer: the pattern "\(" is invalid',
        ),
        (
            bpe("ab", ["a b"])
            | {"normalizer": {"type": "Sequence", "normalizers": [{"type": "One"}, {"type": "Two"}]}}
            | {"decoder": {"type": "Replace", "pattern": {"Regex": "("}, "content": ""}},
            r"(?s)normalizers\[0\].*One.*normalizers\[1\].*Two.*decoder: the pattern.*merges",
        ),
    ],
)
def test_refusal_names_the_file_and_every_cause(source, cause, tmp_path):
    path = tmp_path / "odd.json"
    path.write_bytes(source if isinstance(source, bytes) else json.dumps(source).encode())
    with pytest.raises(tokenmill.ConfigError, match=cause) as raised:
        tokenmill.load(path)
    assert str(raised.value).startswith(str(path))


@pytest.mark.parametrize("name", data.REGULAR)
def test_format_2_gives_the_results_of_the_original(name):
    tok = tokenmill.load(data.FIXTURES / "format2" / f"{name}.json", strict=True)
    original, rng = tokenizers.Tokenizer.from_buffer(data.read(name)), random.Random(name)
    texts = [awkward(rng, sorted(original.get_vocab())) for _ in range(300)]
    pairs = list(zip(texts, reversed(texts), strict=True))
    for rows, inputs in ((tok.encode_batch(texts), texts), (tok.encode_batch(texts, texts[::-1]), pairs)):
        expected = [original.encode(*([row] if isinstance(row, str) else row)).ids for row in inputs]
        assert rows.to_lists() == expected
        assert tok.decode_batch(rows) == original.decode_batch(expected)
    assert_saved_form_agrees(tok, texts)
