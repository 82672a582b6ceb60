"""Finds the characters that the assistant would have generated.

A turn runs from the end of the generation prompt through the token that ends it. Comparing the renderings
of ever longer prefixes would take quadratic time, and fails where a template rewrites earlier turns. So the
template's loop over the messages is traced, and prefixes are used only where that gives no answer.
"""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

from .._engine.compile import Compiled
from ..errors import EncodeError
from .conversation import Conversation
from .template import Rendering, Span

_SAMPLE = "TOKENMILL0SAMPLE"


class _Frame(NamedTuple):
    """What a template writes around an assistant's answer and no model has to generate."""

    # The longest first.
    headers: list[str]
    footer: str


class Turns:
    def __init__(self, compiled: Compiled) -> None:
        tokens = [token for token in compiled.config.added_tokens if token.content.strip()]
        self._added = tuple(token.content for token in tokens)
        self._special = tuple(token.content for token in tokens if token.special)
        self._frames: dict[object, _Frame | None] = {}

    def spans(self, conversation: Conversation, rendering: Rendering, only_last: bool) -> list[Span]:
        indices = [at for at, it in enumerate(conversation.messages) if it.get("role") == "assistant"]
        if rendering.blocks:
            spans = list(_marked(rendering))
            if only_last:
                last = rendering.turns.get(indices[-1]) if indices else None
                return [span for span in spans if span[0] >= last[0]] if last else spans[-1:]
            return spans
        return [self._span(conversation, rendering, at) for at in (indices[-1:] if only_last else indices)]

    def _span(self, conversation: Conversation, rendering: Rendering, index: int) -> Span:
        text, turn = rendering.text, rendering.turns.get(index)
        if turn and (frame := self._frame(conversation, index)):
            start, end = _after_header(text, turn, frame.headers, is_first=index == 0), turn[1]
            if _holds_tool_result(conversation, rendering, index):
                answered = conversation.render_others(conversation.messages[: index + 1]).text
                if (end := min(end, _shared_length(answered, text))) <= start:
                    raise _lost(index)
            elif text.endswith(frame.footer, start, end):
                end -= len(frame.footer)
        else:
            start, end = _by_prefixes(conversation, text, index)
        return start, self._through_last_token(text, start, end)

    def _frame(self, conversation: Conversation, index: int) -> _Frame | None:
        has_parts = isinstance(conversation.messages[index].get("content"), list | tuple)
        key = conversation.template, has_parts, conversation.attachments["tools"] is None
        if key not in self._frames:
            self._frames[key] = _learn_frame(conversation, has_parts)
        return self._frames[key]

    def _through_last_token(self, text: str, start: int, end: int) -> int:
        turn = text[start:end].rstrip()
        if turn.endswith(self._special):
            return start + len(turn)
        # With no token of its own, a turn is ended by the one that opens the next.
        following = [len(token) for token in self._special if text.startswith(token, end)]
        if following:
            return end + max(following)
        return start + len(turn) if turn.endswith(self._added) else end


def _marked(rendering: Rendering) -> Iterator[Span]:
    end = 0
    for written, block in rendering.blocks:
        # Inside a macro, the text before a block is not out yet.
        if (start := rendering.text.find(block, max(written, end))) < 0:
            raise EncodeError("the chat template changes the text of a generation block")
        end = start + len(block)
        yield start, end


def _learn_frame(conversation: Conversation, has_parts: bool) -> _Frame | None:
    content = [{"type": "text", "text": _SAMPLE}] if has_parts else _SAMPLE
    messages = [{"role": role, "content": content} for role in ("user", "assistant") * 2]
    try:
        sample, prompt = (
            conversation.render_others(messages),
            conversation.render_others(messages[:1], prompt=True).text,
        )
    except EncodeError:
        return None
    start, end = sample.turns.get(1, (0, 0))
    before, found, after = sample.text[start:end].partition(_SAMPLE)
    if not found or _SAMPLE in after:
        return None
    # What the prompt has after the user's words, less what the user's own turn has there.
    closing = sample.text[:start].rpartition(_SAMPLE)[2]
    ending = prompt.rpartition(_SAMPLE)[2]
    header = ending[_shared_length(ending, closing) :]
    # A prompt may go on to open a reasoning block, which earlier turns lack.
    headers = [header, header[: _shared_length(header, before)]] if header else [before]
    eos = conversation.variables.get("eos_token")
    return _Frame(headers, after.partition(eos)[2] if eos else "")


def _after_header(text: str, turn: Span, headers: list[str], is_first: bool) -> int:
    start, end = turn
    for header in filter(None, headers):
        at = text.find(header, start, end)
        # The first turn of the loop may also hold a default system message.
        if at >= 0 and (is_first or not text[start:at].strip()):
            return at + len(header)
    return start


def _by_prefixes(conversation: Conversation, text: str, index: int) -> Span:
    messages = conversation.messages
    prompt = conversation.render_others(messages[:index], prompt=True).text
    answered = conversation.render_others(messages[: index + 1]).text
    start, end = _shared_length(prompt, text), _shared_length(answered, text)
    content = messages[index].get("content")
    if (
        start < len(prompt)
        or start >= end
        or (isinstance(content, str) and content.strip() not in text[start:end])
    ):
        raise _lost(index)
    return start, end


def _holds_tool_result(conversation: Conversation, rendering: Rendering, index: int) -> bool:
    """Whether the template may have written the next message during this one's turn."""
    following = conversation.messages[index + 1 : index + 2]
    if not following or following[0].get("role") != "tool" or index + 1 in rendering.turns:
        return False
    content = following[0].get("content")
    return not isinstance(content, str) or rendering.text.find(content.strip(), *rendering.turns[index]) >= 0


def _lost(index: int) -> EncodeError:
    return EncodeError(
        f"message {index}: cannot tell where the chat template writes it; mark the assistant's text "
        "with {% generation %} and {% endgeneration %}"
    )


def _shared_length(first: str, second: str) -> int:
    lengths = range(1, len(first) + 1)
    return bisect.bisect_left(lengths, True, key=lambda length: not second.startswith(first[:length]))
