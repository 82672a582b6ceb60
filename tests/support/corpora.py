"""What the tests of corpora, shards and commands share."""

import contextlib
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import tokenizers

from tests.support.data import read

GPT2 = "openai-community/gpt2"
COMMAND = [sys.executable, "-m", "tokenmill"]


def run(*arguments, input=None, env=None, **options):
    """Runs the real command. Its output is text, and never has a traceback."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=input.encode() if isinstance(input, str) else input or b"",
        capture_output=True,
        env=os.environ | (env or {}),
        timeout=120,
        **options,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment, shown = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode()


def reference(name):
    tokenizer = tokenizers.Tokenizer.from_buffer(read(name))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def reference_ids(name, texts, *, split_special_tokens=False):
    tokenizer = reference(name)
    tokenizer.encode_special_tokens = split_special_tokens
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]


def json_lines(texts):
    return "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts).encode()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def contents(folder):
    """Every file's bytes, hidden ones too."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def bare_ids(folder, dtype="<u2"):
    paths = sorted(Path(folder).glob("*.bin"))
    return [id for path in paths for id in np.memmap(path, dtype, "r").tolist()]


def llmc_ids(folder):
    ids = []
    for path in sorted(Path(folder).glob("*.bin")):
        magic, version, count, *unused = np.fromfile(path, "<i4", 256).tolist()
        body = np.fromfile(path, {(20240520, 1): "<u2", (20240801, 7): "<u4"}[magic, version], offset=1024)
        assert (len(body), any(unused)) == (count, False)
        ids += body.tolist()
    return ids


def flat(rows):
    return [id for row in rows for id in row]


def fasta_records(text):
    """Ids and sequences of a clean FASTA file."""
    records = [record.splitlines() for record in ("\n" + text).split("\n>")[1:]]
    return [header.split()[0] for header, *_ in records], ["".join(lines) for _, *lines in records]


def proteins(count):
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), rng.integers(1, 300))) for _ in range(count)]
