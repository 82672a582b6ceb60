"""Fits a prompt to a number of tokens by leaving out its oldest exchanges."""

import bisect
import dataclasses
import re
from collections.abc import Callable

from ..errors import EncodeError
from .conversation import Conversation
from .rendering import Message

_KEPT_ROLES = ("system", "developer")
# How Hermes and Qwen spell a tool's result as a user's turn.
_RESULT = re.compile(r"\s*<(tool|function)_(response|result|output)s?>")


def is_prompt(conversation: Conversation) -> bool:
    is_answered = conversation.messages[-1]["role"] == "assistant"
    return conversation.is_unfinished or conversation.variables["add_generation_prompt"] or not is_answered


def shortened(
    conversation: Conversation, size: int, budget: int, count: Callable[[Conversation], int]
) -> Conversation:
    """The conversation has `size` tokens, which are too many."""
    if conversation.notes and conversation.notes.samples:
        raise EncodeError(
            f"the prompt has {size} tokens, more than max_length={budget}, and one with token_ids cannot be "
            "cut, since each sample belongs to all that came before it"
        )
    messages = conversation.messages
    starts = _exchange_starts(messages)

    def with_last(exchanges: int) -> Conversation:
        start = starts[-exchanges]
        kept = [it for it in messages[:start] if it["role"] in _KEPT_ROLES] + messages[start:]
        return dataclasses.replace(conversation, messages=kept, notes=None)

    least = count(with_last(1)) if starts else size
    if least > budget:
        raise EncodeError(
            f"the prompt has {least} tokens with only its system message, tools and last exchange, more than "
            f"max_length={budget}; raise that, or shorten them, as tok.truncate does"
        )
    # From the end, so that the work depends on the budget, and not on how much is left out.
    fitting = 1
    while 2 * fitting <= len(starts) and count(with_last(2 * fitting)) <= budget:
        fitting *= 2
    more = range(fitting + 1, min(2 * fitting, len(starts) + 1))
    return with_last(fitting + bisect.bisect_left(more, True, key=lambda it: count(with_last(it)) > budget))


def _exchange_starts(messages: list[Message]) -> list[int]:
    """Each is a question, but not one that goes on from another, or stands before the result of a call."""
    starts: list[int] = []
    last: Message = {}
    call = -1
    for at, message in enumerate(messages):
        role, content = message["role"], message.get("content")
        if role == "user" and isinstance(content, str) and _RESULT.match(content):
            message = message | {"role": (role := "tool")}
        if role == "user" and last.get("role") != "user" and not last.get("tool_calls"):
            starts.append(at)
        elif role == "assistant":
            call = at
        elif role not in ("user", *_KEPT_ROLES):
            del starts[bisect.bisect(starts, call) if call >= 0 else len(starts) :]
        last = last if role in _KEPT_ROLES else message
    return starts
