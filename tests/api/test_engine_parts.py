"""Tokenizers share the parts in which they agree, and no proof outlives what it rests on."""

import json

import msgspec
import tokenizers

import tokenmill
from tests.support import data
from tests.support.compare import plain_reference
from tests.support.tuning import is_on, needs
from tokenmill import _core
from tokenmill._config import schema
from tokenmill._engine.plan import Tuning, plan_splitter


def test_adding_tokens_compiles_only_the_splitter():
    tok = tokenmill.load(data.fixture("chatml-bytelevel"))
    before, after = tok._compiled.parts, tok.with_tokens(["<new>"])._compiled.parts
    assert [name for name in before._fields if getattr(before, name) is not getattr(after, name)] == [
        "splitter"
    ]


def test_a_warm_tokenizer_and_its_offspring_each_keep_their_own_results():
    source, text = data.read("openai-community/gpt2"), "the thesis of the theory " * 3000
    tok, reference = tokenmill.loads(source), plain_reference(source)
    before = tok.encode(text)
    assert before == reference.encode(text).ids
    reference.add_tokens(["sis of t"])
    assert tok.with_tokens(["sis of t"]).encode_batch([text], threads=4).to_lists() == [
        reference.encode(text).ids
    ]
    assert tok.encode(text) == before


def test_a_proof_that_spans_two_parts_is_checked_again():
    needs("parts", "scanner", "lanes", "windows")
    tok = tokenmill.load(data.fixture("chatml-bytelevel"))
    assert is_on(tok, "parts")
    assert "cut inside long runs" in tok.with_tokens([" ", "\n"]).explain()
    assert not is_on(tok.with_tokens([" ", "\n", "zz"]), "parts")


def test_other_steps_get_other_tables():
    source = data.read("openai-community/gpt2")
    reference = plain_reference(source)
    reference.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    compiled = tokenmill.loads(source)._compiled.changed(pre_tokenizer=schema.Whitespace())
    assert _core.Front(compiled.engine).encode("It's 12 o'clock") == reference.encode("It's 12 o'clock").ids


def test_a_splitter_runs_with_no_model():
    plan = plan_splitter([], None, schema.BertPreTokenizer())
    splitter = _core.Splitter(json.dumps(plan).encode(), None, msgspec.json.encode(Tuning()))
    expected = tokenizers.pre_tokenizers.BertPreTokenizer().pre_tokenize_str("Hi, you there!")
    assert [(word, (start, end)) for word, start, end in splitter.words("Hi, you there!")] == expected
