"""Pads rows of ids as the core pads those that it encodes."""

import numpy as np

from .._config.document import Json
from .._engine.results import IGNORED_LABEL, Batch
from ..errors import EncodeError
from .ragged import Ragged

# What transformers and TRL store beside ids, and we only carry along.
ZERO_PADDED = ("position_ids", "completion_mask", "assistant_masks")
_MOST_CELLS = 2**31


def pad(rows: Ragged, padding: Json | None) -> Batch:
    """`padding` is the core's option. The result has an `attention_mask` after `input_ids`."""
    lengths, padding = rows.lengths, padding or {}
    width = longest = int(lengths.max(initial=0))
    if padding and len(lengths):
        width = longest if padding["length"] is None else padding["length"]
        width = max(
            width + -width % (padding["multiple_of"] or 1), longest if lengths.min() == longest else 0
        )
    if (lengths != width).any():
        _check(rows, width, padding)
    if len(lengths) * width > _MOST_CELLS:
        raise EncodeError(f"{len(lengths)} rows of {width} tokens are more than the limit of 2^31 cells")
    places = np.arange(width)
    is_token = (places[::-1] if padding.get("left") else places) < lengths[:, None]
    fills = {
        "input_ids": padding.get("id") or 0,
        "token_type_ids": padding.get("type_id", 0),
        "attention_mask": 0,
        "special_tokens_mask": 1,
        "labels": IGNORED_LABEL,
        **dict.fromkeys(ZERO_PADDED, 0),
    }
    batch = Batch()
    for name, fill in fills.items():
        if name in rows.columns:
            batch[name] = np.full(is_token.shape, fill, np.int64)
            batch[name][is_token] = rows.columns[name]
        elif name == "attention_mask":
            batch[name] = is_token.astype(np.int64)
    return batch


def _check(rows: Ragged, width: int, padding: Json) -> None:
    row = (rows.lengths != width).argmax()
    if not padding:
        fault = f"while another has {width}; pass padding=True"
    elif rows.lengths.max() > width:
        row = (rows.lengths > width).argmax()
        fault = f"more than the {width} that rows are padded to; pass truncation=True, or a larger max_length"
    elif padding["id"] is None:
        fault = "and needs padding, but there is no pad token; pass pad_id=..., or load with pad_token=..."
    else:
        return
    raise EncodeError(f"row {row}: it has {rows.lengths[row]} tokens, {fault}")
