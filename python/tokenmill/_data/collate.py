"""A `collate_fn` for data loaders: samples in, a batch with labels out."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._engine.options import check_seed, choice
from .._engine.results import IGNORED_LABEL, Batch
from .._runtime import require
from ..errors import ConfigError, EncodeError

# Of the chosen tokens, as in BERT. The rest stay as they are.
_MASKED_SHARE, _REPLACED_SHARE = 0.8, 0.1


class _Tokenizer(Protocol):
    @property
    def mask_token_id(self) -> int | None: ...
    @property
    def __call__(self) -> Callable[..., Batch]: ...
    def get_vocab(self) -> dict[str, int]: ...
    def _special_ids(self) -> list[int]: ...


class Collator:
    """Made by `Tokenizer.collator`."""

    __module__ = "tokenmill._collate"

    def __init__(
        self,
        tokenizer: _Tokenizer,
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
        if mlm_probability is not None:
            if causal:
                raise EncodeError("give causal=True or mlm_probability, not both")
            if not 0 <= mlm_probability <= 1:
                raise EncodeError(f"mlm_probability must be from 0 to 1, not {mlm_probability}")
            if tokenizer.mask_token_id is None:
                raise ConfigError(
                    "mlm_probability needs a mask token, and this tokenizer has none: name one with "
                    "load(..., mask_token=...), or add one by with_tokens(['<mask>'], special=True)"
                )
        self._tokenizer, self._causal, self._mlm_probability = tokenizer, causal, mlm_probability
        self._columns = [column] if pair_column is None else [column, pair_column]
        self._seed, self._options = check_seed(seed), options
        self._is_for_torch = choice("return_tensors", return_tensors, "np", "pt") == "pt"
        self._random: tuple[object, np.random.Generator] | None = None
        if "text_pair" in options:
            raise TypeError("a collator takes its pairs from pair_column")
        # A bad option should fail here, and not later in a worker.
        tokenizer(*([] for _ in self._columns), **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Collator, self._arguments

    def __call__(self, samples: Iterable[Any]) -> Batch:
        fields = _by_field(samples, self._columns)
        for column in self._columns:
            if column not in fields:
                raise EncodeError(f"the samples have no field {column!r}, only {list(fields)}")
        random, options = self._generator(), self._options
        if self._mlm_probability is not None:
            options = options | {"return_special_tokens_mask": True}
        texts = [fields.pop(column) for column in self._columns]
        batch = self._tokenizer(*texts, **options, seed=int(random.bit_generator.random_raw()))
        if self._mlm_probability is not None:
            self._mask(batch, self._mlm_probability, random)
        elif self._causal:
            # By position, since the pad id is often the id that ends a text.
            batch["labels"] = _labels(batch["input_ids"], batch["attention_mask"] == 1)
        sources = batch.get("overflow_to_sample_mapping")
        for name, values in fields.items():
            if name in batch:
                raise EncodeError(f"the samples have a field {name!r}, which the collator also makes")
            batch[name] = _stacked(values if sources is None else [values[row] for row in sources.tolist()])
        if self._is_for_torch:
            from_numpy = require("torch").from_numpy
            batch.update({key: from_numpy(it) for key, it in batch.items() if isinstance(it, np.ndarray)})
        return batch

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

    @functools.cached_property
    def _vocabulary(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The special ids, and all the others."""
        special = np.array(self._tokenizer._special_ids(), np.int64)
        return special, np.setdiff1d(np.fromiter(self._tokenizer.get_vocab().values(), np.int64), special)

    def _mask(self, batch: Batch, probability: float, random: np.random.Generator) -> None:
        ids, (special_ids, ordinary_ids) = batch["input_ids"], self._vocabulary
        take = batch.get if self._options.get("return_special_tokens_mask") else batch.pop
        # That mask covers the template and the padding, but not special tokens that the text spells.
        is_ordinary = (take("special_tokens_mask") == 0) & ~np.isin(ids, special_ids)
        is_chosen = is_ordinary & (random.random(ids.shape) < probability)
        batch["labels"] = _labels(ids, is_chosen)
        chosen = ids[is_chosen]
        fate = random.random(len(chosen))
        chosen[fate < _MASKED_SHARE] = self._tokenizer.mask_token_id
        is_replaced = fate >= 1 - _REPLACED_SHARE
        chosen[is_replaced] = random.choice(ordinary_ids, np.count_nonzero(is_replaced))
        ids[is_chosen] = chosen


def _labels(ids: NDArray[Any], is_learned: NDArray[np.bool_]) -> NDArray[np.int64]:
    return np.where(is_learned, ids.astype(np.int64, copy=False), IGNORED_LABEL)


def _by_field(samples: Iterable[Any], columns: list[str]) -> dict[str, Sequence[Any]]:
    if isinstance(samples, Mapping):
        return {name: list(values) if name not in columns else values for name, values in samples.items()}
    if isinstance(samples, str | bytes):
        raise TypeError("expected a list of samples, not one text")
    samples = list(samples)
    if not samples:
        return {column: [] for column in columns}
    if not isinstance(samples[0], Mapping):
        return {columns[0]: samples}
    for row, sample in enumerate(samples):
        if not isinstance(sample, Mapping):
            raise TypeError(f"row {row}: expected a mapping like row 0, not {type(sample).__name__}")
        if sample.keys() != samples[0].keys():
            raise EncodeError(f"row {row}: its fields are {list(sample)}, but row 0 has {list(samples[0])}")
    return {name: [sample[name] for sample in samples] for name in samples[0]}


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
