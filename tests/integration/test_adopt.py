"""`load` of a live object."""

import pickle

import pytest
import tokenizers

import tokenmill
from tests.support.data import corpus, hub_file, need

BERT = "google-bert/bert-base-uncased"


def auto(name, **settings):
    hub_file(name)
    return need("transformers").AutoTokenizer.from_pretrained(name, **settings)


@pytest.mark.parametrize(
    "name",
    [
        BERT,
        "google-t5/t5-small",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "sentence-transformers/all-MiniLM-L6-v2",
    ],
)
def test_it_follows_the_live_backend(name):
    live = auto(name)
    live.add_tokens(["newtoken"])
    texts = [*corpus("code", 5), "------- annnnn 12345 newtoken"]
    tok = tokenmill.load(live)
    expected = live(texts, padding=True)["input_ids"]
    for same in (
        tok,
        pickle.loads(pickle.dumps(tok)),
        tokenmill.loads(tok.to_str(), pad_token=live.pad_token),
    ):
        assert same(texts)["input_ids"].tolist() == expected
    assert (tok.pad_token_id, tok.eos_token_id) == (live.pad_token_id, live.eos_token_id)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"truncation": True},
        {"truncation": True, "max_length": 8},
        {"truncation": True, "padding": "max_length"},
    ],
)
def test_sides_and_limit_count_but_the_last_call_does_not(options):
    live = auto(BERT, padding_side="left", truncation_side="left", model_max_length=12)
    live(["a"], padding="max_length", truncation=True, max_length=5, padding_side="right")
    live.pad_token = "[MASK]"
    tok = pickle.loads(pickle.dumps(tokenmill.load(live)))
    texts = ["one two three four five six seven eight nine ten eleven twelve", "one"]
    assert (
        tok(texts, **options)["input_ids"].tolist() == live(texts, **{"padding": True} | options)["input_ids"]
    )


def test_a_bare_backend_keeps_its_padding_and_truncation():
    live = tokenizers.Tokenizer.from_file(str(hub_file(BERT)))
    live.enable_padding(direction="left", length=6, pad_id=3)
    live.enable_truncation(4)
    assert tokenmill.load(live)("a b c d")["input_ids"].tolist() == [live.encode("a b c d").ids]


@pytest.mark.parametrize("setting", ["split_special_tokens", "clean_up_tokenization_spaces"])
def test_what_transformers_does_outside_its_backend_counts(setting):
    live, text = auto(BERT, **{setting: True}), "don't [MASK] it's"
    tok, ids = tokenmill.load(live), live.encode(text)
    assert (tok.encode(text), tok.decode(ids)) == (ids, live.decode(ids, skip_special_tokens=True))
    assert list(tok("a")) == list(live("a"))


def test_what_cannot_be_adopted_is_said():
    with pytest.raises(TypeError, match=r"a fast tokenizer, .* not ByT5Tokenizer"):
        tokenmill.load(need("transformers").ByT5Tokenizer())
