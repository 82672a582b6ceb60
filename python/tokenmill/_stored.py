"""The names and versions that users' pickles hold, and nothing else."""

import sys
import types
from typing import Any

from ._files import check_pickle_version

# Of collators and mappers. datasets knows a mapper by its pickle, so new results need a new version.
_FEEDER_VERSION = 2


def reduce_feeder(
    method: str, tokenizer: Any, columns: tuple[str, ...], pair_column: str | None, options: dict[str, Any]
) -> tuple[Any, ...]:
    return feeder, (_FEEDER_VERSION, method, tokenizer, columns, pair_column, options)


def feeder(
    version: int, method: str, tokenizer: Any, columns: Any, pair_column: str | None, options: dict[str, Any]
) -> Any:
    check_pickle_version(version, _FEEDER_VERSION)
    return getattr(tokenizer, method)(columns, pair_column, **options)


def _collator_1(tokenizer: Any, column: str, pair_column: str | None, *arguments: Any) -> Any:
    *values, options = arguments
    named = dict(zip(("causal", "mlm_probability", "seed", "return_tensors"), values, strict=True))
    return tokenizer.collator(column, pair_column, **named, **options)


class _Mapper1:
    def __setstate__(self, state: dict[str, Any]) -> None:
        options = {name: value for name, value in state["options"].items() if name != "return_offsets"}
        # It paid no heed to the file's truncation, nor to the model's side.
        options["truncation"] = options.get("max_length") is not None
        if not options.get("crop"):
            options["truncation_side"] = "right"
        mapper = state["tokenizer"].mapper(*state["columns"], **options)
        self.__class__, self.__dict__ = type(mapper), vars(mapper)


def _former_name(name: str) -> object:
    if name == "pack":
        return sys.modules["tokenmill"].pack
    if name in (known := {"Collator": _collator_1, "Mapper": _Mapper1}):
        return known[name]
    raise AttributeError(name)


for _name in ("_collate", "_mapper", "_pack", "_data", "_data.pack"):
    sys.modules[f"tokenmill.{_name}"] = _module = types.ModuleType(f"tokenmill.{_name}")
    _module.__getattr__ = _former_name  # type: ignore[method-assign]
