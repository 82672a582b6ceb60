"""`compare`, held against the reference's ids."""

import itertools
import json
import random
import statistics
from html.parser import HTMLParser

import msgspec
import pytest

import tokenmill
from tests.support import data
from tests.support.corpora import GPT2, flat, json_lines, proteins, reference, reference_ids, run, write
from tokenmill.corpus import compare

NAMES = ["protein-bpe", "protein-wordlevel", "chatml-bytelevel"]
PATHS = [data.fixture(name) for name in NAMES]


def test_figures_are_those_of_the_reference(tmp_path):
    texts = [*proteins(51), "MK中V"]
    texts.append("A")
    result = compare(PATHS, write(tmp_path / "a.jsonl", json_lines(texts)))
    size = sum(len(text.encode()) for text in texts)
    assert (result.documents, result.bytes, result.characters) == (53, size, sum(map(len, texts)))
    for name, path, found in zip(NAMES, PATHS, result.tokenizers, strict=True):
        rows = reference_ids(name, texts)
        assert (found.name, found.vocabulary) == (str(path), reference(name).get_vocab_size())
        assert (found.tokens, found.vocabulary_used) == (len(flat(rows)), len(set(flat(rows))))
        assert found.bytes_per_token == size / len(flat(rows))
        assert found.median_length == statistics.median(map(len, rows))
        assert found.longest == max(map(len, rows))
    assert result.tokenizers[1].unknowns == 1


@pytest.mark.parametrize("seed", range(40))
def test_the_first_difference_of_each_pair(tmp_path, seed):
    rng = random.Random(seed)
    files = []
    for _ in range(3):
        vocab = {"?": 0} | {word: rng.choice([id] * 4 + [id + 9]) for id, word in enumerate("abc", 1)}
        model = {"type": "WordLevel", "vocab": vocab, "unk_token": "?"}
        drop = {"type": "Replace", "pattern": {"String": rng.choice("xxxd")}, "content": ""}
        files.append(
            json.dumps({"model": model, "normalizer": drop, "pre_tokenizer": {"type": "Whitespace"}})
        )
    texts = ["a", *(" ".join(rng.choices("aaaabcd", k=rng.randrange(4))) for _ in range(8))]
    rows = [
        [it.ids for it in data.need("tokenizers").Tokenizer.from_str(file).encode_batch(texts)]
        for file in files
    ]
    expected = []
    for a, b in itertools.combinations(range(3), 2):
        for line, (x, y) in enumerate(zip(rows[a], rows[b], strict=True), 1):
            if x != y:
                alike = next(at for at, (i, j) in enumerate(itertools.zip_longest(x, y)) if i != j)
                expected.append((a, b, line, alike, texts[line - 1]))
                break
    result = compare(map(tokenmill.loads, files), write(tmp_path / "a.jsonl", json_lines(texts)))
    found = [
        (*(e.tokenizer for e in it.excerpts), it.line, it.tokens_alike, it.text) for it in result.differences
    ]
    assert found == expected


def test_a_late_difference_has_its_file_and_line(tmp_path):
    tok = tokenmill.load(PATHS[1])
    write(tmp_path / "a.jsonl", json_lines(["MKV"]))
    write(tmp_path / "b.jsonl", json_lines(["MKV" * 100] * 8000 + ["A" * 500 + "WWW" + "C" * 500]))
    (found,) = compare({"old": tok, "new": tok.with_tokens(["WWW"])}, tmp_path).differences
    assert (found.file, found.line) == (str(tmp_path / "b.jsonl"), 8001)
    assert "AAWWWCC" in found.text
    assert [excerpt.tokens[2] for excerpt in found.excerpts] == ["W", "WWW"]


def test_a_document_that_one_refuses_is_left_out_for_all(tmp_path):
    strict = tokenmill.loads(
        json.dumps({"model": {"type": "WordLevel", "vocab": {"MK": 0}, "unk_token": "?"}})
    )
    path = write(tmp_path / "a.jsonl", json_lines(["MK", "VVVV", "MK"]))
    with pytest.raises(tokenmill.TokenmillError, match=r"a\.jsonl, line 2"):
        compare([PATHS[1], strict], path)
    result = compare([PATHS[1], strict], path, skip_bad=True, add_special_tokens=False)
    assert (result.documents, result.skipped, [it.tokens for it in result.tokenizers]) == (2, 1, [4, 2])


def test_bad_input(tmp_path):
    path = write(tmp_path / "a.jsonl", b"")
    with pytest.raises(tokenmill.TokenmillError, match="empty"):
        compare(PATHS, path)
    with pytest.raises(tokenmill.TokenmillError, match="two tokenizers"):
        compare(PATHS[:1], path)
    with pytest.raises(TypeError, match="a list of tokenizers"):
        compare(PATHS[0], path)
    assert run("compare", PATHS[0], "--on", path).returncode == run("compare", *PATHS).returncode == 2


def test_the_command_reads_a_pipe_once(tmp_path):
    lines = json_lines(proteins(20))
    done = run("compare", *PATHS, "--on", "-", "--json", input=lines)
    expected = msgspec.json.encode(compare(PATHS, write(tmp_path / "a.jsonl", lines))).decode()
    assert json.loads(done.stdout) == json.loads(
        expected.replace(str(tmp_path / "a.jsonl"), "standard input")
    )
    shown = run("compare", PATHS[0], *PATHS[:2], "--on", "-", input=lines).stdout
    assert (shown.count("give the same ids"), shown.count("first differ in standard input, line 1")) == (1, 2)


def test_text_stays_text(tmp_path):
    text = '<script>alert(1)</script><b>"\x1b[2J'
    name = write(tmp_path / "<i>.json", data.read(GPT2))
    path = write(tmp_path / "<u>.jsonl", json_lines([text]))
    done = run("compare", name, PATHS[2], "--on", path, "--html", tmp_path / "page.html")
    assert (done.returncode, "\x1b" in done.stdout) == (0, False)
    tags, shown, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), shown.append
    parser.feed((tmp_path / "page.html").read_text())
    assert tags.isdisjoint({"script", "b", "i", "u"})
    assert tags >= {"svg", "circle"}
    assert repr(text) in shown
