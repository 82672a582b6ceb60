"""Rows to rectangles."""

import numpy as np

from .._config.document import Json
from .._engine.results import MOST_CELLS, Batch, Ints, Rows
from ..errors import EncodeError
from .fields import FILLS


def pad(rows: Rows, padding: Json | None) -> Batch:
    """`padding` is the core's option. Integers become int64, and there is always an `attention_mask`."""
    lengths, padding = rows.lengths, padding or {}
    distinct = set(lengths.tolist())
    width, is_token = _width(distinct, padding), None
    if distinct - {width}:
        _check(lengths, width, padding)
        places = np.arange(width, dtype=np.int32)
        is_token = (places[::-1] if padding["left"] else places) < lengths[:, None].astype(np.int32)
    fills = FILLS | {"input_ids": padding.get("id"), "token_type_ids": padding.get("type_id", 0)}

    # In the order of transformers.
    batch = Batch(input_ids=None)
    if "token_type_ids" in rows.fields:
        batch["token_type_ids"] = None
    if "attention_mask" in rows.fields:
        batch["attention_mask"] = None
    elif is_token is None:
        batch["attention_mask"] = np.ones((len(rows), width), np.int64)
    else:
        batch["attention_mask"] = is_token.astype(np.int64)
    for name, values in (("input_ids", rows.ids), *rows.fields.items()):
        shape = len(lengths), width, *values.shape[1:]
        dtype = np.int64 if values.dtype.kind in "iu" or name == "attention_mask" else values.dtype
        if is_token is None:
            batch[name] = values.astype(dtype, copy=False).reshape(shape)
        else:
            batch[name] = np.full(shape, fills.get(name, 0), dtype)
            batch[name][is_token] = values
    return batch


def _width(lengths: set[int], padding: Json) -> int:
    longest = max(lengths, default=0)
    if not (padding and lengths):
        return longest
    width: int = longest if padding["length"] is None else padding["length"]
    return max(width + -width % (padding["multiple_of"] or 1), longest if len(lengths) == 1 else 0)


def _check(lengths: Ints, width: int, padding: Json) -> None:
    row = (lengths != width).argmax()
    if len(lengths) * width > MOST_CELLS:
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
