"""Libraries that import tokenizers, with `install()` and without."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import child, data

MODELS = [
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "openai/whisper-tiny",
    "facebook/bart-large-cnn",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    # It has only a vocab.txt.
    "dslim/bert-base-NER",
]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    data.need("transformers")
    data.hub_file(MODELS[0])
    script, results = Path(__file__).with_name("auto_tokenizer_script.py"), []
    folder = tmp_path_factory.mktemp("models")
    for library in ("reference", "drop-in"):
        subprocess.run([sys.executable, script, library, folder, *MODELS], check=True, timeout=280)
        results.append(pickle.loads((folder / "seen").read_bytes()))
    return results


def test_the_real_library_is_never_loaded(seen):
    assert [is_real for _, is_real in seen] == [True, False]


@pytest.mark.parametrize("model", MODELS)
def test_auto_tokenizer(seen, model):
    expected, found = (dict(results[model]) for results, _ in seen)
    theirs, ours = expected.pop("vocabulary"), found.pop("vocabulary")
    assert len(theirs & ours) >= 0.9 * len(theirs)
    their_files, our_files = expected.pop("saved"), found.pop("saved")
    assert [name for name in their_files | our_files if their_files.get(name) != our_files.get(name)] == []
    for step in expected:
        assert found[step] == expected[step], step


def test_the_step_of_datatrove_writes_the_same_bytes(tmp_path):
    data.need("datatrove")
    path, written = str(data.hub_file(MODELS[0])), []
    for install in (False, True):
        child.run(f"""
            import tokenmill.compat
            if {install}:
                tokenmill.compat.install()
            from datatrove.data import Document
            from datatrove.pipeline.tokens import DocumentTokenizer
            folder = {str(tmp_path / str(install))!r}
            step = DocumentTokenizer(folder, {path!r}, eos_token="<|endoftext|>", seed=1)
            step.run(Document(text, str(id)) for id, text in enumerate(data.corpus("multilingual", 50)))
            assert isinstance(step.tokenizer, tokenmill.compat.Tokenizer) == {install}
        """)
        written.append({file.name: file.read_bytes() for file in (tmp_path / str(install)).iterdir()})
    assert written[0] == written[1] != {}


def test_accelerate_has_nothing_left_to_do():
    data.need("transformers")
    data.hub_file(MODELS[0])
    child.run(f"""
        import tokenmill.compat
        tokenmill.compat.install()
        from transformers import AutoTokenizer
        tok = AutoTokenizer.from_pretrained({MODELS[0]!r})
        ids = tok("Hello you").input_ids
        assert tokenmill.accelerate(tok)("Hello you").input_ids == ids
        assert tokenmill.load(tok).encode("Hello you") == ids
    """)
