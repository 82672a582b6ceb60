"""What Megatron's and datatrove's own writers made is read back equal."""

import numpy as np
import pytest

from tests.support.corpora import GPT2, flat, json_lines, proteins, reference, reference_ids, write
from tests.support.data import fixture, hub_file, need
from tokenmill import TokenmillError
from tokenmill.corpus import mix, open_shards, shard

TEXTS, END = proteins(60), 2
ROWS = [[*row, END] for row in reference_ids("protein-bpe", TEXTS)]


def field(view, name="input_ids"):
    return [item[name].tolist() for item in view]


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16, np.int32, np.int64])
@pytest.mark.parametrize("way", ["documents", "sentences"])
def test_megatron(tmp_path, dtype, way):
    torch, megatron = need("torch"), need("megatron.core.datasets.indexed_dataset")
    prefix, rows = tmp_path / "web.v2_text_document", ROWS + [[]] * (way == "sentences")
    builder = megatron.IndexedDatasetBuilder(f"{prefix}.bin", dtype)
    for row in rows:
        if way == "documents":
            builder.add_document(row, [len(row)])
            continue
        for at in range(0, len(row), 50):
            builder.add_item(torch.tensor(row[at : at + 50]))
        builder.end_document()
    builder.finalize(f"{prefix}.idx")
    theirs = megatron.IndexedDataset(str(prefix))
    tokens = flat(it.tolist() for it in theirs[:])
    for path in (prefix, f"{prefix}.bin", tmp_path):
        data = open_shards(path)
        assert (field(data), data.lengths.tolist()) == (rows, list(map(len, rows)))
    (window,) = data.windows(len(tokens), position_ids=True)
    assert window["input_ids"].tolist() == tokens
    assert window["position_ids"].tolist() == flat(range(len(row)) for row in rows)


def tokenize(folder, file, **options):
    document, tokens = need("datatrove.data").Document, need("datatrove.pipeline.tokens")
    step = tokens.DocumentTokenizer(str(folder), str(file), shuffle_documents=False, **options)
    for rank in range(2):
        texts = TEXTS[30 * rank :][:30]
        step.run((document(it, "id", metadata={"no_loss_ranges": [(0, 1)]}) for it in texts), rank, 2)
    return open_shards(folder)


def test_datatrove(tmp_path):
    # Without the file's padding, which datatrove would write too.
    reference("protein-bpe").save(str(tmp_path / "tokenizer.json"))
    data = tokenize(tmp_path / "a", tmp_path / "tokenizer.json", eos_token="<eos>")
    assert (field(data), data.lengths.tolist()) == (ROWS, list(map(len, ROWS)))
    theirs = need("datatrove.utils.dataset").DatatroveFolderDataset(
        str(tmp_path / "a"), 63, return_positions=True
    )
    for at, window in enumerate(data.windows(64, position_ids=True)[:20]):
        assert window["input_ids"].tolist() == theirs[at]["input_ids"].tolist()
        assert window["position_ids"].tolist() == theirs[at]["positions"].tolist()

    merger = need("datatrove.pipeline.tokens").DocumentTokenizerMerger
    merger(str(tmp_path / "a"), str(tmp_path / "merged"), "all", max_tokens_per_file=2000, seed=0).run()
    assert len(list(tmp_path.glob("merged/*.ds"))) > 2
    assert sorted(field(open_shards(tmp_path / "merged"))) == sorted(ROWS)

    shard(
        fixture("protein-bpe"), write(tmp_path / "a.jsonl", json_lines(TEXTS)), tmp_path / "ours", "megatron"
    )
    assert len(mix([data, open_shards(tmp_path / "ours")], [1, 1])) == 120
    with pytest.raises(TokenmillError, match="different tokenizers"):
        mix([data, tokenize(tmp_path / "b", hub_file(GPT2), eos_token="<|endoftext|>")], [1, 1])


def test_datatrove_with_wide_ids_and_a_loss_mask(tmp_path):
    name = "FacebookAI/xlm-roberta-base"
    data = tokenize(tmp_path, hub_file(name), eos_token=None, save_loss_metadata=True)
    assert field(data) == reference_ids(name, TEXTS)
    stored = b"".join(path.read_bytes() for path in sorted(tmp_path.glob("*.ds.loss")))
    assert flat(field(data, "loss_mask")) == list(stored)
