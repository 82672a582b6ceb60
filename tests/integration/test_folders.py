"""A model's folder beside transformers 5, where 4.57 agrees. tests/releases has both, and many more cases."""

import json

import pytest

import tokenmill
from tests.support import data
from tests.support.corpora import run
from tests.support.models import added
from tests.support.vocabularies import copy_of, write_folder

BERT, GPT2, ROBERTA = "google-bert/bert-base-uncased", "openai-community/gpt2", "FacebookAI/roberta-base"
WHISPER, XLMR = "openai/whisper-tiny", "FacebookAI/xlm-roberta-base"
TEXT = "Hello, Café 中文 world!"


def auto(source, **settings):
    data.hub_file(GPT2)
    return data.need("transformers").AutoTokenizer.from_pretrained(source, **settings)


def test_whisper_without_its_tokenizer_json(tmp_path):
    tok, theirs = tokenmill.load(copy_of(WHISPER, tmp_path, without="tokenizer.json")), auto(tmp_path)
    assert tok.encode(text := "Hello<|0.02|>, world!") == (ids := theirs.encode(text))
    assert (tok.get_vocab(), tok.decode(ids)) == (
        theirs.get_vocab(),
        theirs.decode(ids, skip_special_tokens=True),
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (BERT, {"do_lower_case": False}),
        (BERT, {"strip_accents": False}),
        (ROBERTA, {"add_prefix_space": True}),
        (ROBERTA, {"mask_token": "<mask>", "added_tokens_decoder": {"50264": added("<mask>", rstrip=True)}}),
        (WHISPER, {"language": "french", "task": "transcribe"}),
    ],
    ids=str,
)
def test_a_setting_counts_in_the_config_and_as_an_argument(tmp_path, name, settings):
    expected, plain = (
        auto(copy_of(name, tmp_path, **settings)).encode(text := f"{TEXT} <mask> a"),
        tokenmill.load(name),
    )
    assert plain.encode(text) != expected
    for tok in (
        tokenmill.load(tmp_path),
        tokenmill.load(name, **settings),
        tokenmill.load(plain, **settings),
    ):
        assert tok.encode(text) == expected


def test_a_model_is_not_cut_by_what_its_last_call_left_in_the_file():
    name, texts = "sentence-transformers/all-MiniLM-L6-v2", ["hi " * 200, "hi"]
    found = tokenmill.load(name)(texts)
    assert {field: rows.tolist() for field, rows in found.items()} == dict(auto(name)(texts, padding=True))
    assert tokenmill.load(data.hub_file(name))(texts)["input_ids"].shape == (2, 128)


def test_decoding_follows_the_config():
    theirs = auto(name := "intfloat/e5-small-v2")
    tok, ids = tokenmill.load(name), theirs.encode("I don't think it's ok , right ?")
    stream = tok.stream(skip_special_tokens=True)
    streamed = "".join(stream.step(id) or "" for id in ids) + stream.flush()
    assert tok.decode(ids) == streamed == theirs.decode(ids, skip_special_tokens=True)


def test_llama_pads_on_the_left(tmp_path):
    files = {"tokenizer.json": data.read("tokenizers/large/mistral-7b.json.xz")}
    tok = tokenmill.load(write_folder(tmp_path, files, tokenizer_class="LlamaTokenizer", pad_token="</s>"))
    expected = auto(tmp_path)(texts := ["a", "a b c"], padding=True).attention_mask
    assert tok(texts)["attention_mask"].tolist() == expected
    assert tok.collator(return_tensors="np")(texts)["attention_mask"].tolist() == expected


def test_a_model_without_token_types_gets_none():
    name = "facebook/esm2_t6_8M_UR50D"
    assert sorted(auto(name)(["M"], ["K"])) == sorted(tokenmill.load(name)(["M"], ["K"]))


@pytest.mark.parametrize("settings", [{}, {"do_lower_case": True}], ids=str)
def test_a_vocabulary_of_letters_for_speech(settings):
    name = "facebook/wav2vec2-base-960h"
    theirs, tok = auto(name, **settings), tokenmill.load(name, **settings)
    for text in ("HELLO WORLD", " Straße 1 <s> A "):
        assert tok.encode(text) == theirs.encode(text)
    frames = [0, 11, 11, 5, 15, 0, 15, 8, 4, 4, 0, 3, 4]
    for skip in (False, True):
        assert tok.decode(frames, skip) == theirs.decode(frames, skip_special_tokens=skip)


def test_a_vocabulary_for_each_language(tmp_path):
    tables = {
        it: {token: id for id, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *it])}
        for it in ("eng", "fra")
    }
    write_folder(tmp_path, {"vocab.json": tables}, tokenizer_class="Wav2Vec2CTCTokenizer")
    assert tokenmill.load(tmp_path, target_lang="fra").encode("a n") == auto(
        tmp_path, target_lang="fra"
    ).encode("a n")
    with pytest.raises(tokenmill.ConfigError, match="give target_lang"):
        tokenmill.load(tmp_path)


def test_a_setting_keeps_the_prompt_of_a_live_whisper():
    theirs = auto(WHISPER)
    theirs.set_prefix_tokens(language="de", task="translate")
    tok = tokenmill.load(theirs, predict_timestamps=True)
    theirs.set_prefix_tokens(predict_timestamps=True)
    assert tok.encode("a") == theirs.encode("a")


def test_targets_get_their_own_language(tmp_path):
    files = {"sentencepiece.bpe.model": data.read("tokenizers/other/sentencepiece/bpemb-nl.model.xz")}
    tokenmill.load(write_folder(tmp_path, files, tokenizer_class="NllbTokenizer")).save(tmp_path)
    languages = {"src_lang": "fra_Latn", "tgt_lang": "deu_Latn"}
    theirs, tok = auto(tmp_path, **languages), tokenmill.load(tmp_path, **languages)
    tok.save(f"{tmp_path}/copy/")
    assert auto(tmp_path / "copy")(text_target=["die katze"]) == theirs(text_target=["die katze"])
    for same in (tok, tokenmill.load(tmp_path / "copy"), tokenmill.load(theirs)):
        found = same(["le chat"], text_target=["die katze"])
        assert {field: rows.tolist() for field, rows in found.items()} == dict(
            theirs(["le chat"], text_target=["die katze"])
        )
    batch = tok.collator("a", target_column="b", return_tensors="np")([{"a": "le chat", "b": "die katze"}])
    assert batch["labels"].tolist() == theirs(text_target=["die katze"])["input_ids"]
    with pytest.raises(tokenmill.EncodeError, match="tgt_lang"):
        tokenmill.load(tmp_path)(["a"], text_target=["b"])


def test_converting_in_a_models_folder_keeps_its_ids(tmp_path):
    assert run("convert", copy_of(XLMR, tmp_path, without="tokenizer.json"), "-o", tmp_path).returncode == 0
    assert "tokenizer_class" not in json.loads((tmp_path / "tokenizer_config.json").read_text())
    assert auto(tmp_path).encode(TEXT) == auto(XLMR).encode(TEXT)


def test_a_config_that_forces_another_pipeline(tmp_path):
    texts = data.corpus("code", 20)
    write_folder(tmp_path, {"config.json": {"model_type": "qwen2"}})
    with pytest.raises(tokenmill.ConfigError, match=r"Qwen2Tokenizer.*approximate=True"):
        tokenmill.train(texts, 500).save(tmp_path)
    tok = tokenmill.train(texts, 500, like=tokenmill.loads(data.read("tokenizers/large/qwen2.json.xz")))
    tok.save(tmp_path)
    assert auto(tmp_path)(texts).input_ids == tok.encode_batch(texts).to_lists()
    tokenmill.train(texts, 500).save(tmp_path, overwrite=True, approximate=True)
