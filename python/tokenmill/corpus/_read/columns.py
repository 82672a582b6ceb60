"""What Parquet and Arrow share: which columns to read, and how a batch of them becomes a block."""

import json
from typing import Any

from ..._runtime import require
from ..._serialize import MSGPACK, serialize
from ...errors import TokenmillError
from .._messages import some
from .inputs import BESIDE_FIELD, Input

# A stated size says little of a column that a dictionary has shrunk.
_MOST_ROWS = 4096

# Texts and ids.
Columns = tuple[list[bytes | None], list[bytes | None]]


def rows_in_block(rows: int, size: int, block_size: int) -> int:
    return min(max(rows * block_size // max(size, 1), 1), _MOST_ROWS)


def choose_columns(input: Input, schema: Any, field: str) -> list[str]:
    types = require("pyarrow").types
    if schema.names.count(field) != 1:
        raise TokenmillError(
            f"{input.name}: it has no single column {field!r}; choose with --field from {some(schema.names)}"
        )
    type = schema.field(field).type
    values = type.value_type if types.is_dictionary(type) else type
    is_text = str(values).removeprefix("large_").removesuffix("_view") in ("string", "binary", "null")
    if not (is_text or input.has_records):
        raise TokenmillError(f"{input.name}: the column {field!r} holds {type}, not text")
    has_id = schema.names.count("id") == 1 and not types.is_nested(schema.field("id").type)
    beside = [name for name in BESIDE_FIELD if input.has_records and schema.names.count(name) == 1]
    return list(dict.fromkeys([field, *["id"] * has_id, *beside]))


def block_data(input: Input, batch: Any, field: str) -> bytes:
    """`Columns` as MessagePack or, for whole records, JSON Lines."""
    if input.has_records:
        from ..._chat.plain import plain
        from ..._chat.tables import python_rows

        # A row with no messages is to be named for its null, and not for a field that it lacks.
        return "".join(json.dumps({field: None} | plain(row)) + "\n" for row in python_rows(batch)).encode()
    texts = batch[field].cast(require("pyarrow").large_binary()).to_pylist()
    ids = batch["id"].to_pylist() if "id" in batch.schema.names else [None] * len(texts)
    ids = [id if id is None or isinstance(id, bytes) else str(id).encode() for id in ids]
    return serialize((texts, ids), MSGPACK)
