"""A Python function as a tool: the JSON schema of its type hints and its Google-style docstring."""

import enum
import inspect
import json
import re
import textwrap
import types
import typing
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_TYPES = _SCALARS | {list: "array", tuple: "array", dict: "object"}
_MEDIA = {"PIL.Image.Image": "image", "torch.Tensor": "audio"}


def describe_function(function: Callable[..., Any]) -> Schema:
    """Equal to transformers' `get_json_schema` down to the order of keys, which reaches the model."""
    try:
        return {"type": "function", "function": _describe(function)}
    except (TypeError, ValueError, NameError) as error:
        raise TypeError(f"the tool {function.__name__} cannot be described: {error}") from None


def _describe(function: Callable[..., Any]) -> Schema:
    if not (docstring := inspect.getdoc(function)):
        raise TypeError("it has no docstring")
    summary, *rest = re.split(r"(Args|Returns|Raises):", docstring)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    descriptions, hints = _argument_descriptions(sections.get("Args", "")), typing.get_type_hints(function)

    properties, required = {}, []
    for at, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if at == 0 and name in ("self", "cls") and name not in hints:
            continue
        if name not in hints or name not in descriptions:
            raise TypeError(f"{name} needs a type hint, and a line under Args:")
        properties[name] = _schema(hints[name]) | _described(descriptions[name])
        if parameter.default is parameter.empty:
            required.append(name)
    parameters = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    described = {"name": function.__name__, "description": summary.strip(), "parameters": parameters}
    try:
        result = _schema(hints["return"])
    except (KeyError, TypeError):
        return described
    if sections.get("Returns", "").startswith("\n"):
        result["description"] = sections["Returns"].strip()
    return described | {"return": result}


def _argument_descriptions(section: str) -> dict[str, str]:
    """An entry is `name: text` or `name (type): text`, and goes on in the lines that follow."""
    _, *entries = re.split(r"^(\w+) *(?:\([^()\n]*\))?:", textwrap.dedent(section), flags=re.MULTILINE)
    lines = (filter(None, map(str.strip, text.split("\n"))) for text in entries[1::2])
    return dict(zip(entries[::2], map(" ".join, lines), strict=True))


def _described(text: str) -> Schema:
    at = text.lower().find("(choices:")
    if at < 0 or not text.endswith(")"):
        return {"description": text}
    choices = json.loads(text[at + len("(choices:") : -1])
    return {
        "enum": [it.strip() if isinstance(it, str) else it for it in choices],
        "description": text[:at].strip(),
    }


def _schema(hint: Any) -> Schema:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any:
        return {}
    if origin in (typing.Union, types.UnionType):
        return _union(arguments)
    if origin is typing.Literal or isinstance(hint, enum.EnumType):
        values = list(arguments) or [member.value for member in hint]
        if values and all(type(value) in _SCALARS for value in values):
            return {"type": _one_or_all([_SCALARS[type(value)] for value in values]), "enum": values}
    elif origin in _TYPES:
        schema: Schema = {"type": _TYPES[origin]}
        if not arguments:
            return schema
        if origin is tuple:
            return schema | {"prefixItems": list(map(_schema, arguments))}
        return schema | {"items" if origin is list else "additionalProperties": _schema(arguments[-1])}
    elif isinstance(hint, type) and (medium := _MEDIA.get(f"{hint.__module__}.{hint.__name__}")):
        return {"type": medium}
    raise TypeError(f"JSON has no type for {hint!r}; give the tool as a schema")


def _union(hints: tuple[Any, ...]) -> Schema:
    members = [_schema(hint) for hint in hints if hint is not type(None)]
    if len(members) == 1:
        schema = members[0]
    elif all(len(it) == 1 and isinstance(it.get("type"), str) for it in members):
        schema = {"type": _one_or_all(sorted(it["type"] for it in members))}
    else:
        schema = {"anyOf": members}
    return schema | ({"nullable": True} if len(members) < len(hints) else {})


def _one_or_all(names: list[str]) -> str | list[str]:
    distinct = list(dict.fromkeys(names))
    return distinct if len(distinct) > 1 else distinct[0]
