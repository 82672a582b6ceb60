"""`extend` and `prune`, and `like=` on every kind of file."""

import json
import pickle
import warnings

import pytest

import tokenmill
from tests.support import data
from tests.support.compare import attempt, plain_reference
from tests.support.corpora import GPT2, proteins
from tokenmill import ConfigError, TokenmillError, count_words, train

MISTRAL = "tokenizers/large/mistral-7b.json.xz"
PROTEINS = proteins(150)


def model(tok):
    return json.loads(tok.to_str())["model"]


def assert_reference_agrees(tok, texts):
    reference = plain_reference(tok.to_str())
    assert reference.get_vocab() == tok.get_vocab()
    assert [it.ids for it in reference.encode_batch(texts)] == tok.encode_batch(texts).to_lists()


@pytest.mark.parametrize("preset", ["gpt4", "llama", "sequences"])
def test_extending_goes_on_where_training_stopped(preset):
    small, large = (train(PROTEINS, size, preset=preset) for size in (400, 600))
    assert small.extend(PROTEINS, 200).to_str() == large.to_str()
    assert small.extend(count_words(PROTEINS, like=small), 200).to_str() == large.to_str()


@pytest.mark.parametrize("name", [GPT2, MISTRAL])
def test_extending_cuts_unseen_cjk(name):
    old, texts = tokenmill.loads(data.read(name)).with_tokens(["<tool>"], True), data.corpus("cjk", 400)
    new, unseen = old.extend(texts[100:], 2000), texts[:100]
    assert (len(new), old.get_vocab().items() <= new.get_vocab().items()) == (len(old) + 2000, True)
    before = [it.split(" ") if isinstance(it, str) else it for it in model(old)["merges"]]
    assert model(new)["merges"][: len(before)] == before
    assert new.count(unseen).sum() <= (0.75 if name == GPT2 else 0.85) * old.count(unseen).sum()
    assert new.decode_batch(new.encode_batch(unseen)) == old.decode_batch(old.encode_batch(unseen))
    assert_reference_agrees(new, [*unseen[:20], "a<tool>"])


def test_extending_learns_new_letters_and_no_merge_across_an_unknown():
    old = tokenmill.from_alphabet("AC")
    assert old.extend(["GT" * 9, "A"], 3).tokenize("GTA") == ["GT", "A"]
    assert old.extend(["AGC" * 9, "T"], 1).tokenize("GT") == ["G", "<unk>"]
    with pytest.warns(UserWarning, match="only 1 of the 5 new"):
        assert len(old.extend(["AC<mask>A"], 5)) == len(old) + 1


@pytest.mark.parametrize("preset", ["bert", "unigram", "words"])
def test_only_bpe_can_be_extended(preset):
    with pytest.raises(ConfigError, match="only a BPE model"):
        train(PROTEINS, 100, preset=preset).extend(PROTEINS, 10)


def test_bad_input():
    tok = train(PROTEINS, 100, preset="sequences")
    for call, message in [
        (lambda: tok.extend([], 5), "empty"),
        (lambda: tok.extend(PROTEINS, 0), "new tokens must be from 1"),
        (lambda: tok.prune([], 50), "empty"),
        (lambda: tok.prune(PROTEINS, 24), "24 is too small.* 25"),
        (lambda: tok.prune(PROTEINS, 101), "more than the 100"),
        (lambda: tok.prune(["A", b"\xff"], 50), "row 1"),
    ]:
        with pytest.raises(TokenmillError, match=message):
            call()


def test_pruning_keeps_the_parts_and_what_is_used_most():
    tok = train({"abcd": 9, "xy": 5, "zz": 1}, 12, preset="sequences", special_tokens=[])
    kept = [
        tok.prune(["abcd"] * 2 + ["zz"] * 3, size)[0].get_vocab().keys() - set("abcdxyz")
        for size in (11, 10, 8)
    ]
    assert kept == [{"ab", "cd", "abcd", "zz"}, {"ab", "cd", "zz"}, {"zz"}]


@pytest.mark.parametrize(
    "name", [GPT2, MISTRAL, "FacebookAI/roberta-base", "google-bert/bert-base-uncased", "google-t5/t5-small"]
)
def test_pruning(name):
    old, texts = tokenmill.loads(data.read(name)).with_tokens(["<tool>"], True), data.corpus("english", 12)
    texts = [*texts, "a<tool>"]
    new, old_ids = old.prune(texts, 9000)
    assert [new.id_to_token(id) for id in range(9000)] == [old.id_to_token(id) for id in old_ids.tolist()]
    assert len(new) == len(old_ids) == 9000
    # There is room for every token that these texts use.
    assert old_ids[new.encode_batch(texts).ids].tolist() == old.encode_batch(texts).ids.tolist()
    assert {role: old_ids[id] for role, id in new._roles.items()} == old._roles
    unseen = data.corpus("multilingual", 10)
    assert_reference_agrees(pickle.loads(pickle.dumps(new)), unseen)
    if name in (GPT2, MISTRAL):
        assert new.decode_batch(new.encode_batch(unseen)) == old.decode_batch(old.encode_batch(unseen))


def test_a_special_token_that_is_normalized():
    file = json.loads(train(PROTEINS, 400, preset="llama").to_str())
    file["normalizer"] = {"type": "Prepend", "prepend": "▁"}
    file["added_tokens"] = [token | {"normalized": True} for token in file["added_tokens"]]
    old = tokenmill.loads(json.dumps(file))
    for new in (train(PROTEINS, 350, like=old), old.prune(PROTEINS, 350)[0], old.extend(PROTEINS, 5)):
        assert (new.encode(""), new.bos_token_id, new.token_to_id("▁<s>")) == ([1], 1, None)


@pytest.mark.parametrize("name", data.shared_files("tokenizers/wild")[:: max(1, round(5 / data.SCALE))])
def test_files_from_the_wild(name):
    old = tokenmill.loads(data.read(name))
    texts = [text[:600] for text in data.corpus("english", 10)] + PROTEINS[:5]

    def check(new):
        reference = plain_reference(new.to_str())
        assert reference.get_vocab() == new.get_vocab()
        if not model(new).get("dropout") and (expected := attempt(lambda: reference.encode(texts[0]))):
            assert expected.ids == new.encode(texts[0])

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        check(train(texts, len(old._compiled.config.added_tokens) + 1200, like=old))
        if model(old)["type"] == "BPE":
            check(bigger := old.extend(texts, 50))
            assert old.get_vocab().items() <= bigger.get_vocab().items()
    try:
        smaller, old_ids = old.prune(texts, len(old.get_vocab()) * 9 // 10)
    except TokenmillError as error:
        assert any(cause in str(error) for cause in ("too small", "cannot be encoded", "no token has"))  # noqa: PT017
        return
    check(smaller)
    vocab = old.get_vocab()
    assert all(old_ids[id] == vocab[token] for token, id in smaller.get_vocab().items())
    assert sorted(smaller.get_vocab().values()) == list(range(len(old_ids)))


def test_pruning_keeps_sentencepieces_user_defined_symbols():
    # One more piece, of the type 4: user-defined.
    proto = data.read("tokenizers/other/sentencepiece/t5.model.xz") + b"\n\x09\n\x05<2en>\x18\x04"
    new, old_ids = tokenmill.loads(proto).prune(["the cat"], 300)
    oracle = data.need("sentencepiece").SentencePieceProcessor(model_proto=proto)
    assert old_ids[new.encode("<2en> the cat")].tolist() == oracle.encode("<2en> the cat")


def test_like_warns_where_special_tokens_begin_to_match():
    old = tokenmill.loads(data.read("tokenizers/other/sentencepiece/bpemb-nl.model.xz"))
    with pytest.warns(UserWarning, match="unlike the SentencePiece file it matches the spellings"):
        new = train(PROTEINS, 100, like=old)
    assert [tok.eos_token_id in tok.encode("a</s>") for tok in (old, new)] == [False, True]
