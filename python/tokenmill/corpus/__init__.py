"""Tokenizes files: what the `tokenmill` commands do, as functions.

Each takes a tokenizer or anything that `tokenmill.load` takes, and files, folders or globs. The keywords
`field`, `input_format`, `keep_case` and `skip_bad` say how to read them. Skipped records and dropped text
are reported as warnings of the logger `tokenmill`.
"""

import sys

from ._inspect import findings, fit, segments
from ._inspect.compare import compare
from ._inspect.inspection import inspect
from ._read import places
from ._shards import formats, manifest, recipe
from ._shards.dataset import Shards, open_shards
from ._shards.shard import shard
from ._streams import count, decode, encode
from ._train.train import train

__all__ = ["Shards", "compare", "count", "decode", "encode", "inspect", "open_shards", "shard", "train"]

# Stored pickles name these modules as `corpus._fit` and so on.
for _module in (findings, fit, formats, manifest, places, recipe, segments):
    sys.modules[f"{__name__}._{_module.__name__.rpartition('.')[2]}"] = _module
sys.modules[f"{__name__}._shard"] = sys.modules[shard.__module__]
del findings, fit, formats, manifest, places, recipe, segments
