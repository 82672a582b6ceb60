"""The command line is regular: shared flags, JSON for every report, and a keyword for every flag."""

import argparse
import inspect
import json

import msgspec
import pytest

import tokenmill
from tests.support.corpora import json_lines, reference, run, write
from tests.support.data import fixture, read
from tokenmill import corpus
from tokenmill._cli._arguments import _COMMANDS
from tokenmill.corpus._read.inputs import ReadingKeywords

TOK = fixture("protein-wordlevel")
# In Python these are a result, another call, or have the name that `Tokenizer` gave them.
OTHERWISE = {"help": None, "json": None, "text": None, "others": "tokenizers", "size": "vocab_size"}
OTHERWISE |= {"keep_special_tokens": "skip_special_tokens", "output": None}
# These are arguments of `save`.
OTHERWISE |= {"overwrite": None, "approximate": None}


def actions_of(command):
    _COMMANDS[command][0](parser := argparse.ArgumentParser())
    return parser._actions


@pytest.mark.parametrize("command", _COMMANDS)
def test_flags_are_shared_and_have_keywords(command):
    flags = {flag for action in actions_of(command) for flag in action.option_strings}
    encoding = {"--no-special-tokens", "--split-special-tokens", "--match-special-tokens", "--seed"}
    assert "--json" in flags
    assert (encoding <= flags) == (command not in ("convert", "decode", "repair", "train"))
    if command not in ("convert", "show", "repair"):
        keywords = {
            None,
            *inspect.signature(getattr(corpus, command)).parameters,
            *ReadingKeywords.__annotations__,
        }
        assert {OTHERWISE.get(it.dest, it.dest) for it in actions_of(command)} | {"revision"} <= keywords


def test_json_has_what_python_gives(tmp_path):
    def printed(*arguments):
        return json.loads(run(*arguments, cwd=tmp_path).stdout)

    path, ids = (
        write(tmp_path / "-a.jsonl", json_lines(["MKV"])),
        reference("protein-wordlevel").encode("MKV").ids,
    )
    assert printed("count", TOK, path, "--json") == msgspec.to_builtins(corpus.count(TOK, path))
    assert printed("count", TOK, "--json", "--", path.name)[0]["tokens"] == len(ids)
    assert printed("count", TOK, "--json", "--text", "MKV", "--no-special-tokens")[0]["tokens"] == 3
    assert [id for it in printed("show", TOK, "--json", "--", "MKV") for id in it["ids"]] == ids
    assert printed("repair", TOK, "-o", "b.json", "--json") == {"output": "b.json", "repairs": []}
    manifest = printed(
        "shard", TOK, path, "-o", "out", "--format", "megatron", "--no-special-tokens", "--json"
    )
    assert manifest == json.loads((tmp_path / "out/manifest.json").read_text())
    assert corpus.open_shards(tmp_path / "out")[0]["input_ids"].tolist() == ids[1:-1]


def test_pages_from_python(tmp_path):
    path = write(tmp_path / "a.jsonl", json_lines(["MKV"]))
    run("inspect", TOK, path, "--html", tmp_path / "a.html")
    corpus.inspect(TOK, path, html=tmp_path / "b.html")
    assert (tmp_path / "a.html").read_text() == (tmp_path / "b.html").read_text()


def test_a_seed_decides_dropout(tmp_path):
    file = {"model": {"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": ["a a"], "dropout": 0.9}}
    tok, path = tokenmill.loads(json.dumps(file)), write(tmp_path / "a.txt", "a" * 200)
    first, again, other = (next(corpus.encode(tok, path, seed=seed)).to_lists() for seed in (1, 1, 2))
    assert first == again != other
    assert corpus.count(tok, path, seed=1)[0].tokens == len(first[0])


@pytest.mark.parametrize("command", ["convert", "repair"])
def test_no_other_format_is_overwritten_with_json(tmp_path, command):
    path = write(tmp_path / "model.gguf", TOK.read_bytes() + b" ")
    done = run(command, path, "-o", path)
    assert (done.returncode, "only a tokenizer.json" in done.stderr) == (2, True)
    assert path.read_bytes() == TOK.read_bytes() + b" "


@pytest.mark.parametrize("flags", [[], ["--match-special-tokens"]])
def test_an_error_where_special_tokens_cannot_match(tmp_path, flags):
    path = write(tmp_path / "a.model", read("tokenizers/other/sentencepiece/bpemb-nl.model.xz"))
    for source in (["--text", "a</s>"], ["-"]):
        done = run("encode", path, *source, *flags, input="a</s>")
        assert ("stay text all the same" in done.stderr) == bool(flags) == done.returncode
