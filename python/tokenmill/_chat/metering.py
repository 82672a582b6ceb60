"""Filters, methods and operators that pay the current rendering's allowance for what they make."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import GeneratorType
from typing import Any

from .provenance import is_trim, note_result, note_taken_apart
from .rendering import Rendering, current

# These make nothing new.
_FREE_FILTERS = frozenset({"length", "count", "default", "d", "items"})
FREE_METHODS = frozenset({"get", "items", "keys", "values", "startswith", "endswith"})
# The arguments of these cannot make the result larger.
SELECTIONS = frozenset(
    {"split", "rsplit", "partition", "rpartition", "find", "rfind", "index", "count", "removeprefix"}
    | {"removesuffix", "select", "reject", "selectattr", "rejectattr", "map", "sort", "dictsort", "unique"}
)


def metered_filters(filters: Mapping[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """Jinja's own, with `tojson` as transformers has it."""
    metered = {name: it if name in _FREE_FILTERS else _metered(name, it) for name, it in filters.items()}
    return metered | {"tojson": _to_json, "trim": _trim}


def perform(
    rendering: Rendering,
    name: str,
    subject: Any,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    operands: tuple[Any, ...],
) -> Any:
    """Calls `function`, which applies the operation `name` with `operands` to `subject`."""
    only_trims = is_trim(name, operands, kwargs)
    if (operands or kwargs) and not only_trims and name not in SELECTIONS:
        rendering.expect_result(name, subject, [*operands, *kwargs.values()])
    result = function(*args, **kwargs)
    if type(result) is GeneratorType:
        result = _paid_items(rendering, result)
    rendering.pay(result)
    if not only_trims:
        note_result(rendering, name, subject, result)
    return result


def _paid_items(rendering: Rendering, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        rendering.step()
        rendering.pay(item)
        yield item


def listed(value: Any) -> Any:
    """An iterator cannot be measured."""
    return list(value) if isinstance(value, Iterator) else value


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    # Jinja passes some filters its environment or context first.
    at = int(hasattr(function, "jinja_pass_arg"))

    @functools.wraps(function)
    def metered(*args: Any, **kwargs: Any) -> Any:
        rendering = current.get()
        rendering.step()
        subject = args[at]
        if name == "join":
            note_taken_apart(rendering, subject)
            subject = list(subject)
        elif name == "sum":
            subject = listed(subject)
        args = (*args[:at], subject, *args[at + 1 :])
        return perform(rendering, name, subject, function, args, kwargs, args[at + 1 :])

    return metered


def is_in(value: object, seq: Any) -> bool:
    # `select` can repeat a long search with no loop in the template.
    current.get().step()
    return value in seq


def _trim(value: object, chars: str | None = None) -> Any:
    text = value if isinstance(value, str) else str(value)
    return perform(current.get(), "trim", text, text.strip, (chars,), {}, () if chars is None else (chars,))


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    rendering = current.get()
    encoder = json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
    if indent is None and separators is None:
        rendering.pay(text := encoder.encode(value))
        return text
    # What stands between the items can outweigh them.
    rendering.expect(indent if isinstance(indent, int) else 0)
    chunks = []
    for chunk in encoder.iterencode(value):
        rendering.pay(chunk)
        chunks.append(chunk)
    return "".join(chunks)
