"""One encoded text or pair."""

from typing import Any, Protocol

from .._files import check_pickle_version
from ._job import Job

Span = tuple[int, int]

_FIELDS = (
    "input_ids", "token_type_ids", "attention_mask", "special_tokens_mask",
    "offset_mapping", "word_ids", "sequence_ids", "tokens",
)  # fmt: skip
PICKLE_VERSION = 1


class _Source(Protocol):
    def length(self, row: int) -> int: ...
    def field(self, key: str, row: int) -> list[Any]: ...
    def ranges(self, row: int) -> dict[int, range]: ...
    def overflow(self, row: int) -> "list[tuple[Any, int]]": ...


class _Stored:
    """The source of an encoding that came out of a pickle."""

    def __init__(
        self, fields: dict[str, list[Any]], ranges: dict[int, range], overflowing: "list[Encoding]"
    ) -> None:
        self._fields, self._ranges, self._overflowing = fields, ranges, overflowing

    def length(self, row: int) -> int:
        return len(self._fields["input_ids"])

    def field(self, key: str, row: int) -> list[Any]:
        return self._fields[key].copy()

    def ranges(self, row: int) -> dict[int, range]:
        return self._ranges

    def overflow(self, row: int) -> list[tuple[Any, int]]:
        return [(encoding._source, encoding._row) for encoding in self._overflowing]


class Encoding:
    """Each field is computed when it is first read, for the whole batch at once."""

    __module__ = "tokenmill.compat"
    __slots__ = ("_kept", "_row", "_source")

    def __init__(self, source: Job, row: int) -> None:
        self._source: _Source = source
        self._row = row
        self._kept: dict[str, Any] | None = None

    def __len__(self) -> int:
        return self._source.length(self._row)

    @property
    def ids(self) -> list[int]:
        return self._source.field("input_ids", self._row)

    @property
    def type_ids(self) -> list[int]:
        return self._source.field("token_type_ids", self._row)

    @property
    def attention_mask(self) -> list[int]:
        return self._source.field("attention_mask", self._row)

    @property
    def special_tokens_mask(self) -> list[int]:
        return self._source.field("special_tokens_mask", self._row)

    @property
    def tokens(self) -> list[str]:
        return self._source.field("tokens", self._row)

    @property
    def offsets(self) -> list[Span]:
        return self._source.field("offset_mapping", self._row)

    @property
    def word_ids(self) -> list[int | None]:
        return self._source.field("word_ids", self._row)

    @property
    def words(self) -> list[int | None]:
        return self.word_ids

    @property
    def sequence_ids(self) -> list[int | None]:
        return self._source.field("sequence_ids", self._row)

    @property
    def n_sequences(self) -> int:
        return len(self._keep("ranges")) or 1

    @property
    def overflowing(self) -> "list[Encoding]":
        return [Encoding(source, row) for source, row in self._source.overflow(self._row)]

    def _keep(self, key: str) -> Any:
        """For the look-ups, which are called many times over."""
        kept = self._kept = self._kept or {}
        if key not in kept:
            kept[key] = (
                self._source.ranges(self._row) if key == "ranges" else self._source.field(key, self._row)
            )
        return kept[key]

    def _tokens_of(self, sequence_index: int) -> range:
        tokens: range = self._keep("ranges").get(sequence_index, range(len(self)))
        return tokens

    def token_to_sequence(self, token_index: int) -> int | None:
        ranges: dict[int, range] = self._keep("ranges")
        if not 0 <= token_index <= len(self):
            return None
        return next((id for id, tokens in ranges.items() if token_index in tokens), None) if ranges else 0

    def _at_token(self, key: str, token_index: int) -> Any:
        is_in_text = token_index < len(self) and self.token_to_sequence(token_index) is not None
        return self._keep(key)[token_index] if is_in_text else None

    def token_to_chars(self, token_index: int) -> Span | None:
        span: Span | None = self._at_token("offset_mapping", token_index)
        return span

    def token_to_word(self, token_index: int) -> int | None:
        word: int | None = self._at_token("word_ids", token_index)
        return word

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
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
        offsets = self._keep("offset_mapping")
        tokens = self._tokens_of(sequence_index)
        return next((token for token in tokens if offsets[token][0] <= char_pos < offsets[token][1]), None)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    def __getstate__(self) -> tuple[Any, ...]:
        fields = {key: self._source.field(key, self._row) for key in _FIELDS}
        return PICKLE_VERSION, fields, self._keep("ranges"), self.overflowing

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        check_pickle_version(state[0], PICKLE_VERSION)
        self._source, self._row, self._kept = _Stored(*state[1:]), 0, None

    def __repr__(self) -> str:
        fields = "ids, type_ids, tokens, offsets, attention_mask, special_tokens_mask, overflowing"
        return f"Encoding(num_tokens={len(self)}, attributes=[{fields}])"
