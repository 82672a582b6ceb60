"""Vocabulary files as people save them, and damaged. tests/integration compares them with transformers."""

import codecs
import pickle
import random
import warnings

import pytest

import tokenmill
from tests.support import data
from tests.support.compare import plain_reference
from tests.support.vocabularies import awkward_texts, shared_vocabulary, write_folder

CONFIG = "tokenizer_config.json"
WORDS = {"vocab.txt": "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n##b\né\n"}
MERGES = {
    "vocab.json": '{"a": 0, "b": 1,\n"#": 2, "ab": 3, "##": 4}\n',
    "merges.txt": "#version: 0.2\n# #\na b\n",
}
SMALL = {
    "BertTokenizer": WORDS,
    "GPT2Tokenizer": MERGES,
    "EsmTokenizer": {"vocab.txt": "<cls>\n<pad>\n<eos>\n<unk>\nA\nB\nAB\n<mask>\n"},
}
SAVED_FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
}


@pytest.mark.parametrize(
    ("name", "class_name", "model"),
    [
        ("bert", "BertTokenizer", "google-bert/bert-base-uncased"),
        ("gpt2", "GPT2TokenizerFast", "openai-community/gpt2"),
    ],
)
def test_the_ids_are_those_of_the_published_json(tmp_path, name, class_name, model):
    write_folder(tmp_path, shared_vocabulary(name), tokenizer_class=class_name)
    tok = tokenmill.load(tmp_path, clean_up_tokenization_spaces=False)
    texts = awkward_texts(300) + [it for name in data.CORPORA for it in data.corpus(name, data.scaled(3))]
    reference = plain_reference(data.read(model))
    expected = [it.ids for it in reference.encode_batch(texts)]
    assert tok.encode_batch(texts).to_lists() == expected
    assert tok.decode_batch(expected) == reference.decode_batch(expected)


def test_esm_is_a_table_of_bytes(tmp_path):
    tok = tokenmill.load(write_folder(tmp_path, shared_vocabulary("esm"), tokenizer_class="EsmTokenizer"))
    assert "25 bytes map straight to ids" in tok.explain()


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("name", SMALL)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, name, form):
    clean = tokenmill.load(write_folder(tmp_path / "clean", SMALL[name], tokenizer_class=name))
    files = {file: SAVED_FORMS[form](text) for file, text in SMALL[name].items()}
    folder = write_folder(tmp_path / "saved", files, tokenizer_class=name)
    for source in (folder, folder / next(iter(files))):
        assert pickle.dumps(tokenmill.load(source)) == pickle.dumps(clean)


def test_empty_lines_count_and_a_repeated_token_keeps_its_last_id(tmp_path):
    files = {"vocab.txt": WORDS["vocab.txt"] + "\na \n"}
    tok = tokenmill.load(write_folder(tmp_path, files, tokenizer_class="BertTokenizer"))
    assert tok.encode("a b") == [2, 10, 6, 3]


def test_the_model_type_tells_the_class(tmp_path):
    write_folder(tmp_path, MERGES | {"config.json": {"model_type": "gpt2"}})
    assert tokenmill.load(tmp_path).encode("ab##") == [3, 4]


@pytest.mark.parametrize(
    ("files", "config", "cause"),
    [
        (WORDS, {}, r"bare vocab\.txt.*tokenizer_class"),
        (MERGES | {"config.json": {"model_type": "xlm"}}, {}, r"bare vocab\.json.*'xlm'"),
        (
            WORDS,
            {"tokenizer_class": "BertJapaneseTokenizer"},
            "'BertJapaneseTokenizer'.*not known.*AutoTokenizer",
        ),
        (WORDS, {"tokenizer_class": "BertTokenizer", "auto_map": {"AutoTokenizer": ["a.B"]}}, "model's code"),
        (WORDS, {"tokenizer_class": "GPT2Tokenizer"}, r"reads a vocab\.json and a merges\.txt"),
        (WORDS, {"tokenizer_class": "EsmTokenizer"}, "lacks its unk_token '<unk>'"),
        (WORDS, {"tokenizer_class": "BertTokenizer", "do_lower_case": "no"}, "do_lower_case.*true or false"),
        (WORDS, {"tokenizer_class": "BertTokenizer", "cls_token": None}, "needs a cls_token"),
        ({"vocab.json": MERGES["vocab.json"]}, {"tokenizer_class": "GPT2Tokenizer"}, r"no .*merges\.txt"),
    ],
)
def test_no_pipeline_is_guessed(tmp_path, files, config, cause):
    with pytest.raises(tokenmill.ConfigError, match=cause):
        tokenmill.load(write_folder(tmp_path, files, **config))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("vocab.txt", b"", "empty"),
        ("vocab.txt", b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        ("vocab.txt", WORDS["vocab.txt"].encode("utf-16"), "UTF-16"),
        ("vocab.txt", WORDS["vocab.txt"].encode("latin-1"), "not UTF-8 at byte"),
        ("vocab.txt", WORDS["vocab.txt"].encode()[:-2], "cut off"),
        ("vocab.txt", WORDS["vocab.txt"].encode() + bytes(99), "zero bytes"),
        ("vocab.json", MERGES["vocab.json"][:-5], "cut off"),
        ("vocab.json", MERGES["vocab.json"].replace("4", "9" * 12), "ids"),
        ("merges.txt", "a b\na", "line 2 is not two tokens"),
        ("merges.txt", "a b\nb a", "line 2 needs a token"),
        ("merges.txt", "<!DOCTYPE html>", "HTML"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, file, content, cause):
    name = "BertTokenizer" if file == "vocab.txt" else "GPT2Tokenizer"
    with pytest.raises(tokenmill.ConfigError, match=f"{file}: .*{cause}"):
        tokenmill.load(write_folder(tmp_path, SMALL[name] | {file: content}, tokenizer_class=name))


def test_files_that_are_cut_between_tokens(tmp_path):
    files = shared_vocabulary("gpt2")
    start = b"\n".join(files["merges.txt"].split(b"\n")[:9000])
    with pytest.raises(tokenmill.ConfigError, match="cut off: it has 8999 merges"):
        tokenmill.load(write_folder(tmp_path, files | {"merges.txt": start}, tokenizer_class="GPT2Tokenizer"))
    with pytest.raises(tokenmill.ConfigError, match="cut off: it has 8999 merges"):
        tokenmill.load(write_folder(tmp_path, {"merges.txt": start + b"\n"}))
    with pytest.raises(tokenmill.ConfigError, match="cut off: it has 9 lines"):
        tokenmill.load(
            write_folder(tmp_path / "b", WORDS | {"config.json": {"model_type": "bert", "vocab_size": 30522}})
        )
    # Added tokens account for the rest.
    added = {f"<{id}>": id for id in range(9, 2000)}
    files = {"config.json": {"model_type": "bert", "vocab_size": 2000}, "added_tokens.json": added}
    assert tokenmill.load(write_folder(tmp_path / "c", WORDS | files)).token_to_id("<1999>") == 1999


SETTINGS = [
    "tokenizer_class", "unk_token", "cls_token", "eos_token", "mask_token", "image_token", "do_lower_case",
    "strip_accents", "add_bos_token", "added_tokens_decoder", "additional_special_tokens", "auto_map",
    "extra_special_tokens", "chat_template", "model_max_length", "model_input_names", "language", "task",
    "clean_up_tokenization_spaces", "word_delimiter_token", "target_lang", "pad_token",
]  # fmt: skip
VALUES = [
    None, True, 0, 1.5, "", "a", "A", "\ud800", "\0", [], ["a", {"content": "x"}], [[]], {}, {"content": ""},
    {"content": "b", "single_word": True}, {"9": {"content": "x"}}, {"0": "A"}, {"mask_token": "q"},
    "RobertaTokenizer", "CLIPTokenizer", "Qwen2Tokenizer", "MPNetTokenizer", "WhisperTokenizer",
    "Wav2Vec2CTCTokenizer", "T5Tokenizer",
]  # fmt: skip


def mutated(content, rng):
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(content) + 1)
        new = rng.choice([b"", b"\n", b" ", b"\r", b'"', b"4294967295", rng.randbytes(1), content[:at]])
        content = content[:at] + new + content[at + rng.choice([0, 1, 4, 99]) :]
    return content


@pytest.mark.parametrize("name", SMALL)
def test_mutated_files_load_or_are_refused(tmp_path, name):
    rng, loaded = random.Random(name), 0
    for _ in range(data.scaled(200)):
        files = {file: mutated(text.encode(), rng) for file, text in SMALL[name].items()}
        config = {"tokenizer_class": name} | {
            key: rng.choice(VALUES) for key in rng.sample(SETTINGS, rng.randrange(3))
        }
        try:
            with warnings.catch_warnings(action="ignore"):
                tok = tokenmill.load(write_folder(tmp_path, files, **config))
        except tokenmill.ConfigError:
            continue
        loaded += 1
        text = "ab AB A [MASK]<mask> ##é"
        assert tok.encode(text) == plain_reference(tok.to_str()).encode(text).ids, (files, config)
    assert loaded
