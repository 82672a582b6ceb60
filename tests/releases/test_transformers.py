"""Models' folders beside transformers 4.57 and 5. `make release-check` runs these.

TOKENMILL_TEST_TRANSFORMERS names the Pythons of two environments, one for each release, with a colon between.
"""

import functools
import json
import os
import subprocess

import pytest
import tokenizers

import tokenmill
from tests.support import data, observer
from tests.support.models import added
from tests.support.vocabularies import awkward_texts, copy_of, sentence_piece, write_folder

BERT, ROBERTA, XLMR = (
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
)
MODELS = [
    *data.HUB_MODELS, "facebook/esm2_t6_8M_UR50D", "dslim/bert-base-NER", "google/flan-t5-small",
    "facebook/bart-large-cnn", "facebook/wav2vec2-base-960h", "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]  # fmt: skip
TEXTS = [
    "Hello, Café 中文 world!", "I don't think it's ok , right ? a != b", "a  1 12,345, ``x''", "Answer: ",
    " x\n\n\ty  ", "HELLO WORLD", "MKVLA", "a <mask> b [MASK] <s> c</s> <unk>", "<extra_id_0> a<extra_id_99>",
    "<|0.00|> a<|en|>", "new <x> de_DE a", "",
]  # fmt: skip
ANY_CLASS = [
    {},
    {"padding_side": "left", "truncation_side": "left", "model_max_length": 77},
    {"clean_up_tokenization_spaces": True},
    {"clean_up_tokenization_spaces": False},
    {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]},
    {"split_special_tokens": True},
    {"add_prefix_space": True},
    {"add_prefix_space": False},
    {"add_bos_token": True, "add_eos_token": True},
    {"do_lower_case": True},
    {"do_lower_case": False},
    {"image_token": "<x>", "extra_special_tokens": {"image_token": "<x>"}},
]
BY_FAMILY = {
    ("bert-base", "MiniLM-L6", "mpnet", "e5"): [
        {"strip_accents": True},
        {"strip_accents": False},
        {"tokenize_chinese_chars": False},
    ],
    ("whisper",): [
        {"language": "french", "task": "transcribe"},
        {"language": "de"},
        {"task": "translate", "predict_timestamps": True},
    ],
    ("t5",): [{"legacy": False}],
}
LLAMA = [
    {"legacy": legacy} | space
    for legacy in (None, True, False)
    for space in ({}, {"add_prefix_space": True}, {"add_prefix_space": False})
]
LANGUAGES = {"src_lang": "de_DE", "tgt_lang": "ro_RO"}
# The classes that the Hub models lack, each with a SentencePiece model of its kind, and its settings.
MADE = {
    "Camembert": ("laser-50k", []),
    "Albert": ("albert", [{"do_lower_case": False}, {"keep_accents": True}]),
    "DebertaV2": ("albert", [{"do_lower_case": True}, {"split_by_punct": True}]),
    "Llama": (
        "mistral-v1",
        [*LLAMA, {"add_bos_token": False}, {"add_eos_token": True}, {"pad_token": "<x>"}],
    ),
    "Gemma": ("gemma", [{"add_bos_token": False, "add_eos_token": True}]),
    "MBart": ("xlmr", [LANGUAGES]),
    "MBart50": ("xlmr", [LANGUAGES]),
    "Nllb": ("mistral-v1", [{"src_lang": "fra_Latn", "tgt_lang": "deu_Latn"}, {"legacy_behaviour": True}]),
    "T5": ("t5", [{"extra_ids": 3}, {"extra_ids": 0}]),
}


@pytest.fixture(scope="module")
def releases():
    """Asks both at once."""
    if not (pythons := os.environ.get("TOKENMILL_TEST_TRANSFORMERS")):
        pytest.skip("TOKENMILL_TEST_TRANSFORMERS does not name two Pythons")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    children = [subprocess.Popen([it, "-I", observer.__file__], **pipes) for it in pythons.split(":")]

    def ask(folder, arguments, texts):
        for child in children:
            print(json.dumps([str(folder), arguments, texts]), file=child.stdin, flush=True)
        return [json.loads(child.stdout.readline()) for child in children]

    yield ask
    for child in children:
        child.communicate()


@functools.cache
def texts():
    return TEXTS + awkward_texts(30) + [text[:500] for text in data.corpus("multilingual", 3)]


def ours(tok, name, theirs):
    kind, *place = name.split()
    if kind == "ids":
        return tok.encode(texts()[int(place[0])])
    if kind == "text":
        return [theirs[0], tok.decode(theirs[0], place[1] == "True")]
    if kind == "pair":
        pair = tok(*observer.PAIR, return_token_type_ids=True)
        return [pair["input_ids"][0].tolist(), pair["token_type_ids"][0].tolist()]
    if kind == "labels":
        return tok("a", text_target=observer.PAIR[0])["labels"][0].tolist()
    return "token_type_ids" in tok("a") if kind == "fields" else getattr(tok, name)


def by_the_file(folder, name, theirs):
    """What tokenizer.json says. None for what it has no say in."""
    reference = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    kind, *place = name.split()
    if kind == "ids":
        return reference.encode(texts()[int(place[0])]).ids
    if kind == "pair":
        return [(pair := reference.encode(*observer.PAIR)).ids, pair.type_ids]
    return [theirs[0], reference.decode(theirs[0], place[1] == "True")] if kind == "text" else None


def assert_follows(tok, folder, four, five, is_argument):
    """Both where they agree. Else 4.57, or the tokenizer.json if there is one, with a note on 5."""
    has_file, has_note = (
        (folder / "tokenizer.json").exists(),
        any("transformers 5" in it for it in tok.diagnostics),
    )
    four, five = (it if "error" not in it else None for it in (four, five))
    for name, expected in (four or five).items():
        found, other = ours(tok, name, expected), (five or four).get(name)
        seen = (name, texts()[int(name.split()[1])] if " " in name else None, found, expected, other)
        if four and five and expected == other:
            assert found == expected, seen
        elif found != expected:
            # An argument takes effect, even if only one release gives it any.
            as_in_5 = other is not None and ours(tok, name, other) == other
            in_file = by_the_file(folder, name, expected) if has_file else None
            assert found == in_file or (
                as_in_5 and (is_argument or in_file is None or name.startswith("text"))
            ), seen
            # These take no types. 4.57 miscounts ESM's, and MPNet's are those of its published file.
            is_moot = (
                name == "pair" and found[0] == expected[0] and tok._companions.class_name in ("Esm", "MPNet")
            )
            assert has_file or is_argument or is_moot or not four, seen
        if name.startswith("ids") and five and found != five[name] and not is_argument:
            assert has_note, seen


def check(releases, tmp_path, make, settings):
    four, five = releases(folder := make(tmp_path / "config", **settings), {}, texts())
    if "error" in four and "error" in five:
        with pytest.raises((tokenmill.ConfigError, FileNotFoundError)):
            tokenmill.load(folder)
        return
    if "error" in four and not (folder / "tokenizer.json").exists():
        # Only transformers 5 has a way to read these files.
        with pytest.raises(tokenmill.ConfigError, match="AutoTokenizer"):
            tokenmill.load(folder)
        return
    # Beside a tokenizer.json 4.57 ignores these, and they count all the same.
    is_prompted = settings.keys() & {"language", "task"} and (folder / "tokenizer.json").exists()
    prompted = {name: it for name, it in five.items() if name.startswith(("ids", "pair")) and is_prompted}
    assert_follows(tok := tokenmill.load(folder), folder, four | prompted, five, is_argument=False)
    if settings not in ANY_CLASS[1:]:
        assert_saving_in_place_changes_nothing(releases, tok, folder, four, five)
    if not settings:
        return
    four, five = releases(folder := make(tmp_path / "arguments"), settings, texts())
    is_ignored = four == releases(folder, {}, texts())[0]
    try:
        tok = tokenmill.load(folder, **settings)
    except tokenmill.ConfigError:
        # A role never adds a token.
        assert is_ignored or "error" in four or "pad_token" in settings
        return
    if is_ignored and four != five and (folder / "tokenizer.json").exists() and any(folder.glob("*.model")):
        # Beside a tokenizer.json, 4.57 shows what its class would do only when it is told to convert again.
        again = {"from_slow": True, "add_prefix_space": True}
        converted = releases(folder, again | settings, texts())[0]
        five |= {
            name: it
            for name, it in converted.items()
            if name != "fields" and five.get(name) != four.get(name)
        }
    assert_follows(tok, folder, four, five, is_argument=True)


def assert_saving_in_place_changes_nothing(releases, tok, folder, four, five):
    tok.save(folder)
    assert_follows(tokenmill.load(folder), folder, four, five, is_argument=True)
    agreed = {name: it for name, it in four.items() if it == five.get(name)}
    for after in releases(folder, {}, texts()):
        assert {name: after.get(name) for name in agreed} == agreed


# These have no oracle. ESM then loses its residues. In the others, each release is wrong in its own way.
LEFT_OUT = [
    ("facebook/esm2_t6_8M_UR50D", {"split_special_tokens": True}),
    ("google/flan-t5-small", {"add_prefix_space": False}),
    ("HuggingFaceTB/SmolLM2-135M-Instruct", {"add_bos_token": True, "add_eos_token": True}),
]


def hub_cases():
    for model in MODELS:
        more = [
            it for names, cases in BY_FAMILY.items() if any(name in model for name in names) for it in cases
        ]
        for settings in (it for it in [*ANY_CLASS, *more] if (model, it) not in LEFT_OUT):
            yield pytest.param(model, settings, id=f"{model} {settings or 'plain'}")


@pytest.mark.parametrize("without", ["", "tokenizer.json"])
@pytest.mark.parametrize(("model", "settings"), list(hub_cases()))
def test_hub_models(releases, tmp_path, model, settings, without):
    if not without or without in data.hub_files(model):
        check(releases, tmp_path, lambda folder, **it: copy_of(model, folder, without, **it), settings)


@pytest.mark.parametrize("model", [BERT, ROBERTA, XLMR, "openai-community/gpt2"])
def test_the_flags_of_tokens(releases, tmp_path, model):
    id_of = tokenizers.Tokenizer.from_buffer(data.read(model)).token_to_id
    listed = {
        str(id): added(it, rstrip=True) for it in ("[MASK]", "<mask>", "<s>") if (id := id_of(it)) is not None
    }
    listed |= {"900000": added("new", False, single_word=True), "900001": added("<x>", lstrip=True)}
    roles = {"mask_token": "<mask>"} if id_of("<mask>") else {}
    folder = copy_of(model, tmp_path, added_tokens_decoder=listed, **roles)
    assert_follows(tokenmill.load(folder), folder, *releases(folder, {}, texts()), is_argument=False)


def pieces(name):
    if name != "gemma":
        return data.read(f"tokenizers/other/sentencepiece/{name}.model.xz")
    ids = {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "bos_piece": "<bos>", "eos_piece": "<eos>"}
    spaces = {
        "add_dummy_prefix": False,
        "remove_extra_whitespaces": False,
        "normalization_rule_name": "identity",
    }
    symbols = ["<mask>", "<end_of_turn>", "\n"]
    return sentence_piece(model_type="bpe", byte_fallback=True, user_defined_symbols=symbols, **ids, **spaces)


@pytest.mark.parametrize("with_file", [False, True])
@pytest.mark.parametrize(
    ("name", "settings"), [(name, it) for name, (_, cases) in MADE.items() for it in [{}, *cases]], ids=str
)
def test_classes_that_no_hub_model_has(releases, tmp_path, name, settings, with_file):
    file = {
        "Albert": "spiece",
        "T5": "spiece",
        "DebertaV2": "spm",
        "Llama": "tokenizer",
        "Gemma": "tokenizer",
    }
    files = {f"{file.get(name, 'sentencepiece.bpe')}.model": pieces(MADE[name][0])}
    config = {"tokenizer_class": f"{name}Tokenizer"}
    if with_file:
        program = "import sys, transformers as t; p = sys.argv[1]\n"
        program += "t.AutoTokenizer.from_pretrained(p).save_pretrained(p)"
        four = os.environ["TOKENMILL_TEST_TRANSFORMERS"].split(":")[0]
        subprocess.run(
            [four, "-I", "-c", program, write_folder(tmp_path / "made", files, **config)],
            check=True,
            capture_output=True,
        )
        files = {path.name: path.read_bytes() for path in (tmp_path / "made").iterdir()}
        config = json.loads(files["tokenizer_config.json"])
    check(releases, tmp_path, lambda folder, **it: write_folder(folder, files, **config | it), settings)
