"""One encoded text or pair."""

import copyreg
import warnings
from collections.abc import Iterable
from typing import Any

import msgspec

from .._config.schema import Padding
from .._core import EncodingView
from .._stored import check_pickle_version
from ..errors import EncodeError
from ._arguments import checked, direction_of, ignore, unsigned
from ._row import FIELDS, Row, merge, truncate
from ._text import Span

PICKLE_VERSION = 1
_COLUMNS = {"ids": "input_ids", "type_ids": "token_type_ids", "attention_mask": "attention_mask"}
# The same fields as `FIELDS`, by the names in the reference's pickles.
_PICKLED = ("ids", "type_ids", "tokens", "words", "offsets", "special_tokens_mask", "attention_mask")


class Encoding(EncodingView):
    """Ids, type ids and the mask come from the call's own result, and the other fields from `_origin`."""

    _kept: dict[str, Any] | None = None

    def __init__(self, source: Any = None, row: int = 0) -> None:
        if source is not None:
            self._source, self._row = source, row

    @property
    def _origin(self) -> Any:
        """A `LazyFields` or a `Row`. `encode` leaves only what it takes to make one."""
        source = self._source
        if type(source) is tuple:
            make, text, add_special_tokens = source
            source = self._source = make([text], add_special_tokens)
        return Row() if source is None else source

    def _field(self, name: str) -> list[Any]:
        cells: list[Any] = self._origin.field(_COLUMNS.get(name, name), self._row)
        return cells

    @property
    def special_tokens_mask(self) -> list[int]:
        return self._field("special_tokens_mask")

    @property
    def tokens(self) -> list[str]:
        return self._field("tokens")

    @property
    def offsets(self) -> list[Span]:
        return self._field("offset_mapping")

    @property
    def word_ids(self) -> list[int | None]:
        return self._field("word_ids")

    @property
    def words(self) -> list[int | None]:
        warnings.warn("Encoding.words is now called word_ids", DeprecationWarning, stacklevel=2)
        return self.word_ids

    @property
    def sequence_ids(self) -> list[int | None]:
        return self._field("sequence_ids")

    @property
    def n_sequences(self) -> int:
        count: int = self._origin.sequence_count(self._row)
        return count

    @property
    def overflowing(self) -> "list[Encoding]":
        return [Encoding(source, row) for source, row in self._origin.overflow(self._row)]

    def _keep(self, key: str) -> Any:
        """For the look-ups, which are called many times over."""
        kept = self._kept = self._kept or {}
        if key not in kept:
            kept[key] = self._origin.ranges(self._row) if key == "ranges" else self._field(key)
        return kept[key]

    @property
    def _length(self) -> int:
        return len(self._keep("word_ids"))

    def _tokens_of(self, sequence_index: int) -> range:
        tokens: range = self._keep("ranges").get(
            unsigned("sequence_index", sequence_index), range(self._length)
        )
        return tokens

    def token_to_sequence(self, token_index: int) -> int | None:
        ranges: dict[int, range] = self._keep("ranges")
        if unsigned("token_index", token_index) > self._length:
            return None
        return next((id for id, tokens in ranges.items() if token_index in tokens), None) if ranges else 0

    def _at_token(self, key: str, token_index: int) -> Any:
        is_in_text = self.token_to_sequence(token_index) is not None and token_index < self._length
        return self._keep(key)[token_index] if is_in_text else None

    def token_to_chars(self, token_index: int) -> Span | None:
        span: Span | None = self._at_token("offset_mapping", token_index)
        return span

    def token_to_word(self, token_index: int) -> int | None:
        word: int | None = self._at_token("word_ids", token_index)
        return word

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        word_index = unsigned("word_index", word_index)
        words, found = self._keep("word_ids"), []
        for token in self._tokens_of(sequence_index):
            if words[token] == word_index:
                found.append(token)
            elif words[token] is not None and words[token] > word_index:
                break
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        tokens, offsets = self.word_to_tokens(word_index, sequence_index), self._keep("offset_mapping")
        return tokens and (offsets[tokens[0]][0], offsets[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        offsets, char_pos = self._keep("offset_mapping"), unsigned("char_pos", char_pos)
        tokens = self._tokens_of(sequence_index)
        return next((token for token in tokens if offsets[token][0] <= char_pos < offsets[token][1]), None)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    # Changes

    def _to_row(self) -> Row:
        windows = tuple(window._to_row() for window in self.overflowing)
        return Row({key: self._field(key) for key in FIELDS}, self._keep("ranges"), windows)

    def _become(self, row: Row) -> None:
        self._source, self._row, self._kept = row, 0, None
        self._forget()

    @staticmethod
    def merge(encodings: "Iterable[Encoding]", growing_offsets: bool = True) -> "Encoding":
        return Encoding(merge([_row_of(encoding) for encoding in encodings], bool(growing_offsets)))

    def set_sequence_id(self, sequence_id: int) -> None:
        self._become(self._to_row().labelled(unsigned("sequence_id", sequence_id)))

    def pad(
        self,
        length: int,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        **unknown: object,
    ) -> None:
        ignore(unknown)
        padding = checked(
            Padding, "BatchLongest", direction_of(direction), None, pad_id, pad_type_id, pad_token
        )
        self._become(self._to_row().padded(unsigned("length", length), padding))

    def truncate(self, max_length: int, stride: int = 0, direction: str = "right") -> None:
        if direction not in ("left", "right"):
            raise EncodeError(f"Invalid truncation direction value : {direction}")
        length, stride = unsigned("max_length", max_length), unsigned("stride", stride)
        how = {"strategy": "longest_first", "left": direction == "left", "stride": stride}
        self._become(*truncate([self._to_row()], 0, max_length=length, **how))

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> tuple[Any, ...]:
        fields = {key: self._field(key) for key in (*FIELDS, "sequence_ids")}
        return PICKLE_VERSION, fields, self._keep("ranges"), self.overflowing

    def __setstate__(self, state: tuple[Any, ...] | bytes) -> None:
        if isinstance(state, bytes):
            self._become(_row_of_reference(msgspec.json.decode(state)))
            return
        check_pickle_version(state[0], PICKLE_VERSION)
        _, fields, ranges, overflowing = state
        self._become(Row({key: fields[key] for key in FIELDS}, ranges, tuple(map(_row_of, overflowing))))

    def __repr__(self) -> str:
        fields = "ids, type_ids, tokens, offsets, attention_mask, special_tokens_mask, overflowing"
        return f"Encoding(num_tokens={len(self)}, attributes=[{fields}])"


def _row_of(encoding: object) -> Row:
    if isinstance(encoding, Encoding):
        return encoding._to_row()
    # Under `accelerate`, some batches hold the reference's own.
    if (type(encoding).__module__, type(encoding).__name__) == ("tokenizers", "Encoding"):
        state: Any = encoding.__getstate__()
        return _row_of_reference(msgspec.json.decode(state))
    raise TypeError(f"expected an Encoding, not {type(encoding).__name__}")


def _row_of_reference(state: dict[str, Any]) -> Row:
    fields = {key: state[name] for key, name in zip(FIELDS, _PICKLED, strict=True)}
    fields["offset_mapping"] = list(map(tuple, fields["offset_mapping"]))
    ranges = {int(id): range(it["start"], it["end"]) for id, it in state["sequence_ranges"].items()}
    return Row(fields, ranges, tuple(map(_row_of_reference, state["overflowing"])))


def rows_of(encoding: Encoding, pair: Encoding | None) -> list[Row]:
    return [_row_of(encoding)] if pair is None else [_row_of(encoding), _row_of(pair)]
