"""What a template reports while it runs: its text, and which part of it each message produced."""

import itertools
from collections import defaultdict
from contextvars import ContextVar
from typing import Any

from .allowance import Allowance

Message = dict[str, Any]
Span = tuple[int, int]

# Templates build their own tokens from these.
ROLES = frozenset({"system", "developer", "user", "assistant", "tool"})
# Noncharacters, which stand at the edges of `generation` blocks in a rendering that shows them.
BLOCK_START, BLOCK_END = "\ufdd0", "\ufdd1"


class Rendering(Allowance):
    def __init__(self, messages: list[Message], variables: dict[str, Any], shows_blocks: bool) -> None:
        super().__init__(messages, variables)
        self.messages = messages
        self.text = ""
        self.parts: list[str] = []
        # Whether a text was cut up or changed, beyond losing the white space at its ends.
        self.is_reshaped = False
        # Whether a `generation` block went to a macro or a variable, so that its place is not known.
        self.has_hidden_blocks = False
        self._shows_blocks = shows_blocks
        self._edges: list[tuple[str, int]] = []
        # Each step of a loop over messages that wrote something: the message, and a range of `parts`.
        self._steps: list[tuple[Message, int, int]] = []
        self._loop: int | None = None
        self._message: Message = {}
        self._start = 0
        self._turns: dict[int, Span] | None = None

    def enter(self, loop: int, item: object) -> None:
        """A loop goes on to `item`, or has ended. Loops within a message's turn do not count."""
        if self._loop is not None:
            if loop != self._loop:
                return
            if len(self.parts) > self._start:
                self._steps.append((self._message, self._start, len(self.parts)))
            self._loop = None
        if type(item) is dict and "role" in item:
            self._loop, self._message, self._start = loop, item, len(self.parts)

    def edge(self, edge: str, is_hidden: bool) -> str:
        self.has_hidden_blocks |= is_hidden
        self._edges.append((edge, len(self.parts)))
        return edge if self._shows_blocks else ""

    def _positions(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.parts))]

    def edges(self) -> list[tuple[str, int]]:
        if not self._edges:
            return []
        positions = self._positions()
        return [(edge, positions[part]) for edge, part in self._edges]

    @property
    def turns(self) -> dict[int, Span]:
        """By the index of a message, what a loop wrote during its step. A silent message has no entry."""
        # Before Python 3.12, `cached_property` takes a lock.
        if self._turns is None:
            self._turns = self._find_turns()
        return self._turns

    def _find_turns(self) -> dict[int, Span]:
        indices = {id(message): index for index, message in enumerate(self.messages)}
        positions, text = self._positions(), self.text
        turns: dict[int, Span] = {}
        rebuilt = defaultdict(list)
        for message, first, last in self._steps:
            start, end = positions[first], positions[last]
            if start == end or (text[start].isspace() and text[start:end].isspace()):
                continue
            index = indices.get(id(message))
            if index is None:
                rebuilt[str(message["role"])].append((start, end))
            elif index not in turns or end - start > turns[index][1] - turns[index][0]:
                turns[index] = start, end
        # A template may loop over its own copies of the messages. They count if none was merged or dropped.
        for role, spans in rebuilt.items():
            silent = [at for at, it in enumerate(self.messages) if it.get("role") == role and at not in turns]
            if len(silent) == len(spans):
                turns.update(zip(silent, spans, strict=True))
        return turns


current: ContextVar[Rendering] = ContextVar("rendering")
