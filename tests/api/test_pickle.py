import io
import os
import pickle
import re
import subprocess
import sys

import pytest

import tokenmill
from tests.support import picklable
from tests.support.compare import plain_reference
from tests.support.data import FIXTURES, REGULAR, fixture, read


@pytest.mark.parametrize("name", [*REGULAR, "google-t5/t5-small"])
def test_a_pickle_holds_the_content(name, tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_bytes(read(name))
    data = pickle.dumps(tokenmill.load(path).with_tokens(["ABC"]))
    path.unlink()
    reference = plain_reference(read(name))
    reference.add_tokens(["ABC"])
    copy = pickle.loads(data)
    for text in ["ABC", "A B C", "annnnn -------" if "/" in name else "A"]:
        assert copy.encode(text) == reference.encode(text).ids
    assert pickle.dumps(copy) == data


def test_roles_and_templates_are_kept(tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(read("protein-wordlevel"))
    (tmp_path / "chat_template.jinja").write_text("{{ mask_token }}{{ messages[0].content }}")
    copy = pickle.loads(pickle.dumps(tokenmill.load(tmp_path, mask_token="<m>")))
    assert copy.mask_token_id == plain_reference(read("protein-wordlevel")).token_to_id("<m>")
    assert copy.render_chat([{"role": "user", "content": "MKV"}]) == "<m>MKV"


def test_the_bytes_are_the_same_in_every_process_and_after_use():
    path = str(fixture("protein-wordlevel"))
    tok = tokenmill.load(path, mask_token="<m>")
    things = [tok, tok.mapper(max_length=9), tok.collator(mlm_probability=0.5, return_tensors="np")]
    things[1]({"text": ["MKV"]})
    things[2](["MKV"])
    script = f"""
import pickle, tokenmill
tok = tokenmill.load({path!r}, mask_token="<m>")
for it in [tok, tok.mapper(max_length=9), tok.collator(mlm_probability=0.5, return_tensors="np")]:
    print(pickle.dumps(it).hex())
"""
    for seed in "12":
        output = subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        assert output.decode().split() == [pickle.dumps(it).hex() for it in things]


def test_a_newer_format_is_refused():
    restore, (version, *content) = tokenmill.load(fixture("protein-bpe")).__reduce__()
    with pytest.raises(tokenmill.ConfigError, match="needs a newer tokenmill"):
        restore(version + 1, *content)


def test_results_pickle_without_their_tokenizer():
    tok = tokenmill.load(fixture("protein-wordlevel"))
    expected = [plain_reference(read("protein-wordlevel")).encode("MKV").ids]
    rows = pickle.loads(pickle.dumps(tok.encode_batch(["MKV"], return_offsets=True)))
    assert (rows.to_lists(), rows.offsets.shape) == (expected, (len(expected[0]), 2))
    batch = pickle.loads(pickle.dumps(tok("MKV")))
    assert (type(batch), batch["input_ids"].tolist()) == (tokenmill.Batch, expected)


class Naming(pickle.Unpickler):
    """Notes the modules that a pickle names."""

    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.modules = set()

    def find_class(self, module, name):
        self.modules.add(module)
        return super().find_class(module, name)


def test_a_new_pickle_names_nothing_private_but_the_one_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    private = {}
    for name, thing in picklable.things():
        (reader := Naming(pickle.dumps(thing))).load()
        if found := [it for it in reader.modules - {"tokenmill._stored"} if re.match(r"tokenmill.*\._", it)]:
            private[name] = found
    assert private == {}


@pytest.mark.parametrize("release", ["68f22f3", "efcab9a"])
def test_all_that_a_release_pickled_opens_whole(release, tmp_path, monkeypatch):
    path = FIXTURES / f"stored/everything-{release}.pkl"
    # In a new process too, where nothing has imported the modules that they name.
    script = f"import pickle; [*map(pickle.loads, [*pickle.load(open({str(path)!r}, 'rb')).values()][::-1])]"
    subprocess.run([sys.executable, "-c", script], check=True)
    monkeypatch.chdir(tmp_path)
    old = {name: pickle.loads(it) for name, it in pickle.loads(path.read_bytes()).items()}
    new, texts = dict(picklable.things()), picklable.TEXTS
    assert all(old[name] == new[name] for name in old if ":" in name)

    ids = [it.ids for it in plain_reference(read("protein-wordlevel")).encode_batch(texts)]
    assert old["tokenizer"].encode_batch(texts).to_lists() == old["method"](texts).to_lists() == ids
    assert old["rows"].to_lists() == [it.ids for it in old["drop-in"].encode_batch(texts)] == ids
    assert old["mapper"]({"text": texts})["input_ids"] == ids
    assert old["collator"](texts[:1])["labels"].tolist() == [old["encoding"].ids] == ids[:1]
    assert old["batch"]["input_ids"][0].tolist() == ids[0]
    assert [it.kind for it in old["diagnostics"]] == ["note"] * len(new["diagnostics"])
    tokens = sum(map(len, ids))
    assert old["counts"][0].tokens == old["manifest"].tokens == old["report"].corpus.tokens == tokens
    if release != "68f22f3":
        assert sorted(at for batch in old["batches"] for at in batch) == [0, 1, 2]
        assert old["comparison"].tokenizers[0].tokens == tokens
