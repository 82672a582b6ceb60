"""Each format is found in a file, a folder or a Hub model, and then works as a tokenizer.json does."""

import base64
import functools
import json
import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest

import tokenmill
from tests.support import data
from tests.support.compare import plain_reference
from tests.support.models import CONFIG, hub, word_level
from tests.support.vocabularies import shared_vocabulary, write_folder
from tokenmill import corpus
from tokenmill._cli import main
from tokenmill._formats.choice import choose

TEXTS = ["Hello, world! It's 2024.", "MKVLA", "naïve  café 中文\n", ""]
FILES = {
    "spiece.model": "sentencepiece/t5.model",
    "tokenizer.model.v7": "sentencepiece/mistral-v7.model",
    "p50k.tiktoken": "tiktoken/p50k_base.tiktoken",
    "tekken.json": "tiktoken/tekken_240911.json",
    "llama.gguf": "gguf/llama-spm.gguf",
    "gpt2.gguf": "gguf/gpt-2.gguf",
}
CLASSES = {"bert": "BertTokenizer", "esm": "EsmTokenizer", "gpt2": "GPT2Tokenizer"}
RANKS = "".join(
    f"{base64.b64encode(token).decode()} {rank}\n"
    for rank, token in enumerate([*(bytes([byte]) for byte in range(256)), b"ab"])
)
ESM = {"vocab.txt": "<cls>\n<pad>\n<eos>\n<unk>\nA\n<mask>", "config.json": {"model_type": "esm"}}


@functools.cache
def content(name):
    return data.read(f"tokenizers/other/{FILES[name]}.xz")


@pytest.fixture(scope="module", params=[*FILES, *CLASSES])
def model(request, tmp_path_factory):
    """A folder and its tokenizer."""
    folder, name = tmp_path_factory.mktemp("model"), request.param
    if name in FILES:
        write_folder(folder, {name: content(name)})
    else:
        write_folder(folder, shared_vocabulary(name), tokenizer_class=CLASSES[name])
    return folder, tokenmill.load(folder)


def test_arrays_offsets_and_streams(model):
    _, tok = model
    rows = [tok.encode(text) for text in TEXTS]
    assert tok.count(TEXTS).tolist() == list(map(len, rows))
    batch = tok(TEXTS, pad_id=0, return_offsets_mapping=True)
    for at, (text, ids) in enumerate(zip(TEXTS, rows, strict=True)):
        assert batch["input_ids"][at][batch["attention_mask"][at] == 1].tolist() == ids
        covered = {place for start, end in batch["offset_mapping"][at] for place in range(start, end)}
        assert (
            {place for place, it in enumerate(text) if not it.isspace()} <= covered <= set(range(len(text)))
        )
        stream = tok.stream(skip_special_tokens=True)
        assert "".join(filter(None, [*map(stream.step, ids), stream.flush()])) == tok.decode(ids)


def test_pickles_and_more_tokens(model):
    _, tok = model
    larger = pickle.loads(pickle.dumps(tok.with_tokens(["<new>"], special=True)))
    rows = tok.encode_batch(TEXTS).to_lists()
    assert (larger.encode_batch(TEXTS).to_lists(), larger.decode_batch(rows)) == (
        rows,
        tok.decode_batch(rows),
    )
    assert (new := larger.token_to_id("<new>")) not in tok.get_vocab().values()
    assert larger.encode("A<new>A").count(new) == 1


def test_only_a_chat_template_makes_special_tokens(model):
    _, tok = model
    end = tok.id_to_token(id := tok.token_to_id("[SEP]") or tok.eos_token_id)
    template = "{% for it in messages %}{{ it.content }}" + end + "{% endfor %}"
    chat = [{"role": "user", "content": f"A {end} A"}, {"role": "assistant", "content": "MKV"}]
    data.need("jinja2")
    rows = tok.encode_chat([chat], chat_template=template)
    assert (rows.ids.tolist().count(id), rows.ids[-1]) == (2, id)
    assert tok.decode(rows.labels[rows.labels >= 0]).replace(" ", "").upper() == "MKV"


def test_shards_inspection_and_the_command_line(model, tmp_path, capfd):
    folder, tok = model
    texts, rows = tmp_path / "texts.jsonl", tok.encode_batch(TEXTS[:3]).to_lists()
    texts.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS[:3]))
    corpus.shard(tok, [texts], tmp_path / "shards", "megatron")
    (stored,) = (tmp_path / "shards").glob("*.bin")
    dtype = np.uint16 if len(tok) < 65500 else np.int32
    assert np.fromfile(stored, dtype).tolist() == [id for row in rows for id in row]
    assert corpus.inspect(tok, [texts]).corpus.tokens == sum(map(len, rows))

    assert main(["convert", str(folder), "-o", str(tmp_path / "out.json"), "--json", "--approximate"]) == 0
    out, err = capfd.readouterr()
    assert bool(json.loads(out)["warnings"]) == ("tokenmill: warning" in err)
    assert plain_reference((tmp_path / "out.json").read_bytes()).encode(TEXTS[0]).ids == rows[0]


@pytest.mark.parametrize("name", ["spiece.model", "p50k.tiktoken", "llama.gguf"])
def test_the_name_of_a_file_does_not_matter(tmp_path, name):
    write_folder(tmp_path, {"tokenizer.json": content(name), name: content(name)})
    found = [tokenmill.load(tmp_path / name), tokenmill.load(tmp_path), tokenmill.loads(content(name))]
    assert len(set(map(pickle.dumps, found))) == 1


def test_the_weights_of_a_gguf_are_not_read(tmp_path):
    write_folder(tmp_path, {"a.gguf": content("llama.gguf"), "mmproj-a.gguf": b""})
    os.truncate(tmp_path / "a.gguf", 40 << 30)
    assert len(tokenmill.load(tmp_path)) == 32000


def test_which_file_of_a_folder(tmp_path):
    write_folder(tmp_path / "sub", ESM | {"a-00001-of-00002.gguf": b"", "vocab.json": b""})
    assert tokenmill.load(tmp_path, subfolder="sub").encode("A") == [0, 4, 2]
    with pytest.raises(tokenmill.ConfigError, match=r"several others: a\.model, vocab\.txt"):
        tokenmill.load(write_folder(tmp_path / "sub", {"a.model": b""}))
    assert tokenmill.load(write_folder(tmp_path / "sub", {"tokenizer.json": word_level()})).encode("a") == [5]


def test_quantisations_of_one_model(tmp_path):
    write_folder(tmp_path, dict.fromkeys(["m-Q4_K_M.gguf", "m-Q8_0.gguf"], content("gpt2.gguf")))
    assert tokenmill.load(tmp_path).encode("Hello") == [15496]
    write_folder(tmp_path, {"m-F16.gguf": content("llama.gguf")})
    with pytest.raises(tokenmill.ConfigError, match=r"several others: m-F16\.gguf.*file="):
        tokenmill.load(tmp_path)
    assert len(tokenmill.load(tmp_path, file="m-F16.gguf")) == 32000
    with pytest.raises(FileNotFoundError, match="absent"):
        tokenmill.load(tmp_path, file="absent.gguf")


def test_on_the_hub_their_names_tell_quantisations_apart_from_other_models():
    names = ["M-7B-Q4_K_M.gguf", "M-7B.IQ2_XS.gguf", "m-7b-bf16.gguf", "M-7B-UD-Q8_K_XL-00001-of-00002.gguf"]
    assert choose([*names, "imatrix.gguf", "mmproj-F16.gguf"], "") in names
    with pytest.raises(tokenmill.ConfigError, match="several"):
        choose([*names, "M-13B-Q4_K_M.gguf"], "")


def test_ranks_with_their_pattern(tmp_path, capfd):
    write_folder(tmp_path, {"tokenizer.model": RANKS})
    with pytest.raises(tokenmill.ConfigError, match=r"tokenizer\.model: .*pattern"):
        tokenmill.load(tmp_path)
    options = {"pattern": r"\w+", "special_tokens": {"<=>": 300}}
    for tok in (tokenmill.load(tmp_path, **options), tokenmill.loads(RANKS, **options)):
        assert tok.encode("abc<=>") == [256, 99, 300]
    assert (
        main(["encode", str(tmp_path), "--pattern", r"\w+", "--special-id", "<=>=300", "--text", "abc<=>"])
        == 0
    )
    assert capfd.readouterr().out == "[256,99,300]\n"


@pytest.mark.parametrize(
    "option",
    [{"pattern": "."}, {"special_tokens": {}}, {"subfolder": "a"}, {"token": "secret"}, {"file": "a"}],
    ids=str,
)
def test_an_option_that_cannot_apply_is_refused(tmp_path, option):
    file, vocabulary = data.fixture("abc-template"), write_folder(tmp_path, ESM) / "vocab.txt"
    for source in (file, vocabulary, tokenmill.load(file), plain_reference(file.read_bytes())):
        with pytest.raises(tokenmill.ConfigError, match=f"^{next(iter(option))} is for") as caught:
            tokenmill.load(source, **option)
        assert "secret" not in str(caught.value)


def test_a_config_changes_no_id_of_a_file_that_is_loaded_by_its_path(tmp_path):
    theirs = data.need("sentencepiece").SentencePieceProcessor(model_proto=content("spiece.model"))
    write_folder(
        tmp_path, {"spiece.model": content("spiece.model")}, pad_token="</s>", chat_template="{{ eos_token }}"
    )
    with warnings.catch_warnings(action="error"):
        tok = tokenmill.load(tmp_path)
    assert (tok.pad_token_id, tok.render_chat([{"role": "user", "content": ""}])) == (theirs.eos_id(), "</s>")
    write_folder(tmp_path, {}, tokenizer_class="T5Tokenizer", additional_special_tokens=["<extra_id_0>"])
    with warnings.catch_warnings(action="error"):
        tok = tokenmill.load(tmp_path / "spiece.model")
    assert pickle.dumps(tokenmill.load(tmp_path, file="spiece.model")) == pickle.dumps(tok)
    assert tok.encode("a<extra_id_0>") == theirs.encode("a<extra_id_0>")


def test_live_objects():
    processor = functools.partial(
        data.need("sentencepiece").SentencePieceProcessor, model_proto=content("spiece.model")
    )
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(str.split, RANKS.splitlines())}
    encoding = data.need("tiktoken").Encoding("a", pat_str=r"\w+|.", mergeable_ranks=ranks, special_tokens={})
    for theirs in (processor(), encoding):
        assert tokenmill.load(theirs).encode_batch(TEXTS).to_lists() == [
            theirs.encode(text) for text in TEXTS
        ]
    with pytest.raises(tokenmill.ConfigError, match="add_eos=True"):
        tokenmill.load(processor(add_eos=True))


def from_hub(environment, arguments="", **more):
    """The ids of "A", or the error."""
    data.need("huggingface_hub")
    command = [
        sys.executable,
        "-c",
        f"import tokenmill; print(tokenmill.load('a/b', {arguments}).encode('A'))",
    ]
    done = subprocess.run(
        command, env=os.environ | environment | more, capture_output=True, text=True, timeout=100
    )
    assert "from the cache without" not in done.stderr
    return done.stdout.strip() or done.stderr


def test_a_subfolder_on_the_hub_online_then_offline_then_in_an_outage(tmp_path):
    files = {f"sub/{name}": it for name, it in (ESM | {CONFIG: {"eos_token": None}}).items()}
    with hub(files, tmp_path) as environment:
        results = [from_hub(environment, "subfolder='sub'", HF_HUB_OFFLINE=offline) for offline in "01"]
        files["api"] = 503
        assert [*results, from_hub(environment, "subfolder='sub'")] == ["[0, 4]"] * 3


def test_a_file_of_a_hub_model_online_and_then_offline(tmp_path):
    with hub(ESM, tmp_path) as environment:
        found = [from_hub(environment, "file='vocab.txt'", HF_HUB_OFFLINE=offline) for offline in "01"]
        assert found == ["[0, 4, 2]"] * 2
        assert "has no b.gguf" in from_hub(environment, "file='b.gguf'")
