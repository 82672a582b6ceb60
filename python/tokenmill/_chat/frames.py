"""Asks a template what it writes around an assistant's turn, and no model has to generate.

Templates vary this from turn to turn, so the question is put with the messages that really come before. That
takes a rendering, and one for each turn would be quadratic. So an answer is kept for turns in the same kind
of place, and used again only where their text bears it out.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import EncodeError
from .compare import shared_start
from .conversation import Conversation
from .rendering import Message, Rendering, Span

SAMPLE = "TOKENMILL0SAMPLE"
_LONGEST_LEAD = 200
_NO_CUES = frozenset[str]()


class _Opening(NamedTuple):
    # What the generation prompt adds to the earlier turns.
    prompt: str
    # How much of it the turn had. Prompts often open a reasoning block that finished turns lack.
    kept: int
    # If the turn departs from the prompt in another way: what the template writes before other answers.
    headers: list[str]


@dataclass(slots=True)
class Frame:
    """What is known of one kind of place."""

    # By the text with which a turn begins.
    openings: dict[str, _Opening] = field(default_factory=dict)
    # A prompt that the words of a turn have followed at once.
    usual: str = ""
    # What follows the token that ends the turn.
    footer: str | None = None
    # What the template writes after the text of a plain answer.
    closer: str | None = None


class Frames:
    def __init__(self, special_tokens: tuple[str, ...]) -> None:
        self._special = special_tokens
        self._frames: dict[Hashable, dict[Hashable, Frame]] = {}
        self._by_roles: dict[Hashable, list[Frame]] = {}

    def of_turns(self, conversation: Conversation, indices: list[int]) -> list[Frame]:
        template = conversation.template
        if not conversation.is_simple or template.cues:
            return list(self._by_places(conversation, indices))
        # Then the roles alone decide, and most conversations of a call have those of another.
        key = template, *indices, *[it["role"] for it in conversation.messages]
        if (frames := self._by_roles.get(key)) is None:
            frames = self._by_roles[key] = list(self._by_places(conversation, indices))
        return frames

    def _by_places(self, conversation: Conversation, indices: list[int]) -> Iterator[Frame]:
        """A place is the roles and fields of the nearby messages, and the template's cues in earlier ones."""
        template, attachments = conversation.template, conversation.attachments
        setting: list[object] = [template]
        for name, value in attachments.items():
            setting += name, bool(value) if name in ("tools", "documents") else repr(value)
        shapes: list[tuple[object, ...] | None] = [None, None]
        cues, cues_before, sought = _NO_CUES, [], template.cues
        for message in conversation.messages:
            cues_before.append(cues)
            role, content = message.get("role"), message.get("content")
            shape = str(role), type(content), *message
            if sought and role != "assistant":
                text = content if type(content) is str else str(content)
                if found := [cue for cue in sought if cue in text]:
                    cues, shape = cues.union(found), (*shape, *found)
            shapes.append(shape)
        shapes.append(None)
        frames = self._frames.setdefault(tuple(setting), {})
        for at in indices:
            place = cues_before[at], *shapes[at : at + 4]
            yield frames.get(place) or frames.setdefault(place, Frame())

    def start(self, frame: Frame, conversation: Conversation, rendering: Rendering, index: int) -> int:
        """Where the generation prompt ends."""
        text, (start, end) = rendering.text, rendering.turns[index]
        if index == 0:
            # The first step of the loop may also write a default system message.
            header = _usual_header(conversation, index)
            start = max(text.find(header[: max(1, len(header.partition("\n")[0]))], start, end), start)
            return start + shared_start(header, text[start:end])
        if frame.usual and conversation.is_simple:
            words = conversation.messages[index]["content"][:16]
            if words and text.startswith(frame.usual + words, start):
                return start + len(frame.usual)
        lead = _lead(conversation.messages[index], text[start : min(end, start + _LONGEST_LEAD)])
        opening = frame.openings.get(lead)
        if opening and opening.prompt and text.startswith(opening.prompt, start):
            frame.usual = lead if lead == opening.prompt else frame.usual
            return start + len(opening.prompt)
        kept = shared_start(opening.prompt, text[start : start + len(opening.prompt)]) if opening else 0
        if not opening or kept not in (opening.kept, len(opening.prompt)):
            opening = frame.openings[lead] = _ask_opening(conversation, rendering, index)
            kept = opening.kept
        if opening.headers and not 0 < kept == len(opening.prompt):
            turn = text[start:end]
            kept = max(kept, *(shared_start(header, turn) for header in opening.headers))
        return start + kept

    def end(self, frame: Frame, conversation: Conversation, text: str, index: int, turn: Span) -> int:
        """Where the turn ends, less what the template writes there for the next one."""
        if frame.footer is None or not text.endswith(frame.footer, *turn):
            frame.footer = self._ask_footer(conversation, index)
        return turn[1] - len(frame.footer) if text.endswith(frame.footer, *turn) else turn[1]

    def closer(self, frame: Frame, conversation: Conversation, index: int) -> str:
        if frame.closer is None:
            question, answer = (_sample(conversation, index, role) for role in ("user", "assistant"))
            frame.closer = _written(conversation, [question, answer, question], 1).partition(SAMPLE)[2]
        return frame.closer

    def _ask_footer(self, conversation: Conversation, index: int) -> str:
        messages = conversation.messages
        answer = _sample(conversation, index, "assistant")
        if calls := messages[index].get("tool_calls"):
            answer["tool_calls"] = calls

        def ending(following: list[Message]) -> str:
            return _written(conversation, [*messages[:index], answer, *following], index).rpartition(SAMPLE)[
                2
            ]

        followed = ending(messages[index + 1 : index + 2])
        stop = conversation.variables.get("eos_token")
        if not (isinstance(stop, str) and stop and stop in followed):
            # The token that ends the turn when nothing follows it.
            alone = (ending([]) if index + 1 < len(messages) else followed).rstrip()
            stop = max((token for token in self._special if alone.endswith(token)), key=len, default=None)
            if not (stop and stop in followed) and not calls:
                # Or else the first that parts it from the next.
                places = [(followed.find(it), -len(it), it) for it in self._special if it in followed]
                stop = min(places)[2] if places and not alone else None
        footer = followed.rpartition(stop)[2] if stop and stop in followed else ""
        return footer if footer.strip() else ""


def _lead(message: Message, beginning: str) -> str:
    """What the template wrote before the first words of the message, if those are in `beginning`."""
    content, calls = message.get("content"), message.get("tool_calls")
    if len(message) == 2 and type(content) is str:
        return beginning[: max(beginning.find(content[:16].strip()), 0)]
    words = [content, message.get("reasoning_content")]
    if isinstance(content, list):
        words += [part.get("text") or part.get("thinking") for part in content if isinstance(part, dict)]
    if isinstance(calls, list) and calls and isinstance(calls[0], dict):
        function = calls[0].get("function", calls[0])
        words += [calls[0].get("id"), function.get("name") if isinstance(function, dict) else None]
    places = [beginning.find(it[:16].strip()) for it in words if isinstance(it, str) and it]
    return beginning[: min((at for at in places if at >= 0), default=0)]


def _ask_opening(conversation: Conversation, rendering: Rendering, index: int) -> _Opening:
    text, (start, end) = rendering.text, rendering.turns[index]
    turn, earlier = text[start:end], conversation.messages[:index]
    try:
        prompted = conversation.render_others(earlier, prompt=True)
    except EncodeError:
        return _Opening("", 0, [_usual_header(conversation, index)])

    def unprompted() -> str:
        return _attempt(lambda: conversation.render_others(earlier).text)

    if prompted.text.startswith(text[:start]):
        prompt = prompted.text[start:]
    else:
        # The template rewrites earlier turns. The prompt follows its loop, or is written in the last step.
        starts = [max((end for _, end in prompted.turns.values()), default=len(prompted.text))]
        starts.append(shared_start(prompted.text, unprompted()))
        prompt = max((prompted.text[at:] for at in starts), key=lambda it: shared_start(it, turn))
    kept = shared_start(prompt, turn)
    dropped = prompt[kept:].strip()
    if (kept and (not dropped or dropped[0] in "<[")) or (not prompt and prompted.text != unprompted()):
        return _Opening(prompt, kept, [])
    answer = _sample(conversation, index, "assistant")
    before, found, _ = _written(conversation, [*earlier, answer], index).partition(SAMPLE)
    # White space alone is no header, and models do generate it.
    headers = [before if found and before.strip() else ""]
    return _Opening(prompt, kept, [*headers, _usual_header(conversation, index)] if prompt else headers)


def _usual_header(conversation: Conversation, index: int) -> str:
    """What opens the answer to a first question, for a turn that no prompt of its own leads to."""
    question, answer = (_sample(conversation, index, role) for role in ("user", "assistant"))
    before = _written(conversation, [question, answer, question], 1).partition(SAMPLE)[0]
    prompted, unprompted = (
        _attempt(lambda it=it: conversation.render_others([question], prompt=it).text)  # type: ignore[misc]
        for it in (True, False)
    )
    prompt = prompted[shared_start(prompted, unprompted) :]
    return prompt if shared_start(prompt, before) else before


def _sample(conversation: Conversation, index: int, role: str) -> Message:
    has_parts = isinstance(conversation.messages[index].get("content"), list | tuple)
    return {"role": role, "content": [{"type": "text", "text": SAMPLE}] if has_parts else SAMPLE}


def _written(conversation: Conversation, messages: list[Message], index: int) -> str:
    """The text of one message's turn among others."""

    def turn() -> str:
        # Turns are told apart by identity.
        rendering = conversation.render_others(list(map(dict, messages)))
        return rendering.text[slice(*rendering.turns.get(index, (0, 0)))]

    return _attempt(turn)


def _attempt(render: Callable[[], str]) -> str:
    """A template may refuse what it is asked, though it took the real conversation."""
    try:
        return render()
    except EncodeError:
        return ""
