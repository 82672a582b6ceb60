"""Writes one conversation: its text, where that is to stay text, and what of it is learned."""

import bisect
from typing import NamedTuple

from .._engine.compile import Compiled
from .conversation import Conversation
from .literal import Guard, merged, own_spaces, strings_of
from .rendering import Rendering, Span
from .traces import Traces
from .turns import Turns


class Passage(NamedTuple):
    """A text, with ranges of it in order."""

    text: str
    literal: list[Span]
    learned: list[Span]

    def between(self, start: int, end: int) -> "Passage":
        def within(spans: list[Span]) -> list[Span]:
            first = bisect.bisect_right(spans, start, key=lambda it: it[1])
            last = bisect.bisect_left(spans, end, key=lambda it: it[0])
            return [(max(a, start) - start, min(b, end) - start) for a, b in spans[first:last]]

        return Passage(self.text[start:end], within(self.literal), within(self.learned))

    def then(self, more: "Passage") -> "Passage":
        def shifted(spans: list[Span]) -> list[Span]:
            return [(start + len(self.text), end + len(self.text)) for start, end in spans]

        return Passage(
            self.text + more.text, self.literal + shifted(more.literal), self.learned + shifted(more.learned)
        )


class Writer:
    def __init__(self, compiled: Compiled, guard: Guard | None, train_on: str | None) -> None:
        self.compiled, self.guard, self.train_on = compiled, guard, train_on
        self.turns, self.traces = Turns(compiled), Traces()
        rules = compiled.config.rules
        self.has_dummy_space = bool(rules and rules.format == "SentencePiece")
        # Whether a last answer had no token to stop at, and the template has none to give it.
        self.lacks_a_stop = False

    def strings_of(self, conversation: Conversation) -> set[str]:
        return strings_of(conversation) if self.guard or self.has_dummy_space else set()

    def literal(self, conversation: Conversation, rendering: Rendering, strings: set[str]) -> list[Span]:
        """The guard has searched `strings`."""
        ranges = self.guard.literal_ranges(conversation, rendering, strings) if self.guard else []
        if self.has_dummy_space:
            return merged(ranges + own_spaces(conversation, rendering.text, strings))
        return ranges

    def write(self, conversation: Conversation, strings: set[str]) -> Passage:
        rendering = conversation.render()
        text = conversation.final_text(rendering)
        self.traces.check(conversation, rendering.text)
        literal = self.literal(conversation, rendering, strings)
        if not self.train_on:
            passage = Passage(rendering.text, literal, [])
        else:
            passage = self.labelled(
                conversation, rendering, literal, conversation.answers(self.train_on == "last")
            )
        return passage.between(0, len(text)) if conversation.is_unfinished else passage

    def labelled(
        self, conversation: Conversation, rendering: Rendering, literal: list[Span], answers: list[int]
    ) -> Passage:
        """Under `train_on="all"` turns matter only for what is not learned, and for a missing last token."""
        text, notes = rendering.text, conversation.notes
        if self.train_on != "all":
            spans, is_open = self.turns.find(conversation, rendering, literal, answers)
        else:
            unlearned = (
                self.turns.find(conversation, rendering, literal, sorted(notes.unlearned)).spans
                if notes
                else []
            )
            edges = [0, *(edge for span in unlearned for edge in span), len(text)]
            spans, last = list(zip(edges[::2], edges[1::2], strict=True)), len(conversation.messages) - 1
            is_open = answers[-1:] == [last] and self.turns.is_open(conversation, rendering, literal)
        if is_open and not conversation.variables["add_generation_prompt"]:
            if opener := self.turns.next_opener(conversation):
                text += opener
                spans[-1] = spans[-1][0], len(text)
            else:
                self.lacks_a_stop |= self.train_on != "all"
        return Passage(text, literal, spans)
