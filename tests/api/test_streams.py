"""Streams, their stop strings, and steps of many at once."""

import copy
import functools
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tokenizers.decoders import DecodeStream

import tokenmill
from tests.support import data
from tests.support.compare import plain_reference
from tests.support.texts import awkward
from tests.support.tuning import PLAIN, tuned
from tokenmill import compat

GPT2, MISTRAL = "openai-community/gpt2", "tokenizers/large/mistral-7b.json.xz"
FAMILIES = [GPT2, "google-bert/bert-base-uncased", "google-t5/t5-small", MISTRAL]
protein = tokenmill.load(data.fixture("protein-bpe"))


@functools.cache
def both(name):
    return plain_reference(data.read(name)), tokenmill.loads(data.read(name))


def in_groups(ids, rng):
    cuts = sorted(rng.choices(range(len(ids) + 1), k=rng.randrange(6)))
    return [ids[start:end] for start, end in zip([0, *cuts], [*cuts, len(ids)], strict=True)]


def searched(text, stops, include_stop):
    """What a stream has to have given for `text`, by plain search, and the stop."""
    found = [(text.find(stop) + len(stop), at) for at, stop in enumerate(stops) if stop in text]
    if found:
        end, at = min(found)
        return text[: end if include_stop else end - len(stops[at])], stops[at]
    starts = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in stops))
    return text[: next(starts, len(text))], None


@pytest.mark.parametrize("name", FAMILIES)
def test_a_stream_continues_its_prompt(name):
    (reference, tok), rng = both(name), random.Random(name)
    for _ in range(200):
        ids = reference.encode(awkward(rng).replace("\ufffd", "")).ids
        cut = rng.randint(0, len(ids))
        prompt, whole = reference.decode(ids[:cut], False), reference.decode(ids, False)
        stream = tok.stream(ids[:cut])
        streamed = "".join(stream.step(id) or "" for id in ids[cut:]) + stream.flush()
        assert whole.endswith(streamed)
        assert "\ufffd" in prompt or prompt + streamed == whole


@pytest.mark.parametrize("rest", ["", "world", " world", "é"])
@pytest.mark.parametrize("prompt", ["Hello ", "Hello '", "Hello  "])
def test_the_end_of_a_prompt_that_an_edit_holds_back_stays_in(prompt, rest):
    file = json.loads(data.read("openai-community/gpt2"))
    edits = [{"type": "Replace", "pattern": {"String": it}, "content": it[1:]} for it in (" .", " 's")]
    source = json.dumps(file | {"decoder": {"type": "Sequence", "decoders": [file["decoder"], *edits]}})
    reference = plain_reference(source)
    before, after = reference.encode(prompt).ids, reference.encode(rest).ids
    stream = tokenmill.loads(source).stream(before)
    assert prompt + (stream.step(after) or "") + stream.flush() == reference.decode(before + after)


def test_flush_gives_up_on_an_incomplete_character():
    name = "openai-community/gpt2"
    first, *_ = plain_reference(data.read(name)).encode("😀").ids
    stream = tokenmill.loads(data.read(name)).stream()
    assert (stream.step(first), stream.flush(), stream.flush()) == (None, "\ufffd", "")


@pytest.mark.parametrize("name", FAMILIES)
def test_stops_are_those_of_a_plain_search(name):
    (reference, tok), rng = both(name), random.Random(name)
    for _ in range(data.scaled(300)):
        repetitive = "".join(rng.choices(["a", "ab", " a", "\n", "é", "🙂", "語"], k=20))
        ids = reference.encode(rng.choice([awkward(rng)[:200].replace("\ufffd", ""), repetitive])).ids
        whole, include_stop = reference.decode(ids, False), rng.random() < 0.5
        starts = [rng.randrange(len(whole) + 1) for _ in range(rng.randint(1, 4))]
        stops = [whole[at : at + rng.randint(1, 9)] + rng.choice(["", "", "a"]) or "z" for at in starts]
        expected, stop = searched(whole, stops, include_stop)
        for steps in (ids, in_groups(ids, rng)):
            stream, given, count = tok.stream(stop=stops, include_stop=include_stop), "", 0
            for step in steps:
                given, count = given + (stream.step(step) or ""), count + np.size(step)
                if "\ufffd" not in (so_far := reference.decode(ids[:count], False)):
                    assert (given, stream.stopped) == searched(so_far, stops, include_stop), (ids, stops)
                assert expected.startswith(given)
            assert (given + stream.flush(), stream.stopped) == (expected if stop else whole, stop)


def test_a_stop_is_found_in_a_token_that_ends_inside_a_character():
    reference, tok = both(GPT2)
    stream = tok.stream(stop="a ")
    assert stream.step([reference.token_to_id("a"), reference.token_to_id("ĠâĢ")]) is None
    assert (stream.stopped, stream.step(0), stream.flush()) == ("a ", None, "")


@pytest.mark.parametrize("name", [GPT2, MISTRAL])
def test_a_whole_replacement_character_is_not_held_back(name):
    reference, tok = both(name)
    prompt = reference.encode("Say", add_special_tokens=False).ids
    ids = reference.encode("Say\ufffd", add_special_tokens=False).ids[len(prompt) :]
    for it in (tok, tuned(tok, PLAIN)):
        stream = it.stream(prompt)
        assert [stream.step(ids) for _ in range(3)] == ["\ufffd"] * 3
    theirs, ours = DecodeStream(prompt), compat.DecodeStream(prompt)
    drop_in = compat.Tokenizer.from_str(reference.to_str())
    assert [ours.step(drop_in, id) for id in ids + prompt] == [
        theirs.step(reference, id) for id in ids + prompt
    ]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_stop_id_ends_the_text(name):
    (reference, tok), rng = both(name), random.Random(name)
    for _ in range(data.scaled(100)):
        ids = reference.encode(awkward(rng)[:200].encode("ascii", "ignore").decode() + " end").ids
        stop_ids, include_stop, skip = rng.choices(ids, k=2), rng.random() < 0.5, rng.random() < 0.5
        at = min(map(ids.index, stop_ids))
        # The start of a stop string is held back until the id comes.
        stream = tok.stream((), skip, stop=" \ue000", include_stop=include_stop, stop_ids=np.array(stop_ids))
        given = "".join(stream.step(group) or "" for group in in_groups(ids, rng))
        assert (given, stream.stopped) == (reference.decode(ids[: at + include_stop], skip), ids[at])
        assert stream.flush() == ""


def test_stop_ids_are_checked_and_do_not_count_in_the_prompt():
    m, k = protein.encode("MK")
    stream = protein.stream([k], stop_ids=k)
    assert (protein.step_streams([stream], [[m, k, m]]), stream.stopped) == (["M"], k)
    with pytest.raises(tokenmill.EncodeError, match="a stop id must be from 0"):
        protein.stream(stop_ids=[-1])
    with pytest.raises(TypeError, match="a stop id must be an int, not str"):
        protein.stream(stop_ids="</s>")


def test_the_prompt_takes_no_part_in_a_stop():
    stream = protein.stream(protein.encode("MKVM"), stop=["MK"])
    assert (stream.step(protein.encode("KAMKA")), stream.stopped) == ("KA", "MK")


def test_a_copy_goes_its_own_way():
    stream = protein.stream(stop=["MK"])
    assert stream.step(protein.encode("AM")) == "A"
    for twin in (copy.copy(stream), copy.deepcopy(stream)):
        assert (twin.step(protein.encode("K")), twin.stopped) == (None, "MK")
    assert (stream.step(protein.encode("V")), stream.stopped) == ("MV", None)


@pytest.mark.parametrize(
    ("stop", "error", "message"),
    [
        ("", tokenmill.TokenmillError, "stop string 0 is empty"),
        (["a", ""], tokenmill.TokenmillError, "stop string 1 is empty"),
        (b"a", TypeError, "not bytes"),
        ([2], TypeError, "not int"),
    ],
)
def test_a_bad_stop(stop, error, message):
    with pytest.raises(error, match=message):
        protein.stream(stop=stop)


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("name", FAMILIES)
def test_many_streams_step_as_plain_ones_do(name, skip):
    tok, rng = both(name)[1], random.Random(name)
    plain = tuned(tok, PLAIN)
    streams, twins = ([it.stream([400], skip, stop="e t") for _ in range(16)] for it in (tok, plain))
    for form in [list, np.array, iter, lambda ids: np.array(ids)[:, None], None] * data.scaled(60):
        # Low ids are parts of characters, and high ones lie past the vocabulary.
        ids = [rng.randrange(rng.choice([260, len(tok) + 500])) for _ in streams]
        if not form:
            ids = [rng.choice([id, np.int32(id), [], (id, id)]) for id in ids]
        expected = [twin.step(id) for twin, id in zip(twins, ids, strict=True)]
        assert tok.step_streams(streams, form(ids) if form else ids) == expected
    assert [(it.flush(), it.stopped) for it in streams] == [(it.flush(), it.stopped) for it in twins]


def test_after_an_error_no_stream_has_moved():
    first, second = protein.stream(stop="M"), protein.stream()
    (m,), foreign = protein.encode("M"), protein.with_tokens(["<x>"]).stream()
    for streams, ids, error, message in [
        ([first, second], [m], tokenmill.TokenmillError, "2 streams, but ids for 1"),
        ([first, first], [m, m], tokenmill.TokenmillError, "stream 1 is listed twice"),
        ([first, foreign], [m, m], tokenmill.TokenmillError, "stream 1 was made by another tokenizer"),
        ([first, None], [m, m], TypeError, "stream 1: expected a stream"),
        ([first, second], [m, -1], tokenmill.TokenmillError, "row 1: -1 is no id"),
        ([first, second], [m, [m, "a"]], TypeError, "row 1: an id is an int"),
    ]:
        with pytest.raises(error, match=message):
            protein.step_streams(streams, ids)
    with pytest.raises(tokenmill.TokenmillError, match="-1 is no id"):
        first.step([m, -1])
    assert first.stopped is None
    assert protein.step_streams([], []) == []


def test_a_stream_shared_by_threads_loses_nothing():
    stream, ids = protein.stream(), protein.encode("MKV")

    def step(_):
        try:
            return stream.step(ids)
        except tokenmill.TokenmillError as error:
            return str(error)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(step, range(2000))) - {"the stream is in use by another thread"} == {"MKV"}


def test_the_example_in_the_docs(capsys):
    data.hub_file(GPT2)
    page = (data.ROOT / "docs/serving.md").read_text(encoding="utf-8")
    snippet = re.search(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]
    exec(snippet, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", snippet, re.MULTILINE)
