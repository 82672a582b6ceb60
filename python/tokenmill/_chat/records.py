"""Conversations in the forms that people store, read into one."""

import inspect
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..errors import EncodeError
from .functions import describe_function
from .plain import plain, without_nulls
from .rendering import Message
from .tables import python_rows

# Templates disagree on the name, so transformers offers a message's reasoning under the first two.
REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
_MESSAGE_COLUMNS = ("messages", "conversations", "prompt")
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}
# Where a JSON schema may mean a null.
_NULLABLE = ("default", "const")


class Record(NamedTuple):
    messages: list[Message]
    # How many of the messages are a prompt, which is not learned.
    prompt_length: int
    # What it gives the template beside the messages: tools, documents and variables.
    attachments: dict[str, Any]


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


def read_record(item: Any) -> Record:
    bare: Any = item.get("messages") if type(item) is dict and len(item) == 1 else item
    if _is_simple(bare):
        return Record(list(map(dict.copy, bare)), 0, {})
    item = python_rows(item)
    if not isinstance(item, Mapping):
        return Record(read_messages(getattr(item, "messages", item)), 0, {})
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
    prompt_length = 0
    if column == "prompt" and "completion" in row:
        prompt_length = len(records)
        records += _records("message", row["completion"])
    messages, is_filled = _messages(records)

    variables = plain(_parsed("chat_template_kwargs", row.get("chat_template_kwargs", {})))
    if not isinstance(variables, dict):
        raise TypeError(f"chat_template_kwargs must be a mapping, not {type(variables).__name__}")
    attachments = without_nulls(variables)
    if (tools := attachments.get("tools", row.get("tools"))) is not None:
        tools = _records("tool", tools)
        # As in TRL: given an empty list, some templates announce tools.
        attachments["tools"] = (without_nulls(tools) if is_filled or _has_filling(tools) else tools) or None
    if (documents := attachments.get("documents", row.get("documents"))) is not None:
        attachments["documents"] = without_nulls(_records("document", documents))
    return Record(messages, prompt_length, attachments)


def read_messages(messages: Any) -> list[Message]:
    return _messages(_records("message", messages))[0]


def _is_simple(messages: Any) -> bool:
    """Whether each message is a role and a text, as most are. They then need no reading."""
    if type(messages) is not list:
        return False
    for it in messages:
        if not (type(it) is dict and len(it) == 2 and type(it.get("role")) is type(it.get("content")) is str):
            return False
    return bool(messages)


def read_shared(kind: str, items: object) -> list[dict[str, Any]] | None:
    """The tools or documents of a whole call."""
    if items is None:
        return None
    records = _records(kind, items)
    return without_nulls(records) if _has_null_property(records) else records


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


def _messages(records: list[dict[str, Any]]) -> tuple[list[Message], bool]:
    """The messages, and whether they came from a column of structs, which leaves all with the same keys."""
    if not records:
        raise EncodeError("the conversation has no messages")
    keys = records[0].keys()
    is_filled = (
        len(records) > 1
        and any(None in it.values() for it in records)
        and all(it.keys() == keys for it in records)
    )
    return list(map(_message, without_nulls(records) if is_filled else records)), is_filled


def _message(message: dict[str, Any]) -> Message:
    if len(message) == 2 and type(message.get("content")) is type(message.get("role")) is str:
        return message
    message = _present(message)
    if "from" in message and "role" not in message:
        speaker = message.pop("from")
        message = {"role": _SHAREGPT_ROLES.get(speaker, speaker)} | message
    if "value" in message and "content" not in message:
        message["content"] = message.pop("value")
    # A null means something among a call's arguments or a tool's results, but not in what holds them.
    for field in ("tool_calls",) if message.get("role") == "tool" else ("tool_calls", "content"):
        if isinstance(message.get(field), list):
            message[field] = [_present(it) if isinstance(it, dict) else it for it in message[field]]
    for field in REASONING_FIELDS:
        if field in message:
            return {"thinking": message[field]} | message | {"reasoning_content": message[field]}
    return message


def _present(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value is not None}


def _has_filling(value: Any) -> bool:
    if isinstance(value, dict):
        return any(key not in _NULLABLE and (it is None or _has_filling(it)) for key, it in value.items())
    return isinstance(value, list) and any(map(_has_filling, value))


def _has_null_property(value: Any) -> bool:
    """No JSON schema has one, so the tools came from a column of structs."""
    if isinstance(value, dict):
        properties = value.get("properties")
        if isinstance(properties, dict) and None in properties.values():
            return True
        value = list(value.values())
    return isinstance(value, list) and any(map(_has_null_property, value))
