"""Tokenizes files: what the `tokenmill` commands do, as functions.

Each takes a tokenizer or anything that `tokenmill.load` takes, and files, folders, globs or URLs. The
keywords `field`, `input_format`, `encoding`, `keep_case` and `skip_bad` say how to read them. Skipped records
and dropped text are reported as warnings of the logger `tokenmill`.
"""

from .._stored import publish
from ._inspect.compare import compare
from ._inspect.inspection import inspect
from ._shards.shard import shard
from ._shards.views import Shards, mix, open_shards
from ._streams import count, decode, encode
from ._train.train import train

__all__ = [
    "Shards",
    "compare",
    "count",
    "decode",
    "encode",
    "inspect",
    "mix",
    "open_shards",
    "shard",
    "train",
]

publish(__name__, *map(globals().get, __all__))
