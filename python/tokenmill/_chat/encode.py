"""Conversations to ids and labels."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._engine.compile import Compiled
from .._engine.results import IGNORED_LABEL, Rows
from ..errors import EncodeError
from .conversation import Reader
from .literal import Spellings
from .template import Span
from .turns import Turns


class Request(NamedTuple):
    train_on: str | None
    add_generation_prompt: bool
    keep_literal: bool
    tools: Iterable[Any] | None
    documents: Iterable[Any] | None
    options: _core.Options
    threads: int | None
    seed: int | None


def encode_conversations(
    compiled: Compiled, reader: Reader, conversations: Iterable[Any], request: Request
) -> Rows:
    spellings, turns = Spellings(compiled), Turns(compiled)
    # Every conversation reads them, so an iterator would serve only the first.
    tools, documents = (
        list(it) if isinstance(it, Iterator) else it for it in (request.tools, request.documents)
    )
    is_by_turns = request.train_on in ("assistant", "last")
    texts, literal, learned = [], [], []
    for row, record in enumerate(_records(conversations)):
        try:
            own_tools, own_documents = record.get("tools"), record.get("documents")
            conversation = reader.read(
                record["messages"],
                tools if own_tools is None else own_tools,
                documents if own_documents is None else own_documents,
                request.add_generation_prompt,
            )
            rendering = conversation.render()
            texts.append(rendering.text)
            literal.append(
                spellings.literal_ranges(conversation, rendering.text) if request.keep_literal else []
            )
            learned.append(
                turns.spans(conversation, rendering, request.train_on == "last") if is_by_turns else []
            )
        except (EncodeError, TypeError) as error:
            raise type(error)(f"row {row}: {error}") from error.__cause__
    out: dict[str, Any] = {}
    compiled.engine.encode(out, texts, None, request.options, request.threads, request.seed, False, literal)
    rows = Rows(out["input_ids"], out["row_splits"])
    if request.train_on:
        rows.labels = rows.ids.astype(np.int64)
        if is_by_turns:
            rows.labels[~_overlaps(out["offset_mapping"], rows.row_splits, texts, learned)] = IGNORED_LABEL
        counts = np.diff(np.searchsorted(np.flatnonzero(rows.labels != IGNORED_LABEL), rows.row_splits))
        if not counts.all():
            row = int(counts.argmin())
            cause = (
                "no message is the assistant's"
                if is_by_turns and not learned[row]
                else "max_length or the template leaves none of the answer"
            )
            raise EncodeError(f"row {row}: there is nothing to train on, since {cause}")
    return rows


def _records(conversations: Any) -> Iterator[Mapping[str, Any]]:
    """Each conversation as a mapping with `messages`. A single one is a batch of one."""
    if isinstance(conversations, str | bytes | Mapping):
        raise TypeError(f"expected a list of conversations, not {type(conversations).__name__}")
    # The items of Arrow and Polars columns are not Python's lists.
    convert = getattr(conversations, "to_pylist", None) or getattr(conversations, "to_list", None)
    items = list(convert() if convert else conversations)
    if items and isinstance(items[0], Mapping) and "role" in items[0]:
        items = [items]
    for item in items:
        yield item if isinstance(item, Mapping) and "messages" in item else {"messages": item}


def _overlaps(
    offsets: NDArray[np.uint32], splits: NDArray[np.int64], texts: list[str], spans: list[list[Span]]
) -> NDArray[np.bool_]:
    """For each token, whether it has a character in one of its row's spans."""
    # Positions count through all texts, one apart, so that a single search serves every row.
    bases = np.cumsum([0] + [len(text) + 1 for text in texts])
    places = [
        (base + start, base + end)
        for base, row in zip(bases.tolist(), spans, strict=False)
        for start, end in row
        if start < end
    ]
    starts, ends = np.array([*sorted(places), (bases[-1], bases[-1])]).T
    shifts = np.repeat(bases[:-1], np.diff(splits))
    next_spans = np.searchsorted(np.maximum.accumulate(ends), offsets[:, 0] + shifts, side="right")
    overlaps: NDArray[np.bool_] = starts[next_spans] < offsets[:, 1] + shifts
    return overlaps
