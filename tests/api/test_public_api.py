"""What is released stays: names, signatures, and what users have stored."""

import inspect
import pickle
import random
import subprocess
import sys
import types

import pytest

import tokenmill
import tokenmill.compat
import tokenmill.corpus
import tokenmill.errors
from tests.support import data
from tests.support.compare import fields, plain_reference
from tests.support.texts import awkward
from tokenmill._core import DropInFront, EncodingView, Front

NATIVE_BASES = (DropInFront, EncodingView, Front)
STORED = data.FIXTURES / "stored"


def describe(name, thing):
    if thing is str or isinstance(thing, types.GenericAlias):
        yield name
    elif inspect.isclass(thing):
        hidden = [base for base in thing.__bases__ if base.__name__[0] == "_" or base in NATIVE_BASES]
        yield f"class {name}({', '.join(base.__name__ for base in thing.__bases__ if base not in hidden)})"
        for key in sorted({key for owner in (thing, *hidden) for key in vars(owner)}):
            if key[0] != "_" or key in ("__init__", "__call__", "__len__", "__iter__", "__getitem__"):
                yield from describe(f"{name}.{key}", getattr(thing, key))
    elif callable(thing):
        parameters = [p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values()]
        yield f"{name}{inspect.Signature(parameters)}"
    else:
        yield name


def public_api():
    for module in (tokenmill, tokenmill.compat, tokenmill.corpus, tokenmill.errors):
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def test_public_names_and_signatures():
    """A line may be added to the list, or gain an optional argument. None may go."""
    assert list(public_api()) == (STORED / "api.txt").read_text().splitlines()


def test_the_stub_describes_the_extension():
    data.need("mypy")
    command = [
        sys.executable,
        "-m",
        "mypy.stubtest",
        "--mypy-config-file",
        "pyproject.toml",
        "tokenmill._core",
    ]
    done = subprocess.run(command, cwd=data.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_stored_pickles_find_the_functions():
    """A loader's `partial(tokenmill.pack, ...)` holds the module in which the function then stood."""
    for name in (STORED / "names-v1.txt").read_text().splitlines():
        module, _, member = name.rpartition(".")
        assert pickle.loads(f"c{module}\n{member}\n.".encode()).__name__ == member


def test_a_stored_tokenizer_opens():
    tok = tokenmill.load(STORED / "tokenizer-v1.json", strict=True)
    assert tok.encode("Hi [INST]a b[/INST]") == [1, 7, 78, 79, 7, 3, 71, 7, 72, 4, 2]


@pytest.fixture
def stored():
    return pickle.loads((STORED / "pickles-v1.pkl").read_bytes())


def test_stored_pickles_open(stored):
    reference, texts = plain_reference(data.read("protein-wordlevel")), ["MKV", "A<m>C"]
    ids = [encoding.ids for encoding in reference.encode_batch(texts)]
    tok = stored["tokenizer"]
    assert tok.encode_batch(texts).to_lists() == stored["rows"].to_lists() == ids
    assert tok.mask_token_id == reference.token_to_id("<m>")
    assert tok.render_chat([{"role": "user", "content": "MKV"}]) == "<m>MKV"
    assert [list(row) for row in stored["mapper"]({"text": texts})["input_ids"]] == ids
    assert (
        stored["collator"](texts[:1])["input_ids"].tolist()
        == stored["batch"]["input_ids"].tolist()
        == ids[:1]
    )


def test_stored_compat_pickles_open(stored):
    reference = plain_reference(data.read("protein-wordlevel"))
    reference.enable_truncation(4)
    reference.encode_special_tokens = True
    expected = fields(reference.encode("MK<m>V"))
    assert fields(stored["compat"].encode("MK<m>V")) == fields(stored["encoding"]) == expected


def test_stored_pickles_of_other_formats_give_what_their_files_do(tmp_path):
    texts = [awkward(random.Random(seed), ["ab", "<s>", "<|end|>", "<tool>"]) for seed in range(50)]
    for name, (content, options, stored) in pickle.loads((STORED / "formats-v1.pkl").read_bytes()).items():
        (tmp_path / "file").write_bytes(content)
        tok = tokenmill.load(tmp_path / "file", **options)
        rows = tok.encode_batch(texts).to_lists()
        assert stored.encode_batch(texts).to_lists() == rows, name
        decoded = tok.decode_batch(rows)
        # This pickle holds the clean-up of spaces that its release applied.
        for spaced in (" ?", " !", " .", " ,", " ' ", " 's", " 'm", " 're", " 've") * (name == "gguf gpt2"):
            decoded = [text.replace(spaced, spaced.strip()) for text in decoded]
        assert (stored.decode_batch(rows), stored.eos_token_id) == (decoded, tok.eos_token_id)


def test_a_stored_folder_and_its_feeders_open():
    reference = plain_reference((STORED / "trained-v1/tokenizer.json").read_bytes())
    tok, text = tokenmill.load(STORED / "trained-v1", strict=True), "CAMKVLAVK"
    ids = reference.encode(text).ids
    assert (tok.encode(text), tok.mask_token_id) == (ids, reference.token_to_id("<mask>"))
    stored = pickle.loads((STORED / "feeders-v1.pkl").read_bytes())
    assert stored["collator"]([text])["labels"].tolist() == [ids[-4:-1]]
    assert [list(row) for row in stored["mapper"]({"text": ["M"], "to": [text]})["labels"]] == [ids]


def test_stored_rows_and_feeders_of_conversations_and_pairs_open():
    stored = pickle.loads((STORED / "feeders-v1-chat.pkl").read_bytes())
    words, bpe = (plain_reference(data.read(name)) for name in ("protein-wordlevel", "protein-bpe"))
    ids = words.encode("MK</s>VL</s>", add_special_tokens=False).ids
    labels = [-100] * 3 + ids[3:]
    assert (stored["rows"].ids.tolist(), stored["rows"].labels.tolist()) == (ids, labels)
    assert list(map(tuple, stored["offsets"].offsets.tolist())) == words.encode("MKV").offsets
    chat = [{"role": "user", "content": "MK"}, {"role": "assistant", "content": "VL"}]
    assert stored["chat collator"]([chat])["labels"].tolist() == [labels]
    assert stored["pack"](stored["rows"])["labels"].tolist() == [[*labels, -100, -100]]
    words.enable_truncation(7)
    assert stored["pair mapper"]({"a": ["MKVLA"], "b": ["CD"]})["input_ids"] == [
        words.encode("MKVLA", "CD").ids
    ]
    # Their file truncates to three tokens on the left, which a mapper of that release did not follow.
    whole = bpe.encode("MKVLACD").ids
    for name, expected in (("whole mapper", whole), ("cut mapper", whole[:2])):
        assert pickle.loads(pickle.dumps(stored[name]))({"text": ["MKVLACD"]})["input_ids"] == [expected]


def test_a_stored_folder_with_a_supplement_opens():
    """It was saved from a GGUF, in which the longest added token wins and a role may be ordinary text."""
    tok = tokenmill.load(STORED / "folder-v1", strict=True)
    assert (tok.tokenize("abcd<p>"), tok.id_to_token(tok.pad_token_id)) == (["a", "bcd", *"<p>"], "<p>")


def test_subpackages_need_no_import_of_their_own():
    code = "import tokenmill; tokenmill.corpus.open_shards, tokenmill.compat.install"
    subprocess.run([sys.executable, "-c", code], check=True)
