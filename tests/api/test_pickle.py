import os
import pickle
import subprocess
import sys

import pytest

import tokenmill
from tests.support.compare import plain_reference
from tests.support.data import REGULAR, fixture, read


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
