"""Finds the characters that the assistant would have generated.

A turn runs from the end of the generation prompt through the token that ends it. Comparing the renderings
of ever longer prefixes would take quadratic time, and fails where a template rewrites earlier turns. So the
template's loop over the messages is traced, and what is not the assistant's is taken out of each step: the
frame around it, and the text of other messages. Prefixes are used only where there is no such loop.
"""

import bisect
import re
from typing import NamedTuple

from .._engine.compile import Compiled
from ..errors import EncodeError
from .compare import shared_start
from .conversation import Conversation
from .frames import Frame, Frames
from .guests import Guests, lost_turn, may_have_guests
from .habits import TEXT
from .rendering import BLOCK_END, BLOCK_START, Rendering, Span


class Learned(NamedTuple):
    spans: list[Span]
    # Whether the conversation ends in a turn with no token to stop at.
    is_open: bool = False


class Turns:
    def __init__(self, compiled: Compiled) -> None:
        tokens = [token for token in compiled.config.added_tokens if token.content.strip()]
        self._added = tuple(token.content for token in tokens)
        self._special = tuple(token.content for token in tokens if token.special)
        self._frames = Frames(self._special)

    def find(
        self, conversation: Conversation, rendering: Rendering, literal: list[Span], indices: list[int]
    ) -> Learned:
        """The turns of the messages at `indices`. `literal` is where they spell tokens, which end none."""
        if blocks := _blocks(conversation, rendering):
            return Learned(_blocks_of(conversation, rendering, blocks, indices))
        return self.infer(conversation, rendering, literal, indices)

    def is_open(self, conversation: Conversation, rendering: Rendering, literal: list[Span]) -> bool:
        """Whether the last message, an answer, is known to have no token to stop at."""
        try:
            return self.find(conversation, rendering, literal, [len(conversation.messages) - 1]).is_open
        except EncodeError:
            return False

    def next_opener(self, conversation: Conversation) -> str:
        """For a last turn with no end of its own: what the template would write, through the first token."""
        habits, messages = conversation.habits, conversation.messages
        following = habits.result() if messages[-1].get("tool_calls") else habits.message("user")
        try:
            rendering = conversation.render_others([*messages, following])
        except EncodeError:
            return ""
        start = rendering.turns.get(len(messages) - 1, (0, len(rendering.text)))[1]
        between = rendering.text[start:].partition(TEXT)[0]
        places = [(between.find(it), -len(it), it) for it in self._added if it in between]
        return between[: min(places)[0] + len(min(places)[2])] if places else ""

    def infer(
        self, conversation: Conversation, rendering: Rendering, literal: list[Span], indices: list[int]
    ) -> Learned:
        """As `find`, with no regard to `generation` tags."""
        text, turns, spans, is_open = rendering.text, rendering.turns, [], False
        eos = conversation.variables.get("eos_token")
        guests = (
            Guests(conversation, rendering, self._special) if may_have_guests(conversation, turns) else None
        )
        for index, frame in zip(indices, self._frames.of_turns(conversation, indices), strict=True):
            if turn := turns.get(index):
                start, end = self._frames.start(frame, conversation, rendering, index), turn[1]
                if guests and (parts := guests.own_parts(index, turn, start)) is not None:
                    spans += parts
                    continue
            else:
                start, end = _by_prefixes(conversation, text, index)
            written = text[start:end].rstrip()
            if isinstance(eos, str) and eos and written.endswith(eos) and not literal:
                stop: int | None = start + len(written)
            else:
                if turn:
                    end = self._frames.end(frame, conversation, text, index, (start, end))
                stop = self._stop(frame, conversation, rendering, index, (start, end))
            spans.append((start, stop or end))
            is_open = stop is None and index + 1 == len(conversation.messages)
        return Learned(spans, is_open and not conversation.is_unfinished)

    def _stop(
        self, frame: Frame, conversation: Conversation, rendering: Rendering, index: int, turn: Span
    ) -> int | None:
        """The end of the token at which the model would stop, if there is one."""
        text, (start, end) = rendering.text, turn
        written = text[start:end].rstrip()
        eos = conversation.variables.get("eos_token")
        stops = (*self._special, eos) if isinstance(eos, str) and eos else self._special
        # A last token that belongs to a tool call, or that the message spells, does not end the turn.
        is_closed = index not in rendering.turns or self._frames.closer(frame, conversation, index).strip()
        if is_closed and written.endswith(stops):
            return start + len(written)
        # With no token of its own, a turn is ended by the one that opens the next.
        at = end + len(gap := text[end : end + 8]) - len(gap.lstrip())
        if following := [len(token) for token in stops if text.startswith(token, at)]:
            return at + max(following)
        content = conversation.messages[index].get("content")
        is_spelled = isinstance(content, str) and content.rstrip().endswith(stops)
        if written.endswith(self._added) if is_closed else (written.endswith(stops) and not is_spelled):
            return start + len(written)
        return None


def _blocks(conversation: Conversation, rendering: Rendering) -> list[Span]:
    """Where the `generation` blocks are."""
    if not (edges := rendering.edges()):
        return []
    if rendering.has_hidden_blocks:
        shown = conversation.render(shows_blocks=True).text
        found = re.finditer(f"[{BLOCK_START}{BLOCK_END}]", shown)
        edges = [(edge[0], edge.start() - count) for count, edge in enumerate(found)]
        if shown.replace(BLOCK_START, "").replace(BLOCK_END, "") != rendering.text:
            raise EncodeError("the chat template changes the text of a generation block")
    blocks, starts = [], []
    for edge, at in edges:
        if edge == BLOCK_START:
            starts.append(at)
        elif starts:
            blocks.append((starts.pop(), at))
    if 2 * len(blocks) != len(edges):
        raise EncodeError("the chat template leaves a generation block before its end")
    return blocks


def _blocks_of(
    conversation: Conversation, rendering: Rendering, blocks: list[Span], indices: list[int]
) -> list[Span]:
    """The blocks of the answers at `indices`."""
    answers = [at for at, it in enumerate(conversation.messages) if it["role"] == "assistant"]
    if indices == answers or not indices:
        return blocks if indices else []
    turns, wanted = rendering.turns, set(indices)
    if len(blocks) == len(answers) and not turns.keys() >= set(answers):
        return [block for at, block in zip(answers, blocks, strict=True) if at in wanted]
    starts = [
        turns[at][0] if at in turns else _by_prefixes(conversation, rendering.text, at)[0] for at in answers
    ]
    return [it for it in blocks if answers[max(bisect.bisect_left(starts, it[1]) - 1, 0)] in wanted]


def _by_prefixes(conversation: Conversation, text: str, index: int) -> Span:
    messages = conversation.messages
    try:
        prompt = conversation.render_others(messages[:index], prompt=True).text
        answered = conversation.render_others(messages[: index + 1]).text
    except EncodeError:
        raise lost_turn(index) from None
    start, end = shared_start(prompt, text), shared_start(answered, text)
    content = messages[index].get("content")
    if (
        start < len(prompt)
        or start >= end
        or (isinstance(content, str) and content.strip() not in text[start:end])
    ):
        raise lost_turn(index)
    return start, end
