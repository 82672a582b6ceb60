"""count, truncate and chunk, with every slice counted again by the reference."""

import functools
import itertools
import random

import pytest

import tokenmill
from tests.support.compare import plain_reference
from tests.support.data import corpus, need, read, scaled
from tests.support.texts import awkward

GPT2, BERT, T5 = "openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"
NAMES = [GPT2, BERT, T5, "FacebookAI/roberta-base", "protein-bpe", "protein-wordlevel", "chatml-bytelevel"]


@functools.cache
def both(name):
    reference = plain_reference(read(name))
    return tokenmill.loads(read(name)), lambda text, add=True: len(reference.encode(text, None, False, add))


def samples(name):
    rng = random.Random(name)
    kinds = ["protein"] if "protein" in name else ["english", "code", "cjk"]
    real = [text[:3000] for kind in kinds for text in corpus(kind, 4)]
    return real + [awkward(rng, most=120) for _ in range(scaled(40))]


@pytest.mark.parametrize("name", NAMES)
def test_count(name):
    tok, count = both(name)
    texts = samples(name)
    counts = tok.count(texts)
    assert counts.dtype == "int64"
    assert counts.tolist() == [count(text) for text in texts]
    assert tok.count(texts, add_special_tokens=False).tolist() == [count(text, False) for text in texts]
    assert tok.count(texts, max_length=9).tolist() == [min(count(text), 9) for text in texts]
    assert type(tok.count(texts[0])) is int
    assert tok.count(texts[0]) == count(texts[0])


@pytest.mark.parametrize("name", NAMES)
def test_truncate_gives_a_full_prefix(name):
    tok, count = both(name)
    for text, budget in itertools.product(samples(name), [2, 7, 50]):
        prefix = tok.truncate(text, budget)
        assert text.startswith(prefix)
        assert count(prefix) <= budget
        if count(text) <= budget:
            assert prefix == text
        else:
            assert count(prefix) == budget or count(text[: len(prefix) + 1]) > budget


@pytest.mark.parametrize("name", NAMES)
def test_truncate_from_the_left_gives_a_full_suffix(name):
    tok, count = both(name)
    for text, budget in itertools.product(samples(name), [2, 7, 50]):
        suffix = tok.truncate(text, budget, side="left")
        assert text.endswith(suffix)
        assert count(suffix) <= budget
        if count(text) <= budget:
            assert suffix == text
        else:
            assert count(suffix) == budget or count(text[-len(suffix) - 1 :]) > budget


@pytest.mark.parametrize("name", [GPT2, T5, "protein-bpe"])
def test_many_texts_are_chunked_as_each_is_alone(name):
    tok, texts = both(name)[0], ["", *samples(name)]
    expected = [tok.chunk(text, 40, 5) for text in texts]
    assert tok.chunk(iter(texts), 40, 5, threads=1) == expected
    assert tok.chunk(need("pyarrow").array(texts), 40, 5, threads=3) == expected
    assert tok.chunk([], 40) == []


def test_truncate_cuts_where_the_ids_are_cut():
    tok, reference = both(GPT2)[0], plain_reference(read(GPT2))
    text = "Tokenization of extraordinarily long words, and then some more."
    ids = reference.encode(text).ids
    assert [tok.truncate(text, n) for n in range(len(ids))] == [
        reference.decode(ids[:n]) for n in range(len(ids))
    ]


@pytest.mark.parametrize(("budget", "overlap"), [(24, 0), (24, 6), (24, 21), (100, 20)])
@pytest.mark.parametrize("name", NAMES)
def test_chunks_cover_the_text_within_the_budget(name, budget, overlap):
    tok, count = both(name)
    for text in filter(None, samples(name)):
        text = text[:300] if overlap > budget / 2 else text
        spans = tok.chunk(text, budget, overlap=overlap)
        assert (spans[0][0], spans[-1][1]) == (0, len(text))
        assert all(count(text[start:end]) <= budget for start, end in spans)
        for (start, end), (next_start, next_end) in itertools.pairwise(spans):
            assert start < next_start <= end < next_end
            assert count(text[next_start:end], False) <= overlap if overlap else next_start == end


@pytest.mark.parametrize("name", [GPT2, BERT, T5])
def test_chunks_are_well_filled_and_overlap(name):
    tok, count = both(name)
    text = "\n\n".join(corpus("english", 6))
    assert len(tok.chunk(text, 128)) < count(text) / 128 * 1.5
    spans = tok.chunk(text, 128, overlap=16)
    shared = [count(text[start:end], False) for (_, end), (start, _) in itertools.pairwise(spans)]
    assert sum(shared) / len(shared) > 12


@pytest.mark.parametrize("name", [GPT2, BERT, T5])
@pytest.mark.parametrize(
    ("unit", "ending"),
    [
        ("One short line here.\nAnd a second one. Then more\n\n", "\n\n"),
        ("A sentence. And some more words\n", "\n"),
        ("These are some words, in a sentence. ", ". "),
        ("unbelievably ", "ly "),
    ],
)
def test_chunks_end_at_the_best_boundary(name, unit, ending):
    text = unit * 60
    spans = both(name)[0].chunk(text, 50)
    assert len(spans) > 1
    assert all(text[start:end].endswith(ending) for start, end in spans)


@pytest.mark.parametrize(
    ("name", "unit"), [(GPT2, "a"), (GPT2, "😀"), (BERT, " " * 999 + "a"), (T5, "-"), ("protein-bpe", "Axxx")]
)
def test_chunking_reads_each_character_a_bounded_number_of_times(name, unit, monkeypatch):
    from tokenmill._engine.budget import Budget

    counted, counts = [], Budget._counts
    monkeypatch.setattr(
        Budget, "_counts", lambda self, texts: counted.extend(map(len, texts.values())) or counts(self, texts)
    )
    text = unit * (200_000 // len(unit))
    assert both(name)[0].chunk(text, 32)[-1][1] == len(text)
    assert 0 < sum(counted) < 60 * len(text)


def test_spelled_special_tokens_count_as_asked():
    tok, text = both(GPT2)[0], "<|endoftext|>" * 4
    assert tok.chunk(text, 4) == [(0, len(text))]
    assert len(tok.truncate(text, 4, split_special_tokens=True)) < len("<|endoftext|>")


def test_limits_and_errors():
    gpt2, bert = both(GPT2)[0], both(BERT)[0]
    assert bert.chunk("", 8) == []
    assert bert.truncate("hello", 2) == ""
    assert bert.truncate("hello there", 1, add_special_tokens=False) == "hello"
    with pytest.raises(tokenmill.EncodeError, match="special tokens alone take 2"):
        bert.truncate("hello", 1)
    with pytest.raises(tokenmill.EncodeError, match="overlap is 6"):
        bert.chunk("hello", 8, overlap=6)
    with pytest.raises(tokenmill.EncodeError, match="'😀' at position 1 takes 2"):
        gpt2.chunk("a😀", 1)
    with pytest.raises(tokenmill.EncodeError, match="position 600"):
        bert.chunk("hello " * 100 + "😀", 8, on_unknown="error")
    with pytest.raises(TypeError, match="one str, not list"):
        bert.truncate(["hello"], 8)
    with pytest.raises(TypeError, match=r"row 1: .*not NoneType"):
        bert.chunk(["hello", None], 8)
    with pytest.raises(TypeError, match="or many, not dict"):
        bert.chunk({"text": ["hello"]}, 8)
    with pytest.raises(tokenmill.EncodeError, match=r"row 1: .*'😀' at position 1"):
        gpt2.chunk(["a", "a😀"], 1)
    with pytest.raises(tokenmill.EncodeError, match="side must be"):
        bert.truncate("hello", 8, side="end")


def test_a_data_frame_is_no_column():
    frame = type("DataFrame", (list,), {"columns": ["text"]})(["text"])
    with pytest.raises(TypeError, match="or many, not DataFrame"):
        tokenmill.from_alphabet("ACGT").chunk(frame, 8)
