"""A folder loads as its class has it. The expected ids are those of each model's published tokenizer.json."""

import hashlib
import json
import pickle

import pytest
import tokenizers

import tokenmill
from tests.support import data, gguf
from tests.support.compare import plain_reference
from tests.support.corpora import run
from tests.support.models import CONFIG, model_folder
from tests.support.vocabularies import copy_of, shared_vocabulary, write_folder

BERT, GPT2, T5 = "google-bert/bert-base-uncased", "openai-community/gpt2", "google-t5/t5-small"
SMOL, XLMR = "HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base"


def hub_model(name, **settings):
    data.hub_file(GPT2)
    return tokenmill.load(name, **settings)


@pytest.mark.parametrize("name", [XLMR, T5])
def test_a_folder_without_tokenizer_json(tmp_path, name):
    tok, reference = (
        tokenmill.load(copy_of(name, tmp_path, without="tokenizer.json")),
        plain_reference(data.read(name)),
    )
    texts = ["Hello, world!", "a <extra_id_0> b<extra_id_99><mask>", *data.corpus("multilingual", 5)]
    assert tok.get_vocab() == reference.get_vocab()
    assert tok.encode_batch(texts).to_lists() == [it.ids for it in reference.encode_batch(texts)]
    assert tok.encode("a", "b") == reference.encode("a", "b").ids


@pytest.mark.parametrize("settings", [{}, {"add_prefix_space": None}, {"legacy": False}], ids=str)
def test_llama_from_its_sentencepiece_model(tmp_path, settings):
    model = data.read("tokenizers/other/sentencepiece/mistral-v1.model.xz")
    theirs, texts = (
        data.need("sentencepiece").SentencePieceProcessor(model_proto=model),
        ["Hello,  wörld 🫠", "a\nb"],
    )
    tok = tokenmill.load(
        write_folder(tmp_path, {"tokenizer.model": model}, tokenizer_class="LlamaTokenizer", **settings)
    )
    assert tok.encode_batch(texts).to_lists() == theirs.encode(texts, add_bos=True)
    assert tokenmill.load(tok, add_eos_token=True).encode(texts[0]) == theirs.encode(
        texts[0], add_bos=True, add_eos=True
    )
    assert (tok.padding_side, tok.pad_token_id) == ("left", None)


def test_the_attributes():
    gpt2, bert, smol = (
        hub_model(GPT2),
        hub_model(BERT, truncation_side="left"),
        hub_model(SMOL, model_max_length=None),
    )
    assert (gpt2.bos_token_id, gpt2.unk_token_id, gpt2.cls_token_id) == (50256, 50256, None)
    assert (gpt2.vocab_size, gpt2.model_max_length, gpt2.chat_template) == (50257, 1024, None)
    assert (bert.cls_token_id, bert.sep_token_id, bert.padding_side, bert.truncation_side) == (
        101,
        102,
        "right",
        "left",
    )
    stated = json.loads(data.hub_files(SMOL)[CONFIG].read_text())
    assert (smol.chat_template, smol.model_max_length) == (stated["chat_template"], None)
    assert (
        tokenmill.loads(data.read("tokenizers/other/tiktoken/cl100k_base.tiktoken.xz")).vocab_size == 100_277
    )


@pytest.mark.parametrize(
    ("name", "differs"), [(SMOL, True), ("google/flan-t5-small", True), (T5, False), (BERT, False)]
)
def test_a_note_tells_where_transformers_5_differs(name, differs):
    tok, text = pickle.loads(pickle.dumps(hub_model(name))), "a  1 Answer: "
    assert tok.encode(text) == plain_reference(data.read(name)).encode(text).ids
    assert any("transformers 5 differs" in it for it in tok.diagnostics) == differs
    assert (
        any("transformers 5 differs" in it.message for it in tokenmill.corpus.inspect(tok).findings)
        == differs
    )


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({CONFIG: {"tokenizer_class": "BertJapaneseTokenizer"}}, "BertJapaneseTokenizer"),
        ({CONFIG: {"auto_map": {"AutoTokenizer": ["a.Mine", None]}}}, "a.Mine"),
        ({CONFIG: {"fix_mistral_regex": True}}, "fix_mistral_regex"),
        ({"config.json": {"model_type": "roformer"}}, "RoFormerTokenizer"),
    ],
)
def test_what_decides_ids_and_is_not_known_is_refused(tmp_path, files, named):
    with pytest.raises(tokenmill.ConfigError, match=rf"{named}.*load\(AutoTokenizer\.from_pretrained"):
        tokenmill.load(model_folder(tmp_path, files))
    assert tokenmill.load(tmp_path / "tokenizer.json").encode("a") == [5]


def test_a_sentencepiece_model_of_an_unknown_type_is_refused_until_its_class_is_given(tmp_path):
    files = {
        "spiece.model": data.read("tokenizers/other/sentencepiece/t5.model.xz"),
        "config.json": {"model_type": "marian"},
    }
    with pytest.raises(tokenmill.ConfigError, match=r"'marian'.*AutoTokenizer"):
        tokenmill.load(write_folder(tmp_path, files))
    for source in (tmp_path, tmp_path / "spiece.model"):
        tok = tokenmill.load(source, tokenizer_class="T5Tokenizer")
        assert tok.encode("Hi") == plain_reference(data.read(T5)).encode("Hi").ids


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        (GPT2, {"do_lower_case": True}, "do_lower_case=True is no setting"),
        (GPT2, {"do_lowercase": False}, "do_lowercase=False is no setting"),
        (GPT2, {"language": "french"}, "language='french' is no setting"),
        (GPT2, {"src_lang": "en_XX"}, "src_lang='en_XX' is no setting"),
        (GPT2, {"add_prefix_space": "yes"}, "must be true or false"),
        (GPT2, {"padding_side": "up"}, "padding_side must be"),
        (GPT2, {"model_input_names": ["input_ids"]}, "must have input_ids and attention_mask"),
        (GPT2, {"use_auth_token": "hf_secret"}, "^(?!.*secret).*use_auth_token is no setting"),
        (GPT2, {"model_max_length": 0}, "from 1 up"),
        (GPT2, {"sep_token": "<nope>"}, "not in the vocabulary"),
        (SMOL, {"add_prefix_space": True}, "add_prefix_space=True is no setting"),
        (BERT, {"add_bos_token": True}, "needs a bos_token"),
        (BERT, {"do_basic_tokenize": False}, "do_basic_tokenize=False is no setting"),
        ("openai/whisper-tiny", {"language": "klingon"}, "'klingon'"),
    ],
)
def test_an_argument_that_cannot_work_raises(name, settings, message):
    with pytest.raises(tokenmill.ConfigError, match=message):
        hub_model(name, **settings)


def test_arguments_work_with_every_source_and_by_every_route(tmp_path):
    reference, text = plain_reference(data.read(GPT2)), "Hi<|endoftext|>"
    reference.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
    reference.encode_special_tokens = True
    expected, path = [*reference.encode(text).ids, 50256], data.hub_file(GPT2)
    settings = {"add_prefix_space": True, "add_eos_token": True, "split_special_tokens": True}
    sources = (GPT2, path, tokenmill.load(path), plain_reference(data.read(GPT2)))
    for tok in (
        tokenmill.loads(data.read(GPT2), **settings),
        *(tokenmill.load(it, **settings) for it in sources),
    ):
        assert pickle.loads(pickle.dumps(tok)).encode(text) == expected
    flags = [it for name in settings for it in ("--set", f"{name}=true")]
    assert json.loads(run("encode", GPT2, "--text", text, *flags).stdout) == expected


def test_a_folder_of_the_first_release_gives_its_ids(tmp_path):
    """It stated a letter as a role, and left padding in the file. The config is as that release wrote it."""
    reference = tokenizers.Tokenizer.from_buffer(data.read("protein-bpe"))
    reference.enable_truncation(5)
    config = {"pad_token": "A", "tokenizer_class": "PreTrainedTokenizerFast", "added_tokens_decoder": {}}
    files = {"tokenizer.json": reference.to_str(), CONFIG: json.dumps(config, indent=2) + "\n"}
    tok, text = tokenmill.load(write_folder(tmp_path, files)), "AALAAKAAVAALAAGAA"
    assert tok(text)["input_ids"].tolist() == [reference.encode(text).ids]
    assert tok.eos_token_id == reference.token_to_id("<eos>")


def test_a_folder_of_the_first_release_ignores_the_settings_that_it_only_copied(tmp_path):
    reference = plain_reference(data.read(T5))
    config = {"clean_up_tokenization_spaces": True, "split_special_tokens": True}
    config |= {"tokenizer_class": "PreTrainedTokenizerFast", "added_tokens_decoder": {}}
    files = {"tokenizer.json": reference.to_str(), CONFIG: json.dumps(config, indent=2) + "\n"}
    tok, text = tokenmill.load(write_folder(tmp_path, files)), "a , b != c</s>"
    assert tok.encode(text) == (ids := reference.encode(text).ids)
    assert tok.decode(ids) == reference.decode(ids)


def test_an_end_token_that_an_argument_names_is_the_one_added(tmp_path):
    model = data.read("tokenizers/other/sentencepiece/mistral-v1.model.xz")
    folder = write_folder(tmp_path, {"tokenizer.model": model}, tokenizer_class="LlamaTokenizer")
    tok = tokenmill.load(folder, add_eos_token=True, eos_token="<unk>")
    assert tok.encode("a", add_special_tokens=True)[2:] == [tok.token_to_id("<unk>")]


def test_special_tokens_that_come_later_stay_text_too():
    tok, expected = (
        hub_model(BERT, split_special_tokens=True),
        plain_reference(data.read(BERT)).encode("<x>").ids,
    )
    assert tok.with_tokens(["<x>"], special=True).encode("<x>") == expected
    assert tokenmill.load(tok, additional_special_tokens=["<x>"]).encode("<x>") == expected


def test_every_call_cuts_on_the_models_side():
    tok, expected = (
        hub_model(GPT2, truncation_side="left"),
        plain_reference(data.read(GPT2)).encode(" c d").ids,
    )
    assert (
        tok.encode("a b c d", max_length=2)
        == tok.encode_batch(["a b c d"], max_length=2).ids.tolist()
        == expected
    )


def test_the_hashes_in_manifests_of_the_first_release_are_known(tmp_path):
    write_folder(tmp_path, shared_vocabulary("bert"), tokenizer_class="BertTokenizer")
    toks = [hub_model(T5), hub_model("sentence-transformers/all-MiniLM-L6-v2"), tokenmill.load(tmp_path)]
    toks.append(tokenmill.loads(gguf.write(gguf.byte_level(["a b"]))))
    for tok, stored in zip(
        toks, ["170798cc83dec7e6", "5c909fe3df0ab954", "71dc4771688e2dd4", "5b3cecaa6835fd1f"], strict=True
    ):
        assert stored in [hashlib.sha256(it).hexdigest()[:16] for it in tok._former_dumps()]
