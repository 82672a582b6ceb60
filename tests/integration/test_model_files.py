"""What a model's files state is what transformers reads from them, and from the folder that we save."""

import pytest

import tokenmill
from tests.support.data import hub_file, need
from tests.support.models import FORMS, model_folder

ROLES = ["bos", "eos", "unk", "pad", "mask"]
CHAT = [{"role": "user", "content": "a"}]
TEXTS = ["a b c a <bare>a new<x> <|eot|>", "a"]


def auto(source):
    return need("transformers").AutoTokenizer.from_pretrained(source)


def assert_agree(tok, theirs):
    assert tok.get_vocab() == theirs.get_vocab()
    for role in ROLES:
        if (id := getattr(theirs, f"{role}_token_id")) is not None:
            assert getattr(tok, f"{role}_token_id") == id
    ids = theirs(TEXTS[0])["input_ids"]
    assert (tok.encode(TEXTS[0]), tok.decode(ids)) == (ids, theirs.decode(ids, skip_special_tokens=True))
    if theirs.pad_token and theirs.model_max_length < 10_000:
        for options in ({"padding": True}, {"padding": "max_length", "truncation": True}):
            assert tok(TEXTS, **options)["input_ids"].tolist() == theirs(TEXTS, **options)["input_ids"]
    names = theirs.chat_template if isinstance(theirs.chat_template, dict) else [None]
    for name in names if theirs.chat_template else ():
        expected = theirs.apply_chat_template(CHAT, chat_template=name, tokenize=False)
        assert tok.render_chat(CHAT, chat_template=name) == expected


def assert_saving_keeps(tok, theirs, folder):
    tok.save(f"{folder}/")
    saved = auto(folder)
    assert_agree(tok, saved)
    assert_agree(tokenmill.load(folder), saved)
    assert set(theirs.all_special_tokens) <= set(saved.all_special_tokens)
    for name in ("model_max_length", "padding_side", "truncation_side", "chat_template"):
        assert getattr(saved, name) == getattr(theirs, name)
    return saved


@pytest.mark.parametrize("form", FORMS)
def test_from_a_folder_and_from_a_live_object(tmp_path, form):
    theirs = auto(folder := model_folder(tmp_path / "model", FORMS[form]))
    for name, source in {"folder": folder, "live": theirs}.items():
        assert_agree(tok := tokenmill.load(source), theirs)
        saved = assert_saving_keeps(tok, theirs, tmp_path / name)
        assert theirs.special_tokens_map.items() <= saved.special_tokens_map.items()


@pytest.mark.parametrize(
    "name",
    ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "HuggingFaceTB/SmolLM2-135M-Instruct"],
)
def test_from_the_hub(tmp_path, name):
    hub_file(name)
    tok, theirs = tokenmill.load(name), auto(name)
    assert_agree(tok, theirs)
    saved = assert_saving_keeps(tok, theirs, tmp_path)
    assert saved.special_tokens_map == theirs.special_tokens_map
    assert dict(saved("a", "b")) == dict(theirs("a", "b"))
