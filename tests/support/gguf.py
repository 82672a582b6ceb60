"""Writes GGUF files, and runs llama.cpp on them."""

import ctypes
import functools
import os
import struct

import pytest

from tokenmill._config.alphabets import BYTE_ALPHABET, BYTE_TOKENS

FILES = ["deepseek-coder", "falcon", "gpt-2", "llama-spm", "mpt", "phi-3", "qwen35"]
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_ENDING = "(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
_LEAD, _SYMBOLS = r"[^\r\n\p{L}\p{N}]?", r" ?[^\s\p{L}\p{N}]+"
_CJK, _THREE = "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]", r"\p{N}{1,3}"
_THOUSANDS = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
_RAON_WORD = rf"(?:(?!{_CJK})\p{{L}}\p{{M}}*)+"
_DEEPSEEK = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+"


def _cased(digits, ending="", letter=r"[\p{L}\p{M}]"):
    upper, lower = (f"(?:(?={letter})[^{it}])" for it in ("a-z", "A-Z"))
    words = f"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}"
    return rf"{words}|{digits}|{_SYMBOLS}[\r\n/]*|{_SPACES}"


def _plain(digits, word=r"\p{L}+", ending=f"{_ENDING}|"):
    return rf"{ending}{_LEAD}{word}|{digits}|{_SYMBOLS}[\r\n]*|{_SPACES}"


# The patterns of llama.cpp at 005fc90d, for the splits that b9222 cannot run.
NEW_SPLITS = {
    "tekken-num3": [_cased(rf"{_THOUSANDS}|\p{{N}}{{1,2}}")],
    "nemotron-3.5-embed": [_cased(r"\p{N}")],
    "granite-embed-multi-97m": [_cased(_THREE, f"{_ENDING}?")],
    "inkling2": [_cased(_THREE, f"{_ENDING}?", r"\p{L}")],
    "minicpm5": [_THREE, _plain(r"\p{N}+")],
    "k2-horizon": [_plain(_THREE, "(?:\\p{L}|\\p{M}|\u200c|\u200d)+")],
    "laguna": [r"[^\n]+|[\n]+", _plain(r"\p{N}")],
    "ufakzeka": [_plain(r"\p{N}", ending="")],
    "spark2_5": [_THREE, f"{_CJK}+", rf"{_DEEPSEEK}|[\r\n]|\s+(?!\S)|\s+", r"\p{N}"],
    "flint": [
        _THREE,
        f"{_CJK}+",
        rf"{_LEAD}[\p{{L}}\p{{M}}]+{_ENDING}?| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}",
    ],
    "raon": [rf" ?{_CJK}+| ?{_RAON_WORD}(?: {_RAON_WORD})*|{_THOUSANDS}|{_SYMBOLS}[\r\n/]*|{_SPACES}"],
    "zonos3": [r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"],
}
CHANGED_SPLITS = {
    "tekken": [_cased(r"\p{N}")],
    "pixtral": [_cased(r"\p{N}")],
    "deepseek-v3": [_THREE, f"{_CJK}+", rf"{_DEEPSEEK}[\r\n]*|{_SPACES}"],
}
_KINDS = {bool: (7, "?"), int: (4, "I"), float: (6, "f")}


def string(text):
    data = text if isinstance(text, bytes) else text.encode()
    return struct.pack("<Q", len(data)) + data


def value(it):
    if isinstance(it, str | bytes):
        return struct.pack("<I", 8) + string(it)
    if not isinstance(it, list):
        kind, code = _KINDS[type(it)]
        return struct.pack(f"<I{code}", kind, it)
    if not it or isinstance(it[0], str | bytes):
        return struct.pack("<IIQ", 9, 8, len(it)) + b"".join(map(string, it))
    kind, code = (5, "i") if isinstance(it[0], int) else (6, "f")
    return struct.pack(f"<IIQ{len(it)}{code}", 9, kind, len(it), *it)


def header(entries, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, 0, entries)


def write(metadata):
    """A key without a dot is one of the tokenizer's, and None leaves it out."""
    metadata = {"general.architecture": "llama"} | metadata
    entries = [
        string(key if "." in key else f"tokenizer.ggml.{key}") + value(it)
        for key, it in metadata.items()
        if it is not None
    ]
    data = header(len(entries)) + b"".join(entries)
    return data + bytes(-len(data) % 32)


class _ModelParams(ctypes.Structure):
    """`llama_model_params` of b9222."""

    _fields_ = (
        ("devices", ctypes.c_void_p * 2),
        ("placement", ctypes.c_int32 * 3),
        ("callbacks", ctypes.c_void_p * 4),
        ("vocab_only", ctypes.c_bool),
        ("flags", ctypes.c_bool * 7),
    )


_QUIET = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: None)


@functools.cache
def _library():
    if not (path := os.environ.get("TOKENMILL_TEST_LIBLLAMA")):
        pytest.skip("TOKENMILL_TEST_LIBLLAMA does not name llama.cpp's library")
    library = ctypes.CDLL(path)
    library.llama_log_set(_QUIET, None)
    library.llama_model_default_params.restype = _ModelParams
    library.llama_model_load_from_file.restype = library.llama_model_get_vocab.restype = ctypes.c_void_p
    return library


class LlamaCpp:
    def __init__(self, path, has_dummy_space):
        self._library, self._has_dummy_space = _library(), has_dummy_space
        params = self._library.llama_model_default_params()
        params.vocab_only = True
        self._model = ctypes.c_void_p(self._library.llama_model_load_from_file(os.fsencode(path), params))
        assert self._model, f"llama.cpp refuses {path}"
        self._vocab = ctypes.c_void_p(self._library.llama_model_get_vocab(self._model))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._library.llama_model_free(self._model)

    def is_special(self, id):
        unknown, control = 1, 8
        return bool(self._library.llama_vocab_get_attr(self._vocab, id) & (unknown | control))

    def encode(self, text, *, add_special, parse_special):
        data = text.encode()
        ids = (ctypes.c_int32 * (4 * len(data) + 8))()
        count = self._library.llama_tokenize(
            self._vocab, data, len(data), ids, len(ids), add_special, parse_special
        )
        assert count >= 0
        return ids[:count]

    def decode(self, ids, *, show_special):
        """Gives bytes, token by token as llama.cpp's server does, but for a dummy space at the start."""
        text = b"".join(self._piece(id, show_special) for id in ids)
        return text.removeprefix(b" ") if self._has_dummy_space else text

    def _piece(self, id, show_special):
        out = ctypes.create_string_buffer(1024)
        size = self._library.llama_token_to_piece(self._vocab, id, out, len(out), 0, show_special)
        assert size >= 0
        return ctypes.string_at(out, size)


def pieces(*extra, **metadata):
    """A small `llama` model. Each of `extra` is a token, its score and its type."""
    entries = [("<unk>", 0, 2), ("<s>", 0, 3), ("</s>", 0, 3), *((token, 0, 6) for token in BYTE_TOKENS)]
    entries += [*((letter, -100, 1) for letter in "▁abc"), *extra]
    tokens, scores, types = map(list, zip(*entries, strict=True))
    return {
        "model": "llama",
        "tokens": tokens,
        "scores": list(map(float, scores)),
        "token_type": types,
    } | metadata


def byte_level(merges=(), extra=(), **metadata):
    """A small `gpt2` model, in which a byte's id is its value. Each of `extra` is a token and its type."""
    tokens = [*BYTE_ALPHABET, *dict.fromkeys(merge.replace(" ", "") for merge in merges)]
    types = [1] * len(tokens) + [kind for _, kind in extra]
    tokens += [token for token, _ in extra]
    return {
        "model": "gpt2",
        "pre": "gpt-2",
        "tokens": tokens,
        "token_type": types,
        "merges": list(merges),
    } | metadata


def characters(merges=(), extra=(), **metadata):
    """A small `gemma4` model. Each of `extra` is a token and its type."""
    entries = [("<pad>", 3), ("<eos>", 3), ("<bos>", 3), ("<unk>", 3), *((token, 6) for token in BYTE_TOKENS)]
    normal = [*"▁\nabc", *(merge.replace(" ", "") for merge in merges)]
    tokens, types = map(list, zip(*entries, *dict.fromkeys(normal, 1).items(), *extra, strict=True))
    roles = {"eos_token_id": 1, "bos_token_id": 2, "unknown_token_id": 3}
    return (
        {"model": "gemma4", "tokens": tokens, "token_type": types, "merges": list(merges)} | roles | metadata
    )
