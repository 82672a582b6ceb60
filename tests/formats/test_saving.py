"""What was saved loads as it was, or saving raised. And saving destroys nothing."""

import base64
import contextlib
import functools
import os
import pickle
import random

import pytest
import tokenizers

import tokenmill
from tests.support import data, gguf
from tests.support.corpora import contents, json_lines, run, write
from tests.support.models import CONFIG, FORMS, as_text, model_folder
from tests.support.texts import awkward
from tests.support.vocabularies import sentence_piece, write_folder
from tokenmill._config.alphabets import BYTE_ALPHABET

ROLES = ("bos", "eos", "unk", "pad", "mask", "cls", "sep")
MARKED = [
    "<s>",
    "</s>",
    "<unk>",
    "<|end|>",
    "<|endoftext|>",
    "<tool>",
    "[MASK]",
    "<mask>",
    "<new>",
    "new",
    "ab",
    "de_DE",
]
TEXTS = [awkward(random.Random(seed), MARKED) for seed in range(40)] + ["the tests , it ' s run"]
RANKS = [*(bytes([byte]) for byte in range(256)), b"ab", b"th", b"the"]
TEMPLATE = "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}{{ pad_token }}"


@functools.cache
def models():
    """By name: the files of a folder, and the arguments that loading it takes."""
    ranks = [base64.b64encode(token).decode() for token in RANKS]
    limits = {
        "pattern": r"\S+|\s",
        "default_vocab_size": 289,
        "default_num_special_tokens": 30,
        "version": "v3",
    }
    unigram, bpe = (
        sentence_piece(),
        sentence_piece(model_type="bpe", byte_fallback=True, user_defined_symbols=["<tool>"]),
    )
    words = "\n".join(
        ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "<s>", "</s>", *"abs',", "##b", "it", "the"]
    )
    merges = {"vocab.json": {it: id for id, it in enumerate([*BYTE_ALPHABET, "ab"])}, "merges.txt": "a b\n"}
    controls = [("<|end|>", 3), ("</s>", 3), ("<pad>", 1), ("ab", 4), ("bc", 4)]
    files = {
        "unigram": {"a.model": unigram},
        "bpe": {"a.model": bpe, CONFIG: {"pad_token": "<p>", "chat_template": TEMPLATE}},
        "words": {"a.model": sentence_piece(model_type="word")},
        "tekken": {
            "tekken.json": {
                "config": limits,
                "vocab": [{"rank": at, "token_bytes": it} for at, it in enumerate(ranks)],
            }
        },
        "gguf llama": {"a.gguf": gguf.write(gguf.pieces(("ab", -1, 1), ("ba", -1, 1), ("<tool>", 0, 4)))},
        "gguf gpt2": {
            "a.gguf": gguf.write(
                gguf.byte_level(["t h"], controls, eos_token_id=257, padding_token_id=259)
                | {"tokenizer.chat_template": TEMPLATE}
            )
        },
        "gguf plain": {"a.gguf": gguf.write(gguf.byte_level(["t h"], controls[:2], eos_token_id=257))},
        "gguf gemma4": {"a.gguf": gguf.write(gguf.characters(["a b"]))},
        "Bert": {"vocab.txt": words, "config.json": {"model_type": "bert"}},
        "Esm": {
            "vocab.txt": "<cls>\n<pad>\n<eos>\n<unk>\na\n.\n<mask>",
            "config.json": {"model_type": "esm"},
        },
        "Wav2Vec2": {
            "vocab.json": {it: id for id, it in enumerate(["<pad>", "<unk>", *"|ABTHE"])},
            "config.json": {"model_type": "wav2vec2"},
        },
    }
    classes = {name: {"a.model": unigram} for name in ("T5", "XLMRoberta", "MBart", "Albert")} | {
        "Llama": {"a.model": bpe}
    }
    classes |= dict.fromkeys(["GPT2", "Roberta", "Qwen2"], merges)
    files |= {name: it | {CONFIG: {"tokenizer_class": f"{name}Tokenizer"}} for name, it in classes.items()}
    files |= {name: as_text(it) for name, it in FORMS.items()}
    files |= {name: {"tokenizer.json": data.read(name)} for name in data.REGULAR}
    lines = "".join(f"{token} {rank}\n" for rank, token in enumerate(ranks))
    special = {"pattern": r"\S+|\s", "special_tokens": {"<|end|>": 300, "</s>": 300, "<tool>": 305}}
    return {name: (it, {}) for name, it in files.items()} | {"ranks": ({"a.tiktoken": lines}, special)}


SETTINGS = [
    {"padding_side": "left", "model_max_length": 9},
    {"add_prefix_space": True},
    {"add_prefix_space": False},
    {"do_lower_case": False},
    {"add_eos_token": True},
    {"add_bos_token": False},
    {"clean_up_tokenization_spaces": True},
    {"clean_up_tokenization_spaces": False},
    {"split_special_tokens": True},
    {"pad_token": "a"},
    {"eos_token": "<s>"},
    {"chat_template": {"default": TEMPLATE, "a b": "x"}},
    {"chat_template": TEMPLATE},
    {"extra_special_tokens": {"image_token": "<new>"}},
    {"src_lang": "de_DE", "tgt_lang": "ro_RO"},
    {"model_input_names": ["input_ids", "attention_mask"]},
]
CHANGES = [
    lambda tok, rng: tokenmill.load(tok, **rng.choice(SETTINGS)),
    lambda tok, rng: tokenmill.load(tok, **rng.choice(SETTINGS)),
    lambda tok, rng: tok.with_tokens(rng.sample(MARKED, 2), special=rng.random() < 0.5),
    lambda tok, rng: tok.extend(TEXTS, 3),
    lambda tok, rng: tok.prune(TEXTS, len(tok) - 2)[0],
    lambda tok, rng: tokenmill.train(TEXTS, 700, like=tok),
    lambda tok, rng: pickle.loads(pickle.dumps(tok)),
]


def attempt(call):
    try:
        return call()
    except tokenmill.TokenmillError as error:
        return str(error)


def in_one_file(tok):
    rows = [attempt(functools.partial(tok.encode, text, "ab")) for text in TEXTS]
    return rows, tok.get_vocab()


def in_a_folder(tok):
    rows = [it for it in in_one_file(tok)[0] if isinstance(it, list)]
    calls = (
        lambda: tok(TEXTS[-3:], truncation=bool(tok.model_max_length) or None),
        lambda: tok("a", "b", text_target="c"),
    )
    return {
        "ids": in_one_file(tok),
        "text": [tok.decode_batch(rows, skip) for skip in (False, True)],
        "roles": [getattr(tok, f"{role}_token_id") for role in ROLES],
        "templates": (
            tok.chat_template,
            attempt(lambda: tok.render_chat([{"role": "user", "content": "a"}])),
        ),
        "calls": [
            attempt(lambda call=call: {name: it.tolist() for name, it in call().items()}) for call in calls
        ],
        "attributes": (tok.special_ids, tok.padding_side, tok.truncation_side, tok.model_max_length),
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(data.scaled(240)))
def test_what_was_saved_loads_as_it_was(tmp_path, seed):
    data.need("jinja2")
    rng, names = random.Random(seed), list(models())
    files, options = models()[names[seed % len(names)]]
    home = write_folder(tmp_path / "home", files)
    tok = tokenmill.load(home if rng.random() < 0.8 else home / next(iter(files)), **options)
    for change in rng.choices(CHANGES, k=rng.randrange(4)):
        with contextlib.suppress(tokenmill.TokenmillError):
            tok = change(tok, rng)
    other = write_folder(tmp_path / "other", rng.choice(list(models().values()))[0])
    for folder in (tmp_path / "new", home, other):
        before = contents(tmp_path)
        try:
            tok.save(f"{folder}/")
        except FileExistsError:
            assert folder.name != "new"
            assert contents(tmp_path) == before
            tok.save(folder, overwrite=True)
        assert in_a_folder(tokenmill.load(folder)) == in_a_folder(tok), folder.name
    for path in (
        tmp_path / "one.json",
        write_folder(tmp_path / "beside", {CONFIG: {"eos_token": "<s>"}}) / "one.json",
    ):
        if is_exact := not isinstance(attempt(functools.partial(tok.save, path)), str):
            assert in_one_file(tokenmill.load(path)) == in_one_file(tok)
        else:
            tok.save(path, approximate=True)
        again = tokenmill.load(path)
        for role in ROLES:
            assert getattr(again, f"{role}_token_id") in (None, getattr(tok, f"{role}_token_id")), role
        ids = tokenizers.Tokenizer.from_file(str(path)).encode(TEXTS[-1]).ids
        assert not is_exact or again.decode(ids) == tok.decode(ids)


def sample(name, path):
    return write(path, data.read(f"tokenizers/other/{name}.xz"))


def test_one_file_never_gets_another_end_token(tmp_path):
    assert (
        run(
            "convert", sample("gguf/qwen35.gguf", tmp_path / "m.gguf"), "-o", tmp_path / "out.json"
        ).returncode
        == 0
    )
    assert tokenmill.load(tmp_path / "out.json").eos_token_id == 151_643


def test_a_saved_folder_has_sentencepieces_ids_and_its_model(tmp_path):
    path, texts = (
        sample("sentencepiece/t5.model", tmp_path / "m.model"),
        [*data.corpus("code", 50), "naïve -------"],
    )
    theirs = data.need("sentencepiece").SentencePieceProcessor(model_file=str(path))
    assert "--approximate" in run("convert", path, "-o", tmp_path / "out.json").stderr
    assert run("convert", path, "-o", f"{tmp_path}/out/").returncode == 0
    tok, rows = tokenmill.load(tmp_path / "out"), theirs.encode(texts)
    assert (tok.encode_batch(texts).to_lists(), tok.decode_batch(rows)) == (rows, theirs.decode(rows))
    assert (tmp_path / "out/tokenizer.model").read_bytes() == path.read_bytes()


def test_the_supplement_counts_only_beside_its_own_file(tmp_path):
    tokenmill.loads(sentence_piece()).save(tmp_path)
    tok = tokenmill.load(write_folder(tmp_path, {"tokenizer.json": data.read("protein-bpe"), CONFIG: {}}))
    assert tok.encode("MKV") == tokenizers.Tokenizer.from_buffer(data.read("protein-bpe")).encode("MKV").ids
    assert any("tokenmill.json" in it for it in tok.diagnostics)
    with pytest.raises(tokenmill.ConfigError, match=r"tokenmill\.json: it is damaged"):
        tokenmill.load(write_folder(tmp_path, {"tokenmill.json": "{"}))


@pytest.mark.parametrize("name", ["model.gguf", "corpus.jsonl", CONFIG, "out/tokenizer.json"])
def test_no_other_file_is_ever_replaced(tmp_path, name):
    write_folder(
        tmp_path,
        {"model.gguf": gguf.write(gguf.pieces()), "corpus.jsonl": json_lines(["a"]), CONFIG: {"a": 1}},
    )
    write(tmp_path / "out/tokenizer.json", json_lines(["a"]))
    tok, before = tokenmill.load(tmp_path / "model.gguf").with_tokens(["<x>"]), contents(tmp_path)
    with pytest.raises(FileExistsError, match="never replaced"):
        tok.save(tmp_path / name.removesuffix("/tokenizer.json"), overwrite=True, approximate=True)
    assert contents(tmp_path) == before


def test_another_models_tokenizer_goes_whole_and_only_when_asked(tmp_path):
    files = models()["Roberta"][0] | FORMS["files of templates"] | FORMS["the map alone"]
    write_folder(tmp_path, files | {"a.gguf": gguf.write(gguf.pieces()), "model.safetensors": "weights"})
    tok, before = tokenmill.load(data.fixture("protein-bpe")), contents(tmp_path)
    for path in (tmp_path, tmp_path / "tokenizer.json"):
        with pytest.raises(FileExistsError, match="overwrite=True"):
            tok.save(path)
    assert contents(tmp_path) == before
    tok.save(tmp_path, overwrite=True)
    assert sorted(contents(tmp_path)) == ["a.gguf", "model.safetensors", "tokenizer.json", CONFIG]
    tok.save(tmp_path)


def test_a_changed_tokenizer_goes_back_where_it_came_from(tmp_path):
    for source in (
        write(tmp_path / "a.json", data.read("protein-bpe")),
        model_folder(tmp_path / "b", FORMS["strings"]),
    ):
        tok = tokenmill.load(source)
        for token in ("<x>", "<y>"):
            (tok := tok.with_tokens([token])).save(source)
        assert tokenmill.load(source).get_vocab() == tok.get_vocab()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        tok.save(tmp_path / "a.json")


def test_a_link_in_a_folder_is_replaced_and_not_followed(tmp_path):
    blob = write(tmp_path / "blob", data.read("protein-bpe"))
    (tmp_path / "snapshot").mkdir()
    os.symlink(blob, tmp_path / "snapshot/tokenizer.json")
    tokenmill.load(tmp_path / "snapshot").with_tokens(["<x>"]).save(tmp_path / "snapshot")
    assert blob.read_bytes() == data.read("protein-bpe")


@pytest.mark.parametrize("command", ["inspect", "compare"])
def test_a_page_replaces_only_an_earlier_page(tmp_path, command):
    tok, corpus = data.fixture("protein-bpe"), write(tmp_path / "c.jsonl", json_lines(["MKV"]))
    arguments = (command, tok, corpus) if command == "inspect" else (command, tok, tok, "--on", corpus)
    write(tmp_path / "mine.html", "<!doctype html><p>Mine")
    before = contents(tmp_path)
    for name, cause in (("c.jsonl", "it is an input"), ("mine.html", "it is no page")):
        assert cause in run(*arguments, "--html", tmp_path / name).stderr
        with pytest.raises(FileExistsError, match=cause):
            getattr(tokenmill.corpus, command)(
                tok if command == "inspect" else [tok, tok], corpus, html=tmp_path / name
            )
    assert contents(tmp_path) == before
    assert [run(*arguments, "--html", tmp_path / "out.html").returncode for _ in range(2)] == [0, 0]


def test_training_never_removes_its_input(tmp_path):
    corpus = write(tmp_path / "vocab.txt", b"some\nwords\nto\nlearn\n")
    done = run("train", corpus, "-o", tmp_path, "--size", "260", "--overwrite")
    assert done.returncode
    assert "it is an input" in done.stderr
    assert os.listdir(tmp_path) == ["vocab.txt"]


def test_one_file_is_not_saved_under_a_config_that_would_undo_it(tmp_path):
    write_folder(
        tmp_path,
        {"vocab.txt": "[UNK]\n[CLS]\n[SEP]\na\nA\n"},
        tokenizer_class="BertTokenizer",
        do_lower_case=True,
    )
    tokenmill.load(tmp_path).save(tmp_path / "tokenizer.json")
    with pytest.raises(tokenmill.ConfigError, match="would undo"):
        tokenmill.load(tmp_path, do_lower_case=False).save(tmp_path / "tokenizer.json")


def test_saving_back_spares_what_was_written_since(tmp_path):
    tok = tokenmill.load(write_folder(tmp_path, {"tokenizer.json": data.read("protein-bpe")}))
    for token in ("<x>", "<y>"):
        tok.with_tokens([token]).save(tmp_path)
    template = write(tmp_path / "chat_template.jinja", TEMPLATE.encode())
    with pytest.raises(FileExistsError, match="changed after"):
        tok.save(tmp_path)
    assert template.read_text() == TEMPLATE
