"""Keeps the ids that a model sampled, each after exactly the prompt that it answered.

The row is the first prompt, and then each sample with its bridge: what the template writes from the end of
that turn through the next generation prompt. To find those, a stand-in takes each sample's place.

A bridge is defined by rendering the conversation as far as it then went, which for every turn would be
quadratic. So all are taken from one rendering of the whole, and their ends are put right as they were for the
first bridge with the same frame. A third rendering, with numbers for contents, shows the frames.
"""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import EncodeError
from .compare import shared_start
from .conversation import Conversation, text_of
from .markers import is_named_as_a_stop
from .messages import Sample, function_of, with_function
from .rendering import Message, Rendering, Span
from .writer import Passage, Writer

_STAND_IN, _CONTENT = "x31650{}x9274", "x52093{}x6418"
# For every name and id where only the frame matters. Some templates want ids of nine letters.
_NAME = "abcdefghi"
_UNKNOWN_NAME = "x20861x7395"
_STAND_INS, _CONTENTS = (re.compile(it.format(r"(\d+)"), re.IGNORECASE) for it in (_STAND_IN, _CONTENT))


class Step(NamedTuple):
    sample: Sample
    is_learned: bool
    # It repeats an added token that ends the sample, so that it is encoded as text after that token is.
    bridge: Passage
    repeats_token: bool


class _Stop(NamedTuple):
    """The token that ends a turn of some frame."""

    token: str
    # How often it stands between the stand-in and that place. Without a token, how many characters do.
    skipped: int
    # Whether it belongs to the next turn, and so is written whatever the sample ends with.
    opens_next: bool


class _Frame(NamedTuple):
    stop: _Stop
    # What the whole conversation has at the end of the bridge, and what the prompt had there.
    later_end: str
    own_end: str


class Rollout:
    def __init__(self, writer: Writer, conversation: Conversation, strings: set[str]) -> None:
        assert conversation.notes
        self._writer, self._strings, self._samples = writer, strings, conversation.notes.samples
        self._indices, self._engine = sorted(self._samples), writer.compiled.engine
        self._added = {id: token for token, id in self._engine.added_ids() if token.strip()}
        train_on, unlearned = writer.train_on, conversation.notes.unlearned
        learned = conversation.answers(train_on == "last") if train_on else []
        self._learned = set(self._indices) - unlearned if train_on == "all" else set(learned)
        self._texts_learned = [at for at in learned if at not in self._samples]
        self._original = conversation
        messages = [
            self._stand_in(at) if at in self._samples else it for at, it in enumerate(conversation.messages)
        ]
        notes = dataclasses.replace(conversation.notes, unlearned=unlearned - self._samples.keys())
        self._whole = dataclasses.replace(conversation, messages=messages, notes=notes, is_simple=False)
        self._blanks = [_blank(self._whole, at, at in self._samples) for at in range(len(messages))]
        self._check_logprobs()

    def write(self) -> tuple[Passage, list[Step]]:
        """The first prompt, and each sample with what follows it."""
        whole, indices, last = self._whole, self._indices, len(self._whole.messages) - 1
        is_continued = whole.is_unfinished and last in self._samples
        if is_continued:
            whole = self._whole = dataclasses.replace(whole, is_unfinished=False)
        first_prompt = whole.with_messages(whole.messages[: indices[0]], prompt=True)
        if not first_prompt.messages:
            raise _refusal(0, "no message comes before it")
        first, rendering = self._passage(first_prompt)
        self._writer.traces.check(first_prompt, rendering.text)
        passage, rendering = self._passage(whole)
        self._writer.traces.check(whole, rendering.text, self._samples.keys())

        frames: dict[object, _Frame] = {}
        steps, bridges = [], [passage.between(*gap) for gap in _gaps(passage.text, indices)]
        for at, following, bridge, (key, blank) in zip(
            indices, [*indices[1:], None], bridges, self._frames(), strict=True
        ):
            frame = frames.get(key)
            if following is None:
                stop = frame.stop if frame else self._stop(whole, rendering, passage, at)
                if at == last and not whole.variables["add_generation_prompt"] and not stop.token:
                    bridge, stop = self._with_opener(bridge, stop)
            elif frame and (own := self._put_right(bridge, frame, following)):
                bridge, stop = own, frame.stop
            else:
                own, stop = self._as_it_was(at, following)
                frame = self._frame(at, following, blank, stop)
                if frame and self._put_right(bridge, frame, following) == own:
                    frames[key] = frame
                bridge = own
            steps.append(self._step(at, bridge, stop))
        if is_continued:
            steps[-1] = steps[-1]._replace(bridge=Passage("", [], []), repeats_token=False)
        return first, steps

    def _check_logprobs(self) -> None:
        lacking = [at for at in self._indices if at in self._learned and self._samples[at].logprobs is None]
        if lacking and any(it.logprobs is not None for it in self._samples.values()):
            raise EncodeError(f"message {lacking[0]}: it has token_ids but no logprobs, and another has both")

    def _stand_in(self, at: int) -> Message:
        """Some templates write a result only after a call, and name it by that."""
        habits, messages, mark = self._original.habits, self._original.messages, _STAND_IN.format(at)
        calls, result = messages[at].get("tool_calls"), next(iter(messages[at + 1 : at + 2]), {})
        if not ((calls or result.get("role") == "tool") and habits.writes_calls()):
            return habits.message("assistant", mark)
        own = habits.call(
            result.get("name") or self._tool_named(at), mark, result.get("tool_call_id") or _NAME
        )
        if result.get("role") == "tool" and "tool_call_id" not in result:
            # Some templates match the two by their ids, or by their lack of any.
            del own["tool_calls"][0]["id"]
        if isinstance(calls, list) and calls and all(isinstance(it, dict) for it in calls):
            (sample,) = own["tool_calls"]
            arguments = sample["function"]["arguments"]
            names = [
                {"name": function_of(it).get("name", _UNKNOWN_NAME), "arguments": arguments} for it in calls
            ]
            ids = [{"id": it["id"]} if "id" in it else {} for it in calls]
            own["tool_calls"] = [with_function(sample, it) | id for it, id in zip(names, ids, strict=True)]
        return own

    def _tool_named(self, at: int) -> str:
        functions = map(function_of, self._original.attachments["tools"] or ())
        names = [name for it in functions if isinstance(name := it.get("name"), str)]
        if len(names) > 1:
            text = self._engine.decode(self._samples[at].ids, False)
            names = [it for it in names if re.search(rf"(?<!\w){re.escape(it)}(?!\w)", text)]
        return names[0] if len(names) == 1 else _UNKNOWN_NAME

    def _passage(self, conversation: Conversation) -> tuple[Passage, Rendering]:
        rendering, writer = conversation.render(), self._writer
        end, literal = (
            len(conversation.final_text(rendering)),
            writer.literal(conversation, rendering, self._strings),
        )
        answers = [at for at in self._texts_learned if at < len(conversation.messages)]
        if answers or writer.train_on == "all":
            notes = conversation.notes and dataclasses.replace(
                conversation.notes,
                unlearned={at for at in conversation.notes.unlearned if at < len(conversation.messages)},
            )
            passage = writer.labelled(
                dataclasses.replace(conversation, notes=notes), rendering, literal, answers
            )
        else:
            passage = Passage(rendering.text, literal, [])
        return passage.between(0, end) if conversation.is_unfinished else passage, rendering

    def _as_it_was(self, at: int, following: int) -> tuple[Passage, _Stop]:
        """From the stand-in at `at` to the end of the prompt that the next sample answered."""
        prompt = self._whole.with_messages(self._whole.messages[:following], prompt=True)
        passage, rendering = self._passage(prompt)
        return passage.between(*_gaps(passage.text, [at])[0]), self._stop(prompt, rendering, passage, at)

    def _frame(self, at: int, following: int, blank: str, stop: _Stop) -> _Frame | None:
        """None if the template rewrote a message once it was answered, and not only the end."""
        text = text_of(self._whole.with_messages(self._blanks[:following], prompt=True)) or ""
        own = text.rpartition(_STAND_IN.format(at))[2]
        shared = shared_start(own, blank)
        return (
            None
            if _CONTENTS.search(own[shared:] + blank[shared:])
            else _Frame(stop, blank[shared:], own[shared:])
        )

    def _put_right(self, bridge: Passage, frame: _Frame, following: int) -> Passage | None:
        calls = self._whole.messages[following].get("tool_calls", ())
        names = [
            re.escape(str(it)) for call in calls for it in (call.get("id", _NAME), call["function"]["name"])
        ]
        pattern = f"(?:{'|'.join(names)})".join(map(re.escape, frame.later_end.split(_NAME)))
        start = (
            len(bridge.text)
            - len(frame.later_end)
            - frame.later_end.count(_NAME) * max(map(len, names), default=0)
        )
        found = re.compile(rf"{pattern}\Z").search(bridge.text, max(start, 0))
        return bridge.between(0, found.start()).then(Passage(frame.own_end, [], [])) if found else None

    def _stop(self, conversation: Conversation, rendering: Rendering, passage: Passage, at: int) -> _Stop:
        text, start = rendering.text, _gaps(rendering.text, [at])[0][0]
        try:
            spans = self._writer.turns.infer(conversation, rendering, passage.literal, [at]).spans
        except EncodeError:
            spans = []
        if (end := next((end for first, end in spans if first < start <= end), None)) is None:
            raise _refusal(at, "the end of its turn cannot be found")
        written = text[start:end].rstrip()
        token = max((it for it in self._added.values() if written.endswith(it)), key=len, default="")
        opens_next = start + len(written) > rendering.turns.get(at, (0, end))[1]
        return _Stop(token, written.count(token) - 1 if token else len(written), opens_next)

    def _with_opener(self, bridge: Passage, stop: _Stop) -> tuple[Passage, _Stop]:
        opener = self._writer.turns.next_opener(self._whole)
        token = max((it for it in self._added.values() if opener.endswith(it)), key=len, default="")
        return (bridge.then(Passage(opener, [], [])), _Stop(token, 0, False)) if token else (bridge, stop)

    def _frames(self) -> Iterator[tuple[object, str]]:
        """For each bridge, a key to its frame, and its text with numbers for contents."""
        whole, indices = self._whole, self._indices
        text = dataclasses.replace(whole, messages=self._blanks).render().text
        heeded, done = frozenset[str](), 0
        for at, following, (start, end) in zip(
            indices, [*indices[1:], len(whole.messages)], _gaps(text, indices), strict=True
        ):
            numbers = {int(it) for it in _CONTENTS.findall(text, start, end)}
            for between, message in enumerate(whole.messages[at + 1 : following], at + 1):
                if between not in numbers and message.get("content") and not message.get("tool_calls"):
                    raise _refusal(at, f"it writes message {between} before this one, or not at all")
            heeded, done = (
                heeded.union(*(_cues_in(whole, it) for it in whole.messages[done:following])),
                following,
            )
            yield (_CONTENTS.sub("", text[start:end]), heeded), text[start:end]

    def _step(self, at: int, bridge: Passage, stop: _Stop) -> Step:
        """`bridge` begins right after the stand-in."""
        sample, text = self._samples[at], bridge.text
        stop_start = stop.skipped
        if stop.token:
            stop_start = -1
            for _ in range(stop.skipped + 1):
                if (stop_start := text.find(stop.token, stop_start + 1)) < 0:
                    raise _refusal(at, "the end of its turn cannot be found")
        stop_end = stop_start + len(stop.token)
        is_call = bool(self._whole.messages[at].get("tool_calls"))
        last = self._added.get(int(sample.ids[-1]), "") if len(sample.ids) else ""
        if last and last in text[:stop_end]:
            start = text.rindex(last, 0, stop_end) + len(last)
        elif not stop.token and self._ends_with(sample, text[:stop_end].rpartition("\n")[2].strip()):
            start = stop_end
        elif last and self._is_an_end(last):
            start = stop_start if stop.opens_next else stop_end
        else:
            # The rest of the stand-in's call is no part of the sample's.
            start = stop_start if is_call else 0
        if _UNKNOWN_NAME in text[start:]:
            raise _refusal(
                at, "it names a result by its call; give the message its tool_calls, or the result a name"
            )
        # The end token that a sample lacks is not learned, and no more is what stands around it.
        learned = [(max(a, stop_end), b) for a, b in bridge.learned if b > stop_end]
        bridge = bridge._replace(learned=learned).between(start, len(text))
        return Step(sample, at in self._learned, Passage(last, [], []).then(bridge), bool(last))

    def _ends_with(self, sample: Sample, closer: str) -> bool:
        """For a template that ends a turn with ordinary text."""
        return bool(closer) and self._engine.decode(sample.ids, False).rstrip().endswith(closer)

    def _is_an_end(self, token: str) -> bool:
        """Whether the template ends other turns with it, as some do a call or the last answer."""
        habits, template = self._whole.habits, self._whole.template
        question, answer = habits.message("user", _CONTENT), habits.message("assistant", _STAND_IN)
        closing = habits.text(question, answer, question).partition(_STAND_IN)[2].partition(_CONTENT)[0]
        if closing.lstrip().startswith(token) or any(it.endswith(token) for it in habits.last_turns()):
            return True
        return token in template.constants and is_named_as_a_stop(token)


def _blank(conversation: Conversation, at: int, is_stand_in: bool) -> Message:
    """The message with a number for all its content but the cues, and the same name and id as any other."""

    def nameless(item: dict[str, Any]) -> dict[str, Any]:
        return item | {key: _NAME for key in ("id", "tool_call_id", "name") if key in item}

    message = nameless(conversation.messages[at])
    if isinstance(calls := message.get("tool_calls"), list):
        calls = [it for it in calls if isinstance(it, dict)]
        message["tool_calls"] = [nameless(with_function(it, nameless(function_of(it)))) for it in calls]
    if is_stand_in or not message.get("content"):
        return message
    # A template may keep only what comes before a cue, or only what follows it.
    text = " ".join([_CONTENT.format(at), *_cues_in(conversation, message), _CONTENT.format(at)])
    return message | conversation.habits.message(message["role"], text)


def _cues_in(conversation: Conversation, message: Message) -> list[str]:
    """The words in it that the template looks for."""
    content = str(message.get("content"))
    return [it for it in conversation.template.cues if it in content]


def _gaps(text: str, indices: list[int]) -> list[Span]:
    """What follows each of these stand-ins, up to the next or to the end."""
    found: dict[int, Span] = {}
    for it in _STAND_INS.finditer(text):
        found[int(it[1])] = found.get(int(it[1]), it.span())[0], it.end()
    ends = [*(found.get(at, (0, 0))[0] for at in indices[1:]), len(text)]
    for at, end in zip(indices, ends, strict=True):
        if at not in found or found[at][1] > end:
            raise _refusal(at, "it leaves turns out, or moves them")
    return [(found[at][1], end) for at, end in zip(indices, ends, strict=True)]


def _refusal(at: int, cause: str) -> EncodeError:
    return EncodeError(f"message {at}: its token_ids cannot be kept under this chat template, since {cause}")
