"""Conversations in the forms that people store, read into one."""

import inspect
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import EncodeError
from .functions import describe_function
from .messages import Notes, one_form
from .plain import plain, without_nulls
from .rendering import ROLES, Message
from .tables import python_rows

_MESSAGE_COLUMNS = ("messages", "conversations", "prompt")
_COLUMN_NAMES = {"functions": "tools", "system_prompt": "system"}
# Where a JSON schema may mean a null.
_NULLABLE = ("default", "const", "example", "examples")


class Record(NamedTuple):
    messages: list[Message]
    # How many of the messages are a prompt, which is not learned.
    prompt_length: int
    # What it gives the template beside the messages: tools, documents and variables.
    attachments: dict[str, Any]
    notes: Notes | None = None
    # Whether each message is a usual role and a text.
    is_simple: bool = False


def split_batch(conversations: Any) -> list[Any]:
    """One item for each conversation. A single one is a batch of one."""
    if isinstance(conversations, Mapping) and (column := _message_column(conversations)):
        columns = {key: python_rows(conversations[key]) for key in conversations}
        if isinstance(columns[column], str) or _is_message(next(iter(columns[column]), None)):
            return [conversations]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if isinstance(conversations, str | bytes | Mapping):
        raise TypeError(f"expected a list of conversations, not {type(conversations).__name__}")
    if not isinstance(conversations, Iterable) and hasattr(conversations, "messages"):
        return [conversations]
    items = list(python_rows(conversations))
    return [items] if items and _is_message(items[0]) else items


def read_record(item: Any, has_filling: bool = False) -> Record:
    """`has_filling` says that it came out of a column of structs, so that its nulls mean nothing."""
    bare: Any = item.get("messages") if type(item) is dict and len(item) == 1 else item
    if _is_simple(bare):
        return Record(list(map(dict.copy, bare)), 0, {}, None, True)
    item = python_rows(item)
    if not isinstance(item, Mapping):
        row = {"messages": getattr(item, "messages", item)}
    else:
        row = {key: value for key, value in item.items() if not _is_missing(value)}
    column = _message_column(row)
    if "messages" not in row and ("chosen" in row or "rejected" in row):
        raise EncodeError("a preference pair is two conversations: give one of them as the completion")
    if column is None:
        raise TypeError(
            f"expected a list of messages, or a mapping with one of {_MESSAGE_COLUMNS}, "
            f"not one with {list(row)!s:.200}"
        )
    records = _records("message", row[column])
    # pandas holds Arrow's lists of structs so.
    has_filling |= isinstance(row[column], np.ndarray)
    completion = (
        _records("message", row["completion"]) if column == "prompt" and "completion" in row else None
    )
    prompt_length = 0 if completion is None else len(records)
    records += completion or ()
    if not records:
        raise EncodeError("the conversation has no messages")

    variables = plain(_parsed("chat_template_kwargs", row.get("chat_template_kwargs", {})))
    if not isinstance(variables, dict):
        raise TypeError(f"chat_template_kwargs must be a mapping, not {type(variables).__name__}")
    attachments = {name: value for name, value in variables.items() if value is not None}
    row = {_COLUMN_NAMES[key]: row[key] for key in _COLUMN_NAMES.keys() & row.keys()} | row
    for name in ("tools", "documents"):
        if (items := attachments.get(name, row.get(name))) is not None:
            attachments[name] = _records(name[:-1], items)
    if has_filling or _are_filled_tools(attachments.get("tools")) or _are_filled_calls(records):
        records, attachments = without_nulls(records), without_nulls(attachments)
    if attachments.get("tools") == []:
        # As in TRL: given an empty list, some templates announce tools.
        attachments["tools"] = None

    messages, notes = one_form(records)
    system = plain(row.get("system"))
    if system and (messages[0].get("role"), messages[0].get("content")) != ("system", system):
        messages, notes = one_form([{"role": "system", "content": system}, *records])
        prompt_length += bool(prompt_length)
    return Record(messages, prompt_length, attachments, notes)


def read_messages(messages: Any) -> list[dict[str, Any]]:
    """As plain data, still in their own spelling."""
    return _records("message", messages)


def _is_simple(messages: Any) -> bool:
    """Most are, and they need no reading."""
    if type(messages) is not list:
        return False
    for it in messages:
        if not (type(it) is dict and len(it) == 2 and type(it.get("role")) is type(it.get("content")) is str):
            return False
        if it["role"] not in ROLES:
            return False
    return bool(messages)


def read_shared(kind: str, items: object) -> tuple[list[dict[str, Any]] | None, bool]:
    """The tools or documents of a whole call, and whether they came out of a column of structs."""
    if items is None:
        return None, False
    records = _records(kind, items)
    has_filling = kind == "tool" and _are_filled_tools(records)
    return without_nulls(records) if has_filling else records, has_filling


def _message_column(row: Mapping[Any, Any]) -> str | None:
    # Some sets keep the first question as a `prompt` beside the whole conversation.
    return next((column for column in _MESSAGE_COLUMNS if column in row), None)


def _is_message(item: object) -> bool:
    if isinstance(item, Mapping):
        return ("role" in item or "from" in item) and ("content" in item or not _message_column(item))
    return hasattr(item, "role")


def _is_missing(value: object) -> bool:
    # pandas has three ways to say so.
    return (
        value is None or (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType"
    )


def _parsed(what: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except ValueError as error:
        raise TypeError(f"{what}, not a str that is no JSON ({error}): {value!r:.60}") from None


def _records(kind: str, items: Any) -> list[dict[str, Any]]:
    if type(items) is not list:
        if kind == "tool" and isinstance(items, str) and items.strip() in ("", "null"):
            return []
        items = _parsed(f"expected a list of {kind}s", python_rows(items))
        if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
            raise TypeError(f"expected a list of {kind}s, not {type(items).__name__}")
    records = []
    for at, item in enumerate(items):
        if type(item) is not dict:
            item = describe_function(item) if kind == "tool" and inspect.isroutine(item) else item
            item = _parsed(f"{kind} {at}: expected a mapping", item)
        try:
            record = plain(item)
        except RecursionError:
            raise EncodeError(f"{kind} {at} holds itself, or is nested too deeply") from None
        if type(record) is not dict:
            raise TypeError(f"{kind} {at}: expected a mapping, not {type(item).__name__}")
        records.append(record)
    return records


def _are_filled_tools(value: Any, is_schema: bool = False) -> bool:
    """A column of structs gives each the keys of all. That leaves nulls where no JSON schema has any."""
    if isinstance(value, list):
        return any(_are_filled_tools(it, is_schema) for it in value)
    return isinstance(value, dict) and any(
        is_schema if it is None else _are_filled_tools(it, is_schema or key in ("parameters", "properties"))
        for key, it in value.items()
        if key not in _NULLABLE
    )


def _are_filled_calls(messages: list[dict[str, Any]]) -> bool:
    """It also gives the calls of different functions the same arguments, each null for some of them."""
    calls = [it for message in messages if isinstance(own := message.get("tool_calls"), list) for it in own]
    functions = [it.get("function", it) for it in calls if isinstance(it, dict)]
    functions = [it for it in functions if isinstance(it, dict) and isinstance(it.get("arguments"), dict)]
    return (
        len({str(it.get("name")) for it in functions}) > 1
        and len({tuple(it["arguments"]) for it in functions}) == 1
        and all(None in it["arguments"].values() for it in functions)
    )
