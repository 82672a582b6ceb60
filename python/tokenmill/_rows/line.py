"""The one sequence of steps from records to rows: encode, label, crop and mask."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._config.document import Json
from .._core import crc32
from .._engine.results import IGNORED_LABEL, Ints, Rows, concatenate, counting_up
from ..errors import EncodeError
from .columns import read_ids
from .crop import crop, lost_labels
from .encode import (
    answer_starts,
    encode_conversations,
    encode_targets,
    encode_texts,
    encode_words,
    join_answers,
    texts_of,
)
from .feed import Feed
from .fields import (
    LOSS_MASKS,
    attach,
    candidates,
    holds_number_lists,
    is_copy_of_label,
    is_number,
    with_token,
)
from .label import aligned_labels, apply_loss_masks, mask_tokens, take_labels
from .records import (
    ATTACHMENTS,
    PREFERENCES,
    Kind,
    Records,
    as_list,
    first_item,
    first_value,
    kind_of,
    prompt_and_answer,
)


@dataclass
class Made:
    rows: Rows
    # The record that each row came from.
    sources: Ints
    # The fields that the rows did not take, with an item for each record.
    others: Records
    # Labels that are not of the tokens, with a row for each record.
    targets: Rows | None = None
    # Each record as it was encoded, where that is not its field's text.
    texts: list[str] | None = None

    def is_aligned(self, count: int) -> bool:
        """Whether each of so many records gave one row."""
        return bool(self.sources.tolist() == list(range(count)))


def make_rows(
    feed: Feed, records: Records, seed: int | None, padding: Json | None = None, kind: Kind | None = None
) -> Made:
    """Given `padding`, plain texts come padded already. `kind` is guessed unless it is given."""
    records = _complete(feed, records)
    if len(feed.columns) == 1:
        made = _Column(feed, records, feed.columns[0], seed, kind).make(padding)
    else:
        made = _stack(feed, records, seed)
    rows = made.rows
    if feed.mlm_probability is not None:
        mask_tokens(feed, rows, _generator(seed, rows))
        if "special_tokens_mask" not in feed.fields:
            rows.fields.pop("special_tokens_mask", None)
    return made


def _complete(feed: Feed, records: Records) -> Records:
    """Checks that the records have the columns that are asked for."""
    names = [
        it
        for it in (*feed.columns, feed.pair_column, feed.target_column, feed.label_column)
        if it is not None
    ]
    if records and not any(map(len, records.values())):
        return {name: [] for name in names} | records
    for name in names:
        if name not in records:
            raise EncodeError(
                f"the samples have no field {name!r}, only {list(records)}; transformers' Trainer removes "
                "what the model does not take, unless it has remove_unused_columns=False"
            )
    count = len(records[names[0]])
    for name, column in records.items():
        if not hasattr(column, "__len__") or len(column) != count:
            raise EncodeError(f"the column {name!r} does not have the {count} rows of {names[0]!r}")
    return records


def _stack(feed: Feed, records: Records, seed: int | None) -> Made:
    """The rows of each column in turn. A record that loses a row in one column loses those of all."""
    parts = []
    for column in feed.columns:
        try:
            parts.append(_Column(feed, records, column, seed, None).make(None))
        except (EncodeError, TypeError) as error:
            raise type(error)(f"{error} (in {column!r})") from None
    if len({frozenset(it.rows.fields) for it in parts}) > 1:
        raise EncodeError(f"the columns {list(feed.columns)} do not give the same fields of tokens")
    rows, sources = concatenate([it.rows for it in parts]), np.concatenate([it.sources for it in parts])
    kept = np.flatnonzero(np.logical_and.reduce([np.isin(sources, it.sources) for it in parts]))
    if set(feed.columns) == set(PREFERENCES) and "labels" in rows.fields:
        # TRL's DPOTrainer reads this in place of the labels.
        rows.fields["completion_mask"] = (rows.fields["labels"] != IGNORED_LABEL).astype(np.int64)
    others = {name: it for name, it in parts[0].others.items() if all(name in part.others for part in parts)}
    return Made(rows._take(kept), sources[kept], others, parts[0].targets)


def _generator(seed: int | None, rows: Rows) -> np.random.Generator:
    """Seeded by the tokens too, so that batches differ, and none depends on which process makes it."""
    ids = rows.ids.astype(np.uint32)
    ids = ids[rows.fields["attention_mask"] != 0] if "attention_mask" in rows.fields else ids
    return np.random.default_rng(None if seed is None else [seed, crc32(ids.tobytes(), 0)])


class _Column:
    """One column of a batch of records on its way. Each field that it uses leaves `others`."""

    def __init__(
        self, feed: Feed, records: Records, column: str, seed: int | None, kind: Kind | None
    ) -> None:
        self.feed, self.records, self.column, self.seed = feed, records, column, seed
        named = {column, feed.pair_column, feed.target_column, feed.label_column}
        self.others = {name: it for name, it in records.items() if name not in named}
        is_alone = feed.pair_column is None and feed.label_column is None
        self.parts = prompt_and_answer(column, [column, *self.others]) if is_alone else None
        self.kind = kind or self._guess_kind()
        if self.parts and self.kind in ("ids", "words"):
            raise EncodeError(
                f"a prompt and its answer are texts or messages, and {column!r} holds {self.kind}; "
                "join them in one field, with a completion_mask"
            )
        for name in self.parts or ():
            self.others.pop(name, None)  # type: ignore[arg-type]
        if self.kind == "conversations":
            for name in ATTACHMENTS:
                self.others.pop(name, None)
        # Whether the labels are the ids to be generated.
        self.is_causal = not feed.has_own_labels and (feed.causal or bool(self.parts))
        self.texts: list[str] | None = None
        self._stored_targets: Rows | None = None
        self._check()

    def _guess_kind(self) -> Kind:
        column = self.records[self.column]
        if self.parts and kind_of(self.records[self.parts[1]], self.parts[1]) == "conversations":
            return "conversations"
        kind = kind_of(column, self.column)
        # Lists that are all empty do not show what they are of.
        may_be_words = self.feed.has_words or (
            self.feed.label_column is not None and self.column != "input_ids"
        )
        return "words" if kind == "ids" and may_be_words and first_item(column) is None else kind

    def _check(self) -> None:
        feed, others = self.feed, self.others
        if len(self.records[self.column]):
            feed.check_kind(self.kind, self.column)
        if self.column == "prompt" and feed.causal and not self.parts and others.keys() & PREFERENCES:
            raise EncodeError(
                "'prompt' alone would be learned; give the columns ['chosen', 'rejected'], or one"
            )
        makes_labels = feed.has_own_labels or self.is_causal or self.kind == "conversations"
        if makes_labels:
            if is_copy_of_label(others):
                del others["labels"]
            if "labels" in others and not (feed.causal and holds_number_lists(others["labels"])):
                raise EncodeError(
                    "the samples have a field 'labels', which the collator also makes; remove it"
                )
        elif "label" in others:
            first = first_value(label := others["label"])
            if first is None or is_number(first) or holds_number_lists(label):
                others.setdefault("labels", label)

    def make(self, padding: Json | None) -> Made:
        feed, carried = self.feed, candidates(self.others)
        if holds_number_lists(self.others.get("labels", ())):
            carried.append("labels")
        is_plain = self.kind == "texts" and not (
            self.parts or feed.eos or feed.label_column is not None or feed.crops_at_random
        )
        whole = self._labelled(carried) if carried or not is_plain else None
        # The later windows of a pair have other types under some templates, which only the core knows.
        if whole is None or (is_plain and feed.pair_column and whole.fields.keys().isdisjoint(carried)):
            # Nothing needs the whole text, so the core may stop reading it at the cut.
            fields = feed.fields + ["special_tokens_mask"] * (
                feed.mlm_probability is not None and feed.has_ordinary_template
            )
            padding = None if feed.call.return_word_ids else padding
            rows, sources = encode_texts(feed, *self._texts(), fields, self.seed, feed.truncation, padding)
        else:
            rows, sources = self._cropped(whole, carried)
        if "labels" not in rows.fields:
            self._label(rows)
        targets = self._stored_targets
        if feed.target_column is not None:
            targets = encode_targets(feed, self.records[feed.target_column], self.seed)
        return Made(rows, sources, self.others, targets, self.texts)

    def _texts(self) -> tuple[Any, Any]:
        pair = self.feed.pair_column
        return self.records[self.column], None if pair is None else self.records[pair]

    def _labelled(self, carried: list[str]) -> Rows:
        feed, kind = self.feed, self.kind
        rows, counts, prompt_sizes = self._encoded()
        starts = None if prompt_sizes is None else answer_starts(rows, prompt_sizes, feed)
        # Stored fields are of the ids as they were stored, or else of the whole row.
        rows = rows if kind == "ids" else self._ended(rows)
        attach(
            rows, self.others, [it for it in carried if it != "labels"], counts if kind == "words" else None
        )
        if "labels" in carried:
            self._stored_targets = take_labels(feed, rows, self.others, kind != "ids")
        rows = self._ended(rows) if kind == "ids" else rows
        if feed.label_column is not None:
            rows.labels = aligned_labels(feed, rows, kind, self.records[feed.label_column], counts)
        # Labels that are merely the ids are quicker made after the cut, which cannot take them all.
        if starts is not None or rows.fields.keys() & {"labels", *LOSS_MASKS}:
            self._label(rows)
        if starts is not None and self.is_causal:
            rows.fields["labels"][counting_up(rows.lengths) < np.repeat(starts, rows.lengths)] = IGNORED_LABEL
        return rows

    def _ended(self, rows: Rows) -> Rows:
        feed = self.feed
        if feed.eos or (self.parts and self.kind == "texts"):
            return with_token(rows, feed.end_token("a prompt's answer"), len(feed.frames.single.opening))
        return rows

    def _encoded(self) -> tuple[Rows, Ints | None, Ints | None]:
        """The whole rows; how many words or characters each has; and how many characters are its prompt."""
        feed, column = self.feed, self.records[self.column]
        if self.kind == "ids":
            return read_ids(column), None, None
        if self.kind == "conversations":
            rows, self.texts = encode_conversations(feed, self.records, self.column, self.parts, self.seed)
            return rows, None, None
        has_labels, are_words = feed.label_column is not None, self.kind == "words"
        fields = feed.fields + ["sequence_ids"] * (has_labels or feed.pair_column is not None)
        if self.parts:
            self.texts, prompt_sizes = join_answers(feed, self.records, *self.parts)
            return (
                encode_texts(feed, self.texts, None, [*fields, "offset_mapping"], self.seed)[0],
                None,
                prompt_sizes,
            )
        if are_words:
            rows = encode_words(feed, *self._texts(), fields + ["word_ids"] * has_labels, self.seed)
        else:
            rows, _ = encode_texts(feed, *self._texts(), fields + ["offset_mapping"] * has_labels, self.seed)
        if not (are_words or has_labels):
            return rows, None, None
        items = as_list(column) if are_words else texts_of(column, self.column)
        return rows, np.array(list(map(len, items)), np.int64), None

    def _label(self, rows: Rows) -> None:
        if self.is_causal and "labels" not in rows.fields:
            rows.labels = rows.ids.astype(np.int64)
        # Padding is found by position, since the pad id is often the end token's. A target has its own.
        apply_loss_masks(rows, *["attention_mask"] * (self.is_causal or self.feed.label_column is not None))

    def _cropped(self, whole: Rows, carried: list[str]) -> tuple[Rows, Ints]:
        feed, rows, sources = self.feed, whole, np.arange(len(whole))
        if feed.truncation:
            are_pairs = None if self.kind == "ids" else feed.pair_column is not None
            random = _generator(self.seed, whole) if feed.crops_at_random else None
            rows, sources = crop(whole, feed.truncation, feed.frames, are_pairs, random)
            is_lost = lost_labels(whole, rows, sources, feed.may_drop, feed.truncation["max_length"])
            if is_lost.any():
                rows, sources = rows._take(np.flatnonzero(~is_lost)), sources[~is_lost]
        # Those that only served to place the labels and the cut.
        for name in {"offset_mapping", "word_ids", "sequence_ids"}.difference(feed.fields, carried):
            rows.fields.pop(name, None)
        self._give_asked_fields(rows)
        return rows, sources

    def _give_asked_fields(self, rows: Rows) -> None:
        feed = self.feed
        for name in feed.fields:
            if name not in rows.fields:
                if name not in ("special_tokens_mask", "token_type_ids") and len(rows):
                    option = "return_offsets_mapping" if name == "offset_mapping" else "return_word_ids"
                    raise EncodeError(f"{option} is for texts, and {self.column!r} holds {self.kind}")
                rows.fields[name] = getattr(feed.frames, name)(rows)
        if feed.call.return_token_type_ids is False:
            rows.fields.pop("token_type_ids", None)
