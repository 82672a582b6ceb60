"""GGUF files: llama.cpp's recorded ids, and files that are damaged or huge."""

import contextlib
import functools
import io
import json
import pickle
import random
import struct

import pytest
import tokenizers

import tokenmill
from tests.support import child, data, gguf
from tests.support.texts import awkward
from tokenmill._config.alphabets import BYTE_ALPHABET
from tokenmill._formats.gguf import read, recognizes
from tokenmill._formats.gguf.splits import SPLITS

PIECES = gguf.pieces(("ab", -1, 1), ("▁ab", -2, 1), ("<tool>", 0, 4))
BYTES = gguf.byte_level(["a b", "Ġ ab"], [("<|end|>", 3), ("<tool>", 4)], eos_token_id=258)


@pytest.fixture
def load(tmp_path):
    def load(content):
        (path := tmp_path / "model.bin").write_bytes(
            content if isinstance(content, bytes) else gguf.write(content)
        )
        return tokenmill.load(path)

    return load


@functools.cache
def real(name, suffix=""):
    return data.read(f"tokenizers/other/gguf/{name}.gguf{suffix}.xz")


def spelled(tokenizer, text, **options):
    return [tokenizer.id_to_token(id) for id in tokenizer.encode(text, **options)]


@pytest.mark.parametrize("name", gguf.FILES)
def test_recorded_ids(load, name):
    texts = real(name, ".inp").decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [list(map(int, line.split())) for line in real(name, ".out").decode().splitlines()]
    assert len(texts) == len(expected) >= 46
    tokenizer = load(real(name))
    options = {"add_special_tokens": False, "split_special_tokens": True}
    assert [list(tokenizer.encode(text, **options)) for text in texts] == expected


@pytest.mark.parametrize(
    "name", ["gpt-2", "starcoder", "llama-bpe", "qwen2", "qwen35", "gpt-4o", "tekken", "deepseek-v3"]
)
def test_common_splits_are_scanned(load, name):
    (line,) = (
        line for line in load(BYTES | {"pre": name}).explain().splitlines() if line.split()[:1] == ["scanner"]
    )
    assert line.split()[1] == "on:"


@pytest.mark.parametrize("name", sorted(SPLITS.keys() - {"raon", "mmbert", "soprano"}))
def test_every_split_that_changes_no_text_keeps_it(load, name):
    text = "It's 1234567 ~中文\u3000 e\u0301x\r\n\n  HTTPServer(x) != ' . "
    model = BYTES if SPLITS[name].spelling == "bytes" else gguf.characters(model="gpt2")
    tokenizer = load(model | {"pre": name})
    assert tokenizer.decode(tokenizer.encode(text, add_special_tokens=False)) == text


@pytest.mark.parametrize(("name", "patterns"), (gguf.NEW_SPLITS | gguf.CHANGED_SPLITS).items())
def test_splits_that_are_newer_than_b9222(load, name, patterns):
    steps = [tokenizers.pre_tokenizers.Split(tokenizers.Regex(it), "isolated") for it in patterns]
    steps.append(tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False))
    reference, tokenizer = tokenizers.pre_tokenizers.Sequence(steps), load(BYTES | {"pre": name})
    for seed in range(data.scaled(300)):
        text = awkward(random.Random(seed), ["1234", "a\u200cb", "É"])
        text = tokenizers.normalizers.NFC().normalize_str(text) if name == "raon" else text
        words = [word for word, _, _ in tokenizer._compiled.parts.splitter.words(text)]
        assert words == [word for word, _ in reference.pre_tokenize_str(text)], text


@pytest.mark.parametrize(
    ("metadata", "text", "tokens"),
    [
        (gguf.byte_level(["a b"], [("xyz", 1)], pre="glm4"), "xyz", ["xyz"]),
        (gguf.byte_level(["a b"], [("xyz", 1)], pre="chatglm-bpe"), "xyz", [*"xyz"]),
        (gguf.byte_level(["a b"], pre="glm5"), "ab", ["ab"]),
        (gguf.byte_level(pre="raon"), "e\u0301", [BYTE_ALPHABET[it] for it in "é".encode()]),
        (gguf.byte_level(pre="nemotron-3.5-embed"), "<\u200ca[\u200c", [*"<a["]),
        (gguf.characters(["▁ a"], [("\n\n", 1)]), "a a\n\nx\n\n\n", ["a", "▁a", "\n\n", "<0x78>", *"\n\n\n"]),
        (gguf.characters(["▁ a", "▁a ▁a"], model="gpt2", pre="mmbert"), "a a\na", ["▁a", "▁a", "\n", "▁a"]),
        (gguf.characters(["a b"], model="gpt2", pre="soprano"), "Ab \t?", ["ab", "<unk>", "<unk>"]),
        (gguf.characters(["a b"], model="whitespace", pre="whitespace"), "ab \na b", ["ab", "a", "b"]),
        (PIECES | {"tokenizer.ggml.metaspace.prepend_scheme": "first"}, " ab</s>ab", ["▁ab", "</s>", "ab"]),
    ],
)  # fmt: skip
def test_rules_that_are_newer_than_b9222(load, metadata, text, tokens):
    assert load(metadata).tokenize(text) == tokens


def test_pixtral_splits_as_tekken(load):
    source = data.read("tokenizers/large/tekken.json.xz")
    model, reference = json.loads(source)["model"], tokenizers.Tokenizer.from_buffer(source)
    merges = [it if isinstance(it, str) else " ".join(it) for it in model["merges"]]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    tokenizer = load(
        {"model": "gpt2", "pre": "pixtral", "tokens": tokens, "merges": merges, "add_bos_token": False}
    )
    code = [text for text in data.corpus("code", data.scaled(100)) if text.isascii()]
    expected = reference.encode_batch(code, add_special_tokens=False)
    assert tokenizer.encode_batch(code).to_lists() == [it.ids for it in expected]


def test_special_tokens(load):
    tokenizer = load(PIECES | {"add_eos_token": True})
    assert spelled(tokenizer, "ab</s>ab<tool>") == ["<s>", "▁ab", "</s>", "▁ab", "<tool>", "</s>"]
    as_text = spelled(tokenizer, "<s><tool>", add_special_tokens=False, split_special_tokens=True)
    assert as_text == ["▁", "<0x3C>", "<0x73>", "<0x3E>", "<tool>"]
    assert (tokenizer.unk_token_id, tokenizer.bos_token_id, tokenizer.eos_token_id) == (0, 1, 2)


def test_a_role_does_not_make_a_token_special(load):
    tokenizer = load(gguf.byte_level(extra=[("<pad>", 1)], padding_token_id=256))
    assert tokenizer.pad_token_id == 256
    assert list(tokenizer.encode("<pad>")) == list(b"<pad>")


def test_the_longest_added_token_wins_in_pickles_too(load, tmp_path):
    tokenizer = load(gguf.byte_level(extra=[("ab", 4), ("bcd", 4)]))
    for copy in (tokenizer, pickle.loads(pickle.dumps(tokenizer))):
        assert spelled(copy, "abcd") == ["a", "bcd"]
    with pytest.raises(tokenmill.ConfigError, match="added tokens that overlap"):
        tokenizer.save(tmp_path / "tokenizer.json")


@pytest.mark.parametrize("metadata", [PIECES, BYTES], ids=["llama", "gpt2"])
def test_a_plain_file_is_saved_exactly(load, metadata):
    assert read(io.BytesIO(gguf.write(metadata))).config.rules.differences == []
    tokenizer, text = load(metadata), "ab ab<tool> é</s><|end|>c"
    reference = data.need("tokenizers").Tokenizer.from_str(tokenizer.to_str())
    assert (ids := reference.encode(text).ids) == list(tokenizer.encode(text))
    assert reference.decode(ids, False) == tokenizer.decode(ids, False)


def test_chat_templates(load):
    data.need("jinja2")
    templates = {
        "tokenizer.chat_template": "{{ messages[0].content }}{{ eos_token }}",
        "tokenizer.chat_template.rag": "rag {{ messages[0].content }}",
        "tokenizer.chat_templates": ["rag"],
    }
    tokenizer, messages = load(BYTES | templates), [{"role": "user", "content": "ab"}]
    assert tokenizer.render_chat(messages) == "ab<|end|>"
    assert tokenizer.render_chat(messages, chat_template="rag") == "rag ab"


def test_text_keeps_its_spaces(load):
    tokenizer, text = load(real("gpt-2")), "if a != b: cd ./x; y = 'str'"
    stream, ids = tokenizer.stream(), tokenizer.encode(text)
    assert "".join(stream.step(id) or "" for id in ids) + stream.flush() == tokenizer.decode(ids) == text


def test_text_that_begins_with_the_magic_is_not_recognized():
    assert recognizes(gguf.write(BYTES)[:16])
    assert not recognizes(b"GGUF\nis\na\nword\n")


def entry(key, *numbers):
    """A file of one entry, whose value is given as its types and then a length."""
    *kinds, length = numbers
    return gguf.header(1) + gguf.string(key) + struct.pack(f"<{len(kinds)}IQ", *kinds, length)


REFUSED = {
    "'bert'": BYTES | {"model": "bert"},
    "'t5'": PIECES | {"model": "t5"},
    "'new-split'": BYTES | {"pre": "new-split"},
    "prepend_scheme": BYTES | {"tokenizer.ggml.metaspace.prepend_scheme": "first"},
    "holds no tokenizer": {"split.no": 1},
    "lacks tokenizer.ggml.tokens": BYTES | {"tokens": None},
    "lacks tokenizer.ggml.merges": BYTES | {"merges": None},
    "tokens is empty": BYTES | {"tokens": []},
    "repeats 'a'": BYTES | {"tokens": ["a", "b", "a"]},
    "string 1, .* is not UTF-8": BYTES | {"tokens": ["a", b"\xff"]},
    "'x y', which makes no token": BYTES | {"merges": ["x y"]},
    "scores has 1 values": PIECES | {"scores": [0.0]},
    "scores has 300 values": PIECES | {"scores": [0.0] * 300},
    "not a number": PIECES | {"scores": [float("nan")] * len(PIECES["tokens"])},
    "'a zz', which is not two": BYTES | {"merges": ["a zz"]},
    "'', which is not two": BYTES | {"merges": ["a b", ""]},
    "holds 0, which is no type": BYTES | {"token_type": [*BYTES["token_type"][:-1], 0]},
    "calls '<tool>' a byte": BYTES | {"token_type": [*BYTES["token_type"][:-1], 6]},
    "eos_token_id is 260, and there are 260": BYTES | {"eos_token_id": 260},
    "chat_template holds zero bytes": BYTES | {"tokenizer.chat_template": "{{\0\0"},
    "token_type.*Expected `array`": PIECES | {"token_type": "normal"},
    "add_bos_token.*Expected `bool`": PIECES | {"add_bos_token": "no"},
    "bos_token_id names none": {"model": "llama", "tokens": ["a"]},
    "version 1 is": gguf.header(0, version=1),
    "big-endian": gguf.header(0, version=3 << 24),
    "no type 13": entry("key", 13, 0),
    "arrays cannot hold arrays": entry("key", 9, 9, 1),
    "occurs twice": gguf.header(2) + 2 * (gguf.string("key") + gguf.value(1)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_file_and_the_cause(load, message):
    with pytest.raises(tokenmill.ConfigError, match=f"model.bin.*{message}"):
        load(REFUSED[message])


def test_a_file_cut_anywhere_in_its_metadata():
    content = gguf.write(PIECES | {"general.name": "last"}).rstrip(b"\0")
    for size in [*range(200), *range(200, len(content), 37), len(content) - 1]:
        with pytest.raises(tokenmill.ConfigError, match="cut off"):
            read(io.BytesIO(content[:size]))


def test_huge_files_cost_no_memory(tmp_path):
    heads = {
        "sound": gguf.write(BYTES),
        "entries": gguf.header(2**30),
        "zeros": gguf.header(2**10),
        "key": gguf.header(1) + struct.pack("<Q", 2**34),
        "string": entry("tokenizer.chat_template", 8, 2**34),
        "strings": entry("tokenizer.ggml.tokens", 9, 8, 2**23),
        "numbers": entry("tokenizer.ggml.scores", 9, 0, 2**26),
        "skipped": entry("other", 9, 8, 2**64 - 1),
    }
    for name, head in heads.items():
        with open(tmp_path / name, "wb") as file:
            file.write(head)
            file.truncate(40 * 10**9)
    program = f"""
        from pathlib import Path
        for path in Path({str(tmp_path)!r}).iterdir():
            if path.name == "sound":
                print(list(map(int, tokenmill.load(path).encode("ab ab"))))
            else:
                with pytest.raises(tokenmill.ConfigError, match="damaged"):
                    tokenmill.load(path)
            path.unlink()
    """
    assert json.loads(child.run(program, megabytes=200, seconds=60)) == [256, 257]


def mutated(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        # Keys, types and counts are few, and most of them stand just after this prefix.
        near_key = content.find(b"tokenizer.", rng.randrange(len(content))) + rng.randrange(-8, 60)
        at = rng.choice([near_key, rng.randrange(len(content))]) % len(content)
        number = struct.pack("<Q", rng.choice([0, 1, 8, 9, 255, 2**31, 2**32 - 1, 2**63, 2**64 - 1]))
        patch = rng.choice([rng.randbytes(1), bytes([rng.randrange(128)]), number[:1], number[:4], number])
        content[at : at + rng.choice([len(patch)] * 8 + [0, 9])] = patch
    return bytes(content)


@pytest.mark.parametrize("metadata", [PIECES, BYTES], ids=["llama", "gpt2"])
def test_mutated_files_work_or_are_refused(load, metadata):
    rng, content, loaded = random.Random(0), gguf.write(metadata), 0
    for _ in range(rounds := data.scaled(400)):
        tokenizer = None
        with contextlib.suppress(tokenmill.ConfigError):
            tokenizer = load(mutated(rng, content))
        if tokenizer is not None:
            loaded += 1
            ids = tokenizer.encode("ab <tool>é\0</s> c<|end|>")
            assert all(0 <= id < len(tokenizer) for id in ids)
            tokenizer.decode(range(len(tokenizer)))
    assert 0 < loaded < rounds
