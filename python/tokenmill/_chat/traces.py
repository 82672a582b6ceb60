"""Checks that each message, tool call, tool and document has reached the text.

Each thing that must be there gets a number added to it, in a copy of the conversation that is rendered too.
One whose number is missing is then changed alone, since a template may keep only a part of a text.
"""

import dataclasses
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from ..errors import EncodeError
from .conversation import Conversation, text_of
from .messages import REASONING_FIELDS, function_of, is_text_part
from .rendering import Message

# The keys that lead to a value, from the messages, tools or documents down.
Path = tuple[Any, ...]

# These describe a message or a call. Few templates write them.
_DESCRIPTIONS = frozenset({"role", "name", "id", "tool_call_id", "type", "index", *REASONING_FIELDS})
_REASONING_PARTS = ("thinking", "reasoning", "redacted_thinking")
_MEDIA = ("image", "video", "audio", "file", "document")
# A text this long is not among a template's own by chance.
_TELLING_LENGTH = 24
_MARK = "80417{}5263"


class _Thing(NamedTuple):
    path: Path
    # What errors call it.
    name: str
    # Media are written as a token, so only their absence shows.
    is_medium: bool = False


class Traces:
    def __init__(self) -> None:
        # The kinds of conversation of which each thing was found.
        self._sound: set[object] = set()

    def check(self, conversation: Conversation, text: str, samples: Container[int] = ()) -> None:
        """The messages at `samples` reach the row as their own ids."""
        kind = None
        attachments = conversation.attachments
        if conversation.is_simple and not (attachments["tools"] or attachments["documents"]):
            shortest = _shortest_found(conversation.messages, text)
            if shortest >= _TELLING_LENGTH:
                return
            if shortest:
                kind = conversation.template, *(it["role"] for it in conversation.messages)
                if kind in self._sound:
                    return
        things = [it for it in _things(conversation) if it.path[0] != "messages" or it.path[1] not in samples]
        marked = text_of(
            _changed(conversation, {it.path: at for at, it in enumerate(things) if not it.is_medium})
        )
        found, excused = set(_marks_in(marked or "")), set()
        for at, thing in enumerate(things):
            if at not in found and (place := _place(conversation, thing)) not in excused:
                if not _has_effect(conversation, text, thing):
                    raise EncodeError(_complaint(conversation, thing))
                excused.add(place)
        if kind:
            self._sound.add(kind)


def _shortest_found(messages: list[Message], text: str) -> int:
    """How much of the shortest content shows that it is there. 0 unless all stand in the text, in order."""
    at, shortest = 0, _TELLING_LENGTH
    for message in messages:
        content = message["content"].strip()
        if (at := text.find(content, at)) < 0:
            return 0
        at += (size := len(content))
        if size < shortest:
            shortest = size
    return shortest


def _things(conversation: Conversation) -> Iterator[_Thing]:
    for at, message in enumerate(conversation.messages):
        path, name, content = ("messages", at), f"message {at}", message.get("content")
        if isinstance(content, list | tuple) and all(isinstance(it, dict) and "type" in it for it in content):
            for number, part in enumerate(content):
                if is_text_part(part) and part["text"].strip():
                    yield _Thing((*path, "content", number, "text"), f"{name}: part {number} of its content")
                elif not is_text_part(part) and (kind := str(part["type"])) not in _REASONING_PARTS:
                    is_medium = len(part) == 1 or any(it in kind for it in _MEDIA)
                    yield _Thing((*path, "content", number), f"{name}: its part of type {kind!r}", is_medium)
        elif _says_something(content):
            yield _Thing((*path, "content"), f"{name}: its content")
        calls = message.get("tool_calls")
        for number, call in enumerate(calls) if isinstance(calls, list) else ():
            yield from _of_function(call, (*path, "tool_calls", number), f"{name}: tool call {number}", True)
        is_empty = not (_says_something(content) or calls)
        for key, value in message.items():
            is_read = key == "content" or (key == "tool_calls" and isinstance(value, list))
            if is_read or key in _DESCRIPTIONS or not _says_something(value):
                continue
            if (is_empty and isinstance(value, str | list | dict)) or _looks_like_calls(key, value):
                yield _Thing((*path, key), f"{name}: its field {key!r}")
    for number, tool in enumerate(conversation.attachments["tools"] or ()):
        yield from _of_function(tool, ("tools", number), f"tool {number}", False)
    for number, _ in enumerate(conversation.attachments["documents"] or ()):
        yield _Thing(("documents", number), f"document {number}")


def _of_function(item: Any, path: Path, name: str, is_call: bool) -> Iterator[_Thing]:
    function = function_of(item)
    if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
        yield _Thing(path, name)
        return
    path = path if function is item else (*path, "function")
    yield _Thing((*path, "name"), f"{name} ({function['name']!r:.60})")
    for key, value in function.items() if is_call else ():
        if (
            key not in _DESCRIPTIONS
            and _says_something(value)
            and (key == "arguments" or "arguments" not in function)
        ):
            yield _Thing((*path, key), f"{name}: its {key!r}")


def _says_something(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value not in (None, [], (), {})


def _looks_like_calls(key: object, value: Any) -> bool:
    first = value[0] if isinstance(value, list) else value
    if not isinstance(first, dict):
        return (
            "call" in str(key).casefold()
            and isinstance(first, str)
            and not str(key).casefold().endswith("id")
        )
    has_arguments = "name" in function_of(first) and any("arg" in str(it) for it in function_of(first))
    return has_arguments or any(word in str(key).casefold() for word in ("call", "tool", "function"))


def _marks_in(text: str) -> Iterator[int]:
    before, _, after = _MARK.partition("{}")
    numbers = (piece.partition(after) for piece in text.split(before)[1:])
    return (
        int(number)
        for number, is_closed, _ in numbers
        if is_closed and number.isdecimal() and len(number) < 12
    )


def _marked(value: Any, mark: str) -> Any:
    """The same kind of value, which also holds `mark`."""
    if isinstance(value, str):
        return value + mark
    if isinstance(value, list | tuple) and value:
        return [_marked(value[0], mark), *value[1:]]
    if isinstance(value, dict):
        # A template that loops over a mapping writes only its keys, so they must not count.
        marked = {
            key: _marked(it, mark) for key, it in value.items() if key != "type" and _says_something(it)
        }
        return value | (marked or {mark: mark})
    return int(mark)


def _altered(value: Any) -> Any:
    """Other in each character."""
    return (
        "".join("y" if it == "x" else "x" for it in value) + "x"
        if isinstance(value, str)
        else _marked(value, "1")
    )


def _changed(conversation: Conversation, changes: dict[Path, Any]) -> Conversation:
    """A change is the number of a mark to add, or a function of the value."""
    root: dict[str, Any] = conversation.attachments | {"messages": conversation.messages}
    copied: set[Path] = set()
    for path, change in changes.items():
        holder = root
        for depth, key in enumerate(path[:-1], 1):
            if path[:depth] not in copied:
                copied.add(path[:depth])
                holder[key] = dict(holder[key]) if isinstance(holder[key], dict) else list(holder[key])
            holder = holder[key]
        value = holder[path[-1]]
        holder[path[-1]] = change(value) if callable(change) else _marked(value, _MARK.format(change))
    return dataclasses.replace(conversation, messages=root.pop("messages"), attachments=root)


def _place(conversation: Conversation, thing: _Thing) -> object:
    """Things of one place fare alike, which keeps the renderings of a long conversation few."""
    if thing.path[0] != "messages":
        return thing.path
    message = conversation.messages[thing.path[1]]
    if thing.is_medium:
        return message["role"], message["content"][thing.path[-1]]["type"]
    return (tuple(message), thing.path[2:]) if _may_be_reasoning(conversation, thing) else thing.path


def _may_be_reasoning(conversation: Conversation, thing: _Thing) -> bool:
    if thing.path[0] != "messages" or thing.path[2] != "content":
        return False
    message = conversation.messages[thing.path[1]]
    return bool(message["role"] == "assistant" and message.get("tool_calls"))


def _has_effect(conversation: Conversation, text: str | None, thing: _Thing) -> bool:
    if thing.is_medium:
        *path, number = thing.path
        changes = [{tuple(path): lambda it: [*it[:number], *it[number + 1 :]]}]
    else:
        # A template may drop one text and write another, or write a frame only for a text that is not empty.
        changes = [{thing.path: _altered}, {thing.path: lambda it: type(it)()}]
    if all(text_of(_changed(conversation, it)) != text for it in changes):
        return True
    if not _may_be_reasoning(conversation, thing) or thing.path[1] + 1 == len(conversation.messages):
        return False
    # What an assistant says beside a call is reasoning to a template that writes it only until the answer.
    so_far = dataclasses.replace(conversation, messages=conversation.messages[: thing.path[1] + 1])
    return _has_effect(so_far, text_of(so_far), thing)


def _complaint(conversation: Conversation, thing: _Thing) -> str:
    if thing.path[0] != "messages":
        advice = f"put the {thing.path[0]} in a system message and leave them out"
    elif thing.path[2] == "content":
        role = conversation.messages[thing.path[1]]["role"]
        advice = f"change or remove this message of the role {role!r:.60}"
    elif thing.path[2] == "tool_calls":
        advice = "give a call a 'function' with a 'name' and 'arguments', or write it in the content"
    else:
        advice = "move it to 'content' or 'tool_calls', or remove it"
    return (
        f"{thing.name} leaves no trace in the chat template's text; {advice}, or give another chat_template"
    )
