"""What `train`, `extend` and `prune` save, as transformers loads it."""

import pytest

import tokenmill
from tests.support import data
from tests.support.corpora import GPT2, run

ROLES = ("pad", "unk", "bos", "eos", "mask")


def assert_transformers_agrees(tok, folder, texts):
    auto = data.need("transformers").AutoTokenizer.from_pretrained(folder)
    assert auto.get_vocab() == tok.get_vocab()
    ids = tok.encode_batch(texts).to_lists()
    assert auto(texts)["input_ids"] == ids
    texts = auto.batch_decode(ids, skip_special_tokens=True)
    assert texts == tok.decode_batch(ids)
    assert [getattr(auto, f"{role}_token_id") for role in ROLES] == [
        getattr(tok, f"{role}_token_id") for role in ROLES
    ]


def test_from_proteins_to_auto_tokenizer_with_one_command(tmp_path):
    fasta = data.shared("corpus/proteins.fasta.gz")
    assert (
        run("train", fasta, "-o", tmp_path / "out", "--size", 1000, "--preset", "sequences").returncode == 0
    )
    assert_transformers_agrees(tokenmill.load(tmp_path / "out"), tmp_path / "out", data.corpus("protein", 20))


@pytest.mark.parametrize("preset", ["gpt4", "gpt2", "llama", "bert", "unigram", "words"])
def test_presets(tmp_path, preset):
    tok = tokenmill.train(data.corpus("english", 40), 1000, preset=preset)
    tok.save(tmp_path)
    assert_transformers_agrees(tok, tmp_path, data.corpus("multilingual", 10))


def test_from_alphabet(tmp_path):
    tok = tokenmill.from_alphabet("ACGT", 3)
    tok.save(tmp_path)
    assert_transformers_agrees(tok, tmp_path, ["ACGTNACGTA", "AC<mask>"])


@pytest.mark.parametrize(
    "name", [GPT2, "FacebookAI/roberta-base", "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def test_tokenizers_made_from_a_model(tmp_path, name):
    data.hub_file(name)
    old, texts = tokenmill.load(name), data.corpus("english", 40)
    made = [tokenmill.train(texts, 1000, like=old), old.prune(texts, 2000)[0]]
    for number, tok in enumerate(made + ([] if "t5" in name else [old.extend(texts, 100)])):
        tok.save(f"{tmp_path}/{number}/")
        assert_transformers_agrees(tok, tmp_path / str(number), texts[:5])
