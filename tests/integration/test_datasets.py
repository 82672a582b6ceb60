"""datasets, Polars and pandas."""

import os
import subprocess
import sys

import pytest

import tokenmill
from tests.support.compare import plain_reference
from tests.support.data import corpus, hub_file, need, read

NAME = "google-bert/bert-base-uncased"
SHORT = ["Hello there", "", "héllo 中文 😀, and a text that is longer than a view", "Hello there"]


@pytest.fixture(scope="module")
def tok():
    return tokenmill.loads(read(NAME))


def encodings(inputs, max_length=None):
    reference = plain_reference(read(NAME))
    if max_length:
        reference.enable_truncation(max_length)
    return reference.encode_batch(inputs)


def expected(inputs, max_length=None):
    return [it.ids for it in encodings(inputs, max_length)]


@pytest.mark.parametrize(
    "make",
    [
        lambda texts: need("polars").Series(texts),
        lambda texts: need("polars").Series(texts, dtype=need("polars").Categorical),
        lambda texts: need("polars").concat([need("polars").Series([it], dtype=str) for it in ["x", *texts]])[
            1:
        ],
        lambda texts: need("pandas").Series(["x", *texts])[1:],
        lambda texts: need("pandas").Series(texts, dtype=object),
        lambda texts: need("pandas").Series(texts, dtype="category"),
        lambda texts: need("pandas").Series(texts, dtype="string[python]"),
        lambda texts: need("pandas").Index(texts),
        lambda texts: need("datasets").Dataset.from_dict({"text": texts})["text"],
        lambda texts: need("datasets").Dataset.from_dict({"text": texts[::-1]}).select([3, 2, 1, 0])["text"],
    ],
)
def test_columns(tok, make):
    assert tok.encode_batch(make(SHORT)).to_lists() == expected(SHORT)
    with pytest.raises(TypeError, match="row 2"):
        tok.encode_batch(make(["a", "b", None, "c"]))


def test_a_number_among_pandas_objects_names_its_row(tok):
    with pytest.raises(TypeError, match=r"row 1: .*int"):
        tok.count(need("pandas").Series(["a", 1]))


def test_polars_reads_rows(tok):
    assert need("polars").Series(tok.encode_batch(SHORT)).to_list() == expected(SHORT)


@pytest.mark.parametrize("form", [None, "arrow", "numpy"])
@pytest.mark.parametrize(
    "options", [{"batched": True, "batch_size": 3}, {"batched": True, "num_proc": 2}, {}]
)
def test_mapper(tok, form, options):
    datasets = need("datasets")
    texts = SHORT + corpus("english", 8) + SHORT
    data = datasets.Dataset.from_dict({"text": texts, "id": range(len(texts))}).with_format(form)
    mapped = data.map(tok.mapper("text"), **options).with_format(None)
    assert mapped.to_dict() == {"text": texts, "id": list(range(len(texts))), "input_ids": expected(texts)}
    assert mapped.features["input_ids"].feature.dtype == "int32"


def test_mapper_options(tok):
    data = need("datasets").Dataset.from_dict({"a": SHORT, "b": SHORT[::-1]})
    mapper, pairs = tok.mapper("a", "b", max_length=9), list(zip(SHORT, SHORT[::-1], strict=True))
    assert data.map(mapper, batched=True, remove_columns=["a", "b"]).to_dict() == {
        "input_ids": expected(pairs, 9),
        "token_type_ids": [it.type_ids for it in encodings(pairs, 9)],
    }
    streamed = data.to_iterable_dataset().map(mapper, batched=True)
    assert [list(row["input_ids"]) for row in streamed] == expected(pairs, 9)
    bare = data.select([1, 0]).map(tok.mapper("a", add_special_tokens=False), batched=True, batch_size=1)
    assert list(bare["input_ids"]) == [[], expected(SHORT)[0][1:-1]]
    with pytest.raises(tokenmill.EncodeError, match=r"no field 'text', only \['a', 'b'\]"):
        data.map(tok.mapper(), batched=True)
    with pytest.raises(TypeError, match="padding"):
        tok.mapper(padding=True)
    with pytest.raises(TypeError, match="return_offsets"):
        tok.mapper(return_offsets=True)


def test_a_second_run_hits_the_cache(tmp_path):
    need("datasets").Dataset.from_dict({"text": SHORT}).save_to_disk(tmp_path)
    script = f"""
import datasets, os, tokenmill
tok, data = tokenmill.load({str(hub_file(NAME))!r}), datasets.load_from_disk({str(tmp_path)!r})
for options in [{{}}, {{}}, {{"max_length": 5}}]:
    tok("used in between")
    files = data.map(tok.mapper("text", **options), batched=True, num_proc=2).cache_files
    print([(it["filename"], os.stat(it["filename"]).st_mtime_ns) for it in files])
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        ).splitlines()
        for seed in "12"
    )
    assert first == second
    assert first[0] == first[1] != first[2]


def test_an_accelerated_tokenizer_maps_on_several_processes_with_a_steady_fingerprint():
    datasets, transformers = need("datasets"), need("transformers")
    fast, twin = (tokenmill.accelerate(transformers.AutoTokenizer.from_pretrained(NAME)) for _ in range(2))
    before = datasets.fingerprint.Hasher.hash(fast)
    fast(SHORT, padding=True, truncation=True)
    assert datasets.fingerprint.Hasher.hash(fast) == before == datasets.fingerprint.Hasher.hash(twin)
    twin.add_tokens(["newtoken"])
    assert datasets.fingerprint.Hasher.hash(twin) != before
    data = datasets.Dataset.from_dict({"text": SHORT})
    mapped = data.map(lambda batch: fast(batch["text"]), batched=True, num_proc=2)
    assert list(mapped["input_ids"]) == expected(SHORT)


def test_odd_batches_of_a_map_agree_with_the_others(tok):
    make = need("datasets").Dataset.from_dict
    for label in ([1, 1, None, None], [None, None, 1, 1]):
        mapped = make({"text": ["a"] * 4, "label": label}).map(tok.mapper(), batched=True, batch_size=2)
        assert list(mapped["labels"]) == label
    assert "labels" not in tok.collator()([{"text": "a", "label": None}])
    data = make({"text": ["a", "a " * 300], "tags": [[1], [1] * 600]})
    mapped = data.map(tok.mapper(label_column="tags"), batched=True, num_proc=2)
    assert list(map(len, mapped["labels"])) == [3, 302]


def test_a_mapper_replaces_the_ids_of_another_tokenizer(tok):
    data = need("datasets").Dataset.from_list([{"text": "a b", "input_ids": [1], "attention_mask": [1]}])
    mapped = data.map(tok.mapper(), batched=True, remove_columns=["input_ids", "attention_mask"])
    assert mapped.to_dict() == {"text": ["a b"], "input_ids": expected(["a b"])}


@pytest.mark.parametrize("form", ["polars", "pandas", "numpy"])
def test_windows_in_other_formats(tok, form):
    data = need("datasets").Dataset.from_list([{"text": "a b c", "id": "x"}]).with_format(form)
    mapped = data.map(
        tok.mapper(max_length=4, return_overflowing_tokens=True), batched=True, remove_columns="text"
    )
    assert list(mapped.with_format(None)["id"]) == ["x", "x"]


def test_fields_as_a_model_gave_them(tok):
    torch = need("torch")
    logprobs = torch.tensor([0, -0.5], dtype=torch.bfloat16, requires_grad=True)
    sample = {
        "input_ids": torch.tensor([5, 6]),
        "logprobs": logprobs,
        "label": torch.tensor(1, dtype=torch.int32),
    }
    batch = tok.collator("input_ids")([sample])
    assert (batch["logprobs"].tolist(), batch["labels"].dtype) == ([[0, -0.5]], torch.int64)
