"""The shards at some paths, end to end: reads any document, and any run of their tokens."""

import bisect
import functools
import hashlib
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._engine.results import Ints, counting_up
from ..._serialize import serialize
from ...errors import TokenmillError
from .files import StoredFile, damaged
from .formats import WRITERS
from .parts import PARTS, Item, Part
from .survey import Found, survey
from .unpacked import RowGroup, TemporaryMap, row_groups

_DOCUMENTS_SAMPLED = 200


class Identity(NamedTuple):
    """Of a tokenizer, as far as shards state it."""

    name: str | None
    hash: str | None = None
    former_hashes: tuple[str, ...] = ()

    def difference(self, other: "Identity") -> str | None:
        if self.hash in other.former_hashes or other.hash in self.former_hashes:
            return None
        ours, theirs = (self.hash, other.hash) if self.hash and other.hash else (self.name, other.name)
        return f"{ours} and {theirs}" if ours and theirs and ours != theirs else None


def _identity(found: Found, parts: list[Part]) -> Identity:
    name = parts[0].tokenizer_name if parts else None
    if not found.manifest:
        return Identity(name)
    return Identity(name, found.manifest.tokenizer_sha256, found.manifest.former_sha256s or ())


class Store:
    def __init__(self, paths: list[Path], ids: bool, verify: bool) -> None:
        self.paths, self.ids, self.verify = paths, ids, verify
        self.parts, scratch = list[Part](), TemporaryMap()
        # The shards of one path have one writer, so the first speaks for all.
        self._sources: list[tuple[Found, list[Part]]] = []
        self.tokenizers: dict[Identity, Path] = {}
        everything: list[Found] = []
        for path in paths:
            begin = len(self.parts)
            for found in (shards := survey(path)):
                self.parts += (parts := _parts(found, verify, scratch))
                self.tokenizers.setdefault(_identity(found, parts), path)
            self._sources += [(found, self.parts[begin:]) for found in shards[:1]]
            everything += shards
        if groups := [part for part in self.parts if isinstance(part, RowGroup)]:
            # All items have the same fields, so that any can share a batch.
            for group in groups if any(it.has_samples for it in groups) else ():
                group.add_logprobs()
            scratch.create()

        self.format = " and ".join(dict.fromkeys(found.format for found in everything)) or "no shard"
        self.has_documents = all(WRITERS[found.format].end_token is None for found in everything)
        self.fields = (*(self.parts[0].fields if self.parts else Part.fields), *["id"] * ids)
        check_alike(self.tokenizers, {part.fields: part.path for part in self.parts})
        for part in self.parts if ids else ():
            if not part.has_names:
                raise TokenmillError(f"{part.path}: it has no ids of documents; write it with --id-field")

        # Where each part begins, and where the last one ends.
        self._first_tokens = [0, *itertools.accumulate(part.tokens for part in self.parts)]
        self._first_documents = [0, *itertools.accumulate(part.documents or 0 for part in self.parts)]
        self.tokens, self.documents = self._first_tokens[-1], self._first_documents[-1]
        content = self._first_tokens, self._first_documents, [it.shard.files for it in everything if it.shard]
        self.fingerprint = hashlib.sha256(serialize(content)).digest()[:8]

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens of {self.format}"

    def document(self, number: int) -> Item:
        at = bisect.bisect_right(self._first_documents, number) - 1
        part, number = self.parts[at], number - self._first_documents[at]
        item = part.read(*part.span(number))
        if self.ids:
            item["id"] = part.name(number)
        return item

    def window_reader(self, length: int, position_ids: bool) -> Callable[[int], Item]:
        first_tokens, parts, find = self._first_tokens, self.parts, bisect.bisect_right
        for part in parts if position_ids else ():
            if part.documents is None and part.eos_id is None:
                raise TokenmillError(
                    f"{part.path}: no manifest states its end token, which position_ids need"
                )

        def read(window: int) -> Item:
            at = find(first_tokens, start := window * length) - 1
            part, first = parts[at], start - first_tokens[at]
            if first + length <= part.tokens and not position_ids:
                return part.read(first, first + length)
            return self._run(at, first, length, position_ids)

        return read

    def _run(self, at: int, first: int, count: int, position_ids: bool) -> Item:
        """`count` tokens, from a place in one part on into the next ones."""
        pieces, starts, done = [], [0], 0
        while done < count:
            part = self.parts[at]
            if (end := min(first + count - done, part.tokens)) > first:
                pieces.append(part.read(first, end))
                starts += [done + it - first for it in part.starts(first, end)] if position_ids else []
            at, first, done = at + 1, 0, done + end - first
        return joined(pieces) | (
            {"position_ids": counting_up(np.diff([*starts, count]))} if position_ids else {}
        )

    @functools.cached_property
    def lengths(self) -> Ints:
        lengths = np.empty(self.documents, np.int64)
        for part, first in zip(self.parts, self._first_documents, strict=False):
            lengths[first : first + (part.documents or 0)] = part.lengths()
        return lengths

    def unseparated(self) -> Path | None:
        """A shard whose documents have no token between them."""
        if self.has_documents and self.documents < 2:
            return None
        return next((found.path for found, parts in self._sources if not _is_separated(found, parts)), None)


def joined(items: list[Item]) -> Item:
    return {name: np.concatenate([item[name] for item in items]) for name in items[0] if name != "id"}


def check_alike(tokenizers: dict[Identity, Path], fields: dict[tuple[str, ...], Path]) -> None:
    """For what is to be joined or mixed. Each key has a place where it was found."""
    for (first, here), (second, there) in itertools.combinations(tokenizers.items(), 2):
        if difference := first.difference(second):
            raise TokenmillError(f"{here} and {there} are of different tokenizers: {difference}")
    for (ours, here), (theirs, there) in itertools.pairwise(fields.items()):
        raise TokenmillError(
            f"items need the same fields to share a batch, but {here} gives {', '.join(ours)}, "
            f"and {there} gives {', '.join(theirs)}"
        )


def _parts(found: Found, verify: bool, scratch: TemporaryMap) -> list[Part]:
    format, path, shard, manifest = found
    stated = {it.name: StoredFile(path.with_name(it.name), it, verify) for it in shard.files} if shard else {}

    def open(path: Path) -> StoredFile:
        if shard and path.name not in stated:
            raise TokenmillError(f"{path}: its folder's manifest does not list it")
        return stated.get(path.name) or StoredFile(path, None, verify)

    parts: list[Part] = (
        [*row_groups(open(path), scratch)] if format == "parquet" else [PARTS[format](path, open)]
    )
    if shard and manifest:
        counts = sum(it.tokens for it in parts), sum(it.documents or 0 for it in parts) or shard.documents
        if counts != (shard.tokens, shard.documents) or parts[0].dtype.name != manifest.settings.dtype:
            raise damaged(path, f"it does not hold the {shard.tokens:,} tokens that the manifest states")
        parts[0].eos_id = manifest.settings.eos_id
    return parts


def _is_separated(found: Found, parts: list[Part]) -> bool:
    if WRITERS[found.format].end_token:
        return True
    if manifest := found.manifest:
        settings = manifest.settings
        if manifest.separated is True or settings.eos_id is not None or settings.chat:
            return True
        if settings.split_special_tokens and (manifest.separated is False or not settings.add_special_tokens):
            return False
    # Nothing states it. A mark is a token that ends every document, or begins it, and is rare within them.
    places = ((part, at) for part in parts for at in range(part.documents or 0))
    sample = (
        part.read(*part.span(at))["input_ids"] for part, at in itertools.islice(places, _DOCUMENTS_SAMPLED)
    )
    if max(map(len, rows := [row for row in sample if len(row)]), default=0) < 2:
        return not rows
    for edge in (0, -1):
        mark = rows[0][edge]
        inside = sum(int((row[1:-1] == mark).sum()) for row in rows)
        if all(row[edge] == mark for row in rows) and 2 * inside < len(rows):
            return True
    return False
