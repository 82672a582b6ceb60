"""Conversations to ids and labels."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._engine.compile import Compiled
from .._engine.options import compile_options, text_fields
from .._engine.results import IGNORED_LABEL, Ints, Rows, counting_up, splits_of
from ..errors import EncodeError
from .budget import is_prompt, shortened
from .conversation import Conversation, Reader
from .literal import Guard
from .markers import find_markers
from .records import split_batch
from .rendering import Span
from .rollout import Rollout, Step
from .writer import Passage, Writer

# Conversations are read in groups, so that one search for special tokens serves many.
_GROUP = 256


class Request(NamedTuple):
    train_on: str | None
    keep_literal: bool
    # What a prompt is fitted to, and what any other row is cut to.
    budget: int | None
    max_length: int | None
    on_unknown: str
    threads: int | None
    seed: int | None


class _Written(NamedTuple):
    # Only where it may have to be shortened, since so many objects slow the garbage collector.
    conversation: Conversation | None
    passage: Passage
    # What follows it in a rollout.
    steps: Sequence[Step]


class Encoder:
    def __init__(self, compiled: Compiled, reader: Reader, roles: dict[str, str], request: Request) -> None:
        guard = None
        if request.keep_literal and (templates := reader.templates()):
            markers = find_markers(compiled, templates, roles)
            compiled = markers.guarded or compiled
            guard = Guard(compiled, markers.of_answers)
        self._reader, self._request, self._writer = reader, request, Writer(compiled, guard, request.train_on)
        # What the caller is to be warned of.
        self.doubts: list[str] = []

    def encode(self, conversations: Iterable[Any]) -> tuple[Rows, list[str]]:
        """The rows, and the texts that the template wrote for them."""
        request, written = self._request, self._write_all(split_batch(conversations))
        rows = self._rows(written)
        if request.budget is not None and (rows.lengths > request.budget).any():
            rows = self._within_budget(written, rows, request.budget)
        if request.max_length is not None:
            rows = rows._keep(counting_up(rows.lengths) < request.max_length)
        if rows.labels is not None and not (counts := rows._count(rows.labels != IGNORED_LABEL)).all():
            row = int(counts.argmin())
            has_answers = written[row].passage.learned or any(it.is_learned for it in written[row].steps)
            cause = "max_length or the template leaves none of the answer"
            cause = cause if has_answers else "no message is the assistant's, or its weight is 0"
            raise EncodeError(f"row {row}: there is nothing to train on, since {cause}")
        return rows, [
            it.passage.text + "".join(step.bridge.text for step in it.steps) if it.steps else it.passage.text
            for it in written
        ]

    def _write_all(self, items: list[Any]) -> list[_Written]:
        writer, written, row = self._writer, [], 0
        has_budget = self._request.budget is not None
        try:
            for first in range(0, len(items), _GROUP):
                group = []
                for row in range(first, min(first + _GROUP, len(items))):
                    conversation = self._reader.read(items[row])
                    group.append((conversation, writer.strings_of(conversation)))
                if writer.guard:
                    writer.guard.search(set().union(*(it for _, it in group)), self._request.threads)
                for row, (conversation, strings) in enumerate(group, first):
                    kept = conversation if has_budget else None
                    if conversation.notes and conversation.notes.samples:
                        written.append(_Written(kept, *Rollout(writer, conversation, strings).write()))
                    else:
                        written.append(_Written(kept, writer.write(conversation, strings), ()))
                    if writer.lacks_a_stop and not self.doubts:
                        self.doubts.append(
                            f"row {row}: the chat template has no token between turns, so nothing teaches "
                            "the model to stop; give a chat_template that ends its turns"
                        )
        except (EncodeError, TypeError) as error:
            raise type(error)(f"row {row}: {error}") from error.__cause__
        return written

    def _within_budget(self, written: list[_Written], rows: Rows, budget: int) -> Rows:
        writer = self._writer

        def write(conversation: Conversation) -> _Written:
            return _Written(conversation, writer.write(conversation, writer.strings_of(conversation)), [])

        for row in np.flatnonzero(rows.lengths > budget).tolist():
            if (conversation := written[row].conversation) and is_prompt(conversation):
                if writer.guard:
                    writer.guard.search(writer.strings_of(conversation), 1)
                try:
                    size = len(rows[row])
                    written[row] = write(
                        shortened(conversation, size, budget, lambda it: len(self._rows([write(it)]).ids))
                    )
                except EncodeError as error:
                    raise EncodeError(f"row {row}: {error}") from None
        return self._rows(written)

    def _rows(self, written: list[_Written]) -> Rows:
        rows = self._encoded([it.passage for it in written])
        steps = [(row, step) for row, it in enumerate(written) for step in it.steps]
        if not steps:
            return rows
        try:
            bridges = self._encoded([step.bridge for _, step in steps])
        except EncodeError as error:
            place, _, cause = str(error).partition(":")
            raise EncodeError(f"row {steps[int(place.removeprefix('row '))][0]}:{cause}") from None
        return _with_samples(rows, steps, bridges)

    def _encoded(self, passages: list[Passage]) -> Rows:
        request, compiled = self._request, self._writer.compiled
        texts, literal = [it.text for it in passages], [it.literal for it in passages]
        # The core is quicker with plain texts, and only other formats treat a template's in another way.
        ranges = literal if compiled.config.rules or any(literal) else None
        options = compile_options(
            **text_fields(False, False, request.on_unknown),
            has_dummy_spaces=self._writer.has_dummy_space,
            columns=["input_ids", "offset_mapping"] if request.train_on else ["input_ids"],
        )
        out: dict[str, Any] = {}
        compiled.engine.encode(out, texts, None, options, request.threads, request.seed, False, ranges)
        rows = Rows(out["input_ids"], out["row_splits"])
        if request.train_on:
            is_learned = _overlaps(out["offset_mapping"], rows.row_splits, [it.learned for it in passages])
            if request.train_on == "all":
                # Some tokens have no characters.
                is_whole = [it.learned == [(0, len(it.text))] for it in passages]
                is_learned |= np.repeat(np.array(is_whole, np.bool_), rows.lengths)
            rows.labels = np.full(len(rows.ids), IGNORED_LABEL, np.int64)
            np.copyto(rows.fields["labels"], rows.ids, where=is_learned)
        return rows


def _with_samples(prompts: Rows, steps: list[tuple[int, Step]], bridges: Rows) -> Rows:
    """Each row goes on with its samples and their bridges."""
    pieces: list[list[tuple[Any, Any, Any]]] = [[(it, None, None)] for it in prompts]
    if prompts.labels is not None:
        pieces = [[(*it, None)] for it in zip(prompts, prompts._field("labels"), strict=True)]
    bridge_labels = None if bridges.labels is None else bridges._field("labels")
    for at, (row, step) in enumerate(steps):
        ids, bridge = step.sample.ids, bridges[at]
        start = int((bridge == ids[-1]).argmax()) + 1 if step.repeats_token else 0
        pieces[row].append((ids, ids if step.is_learned else None, step.sample.logprobs))
        pieces[row].append(
            (bridge[start:], None if bridge_labels is None else bridge_labels[at][start:], None)
        )
    flat = list(chain.from_iterable(pieces))

    def joined(field: int, fill: int, dtype: type) -> NDArray[Any]:
        arrays = [np.full(len(it[0]), fill) if it[field] is None else it[field] for it in flat]
        return np.concatenate(arrays, dtype=dtype, casting="unsafe")

    lengths = np.array([sum(len(it[0]) for it in row) for row in pieces], np.int64)
    rows = Rows(joined(0, 0, np.uint32), splits_of(lengths))
    if prompts.labels is not None:
        rows.labels = joined(1, IGNORED_LABEL, np.int64)
    if any(step.sample.logprobs is not None for _, step in steps):
        rows.logprobs = joined(2, 0, np.float32)
    return rows


def _overlaps(
    offsets: NDArray[np.uint32], splits: NDArray[np.int64], spans: list[list[Span]]
) -> NDArray[np.bool_]:
    """For each token, whether it has a character in one of its row's spans."""
    places = np.fromiter(chain.from_iterable(chain.from_iterable(spans)), np.int64).reshape(-1, 2)
    is_filled = places[:, 0] < places[:, 1]
    rows, (starts, ends) = (
        np.repeat(np.arange(len(spans)), list(map(len, spans)))[is_filled],
        places[is_filled].T,
    )

    def first_past(side: int, positions: Ints) -> Ints:
        """Spans are few, so all are sought at once, each among the tokens of its own row."""
        low, high = splits[rows], splits[rows + 1]
        while (is_open := low < high).any():
            middle = (low + high) // 2
            is_past = offsets[np.minimum(middle, len(offsets) - 1), side] > positions
            low, high = np.where(is_open & ~is_past, middle + 1, low), np.where(is_past, middle, high)
        return np.sort(low)

    firsts, lasts = first_past(1, starts), first_past(0, ends - 1)
    # Where runs overlap, the next begins as the one before ends.
    firsts[1:] = np.maximum(firsts[1:], lasts[:-1])
    edges = np.column_stack([firsts, np.maximum(firsts, lasts)]).ravel()
    sizes = np.diff(edges, prepend=0, append=len(offsets))
    return np.repeat(np.arange(len(sizes)) % 2 == 1, sizes)
