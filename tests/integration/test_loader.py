"""PyTorch: data loaders, tensors, and packed rows in a model."""

import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tokenmill
from tests.support.compare import plain_reference
from tests.support.data import corpus, fixture, hub_file, need, read

BERT = "google-bert/bert-base-uncased"


@pytest.fixture(scope="module")
def torch():
    return need("torch")


@pytest.fixture(scope="module")
def tok():
    return tokenmill.load(fixture("protein-wordlevel"), mask_token="<m>")


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("start_method", multiprocessing.get_all_start_methods())
def test_workers_while_the_parent_encodes(start_method, tmp_path):
    texts = corpus("english", 200)
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    script = [
        Path(__file__).with_name("loader_script.py"),
        start_method,
        hub_file(BERT),
        tmp_path / "texts.json",
    ]
    # These are about the machine's cores, forking any process with threads, and a race at exit
    # between the threads of the loader's own queues.
    quiet = ["-Wignore:This DataLoader will create", "-Wignore:This process", "-Wignore:resource_tracker"]
    environment = {
        key: it
        for key, it in os.environ.items()
        if key not in ("TOKENMILL_THREADS", "TOKENIZERS_PARALLELISM")
    }
    run = subprocess.run(
        [sys.executable, *quiet, *script], capture_output=True, text=True, timeout=300, env=environment
    )
    assert (run.returncode, run.stderr) == (0, "")
    ids = [it.ids for it in plain_reference(read(BERT)).encode_batch(texts)]
    epoch = [[list(range(start, start + 100)), ids[start : start + 100], 0, 1] for start in (0, 100)]
    assert list(map(json.loads, run.stdout.splitlines())) == epoch * 2


@pytest.mark.parametrize(("seed", "persistent"), [(None, False), (None, True), (7, True)])
def test_masks_repeat_between_runs_but_not_between_workers_or_epochs(torch, tok, seed, persistent):
    def run(torch_seed):
        torch.manual_seed(torch_seed)
        collate = tok.collator(mlm_probability=0.5, seed=seed)
        # Workers must not inherit the stream that this starts.
        collate(["MKV"])
        loader = torch.utils.data.DataLoader(
            ["MKVLA" * 20] * 4, collate_fn=collate, num_workers=2, persistent_workers=persistent
        )
        return [tuple(batch["labels"][0].tolist()) for _ in range(2) for batch in loader]

    masks = run(1)
    assert len(set(masks)) == 8
    assert run(1) == masks
    assert (run(2) == masks) == (seed is not None)


def test_tensors_share_the_arrays(torch, tok):
    for batch in (tok(["MKV", "L"], return_tensors="pt"), tok.collator(mlm_probability=0.5)(["MKV", "L"])):
        for tensor in batch.to("cpu").values():
            assert (tensor.dtype, tensor.is_contiguous()) == (torch.int64, True)
            # PyTorch can resize only memory that it has allocated itself.
            assert not tensor.untyped_storage().resizable()


def test_other_fields_become_tensors(torch, tok):
    samples = [{"text": "M", "label": n, "vector": torch.full([2], n), "name": "a"} for n in (1, 2)]
    batch = tok.collator()(samples).to("meta")
    assert (batch["label"].shape, batch["vector"].shape, batch["name"]) == ((2,), (2, 2), ["a", "a"])
    assert batch["label"].is_meta


def test_packing_agrees_with_the_flattening_collator(tok):
    documents = tok.encode_batch(["MKVLAGG", "MKV", "L"]).to_lists()
    flatten = need("transformers").DataCollatorWithFlattening(
        return_flash_attn_kwargs=True, return_seq_idx=True, position_ids_start=2
    )
    packed = tokenmill.pack(documents, sum(map(len, documents)), position_ids_start=2, return_tensors="pt")
    for key, value in flatten([{"input_ids": ids} for ids in documents]).items():
        assert repr(packed[key]) == repr(value)


def test_packed_documents_do_not_see_each_other(torch, tok):
    transformers = need("transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tok), **sizes))
    rows = tok.encode_batch(["MKVLAGG", "MKV", "L", "AGVES"])
    packed = tokenmill.pack(rows, 13, return_tensors="pt")
    logits = model(**packed).logits
    for row, ids in enumerate(rows.to_lists()):
        alone = model(torch.tensor([ids])).logits[0]
        torch.testing.assert_close(logits[packed["document_ids"] == row], alone)
