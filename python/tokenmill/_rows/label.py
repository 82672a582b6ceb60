"""The labels of tokens: from those of words or characters, from the ids, or by masking."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engine.results import IGNORED_LABEL, Ints, Rows, splits_of
from ..errors import EncodeError
from .columns import check_counts, flatten
from .feed import Feed
from .fields import LOSS_MASKS, for_losses, is_copy_of_label
from .records import Kind, Records

# Of the chosen tokens, as in BERT. The rest stay as they are.
_MASKED_SHARE, _REPLACED_SHARE = 0.8, 0.1


def aligned_labels(feed: Feed, rows: Rows, kind: Kind, column: Any, counts: Ints | None) -> NDArray[Any]:
    """`column` has a label for each word or character, of which the rows have `counts`, or for each token."""
    name = f"labels in {feed.label_column!r}"
    values, lengths = flatten(column, name)
    if counts is None:
        is_labelled = np.ones(len(rows.ids), np.bool_)
        if not np.array_equal(lengths, rows.lengths):
            is_labelled = feed.frames.special_tokens_mask(rows) == 0
            check_counts(name, lengths, rows._count(is_labelled), "tokens beside the template's")
        places = np.cumsum(is_labelled) - 1
    else:
        check_counts(name, lengths, counts, "words" if kind == "words" else "characters")
        firsts, is_labelled = (
            np.repeat(splits_of(lengths)[:-1], rows.lengths),
            rows.fields["sequence_ids"] == 0,
        )
        if kind == "words":
            is_labelled &= rows.fields["word_ids"] >= 0
            places = np.where(is_labelled, firsts + rows.fields["word_ids"], -1)
            is_labelled &= np.diff(places, prepend=-1) != 0
        else:
            starts, ends = rows.fields["offset_mapping"].T
            places, is_labelled = firsts + starts, is_labelled & (starts < ends)
    values = for_losses(values)
    labels = np.full((len(rows.ids), *values.shape[1:]), IGNORED_LABEL, values.dtype)
    labels[is_labelled] = values[places[is_labelled]]
    return labels


def apply_loss_masks(rows: Rows, *others: str) -> None:
    masks = [rows.fields[name] == 0 for name in (*LOSS_MASKS, *others) if name in rows.fields]
    if masks and (labels := rows.labels) is not None:
        is_ignored = functools.reduce(np.logical_or, masks).reshape(-1, *[1] * (labels.ndim - 1))
        rows.labels = np.where(is_ignored, IGNORED_LABEL, labels)


def take_labels(feed: Feed, rows: Rows, records: Records, is_text: bool) -> Rows | None:
    """Moves stored lists of labels to the tokens, or returns them as targets. A vector of classes stays."""
    values, lengths = flatten(records["labels"], "labels")
    labels, is_ignored = Rows(for_losses(values), splits_of(lengths)), values == IGNORED_LABEL
    is_parallel, frame = np.array_equal(lengths, rows.lengths), feed.frames.single
    if len(set(lengths.tolist())) == 1 and values.ndim == 1 and not (feed.causal or is_ignored.any()):
        # Scores of tokens would have a -100 for each of the template's.
        are_scores = values.dtype.kind != "i" and (not is_parallel or frame.ids)
        if are_scores or is_copy_of_label(records) or (is_text and not is_parallel):
            return None
    del records["labels"]
    if is_parallel:
        rows.labels = labels.ids
        return None
    if feed.causal or _are_of_tokens(feed, rows, labels):
        try:
            check_counts("labels", lengths, rows.lengths)
        except EncodeError as error:
            raise EncodeError(f"{error}; for labels of words or characters, give label_column") from None
    return labels


def _are_of_tokens(feed: Feed, rows: Rows, labels: Rows) -> bool:
    """Whether labels of another length are no targets, and would pass for the tokens' own once padded."""
    if labels.ids.ndim > 1:
        return True
    is_ignored, frame, padding = labels.ids == IGNORED_LABEL, feed.frames.single, feed.padding or {}
    # Only padding is ignored in a target.
    if np.setdiff1d(np.flatnonzero(is_ignored[:-1] & ~is_ignored[1:]) + 1, labels.row_splits).size:
        return True
    lack_template = np.array_equal(labels.lengths + len(frame.ids), rows.lengths) and not np.any(
        frame.ends_in(labels)
    )
    return lack_template and bool(padding.get("length") or padding.get("multiple_of"))


def mask_tokens(feed: Feed, rows: Rows, random: np.random.Generator) -> None:
    """Masks the ids in place, and labels those that it chose. Padding has no part in the draw."""
    (special_ids, ordinary_ids), ids, fields = feed.vocabulary, rows.ids, rows.fields
    tokens = np.flatnonzero(fields["attention_mask"]) if "attention_mask" in fields else None
    count = len(ids if tokens is None else tokens)
    # Raw bits are several times quicker than floats.
    draws = random.bit_generator.random_raw(count // 2 + 1).view(np.uint32)[:count]
    places = np.flatnonzero(draws < np.uint64((feed.mlm_probability or 0) * 2**32))
    places = places if tokens is None else tokens[places]
    # A text can also spell special tokens.
    is_free = special_ids.take(special_ids.searchsorted(ids[places]), mode="clip") != ids[places]
    if "special_tokens_mask" in fields:
        is_free &= fields["special_tokens_mask"][places] == 0
    elif feed.has_ordinary_template:
        is_free &= feed.frames.special_tokens_mask(rows)[places] == 0
    for name in fields.keys() & LOSS_MASKS:
        is_free &= fields[name][places] != 0
    if "document_ids" in fields:
        is_free &= fields["document_ids"][places] >= 0
    places = places[is_free]
    labels = fields["labels"] = np.full(len(ids), IGNORED_LABEL, np.int64)
    labels[places] = ids[places]
    fate = random.random(len(places))
    ids[places[fate < _MASKED_SHARE]] = feed.bundle.roles["mask_token"]
    replaced = places[fate >= 1 - _REPLACED_SHARE]
    ids[replaced] = ordinary_ids[random.integers(len(ordinary_ids), size=len(replaced))]
