"""Where the template's tokens are, in rows that are known only by their ids."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._config.schema import Config
from .._engine.results import Ints, Rows, counting_up
from .._engine.templates import plan_templates


class Frame(NamedTuple):
    """The ids that a template puts before its texts, between the two of a pair, and after them."""

    opening: list[int] = []  # noqa: RUF012
    middle: list[int] = []  # noqa: RUF012
    closing: list[int] = []  # noqa: RUF012
    # The type of each of those ids in turn, and of each text.
    types: list[int] = []  # noqa: RUF012
    text_types: tuple[int, int] = (0, 0)
    # Whether each text stands once, and the first comes first.
    is_regular: bool = True

    @classmethod
    def of(cls, config: Config, is_pair: bool = False, add_special_tokens: bool = True) -> "Frame":
        template = plan_templates(config.post_processor)["kinds"][is_pair][add_special_tokens]
        runs: list[list[int]] = [[]]
        types, text_types, order = [], [], []
        for piece in template["layouts"][0][0]["pieces"]:
            if fixed := piece["content"].get("fixed"):
                runs[-1] += fixed["ids"]
                types += [piece["type_id"]] * len(fixed["ids"])
            else:
                runs.append([])
                text_types.append(piece["type_id"])
                order.append(piece["content"]["text"]["second"])
        middle, closing = [id for run in runs[1:-1] for id in run], runs[-1] if order else []
        first, last = (text_types[0], text_types[-1]) if order else (0, 0)
        return cls(runs[0], middle, closing, types, (first, last), order == [False, True][: 1 + is_pair])

    @property
    def ids(self) -> list[int]:
        return self.opening + self.middle + self.closing

    def ends_in(self, rows: Rows) -> tuple[Ints, Ints]:
        """How many tokens at the start and at the end of each row are the template's. A window has none."""
        lengths = rows.lengths
        heads = len(self.opening) * _stands_at(rows, self.opening, rows.row_splits[:-1], lengths)
        places = rows.row_splits[1:] - len(self.closing)
        return heads, len(self.closing) * _stands_at(rows, self.closing, places, lengths - heads)


def _stands_at(rows: Rows, ids: list[int], places: Ints, room: Ints) -> NDArray[np.bool_]:
    found = room >= len(ids)
    if ids:
        found[found] = (rows.ids[places[found, None] + np.arange(len(ids))] == ids).all(1)
    return found


# The runs of a row, in order. Only a pair has the middle two.
HEAD, FIRST, MIDDLE, SECOND, TAIL = range(5)


class Layout(NamedTuple):
    # For each row, the size of each run.
    sizes: Ints
    is_pair: NDArray[np.bool_]

    def runs(self) -> Ints:
        """For each token, the run that it is in."""
        return np.repeat(np.tile(np.arange(5), len(self.sizes)), self.sizes.ravel())


class Frames(NamedTuple):
    single: Frame = Frame()
    pair: Frame = Frame()

    def layout(self, rows: Rows, are_pairs: bool | None) -> Layout:
        """Pairs that were just encoded have `sequence_ids`. None is for stored rows, which may be either."""
        sizes, is_pair = np.zeros((len(rows), 5), np.int64), np.zeros(len(rows), np.bool_)
        sizes[:, HEAD], sizes[:, TAIL] = self.single.ends_in(rows)
        sizes[:, FIRST] = rows.lengths - sizes.sum(1)
        if are_pairs is False or not self.pair.is_regular:
            return Layout(sizes, is_pair)
        if are_pairs:
            firsts: Ints | None = rows._count(rows.fields["sequence_ids"] == 0)
        elif (firsts := self._stored_firsts(rows)) is None:
            return Layout(sizes, is_pair)
        assert firsts is not None
        (heads, tails), middles = self.pair.ends_in(rows), np.full(len(rows), len(self.pair.middle))
        room = np.where(firsts < 0, -1, rows.lengths - heads - firsts - tails)
        is_pair = _stands_at(rows, self.pair.middle, rows.row_splits[:-1] + heads + firsts, room)
        sizes[is_pair] = np.column_stack([heads, firsts, middles, room - middles, tails])[is_pair]
        return Layout(sizes, is_pair)

    def _stored_firsts(self, rows: Rows) -> Ints | None:
        """The size of each row's first text, or -1 if nothing shows it to be a pair."""
        frame, types = self.pair, rows.fields.get("token_type_ids")
        first_type, second_type = frame.text_types
        if first_type != second_type:
            if types is None:
                return None
            firsts = rows._count(types == first_type) - frame.types.count(first_type)
            return np.where(rows._count(types == second_type) > 0, firsts, -1)
        # One token is no proof: a text may spell it, and documents are joined with it.
        if len(frame.middle) < 2:
            return None
        places = np.flatnonzero(rows.ids == frame.middle[0])
        owners = rows._row_of(places)
        found = _stands_at(rows, frame.middle, places, rows.row_splits[owners + 1] - places)
        owners, at = np.unique(owners[found], return_index=True)
        firsts = np.full(len(rows), -1)
        firsts[owners] = places[found][at] - rows.row_splits[owners] - len(frame.opening)
        return firsts

    def special_tokens_mask(self, rows: Rows) -> Ints:
        """1 at the template's tokens, and at stored padding."""
        mask = np.ones(len(rows.ids), np.int64)
        is_token = rows.fields.get("attention_mask", mask) != 0
        mask[is_token] = self.layout(rows._keep(is_token), None).runs() % 2 == 0
        return mask

    def token_type_ids(self, rows: Rows) -> Ints:
        """For rows of one text."""
        frame = self.single
        types = np.full(len(rows.ids), frame.text_types[0])
        if any(frame.types):
            (heads, tails), after = frame.ends_in(rows), len(frame.types) - len(frame.closing)
            for places, sizes, at in (
                (rows.row_splits[:-1], heads, 0),
                (rows.row_splits[1:] - tails, tails, after),
            ):
                steps = counting_up(sizes)
                types[np.repeat(places, sizes) + steps] = np.array(frame.types)[at + steps]
        return types
