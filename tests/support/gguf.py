"""Writes GGUF files, and runs llama.cpp on them."""

import ctypes
import functools
import os
import struct

import pytest

from tokenmill._config.alphabets import BYTE_ALPHABET, BYTE_TOKENS

FILES = ["deepseek-coder", "falcon", "gpt-2", "llama-spm", "mpt", "phi-3", "qwen35"]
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
    def __init__(self, path):
        self._library = _library()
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
        """Gives bytes."""
        out = ctypes.create_string_buffer(1024 * len(ids) + 1)
        array = (ctypes.c_int32 * len(ids))(*ids)
        size = self._library.llama_detokenize(
            self._vocab, array, len(ids), out, len(out), False, show_special
        )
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
