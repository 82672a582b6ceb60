"""Encodes documents, sets aside those that cannot be encoded, and finds the text that has no token."""

import contextlib
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from .._config.schema import WordPiece
from .._engine.options import check_threads
from .._engine.results import Rows
from .._loading import load
from .._runtime import default_threads
from .._stored import held
from .._tokenizer import Tokenizer
from ..errors import EncodeError, TokenmillError
from ._messages import counted, log
from ._read.documents import Documents
from ._traits import find_traits
from ._view import Stretch, View


def as_tokenizer(source: Any, revision: str | None = None, eos_token: str | None = None) -> Tokenizer:
    if isinstance(source, Tokenizer) and revision is None and eos_token is None:
        return source
    return load(source, revision=revision, eos_token=eos_token)


def seed_at(seed: int | None, place: tuple[int, ...]) -> int | None:
    """`place` tells a batch from all others, so that dropout differs between them and not between runs."""
    return (
        None if seed is None else int.from_bytes(hashlib.sha256(repr((seed, *place)).encode()).digest()[:8])
    )


def thread_count(threads: int | None) -> int:
    return check_threads(threads) or default_threads()


class Loss(Struct, frozen=True):
    """Characters that became the unknown token, and characters that left no token at all."""

    unknowns: int = 0
    dropped: int = 0

    @classmethod
    def of(cls, stretches: list[Stretch]) -> "Loss":
        dropped = sum(end - start for _, start, end, is_dropped in stretches if is_dropped)
        return cls(sum(end - start for _, start, end, _ in stretches) - dropped, dropped)

    def __add__(self, other: "Loss") -> "Loss":
        return Loss(self.unknowns + other.unknowns, self.dropped + other.dropped)

    def warn(self) -> None:
        advice = "; `tokenmill inspect` shows which"
        if self.dropped:
            log.warning(f"the tokenizer dropped {counted(self.dropped, 'character')}{advice}")
        if self.unknowns:
            log.warning(f"{counted(self.unknowns, 'character')} became the unknown token{advice}")


@held
class Encoder:
    def __init__(self, tok: Tokenizer, add_special_tokens: bool, split_special_tokens: bool) -> None:
        self.tok, self.view = tok, View(tok)
        self.traits = find_traits(tok, self.view)
        self.add_special_tokens, self.split_special_tokens = add_special_tokens, split_special_tokens

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("tok", "add_special_tokens", "split_special_tokens")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Encoder.__init__(self, state["tok"], state["add_special_tokens"], state["split_special_tokens"])

    def encode(
        self, documents: Documents, threads: int, seed: int | None = None
    ) -> tuple[Rows, list[Stretch]]:
        """A document that the tokenizer refuses moves from the texts to the bad records."""
        try:
            return self._encode(documents.texts, threads, seed)
        except EncodeError:
            self._set_aside_refused(documents)
            return self._encode(documents.texts, threads, seed)

    def stretches(self, texts: Sequence[str], threads: int = 1) -> list[Stretch]:
        found = self.view.stretches(texts, self.split_special_tokens, threads)
        is_word_piece = isinstance(self.view.config.model, WordPiece)
        return self._whole_words(texts, found, threads) if found and is_word_piece else found

    def _whole_words(self, texts: Sequence[str], stretches: list[Stretch], threads: int) -> list[Stretch]:
        """The core points to where WordPiece got stuck, but all of that word is lost."""
        rows = self.rows(texts, threads=threads, return_offsets=True)
        assert rows.offsets is not None
        places = np.flatnonzero(rows.ids == self.view.unk_id)
        words = zip(rows._row_of(places).tolist(), rows.offsets[places].tolist(), strict=True)
        starts = {(row, end): start for row, (start, end) in words}
        return [(row, starts.get((row, end), start), end, False) for row, start, end, _ in stretches]

    def rows(self, texts: Sequence[str], **options: Any) -> Rows:
        return self.tok.encode_batch(
            texts, None, self.add_special_tokens, split_special_tokens=self.split_special_tokens, **options
        )

    def _encode(self, texts: Sequence[str], threads: int, seed: int | None) -> tuple[Rows, list[Stretch]]:
        # Listing stretches is a second pass, so it is kept for the texts that can have any.
        unk_id = self.view.unk_id
        if unk_id is None and not self.traits.knows_all_text:
            with contextlib.suppress(EncodeError):
                return self.rows(texts, threads=threads, seed=seed, on_unknown="error"), []
        rows = self.rows(texts, threads=threads, seed=seed)
        if self.traits.knows_all_text:
            return rows, []
        if unk_id is None:
            return rows, self.stretches(texts, threads)
        suspects = np.unique(rows._row_of(np.flatnonzero(rows.ids == unk_id))).tolist()
        found = self.stretches([texts[row] for row in suspects], threads)
        return rows, [(suspects[at], start, end, is_dropped) for at, start, end, is_dropped in found]

    def _set_aside_refused(self, documents: Documents) -> None:
        kept = []
        for row, text in enumerate(documents.texts):
            try:
                self.rows([text], threads=1)
                kept.append(row)
            except EncodeError as error:
                documents.bad.append((documents.lines[row], str(error).removeprefix("row 0: ")))
        documents.texts = [documents.texts[row] for row in kept]
        documents.lines = [documents.lines[row] for row in kept]
        documents.ids = documents.ids and [documents.ids[row] for row in kept]


def text_encoder(tok: Tokenizer, add_special_tokens: bool, split_special_tokens: bool | None) -> Encoder:
    """`split_special_tokens` is None unless the user chose."""
    encoder = Encoder(tok, add_special_tokens, bool(split_special_tokens))
    if split_special_tokens is False and (rules := encoder.view.config.rules) and rules.unmatched:
        raise TokenmillError(
            f"special tokens of a {rules.format} file, such as {rules.unmatched[0]!r:.80}, stay text all "
            "the same; they match with --set split_special_tokens=false"
        )
    return encoder
