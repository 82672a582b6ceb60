"""Cuts rows of ids to a length, and keeps the template's tokens at their ends."""

import warnings
from typing import NamedTuple

import numpy as np

from .._config.schema import Config
from .._engine.results import IGNORED_LABEL
from .._engine.templates import plan_templates
from ..errors import EncodeError
from .ragged import Ints, Ragged, counting_up, splits_of


class Ends(NamedTuple):
    """The ids that the template puts before one text, after it, and anywhere."""

    opening: list[int]
    closing: list[int]
    anywhere: list[int]

    @classmethod
    def of(cls, config: Config) -> "Ends":
        templates = plan_templates(config.post_processor)
        pieces = [piece["content"] for piece in templates["kinds"][0][1]["layouts"][0][0]["pieces"]]
        texts = [at for at, piece in enumerate(pieces) if "text" in piece] or [len(pieces)]
        parts = pieces[: texts[0]], pieces[texts[-1] + 1 :], pieces
        return cls(*([id for it in part if "fixed" in it for id in it["fixed"]["ids"]] for part in parts))

    def sizes_in(self, rows: Ragged) -> tuple[Ints, Ints]:
        """How many tokens at the start and at the end of each row are the template's. A window has none."""
        ids, starts = rows.columns["input_ids"], rows.starts

        def sizes(tokens: list[int], places: Ints, room: Ints) -> Ints:
            found = np.zeros(len(room), np.int64)
            if tokens:
                at = np.flatnonzero(room >= len(tokens))
                found[at] = len(tokens) * (ids[places[at, None] + np.arange(len(tokens))] == tokens).all(1)
            return found

        heads = sizes(self.opening, starts, rows.lengths)
        return heads, sizes(self.closing, starts + rows.lengths - len(self.closing), rows.lengths - heads)

    def mask_of(self, rows: Ragged) -> Ints:
        """1 at the template's tokens, and at stored padding."""
        (heads, tails), starts = self.sizes_in(rows), rows.starts
        mask = np.zeros(len(rows.columns["input_ids"]), np.int64)
        mask |= rows.columns.get("attention_mask", 1) == 0
        for places, sizes in ((starts, heads), (starts + rows.lengths - tails, tails)):
            mask[np.repeat(places, sizes) + counting_up(sizes)] = 1
        return mask


NO_ENDS = Ends([], [], [])


def crop(rows: Ragged, width: int, side: str, ends: Ends, random: "np.random.Generator | None") -> Ragged:
    """`side` is where tokens are taken away. Only "random", which takes from both, needs a generator."""
    excess = np.maximum(rows.lengths - width, 0)
    if not excess.any():
        return rows
    if "attention_mask" in rows.columns:
        rows = _with_less_padding(rows, excess)
        excess = np.maximum(rows.lengths - width, 0)
    (heads, tails), starts = ends.sizes_in(rows), rows.starts
    if (labels := rows.columns.get("labels")) is not None:
        learned = _learned(rows)
        # The token that ends an answer is not the template's: after a cut, it would teach stopping halfway.
        tails[(learned < rows.lengths) & (labels[starts + rows.lengths - 1] != IGNORED_LABEL)] = 0
    if (is_too_tight := (excess > 0) & (heads + tails > width)).any():
        row = is_too_tight.argmax()
        taken = heads[row] + tails[row]
        raise EncodeError(f"row {row}: max_length is {width}, but the special tokens alone take {taken}")

    before = excess if side == "left" else np.zeros_like(excess)
    if side == "random" and random:
        before = random.integers(excess + 1)
    lengths = rows.lengths - excess
    # Each row keeps three runs of tokens: its head, a part of its text, and its tail.
    sizes = np.column_stack([heads, lengths - heads - tails, tails]).ravel()
    firsts = np.column_stack([starts, starts + heads + before, starts + rows.lengths - tails]).ravel()
    cropped = rows.taking(
        np.repeat(firsts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum()), lengths
    )
    if labels is not None and ((learned > 0) & (_learned(cropped) == 0)).any():
        warnings.warn(f"max_length={width} leaves some rows with no label to train on", stacklevel=2)
    return cropped


def _with_less_padding(rows: Ragged, most: Ints) -> Ragged:
    """Stored padding goes before any token does. Each row loses up to `most` of it."""
    places = np.flatnonzero(rows.columns["attention_mask"] == 0)
    counts = np.diff(np.searchsorted(places, splits_of(rows.lengths)))
    is_kept = np.ones(rows.lengths.sum(), bool)
    is_kept[places[counting_up(counts) < np.repeat(most, counts)]] = False
    return rows.taking(is_kept, rows.lengths - np.minimum(counts, most))


def _learned(rows: Ragged) -> Ints:
    """How many labels each row has."""
    places, starts = np.flatnonzero(rows.columns["labels"] != IGNORED_LABEL), rows.starts
    return np.searchsorted(places, starts + rows.lengths) - np.searchsorted(places, starts)
