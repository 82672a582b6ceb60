"""Finds what a template writes for other messages within an assistant's turn, as some do with tool results.

Two more renderings tell: one in which those messages say something else, and one without them.
"""

import functools
from itertools import chain

from ..errors import EncodeError
from .compare import shared_end, shared_start
from .conversation import Conversation
from .frames import SAMPLE
from .rendering import Message, Rendering, Span

# Gemma's own form keeps the results in the message that made the calls.
_RESULTS = "tool_responses"


def lost_turn(index: int) -> EncodeError:
    return EncodeError(
        f"message {index}: cannot tell where the chat template writes it; mark the assistant's text "
        "with {% generation %} and {% endgeneration %}"
    )


def may_have_guests(conversation: Conversation, turns: dict[int, Span]) -> bool:
    messages = conversation.messages
    return len(turns) < len(messages) or _RESULTS in chain.from_iterable(messages)


class Guests:
    def __init__(self, conversation: Conversation, rendering: Rendering, special: tuple[str, ...]) -> None:
        self._conversation, self._text, self._special = conversation, rendering.text, special
        # The messages that have no turn of their own. A leading system message mostly precedes the loop.
        self._silent = {
            at
            for at, message in enumerate(conversation.messages)
            if at not in rendering.turns
            and message.get("role") != "assistant"
            and (at > 0 or message.get("role") not in ("system", "developer"))
        }

    def own_parts(self, index: int, turn: Span, start: int) -> list[Span] | None:
        """What is the assistant's from `start` on. None if all of it is."""
        message = self._conversation.messages[index]
        if not ((self._silent or _RESULTS in message) and self._may_host(index)):
            return None
        real, header = self._text[slice(*turn)], start - turn[0]
        changed = self._changed.get(index)
        if changed is None:
            raise lost_turn(index)
        if changed == real or changed.endswith(real[header:]):
            return None
        bare = self._bare.get(index, "")
        if not bare or not bare.startswith(real[:header]):
            # The template needs the earlier results, or opens the turn differently without them.
            earlier = self._conversation.messages[:index]
            bare = self._turns_among(dict(enumerate([*earlier, _hostless(message)]))).get(index, "")
        before = changed.partition(SAMPLE)[0]
        head = min(shared_start(before, bare), shared_start(before, real))
        if head < header or not bare:
            raise lost_turn(index)
        rest, after = (
            bare[head:],
            real[max(head, len(real) - shared_end(changed.rpartition(SAMPLE)[2], real)) :],
        )
        tail = self._tail(rest, after)
        if tail is None:
            raise lost_turn(index)
        # The token that a call stops at when no result has come may be the one that opens the result.
        stops = [it for it in self._special if rest.rstrip().endswith(it) and real.startswith(it, head)]
        spans = [(start, turn[0] + head + max(map(len, stops), default=0))]
        return [*spans, (turn[1] - tail, turn[0] + len(real.rstrip()))] if tail else spans

    def _may_host(self, index: int) -> bool:
        has_results = _RESULTS in self._conversation.messages[index]
        return has_results or index + 1 in self._silent or index - 1 in self._silent

    def _tail(self, rest: str, after: str) -> int | None:
        """How much of `after`, which follows the guests, stands for `rest` of the turn without them."""
        if after.endswith(rest):
            return len(rest)
        # The turn ends differently, so its text is found by itself.
        words = self._without_stop(rest)
        if not words:
            return 0
        # They may spell a token at their own end.
        at = len(after) - len(words) if after.endswith(words) else self._without_stop(after).rfind(words)
        return len(after) - at if at >= 0 else None

    def _without_stop(self, text: str) -> str:
        text = text.rstrip()
        return text[: len(text) - max((len(it) for it in self._special if text.endswith(it)), default=0)]

    @functools.cached_property
    def _changed(self) -> dict[int, str]:
        messages = dict(enumerate(self._conversation.messages))
        for at, message in messages.items():
            if at in self._silent:
                has_parts = isinstance(message.get("content"), list | tuple)
                messages[at] = message | {
                    "content": [{"type": "text", "text": SAMPLE}] if has_parts else SAMPLE
                }
            elif message.get(_RESULTS):
                messages[at] = message | {_RESULTS: [{"name": SAMPLE, "response": SAMPLE}]}
        return self._turns_among(messages)

    @functools.cached_property
    def _bare(self) -> dict[int, str]:
        messages = self._conversation.messages
        first = next(at for at, it in enumerate(messages) if it.get("role") == "assistant")
        kept = {at: _hostless(it) for at, it in enumerate(messages) if at < first or at not in self._silent}
        return self._turns_among(kept)

    def _turns_among(self, messages: dict[int, Message]) -> dict[int, str]:
        indices, conversation = list(messages), self._conversation
        try:
            rendering = conversation.render_others(
                list(messages.values()), prompt=conversation.variables["add_generation_prompt"]
            )
        except EncodeError:
            return {}
        return {indices[at]: rendering.text[start:end] for at, (start, end) in rendering.turns.items()}


def _hostless(message: Message) -> Message:
    return {key: value for key, value in message.items() if key != _RESULTS}
