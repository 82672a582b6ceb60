"""Every code point through each component that looks at Unicode properties."""

import itertools
import json

import numpy as np
import pytest
import tokenizers
from tokenizers.pre_tokenizers import ByteLevel

import tokenmill
from tests.support import data
from tests.support.pipelines import DEEPSEEK_PATTERNS, WORD_PATTERNS, charsmap, split_on
from tests.support.tuning import PLAIN, tuned

CODE_POINTS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
# Planes 4 to 13 hold nothing in any version of Unicode, and planes 15 and 16 are all alike. A sample
# of them is enough but for a thorough run.
if data.SCALE <= 1:
    CODE_POINTS = [
        c for c in CODE_POINTS if ord(c) < 0x33500 or ord(c) >> 12 == 0xE0 or ord(c) % 256 in (0, 255)
    ]
# A quick run also samples the insides of the blocks of ideographs, Hangul syllables and private use.
UNIFORM = [(0x35, 0x4D), (0x4F, 0x9F), (0xAD, 0xD7), (0xE1, 0xF8), (0x171, 0x187), (0x201, 0x2A6)]
UNIFORM += [(0x2A8, 0x2B7), (0x2B9, 0x2CE), (0x2D0, 0x2EB), (0x301, 0x313), (0x314, 0x323)]
if data.SCALE < 1:
    PAGES = {page for start, end in UNIFORM for page in range(start, end)}
    CODE_POINTS = [c for c in CODE_POINTS if ord(c) >> 8 not in PAGES or ord(c) % 37 == 0]

BYTES = {token: id for id, token in enumerate(sorted(ByteLevel.alphabet()))}
# Spells out whatever reaches it, so that ids show a normalizer's output.
SPELLING = {
    "pre_tokenizer": {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": False,
    },
    "model": {"type": "BPE", "vocab": BYTES, "merges": []},
}
# Gives one token for each word, so that offsets show a pre-tokenizer's cuts.
WORDS = {"model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}}


def bert(**flags):
    off = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return {"type": "BertNormalizer", **off, **flags}


def sweep(file, frame):
    source = json.dumps(file)
    texts = [
        "".join(frame.replace("_", c) for c in CODE_POINTS[start : start + 200])
        for start in range(0, len(CODE_POINTS), 200)
    ]
    reference, fast = tokenizers.Tokenizer.from_str(source), tokenmill.loads(source)
    engines = [fast, tuned(fast, PLAIN)]
    for start in range(0, len(texts), 100):
        batch = texts[start : start + 100]
        expected = reference.encode_batch(batch)
        ids = [encoding.ids for encoding in expected]
        offsets = np.array([span for encoding in expected for span in encoding.offsets]).reshape(-1, 2)
        for tok in engines:
            rows = tok.encode_batch(batch, return_offsets=True)
            assert rows.to_lists() == ids, ascii(batch[0][:20])
            assert np.array_equal(rows.offsets, offsets), ascii(batch[0][:20])
        assert fast.encode_batch(batch).to_lists() == ids


NORMALIZERS = {
    **{name: {"type": name} for name in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"]},
    **{flag: bert(**{flag: True}) for flag in ["clean_text", "handle_chinese_chars", "strip_accents"]},
    "spaces": {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "},
    "Strip": {"type": "Strip", "strip_left": True, "strip_right": True},
}


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizer(name):
    if name == "Strip":
        sweep(WORDS | {"normalizer": NORMALIZERS[name], "added_tokens": [added("|")]}, "_a_|")
    else:
        sweep(SPELLING | {"normalizer": NORMALIZERS[name]}, "a_\u0323" if name.startswith("NF") else "_")


def test_precompiled():
    normalizer = json.loads(data.read("google-t5/t5-small"))["normalizer"]
    sweep(SPELLING | {"normalizer": normalizer}, "ª_")


def test_precompiled_on_graphemes_of_every_kind():
    """A rule for a short grapheme's first character replaces all of it, so each boundary shows."""
    kinds = "a\r\n\u0600\u0301\u200d©\u1112\u1161\u11ab가한\U0001f1e6\u0915\u094d"
    rules = charsmap({c: f"<{at}>" for at, c in enumerate(kinds)})
    source = json.dumps(SPELLING | {"normalizer": {"type": "Precompiled", "precompiled_charsmap": rules}})
    texts = ["".join(chars) + "aa" for chars in itertools.product(kinds, repeat=4)]
    expected = [row.ids for row in tokenizers.Tokenizer.from_str(source).encode_batch_fast(texts)]
    found = tokenmill.loads(source).encode_batch(texts).to_lists()
    assert [text for text, ours, theirs in zip(texts, found, expected, strict=True) if ours != theirs] == []


PRE_TOKENIZERS = {
    **{name: {"type": name} for name in ["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "Punctuation"]},
    "Digits": {"type": "Digits", "individual_digits": True},
    "digits, then gpt2": {
        "type": "Sequence",
        "pretokenizers": [{"type": "Digits", "individual_digits": True}, split_on(WORD_PATTERNS["gpt2"])],
    },
    **{name: split_on(pattern) for name, pattern in WORD_PATTERNS.items()},
    "deepseek's three": {"type": "Sequence", "pretokenizers": list(map(split_on, DEEPSEEK_PATTERNS))},
    "clip, matches only": split_on(WORD_PATTERNS["clip"], "Removed", invert=True),
    "classes": split_on(r"\d+|\s+|\p{Lu}+|\p{Ll}+|\p{Mn}+|\p{Nl}+|\p{Sc}+|\p{So}+|\p{Po}+|\p{Lo}+"),
}


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_pre_tokenizer(name):
    sweep(WORDS | {"pre_tokenizer": PRE_TOKENIZERS[name]}, "a_A1_!'_a ")


def test_scripts():
    sweep(WORDS | {"pre_tokenizer": {"type": "UnicodeScripts"}}, "a_!_中_")


def test_scripts_tell_neighbouring_code_points_apart():
    sweep(WORDS | {"pre_tokenizer": {"type": "UnicodeScripts"}}, "_")


def added(content, **flags):
    off = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": 1, "content": content, **off, **flags}


@pytest.mark.parametrize("flags", [{"single_word": True}, {"lstrip": True, "rstrip": True}], ids=str)
def test_added_token_flags(flags):
    sweep(WORDS | {"added_tokens": [added("<x>", **flags)]}, "._<x>_.")


def test_offset_trimming():
    trim = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    unigram = {"type": "Unigram", "vocab": [["?", 0.0], ["|", 0.0]], "unk_id": 0}
    sweep({"model": unigram, "post_processor": trim}, "_a_|")
