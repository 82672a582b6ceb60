"""Reads the tokens and the documents of one shard, in each format that can be mapped."""

import bisect
import functools
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..._engine.results import Ints
from ...errors import TokenmillError
from .files import StoredFile, check_size, damaged
from .formats import NAMES_SUFFIX, LlmC, Megatron

# Arrays by name, and maybe an `id`.
Item = dict[str, Any]
Opener = Callable[[Path], StoredFile]

_INT64 = np.dtype(np.int64)


class Part:
    """Some documents end to end: a shard, or a row group of one."""

    path: Path
    tokens: int
    dtype: np.dtype[Any]
    # None where the format stores no boundaries.
    documents: int | None = None
    # Those with a value for each token.
    fields: tuple[str, ...] = ("input_ids",)
    tokenizer_name: str | None = None
    # For a format without boundaries, where a manifest states it.
    eos_id: int | None = None

    def read(self, start: int, end: int) -> Item:
        raise NotImplementedError

    def span(self, document: int) -> tuple[int, int]:
        raise NotImplementedError

    def lengths(self) -> Ints:
        raise NotImplementedError

    @property
    def has_names(self) -> bool:
        raise NotImplementedError

    def name(self, document: int) -> str | None:
        raise NotImplementedError

    def starts(self, start: int, end: int) -> list[int]:
        """Where documents begin among these tokens."""
        documents = range(self.documents or 0)
        found, first = [], bisect.bisect_left(documents, start, key=lambda it: self.span(it)[0])
        for document in documents[first:]:
            if (begin := self.span(document)[0]) >= end:
                break
            found.append(begin)
        return found


class BarePart(Part):
    """Ids and nothing else, as nanoGPT has them."""

    # From an end token to the start of its document, or of the next.
    _after_mark = 1

    def __init__(self, path: Path, open: Opener) -> None:
        self.path, self._open, self._file = path, open, open(path)
        dtype, header = self._describe()
        self._file.holds(dtype, header)
        self.dtype = self._file.dtype
        check_size(path, self._file.size, header + self.tokens * self.dtype.itemsize)

    def _describe(self) -> tuple[str, int]:
        """Sets `tokens` and `documents`, and gives the type of the ids and the size of the header."""
        self.tokens = -(-self._file.size // 2)
        return "u2", 0

    def read(self, start: int, end: int) -> Item:
        return {"input_ids": self._file.read(start, end).astype(_INT64)}

    def starts(self, start: int, end: int) -> list[int]:
        if self.documents is not None:
            return super().starts(start, end)
        marks = np.flatnonzero(self._file.read(start, end - self._after_mark) == self.eos_id)
        return [start, *(start + marks + self._after_mark).tolist()]

    @property
    def has_names(self) -> bool:
        return self.path.with_suffix(NAMES_SUFFIX).exists()

    def name(self, document: int) -> str | None:
        file, ends = self._names
        name: str | None = json.loads(file.read(ends[document] + 1, ends[document + 1]).tobytes())
        return name

    @functools.cached_property
    def _names(self) -> tuple[StoredFile, Ints]:
        file = self._open(self.path.with_suffix(NAMES_SUFFIX))
        ends = np.flatnonzero(file.read(0, file.size) == ord("\n"))
        if len(ends) != self.documents:
            raise damaged(file.path, "it does not have a line for each document")
        return file, np.insert(ends, 0, -1)


class LlmCPart(BarePart):
    _after_mark = 0

    def _describe(self) -> tuple[str, int]:
        magic, version, self.tokens = LlmC.HEADER.unpack(*self._file.peek((0, LlmC.HEADER.size)))
        for width, mark in LlmC.MARKS.items():
            if mark == (magic, version):
                return f"u{width}", LlmC.HEADER.size
        raise damaged(self.path, "it does not begin with llm.c's header")


class _IndexedPart(BarePart):
    documents: int
    _index: StoredFile

    def _checked(self, start: int, end: int, most: int) -> tuple[int, int]:
        if not 0 <= start <= end <= most:
            raise damaged(self._index.path, "it places a document outside the shard")
        return start, end

    def _between(self, bounds: Ints, total: int) -> Ints:
        lengths = np.diff(bounds)
        if lengths.min(initial=0) < 0 or (bounds[0], bounds[-1]) != (0, total):
            raise damaged(self._index.path, "its lengths do not add up to the shard's tokens")
        return lengths


class MegatronPart(_IndexedPart):
    """After the lengths of its sequences, the index has their offsets, and each document's first sequence."""

    def _describe(self) -> tuple[str, int]:
        self._index = index = self._open(self.path.with_suffix(".idx"))
        magic, version, code, count, bounds = Megatron.HEADER.unpack(*index.peek((0, Megatron.HEADER.size)))
        if (magic, version) != (Megatron.MAGIC, 1) or code not in Megatron.TYPES:
            raise damaged(index.path, "it does not begin with Megatron's header, for ids that are integers")
        offset, self._sequences = Megatron.HEADER.size + 4 * count, count
        size = offset + 8 * (count + bounds)
        if count and index.size == size + count:
            raise TokenmillError(f"{index.path}: it is multimodal, so not all of its sequences are tokens")
        check_size(index.path, index.size, size)
        index.holds("i8", offset)
        ends = index.peek((offset - 4, 4), (offset + 8 * count - 8, 8), (size - 8, 8))
        length, start, last = (int.from_bytes(it, "little", signed=True) for it in ends)
        self._width = np.dtype(Megatron.TYPES[code]).itemsize
        self.tokens = start // self._width + length if count else 0
        if not bounds or last != count:
            raise TokenmillError(
                f"{index.path}: its last sequences are in no document; end_document ends one"
            )
        self.documents = bounds - 1
        # Without a checksum, only these can show that an offset is damaged.
        self._lengths = None if index.has_checksum else self._open(index.path)
        if self._lengths:
            self._lengths.holds("i4", Megatron.HEADER.size)
        return Megatron.TYPES[code], 0

    def span(self, document: int) -> tuple[int, int]:
        index, count = self._index, self._sequences
        first, last = index.read(count + document, count + document + 2).tolist()
        self._checked(first, last, count)
        offsets = index.read(first, min(last + 1, count))
        start = offsets.item(0) // self._width if first < count else self.tokens
        end = offsets.item(-1) // self._width if last < count else self.tokens
        if self._lengths and self._lengths.read(first, last).sum(dtype=np.int64) != end - start:
            raise damaged(index.path, "its offsets and its lengths disagree")
        return self._checked(start, end, self.tokens)

    def lengths(self) -> Ints:
        count = self._sequences
        bounds = np.append(self._index.read(0, count) // self._width, self.tokens)
        if self._lengths and not np.array_equal(self._lengths.read(0, count), np.diff(bounds)):
            raise damaged(self._index.path, "its offsets and its lengths disagree")
        self._between(firsts := self._index.read(count, count + self.documents + 1), count)
        return self._between(bounds[firsts], self.tokens)


class DatatrovePart(_IndexedPart):
    _loss: StoredFile | None = None

    def _describe(self) -> tuple[str, int]:
        self._index = index = self._open(Path(f"{self.path}.index"))
        index.holds("i8")
        self.documents, rest = divmod(index.size, 8)
        self.tokens = int.from_bytes(index.peek((index.size - 8, 8))[0], "little") if self.documents else 0
        width = 4 if self._file.size == 4 * self.tokens else 2
        # datatrove may be told to write none.
        if (metadata := Path(f"{self.path}.metadata")).exists():
            if not (stated := re.match(rb"(.*?)(?:\|([24]))?\r?\n(\d{1,18})\b", metadata.read_bytes())):
                raise damaged(metadata, "it does not state the size and the number of the ids")
            width, rest = int(stated[2] or width), rest or int(stated[3]) != self.tokens
            # Neither of these names a tokenizer.
            if not re.fullmatch(rb"Unknown Tokenizer|[0-9a-f]{64}", stated[1]):
                self.tokenizer_name = stated[1].decode(errors="replace").removesuffix("/tokenizer.json")
        if rest:
            raise damaged(index.path, "it is cut short, or ends at another token than its shard")
        if (loss := Path(f"{self.path}.loss")).exists():
            self._loss, self.fields = self._open(loss), ("input_ids", "loss_mask")
            check_size(loss, self._loss.size, self.tokens)
        return f"u{width}", 0

    def read(self, start: int, end: int) -> Item:
        item = {"input_ids": self._file.read(start, end).astype(_INT64)}
        if self._loss:
            item["loss_mask"] = self._loss.read(start, end).astype(_INT64)
        return item

    def span(self, document: int) -> tuple[int, int]:
        ends = self._index.read(max(document - 1, 0), document + 1)
        return self._checked(ends.item(0) if document else 0, ends.item(-1), self.tokens)

    def lengths(self) -> Ints:
        return self._between(np.insert(self._index.read(0, self.documents), 0, 0), self.tokens)


PARTS = {"megatron": MegatronPart, "datatrove": DatatrovePart, "llmc": LlmCPart, "nanogpt": BarePart}
