"""`accelerate(encoding)` against the encoding itself: every public member, on good and bad input."""

import copy
import pickle
import random

import numpy as np
import pytest
import tiktoken

import tokenmill
from tests.support import data
from tests.support.ranks import BYTES, published
from tests.support.texts import awkward

SPECIALS = {
    "plain": {"<|endoftext|>": 300, "<é Ġ>": 305, "two words": 2**31},
    "none": {},
    "overlapping": {"<a<": 300, "<b>": 301, "a<b": 302, "xx": 303},
    "one the start of another": {"<a>": 300, "<a>b": 301, "<a": 302},
    "with one id": {"<a>": 300, "<b>": 300},
}
PUBLIC = {name for name in dir(tiktoken.Encoding) if name[0] != "_"} | {"name", "max_token_value"}


def small(special_tokens, pattern=r" ?\S+|\s", kind=tiktoken.Encoding):
    ranks = BYTES | {b"ab": 256, b" ab": 257, b"\xc3\xa9": 259, b"a\xc3": 260}
    return kind("small", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special_tokens)


def outcome(encoding, name, arguments, options):
    try:
        found = getattr(encoding, name)
        found = found(*arguments, **options) if callable(found) else found
    except Exception as error:
        return type(error), str(error)
    if name == "encode_with_unstable":
        return found[0], sorted(found[1])
    if isinstance(found, np.ndarray):
        return found.dtype, found.flags.writeable, found.tolist()
    return type(found), found


def calls(encoding, rng):
    """Each is a member's name, its arguments and its options."""
    specials = sorted(encoding.special_tokens_set)[:6]

    def text():
        if rng.random() < 0.05:
            return rng.choice([None, b"ab", 7, ["ab"]])
        parts = [*specials, *specials, "ab", "b", "x", "\ud83d", "\ud83d\ude00", "\ufffd", awkward(rng, [])]
        return "".join(rng.choices(parts, k=rng.randrange(5)))

    def options():
        some = [set(rng.sample(specials, rng.randrange(len(specials) + 1))) for _ in range(2)]
        allowed = rng.choice(["all", "all", some[0], some[0], frozenset(some[0]), {"ab"}, [], None])
        disallowed = rng.choice(["all", (), (), some[1], list(some[1]), {"ab"}, "ab", None])
        given = {"allowed_special": allowed, "disallowed_special": disallowed}
        return {name: value for name, value in given.items() if rng.random() < 0.7}

    def id():
        odd = [-1, -100, 258, encoding.n_vocab - 2, encoding.n_vocab, 2**32, 1.0, "a", True, np.int64(97)]
        return rng.choice([*odd, *map(encoding.encode_single_token, specials), 0xC3, 0xED, 0xF0, 0x80])

    def ids():
        row = encoding.encode_ordinary(awkward(rng, []) * rng.choice([0, 1, 20]))
        for _ in range(rng.randrange(3)):
            row.insert(rng.randint(0, len(row)), id())
        return rng.choice([list, list, list, tuple, np.array, set])(row)

    def threads():
        return rng.choice([{}, {}, {"num_threads": rng.choice([1, 3, 0, None, "2"])}])

    def errors():
        return rng.choice([{}, {"errors": rng.choice(["strict", "ignore", "backslashreplace", "?"])}])

    def several(one):
        return [one() for _ in range(rng.randrange(4))]

    for name in ("encode", "encode_to_numpy"):
        yield name, [text()], options()
    # tiktoken panics on some ends of a text.
    yield "encode_with_unstable", ["".join(rng.choices([*specials, "ab", " a"], k=3))], options()
    yield "encode_ordinary", [text()], {}
    yield "encode_single_token", [text()], {}
    yield "encode_batch", [several(text)], options() | threads()
    yield "encode_ordinary_batch", [rng.choice([several(text), text()])], threads()
    yield "decode", [ids()], errors()
    yield "decode_batch", [several(ids)], errors() | threads()
    yield "decode_bytes_batch", [several(ids)], threads()
    for name in ("decode_bytes", "decode_tokens_bytes", "decode_with_offsets"):
        yield name, [ids()], {}
    for name in ("decode_single_token_bytes", "is_special_token"):
        yield name, [id()], {}


def assert_alike(encoding, rounds):
    twin, rng = tokenmill.accelerate(encoding), random.Random(0)
    assert twin is not encoding
    made = [call for _ in range(rounds) for call in calls(encoding, rng)]
    made += [(name, [], {}) for name in PUBLIC - {name for name, _, _ in made}]
    for call in made:
        assert outcome(twin, *call) == outcome(encoding, *call), call
    return twin


@pytest.mark.parametrize("name", SPECIALS)
def test_small_encodings(name):
    assert_alike(small(SPECIALS[name]), data.scaled(600))


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_harmony", "p50k_edit"])
def test_published_encodings(name):
    encoding = published(name)
    twin = assert_alike(encoding, data.scaled(100))
    texts = [text for corpus in data.CORPORA for text in data.corpus(corpus, data.scaled(20))]
    rows = encoding.encode_batch(texts)
    assert twin.encode_batch(texts) == list(map(twin.encode_ordinary, texts)) == rows
    assert twin.decode_batch(rows) == encoding.decode_batch(rows)


@pytest.mark.parametrize("duplicate", [lambda it: it, copy.copy, lambda it: pickle.loads(pickle.dumps(it))])
def test_regular_calls_need_nothing_of_the_original(duplicate):
    encoding, texts = small(SPECIALS["plain"]), ["ab é<|endoftext|> ab", "ab"]
    twin = duplicate(tokenmill.accelerate(encoding))
    assert isinstance(twin, tiktoken.Encoding)
    assert (repr(twin), tokenmill.accelerate(twin)) == (repr(encoding), twin)
    twin._core_bpe = None
    rows = twin.encode_batch(texts, allowed_special="all")
    assert rows == encoding.encode_batch(texts, allowed_special="all")
    assert twin.encode_ordinary_batch(texts) == encoding.encode_ordinary_batch(texts)
    assert twin.encode_to_numpy("ab").tolist() == twin.encode("ab") == rows[1]
    assert twin.decode_batch(rows) == [it.decode() for it in twin.decode_bytes_batch(rows)] == texts


def test_a_subclass_keeps_its_own_ways():
    class Lower(tiktoken.Encoding):
        def encode(self, text, **options):
            return super().encode(text.lower(), **options)

    encoding = small({}, kind=Lower)
    expected, twin = encoding.encode_batch(["AB"]), tokenmill.accelerate(encoding)
    twin._core_bpe = None
    assert isinstance(twin, Lower)
    assert twin.encode_batch(["AB"]) == [twin.encode("AB")] == expected


def test_a_pattern_that_the_engine_refuses_stays_with_tiktoken():
    encoding = small({}, pattern=r"(?s).")
    with pytest.warns(UserWarning, match="leaves this to the original"):
        assert tokenmill.accelerate(encoding) is encoding
