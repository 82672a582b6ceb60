"""Each library behind the same calls, made in the fastest way that it offers. None adds special tokens."""

import importlib
from typing import Any

import numpy as np

MAX_LENGTH = 512
OURS, REFERENCE = "tokenmill", "tokenizers"


class Library:
    """The calls that most of them spell alike. `rows` is not timed: it turns a batch into rows of ids."""

    module: str

    def __init__(self, path: str) -> None:
        self.tok = self.open(importlib.import_module(self.module), path)

    def open(self, module: Any, path: str) -> Any:
        return module.Tokenizer.from_file(path)

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts, add_special_tokens=False)

    def rows(self, batch: Any) -> Any:
        return list(batch)

    def single(self, text: str) -> Any:
        return self.tok.encode(text, add_special_tokens=False).ids

    def decode(self, rows: list[list[int]]) -> Any:
        return self.tok.decode_batch(rows)


class Tokenmill(Library):
    module = "tokenmill"

    def open(self, module: Any, path: str) -> Any:
        return module.load(path)

    def offsets(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts, add_special_tokens=False, return_offsets=True)

    def spans(self, batch: Any) -> Any:
        return np.split(batch.offsets, batch.row_splits[1:-1])

    def padded(self, texts: list[str]) -> Any:
        batch = self.tok(texts, add_special_tokens=False, padding=True, pad_id=0, max_length=MAX_LENGTH)
        return batch["input_ids"], batch["attention_mask"]

    def single(self, text: str) -> Any:
        return self.tok.encode(text, add_special_tokens=False)


class Reference(Library):
    module = "tokenizers"
    offsets = Library.bulk

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch_fast(texts, add_special_tokens=False)

    def rows(self, batch: Any) -> Any:
        return [row.ids for row in batch]

    def spans(self, batch: Any) -> Any:
        return [row.offsets for row in batch]

    def padded(self, texts: list[str]) -> Any:
        self.tok.enable_padding()
        self.tok.enable_truncation(MAX_LENGTH)
        batch = self.bulk(texts)
        return np.array([row.ids for row in batch]), np.array([row.attention_mask for row in batch])


class TokenizersOne(Library):
    module = "tokenizers"

    def open(self, module: Any, path: str) -> Any:
        self.shape = {"padding": module.Padding(), "truncation": module.Truncation(MAX_LENGTH)}
        return module.Tokenizer.from_file(path).compile()

    def rows(self, batch: Any) -> Any:
        return [row.ids for row in batch]

    def padded(self, texts: list[str]) -> Any:
        batch = self.tok.encode_batch(texts, add_special_tokens=False, **self.shape)
        ids = np.array([np.from_dlpack(row.ids_dlpack) for row in batch], np.int64)
        return ids, np.array([np.from_dlpack(row.attention_mask_dlpack) for row in batch], np.int64)

    def decode(self, rows: list[list[int]]) -> Any:
        return [self.tok.decode(ids) for ids in rows]


class Flat(Library):
    """Its batch is flat ids, with each row's start and length. A user must pad that with NumPy."""

    def rows(self, batch: Any) -> Any:
        ids, starts, lengths = batch
        return [ids[start : start + length] for start, length in zip(starts, lengths, strict=True)]

    def padded(self, texts: list[str]) -> Any:
        ids, starts, lengths = self.bulk(texts)
        columns = np.arange(min(lengths.max(), MAX_LENGTH))
        mask = (columns < lengths[:, None]).astype(np.int64)
        return ids.take(starts[:, None] + columns, mode="clip") * mask, mask


class Fastokens(Flat):
    module = "fastokens"

    def bulk(self, texts: list[str]) -> Any:
        ids, bounds = self.tok.encode_batch_flat(texts, add_special_tokens=False)
        bounds = np.frombuffer(bounds, np.int64)
        return np.frombuffer(ids, np.uint32), bounds[:-1], np.diff(bounds)


class Snaptokens(Fastokens):
    module = "snaptokens"


class Tokie(Flat):
    module = "tokie"

    def open(self, module: Any, path: str) -> Any:
        return module.Tokenizer.from_json(path)

    def bulk(self, texts: list[str]) -> Any:
        ids, lengths = self.tok.encode_batch_flat(texts, add_special_tokens=False)
        lengths = lengths.astype(np.int64)
        return ids, np.cumsum(lengths) - lengths, lengths


class Splintr(Flat):
    """Its batches always have the template's tokens, so each row is narrowed to leave them out."""

    module = "splintr"

    def open(self, module: Any, path: str) -> Any:
        tok = module.from_json(path)
        whole, bare = tok.encode("a"), tok.encode_raw("a")
        self.before, self.added = whole.index(bare[0]), len(whole) - len(bare)
        return tok

    def bulk(self, texts: list[str]) -> Any:
        ids, bounds = self.tok.encode_batch_flat(texts)
        bounds = np.frombuffer(bounds, np.int64)
        return np.frombuffer(ids, np.uint32), bounds[:-1] + self.before, np.diff(bounds) - self.added

    def single(self, text: str) -> Any:
        return self.tok.encode_raw(text)


class Gigatoken(Library):
    module = "gigatoken"

    def open(self, module: Any, path: str) -> Any:
        return module.Tokenizer(path)

    def bulk(self, texts: list[str]) -> Any:
        return self.tok.encode_batch(texts)

    def rows(self, batch: Any) -> Any:
        return batch.to_list()

    def padded(self, texts: list[str]) -> Any:
        ids, lengths = self.tok.encode_batch_padded(texts, 0, max_length=MAX_LENGTH, truncate=True)
        return ids.astype(np.int64), (np.arange(ids.shape[1]) < lengths[:, None]).astype(np.int64)

    def single(self, text: str) -> Any:
        return self.tok.encode(text).tolist()

    def decode(self, rows: list[list[int]]) -> Any:
        return [self.tok.decode(ids).decode(errors="replace") for ids in rows]


class Nanotoken(Library):
    module = "nanotoken"

    def open(self, module: Any, path: str) -> Any:
        return module.Tokenizer(path)

    def padded(self, texts: list[str]) -> Any:
        batch = self.tok.encode_batch_padded(texts, max_length=MAX_LENGTH, add_special_tokens=False)
        return batch["input_ids"], batch["attention_mask"]

    def single(self, text: str) -> Any:
        return self.tok.encode(text, add_special_tokens=False).tolist()


PEERS: dict[str, type[Library]] = {"tokenizers-1": TokenizersOne} | {
    peer.module: peer for peer in (Fastokens, Gigatoken, Nanotoken, Snaptokens, Splintr, Tokie)
}
LIBRARIES = {OURS: Tokenmill, REFERENCE: Reference} | PEERS
