"""The options of a collator, a mapper or a shard, checked once."""

import copy
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._engine.options import (
    Call,
    check_seed,
    check_threads,
    choice,
    columns_of,
    shape_of,
    text_fields,
    whole,
)
from .._engine.plan import splitter_of
from .._engine.results import Ints
from .._formats.bundle import Holder
from .._stored import FEEDER_VERSION, feeder
from ..errors import ConfigError, EncodeError
from .frame import Frame, Frames
from .records import Kind

_CHAT_OPTIONS = (
    "train_on", "chat_template", "add_generation_prompt", "continue_final_message", "tools", "documents",
    "chat_template_kwargs",
)  # fmt: skip
_INSTEAD = {
    "text_pair": "pair_column",
    "pairs": "pair_column",
    "text_target": "target_column",
    "return_offsets": "return_offsets_mapping",
}


class Feed:
    def __init__(
        self,
        tokenizer: Holder,
        column: str | Iterable[str],
        pair_column: str | None,
        options: Mapping[str, Any],
    ) -> None:
        self.tokenizer, self.bundle = tokenizer, tokenizer._bundle
        self.pair_column, options = pair_column, dict(options)
        self.columns = (column,) if isinstance(column, str) else tuple(column)
        take = options.pop
        self.causal, self.eos = bool(take("causal", False)), bool(take("eos", False))
        self.mlm_probability: float | None = take("mlm_probability", None)
        self.label_column: str | None = take("label_column", None)
        self.target_column: str | None = take("target_column", None)
        self.max_target_length: int | None = take("max_target_length", None)
        self.may_drop = choice("overlong", take("overlong", None), None, "drop") == "drop"
        self.has_words = bool(take("is_split_into_words", False))
        self.seed, self.threads = check_seed(take("seed", None)), check_threads(take("threads", None))
        self.chat = {name: take(name) for name in _CHAT_OPTIONS if name in options}
        # Conversations have another default for it.
        self.split_special_tokens: bool | None = options.get("split_special_tokens")

        crop = choice("crop", take("crop", None), None, "right", "left", "random")
        if crop and options.get("truncation_side") not in (None, crop):
            raise EncodeError("give crop or truncation_side, not both")
        self.crops_at_random = crop == "random"
        if crop:
            options["truncation_side"] = "left" if crop == "left" else "right"
        for name in options.keys() - Call._fields[1:]:
            advice = f"; give {_INSTEAD[name]}" if name in _INSTEAD else ""
            raise TypeError(f"{name} is no option of collators and mappers{advice}")
        config, self.call = self.bundle.with_defaults(Call(pair_column is not None, **options))
        pad_id = self.bundle.roles.get("pad_token")
        self.truncation, self.padding, self.narrow_type = shape_of(config, pad_id, self.call)
        # What encoding is to give, beside the ids.
        self.fields = [
            it for it in columns_of(config, self.call) if it not in ("input_ids", "attention_mask")
        ]
        self.text_options = text_fields(
            self.call.add_special_tokens, self.call.split_special_tokens, self.call.on_unknown
        )
        self._checked_kind: Kind | None = None
        self._check(crop)

    def _check(self, crop: str | None) -> None:
        if not self.columns:
            raise EncodeError("give at least one column")
        for name, is_given in (("crop", crop), ("overlong", self.may_drop)):
            if is_given and not self.truncation:
                raise EncodeError(f"{name} needs max_length")
        if self.crops_at_random and self.call.return_overflowing_tokens:
            raise EncodeError("give crop='random' or return_overflowing_tokens, not both")
        if self.max_target_length is not None:
            whole("max_target_length", self.max_target_length)
            if self.target_column is None:
                raise EncodeError("max_target_length needs target_column; stored labels are never cropped")
        train_on = choice("train_on", self.chat.get("train_on"), "assistant", "last", "all", None)
        askers = {
            "causal=True": self.causal,
            "mlm_probability": self.mlm_probability is not None,
            "target_column": self.target_column is not None,
            "label_column": self.label_column is not None,
            "train_on": self.has_own_labels and train_on,
        }
        if len(given := [name for name, is_given in askers.items() if is_given]) > 1:
            raise EncodeError(f"give {given[0]} or {given[1]}, not both")
        if self.eos:
            self.end_token("eos=True")
        if self.mlm_probability is not None:
            if not 0 <= self.mlm_probability <= 1:
                raise EncodeError(f"mlm_probability must be from 0 to 1, not {self.mlm_probability}")
            if "mask_token" not in self.bundle.roles:
                raise ConfigError(
                    "mlm_probability needs a mask token, and this tokenizer has none: name one with "
                    "load(..., mask_token=...), or add one by with_tokens(['<mask>'], special=True)"
                )

    def check_kind(self, kind: Kind, column: str) -> None:
        """Refuses the options that have nothing to act on in a column of this kind."""
        if kind == self._checked_kind:
            return
        if kind == "words" and not (self.has_words or self.label_column):
            raise TypeError(
                f"{column!r} holds lists of texts; if they are words, give is_split_into_words=True"
            )
        call, has_text = self.call, kind in ("texts", "words")
        encodes = kind != "ids" or self.target_column is not None
        needs = [
            (min(self.chat, default=""), self.chat, "conversations", kind == "conversations"),
            ("is_split_into_words", self.has_words, "lists of words", kind == "words"),
            ("pair_column", self.pair_column is not None, "texts", has_text),
            ("eos=True", self.eos, "texts", kind != "conversations"),
            ("label_column", self.label_column is not None, "texts", kind != "conversations"),
            ("split_special_tokens", call.split_special_tokens, "encoding", encodes),
            ("on_unknown", call.on_unknown != "default", "encoding", encodes),
        ]
        for name, is_given, purpose, is_served in needs:
            if is_given and not is_served:
                raise EncodeError(f"{name} is for {purpose}, and {column!r} holds {kind}")
        self._checked_kind = kind

    def reduce(self, method: str, options: dict[str, Any]) -> tuple[Any, ...]:
        """Pickles what this method of the tokenizer made, as the call that makes it again."""
        return feeder, (FEEDER_VERSION, method, self.tokenizer, self.columns, self.pair_column, options)

    def on_threads(self, threads: int) -> "Feed":
        twin = copy.copy(self)
        twin.threads = threads
        return twin

    @property
    def has_own_labels(self) -> bool:
        """Whether the labels are something other than the ids to be generated."""
        return (self.mlm_probability, self.target_column, self.label_column) != (None, None, None)

    def end_token(self, asker: str) -> int:
        if (id := self.bundle.roles.get("eos_token")) is None:
            raise ConfigError(
                f"{asker} needs an end token, and none is known: load(..., eos_token=...) names it"
            )
        return id

    @functools.cached_property
    def frames(self) -> Frames:
        config, adds = self.bundle.compiled.config, bool(self.call.add_special_tokens)
        return Frames(Frame.of(config, False, adds), Frame.of(config, True, adds))

    @functools.cached_property
    def words_need_spaces(self) -> bool:
        """Byte-level BPE tells the start of a word by its space, and most such files add none."""
        plan = splitter_of(self.bundle.compiled.config)
        steps = {step["op"] for step in plan["normalizers"] + plan["steps"]}
        return "bytes" in steps and not steps & {"prefix", "prepend"}

    @functools.cached_property
    def has_ordinary_template(self) -> bool:
        """Whether the template has ids that masking would not leave alone anyway."""
        return not np.isin(self.frames.single.ids + self.frames.pair.ids, self.vocabulary[0]).all()

    @functools.cached_property
    def vocabulary(self) -> tuple[Ints, Ints]:
        """The ids that masking leaves alone, and all the others, in order."""
        special = np.unique(np.array([*self.bundle.special_ids(), *self.bundle.roles.values()], np.int64))
        return special, np.setdiff1d(np.fromiter(self.bundle.vocab().values(), np.int64), special)
