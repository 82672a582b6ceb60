"""tiktoken's ranks and Tekken files, against `tiktoken` itself."""

import base64
import contextlib
import json
import pickle
import random

import pytest
import tiktoken

import tokenmill
from tests.support import data
from tests.support.ranks import BYTES, FOLDER, encodings, published
from tests.support.texts import awkward


def lines_of(ranks):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())


def texts_with(extra):
    rng = random.Random(0)
    real = [text for corpus in data.CORPORA for text in data.corpus(corpus, data.scaled(15))]
    ends = ["a" + "".join(rng.choices(" \n\r\t\u3000", k=rng.randrange(12))) for _ in range(300)]
    return real + ends + [awkward(rng, [*extra, "1234567"]) for _ in range(data.scaled(500))]


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("cl100k_base", []),
        ("o200k_base", []),
        ("p50k_base", []),
        ("o200k_harmony", ["special_tokens"]),
        ("p50k_edit", ["pattern", "special_tokens"]),
        ("whisper-multilingual", ["special_tokens"]),
    ],
)
def test_published_ranks(name, given, tmp_path):
    stated = encodings()[name]
    (path := tmp_path / "ranks").write_bytes(data.read(f"{FOLDER}/{stated['file']}.xz"))
    special, oracle = stated["special_tokens"], published(name)
    tok = tokenmill.load(path, **{key: stated[key] for key in given})
    assert "scanner         on" in tok.explain()
    texts = texts_with([*list(special)[:5], "<|reserved_200018|>"])
    rows = [oracle.encode(text, allowed_special=set(special)) for text in texts]
    assert tok.encode_batch(texts).to_lists() == rows
    assert tok.encode_batch(texts, split_special_tokens=True).to_lists() == list(
        map(oracle.encode_ordinary, texts)
    )
    # Which spelling tiktoken gives to a shared id varies.
    rows = [row[::step] for row in rows for step in (1, 2) if 200018 not in row]
    assert tok.decode_batch(rows, skip_special_tokens=False) == list(map(oracle.decode, rows))
    if name == "o200k_harmony":
        assert tok.decode([200018], skip_special_tokens=False) == "<|endofprompt|>"


@pytest.mark.parametrize(
    "pattern",
    [
        r"\S+|\s",
        r"^a|b{1,2}+b|c{2}?|[ab]+$|\s++$|\pL{1,5}",
        r"(?i)(?P<x>AB)+|[^\x00-\x61\xe9]+|(a|b){2,3}+c|\u{e9}",
        r"[a-c]+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    ],
)
def test_random_ranks_and_patterns(pattern):
    rng = random.Random(pattern)
    for _ in range(data.scaled(25)):
        tokens = sorted({"".join(rng.choices("aabc \né", k=rng.randint(2, 4))).encode() for _ in range(80)})
        rng.shuffle(tokens)
        ranks = BYTES | {token: rank for rank, token in enumerate([*tokens, "é".encode()], 300)}
        oracle = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={"<e>": 256})
        texts = ["".join(rng.choices([*"aaabc \né", "<e>"], k=rng.choice([6, 30, 300]))) for _ in range(40)]
        tok = pickle.loads(pickle.dumps(tokenmill.load(oracle)))
        assert tok.encode_batch(texts).to_lists() == [
            oracle.encode(it, allowed_special="all") for it in texts
        ]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (b"", {}, "give pattern="),
        (b"YWI", {"pattern": "."}, "line 257 .* cut off"),
        (b"YQ== 300", {"pattern": "."}, "line 257 repeats"),
        (b"YWI= 7", {"pattern": "."}, "two tokens have the rank 7"),
        (b"YWI= -1", {"pattern": "."}, "a rank is not between"),
        (b"", {"pattern": "(?s)."}, "only the flag i"),
        (b"", {"pattern": "[[:alpha:]]"}, "not supported"),
        (b"", {"pattern": ".", "special_tokens": {"<e>": 3}}, "the id or spelling of an ordinary one"),
    ],
)
def test_faults_are_named(change, options, message, tmp_path):
    (path := tmp_path / "ranks").write_bytes(lines_of(BYTES) + change)
    with pytest.raises(tokenmill.ConfigError, match=message):
        tokenmill.load(path, **options)


def test_known_ranks_as_people_save_them():
    file = data.read(f"{FOLDER}/p50k_base.tiktoken.xz")
    saved = b"\xef\xbb\xbf" + file.replace(b"\n", b"\r\n").rstrip()
    assert tokenmill.loads(saved).get_vocab() == tokenmill.loads(file).get_vocab()


def test_tekken():
    """`tests/integration` holds it against `mistral-common` too."""
    file = data.read(f"{FOLDER}/tekken_240911.json.xz")
    content, special = json.loads(file), encodings()["tekken-default-specials"]["special_tokens"]
    config, tok = content["config"], tokenmill.loads(file)
    first = config["default_num_special_tokens"]
    listed = content["vocab"][: config["default_vocab_size"] - first]
    ranks = {base64.b64decode(token["token_bytes"]): token["rank"] + first for token in listed}
    oracle = tiktoken.Encoding("", pat_str=config["pattern"], mergeable_ranks=ranks, special_tokens={})
    texts = texts_with(special)
    assert tok.encode_batch(texts).to_lists() == list(map(oracle.encode, texts))
    assert {token: tok.token_to_id(token) for token in special} == special
    parted = [ranks[b"\xc3"], special["<s>"], ranks[b"\xa9"]]
    stream = tok.stream(skip_special_tokens=True)
    streamed = "".join(stream.step(id) or "" for id in parted) + stream.flush()
    assert tok.decode(parted) == streamed == oracle.decode(parted[:1]) + oracle.decode(parted[2:])


def test_damaged_files_load_or_are_refused(tmp_path):
    ranks, rng = BYTES | {b"ab": 256, b"abc": 257}, random.Random(3)
    config = {
        "pattern": r"\S+|\s",
        "default_vocab_size": 288,
        "default_num_special_tokens": 30,
        "version": "v3",
    }
    vocab = [{"rank": rank, "token_bytes": base64.b64encode(token).decode()} for token, rank in ranks.items()]
    files = [
        (lines_of(ranks), {"pattern": ".+"}),
        (json.dumps({"config": config, "vocab": vocab}).encode(), {}),
    ]
    loaded, path = 0, tmp_path / "file"
    for _ in range(data.scaled(400)):
        file, options = rng.choice(files)
        at = rng.randrange(rng.choice([130, len(file)]))
        path.write_bytes(file[:at] + rng.choice([b"", b"9", b"=", b"\n", b"(", b"\xff"]) + file[at + 1 :])
        with contextlib.suppress(tokenmill.TokenmillError):
            tok = tokenmill.load(path, **options)
            loaded += bool(tok.decode(tok.encode("abc é")))
    assert loaded
