"""GGUF files beside llama.cpp itself. These run where TOKENMILL_TEST_LIBLLAMA names its library."""

import contextlib
import functools
import io
import itertools
import random

import pytest
import regex

import tokenmill
from tests.support import data, gguf
from tests.support.texts import FRAGMENTS, awkward
from tokenmill._config.alphabets import BYTE_ALPHABET
from tokenmill._formats.gguf.container import read_metadata
from tokenmill._formats.gguf.splits import SPLITS

SPACING = [" ?", " !", " ,", " ' ", " 's", " 'm", " 're", " 've", " 'll", " 't", "  .", " ' ' "]
SCRIPTS = [
    "ÉCOLE",
    "éÉ",
    "ㄅ",
    "ㄱ",
    "！",
    "：",
    "،",
    "।",
    "\u2028\u0800",
    "IMGIMGABZ",
    "<sentinel:12>",
    "1000000",
]


@pytest.fixture
def both(tmp_path):
    @contextlib.contextmanager
    def both(content, theirs=None):
        (path := tmp_path / "model.gguf").write_bytes(theirs or content)
        stated = read_metadata(io.BytesIO(content), lambda key: key.endswith(("model", "add_space_prefix")))
        has_dummy_space = stated.get(
            "tokenizer.ggml.add_space_prefix", stated["tokenizer.ggml.model"] == "llama"
        )
        with gguf.LlamaCpp(path, has_dummy_space) as theirs:
            yield tokenmill.loads(content), theirs

    return both


def assert_same(ours, theirs, texts, modes=((True, True), (False, False))):
    for (add, parse), text in itertools.product(modes, texts):
        ids = theirs.encode(text, add_special=add, parse_special=parse)
        # llama.cpp's merges can make a special token out of text, which split_special_tokens rules out.
        if parse or not any(map(theirs.is_special, ids)):
            assert list(ours.encode(text, add_special_tokens=add, split_special_tokens=not parse)) == ids, (
                text
            )
            assert_same_text(ours, theirs, ids)


def assert_same_text(ours, theirs, ids):
    for show in (True, False):
        with contextlib.suppress(UnicodeDecodeError):
            expected = theirs.decode(ids, show_special=show).decode()
            assert ours.decode(ids, skip_special_tokens=not show) == expected, ids


def awkward_texts(count, extra=(), seed=0):
    rng = random.Random(seed)
    return [awkward(rng, [*extra, *SPACING, *SCRIPTS]) for _ in range(data.scaled(count))]


@pytest.mark.parametrize("name", gguf.FILES)
def test_real_files(both, name):
    with both(data.read(f"tokenizers/other/gguf/{name}.gguf.xz")) as (ours, theirs):
        marked = [token for token in ours.get_vocab() if len(token) > 2 and token[0] in "<> ["]
        marked = [token for token in marked if token[-1] in "<> " and not token.startswith("<0x")]
        documents = [text for corpus in data.CORPORA for text in data.corpus(corpus, data.scaled(10))]
        assert_same(ours, theirs, documents + awkward_texts(500, sorted(marked) * 3))
        for id in range(len(ours)):
            assert_same_text(ours, theirs, [id, id])


@functools.cache
def revealing_vocabulary():
    """Any two bytes of the texts merge, so that most cuts show in the ids. No merge makes the last tokens."""
    letters = [BYTE_ALPHABET[byte] for byte in sorted(set("".join(FRAGMENTS + SCRIPTS).encode()))]
    merges = [f"{left} {right}" for left, right in itertools.product(letters, repeat=2)]
    random.Random(0).shuffle(merges)
    return gguf.byte_level(merges, [("hello", 1), ("the", 1), ("123", 1)], bos_token_id=1)


# What b9222 calls the splits that have been named, or given to another name, since.
IN_B9222 = {
    "pixtral": "tekken", "glm4": "llama3", "glm5": "llama3", "domyn-edge": "qwen2", "talkie": "gpt-4o",
    "cohere2moe": "tiny_aya", "hy_v4": "deepseek-v3", "mellum2": "smollm",
}  # fmt: skip
# Since then `~` is a symbol, and Tekken's words take marks. test_gguf.py has these, and the new splits.
CHANGED = {"tekken": r"\p{M}"} | dict.fromkeys(["deepseek-v3", "hunyuan-dense", "joyai-llm", "afmoe"], "~")
KNOWN = [name for name, it in SPLITS.items() if it.spelling == "bytes" and name not in gguf.NEW_SPLITS]


@pytest.mark.parametrize("name", [*KNOWN, None])
def test_splits(both, name):
    old = IN_B9222.get(name, name)
    files = (
        gguf.write(
            revealing_vocabulary() | {"pre": it, "add_bos_token": False if "glm" in str(name) else None}
        )
        for it in (name, old)
    )
    texts = [regex.sub(CHANGED.get(old, ""), "", text) for text in awkward_texts(300, seed=name or 0)]
    with both(*files) as (ours, theirs):
        assert_same(ours, theirs, texts, modes=[(True, True)])


ADDED = [
    "<|endoftext|>", "<|end|>", "<|call|>", "<|return|>", "<|start|>", "<|im_end|>", "<|tool_response>",
    "<PRE>", "▁<MID>", "[PAD]", "<mask>", "[MASK]", "<｜end▁of▁sentence｜>",
    "é", "éa", "Ã©a", "  ", "   ", "     ", "c<", "|>ab",
]  # fmt: skip


def drawn_settings(rng):
    return {
        "add_bos_token": rng.choice([None, True, False]),
        "add_eos_token": rng.choice([None, True, False]),
        "add_space_prefix": rng.choice([None, True, False]),
        "bos_token_id": rng.choice([None, 2]),
        "fim_pre_token_id": rng.choice([None, 1]),
        "general.name": rng.choice(["", "Phi-3 mini", "modern-bert"]),
    }


def drawn_tokens(rng):
    names = ["<|endoftext|>", *rng.sample(ADDED[1:], 8)]
    # llama.cpp's text for a normal token outside the byte alphabet is a complaint.
    return [
        (name, rng.choice([1, 2, 3, 4, 5] if name.isascii() and name.strip() else [3, 4])) for name in names
    ]


def drawn_texts(rng, added):
    parts = ["   ", *"aabbcc  \n\u3000xé▁", "<s>", "</s>", *(name for name, _ in added)]
    return ["".join(rng.choices(parts, k=rng.randrange(20))) for _ in range(60)]


@pytest.mark.parametrize("seed", range(data.scaled(60)))
def test_random_piece_models(both, seed):
    rng = random.Random(seed)
    letters = rng.choice(["▁abc", "▁abcx"])
    words = sorted({"".join(rng.choices(letters, k=rng.randint(2, 4))) for _ in range(40)})
    extra = [(word, -rng.randrange(rng.choice([3, 1000])), rng.choice([1] * 12 + [5])) for word in words]
    added = drawn_tokens(rng)
    metadata = gguf.pieces(*extra, *((name, 0, kind) for name, kind in added), **drawn_settings(rng))
    with both(gguf.write(metadata)) as (ours, theirs):
        assert_same(ours, theirs, drawn_texts(rng, added))


@pytest.mark.parametrize("seed", range(data.scaled(60)))
def test_random_byte_level_models(both, seed):
    rng = random.Random(seed)
    tokens, merges = [*"abcĠ"], []
    for _ in range(30):
        merges.append(f"{rng.choice(tokens)} {rng.choice(tokens[:6])}")
        tokens.append(merges[-1].replace(" ", ""))
    added = [
        *((name, kind) for name, kind in drawn_tokens(rng) if name != "é"),
        ("<unk>", 2),
        ("<s>", 3),
        ("</s>", 1),
    ]
    metadata = gguf.byte_level(
        merges, added, pre=rng.choice(["gpt-2", "llama3", "qwen2"]), **drawn_settings(rng)
    )
    if rng.random() < 0.3 and metadata["pre"] != "llama3":
        metadata["tokens"][ord("x")] = "lacking"
    with both(gguf.write(metadata)) as (ours, theirs):
        assert_same(ours, theirs, drawn_texts(rng, added))


@pytest.mark.parametrize("seed", range(data.scaled(60)))
def test_random_gemma4_models(both, seed):
    rng = random.Random(seed)
    tokens, merges = [*"abc▁"], ["\n \n", "\n\n \n\n"]
    for _ in range(30):
        merges.append(f"{rng.choice(tokens)} {rng.choice(tokens[:6])}")
        tokens.append(merges[-1].replace(" ", ""))
    added = [(name, kind) for name, kind in drawn_tokens(rng) if " " not in name and name != "é"]
    # Beside a run of newlines that no merge makes, we take any line that is a token whole.
    if rng.random() < 0.5:
        added = [("<|endoftext|>", 3), ("\n\n\n", 1)]
        merges = [*merges[:2], "a b", "▁ ab"]
    added += [("</s>", 3), ("<s>", 3)]
    model = rng.choice([{}, {"model": "gpt2", "pre": "sarvam-moe"}])
    metadata = gguf.characters(merges, added, **drawn_settings(rng) | {"bos_token_id": 2} | model)
    with both(gguf.write(metadata)) as (ours, theirs):
        assert_same(
            ours, theirs, [*drawn_texts(rng, added), *(f"a{run}b" for run in ("\n" * n for n in range(9)))]
        )
