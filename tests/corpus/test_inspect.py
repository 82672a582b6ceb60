"""What `inspect` says of a file and a corpus holds for the reference."""

import html.parser
import json
import math
from collections import Counter

import pytest
import tokenizers

import tokenmill
from tests.support import data
from tests.support.corpora import GPT2, flat, json_lines, reference, reference_ids, run, write
from tokenmill.corpus import inspect


def said(report, topic):
    return " ".join(finding.message for finding in report.findings if finding.topic == topic)


def unreachable(report):
    return flat(finding.items for finding in report.findings if finding.topic == "unreachable")


def test_chatml_has_a_moved_pad_token_and_unreachable_tokens():
    report = inspect(data.fixture("chatml-bytelevel"))
    (moved,) = report.moved_tokens
    assert (moved.token, moved.stated_id) == ("<|pad|>", 1)
    assert moved.id == report.roles["pad"].id == reference("chatml-bytelevel").token_to_id("<|pad|>") == 29
    assert set(unreachable(report)) == {" ", "ng", "re", "Ġs"}
    assert "there is none" in said(report, "decoder")
    assert report.stages["pre_tokenizer"] == ["ByteLevel"]


def test_abc_drops_unknown_characters():
    report = inspect(data.fixture("abc-template"))
    (finding,) = (finding for finding in report.findings if finding.topic == "dropped")
    assert "unknown characters are dropped" in finding.message
    assert "D" in finding.items
    assert reference("abc-template").encode("".join(finding.items), add_special_tokens=False).ids == []


def test_the_unknown_token_of_protein_bpe_is_a_residue():
    report = inspect(data.fixture("protein-bpe"))
    assert "'X' is also a residue" in said(report, "unknown")
    assert "pads to the longest row" in said(report, "padding")
    assert "is also" not in said(inspect(data.fixture("protein-wordlevel")), "unknown")


def test_a_sound_file_has_no_findings():
    assert inspect(data.hub_file(GPT2)).findings == []


def test_missing_bytes_are_listed():
    alphabet = [c for c in tokenizers.pre_tokenizers.ByteLevel.alphabet() if c not in "ĉÀ"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({c: id for id, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.enable_truncation(7)
    report = inspect(tokenizer)
    assert tokenizer.encode("\t").ids == []
    assert next(finding.items for finding in report.findings if finding.topic == "dropped") == ["0x09"]
    assert "cuts at 7 tokens" in said(report, "truncation")


def test_a_token_whose_merge_always_comes_too_late():
    vocab = {token: id for id, token in enumerate(["a", "b", "c", "ab", "bc", "abc"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, [("a", "b"), ("b", "c"), ("a", "bc")]))
    assert tokenizer.encode("abc").tokens == ["ab", "c"]
    assert unreachable(inspect(tokenizer)) == ["abc"]
    tokenizer.model.dropout = 0.5
    assert unreachable(inspect(tokenizer)) == []


def test_tokens_that_the_stages_rule_out():
    vocab = {token: id for id, token in enumerate(["[UNK]", "a", "##b", "!", "A", "a!", "a b", "##1", "11"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocab, unk_token="[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    assert unreachable(inspect(tokenizer)) == ["A", "a!", "a b"]


WILD = data.shared_files("tokenizers/wild")


@pytest.mark.parametrize("name", WILD[:: math.ceil(len(WILD) / data.scaled(20))])
def test_the_reference_never_gives_a_token_said_to_be_unreachable(name):
    tokenizer = reference(name)
    claimed = set(unreachable(inspect(tokenmill.loads(data.read(name)))))
    vocab = tokenizer.get_vocab()
    ids = {vocab[token] for token in claimed} - {id for token, id in vocab.items() if token not in claimed}
    aimed = flat([token, tokenizer.decode([vocab[token]])] for token in sorted(claimed)[:1000])
    texts = flat([text, f"a{text}", f" {text} "] for text in aimed)
    for text in texts + flat(data.corpus(corpus, 5) for corpus in data.CORPORA):
        try:
            given = tokenizer.encode(text).ids
        except Exception:
            # The reference has no narrower type for a missing unknown token.
            continue
        assert ids.isdisjoint(given), text


def test_the_figures_of_a_corpus(tmp_path):
    name, texts = "google-bert/bert-base-uncased", [*data.corpus("english", 50), "a snow☃man ☃", "🧬"]
    fit = inspect(data.hub_file(name), write(tmp_path / "a.jsonl", json_lines(texts)), max_length=600).corpus
    rows = reference_ids(name, texts)
    assert (fit.documents, fit.tokens) == (len(texts), len(flat(rows)))
    assert fit.bytes_per_token == len("".join(texts).encode()) / len(flat(rows))
    assert fit.vocabulary_used == len(set(flat(rows)))
    assert fit.over_max_length_share == sum(len(row) > 600 for row in rows) / len(rows)
    for bin in fit.histogram:
        assert bin.documents == sum(bin.least <= len(row) <= bin.most for row in rows)
    assert sum(bin.documents for bin in fit.histogram) == len(rows)
    encodings = reference(name).encode_batch(texts)
    spans = flat([span for id, span in zip(it.ids, it.offsets, strict=True) if id == 100] for it in encodings)
    assert fit.unknown_rate == sum(end - start for start, end in spans) / len("".join(texts))
    worst = Counter({culprit.text: culprit.count for culprit in fit.worst})
    assert (worst["☃"], worst["🧬"], worst["s"]) == (2, 1, 0)


def test_dropped_text_of_a_corpus(tmp_path):
    fit = inspect(data.fixture("abc-template"), write(tmp_path / "a.txt", "AxBxC y")).corpus
    assert (fit.dropped, fit.dropped_rate, fit.unknowns) == (3, 3 / 7, 0)
    assert [(culprit.text, culprit.count) for culprit in fit.worst] == [("x", 2), ("y", 1)]


def test_an_empty_corpus(tmp_path):
    done = run("inspect", data.fixture("abc-template"), write(tmp_path / "a.txt", ""), "--json")
    assert json.loads(done.stdout)["corpus"]["documents"] == 0


CONTENT_TAGS = {"h1", "h2", "table", "tr", "th", "td", "p", "span"}


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text_in_the_page_and_the_terminal(tmp_path):
    markup = "<img src=x onerror=y>"
    odd = f"{markup}\x1b[31m\x9b\u202e"
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({odd: 0, f"a{odd}"[:9]: 1}, [], unk_token=odd))
    tokenizer.post_processor = tokenizers.processors.BertProcessing((odd, 0), (odd, 0))
    file, corpus = write(tmp_path / f"{odd}.json", tokenizer.to_str()), write(tmp_path / "a.txt", odd)
    done = run("inspect", file, corpus, "--html", tmp_path / "page.html")
    source = (tmp_path / "page.html").read_text()
    page = Page(source)
    assert page.tags - {"html", "head", "meta", "title", "style", "body"} == CONTENT_TAGS
    assert page.attributes <= {"lang", "charset", "name", "content", "http-equiv", "class", "style", "title"}
    assert page.text.count(markup) >= 5
    assert "Lengths" in page.text
    assert markup in done.stdout
    assert not set("\x1b\x9b\u202e") & set(source + done.stdout + done.stderr)
