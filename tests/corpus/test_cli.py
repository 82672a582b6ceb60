"""The commands, run as processes."""

import gzip
import json
import os
import re
import shlex
import signal
import subprocess
import sys

import pytest
import tokenizers

import tokenmill
from tests.support import data
from tests.support.corpora import (
    COMMAND,
    GPT2,
    flat,
    json_lines,
    on_a_terminal,
    proteins,
    reference,
    reference_ids,
    run,
    write,
)

COMMANDS = ["encode", "decode", "count", "show", "inspect", "repair", "shard"]
PROTEIN = data.fixture("protein-bpe")
ABC = data.fixture("abc-template")
TEXTS = ["MKV", "LA<eos>", "WW"]


def rows_of(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_that_works_and_flags_that_are_documented(tmp_path, command):
    help = run(command, "--help").stdout
    write(tmp_path / "tokenizer.json", PROTEIN.read_bytes())
    write(tmp_path / "ids.jsonl", "[8]")
    write(tmp_path / "corpus.jsonl", json_lines(TEXTS))
    write(tmp_path / "data/a.jsonl.gz", gzip.compress(json_lines(TEXTS)))
    program, *example = shlex.split(help.partition("example:")[2])
    assert (program, example[0]) == ("tokenmill", command)
    assert run(*example, cwd=tmp_path).returncode == 0
    docs = "".join((data.ROOT / "docs" / page).read_text() for page in ("cli.md", "shards.md"))
    assert f"tokenmill {command} " in docs
    assert [flag for flag in re.findall(r"(?<= )--[a-z-]+[a-z]\b", help) if flag not in docs] == []


@pytest.mark.parametrize(
    "input",
    ["\n".join(TEXTS), json_lines(TEXTS), gzip.compress(json_lines(TEXTS))],
    ids=["lines", "json", "gzip"],
)
def test_encode_reads_standard_input(input):
    assert rows_of(run("encode", PROTEIN, input=input)) == reference_ids("protein-bpe", TEXTS)


def test_fasta_on_standard_input_must_be_named():
    for above in ("", "\n", ";comment\n\n"):
        assert "--input-format fasta" in run("encode", PROTEIN, input=f"{above}>a\nMKV").stderr
    done = run("encode", PROTEIN, "--input-format", "fasta", input=">a\nMKV")
    assert rows_of(done) == reference_ids("protein-bpe", ["MKV"])


def test_two_dashes_are_a_text():
    assert rows_of(run("encode", PROTEIN, "--text=--")) == reference_ids("protein-bpe", ["--"])


@pytest.mark.parametrize(("descriptor", "name"), [(0, "input"), (1, "output")])
def test_a_closed_standard_stream_is_named(descriptor, name):
    done = run("encode", PROTEIN, preexec_fn=lambda: os.close(descriptor))
    assert (done.returncode, done.stderr) == (1, f"tokenmill: error: standard {name} is closed\n")


def test_encode_text_tells_of_dropped_characters():
    done = run("encode", ABC, "--text", "AxB")
    assert rows_of(done) == reference_ids("abc-template", ["AxB"])
    assert "dropped 1 character" in done.stderr
    bare = reference("abc-template").encode("AB", add_special_tokens=False).ids
    assert rows_of(run("encode", ABC, "--text", "AB", "--no-special-tokens")) == [bare]


def test_decode_reverses_encode():
    rows, tokenizer = reference_ids("protein-bpe", TEXTS), reference("protein-bpe")
    ids = "\ufeff" + "".join(f"{row}\r\n\r\n" for row in rows)
    assert run("decode", PROTEIN, input=ids).stdout.splitlines() == tokenizer.decode_batch(rows)
    done = run("decode", PROTEIN, "--json", "--keep-special-tokens", input=ids)
    assert rows_of(done) == [{"text": text} for text in TEXTS]
    assert (
        "standard input, line 2: not a JSON array of ids" in run("decode", PROTEIN, input="[8]\n[-1]").stderr
    )


def test_count_takes_files_after_options(tmp_path):
    first, second = write(tmp_path / "a.jsonl", json_lines(TEXTS)), write(tmp_path / "b\x1b.txt", "é")
    tokens = [len(flat(reference_ids("protein-bpe", texts))) for texts in (TEXTS, ["é"])]
    lines = run("count", PROTEIN, first.name, "--threads", "2", second.name, cwd=tmp_path).stdout.splitlines()
    assert [line.split() for line in lines] == [
        ["documents", "bytes", "tokens", "file"],
        ["3", "12", str(tokens[0]), "a.jsonl"],
        ["1", "2", str(tokens[1]), r"b\x1b.txt"],
        ["4", "14", str(sum(tokens)), "total"],
    ]


@pytest.mark.parametrize("name", [GPT2, "FacebookAI/roberta-base", "google-t5/t5-small"])
def test_show_has_all_the_text_and_the_ids(name):
    text = "Héllo,  wörld 😀\x1b[31m 中文\n"
    shown, ids, _, summary = run(
        "show", data.hub_file(name), text, "--no-special-tokens", env={"COLUMNS": "999"}
    ).stdout.splitlines()
    expected = reference(name).encode(text, add_special_tokens=False).ids
    assert list(map(int, re.findall(r"\d+", ids))) == expected
    assert shown.replace(" ", "") == r"Héllo,··wörld·😀\x1b[31m·中文\n"
    assert summary.startswith(f"{len(expected)} tokens, {len(text)} characters")


def test_show_puts_ids_below_their_text_and_marks_what_is_dropped():
    plain = run("show", ABC, "AxB").stdout
    assert plain.splitlines()[:2] == ["[BOS] A x       B [EOS]", "0     3 dropped 4 1"]
    coloured = run("show", ABC, "AxB", env={"FORCE_COLOR": "1", "NO_COLOR": ""}).stdout
    assert coloured != plain == re.sub(r"\x1b\[[\d;]+m", "", coloured)
    assert run("show", ABC, "--", "-A").returncode == 0


def test_repair_writes_what_the_reference_loads(tmp_path):
    irregular = data.fixture("inst-handwritten")
    done = run("repair", irregular, "-o", tmp_path / "out.json")
    assert (done.returncode, done.stdout) == (0, "")
    assert "post_processor" in done.stderr
    tokenmill.load(tmp_path / "out.json", strict=True)
    encoded = run("encode", irregular, "--text", "Hi")
    assert "was repaired" in encoded.stderr
    assert rows_of(encoded) == [tokenizers.Tokenizer.from_file(str(tmp_path / "out.json")).encode("Hi").ids]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([], 2, "COMMAND"),
        (["count", PROTEIN], 2, "FILE"),
        (["count", PROTEIN, "a", "--threads", "0"], 2, "from 1 up"),
        (["encode", PROTEIN, "a.txt", "--text", "x"], 2, "not both"),
        (["encode", PROTEIN, "--text", "x", "--skip-bad"], 2, "--skip-bad is for reading files"),
        (["inspect", PROTEIN, "--max-length", "0"], 2, "--max-length is for reading files"),
        (["show", PROTEIN, "a", "--revision", "v2"], 1, "'v2' is for a Hub name"),
        (["count", PROTEIN, data.ROOT / "README.md", "--field", "body"], 1, "none has the field 'body'"),
        (["shard", PROTEIN, "-", "-o", "o", "--format", "llmc", "--tokenizer-name", "a"], 1, "has no place"),
        (["show", PROTEIN, "\udcff"], 2, "not UTF-8"),
        (["show", PROTEIN, "a", "\x1b[31m"], 2, r"\x1b[31m"),
        (["shard", PROTEIN, "a", "-o", "o", "--format", "llmc", "--rank", "0"], 2, "go together"),
        (["shard", PROTEIN, "a", "-o", "o", "--format", "llmc", "--shard-size", "big"], 2, "such as 500MB"),
        (["shard", PROTEIN, "-", "-o", "o", "--format", "llmc", "--rank=0", "--world-size=2"], 1, "a pipe"),
        (["shard", PROTEIN, "-", "-o", "o", "--format", "llmc", "--eos-token", "nope"], 1, "'nope'"),
        (["show", "missing.json", "a"], 1, "missing.json: No such file"),
        (["show", __file__, "a"], 1, "test_cli.py"),
        (["count", PROTEIN, "\x1b[31m.txt"], 1, r"\x1b[31m.txt: No such file"),
        (["repair", PROTEIN, "-o", "no/folder.json"], 1, "no/folder.json"),
    ],
)
def test_faults_have_a_message_and_an_exit_code(tmp_path, arguments, code, message):
    done = run(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert not any(tmp_path.iterdir())


def working_arguments(command, file, folder):
    return {
        "show": ["MKV"],
        "repair": ["-o", "/dev/stdout"],
        "shard": [file, "-o", folder / "out", "--format", "megatron"],
    }.get(command, [file])


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe_ends_quietly(tmp_path, command):
    file = write(tmp_path / "a.jsonl", "[8]" if command == "decode" else json_lines(["MKV"]))
    reader, writer = os.pipe()
    os.close(reader)
    arguments = ["--help"] if command == "repair" else working_arguments(command, file, tmp_path)
    done = subprocess.run([*COMMAND, command, PROTEIN, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""
    assert done.returncode in ((0, 141) if command == "repair" else (141,))


@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c_ends_quietly(tmp_path, command):
    os.mkfifo(pipe := tmp_path / "pipe.jsonl")
    tokenizer = pipe if command in ("show", "repair") else PROTEIN
    arguments = [*COMMAND, command, tokenizer, *working_arguments(command, pipe, tmp_path)]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
        # Opening returns when the command has opened the other end.
        with open(pipe, "wb"):
            process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == b"tokenmill: interrupted\n"
    assert process.returncode == 130


def test_progress_shows_on_a_terminal_and_not_in_a_log(tmp_path):
    arguments = ["shard", PROTEIN, write(tmp_path / "a.jsonl", json_lines(proteins(99))), "--format", "llmc"]
    assert re.search(r"100%.* kB", on_a_terminal(*arguments, "-o", tmp_path / "one"))
    logged = run(*arguments, "-o", tmp_path / "two")
    assert logged.stderr == ""
    assert "1 shard, 99 documents" in logged.stdout


def test_users_text_is_not_read_as_markup(tmp_path):
    name = "[bold]:smile:" + "x" * 150 + ".jsonl"
    path = write(tmp_path / name, '{"[/red]:smile:": 1}\n' + json_lines(["M"]).decode())
    shown = on_a_terminal("count", PROTEIN, path, "--skip-bad")
    assert shown.count(str(path)) == 2
    assert "'[/red]:smile:'" in shown
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"[/red]:smile:": 0}, "[/red]:smile:"))
    assert "'[/red]:smile:', id 0" in run("inspect", write(tmp_path / "t.json", words.to_str())).stdout


def test_a_field_makes_a_pipe_json():
    assert "expected one JSON object" in run("encode", PROTEIN, "--field", "body", input="MKV").stderr


def test_decoded_controls_reach_a_pipe_but_not_a_terminal(tmp_path):
    text = "\x1b[31m\x9b"
    file = write(tmp_path / "t.json", tokenizers.Tokenizer(tokenizers.models.BPE({text: 0}, [])).to_str())
    arguments = ["decode", file, write(tmp_path / "ids", "[0]")]
    assert run(*arguments).stdout == text + "\n"
    assert on_a_terminal(*arguments).strip() == r"\x1b[31m\x9b"
    assert json.loads(shown := on_a_terminal(*arguments, "--json")) == {"text": text}
    assert shown.isascii()


def test_a_plain_install_runs_every_command_and_names_what_it_lacks(tmp_path):
    def without_extras(*arguments):
        absent = ["pyarrow", "zstandard", "distributed", "datatrove", "huggingface_hub", "tokenizers"]
        script = f"import sys; sys.modules |= dict.fromkeys({absent}); from tokenmill._cli import main; "
        script += "sys.exit(main())"
        return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)

    file = write(tmp_path / "a.jsonl.gz", gzip.compress(json_lines(TEXTS)))
    for command in COMMANDS:
        input = write(tmp_path / "ids", "[8]") if command == "decode" else file
        arguments = ["-o", tmp_path] if command == "repair" else working_arguments(command, input, tmp_path)
        assert without_extras(command, PROTEIN, *arguments).returncode == 0
    shard = ["shard", PROTEIN, file, "-o", tmp_path / "other", "--format"]
    assert "pip install pyarrow" in without_extras(*shard, "parquet").stderr
    assert (
        "pip install distributed" in without_extras(*shard, "llmc", "--scheduler", "tcp://127.0.0.1:0").stderr
    )
    zstd = write(tmp_path / "a.jsonl.zst", b"\x28\xb5\x2f\xfd")
    assert "pip install zstandard" in without_extras("count", PROTEIN, zstd).stderr


def test_importing_the_package_loads_none_of_this():
    script = "import sys, tokenmill; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"rich", "tokenmill.corpus", "tokenmill._cli", "tokenmill.datatrove"} & set(modules)
