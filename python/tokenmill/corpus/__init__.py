"""Tokenizes files: what the `tokenmill` commands do, as functions.

Each takes a tokenizer or anything that `tokenmill.load` takes, and files, folders or globs. The keywords
`field`, `input_format`, `keep_case` and `skip_bad` say how to read them. Skipped records and dropped text
are reported as warnings of the logger `tokenmill`.
"""

from ._inspect import inspect
from ._shard import shard
from ._streams import count, decode, encode

__all__ = ["count", "decode", "encode", "inspect", "shard"]
