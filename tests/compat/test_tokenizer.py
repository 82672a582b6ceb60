"""The drop-in layer: the same program, run on the reference and on ours, sees the same."""

import asyncio
import copy
import json
import pickle
import random

import numpy as np
import pytest
import tokenizers
import tokenizers.decoders

from tests.support import data
from tests.support.compare import fields
from tests.support.texts import awkward
from tokenmill import TokenmillError, compat

NAMES = [*data.REGULAR, "google-bert/bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small"]


def both(name):
    return [library.Tokenizer.from_buffer(data.read(name)) for library in (tokenizers, compat)]


def look_ups(encoding):
    by_token = [encoding.token_to_chars, encoding.token_to_word, encoding.token_to_sequence]
    by_sequence = [
        encoding.word_to_tokens,
        encoding.word_to_chars,
        encoding.char_to_token,
        encoding.char_to_word,
    ]
    return [
        [call(at) for call in by_token for at in range(len(encoding) + 2)],
        [call(at, sequence) for call in by_sequence for at in range(12) for sequence in range(3)],
        repr(encoding),
    ]


@pytest.mark.parametrize("name", NAMES)
def test_batches_of_singles_and_pairs(name):
    def program(tok):
        rng = random.Random(name)
        tok.enable_truncation(12, stride=1, direction="left")
        for side in ("left", "right"):
            tok.enable_padding(direction=side, pad_id=1, pad_type_id=1, pad_token="_", pad_to_multiple_of=5)
            yield tok.padding, tok.truncation, [tok.num_special_tokens_to_add(pair) for pair in (False, True)]
            texts = [awkward(rng, ["A B", "MK"], 8)[:16] for _ in range(30)]
            rows = [*texts, (texts[0], "A B C"), ["A B C A B C", "C A C A C A"]]
            words = [["A", "", "B C"], (["A"], ["B", "C"]), ["A", "B"], []]
            for encode in (tok.encode_batch, tok.encode_batch_fast):
                for encoding in encode(rows) + encode(words, is_pretokenized=True, add_special_tokens=False):
                    for same in (encoding, pickle.loads(pickle.dumps(encoding))):
                        yield fields(same), [look_ups(window) for window in [same, *same.overflowing]]
        tok.no_padding()
        tok.no_truncation()
        yield tok.padding, tok.truncation, fields(tok.encode("A " * 30))

    for expected, found in zip(*map(program, both(name)), strict=True):
        assert found == expected


@pytest.mark.parametrize("name", NAMES)
def test_adding_tokens(name):
    def program(tok, library):
        text = "a NEW new <z>  <y> A"
        early = tok.encode(text)
        yield tok.add_tokens(["new", "new", "", "A", library.AddedToken("<y>", lstrip=True)])
        yield tok.add_special_tokens(
            ["<z>", library.AddedToken("new", rstrip=True), tokenizers.AddedToken("<w>")]
        )
        yield tok.add_tokens(["<z>"])
        for same in (tok, copy.deepcopy(tok), library.Tokenizer.from_str(tok.to_str(pretty=True))):
            yield fields(same.encode(text)), same.get_vocab(), same.get_vocab(with_added_tokens=False)
        yield fields(early), tok.decode(tok.encode(text).ids), tok.get_vocab_size(), tok.get_vocab_size(False)
        yield {id: repr(token) for id, token in tok.get_added_tokens_decoder().items()}
        yield tok.token_to_id("<z>"), tok.id_to_token(tok.get_vocab_size() - 1), tok.id_to_token(10**9)

    reference, ours = both(name)
    assert list(program(ours, compat)) == list(program(reference, tokenizers))


def test_fields_do_not_follow_later_changes():
    words = ["A", "B"]
    reference, ours = both("abc-template")
    expected, found = (tok.encode(words, is_pretokenized=True) for tok in (reference, ours))
    words.append("C")
    ours.enable_padding(length=9)
    assert fields(found) == fields(expected)


def test_saving_and_pickling_keep_the_settings(tmp_path):
    reference, ours = both("abc-template")
    for tok in (reference, ours):
        tok.enable_padding(length=9, pad_id=2)
        tok.enable_truncation(6, strategy="only_first")
        tok.encode_special_tokens = True
    ours.save(tmp_path / "saved.json")
    assert json.loads((tmp_path / "saved.json").read_bytes()) == json.loads(reference.to_str())
    assert fields(pickle.loads(pickle.dumps(ours)).encode("[BOS]A")) == fields(reference.encode("[BOS]A"))
    assert compat.Tokenizer.from_file(tmp_path / "saved.json").padding == reference.padding


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"]
)
def test_stream_steps(name):
    data.hub_file(name)
    reference, ours, rng = both(name)[0], compat.Tokenizer.from_pretrained(name), random.Random(name)
    for skip in (False, True) * 50:
        prompt, ids = reference.encode("So").ids, reference.encode(awkward(rng)).ids
        theirs, stream = tokenizers.decoders.DecodeStream(prompt, skip), compat.DecodeStream(prompt, skip)
        assert [stream.step(ours, id) for id in ids] == [theirs.step(reference, id) for id in ids]


def test_rarer_forms_of_arguments():
    reference, ours = both("abc-template")
    for tok in (reference, ours):
        tok.enable_padding(max_length=8)
    assert ours.padding == reference.padding
    ids = np.array(reference.encode("A B").ids)
    assert compat.DecodeStream().step(ours, ids) == tokenizers.decoders.DecodeStream().step(reference, ids)


def test_a_bad_value_leaves_the_tokenizer_whole():
    reference, ours = both("abc-template")
    with pytest.raises(TokenmillError, match="surrogate"):
        ours.add_tokens(["<x>", "\ud800"])
    with pytest.raises(TokenmillError, match="id must be from 0"):
        ours.id_to_token(-1)
    assert ours.get_vocab() == reference.get_vocab()


COMPONENTS = {
    "normalizer": lambda: tokenizers.normalizers.Sequence([tokenizers.normalizers.Replace("C", "A")]),
    "pre_tokenizer": lambda: tokenizers.pre_tokenizers.Split("B", "merged_with_next"),
    "post_processor": lambda: tokenizers.processors.TemplateProcessing("$A <E>", special_tokens=[("<E>", 1)]),
    "decoder": tokenizers.decoders.Fuse,
    "model": lambda: tokenizers.models.Unigram(
        [(it, -1.1) for it in ["[BOS]", "[EOS]", "[PAD]", "C", "AB", "A"]], 2
    ),
}


@pytest.mark.parametrize("section", COMPONENTS)
def test_assigning_a_component(section):
    def program(tok):
        tok.add_tokens(["CB"])
        tok.enable_truncation(9)
        first = getattr(tok, section)
        for component in (COMPONENTS[section](), *[None] * (section != "model"), first):
            setattr(tok, section, component)
            encoding = pickle.loads(pickle.dumps(tok)).encode("ABC A CB", "B")
            yield fields(tok.encode("ABC A CB", "B")), encoding.ids, tok.decode(encoding.ids)
            yield getattr(tok, section) is None, tok.num_special_tokens_to_add(False)

    expected, found = (list(program(tok)) for tok in both("abc-template"))
    assert found == expected
    assert found[0] != found[-2]


def test_an_assignment_that_cannot_work_says_so():
    _, tok = both("abc-template")
    tok.add_tokens(["new"])
    before = tok.to_str()
    custom = tokenizers.normalizers.Normalizer.custom(object())
    for wrong in ("lowercase", custom, tokenizers.decoders.ByteLevel()):
        with pytest.raises(TypeError, match="normalizer"):
            tok.normalizer = wrong
    with pytest.warns(UserWarning, match="did you mean 'post_processor'"):
        tok.postprocessor = None
    with pytest.warns(UserWarning, match="changes no result"):
        tok.model_max_length = 3
    assert tok.to_str() == before


def test_a_model_that_moves_added_tokens_gives_the_ids_of_the_saved_file():
    reference, ours = both("abc-template")
    reference.model = model = tokenizers.models.WordLevel({"new": 0}, "new")
    with pytest.warns(UserWarning, match="moves 3 added tokens"):
        ours.model = model
    assert ours.get_vocab() == tokenizers.Tokenizer.from_str(reference.to_str()).get_vocab()


def test_stored_pickles_open():
    reference, ours = both("abc-template")
    stored = pickle.loads((data.FIXTURES / "stored/compat-v1.pkl").read_bytes())
    reference.enable_truncation(6)
    reference.enable_padding(direction="left", length=8)
    assert fields(stored["encoding"]) == fields(reference.encode("A B C A", "C B"))
    assert repr(stored["token"]) == repr(tokenizers.AddedToken("KV", lstrip=True))
    assert stored["stream"].step(ours, 4) == tokenizers.decoders.DecodeStream([3]).step(reference, 4)


@pytest.mark.parametrize("name", [*NAMES, "openai-community/gpt2"])
def test_the_written_forms_are_the_same(name):
    def program(tok):
        tok.add_tokens(["new"])
        tok.enable_padding(length=9)
        tok.enable_truncation(6)
        if "t5" in name:
            # Scores keep the file's digits, which the reference writes anew.
            return str(tok).partition("vocab=")[0], repr(tok.normalizer)
        return str(tok), repr(tok), tok.to_str(), tok.to_str(pretty=True), tok.__getstate__()

    expected, found = map(program, both(name))
    assert [ours == theirs for ours, theirs in zip(found, expected, strict=True)] == [True] * len(expected)


@pytest.mark.parametrize("name", NAMES)
def test_async_methods(name):
    async def program(tok):
        texts = ["A é中 B  C", "MK"]
        pending = [
            tok.async_encode(*texts),
            tok.async_encode(texts, is_pretokenized=True),
            tok.async_encode("A"),
        ]
        batches = [tok.async_encode_batch(texts), tok.async_encode_batch_fast([texts])]
        decoded = tok.async_decode_batch([[3, 4], []])
        tok.enable_padding(length=50)
        encodings = [*await asyncio.gather(*pending), *await batches[0], *await batches[1]]
        return list(map(fields, encodings)), await decoded

    expected, found = (asyncio.run(program(tok)) for tok in both(name))
    assert found == expected
