"""The readers that trainers use get the reference's ids from our shards."""

import gzip

import numpy as np
import pytest

import tokenmill
from tests.support import data
from tests.support.corpora import GPT2, fasta_records, flat, json_lines, reference, reference_ids, run, write
from tests.support.models import model_folder
from tokenmill.corpus import shard

# Ids of 16 bits, ids of 32 bits with a template, and proteins.
CASES = {GPT2: "<|endoftext|>", "FacebookAI/xlm-roberta-base": None, "protein-bpe": "<eos>"}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    """A function that writes shards and gives their folder, the reference's rows, and the records' ids."""
    name, folder = request.param, tmp_path_factory.mktemp("shards")
    if name == "protein-bpe":
        path = data.shared("corpus/proteins.fasta.gz")
        ids, texts = fasta_records(gzip.decompress(path.read_bytes()).decode())
    else:
        texts = [*data.corpus("english", 100), ""]
        ids, path = [None] * len(texts), write(folder / "a.jsonl", json_lines(texts))
    end = [reference(name).token_to_id(CASES[name])] if CASES[name] else []
    tok = tokenmill.loads(data.read(name))

    def written(format):
        assert len(shard(tok, path, folder / format, format, eos=True, shard_size=70_000).shards) > 2
        return folder / format

    return written, [row + end for row in reference_ids(name, texts, split_special_tokens=True)], ids


def test_megatron(case, tmp_path):
    megatron = data.need("megatron.core.datasets.indexed_dataset")
    written, rows, _ = case
    found = []
    for path in sorted(written("megatron").glob("*.bin")):
        dataset = megatron.IndexedDataset(str(path.with_suffix("")))
        documents = [dataset[at] for at in range(len(dataset))]
        found += [document.tolist() for document in documents]

        builder = megatron.IndexedDatasetBuilder(str(tmp_path / "own.bin"), dataset.index.dtype)
        for document in documents:
            builder.add_document(document, [len(document)])
        builder.finalize(str(tmp_path / "own.idx"))
        assert path.with_suffix(".idx").read_bytes() == (tmp_path / "own.idx").read_bytes()
    assert found == rows


def test_datatrove(case):
    reader = data.need("datatrove.utils.dataset").DatatroveFolderDataset
    written, rows, _ = case
    folder, ids, positions = written("datatrove"), [], []
    for path in sorted(folder.glob("*.ds")):
        name, count, _ = path.with_suffix(".ds.metadata").read_text().splitlines()
        size = int(name.partition("|")[2])
        # One window as long as the file, since the reader drops a last one that is short.
        window = reader(str(folder), int(count) - 1, path.name, token_size=size, return_positions=True)[0]
        ids += window["input_ids"].tolist()
        positions += window["positions"].tolist()
    assert ids == flat(rows)
    assert positions == flat(range(len(row)) for row in rows)
    whole = reader(str(folder), 15, token_size=size)
    assert len(whole.files) == len(list(folder.glob("*.ds")))
    assert np.array_equal(whole[1]["input_ids"], ids[16:32])


def test_datasets(case, tmp_path):
    written, rows, ids = case
    dataset = data.need("datasets").load_dataset(
        str(written("parquet")), split="train", cache_dir=str(tmp_path)
    )
    assert dataset.to_dict() == {"input_ids": rows, "id": ids}
    assert dataset.with_format("torch")[0]["input_ids"].tolist() == rows[0]


def test_pandas_opens_the_folder(case):
    written, rows, _ = case
    assert [it.tolist() for it in data.need("pandas").read_parquet(written("parquet"))["input_ids"]] == rows


@pytest.mark.parametrize("source", ["folder", "Hub", "live"])
def test_nanotron_can_load_the_tokenizer_that_the_metadata_names(tmp_path, source):
    load = data.need("transformers").AutoTokenizer.from_pretrained
    data.hub_file(GPT2)
    name = GPT2 if source == "Hub" else str(model_folder(tmp_path / "model", {}))
    path, out = write(tmp_path / "a.txt", "a"), tmp_path / "out"
    if source == "live":
        shard(load(name), path, out, "datatrove")
    else:
        assert run("shard", name, path, "-o", out, "--format", "datatrove").stderr == ""
    stated, _ = next(out.glob("*.metadata")).read_text().splitlines()[0].split("|")
    assert load(stated).get_vocab() == tokenmill.load(name).get_vocab()
