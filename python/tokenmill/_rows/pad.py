"""Rows to rectangles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._config.document import Json
from .._engine.results import Batch, Ints, Rows
from ..errors import EncodeError
from .fields import FILLS

_MOST_CELLS = 2**31


def pad(rows: Rows, padding: Json | None) -> Batch:
    """`padding` is the core's option. Integers become int64, and there is always an `attention_mask`."""
    lengths, padding = rows.lengths, padding or {}
    width = _width(lengths, padding)
    fills = FILLS | {"input_ids": padding.get("id"), "token_type_ids": padding.get("type_id", 0)}
    is_token = None
    if (lengths != width).any():
        _check(lengths, width, padding)
        places = np.arange(width)
        is_token = (places[::-1] if padding["left"] else places) < lengths[:, None]

    def padded(name: str, values: NDArray[Any]) -> NDArray[Any]:
        shape = len(rows), width, *values.shape[1:]
        dtype = np.int64 if values.dtype.kind in "iu" or name == "attention_mask" else values.dtype
        if is_token is None:
            return values.astype(dtype, copy=False).reshape(shape)
        array = np.full(shape, fills.get(name, 0), dtype)
        array[is_token] = values
        return array

    # In the order of transformers.
    batch = Batch.fromkeys(["input_ids", *rows.fields.keys() & {"token_type_ids"}, "attention_mask"])
    batch.update(
        {name: padded(name, values) for name, values in ({"input_ids": rows.ids} | rows.fields).items()}
    )
    if batch["attention_mask"] is None:
        batch["attention_mask"] = (
            np.ones((len(rows), width), np.int64) if is_token is None else is_token.astype(np.int64)
        )
    return Batch(batch)


def _width(lengths: Ints, padding: Json) -> int:
    longest = int(lengths.max(initial=0))
    if not padding or not len(lengths):
        return longest
    width: int = longest if padding["length"] is None else padding["length"]
    return max(width + -width % (padding["multiple_of"] or 1), longest if lengths.min() == longest else 0)


def _check(lengths: Ints, width: int, padding: Json) -> None:
    row = (lengths != width).argmax()
    if len(lengths) * width > _MOST_CELLS:
        raise EncodeError(f"{len(lengths)} rows of {width} tokens are more than the limit of 2^31 cells")
    if not padding:
        fault = f"while another has {width}; pass padding=True"
    elif lengths.max() > width:
        row = (lengths > width).argmax()
        fault = f"more than the {width} that rows are padded to; pass truncation=True, or a larger max_length"
    elif padding["id"] is None:
        fault = "and needs padding, but there is no pad token; pass pad_id=..., or load with pad_token=..."
    else:
        return
    raise EncodeError(f"row {row}: it has {lengths[row]} tokens, {fault}")
