"""Jinja's sandbox as transformers sets it up, so that a template reaches and changes nothing else."""

import functools
import operator
from collections.abc import Iterable
from types import BuiltinMethodType
from typing import Any, NoReturn

import jinja2
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from .metering import FREE_METHODS, SELECTIONS, is_in, listed, metered_filters, perform
from .provenance import TRIMS, note_taken_apart
from .rendering import current

_DICT_ATTRIBUTES = frozenset(dir(dict))
_LOOP_FIELDS = frozenset({"first", "last", "index", "index0", "length", "previtem", "nextitem"})
_PLAIN_METHODS = {
    kind: frozenset(filter(functools.partial(hasattr, kind), FREE_METHODS | SELECTIONS | TRIMS))
    for kind in (str, dict)
}
_OPERATORS = {"*": operator.mul, "**": operator.pow, "%": operator.mod}


class Sandbox(ImmutableSandboxedEnvironment):
    """The short cuts give what Jinja would, without its checks, for types and names known to be safe."""

    intercepted_binops = frozenset(_OPERATORS)

    def __init__(self, extensions: list[Any]) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, optimized=False, extensions=extensions)
        self.filters, self.tests["in"] = metered_filters(self.filters), is_in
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
        elif isinstance(argument, int):
            note_taken_apart(current.get(), obj)
        return super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Jinja adds these for functions that take the context, and a template is given none.
        kwargs.pop("_loop_vars", None)
        kwargs.pop("_block_vars", None)
        if type(function) is BuiltinMethodType and function.__name__ in FREE_METHODS:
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
            args = tuple(map(listed, args))
            if method.__name__ == "join" and len(args) == 1:
                note_taken_apart(rendering, args[0])
                args = (list(args[0]),)
            result = perform(rendering, method.__name__, subject, function, args, kwargs, args)
        else:
            if args:
                rendering.pay(args)
            result = super().call(context, function, *args, **kwargs)
            rendering.pay(result)
        return result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return perform(current.get(), operator, left, _OPERATORS[operator], (left, right), {}, (right,))

    @staticmethod
    def concat(parts: Iterable[str]) -> str:
        parts, rendering = list(parts), current.get()
        rendering.left -= sum(map(len, parts))
        rendering.expect(0)
        return "".join(parts)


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
