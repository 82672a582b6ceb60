"""The usual calls of a transformers tokenizer, with no detour through one Encoding and list for each row."""

import itertools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core import to_lists
from ...compat._encoding import Encoding
from ...compat._lazy import LazyFields, settings_of
from ...errors import EncodeError
from .mirror import Mirror


def encode_directly(
    tokenizer: Any,
    mirror: Mirror,
    text: Any,
    *,
    text_pair: Any = None,
    add_special_tokens: bool = True,
    padding_strategy: Any = None,
    truncation_strategy: Any = None,
    max_length: int | None = None,
    stride: int = 0,
    is_split_into_words: bool = False,
    pad_to_multiple_of: int | None = None,
    padding_side: str | None = None,
    return_tensors: Any = None,
    return_token_type_ids: bool | None = None,
    return_attention_mask: bool | None = None,
    return_overflowing_tokens: bool = False,
    return_special_tokens_mask: bool = False,
    return_offsets_mapping: bool = False,
    return_length: bool = False,
    verbose: bool = True,
    split_special_tokens: bool | None = None,
    **others: Any,
) -> Any:
    """What `_encode_plus` returns, or None for a call that it has to handle itself."""
    rare = (is_split_into_words, return_overflowing_tokens, *others.values())
    is_unusual = any(option is not None and option is not False for option in rare)
    if (
        is_unusual
        or padding_strategy is None
        or truncation_strategy is None
        or type(add_special_tokens) is not bool
    ):
        return None
    if is_single := isinstance(text, str):
        # Alone, but not in a batch, an empty second text counts as none.
        text, text_pair = [text], None if text_pair is None or text_pair == "" else [text_pair]
    if not _are_texts(text) or not (text_pair is None or _are_texts(text_pair)):
        return None
    texts, pairs = list(text), None if text_pair is None else list(text_pair)
    if not mirror.is_worth_checking(texts + (pairs or [])):
        return None

    # The backend ends up as after any call, and refuses the same settings.
    tokenizer.set_truncation_and_padding(
        padding_strategy=padding_strategy,
        truncation_strategy=truncation_strategy,
        max_length=max_length,
        stride=stride,
        pad_to_multiple_of=pad_to_multiple_of,
        padding_side=padding_side,
    )
    split = tokenizer.split_special_tokens if split_special_tokens is None else split_special_tokens
    if mirror.backend.encode_special_tokens != split:
        mirror.backend.encode_special_tokens = split
    if not (compiled := mirror.current()):
        return None

    wanted = {
        "input_ids": True,
        "token_type_ids": return_token_type_ids,
        "attention_mask": return_attention_mask,
        "special_tokens_mask": bool(return_special_tokens_mask),
        "offset_mapping": bool(return_offsets_mapping),
    }
    keys = [key for key, it in wanted.items() if (key in tokenizer.model_input_names if it is None else it)]
    fields = LazyFields(compiled, settings_of(mirror.backend), texts, add_special_tokens, pairs)
    try:
        out = fields.compute({"columns": keys, "wide": True})
    except EncodeError:
        return None
    splits = out["row_splits"].tolist()
    lengths = [end - start for start, end in itertools.pairwise(splits)]
    longest = max(lengths)

    data: dict[str, Any]
    if return_tensors in ("np", "pt") and min(lengths) == longest > 0:
        data = {key: out[key].reshape(len(texts), longest, *out[key].shape[1:]) for key in keys}
        if return_tensors == "pt" and (torch := sys.modules.get("torch")):
            data = {key: torch.from_numpy(array) for key, array in data.items()}
    elif return_tensors == "np" and min(lengths) > 0:
        # transformers makes these into an array of arrays.
        data = {key: _rows(out[key], splits) for key in keys}
    else:
        data = {key: _lists(out[key], splits) for key in keys}
        if is_single and return_tensors is None:
            data = {key: rows[0] for key, rows in data.items()}
    if return_length:
        data["length"] = lengths
    if max_length is None:
        too_long = next((length for length in lengths if length > tokenizer.model_max_length), 0)
        tokenizer._eventual_warn_about_too_long_sequence(range(too_long), max_length, verbose)

    encodings = [Encoding(fields, row) for row in range(len(texts))]
    return sys.modules["transformers.tokenization_utils_base"].BatchEncoding(
        data, encodings, tensor_type=return_tensors
    )


def _are_texts(texts: Any) -> bool:
    return isinstance(texts, list | tuple) and set(map(type, texts)) == {str}


def _rows(cells: NDArray[np.int64], splits: list[int]) -> list[NDArray[np.int64]]:
    return [cells[start:end] for start, end in itertools.pairwise(splits)]


def _lists(cells: NDArray[np.int64], splits: list[int]) -> list[list[Any]]:
    rows = _rows(cells, splits)
    if cells.ndim == 1:
        return to_lists(rows)
    return [list(zip(*row.T.tolist(), strict=True)) for row in rows]
