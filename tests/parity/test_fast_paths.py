"""Results are the same with an accelerator off, so only this notices a common file losing one."""

import json

import pytest

import tokenmill
from tests.support import data
from tests.support.pipelines import DEEPSEEK_PATTERNS, WORD_PATTERNS, split_on
from tests.support.tuning import is_on

GPT2 = "openai-community/gpt2"
WORDS = ["scanner", "cache", "queue", "decode_table"]
MERGES = [*WORDS, "lanes", "windows", "fragments", "prose"]
EXPECTED = {
    "protein-bpe": ["byte_table"],
    "protein-wordlevel": ["byte_table", "patterns"],
    GPT2: [*MERGES, "parts"],
    "answerdotai/ModernBERT-base": [*WORDS, "lanes", "char_map"],
    "HuggingFaceTB/SmolLM2-135M-Instruct": [*WORDS, "lanes"],
    "google-bert/bert-base-multilingual-cased": [*WORDS, "char_map", "parts"],
    "google-t5/t5-small": [*WORDS, "char_map", "fragments", "parts"],
    "FacebookAI/xlm-roberta-base": [*WORDS, "char_map", "fragments"],
    "tokenizers/large/mistral-7b.json.xz": MERGES,
    "tokenizers/large/superword.json.xz": ["patterns", "windows", "superwords"],
    "tokenizers/large/qwen2.json.xz": [*MERGES, "char_map", "parts"],
    "tokenizers/large/tekken.json.xz": [*MERGES, "parts"],
}


def missing(tok, accelerators):
    return [name for name in accelerators if not is_on(tok, name)]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_common_file_gets_its_fast_paths(name):
    assert missing(tokenmill.loads(data.read(name)), EXPECTED[name]) == []


@pytest.mark.parametrize(
    "splits",
    [
        [split_on(pattern) for pattern in DEEPSEEK_PATTERNS],
        [split_on(WORD_PATTERNS["clip"], "Removed", invert=True)],
        *([split_on(WORD_PATTERNS[name])] for name in ["llama3", "qwen3.5", "o200k"]),
    ],
    ids=["deepseek", "clip", "llama3", "qwen3.5", "o200k"],
)
def test_a_known_pattern_is_scanned(splits):
    file = json.loads(data.read(GPT2))
    spell = file["pre_tokenizer"] | {"use_regex": False}
    file["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [*splits, spell]}
    assert missing(tokenmill.loads(json.dumps(file)), WORDS) == []


def test_explain_says_why_a_fast_path_is_off():
    file = json.loads(data.read("chatml-bytelevel"))
    file["model"]["dropout"] = 0.5
    lines = [line.split(maxsplit=1) for line in tokenmill.loads(json.dumps(file)).explain().splitlines()]
    assert ["cache", "off: dropout makes every word random"] in lines
