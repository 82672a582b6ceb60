"""Brings messages, however they are spelled, to one form."""

import json
import numbers
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import EncodeError
from .rendering import ROLES, Message

# Templates disagree on the name, so transformers offers a message's reasoning under the first two.
REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
_ROLES = {role: role for role in ROLES} | {
    "human": "user",
    "gpt": "assistant",
    "model": "assistant",
    "function_call": "function_call",
    "observation": "observation",
}
_TEXT_PARTS = ("text", "input_text", "output_text")


class Sample(NamedTuple):
    """What a model generated as a message."""

    ids: NDArray[np.uint32]
    logprobs: NDArray[np.float32] | None


@dataclass(slots=True)
class Notes:
    """What the messages say to us, and not to the template. Each is by the index of its message."""

    unlearned: set[int] = field(default_factory=set)
    samples: dict[int, Sample] = field(default_factory=dict)


def one_form(records: list[dict[str, Any]]) -> tuple[list[Message], Notes | None]:
    messages, notes = [], Notes()
    for at, record in enumerate(records):
        try:
            message = _message(record)
            _take_notes(message, at, notes)
        except (EncodeError, TypeError) as error:
            raise type(error)(f"message {at}: {error}") from None
        messages.append(message)
    return messages, notes if notes.unlearned or notes.samples else None


def _message(record: dict[str, Any]) -> Message:
    # As in transformers. A null means something among a call's arguments, but not in what holds them.
    message = _present(record)
    is_share_gpt = "from" in message and "role" not in message
    if is_share_gpt:
        message = {"role": message.pop("from")} | message
    if "value" in message and "content" not in message:
        message["content"] = message.pop("value")
    if not isinstance(role := message.get("role"), str):
        raise TypeError(f"expected a str as its 'role', and it has {list(message)!s:.200}")
    role = message["role"] = _ROLES.get(role.strip().casefold(), role)
    if role == "function_call":
        message["role"], message["tool_calls"] = "assistant", _calls_in(message.get("content"))
        message["content"] = ""
    elif role == "observation" and is_share_gpt:
        message["role"] = "tool"
    if isinstance(calls := message.get("tool_calls"), list):
        message["tool_calls"] = [_present(it) if isinstance(it, dict) else it for it in calls]
        if not calls:
            del message["tool_calls"]
    if is_text_part(message.get("content")) and role != "tool":
        message["content"] = [message["content"]]
    if isinstance(parts := message.get("content"), list) and (role != "tool" or are_text_parts(parts)):
        message["content"] = list(map(_part, parts))
    for name in REASONING_FIELDS:
        if name in message:
            return {"thinking": message[name]} | message | {"reasoning_content": message[name]}
    return message


def _present(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value is not None}


def _part(part: Any) -> Any:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not isinstance(part, dict):
        return part
    return _present(part) | {"type": "text"} if is_text_part(part) else _present(part)


def is_text_part(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str)


def are_text_parts(content: object) -> bool:
    return isinstance(content, list | tuple) and bool(content) and all(map(is_text_part, content))


def function_of(call_or_tool: Any) -> Any:
    """The mapping that has the name, with or without the wrapping of OpenAI's form."""
    function = call_or_tool.get("function") if isinstance(call_or_tool, dict) else None
    return function if isinstance(function, dict) else call_or_tool


def with_function(call_or_tool: dict[str, Any], function: dict[str, Any]) -> dict[str, Any]:
    return function if function_of(call_or_tool) is call_or_tool else call_or_tool | {"function": function}


def _calls_in(content: Any) -> list[dict[str, Any]]:
    try:
        found = json.loads(content) if isinstance(content, str) else content
    except (ValueError, RecursionError):
        found = None
    calls = found if isinstance(found, list) else [found]
    if not calls or not all(isinstance(it, dict) and "name" in it for it in calls):
        raise EncodeError(f"a function_call is the JSON of a name and its arguments, not {content!r:.80}")
    # Llama 3 calls them parameters. Under any other name they must leave a trace as they are.
    calls = [
        {
            "arguments" if key == "parameters" and "arguments" not in it else key: value
            for key, value in it.items()
        }
        for it in calls
    ]
    return [{"type": "function", "function": it | {"arguments": {}} if len(it) == 1 else it} for it in calls]


def _take_notes(message: Message, at: int, notes: Notes) -> None:
    weight, ids, logprobs = (message.pop(name, None) for name in ("weight", "token_ids", "logprobs"))
    if message["role"] != "assistant":
        if ids or logprobs:
            raise EncodeError("only an assistant's message can have token_ids and logprobs")
        return
    if weight not in (None, 0, 1):
        raise EncodeError(f"its weight must be 0 or 1, not {weight!r:.40}")
    if weight == 0:
        notes.unlearned.add(at)
    if ids is None:
        if logprobs:
            raise EncodeError("its logprobs need the token_ids that they are of")
        return
    sampled = _numbers(ids, "token_ids", numbers.Integral)
    if sampled.size and not 0 <= sampled.min() <= sampled.max() < 2**32:
        raise EncodeError(f"its token_ids run from {sampled.min()} to {sampled.max()}, and are no ids")
    if not sampled.size and (message.get("content") or message.get("tool_calls")):
        raise EncodeError("its token_ids are empty, and its content is not; leave token_ids out")
    if logprobs is not None and len(logprobs := _numbers(logprobs, "logprobs", numbers.Real)) != len(sampled):
        raise EncodeError(f"it has {len(sampled)} token_ids, but {len(logprobs)} logprobs")
    notes.samples[at] = Sample(
        sampled.astype(np.uint32), None if logprobs is None else logprobs.astype(np.float32)
    )


def _numbers(values: Any, name: str, kind: type) -> NDArray[Any]:
    if not isinstance(values, list | tuple) or not all(issubclass(it, kind) for it in set(map(type, values))):
        raise TypeError(f"expected a list of numbers as its {name}, not {values!r:.60}")
    return np.array(values)
