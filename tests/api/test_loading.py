"""Sources, roles, and the forms in which people save a file."""

import codecs
import json
import os
import shutil
import subprocess
import sys
import warnings

import pytest
import tokenizers

import tokenmill
from tests.support import data
from tests.support.compare import plain_reference

TEXTS = ["MKVLA", "A B C", "hi there, Tim!", "Hi [INST]a b[/INST]", ""]
SAVED_FORMS = {
    "title": lambda source: b"tokenizer.json\n\n" + source,
    "byte-order mark": lambda source: codecs.BOM_UTF8 + source,
    "both, with CRLF": lambda source: (
        codecs.BOM_UTF8 + (b"tokenizer.json\n\n" + source).replace(b"\n", b"\r\n")
    ),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("name", [*data.REGULAR, "inst-handwritten"])
def test_a_file_as_people_save_it_gives_the_clean_result(name, form, tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_bytes(SAVED_FORMS[form](data.read(name)))
    with pytest.warns(tokenmill.RepairWarning) as caught:
        tok = tokenmill.load(path)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="ignore"):
        clean = data.read(name) if name in data.REGULAR else tokenmill.loads(data.read(name)).to_str()
    assert [tok.encode(text) for text in TEXTS] == [plain_reference(clean).encode(text).ids for text in TEXTS]
    with pytest.raises(tokenmill.ConfigError, match="strict=True"):
        tokenmill.load(path, strict=True)


def test_every_kind_of_source(tmp_path):
    source = data.read("abc-template")
    (tmp_path / "tokenizer.json").write_bytes(source)
    live = tokenizers.Tokenizer.from_buffer(source)
    loaded = [tokenmill.load(place) for place in (tmp_path, str(tmp_path), tmp_path / "tokenizer.json", live)]
    loaded += [tokenmill.loads(text) for text in (source, source.decode(), bytearray(source))]
    assert [tok.encode("A B", "C") for tok in loaded] == [live.encode("A B", "C").ids] * 7


def test_what_is_no_source(tmp_path):
    for absent in (tmp_path / "absent", str(tmp_path / "absent"), "absent.json", "./absent"):
        with pytest.raises(FileNotFoundError, match="absent"):
            tokenmill.load(absent)
    with pytest.raises(FileNotFoundError, match=r"has no tokenizer\.json"):
        tokenmill.load(tmp_path)
    with pytest.raises(TypeError, match="loads"):
        tokenmill.load(b"{}")
    with pytest.raises(FileNotFoundError, match="use loads"):
        tokenmill.load(data.read("abc-template").decode())
    with pytest.raises(TypeError, match="dict"):
        tokenmill.loads({})


@pytest.mark.parametrize(("content", "cause"), [("", "empty"), ("version https://git-lfs", "LFS pointer")])
def test_a_failed_download_beside_the_file_is_named(tmp_path, content, cause):
    shutil.copy(data.fixture("abc-template"), tmp_path / "tokenizer.json")
    (tmp_path / "tokenizer_config.json").write_text(content)
    with pytest.raises(tokenmill.ConfigError, match=rf"tokenizer_config\.json: .*{cause}"):
        tokenmill.load(tmp_path)


ROBERTA = {"type": "RobertaProcessing", "sep": ["B", 2], "cls": ["A", 1], "add_prefix_space": True}


@pytest.mark.parametrize(
    "change",
    [
        {"post_processor": ROBERTA | {"trim_offsets": None}},
        {"post_processor": ROBERTA | {"trim_offsets": 1}},
        {"pre_tokenizer": {"type": "Punctuation", "behavior": {"Removed": None}}},
        {
            "truncation": {
                "strategy": {"OnlyFirst": None},
                "direction": {"Left": None},
                "max_length": 6,
                "stride": 0,
            }
        },
    ],
)
def test_odd_forms_that_the_reference_reads(change):
    source = json.dumps(json.loads(data.read("abc-template")) | change)
    expected = tokenizers.Tokenizer.from_str(source).encode("A,BCABC", "C")
    assert tokenmill.loads(source, strict=True)("A,BCABC", "C")["input_ids"].tolist() == [expected.ids]


def test_a_path_that_ends_in_a_slash_is_saved_as_a_folder(tmp_path):
    tok = tokenmill.load(data.fixture("abc-template"))
    tok.save(f"{tmp_path}/new/")
    assert (tmp_path / "new/tokenizer.json").read_text() == tok.to_str()


def test_half_a_surrogate_pair_is_no_token():
    with pytest.raises(tokenmill.EncodeError, match="surrogate"):
        tokenmill.load(data.fixture("abc-template")).with_tokens(["\ud800"])


def test_roles_come_from_arguments_then_the_config_then_the_file_then_spelling(tmp_path):
    shutil.copy(data.fixture("protein-bpe"), tmp_path / "tokenizer.json")
    id_of = tokenizers.Tokenizer.from_buffer(data.read("protein-bpe")).token_to_id

    def roles(**arguments):
        tok = tokenmill.load(tmp_path, **arguments)
        return [tok.pad_token_id, tok.unk_token_id, tok.bos_token_id, tok.eos_token_id, tok.mask_token_id]

    assert roles() == [*map(id_of, ["<pad>", "X", "<bos>", "<eos>"]), None]
    settings = {
        "pad_token": "A",
        "bos_token": {"content": "<bos_glm>"},
        "mask_token": "?",
        "model_max_length": 1e999,
    }
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings), encoding="utf-8-sig")
    assert roles() == [*map(id_of, ["A", "X", "<bos_glm>", "<eos>", "?"])]
    assert roles(pad_token="B", mask_token="C") == [*map(id_of, ["B", "X", "<bos_glm>", "<eos>", "C"])]
    with pytest.raises(tokenmill.ConfigError, match="pad_token='<nope>' is not in the vocabulary"):
        roles(pad_token="<nope>")
    (tmp_path / "tokenizer_config.json").write_text("{")
    with pytest.raises(tokenmill.ConfigError, match=r"tokenizer_config\.json"):
        roles()


def test_a_hub_name_downloads_only_the_tokenizer_and_then_works_offline(tmp_path):
    name = "FacebookAI/roberta-base"
    expected = [*plain_reference(data.read(name)).encode("hi").ids, 1, 50264]
    program = f"""import tokenmill
tok = tokenmill.load({name!r}, revision="main")
print([*tok.encode("hi"), tok.pad_token_id, tok.mask_token_id])"""

    def run(offline):
        env = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": offline}
        return subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)

    assert "FileNotFoundError" in run(offline="1").stderr
    assert run(offline="0").stdout == run(offline="1").stdout == f"{expected}\n"
    downloaded = {path.name for path in tmp_path.glob("*/snapshots/*/*")}
    assert downloaded == {"config.json", "tokenizer.json", "tokenizer_config.json"}


def test_unigram_scores_survive_saving_and_adoption():
    source = data.read("FacebookAI/xlm-roberta-base")
    reference, tok = plain_reference(source), tokenmill.loads(source)
    rounded = tokenizers.Tokenizer.from_buffer(source)
    rounded.model = tokenizers.models.Unigram([tuple(row) for row in json.loads(source)["model"]["vocab"]], 3)
    texts = [f"{start}{letter * count}" for start in "a-" for letter in "nlo-." for count in range(3, 12)]

    def ids(tokenizer):
        return [encoding.ids for encoding in tokenizer.encode_batch(texts)]

    assert ids(reference) != ids(rounded)
    for ours, theirs in ((tok, reference), (tokenmill.load(rounded), rounded)):
        assert ours.encode_batch(texts).to_lists() == ids(theirs) == ids(plain_reference(ours.to_str()))


@pytest.mark.parametrize("special", [False, True])
def test_with_tokens_leaves_the_original_alone(special):
    tok, reference = tokenmill.load(data.fixture("abc-template")), plain_reference(data.read("abc-template"))
    before = reference.encode("A<x>B").ids
    larger = tok.with_tokens(["<x>", "B", "<x>"], special=special)
    (reference.add_special_tokens if special else reference.add_tokens)(["<x>", "B", "<x>"])
    ids = reference.encode("A<x>B").ids
    assert (tok.encode("A<x>B"), larger.encode("A<x>B")) == (before, ids)
    assert larger.decode(ids) == reference.decode(ids)
    assert plain_reference(larger.to_str()).get_vocab() == larger.get_vocab() == reference.get_vocab()


def test_a_hundred_thousand_added_tokens():
    tokens = [f"<extra_{number}>" for number in range(100_000)]
    tok = tokenmill.load(data.fixture("abc-template")).with_tokens(tokens)
    text = "A".join(tokens[::7])
    assert tokenmill.loads(tok.to_str()).encode(text) == plain_reference(tok.to_str()).encode(text).ids


def test_diagnostics_note_an_id_that_is_taken():
    tok = tokenmill.load(data.fixture("chatml-bytelevel"))
    assert tok.pad_token_id == plain_reference(data.read("chatml-bytelevel")).token_to_id("<|pad|>")
    assert "added_tokens: '<|pad|>' has the id 29, not the stated 1" in tok.diagnostics
    assert {diagnostic.kind for diagnostic in tok.diagnostics} == {"note"}


def test_importing_pulls_in_nothing_heavy():
    program = """import sys, numpy.typing, msgspec
before = set(sys.modules)
import tokenmill
print({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'tokenmill'}\n"
