"""Roles, templates and call defaults. tests/integration/test_model_files.py holds them to transformers."""

import json
import pickle

import pytest
import tokenizers

import tokenmill
from tests.support import data
from tests.support.corpora import contents
from tests.support.models import CONFIG, FORMS, SAID, TOKEN_MAP, added, model_folder, word_level

CHAT = [{"role": "user", "content": "a"}]


def test_an_ordinary_entry_is_not_the_end_token():
    tok = tokenmill.loads(data.read("tokenizers/large/qwen2.json.xz"))
    assert None not in map(tok.token_to_id, ["<s>", "</s>", "<unk>"])
    assert (tok.bos_token_id, tok.unk_token_id) == (None, None)
    assert tok.eos_token_id == tok.token_to_id("<|endoftext|>")


@pytest.mark.parametrize(
    ("special", "ordinary", "end"),
    [
        (["<unk>", "<|endoftext|>"], ["</s>", "a"], "<|endoftext|>"),
        (["<unk>"], ["</s>", "a"], "</s>"),
        (["<unk>"], ["a", "</s>", "b"], None),
        (["<unk>"], ["a", "</s>"], None),
        ([], ["a", "</s>", "<unk>"], "</s>"),
    ],
)
def test_a_spelling_names_a_role_only_where_the_file_sets_it_apart(special, ordinary, end):
    tok = tokenmill.loads(json.dumps(word_level(special, ordinary)))
    assert tok.eos_token_id == (end and tok.token_to_id(end))


def test_what_is_merged_or_added_as_text_has_no_role():
    vocab = {token: id for id, token in enumerate(["<", "s", ">", "<s", "<s>"])}
    merged = tokenmill.load(tokenizers.Tokenizer(tokenizers.models.BPE(vocab, [("<", "s"), ("<s", ">")])))
    assert merged.bos_token_id is None
    tok = tokenmill.loads(json.dumps(word_level(["<unk>"])))
    assert tok.with_tokens(["</s>"]).eos_token_id is None
    assert tok.with_tokens(["</s>"], special=True).eos_token_id == len(tok)


def test_a_stated_role_is_never_replaced_by_a_guess(tmp_path):
    tok = tokenmill.load(model_folder(tmp_path, {CONFIG: {"eos_token": "<|eot|>", "bos_token": None}}))
    assert (tok.id_to_token(tok.eos_token_id), tok.bos_token_id) == ("<|eot|>", None)
    assert tok.with_tokens(["x"]).bos_token_id is None
    assert tok.with_tokens(["<bos>"], special=True).bos_token_id == len(tok)
    other = tokenmill.load((tmp_path / "tokenizer.json").rename(tmp_path / "other.json"))
    assert (other.eos_token_id, len(other)) == (None, len(tok) - 1)


def test_call_defaults_join_the_files_own(tmp_path):
    reference = tokenizers.Tokenizer.from_str(json.dumps(word_level()))
    reference.enable_truncation(2)
    reference.enable_padding(direction="left", pad_id=4, pad_token="<img>")
    model_folder(tmp_path, {"tokenizer.json": reference.to_str(), CONFIG: {"model_max_length": 3}})
    tok = tokenmill.load(tmp_path / "tokenizer.json")
    texts = ["a b c a", "a"]
    for length, options in ((2, {}), (3, {"truncation": True}), (1, {"max_length": 1})):
        reference.enable_truncation(length)
        assert tok(texts, **options)["input_ids"].tolist() == [it.ids for it in reference.encode_batch(texts)]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (CONFIG, {"eos_token": 3}, "eos_token must be"),
        (CONFIG, {"eos_token": "\ud800"}, "surrogate"),
        (CONFIG, {"padding_side": "up"}, "padding_side must be"),
        (CONFIG, {"model_max_length": "long"}, "model_max_length must be"),
        (CONFIG, {"chat_template": [{"name": "a"}]}, "chat_template must be"),
        (CONFIG, {"added_tokens_decoder": {"x": added("a")}}, "has the id 'x'"),
        (TOKEN_MAP, "[]", "JSON object"),
        ("added_tokens.json", {"a": -1}, "has the id -1"),
        ("chat_template.jinja", "version https://git-lfs.github.com/spec/v1", "LFS pointer"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, file, content, message):
    with pytest.raises(tokenmill.ConfigError, match=f"{file}: .*{message}"):
        tokenmill.load(model_folder(tmp_path, {file: content}))


def observe(tok):
    roles = [tok.bos_token_id, tok.eos_token_id, tok.pad_token_id, tok.unk_token_id, tok.mask_token_id]
    calls = [
        lambda: tok(["a b c a", "a"], truncation=True)["input_ids"].tolist(),
        lambda: tok.render_chat(CHAT),
        lambda: tok.render_chat(CHAT, chat_template="rag"),
    ]
    for call in calls:
        try:
            yield call()
        except tokenmill.TokenmillError as error:
            yield str(error)
    yield from (roles, tok.to_str())


@pytest.mark.parametrize("form", FORMS)
def test_a_pickle_and_a_folder_keep_everything_even_over_another_model(tmp_path, form):
    tok = tokenmill.load(model_folder(tmp_path / "model", FORMS[form]))
    other = FORMS["files of templates"] | FORMS["added by the old file"] | FORMS["the map alone"]
    tok.save(model_folder(tmp_path / "copy", other), overwrite=True)
    for same in (tokenmill.load(tmp_path / "copy"), pickle.loads(pickle.dumps(tok))):
        assert list(observe(same)) == list(observe(tok))


def test_a_templates_name_is_no_path(tmp_path):
    config = {"chat_template": [{"name": "../../out", "template": "one" + SAID}]}
    tokenmill.load(model_folder(tmp_path / "a", {CONFIG: config})).save(f"{tmp_path}/b/")
    assert not list(tmp_path.rglob("*.jinja"))
    assert tokenmill.load(tmp_path / "b").render_chat(CHAT, chat_template="../../out") == "onea"


def test_saving_in_place_loses_nothing(tmp_path):
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": False, "eos_token": "<img>"}
    before = contents(model_folder(tmp_path, {CONFIG: config, "chat_template.jinja": "one"}))
    with pytest.raises(FileExistsError, match="overwrite=True"):
        tokenmill.loads(before["tokenizer.json"]).save(tmp_path)
    assert contents(tmp_path) == before
    tokenmill.load(tmp_path).save(tmp_path)
    assert config.items() <= json.loads((tmp_path / CONFIG).read_text()).items()


def test_settings_of_load_work_or_raise(tmp_path):
    path = model_folder(tmp_path, {})
    for source in (path, tokenmill.load(path), tokenizers.Tokenizer.from_str(json.dumps(word_level()))):
        with pytest.raises(tokenmill.ConfigError, match="'v2' is for a Hub name"):
            tokenmill.load(source, revision="v2")
    with pytest.warns(tokenmill.RepairWarning):
        repaired = tokenmill.load(data.fixture("inst-handwritten"))
    with pytest.raises(tokenmill.ConfigError, match="strict=True"):
        tokenmill.load(repaired, strict=True)
