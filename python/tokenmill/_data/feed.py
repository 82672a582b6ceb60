"""The one way by which texts, ids and conversations become cropped, masked and labelled rows."""

import functools
import numbers
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._config.schema import Config
from .._engine.compile import Compiled
from .._engine.options import Call, choice
from .._engine.results import IGNORED_LABEL, Batch, Rows
from ..errors import ConfigError, EncodeError
from .crop import NO_ENDS, Ends, crop
from .pad import ZERO_PADDED
from .ragged import Ints, Ragged, as_python, check_parallel, first_item, flatten, is_arrow

# The fields that belong to a conversation, beside its messages.
ATTACHMENTS = ("tools", "documents", "chat_template_kwargs")
CHAT_OPTIONS = ("train_on", "chat_template", "add_generation_prompt", "continue_final_message", *ATTACHMENTS)

# The fields that run parallel to stored ids, beside labels.
PER_TOKEN = ("token_type_ids", "attention_mask", "special_tokens_mask", *ZERO_PADDED)
_ENCODING_OPTIONS = ("split_special_tokens", "on_unknown", "threads")
# Of the chosen tokens, as in BERT. The rest stay as they are.
_MASKED_SHARE, _REPLACED_SHARE = 0.8, 0.1


class Tokenizer(Protocol):
    _compiled: Compiled

    @property
    def mask_token_id(self) -> int | None: ...
    @property
    def pad_token_id(self) -> int | None: ...
    @property
    def __call__(self) -> Callable[..., Batch]: ...
    @property
    def encode_batch(self) -> Callable[..., Rows]: ...
    @property
    def encode_chat(self) -> Callable[..., Rows]: ...
    def get_vocab(self) -> dict[str, int]: ...
    def _unmaskable_ids(self) -> list[int]: ...
    def _with_defaults(self, call: Call) -> tuple[Config, Call]: ...


def kind_of(column: Any) -> str:
    """Whatever is neither ids nor conversations is taken for texts, whose checks then name the row."""
    if isinstance(column, Rows):
        return "ids"
    row = next(iter(column), "")
    row = as_python(row) if is_arrow(row) else row
    if isinstance(row, Mapping) or hasattr(row, "messages"):
        return "conversations"
    if isinstance(row, str | bytes) or not hasattr(row, "__len__"):
        return "texts"
    item = first_item(column)
    if isinstance(item, Mapping) or hasattr(item, "role"):
        return "conversations"
    return "texts" if isinstance(item, str | bytes) else "ids"


class Feed:
    """What collators and mappers share. It takes its own options, and leaves the rest in `options`."""

    def __init__(self, tokenizer: Tokenizer, column: str, options: Mapping[str, Any]) -> None:
        self.tokenizer, self.column, self.options = tokenizer, column, dict(options)
        take = self.options.pop
        self.causal: bool = take("causal", False)
        self.mlm_probability: float | None = take("mlm_probability", None)
        self.target_column: str | None = take("target_column", None)
        self.crop: str | None = choice("crop", take("crop", None), None, "right", "left", "random")
        self._chat = {name: take(name) for name in CHAT_OPTIONS if name in options}
        choice("train_on", self._chat.get("train_on"), "assistant", "last", "all", None)

        self._makes_labels = self.mlm_probability is not None or self.target_column is not None
        askers = {
            "causal=True": self.causal,
            "mlm_probability": self.mlm_probability is not None,
            "target_column": self.target_column is not None,
            "train_on": self._makes_labels and self._chat.get("train_on"),
        }
        if len(given := [name for name, is_given in askers.items() if is_given]) > 1:
            raise EncodeError(f"give {given[0]} or {given[1]}, not both")
        if self.mlm_probability is not None:
            if not 0 <= self.mlm_probability <= 1:
                raise EncodeError(f"mlm_probability must be from 0 to 1, not {self.mlm_probability}")
            if tokenizer.mask_token_id is None:
                raise ConfigError(
                    "mlm_probability needs a mask token, and this tokenizer has none: name one with "
                    "load(..., mask_token=...), or add one by with_tokens(['<mask>'], special=True)"
                )

    @functools.cached_property
    def ends(self) -> Ends:
        if not self.options.get("add_special_tokens", True):
            return NO_ENDS
        return Ends.of(self.tokenizer._compiled.config)

    def check(self, kind: str) -> None:
        """Refuses the options that have nothing to act on in a column of this kind."""
        if self._chat and kind != "conversations":
            raise EncodeError(f"{min(self._chat)} is for conversations, and {self.column!r} holds {kind}")
        if kind != "texts" and self.options.get("truncation") == "only_second":
            raise EncodeError(f"truncation='only_second' is for pairs, and {self.column!r} holds {kind}")
        if kind == "ids" and self.target_column is None:
            for name, usual in (("split_special_tokens", False), ("on_unknown", "default")):
                if self.options.get(name, usual) != usual:
                    raise EncodeError(f"{name} is for encoding, and {self.column!r} holds ids")

    def rows(self, kind: str, fields: dict[str, Any], seed: int | None) -> Ragged:
        """The uncropped rows of the column. The fields that go into them are taken out of `fields`."""
        column = fields.pop(self.column)
        if kind == "texts":
            return self._encoded(column, seed)
        if kind == "conversations":
            return self._conversations(column, fields, seed)
        ids, lengths = flatten(column)
        rows = Ragged({"input_ids": ids}, lengths)
        if isinstance(column, Rows) and column.labels is not None:
            fields.setdefault("labels", np.split(column.labels, column.row_splits[1:-1]))
        for name in PER_TOKEN:
            if name in fields:
                rows.columns[name], own_lengths = flatten(fields.pop(name), name)
                check_parallel(name, own_lengths, lengths)
        return rows

    def label(
        self, kind: str, rows: Ragged | None, fields: dict[str, Any], seed: int | None
    ) -> Ragged | None:
        """Adds stored labels to `rows` if they run parallel. Otherwise they are targets, which it returns."""
        if self.target_column is not None:
            column = fields.pop(self.target_column)
            if kind_of(column) == "texts":
                return self._encoded(column, seed)
            ids, lengths = flatten(column, "labels")
            return Ragged({"input_ids": ids}, lengths)
        if rows is None or kind != "ids" or self._makes_labels or not _are_token_labels(fields.get("labels")):
            return None
        labels, lengths = flatten(fields.pop("labels"), "labels")
        if self.causal or np.array_equal(lengths, rows.lengths) or (labels == IGNORED_LABEL).any():
            check_parallel("labels", lengths, rows.lengths)
            rows.columns["labels"] = labels
            return None
        return Ragged({"input_ids": labels}, lengths)

    def cropped(
        self, rows: Ragged, width: int | None, side: str, random: np.random.Generator | None
    ) -> Ragged:
        return rows if width is None else crop(rows, width, side, self.ends, random)

    def _encoded(self, texts: Any, seed: int | None) -> Ragged:
        options = _only(self.options, "add_special_tokens", *_ENCODING_OPTIONS)
        return Ragged.of(self.tokenizer.encode_batch(texts, **options, seed=seed))

    def _conversations(self, column: Any, fields: dict[str, Any], seed: int | None) -> Ragged:
        options: dict[str, Any] = {"train_on": None if self._makes_labels else "assistant"} | self._chat
        options |= options.pop("chat_template_kwargs", None) or {}
        is_prompt = self.column == "prompt" and "completion" in fields and self.target_column != "completion"
        names = [name for name in ATTACHMENTS if name in fields] + ["completion"] * is_prompt
        if names:
            column = {"prompt" if is_prompt else "messages": column} | {
                name: fields.pop(name) for name in names
            }
        options |= _only(self.options, *_ENCODING_OPTIONS)
        return Ragged.of(self.tokenizer.encode_chat(column, **options, seed=seed))

    @functools.cached_property
    def _vocabulary(self) -> tuple[Ints, Ints]:
        """The special ids, and all the others."""
        special = np.array(self.tokenizer._unmaskable_ids(), np.int64)
        return special, np.setdiff1d(np.fromiter(self.tokenizer.get_vocab().values(), np.int64), special)

    def mask(self, ids: NDArray[Any], is_fixed: NDArray[Any], random: np.random.Generator) -> Ints:
        """Masks `ids` in place, and gives the labels. `is_fixed` marks the template's tokens and padding."""
        special_ids, ordinary_ids = self._vocabulary
        flat = ids.reshape(-1)
        places = np.flatnonzero(random.random(ids.size) < (self.mlm_probability or 0))
        # A text can also spell special tokens.
        places = places[(is_fixed.reshape(-1)[places] == 0) & ~np.isin(flat[places], special_ids)]
        labels = np.full(ids.size, IGNORED_LABEL, np.int64)
        labels[places] = flat[places]
        fate = random.random(len(places))
        flat[places[fate < _MASKED_SHARE]] = self.tokenizer.mask_token_id
        replaced = places[fate >= 1 - _REPLACED_SHARE]
        flat[replaced] = random.choice(ordinary_ids, len(replaced))
        return labels.reshape(ids.shape)


def _only(options: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def _are_token_labels(labels: Any) -> bool:
    """Whether they are lists of ints, unlike a class or a vector of scores."""
    if labels is None or kind_of(labels) != "ids" or not getattr(next(iter(labels)), "ndim", 1):
        return False
    item = first_item(labels)
    item = item.item() if getattr(item, "ndim", None) == 0 else item
    return item is None or (isinstance(item, numbers.Integral) and not isinstance(item, bool))
