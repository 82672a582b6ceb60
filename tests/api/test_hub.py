"""A model on the Hub loads as its folder does, and a failure there is never taken for a missing file."""

import os
import pickle
import subprocess
import sys

import pytest

import tokenmill
from tests.support import data
from tests.support.models import CONFIG, FORMS, TOKEN_MAP, hub, model_folder

TEMPLATE = "additional_chat_templates/rag.jinja"
FILES = FORMS["files of templates"] | {TOKEN_MAP: {"eos_token": "<x>"}, "added_tokens.json": {"<x>": 9}}


def load(environment, call="tokenmill.load", **more):
    """The tokenizer's pickle, and all that was said."""
    data.need("huggingface_hub")
    program = f"import pickle, tokenmill.compat; print(pickle.dumps({call}('a/b')).hex())"
    env = os.environ | environment | more
    done = subprocess.run(
        [sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=100
    )
    return bytes.fromhex(done.stdout), done.stderr


@pytest.mark.parametrize("files", [FILES, {}], ids=["every file", "none"])
def test_online_then_offline_then_in_an_outage(tmp_path, files):
    expected, files = pickle.dumps(tokenmill.load(model_folder(tmp_path / "folder", files))), dict(files)
    with hub(files, tmp_path / "cache") as environment:
        results = [load(environment), load(environment, HF_HUB_OFFLINE="1")]
        files["api"] = 503
        results.append(load(environment))
    results.append(load(environment))
    assert [found for found, _ in results] == [expected] * 4
    assert not any("from the cache without" in said for _, said in results)


@pytest.mark.parametrize("file", ["tokenizer.json", CONFIG, TOKEN_MAP, TEMPLATE])
def test_a_refused_file_is_named_and_leaves_no_half_model(tmp_path, file):
    with hub(FILES | {file: 403}, tmp_path) as environment:
        assert (
            f"PermissionError: 'a/b' is no file or folder, and the Hub refuses its {file}"
            in load(environment)[1]
        )
        assert "is not cached" in load(environment, HF_HUB_OFFLINE="1")[1]


def test_an_outage_with_only_the_tokenizer_cached(tmp_path):
    with hub(FILES | {"api": 503}, tmp_path) as environment:
        assert "ConnectionError: 'a/b'" in load(environment)[1]
        assert load(environment, "tokenmill.compat.Tokenizer.from_pretrained")[0]
        assert f"ConnectionError: a/b: {CONFIG} is not cached" in load(environment)[1]
        assert f"a/b: {CONFIG} can decide ids" in load(environment, HF_HUB_OFFLINE="1")[1]
        alone = "(lambda name: tokenmill.load(name, file='tokenizer.json'))"
        found, said = load(environment, alone, HF_HUB_OFFLINE="1")
    assert found
    assert f"from the cache without {CONFIG}" in said
