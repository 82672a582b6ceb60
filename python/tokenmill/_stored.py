"""The names and versions that users' pickles hold, and nothing else.

A pickle names what is public, or what is here. So this module knows the others only by name, and any of
them may move if its line in `_HOMES` follows.
"""

import importlib
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar

from .errors import ConfigError

T = TypeVar("T")

TOKENIZER_VERSION = 1
# Of collators and mappers. datasets knows a mapper by its pickle, so new results need a new version.
FEEDER_VERSION = 2

_HOMES = {
    "": "accelerate count_words from_alphabet load loads pack train",
    ".corpus": "count decode encode inspect open_shards shard",
    ".corpus._encoder": "Encoder",
    ".corpus._inspect.comparison": "Comparison Difference Excerpt Standing",
    ".corpus._inspect.findings": "Finding",
    ".corpus._inspect.fit": "Bin Culprit Fit",
    ".corpus._inspect.report": "FastPath MovedToken Report Role",
    ".corpus._inspect.segments": "Segment",
    ".corpus._read.places": "BadRecord",
    ".corpus._shards.batches": "Batches",
    ".corpus._shards.formats": "Datatrove LlmC Megatron NanoGpt Parquet",
    ".corpus._shards.manifest": "Chat InputFile Manifest Settings Shard ShardFile Span",
    ".corpus._shards.recipe": "Recipe",
    ".corpus._streams": "Count",
}
# Where pickles of 0.1 look for those, and for `_FORMER_NAMES`.
_FORMER_MODULES = (
    "_accelerate.hook _collate _data.pack _loading _mapper _pack _tokenizer _train "
    "corpus._findings corpus._fit corpus._formats corpus._manifest corpus._places corpus._recipe "
    "corpus._segments corpus._shard corpus._shards.dataset"
)


def publish(package: str, *things: Any) -> None:
    """Makes pickles name these by the public package that offers them, wherever they are written."""
    for thing in things:
        if "._" in getattr(thing, "__module__", ""):
            thing.__module__ = package


def held(thing: T) -> T:
    """Marks a private class or function of `_HOMES`, so that pickles look for it here."""
    thing.__module__ = __name__
    return thing


def _find(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(f"tokenmill{module}"), name)
    if name in _FORMER_NAMES:
        return _FORMER_NAMES[name]
    raise AttributeError(name)


def answer_pickles() -> None:
    """Called once the modules that `import tokenmill` needs are there. Those that are gone get stand-ins."""
    importlib.import_module("tokenmill._train")
    for name in (__name__, *(f"tokenmill.{it}" for it in _FORMER_MODULES.split())):
        vars(sys.modules.setdefault(name, types.ModuleType(name)))["__getattr__"] = _find


def check_pickle_version(found: object, known: int) -> None:
    if found != known:
        raise ConfigError(f"the pickle has format {found}, which needs a newer tokenmill")


def tokenizer(version: int, *content: bytes) -> Any:
    check_pickle_version(version, TOKENIZER_VERSION)
    return sys.modules["tokenmill"].Tokenizer._restore(*content)


def feeder(
    version: int, method: str, tokenizer: Any, columns: Any, pair_column: str | None, options: dict[str, Any]
) -> Any:
    check_pickle_version(version, FEEDER_VERSION)
    return getattr(tokenizer, method)(columns, pair_column, **options)


def accelerated(make: Callable[..., Any], *arguments: Any) -> Any:
    return _find("accelerate")(make(*arguments))


def _collator_1(tokenizer: Any, column: str, pair_column: str | None, *arguments: Any) -> Any:
    *values, options = arguments
    named = dict(zip(("causal", "mlm_probability", "seed", "return_tensors"), values, strict=True))
    return tokenizer.collator(column, pair_column, **named, **options)


def _shards_1(version: int, folder: str, fingerprint: bytes, steps: tuple[Any, ...]) -> Any:
    data = object.__new__(importlib.import_module("tokenmill.corpus").Shards)
    data.__setstate__((version + 1, ("open", [folder], False, True, fingerprint), steps))
    return data


class _Mapper1:
    def __setstate__(self, state: dict[str, Any]) -> None:
        options = {name: value for name, value in state["options"].items() if name != "return_offsets"}
        # It paid no heed to the file's truncation, nor to the model's side.
        options["truncation"] = options.get("max_length") is not None
        if not options.get("crop"):
            options["truncation_side"] = "right"
        mapper = state["tokenizer"].mapper(*state["columns"], **options)
        self.__class__, self.__dict__ = type(mapper), vars(mapper)


_FORMER_NAMES = {
    "Collator": _collator_1,
    "Mapper": _Mapper1,
    "_reopen": _shards_1,
    "_unpickle": tokenizer,
    "rebuild": accelerated,
}
