"""`corpus.train` and the `train` command."""

import gzip
import json
import os
import re
import resource
import signal
import subprocess

import pytest

import tokenmill
from tests.support import data
from tests.support.corpora import COMMAND, contents, json_lines, on_a_terminal, proteins, run, write
from tokenmill import corpus

TEXTS = proteins(200)
FASTA = "".join(f">p{at}\n{text[:60]}\n{text[60:]}\n" for at, text in enumerate(TEXTS)).encode()
OPTIONS = ["--size", 300, "--preset", "sequences"]


@pytest.fixture(scope="module")
def expected():
    return tokenmill.train(TEXTS, 300, preset="sequences")


def test_sequences_get_their_preset_unasked(tmp_path, expected):
    path = write(tmp_path / "a.fasta", FASTA)
    assert corpus.train(path, 300).to_str() == expected.to_str()
    assert corpus.train(path, 300, preset="gpt4").to_str() == tokenmill.train(TEXTS, 300).to_str()
    assert run("train", path, "--size", 300, "--alphabet", "XU", "-o", tmp_path / "out").returncode == 0
    asked = tokenmill.train(TEXTS, 300, preset="sequences", alphabet="XU")
    assert tokenmill.load(tmp_path / "out").get_vocab() == asked.get_vocab() != expected.get_vocab()
    for options in ({"preset": "gpt4"}, {"alphabet": "X"}):
        with pytest.raises(tokenmill.ConfigError, match="takes no preset"):
            corpus.train(path, 5, extend=expected, **options)


def test_every_format(tmp_path, expected):
    pyarrow, parquet = data.need("pyarrow"), data.need("pyarrow.parquet")
    parquet.write_table(pyarrow.table({"text": TEXTS}), tmp_path / "a.parquet")
    for at, text in enumerate(TEXTS):
        write(tmp_path / f"texts/{at}.txt", text)
    for files, reading in [
        (write(tmp_path / "a.jsonl", json_lines(TEXTS)), {}),
        (write(tmp_path / "a.fasta.gz", gzip.compress(FASTA)), {}),
        (write(tmp_path / "a.smi", "\r\n".join(TEXTS)), {"input_format": "lines"}),
        (tmp_path / "a.parquet", {}),
        (tmp_path / "texts", {}),
    ]:
        assert corpus.train(files, 300, preset="sequences", **reading).to_str() == expected.to_str()


def test_from_fasta_to_a_folder(tmp_path, expected):
    done = run(
        "train", write(tmp_path / "a.fasta.gz", gzip.compress(FASTA)), "-o", tmp_path / "a/b", *OPTIONS
    )
    assert (done.returncode, done.stderr) == (0, "")
    expected.save(f"{tmp_path}/expected/")
    assert contents(tmp_path / "a/b") == contents(tmp_path / "expected")
    assert sorted(os.listdir(tmp_path)) == ["a", "a.fasta.gz", "expected"]
    ratio = sum(map(len, TEXTS)) / expected.count(TEXTS, add_special_tokens=False).sum()
    assert re.search(rf"300 tokens\n.*200 documents.*\n *bytes a token +{ratio:.2f}\n", done.stdout)


def test_options_reach_the_trainer(tmp_path):
    options = [
        "--special-token",
        "<a>",
        "--special-token",
        "<b>",
        "--min-frequency",
        9,
        "--max-token-length",
        2,
    ]
    done = run("train", "-", "-o", tmp_path, "--size", 5000, "--json", *options, input=json_lines(TEXTS))
    with pytest.warns(UserWarning, match="fills only") as caught:
        tok = tokenmill.train(TEXTS, 5000, special_tokens=["<a>", "<b>"], min_frequency=9, max_token_length=2)
    assert (tmp_path / "tokenizer.json").read_text() == tok.to_str()
    assert done.stderr == f"tokenmill: warning: {caught[0].message}\n"
    report = json.loads(done.stdout)
    assert (report["vocabulary"], report["fit"]["tokens"]) == (len(tok), tok.count(TEXTS).sum())


def test_like_and_extend(tmp_path, expected):
    path, old = write(tmp_path / "a.jsonl", json_lines(TEXTS)), tmp_path / "old"
    expected.save(f"{old}/")
    run("train", path, "-o", tmp_path / "like", "--size", 350, "--like", old)
    run("train", path, "-o", old, "--size", 50, "--extend", old)
    larger = tokenmill.train(TEXTS, 350, preset="sequences").to_str()
    assert tokenmill.load(tmp_path / "like").to_str() == tokenmill.load(old).to_str() == larger
    assert corpus.train(path, 50, extend=expected).to_str() == larger


def test_a_folder_keeps_its_other_files_but_no_stale_template(tmp_path):
    write(tmp_path / "out/model.safetensors", "weights")
    write(tmp_path / "out/chat_template.jinja", "old")
    command, before = ("train", "-", "-o", tmp_path / "out", *OPTIONS), contents(tmp_path / "out")
    # The corpus is not read first, so its fault does not show.
    assert "--overwrite" in run(*command, input=b"\xff").stderr
    assert contents(tmp_path / "out") == before
    assert run(*command, "--overwrite", input=json_lines(TEXTS)).returncode == 0
    assert sorted(os.listdir(tmp_path / "out")) == [
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    ]


def test_the_fit_of_a_large_corpus_is_from_a_sample(tmp_path):
    path = write(tmp_path / "a.jsonl", json_lines(TEXTS) * 700)
    report = json.loads(run("train", path, "-o", tmp_path / "out", "--json", *OPTIONS).stdout)
    assert report["is_sample"]
    assert 10_000 < report["fit"]["documents"] < 140_000


@pytest.mark.parametrize(
    ("text", "options", "code", "message"),
    [
        (b"", OPTIONS, 1, "corpus is empty"),
        (json_lines(TEXTS) + b"{\n", OPTIONS, 1, "a.jsonl, line 201"),
        (json_lines(TEXTS), ["--size", 9, "--preset", "sequences"], 1, "too small"),
        (json_lines(TEXTS), [*OPTIONS, "--special-token", "x", "--special-token", "x"], 1, "repeated"),
        (json_lines(TEXTS), ["--size", 9, "--extend", data.fixture("protein-wordlevel")], 1, "only a BPE"),
        (json_lines(TEXTS), [*OPTIONS, "--like", "x"], 2, "not allowed with"),
        (json_lines(TEXTS), [*OPTIONS, "--revision", "x"], 2, "--revision"),
        (b"{\n", [*OPTIONS, "-o", "a.jsonl/out"], 1, "a.jsonl/out: Not a directory"),
        (json_lines(TEXTS), [*OPTIONS, "-o", "tokenizer.json"], 2, "-o names a folder"),
    ],
    ids=range(9),
)
def test_a_failure_leaves_nothing(tmp_path, text, options, code, message):
    write(tmp_path / "a.jsonl", text)
    done = run("train", "a.jsonl", "-o", "deep/out", *options, cwd=tmp_path)
    assert (done.returncode, message in done.stderr, os.listdir(tmp_path)) == (code, True, ["a.jsonl"])


def test_a_full_disk_leaves_the_old_files(tmp_path, expected):
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    expected.save(f"{tmp_path}/old/")
    before = contents(tmp_path)
    for name in ("old", "new"):
        done = run(
            "train", "-", "-o", tmp_path / name, "--size", 400, input=json_lines(TEXTS), preexec_fn=cap
        )
        assert (done.returncode, contents(tmp_path), os.listdir(tmp_path)) == (1, before, ["old"])


def test_ctrl_c_leaves_nothing(tmp_path):
    command = [*COMMAND, "train", "-", "-o", tmp_path / "out", "--size", "300"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # More than a pipe holds, so that the command has begun to read.
        process.stdin.write(json_lines(TEXTS) * 20)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert (process.wait(60), process.stderr.read()) == (130, b"tokenmill: interrupted\n")
    assert os.listdir(tmp_path) == []


def test_progress_shows_on_a_terminal(tmp_path):
    path = write(tmp_path / "a.jsonl", json_lines(TEXTS))
    shown = on_a_terminal("train", path, "-o", tmp_path / "out", "--size", "300")
    assert re.search(r"(?s)100%.* kB.*learning from", shown)


def test_an_extended_model_goes_back_to_its_folder_exactly(tmp_path):
    write(tmp_path / "a.model", data.read("tokenizers/other/sentencepiece/bpemb-nl.model.xz"))
    expected = tokenmill.load(tmp_path).extend(TEXTS, 5)
    assert (
        run(
            "train", "-", "-o", tmp_path, "--size", 5, "--extend", tmp_path, input=json_lines(TEXTS)
        ).returncode
        == 0
    )
    texts = [*TEXTS, "a</s>"]
    assert tokenmill.load(tmp_path).encode_batch(texts).to_lists() == expected.encode_batch(texts).to_lists()
