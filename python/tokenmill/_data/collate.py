"""A `collate_fn` for data loaders: samples in, a batch with labels out."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._engine.options import Call, check_seed, choice, shape_of
from .._engine.results import IGNORED_LABEL, Batch, Rows, cast_arrays
from .._runtime import require
from ..errors import EncodeError
from .feed import ATTACHMENTS, Feed, Tokenizer, kind_of
from .pad import pad
from .ragged import Ragged

# What only the core can give, as it encodes and cuts a text in one go.
_TEXT_OPTIONS = (
    "is_split_into_words",
    "return_offsets_mapping",
    "return_overflowing_tokens",
    "return_token_type_ids",
    "return_word_ids",
)


class Collator:
    """Made by `Tokenizer.collator`."""

    __module__ = "tokenmill._collate"

    def __init__(
        self,
        tokenizer: Tokenizer,
        column: str,
        pair_column: str | None,
        causal: bool,
        mlm_probability: float | None,
        seed: int | None,
        return_tensors: str,
        options: dict[str, Any],
    ) -> None:
        self._arguments = (
            tokenizer,
            column,
            pair_column,
            causal,
            mlm_probability,
            seed,
            return_tensors,
            options,
        )
        self._feed = Feed(tokenizer, column, options | {"causal": causal, "mlm_probability": mlm_probability})
        self._columns = [column] if pair_column is None else [column, pair_column]
        self._seed, self._options, crop = check_seed(seed), self._feed.options, self._feed.crop
        self._is_for_torch = choice("return_tensors", return_tensors, "np", "pt") == "pt"
        self._random: tuple[object, np.random.Generator] | None = None
        if "text_pair" in options or "text_target" in options:
            raise TypeError("a collator takes its pairs from pair_column, and its targets from target_column")
        if crop and options.get("truncation_side") not in (None, crop):
            raise EncodeError("give crop or truncation_side, not both")
        if crop and crop != "random":
            self._options["truncation_side"] = crop
        # A bad option should fail here, and not later in a worker.
        tokenizer(*([] for _ in self._columns), **self._options)

        call = Call(**{name: value for name, value in self._options.items() if name in Call._fields})
        config, call = tokenizer._with_defaults(call)
        cut, self._padding, self._narrow_type = shape_of(config, tokenizer.pad_token_id, call)
        self._width = cut["max_length"] if cut else None
        self._side = crop or ("left" if cut and cut["left"] else "right")
        self._needs_texts = ["pair_column"] * (pair_column is not None)
        self._needs_texts += [name for name in _TEXT_OPTIONS if options.get(name)]
        if crop and not cut:
            raise EncodeError("crop needs max_length")
        if crop == "random" and self._needs_texts:
            raise EncodeError(f"give crop='random' or {self._needs_texts[0]}, not both")

    def __reduce__(self) -> tuple[Any, ...]:
        return Collator, self._arguments

    def __call__(self, samples: Iterable[Any]) -> Batch:
        feed = self._feed
        columns = self._columns + ([] if feed.target_column is None else [feed.target_column])
        fields = _by_field(samples, columns)
        for column in columns:
            if column not in fields:
                raise EncodeError(f"the samples have no field {column!r}, only {list(fields)}")
        random, kind = self._generator(), kind_of(fields[feed.column])
        seed = int(random.bit_generator.random_raw())
        if len(fields[feed.column]):
            feed.check(kind)
        # A column may be its own target.
        own = fields if feed.target_column not in self._columns else dict(fields)
        if kind == "texts" and self._side != "random":
            batch, targets = self._encoded(own, seed), feed.label(kind, None, fields, seed)
        else:
            rows = feed.rows(kind, own, seed)
            targets = feed.label(kind, rows, fields, seed)
            batch = self._padded(kind, feed.cropped(rows, self._width, self._side, random))
        fields = {name: values for name, values in fields.items() if name in own}

        sources = batch.get("overflow_to_sample_mapping")
        if targets is not None:
            labels = self._target_labels(targets)
            batch["labels"] = labels if sources is None else labels[sources]
        elif feed.mlm_probability is not None:
            batch["labels"] = feed.mask(batch["input_ids"], batch["special_tokens_mask"], random)
            if not self._options.get("return_special_tokens_mask"):
                del batch["special_tokens_mask"]
        elif feed.causal and "labels" not in batch:
            # By position, since the pad id is often the id that ends a text.
            ids = batch["input_ids"].astype(np.int64, copy=False)
            batch["labels"] = np.where(batch["attention_mask"] == 1, ids, IGNORED_LABEL)
        for name, values in fields.items():
            if name in batch:
                raise EncodeError(f"the samples have a field {name!r}, which the collator also makes")
            batch[name] = _stacked(values if sources is None else [values[row] for row in sources.tolist()])
        if self._is_for_torch:
            from_numpy = require("torch").from_numpy
            batch.update({key: from_numpy(it) for key, it in batch.items() if isinstance(it, np.ndarray)})
        return batch

    def _encoded(self, fields: dict[str, Any], seed: int) -> Batch:
        options = self._options
        if self._feed.mlm_probability is not None:
            options = options | {"return_special_tokens_mask": True}
        return self._feed.tokenizer(*(fields.pop(column) for column in self._columns), **options, seed=seed)

    def _padded(self, kind: str, rows: Ragged) -> Batch:
        feed, has_types = self._feed, "token_type_ids" in rows.columns
        for name in self._needs_texts:
            if not (name == "return_token_type_ids" and has_types):
                raise EncodeError(f"{name} is for texts, and {feed.column!r} holds {kind}")
        if feed.mlm_probability is None and not self._options.get("return_special_tokens_mask"):
            rows.columns.pop("special_tokens_mask", None)
        elif "special_tokens_mask" not in rows.columns:
            rows.columns["special_tokens_mask"] = feed.ends.mask_of(rows)
        batch = pad(rows, self._padding)
        if self._narrow_type is not None:
            cast_arrays(batch, self._narrow_type)
        return batch

    def _target_labels(self, targets: Ragged) -> Any:
        # A target is to be learned from its start, wherever its source was cut.
        targets = self._feed.cropped(targets, self._width, "left" if self._side == "left" else "right", None)
        return pad(targets, self._padding and self._padding | {"id": IGNORED_LABEL})["input_ids"]

    def _generator(self) -> np.random.Generator:
        """One stream for each worker. Without a seed of its own it follows PyTorch's, new in each epoch."""
        seed, worker = self._seed, None
        if torch := sys.modules.get("torch"):
            worker = torch.utils.data.get_worker_info()
            seed = torch.initial_seed() if seed is None else seed
        owner = os.getpid(), seed
        if self._random is None or self._random[0] != owner:
            sequence = np.random.SeedSequence(seed, spawn_key=[worker.id] if worker else [])
            self._random = owner, np.random.default_rng(sequence)
        return self._random[1]


def _by_field(samples: Iterable[Any], columns: list[str]) -> dict[str, Any]:
    if isinstance(samples, Mapping):
        return {
            name: values if name in columns and hasattr(values, "__len__") else list(values)
            for name, values in samples.items()
        }
    if isinstance(samples, str | bytes):
        raise TypeError("expected a list of samples, not one text")
    if isinstance(samples, Rows):
        return {columns[0]: samples}
    samples = list(samples)
    if not samples:
        return {column: [] for column in columns}
    if not isinstance(samples[0], Mapping):
        return {columns[0]: samples}
    names = dict.fromkeys(samples[0])
    for row, sample in enumerate(samples):
        if not isinstance(sample, Mapping):
            raise TypeError(f"row {row}: expected a mapping like row 0, not {type(sample).__name__}")
        if sample.keys() != samples[0].keys():
            # Only some conversations have tools.
            if (sample.keys() ^ samples[0].keys()).difference(ATTACHMENTS):
                raise EncodeError(
                    f"row {row}: its fields are {list(sample)}, but row 0 has {list(samples[0])}"
                )
            names |= dict.fromkeys(sample)
    return {name: [sample.get(name) for sample in samples] for name in names}


def _stacked(values: Sequence[Any]) -> Any:
    """Numbers of one shape become an array, and anything else stays a list."""
    if not values or any(isinstance(value, str | bytes) for value in values):
        return values
    if (torch := sys.modules.get("torch")) and all(map(torch.is_tensor, values)):
        return torch.stack(values) if len({value.shape for value in values}) == 1 else values
    try:
        array = np.array(values)
    except ValueError:
        return values
    return array if array.dtype.kind in "biuf" else values
