"""Conversations to ids and labels."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._engine.compile import Compiled
from .._engine.results import IGNORED_LABEL, Rows
from ..errors import EncodeError
from .conversation import Conversation, Reader
from .literal import Guard, strings_of
from .records import split_batch
from .rendering import Span
from .turns import Learned, Turns

# Conversations are read in groups, so that one search for special tokens serves many.
_GROUP = 256


class Request(NamedTuple):
    train_on: str | None
    keep_literal: bool
    options: _core.Options
    threads: int | None
    seed: int | None


class _Rendered(NamedTuple):
    text: str
    literal: list[Span]
    learned: Learned


def encode_conversations(
    compiled: Compiled, reader: Reader, conversations: Iterable[Any], request: Request
) -> tuple[Rows, list[str], list[str]]:
    """The rows, their texts, and what the caller is to be warned of."""
    rendered = _render_all(compiled, reader, split_batch(conversations), request)
    texts, literal = [it.text for it in rendered], [it.literal for it in rendered]
    out: dict[str, Any] = {}
    compiled.engine.encode(out, texts, None, request.options, request.threads, request.seed, False, literal)
    rows = Rows(out["input_ids"], out["row_splits"])
    if not request.train_on:
        return rows, texts, []
    learned = [it.learned.spans for it in rendered]
    if request.train_on == "all":
        is_learned = np.ones(len(rows.ids), np.bool_)
    else:
        is_learned = _overlaps(out["offset_mapping"], rows.row_splits, learned)
    rows.labels = np.where(is_learned, rows.ids, np.int64(IGNORED_LABEL)).astype(np.int64, copy=False)
    counts = np.diff(np.searchsorted(np.flatnonzero(is_learned), rows.row_splits))
    if not counts.all():
        row = int(counts.argmin())
        cause = (
            "no message is the assistant's"
            if request.train_on != "all" and not learned[row]
            else "max_length or the template leaves none of the answer"
        )
        raise EncodeError(f"row {row}: there is nothing to train on, since {cause}")
    if open_rows := [row for row, it in enumerate(rendered) if it.learned.is_open]:
        doubt = (
            f"row {open_rows[0]}: the chat template writes no token after the last answer, so it does not "
            "teach the model to stop; give a chat_template that ends the last turn"
        )
        return rows, texts, [doubt]
    return rows, texts, []


def _render_all(compiled: Compiled, reader: Reader, items: list[Any], request: Request) -> list[_Rendered]:
    guard = Guard(compiled) if request.keep_literal else None
    is_by_turns = request.train_on in ("assistant", "last")
    turns = Turns(compiled, only_last=request.train_on == "last") if is_by_turns else None
    rendered, row = [], 0
    try:
        for first in range(0, len(items), _GROUP):
            group = []
            for row in range(first, min(first + _GROUP, len(items))):
                conversation = reader.read(items[row])
                group.append((conversation, strings_of(conversation) if guard else set()))
            if guard:
                guard.search(set().union(*(strings for _, strings in group)), request.threads)
            for row, (conversation, strings) in enumerate(group, first):  # noqa: B007
                rendered.append(_render(conversation, strings, guard, turns))
    except (EncodeError, TypeError) as error:
        raise type(error)(f"row {row}: {error}") from error.__cause__
    return rendered


def _render(
    conversation: Conversation, strings: set[str], guard: Guard | None, turns: Turns | None
) -> _Rendered:
    rendering = conversation.render()
    text = conversation.final_text(rendering)
    literal = guard.literal_ranges(conversation, rendering, strings) if guard else []
    learned = turns.find(conversation, rendering, literal) if turns else Learned([])
    if conversation.is_unfinished:
        literal, learned = _clipped(literal, len(text)), Learned(_clipped(learned.spans, len(text)))
    return _Rendered(text, literal, learned)


def _clipped(spans: list[Span], length: int) -> list[Span]:
    return [(start, min(end, length)) for start, end in spans if start < length]


def _overlaps(
    offsets: NDArray[np.uint32], splits: NDArray[np.int64], spans: list[list[Span]]
) -> NDArray[np.bool_]:
    """For each token, whether it has a character in one of its row's spans."""
    # A position has its row in the high bits, so that a single search serves every row.
    bases = np.arange(len(spans)) << 32
    places = np.fromiter(chain.from_iterable(chain.from_iterable(spans)), np.int64).reshape(-1, 2)
    places += np.repeat(bases, list(map(len, spans)))[:, None]
    starts, ends = places[places[:, 0] < places[:, 1]].T
    shifts = np.repeat(bases, np.diff(splits))
    # Spans are few, so they are looked up among the tokens, and each gives a run of those.
    firsts = np.sort(np.searchsorted(offsets[:, 1] + shifts, starts, side="right"))
    lasts = np.sort(np.searchsorted(offsets[:, 0] + shifts, ends))
    # Where runs overlap, the next begins as the one before ends.
    firsts[1:] = np.maximum(firsts[1:], lasts[:-1])
    edges = np.column_stack([firsts, np.maximum(firsts, lasts)]).ravel()
    sizes = np.diff(edges, prepend=0, append=len(offsets))
    return np.repeat(np.arange(len(sizes)) % 2 == 1, sizes)
