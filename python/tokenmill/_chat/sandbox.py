"""Jinja's sandbox as transformers sets it up, in which every operation reports to the current rendering."""

import functools
import json
import operator
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinMethodType, GeneratorType
from typing import Any, NoReturn

import jinja2
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from .rendering import ROLES, Rendering, current

_DICT_ATTRIBUTES = frozenset(dir(dict))
_LOOP_FIELDS = frozenset({"first", "last", "index", "index0", "length", "previtem", "nextitem"})
# These make nothing new.
_FREE_FILTERS = frozenset({"length", "count", "default", "d", "items"})
_FREE_METHODS = frozenset({"get", "items", "keys", "values", "startswith", "endswith"})
# The arguments of these cannot make the result larger.
_SELECTIONS = frozenset(
    {"split", "rsplit", "partition", "rpartition", "find", "rfind", "index", "count", "removeprefix"}
    | {"removesuffix", "select", "reject", "selectattr", "rejectattr", "map", "sort", "dictsort", "unique"}
)
_TRIMS = frozenset({"trim", "strip", "lstrip", "rstrip"})
_KEEPING_WORDS = frozenset({"join", "string", "safe", "strftime"})
_PLAIN_METHODS = {
    kind: frozenset(filter(functools.partial(hasattr, kind), _FREE_METHODS | _SELECTIONS | _TRIMS))
    for kind in (str, dict)
}
_OPERATORS = {"*": operator.mul, "**": operator.pow, "%": operator.mod}


class Sandbox(ImmutableSandboxedEnvironment):
    """The short cuts give what Jinja would, without its checks, for types and names known to be safe."""

    intercepted_binops = frozenset(_OPERATORS)

    def __init__(self, extensions: list[Any]) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, optimized=False, extensions=extensions)
        self.filters = {
            name: function if name in _FREE_FILTERS else _metered(name, function)
            for name, function in self.filters.items()
        } | {"tojson": _to_json, "trim": _trim}
        self.tests["in"] = _is_in
        del self.globals["lipsum"]
        self.globals.update(dict=_Dict(), namespace=_Namespace, raise_exception=_refuse)

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if kind is _Namespace:
            if attribute in (values := _values_of(obj)):
                return values[attribute]
        elif attribute in (_LOOP_FIELDS if kind is LoopContext else _PLAIN_METHODS.get(kind, ())):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) is dict:
            if type(argument) is str and argument in obj:
                return obj[argument]
        elif isinstance(obj, str) and isinstance(argument, int):
            current.get().is_reshaped = True
        return super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Jinja adds these for functions that take the context, and a template is given none.
        kwargs.pop("_loop_vars", None)
        kwargs.pop("_block_vars", None)
        if type(function) is BuiltinMethodType and function.__name__ in _FREE_METHODS:
            return function(*args, **kwargs)
        rendering = current.get()
        rendering.step()
        if type(function) is Macro:
            if function.catch_varargs or function.catch_kwargs:
                rendering.pay((args, kwargs))
            return function(context.eval_ctx, *args, **kwargs)
        # The sandbox hands out `str.format` in a wrapper.
        method = getattr(function, "__wrapped__", function)
        subject = getattr(method, "__self__", None)
        if subject is not None and not isinstance(subject, LoopContext):
            args = tuple(map(_listed, args))
            if method.__name__ == "join" and len(args) == 1:
                rendering.is_reshaped |= isinstance(args[0], str)
                args = (list(args[0]),)
            result = _perform(rendering, method.__name__, subject, function, args, kwargs, args)
        else:
            if args:
                rendering.pay(args)
            result = super().call(context, function, *args, **kwargs)
            rendering.pay(result)
        return result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return _perform(current.get(), operator, left, _OPERATORS[operator], (left, right), {}, (right,))

    @staticmethod
    def concat(parts: Iterable[str]) -> str:
        parts, rendering = list(parts), current.get()
        rendering.left -= sum(map(len, parts))
        rendering.expect(0)
        return "".join(parts)


def _perform(
    rendering: Rendering,
    name: str,
    subject: Any,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    operands: tuple[Any, ...],
) -> Any:
    """Calls `function`, which applies the operation `name` with `operands` to `subject`."""
    is_trim = name in _TRIMS and not kwargs and (not operands or _is_white_space(operands[0]))
    if (operands or kwargs) and not is_trim and name not in _SELECTIONS:
        rendering.expect_result(name, subject, [*operands, *kwargs.values()])
    result = function(*args, **kwargs)
    if type(result) is GeneratorType:
        result = _paid_items(rendering, result)
    rendering.pay(result)
    if not is_trim and name not in _KEEPING_WORDS and _is_reshaped(subject, result):
        rendering.is_reshaped = True
    return result


def _paid_items(rendering: Rendering, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        rendering.step()
        rendering.pay(item)
        yield item


def _is_white_space(characters: object) -> bool:
    return isinstance(characters, str) and len(characters) < 8 and characters.isspace()


def _is_reshaped(subject: object, result: object) -> bool:
    if isinstance(subject, str):
        return not isinstance(result, int) and subject not in ROLES and result not in (subject, [subject])
    # Filters take other values by their text.
    return isinstance(result, str)


def _listed(value: Any) -> Any:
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
            rendering.is_reshaped |= isinstance(subject, str)
            subject = list(subject)
        elif name == "sum":
            subject = _listed(subject)
        args = (*args[:at], subject, *args[at + 1 :])
        return _perform(rendering, name, subject, function, args, kwargs, args[at + 1 :])

    return metered


def _is_in(value: object, seq: Any) -> bool:
    # `select` can repeat a long search with no loop in the template.
    current.get().step()
    return value in seq


def _trim(value: object, chars: str | None = None) -> Any:
    text = value if isinstance(value, str) else str(value)
    return _perform(current.get(), "trim", text, text.strip, (chars,), {}, () if chars is None else (chars,))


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


class _Dict:
    """The class itself would offer `dict.update(message, ...)`."""

    def __call__(self, /, *args: Any, **values: Any) -> dict[Any, Any]:
        return dict(*args, **values)

    def fromkeys(self, keys: Iterable[Any], value: Any = None) -> dict[Any, Any]:
        return dict.fromkeys(keys, value)


class _Namespace(Namespace):
    """Python and Jinja look up names with an underscore for themselves, outside the sandbox's checks."""

    def __init__(self, /, *args: Any, **values: Any) -> None:
        super().__init__()
        for name, value in dict(*args, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"a namespace cannot hold {name!r}")
        _values_of(self)[name] = value

    def __repr__(self) -> str:
        # It can change after it was measured.
        return "<Namespace>"


def _values_of(namespace: Namespace) -> dict[str, Any]:
    values: dict[str, Any] = object.__getattribute__(namespace, "_Namespace__attrs")
    return values


def _refuse(message: object) -> NoReturn:
    raise jinja2.TemplateError(str(message))
