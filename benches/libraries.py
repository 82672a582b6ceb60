"""tokenmill, the reference and the fast libraries, each behind the same few calls."""

import importlib
import importlib.util

import numpy as np

MAX_LENGTH = 512


class Tokenmill:
    def __init__(self, path):
        self.tok = importlib.import_module("tokenmill").load(path)

    def bulk(self, texts):
        return self.tok.encode_batch(texts, add_special_tokens=False)

    def offsets(self, texts):
        return self.tok.encode_batch(texts, add_special_tokens=False, return_offsets=True)

    def padded(self, texts):
        return self.tok(texts, add_special_tokens=False, padding=True, pad_id=0, max_length=MAX_LENGTH)

    def single(self, text):
        return self.tok.encode(text, add_special_tokens=False)

    def decode(self, rows):
        return self.tok.decode_batch(rows)


class Reference(Tokenmill):
    def __init__(self, path):
        self.tok = importlib.import_module("tokenizers").Tokenizer.from_file(path)
        self.tok.no_padding()
        self.tok.no_truncation()

    def bulk(self, texts):
        return self.tok.encode_batch_fast(texts, add_special_tokens=False)

    def offsets(self, texts):
        return self.tok.encode_batch(texts, add_special_tokens=False)

    def padded(self, texts):
        self.tok.enable_padding()
        self.tok.enable_truncation(MAX_LENGTH)
        rows = self.bulk(texts)
        return np.array([row.ids for row in rows]), np.array([row.attention_mask for row in rows])

    def single(self, text):
        return self.tok.encode(text, add_special_tokens=False).ids


def pad(ids, starts, lengths):
    """For a library that gives flat ids only."""
    columns = np.arange(min(int(lengths.max()), MAX_LENGTH))
    mask = columns < lengths[:, None]
    cells = ids.take(starts[:, None].astype(np.int64) + columns, mode="clip")
    return np.where(mask, cells, 0).astype(np.int64), mask.astype(np.int64)


class Peer:
    """None of these gives the reference's offsets."""

    def __init__(self, path):
        self.tok = self.open(importlib.import_module(type(self).__name__.lower()), path)

    def open(self, module, path):
        return module.Tokenizer(path)

    def padded(self, texts):
        ids, bounds = self.bulk(texts)
        return pad(ids, bounds[:-1], np.diff(bounds))

    single = Reference.single
    decode = Reference.decode


class Fastokens(Peer):
    def open(self, module, path):
        return module.Tokenizer.from_file(path)

    def bulk(self, texts):
        ids, bounds = self.tok.encode_batch_flat(texts, add_special_tokens=False)
        return np.frombuffer(ids, np.uint32), np.frombuffer(bounds, np.int64)


class Snaptokens(Fastokens):
    pass


class Tokie(Peer):
    def open(self, module, path):
        return module.Tokenizer.from_json(path)

    def bulk(self, texts):
        ids, lengths = self.tok.encode_batch_flat(texts, add_special_tokens=False)
        return ids, np.append(0, np.cumsum(lengths, dtype=np.int64))


class Splintr(Peer):
    """Its batches always have the template's tokens, which costs it next to nothing."""

    def open(self, module, path):
        return module.from_json(path)

    def bulk(self, texts):
        ids, bounds = self.tok.encode_batch_flat(texts)
        return np.frombuffer(ids, np.uint32), np.frombuffer(bounds, np.int64)

    def single(self, text):
        return self.tok.encode_raw(text)


class Gigatoken(Peer):
    def bulk(self, texts):
        return self.tok.encode_batch(texts)

    def padded(self, texts):
        ids, lengths = self.tok.encode_batch_padded(texts, 0, max_length=MAX_LENGTH, truncate=True)
        return ids.astype(np.int64), np.less.outer(np.arange(ids.shape[1]), lengths).T.astype(np.int64)

    def single(self, text):
        return self.tok.encode(text).tolist()

    def decode(self, rows):
        return [self.tok.decode(ids).decode(errors="replace") for ids in rows]


class Nanotoken(Peer):
    bulk = Tokenmill.bulk

    def padded(self, texts):
        return self.tok.encode_batch_padded(texts, max_length=MAX_LENGTH, add_special_tokens=False)

    def single(self, text):
        return self.tok.encode(text, add_special_tokens=False).tolist()


def rivals(path, texts):
    """The reference, then each installed peer that loads the file and gets nine in ten of `texts` right."""
    found = {"tokenizers": Reference}
    expected = list(map(Reference(path).single, texts))
    for peer in (Fastokens, Snaptokens, Tokie, Splintr, Gigatoken, Nanotoken):
        if importlib.util.find_spec(peer.__name__.lower()):
            try:
                ids = list(map(peer(path).single, texts))
            except Exception:
                continue
            if np.mean([a == b for a, b in zip(ids, expected, strict=True)]) >= 0.9:
                found[peer.__name__.lower()] = peer
    return found
