"""Vocabulary files give what their class gives, in cases on which transformers 4.57 and 5 agree."""

import inspect
import itertools
import json

import pytest

import tokenmill
from tests.support import data
from tests.support.models import added
from tests.support.vocabularies import awkward_texts, shared_vocabulary, write_folder
from tokenmill._formats.classes import naming
from tokenmill._formats.classes.table import CLASSES

ESM = "facebook/esm2_t6_8M_UR50D"
OLD_MASK = {"__type": "AddedToken", "content": "<mask>", "lstrip": True, "normalized": True}
NO_CLEAN_UP = {"clean_up_tokenization_spaces": False}
CASES = [
    ("Bert", {}),
    ("Bert", {"do_lower_case": False, "strip_accents": True, "tokenize_chinese_chars": False}),
    ("Bert", {"added_tokens.json": {"new": 4000}, "additional_special_tokens": ["<x>"], "pad_token": "a"}),
    ("MPNet", {}),
    ("MPNet", {"mask_token": OLD_MASK}),
    ("GPT2", {}),
    ("GPT2", {"add_prefix_space": True, "bos_token": "<s>"}),
    ("GPT2", {"added_tokens_decoder": {"3000": added("new", False), "3001": added("<x>", rstrip=True)}}),
    ("CodeGen", {}),
    ("Roberta", {"mask_token": OLD_MASK, "add_prefix_space": True, "trim_offsets": False}),
    ("Roberta", {"special_tokens_map.json": {"mask_token": {"content": "<mask>", "lstrip": True}}}),
    ("Qwen2", {"eos_token": "<x>", "added_tokens_decoder": {"3000": added("<x>")}}),
    ("Qwen2", {"unk_token": None, "additional_special_tokens": ["<s>"]}),
    ("CLIP", {}),
    ("CLIP", {"pad_token": "!"}),
    ("Esm", {}),
    ("Esm", {"added_tokens.json": {"new": 33, "J": 34}, "additional_special_tokens": ["<x>"]}),
]  # fmt: skip


def auto(source):
    return data.need("transformers").AutoTokenizer.from_pretrained(source)


def small_vocabulary(name):
    if name == "Esm":
        return shared_vocabulary("esm")
    if name in ("Bert", "MPNet"):
        return {"vocab.txt": b"\n".join(shared_vocabulary("bert")["vocab.txt"].split(b"\n")[:4000])}
    files = shared_vocabulary("gpt2")
    tokens = list(json.loads(files["vocab.json"]))[:3000]
    tokens += [f"{token}</w>" for token in tokens[:200]] + ["<|endoftext|>"] if name == "CLIP" else []
    merges = b"\n".join(files["merges.txt"].split(b"\n")[: 3001 - 256])
    return {"vocab.json": {token: id for id, token in enumerate(tokens)}, "merges.txt": merges}


def assert_agree(tok, theirs, texts, has_pairs=True):
    assert tok.get_vocab() == theirs.get_vocab()
    for role in ("bos", "eos", "unk", "pad", "mask"):
        assert getattr(tok, f"{role}_token_id") == getattr(theirs, f"{role}_token_id")
    expected = theirs(texts, return_offsets_mapping=theirs.is_fast)
    for text, ids in zip(texts, expected["input_ids"], strict=True):
        assert tok.encode(text) == ids, text
        for skip in (False, True):
            assert tok.decode(ids, skip) == theirs.decode(ids, skip, clean_up_tokenization_spaces=False)
    if theirs.is_fast:
        found = tok.encode_batch(texts, return_offsets=True).offsets.tolist()
        assert found == [list(span) for row in expected["offset_mapping"] for span in row]
    if has_pairs:
        pair, expected = (it("A b", "C", return_token_type_ids=True) for it in (tok, theirs))
        for column in ("input_ids", "token_type_ids"):
            assert pair[column].tolist() == [expected[column]]


@pytest.mark.parametrize(("name", "config"), CASES)
def test_a_class_with_its_settings(tmp_path, name, config):
    files = {key: value for key, value in config.items() if key.endswith(".json")}
    config = {key: value for key, value in config.items() if key not in files}
    write_folder(
        tmp_path, small_vocabulary(name) | files, tokenizer_class=f"{name}Tokenizer", **config | NO_CLEAN_UP
    )
    theirs, texts = auto(tmp_path), awkward_texts(200) + data.corpus("multilingual", 2)
    assert_agree(tokenmill.load(tmp_path), theirs, texts)
    if name == "Esm":
        assert_agree(tokenmill.load(theirs), theirs, texts)


def test_the_table_has_the_roles_sides_and_fields_of_each_class():
    registry = data.need("transformers.models.auto.tokenization_auto")
    for name in sorted(
        {*CLASSES, *naming.ALIASES} - {"PreTrained", "Bloom", "TokenizersBackend", "Parakeet", "MT5"}
    ):
        theirs, kind = (
            registry.tokenizer_class_from_name(f"{name}Tokenizer"),
            CLASSES[naming.ALIASES.get(name, name)],
        )
        defaults = {key: it.default for key, it in inspect.signature(theirs.__init__).parameters.items()}
        assert {role: defaults.get(role, token) for role, token in kind.roles.items()} == kind.roles, name
        assert (theirs.padding_side == "left") == kind.pads_left, name
        assert ("token_type_ids" in theirs.model_input_names) == bool(kind.type_ids), name


def test_the_classes_that_transformers_5_forces():
    registry = data.need("transformers.models.auto.tokenization_auto")
    for model_type, name in naming.FORCED_IN_5.items():
        theirs = registry.TOKENIZER_MAPPING_NAMES[model_type]
        assert theirs in (
            ("TokenizersBackend", "MistralCommonBackend") if name == "PreTrained" else [f"{name}Tokenizer"]
        )
    for model_type in registry.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS - naming.FORCED_IN_5.keys():
        assert registry.TOKENIZER_MAPPING_NAMES[model_type] == "TokenizersBackend"


def test_esm_with_entries_of_several_letters_and_no_end_token(tmp_path):
    entries = [
        "<unk>",
        "<pad>",
        "<mask>",
        "<cls>",
        *map("".join, itertools.product("ACGT", repeat=3)),
        *"ACGTN",
    ]
    write_folder(tmp_path, {"vocab.txt": "\n".join(entries)}, tokenizer_class="EsmTokenizer", eos_token=None)
    texts = awkward_texts(500, [*"ACGTACGTN x<", "<mask>", "ACGTA"])
    assert_agree(tokenmill.load(tmp_path), auto(tmp_path), texts, has_pairs=False)


@pytest.mark.parametrize("name", [ESM, "dslim/bert-base-NER"])
def test_a_hub_model_without_a_tokenizer_json(name):
    data.hub_file("openai-community/gpt2")
    texts = awkward_texts(500) + data.corpus("protein", data.scaled(50))
    assert_agree(tokenmill.load(name, **NO_CLEAN_UP), auto(name), texts)
