"""Cuts rows to a length with all their fields. The core decides what each text keeps, as when it encodes."""

import numpy as np
from numpy.typing import NDArray

from .._config.document import Json
from .._engine.options import compile_options
from .._engine.results import IGNORED_LABEL, Ints, Rows, counting_up, spanning
from ..errors import EncodeError
from .frame import FIRST, HEAD, MIDDLE, SECOND, TAIL, Frames


def crop(
    rows: Rows,
    truncation: Json,
    frames: Frames,
    are_pairs: bool | None = None,
    random: "np.random.Generator | None" = None,
) -> tuple[Rows, Ints]:
    """The cut rows, and the row that each came from. Given `random`, a cut takes from both ends."""
    width, is_for_pairs = truncation["max_length"], truncation["strategy"] == "only_second"
    if "attention_mask" in rows.fields:
        rows = _with_less_padding(rows, width)
    if rows.lengths.max(initial=0) <= width and (are_pairs or not is_for_pairs):
        return rows, np.arange(len(rows))
    if are_pairs and not frames.pair.is_regular:
        raise EncodeError("the template reorders or repeats a pair's texts, so no field can be cut with them")
    sizes, is_pair = frames.layout(rows, are_pairs)
    if is_for_pairs and not is_pair.all():
        raise EncodeError(f"row {is_pair.argmin()}: truncation='only_second' is for pairs, and it is none")
    if (labels := rows.fields.get("labels")) is not None and labels.ndim == 1:
        # The token that ends an answer is not the template's: after a cut, it would teach stopping halfway.
        lasts = np.maximum(rows.row_splits[1:] - 1, 0)
        ends_answer = (labels[lasts] == rows.ids[lasts]) & (rows._count(~has_label(rows)) > 0) & ~is_pair
        sizes[ends_answer, FIRST] += sizes[ends_answer, TAIL]
        sizes[ends_answer, TAIL] = 0

    seconds, reserved = np.where(is_pair, sizes[:, SECOND], -1), sizes[:, [HEAD, MIDDLE, TAIL]].sum(1)
    kept = compile_options(truncation=truncation).cut(np.column_stack([sizes[:, FIRST], seconds, reserved]))
    sources = kept[:, 0]
    starts = (np.cumsum(sizes).reshape(sizes.shape) - sizes)[sources]
    sizes = sizes[sources]
    for run, (start, end) in ((FIRST, kept.T[1:3]), (SECOND, kept.T[3:5])):
        starts[:, run] += start if random is None else random.integers(sizes[:, run] - (end - start) + 1)
        sizes[:, run] = end - start
    return rows._gather(spanning(starts.ravel(), sizes.ravel()), sizes.sum(1)), sources


def _with_less_padding(rows: Rows, width: int) -> Rows:
    """Stored padding goes before any token does."""
    if not (excess := np.maximum(rows.lengths - width, 0)).any():
        return rows
    is_kept = rows.fields["attention_mask"] != 0
    counts = rows._count(~is_kept)
    is_kept[~is_kept] = counting_up(counts) >= np.repeat(excess, counts)
    return rows._keep(is_kept)


def has_label(rows: Rows) -> NDArray[np.bool_]:
    flags: NDArray[np.bool_] = rows.fields["labels"] != IGNORED_LABEL
    return flags if flags.ndim == 1 else np.asarray(flags.any(tuple(range(1, flags.ndim))))


def lost_labels(whole: Rows, cut: Rows, sources: Ints, may_drop: bool, width: int) -> NDArray[np.bool_]:
    """Which rows the cut has left with no label. Unless `may_drop`, some window of each must have one."""
    if "labels" not in whole.fields or cut is whole:
        return np.zeros(len(cut), np.bool_)
    is_bare: NDArray[np.bool_] = cut._count(has_label(cut)) == 0
    if not is_bare.any():
        return is_bare
    had_label: NDArray[np.bool_] = whole._count(has_label(whole)) > 0
    if may_drop:
        return is_bare & had_label.take(sources)
    had_label[sources[~is_bare]] = False
    if had_label.any():
        raise EncodeError(
            f"row {had_label.argmax()}: max_length={width} leaves it no label to train on; "
            "raise that, or give overlong='drop' to leave such rows out"
        )
    return np.zeros(len(cut), np.bool_)
