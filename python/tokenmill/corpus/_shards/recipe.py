"""What a tokenizer and a format make of a document: its template, its end token and the type of its ids."""

import os
from typing import Any

import numpy as np
from msgspec import UNSET

from ..._engine.options import check_seed
from ..._engine.results import Rows
from ..._rows.fields import with_token
from ..._runtime import require
from ..._stored import held
from ...errors import TokenmillError
from .._encoder import Encoder, Loss, seed_at
from .._messages import log
from .._read.documents import Documents
from .._records import RecordEncoder
from .formats import WRITERS
from .manifest import VERSION, InputFile, Manifest, Settings

# Raised whenever a release writes other bytes for the same settings.
_EDITION = 4


@held
class Recipe:
    # A stored pickle may lack these four. The name is for the formats that store one.
    tokenizer_name: str | None = None
    has_conversations = False
    # Whether the ids of documents are kept beside a format that has no place for them.
    has_names_file = False
    former_hashes: tuple[str, ...] = ()

    def __init__(
        self,
        encoder: Encoder,
        format: str,
        eos: bool,
        seed: int,
        tokenizer_name: str | None,
        keeps_names: bool = False,
    ) -> None:
        if format not in WRITERS:
            raise TokenmillError(f"format is one of {', '.join(WRITERS)}, not {format!r}")
        if format == "parquet":
            require("pyarrow")
        self.format, self.writer, self.seed = format, WRITERS[format], check_seed(seed)
        self.encoder, tok, view, traits = encoder, encoder.tok, encoder.view, encoder.traits
        if (has_labels := isinstance(encoder, RecordEncoder)) and not self.writer.keeps_labels:
            raise TokenmillError(f"{format} has no place for the labels of answers; use parquet")
        self.has_conversations = isinstance(encoder, RecordEncoder) and encoder.kind == "conversations"
        if self.has_conversations and eos:
            raise TokenmillError("--eos is for texts: the chat template ends a conversation")
        if keeps_names and self.writer.end_token:
            raise TokenmillError(f"{format} stores no boundaries between documents, so none has an id")
        self.has_names_file = keeps_names and not self.writer.keeps_names
        self.tokenizer_hash, self.former_hashes = view.sha256(), tuple(sorted(view.former_sha256s()))
        if self.writer.names_tokenizer:
            self.tokenizer_name = _loadable_name(tokenizer_name, view.pretrained_name)
        elif tokenizer_name is not None:
            raise TokenmillError(f"the format {format} has no place for a tokenizer's name")

        self.side = self.writer.end_token or (
            "after" if eos or (has_labels and not self.has_conversations) else None
        )
        self.eos_id = tok.eos_token_id if self.side else None
        if self.side and self.eos_id is None:
            asker = f"the format {format}" if self.writer.end_token else "--eos"
            raise TokenmillError(f"{asker} needs an end token, and none is known; name it with --eos-token")

        largest = max([view.largest_id() or 0, self.eos_id or 0, *traits.template_ids])
        types = [name for name, most in self.writer.types.items() if largest <= most]
        if largest > (most := 2**31 - 1 if has_labels else max(self.writer.types.values())):
            raise TokenmillError(f"{format} holds ids up to {most:,}, and this tokenizer's reach {largest:,}")
        self.dtype = np.dtype(types[0]).newbyteorder("<")

    @property
    def stamp(self) -> str:
        """What decides a shard's bytes, beside the plan of its folder."""
        return f"{_EDITION} {self.tokenizer_hash} {self.tokenizer_name or ''}".rstrip()

    def plan(self, inputs: list[InputFile], **reading: Any) -> Manifest:
        """The manifest without any shards. `reading` has the settings that are not a recipe's."""
        encoder = self.encoder
        is_framed = encoder.add_special_tokens and bool(encoder.traits.opening or encoder.traits.closing)
        settings = Settings(self.format, self.dtype.name, self.eos_id, seed=self.seed or 0, **reading)
        separated = bool(self.side) or self.has_conversations or is_framed
        former = self.former_hashes or UNSET
        return Manifest(
            VERSION, self.tokenizer_hash, settings, inputs, separated=separated, former_sha256s=former
        )

    def apply(self, documents: Documents, threads: int, place: tuple[int, ...]) -> tuple[Rows, Loss]:
        rows, stretches = self.encoder.encode(documents, threads, seed_at(self.seed, place))
        labels = None if rows.labels is None else rows.labels.astype(np.int32)
        rows = Rows(rows.ids.astype(self.dtype), rows.row_splits, None, labels, rows.fields)
        if self.side and self.eos_id is not None:
            traits, before = self.encoder.traits, self.side == "before"
            others = len(traits.closing if before else traits.opening) * self.encoder.add_special_tokens
            rows = with_token(rows, self.eos_id, others, before=before)
        return rows, Loss.of(stretches)


def _loadable_name(given: str | None, found: str | None) -> str | None:
    def fits(name: str) -> bool:
        return bool(name) and name.isprintable() and "|" not in name

    if given is not None and not fits(given := os.fspath(given)):
        raise TokenmillError(f"a tokenizer's name is one line without '|', not {given!r}")
    if name := given or (found if found and fits(found) else None):
        return name
    log.warning(
        "nanotron loads the tokenizer that the shards name, and this one has no such name; "
        "save it to a folder and use that, or give --tokenizer-name"
    )
    return None
