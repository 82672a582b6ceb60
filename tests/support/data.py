"""Test data: the bundled fixtures, the folder named by TOKENMILL_TEST_DATA, and Hub models.

A test that needs what is missing is skipped, or fails where TOKENMILL_TEST_REQUIRE_ALL is set, as in CI.
"""

import functools
import importlib
import itertools
import json
import lzma
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"
DATA = Path(os.environ.get("TOKENMILL_TEST_DATA") or ROOT / "no-test-data").resolve()
# Multiplies the size of every sampled or generated test, for a thorough run.
SCALE = float(os.environ.get("TOKENMILL_TEST_SCALE", "1"))

REGULAR = ["abc-template", "chatml-bytelevel", "protein-bpe", "protein-wordlevel"]
CORPORA = ["english", "code", "multilingual", "cjk", "protein"]
HUB_MODELS = [
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "openai/whisper-tiny",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "answerdotai/ModernBERT-base",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
]


def missing(reason):
    (pytest.fail if os.environ.get("TOKENMILL_TEST_REQUIRE_ALL") else pytest.skip)(reason)


def need(module):
    """Imports an optional library."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        return missing(f"{module} is not installed")


def fixture(name):
    return FIXTURES / f"{name}.json"


def shared(relative):
    if not (DATA / relative).exists():
        missing(f"TOKENMILL_TEST_DATA does not name a folder with {relative}")
    return DATA / relative


def shared_files(folder):
    """Paths to parametrize over. Without the folder there is one, so that its absence shows."""
    return sorted(f"{folder}/{path.name}" for path in (DATA / folder).glob("*")) or [folder]


@functools.cache
def _download(model):
    hub = need("huggingface_hub")
    try:
        return Path(hub.hf_hub_download(model, "tokenizer.json"))
    except (OSError, hub.errors.HfHubHTTPError):
        return None


def hub_file(model):
    """The model's tokenizer.json. Also serves to require the Hub."""
    return _download(model) or missing(f"the Hub does not serve {model}")


def read(name):
    """The bytes of a fixture, a Hub model's file, or a path under the test data."""
    if name.startswith("tokenizers/"):
        data = shared(name).read_bytes()
        return lzma.decompress(data) if name.endswith(".xz") else data
    return (hub_file(name) if "/" in name else fixture(name)).read_bytes()


@functools.cache
def corpus(name, documents):
    """The first documents of a corpus, which is shuffled."""
    with lzma.open(shared(f"corpus/{name}.jsonl.xz")) as lines:
        return [json.loads(line)["text"] for line in itertools.islice(lines, documents)]


def scaled(count):
    return max(1, round(count * SCALE))


_MODEL_FILES = (
    "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "vocab.txt", "vocab.json", "merges.txt", "spiece.model", "sentencepiece.bpe.model", "normalizer.json",
)  # fmt: skip


@functools.cache
def hub_files(model):
    """The paths of a model's files that bear on its tokenizer, by name."""
    hub_file(HUB_MODELS[0])
    folder = Path(need("huggingface_hub").snapshot_download(model, allow_patterns=list(_MODEL_FILES)))
    return {name: folder / name for name in _MODEL_FILES if (folder / name).exists()}
