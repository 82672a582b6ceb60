"""Finds where a conversation's own strings, and not its template, make special tokens.

Their spellings are overwritten in a copy of the conversation, which is rendered too. The two texts then
differ exactly there, whatever the template has trimmed, quoted, repeated or dropped.

A template that cuts, changes or joins text can also make a token that no string spells. Then a copy with
every word scrambled is rendered: the tokens that remain are the template's.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engine.compile import Compiled
from ..errors import EncodeError
from .conversation import Conversation, text_of
from .messages import REASONING_FIELDS
from .rendering import ROLES, Message, Rendering, Span
from .spellings import Spellings

# Two for ASCII and two for the rest, so that a stand-in always differs and is escaped to the same length.
_STAND_INS = "xy一丁"
# Each to the next, so that strings which were equal, or were not, stay so.
_SCRAMBLE = {
    ord(character): alphabet[(at + 1) % len(alphabet)]
    for alphabet in (ascii_lowercase, ascii_uppercase, digits)
    for at, character in enumerate(alphabet)
}
# Published templates make tokens of these too.
_RARE_ROLES = frozenset({"function", "ipython", "model", "observation", "environment"})
# Stands for the key of what an assistant says.
_ANSWER = object()
_ADVICE = "for trusted data, give split_special_tokens=False"


def strings_of(conversation: Conversation) -> set[str]:
    strings: set[str] = set()
    values: list[Any] = [*conversation.attachments.values()]
    if conversation.is_simple and not any(values):
        return {it["content"] for it in conversation.messages}
    for message in conversation.messages:
        content, role = message.get("content"), message.get("role")
        if len(message) == 2 and type(content) is type(role) is str and role in ROLES:
            strings.add(content)
            continue
        for key, value in message.items():
            if key == "content" or (key == "role" and not _is_usual_role(value)):
                values.append(value)
            elif key != "role":
                values += key, value
    for value in values:
        if type(value) is str:
            strings.add(value)
        elif type(value) is dict:
            values += value
            values += value.values()
        elif isinstance(value, list | tuple):
            values += value
    return strings


def _is_usual_role(value: object) -> bool:
    return isinstance(value, str) and value in ROLES


class Guard:
    def __init__(self, compiled: Compiled, of_answers: frozenset[str]) -> None:
        """An assistant may say the tokens `of_answers`."""
        self._spellings, self._of_answers = Spellings(compiled), of_answers
        self._ids_of_answers = set(map(compiled.engine.token_to_id, of_answers))
        self._spelled: dict[str, list[tuple[int, Span]]] = {}
        self._begun: dict[str, Span] = {}
        self._suspects: set[str] = set()
        self._scramble = {ord(it): _overwrite(it, [(0, 1)]) for it in self._spellings.initials} | _SCRAMBLE

    def search(self, strings: set[str], threads: int | None) -> None:
        """Reads the strings of many conversations at once, before `literal_ranges` is asked of each."""
        try:
            found = self._spellings.tokens_in(strings, threads)
        except EncodeError:
            # Encoding the rendered text will fail too, and names the row.
            found = self._spellings.tokens_in(filter(self._is_encodable, strings))
        self._spelled, self._begun = found, self._spellings.begun_in(strings)
        self._suspects = self._spelled.keys() | self._begun.keys()

    def _is_encodable(self, string: str) -> bool:
        try:
            self._spellings.tokens_in([string])
        except EncodeError:
            return False
        return True

    def literal_ranges(
        self, conversation: Conversation, rendering: Rendering, strings: set[str]
    ) -> list[Span]:
        may_assemble = rendering.is_reshaped or self._may_complete_token(conversation, strings)
        if not conversation.is_simple:
            self._check_roles(conversation, rendering.text)
        if not may_assemble and strings.isdisjoint(self._suspects):
            return []
        text, ranges, names = rendering.text, [], conversation.template.names
        found: dict[str, list[Span]] = {}

        def overwrite(string: str, holder: object) -> str:
            tokens = self._spelled.get(string, ())
            spans = [span for id, span in tokens if holder is not _ANSWER or id not in self._ids_of_answers]
            # Templates find their way by names, such as `text` or `role`.
            if string in self._begun and not (string.isidentifier() and string.casefold() in names):
                spans.append(self._begun[string])
            if not spans:
                return string
            found[string] = spans
            return _overwrite(string, spans)

        shadow, conversation = text, _changed(conversation, overwrite)
        if found:
            rendered = text_of(conversation)
            differences = _differences(text, rendered)
            # With the same tokens in both, the template has escaped or removed them itself.
            if differences is None and self._added_tokens(text, rendered) != []:
                spelled = {
                    string[start:end].strip() for string, spans in found.items() for start, end in spans
                }
                raise EncodeError(
                    f"the chat template acts on special tokens in the messages {sorted(spelled)}, so they "
                    f"cannot be kept as text; {_ADVICE}"
                )
            if differences and rendered:
                ranges, shadow = differences, rendered
        if may_assemble:
            assembled = self._added_tokens(shadow, text_of(self._scrambled(conversation)))
            if assembled is None:
                raise EncodeError(
                    "the chat template makes special tokens out of the text of the messages, so it cannot be "
                    f"kept as text; {_ADVICE}"
                )
            ranges = merged(ranges + assembled)
        return ranges

    def _check_roles(self, conversation: Conversation, text: str) -> None:
        """A template may build a token from a role's name, as in `'<|' + role + '|>'`."""
        names, messages = conversation.template.names, conversation.messages
        roles = {it["role"] for it in messages}.difference(ROLES, _RARE_ROLES, names)
        if strange := sorted(filter(str.isidentifier, roles)):
            renamed = {role: role.translate(_SCRAMBLE) for role in strange}
            messages = [it | {"role": renamed.get(it["role"], it["role"])} for it in messages]
            if self._added_tokens(text, text_of(dataclasses.replace(conversation, messages=messages))) != []:
                raise EncodeError(
                    f"the chat template makes a special token of a role in {strange!s:.200}; {_ADVICE}"
                )

    def _may_complete_token(self, conversation: Conversation, strings: set[str]) -> bool:
        endings, beginnings = self._spellings.endings(conversation.template)
        return bool(endings) and any(
            it.startswith(endings) or it in beginnings for it in map(str.strip, strings)
        )

    def _scrambled(self, conversation: Conversation) -> Conversation:
        """The same conversation to the template, with none of its words."""
        template = conversation.template
        cues = [re.escape(cue) for cue in template.cues if cue not in self._spellings]
        # All but an assistant's have been overwritten.
        cues = [*map(re.escape, sorted(self._of_answers, key=len, reverse=True)), *cues]
        split_at_cues = re.compile(f"({'|'.join(cues) or '(?!)'})").split

        def scramble(string: str, key: object) -> str:
            if (key == "role" and string.isidentifier()) or (
                key not in ("content", _ANSWER) and string.casefold() in template.names
            ):
                return string
            pieces = split_at_cues(string)
            pieces[::2] = [piece.translate(self._scramble) for piece in pieces[::2]]
            return "".join(pieces)

        return _changed(conversation, scramble)

    def _added_tokens(self, text: str, shadow: str | None) -> list[Span] | None:
        """Where `text` has special tokens that `shadow` lacks. None if the two do not line up."""
        if shadow is None:
            return None
        found = self._spellings.tokens_in({text, shadow})
        tokens, own = found.get(text, []), found.get(shadow, [])
        if [id for id, _ in tokens] == [id for id, _ in own]:
            return []
        if len(text) == len(shadow) and set(own) <= set(tokens):
            return [span for _, span in set(tokens) - set(own)]
        return None


def own_spaces(conversation: Conversation, text: str, strings: set[str]) -> list[Span]:
    """The spaces with which the conversation's strings begin. SentencePiece tells them from a template's."""
    if not any(it.startswith(" ") for it in strings):
        return []
    changed = _changed(conversation, lambda it, _: _STAND_INS[0] + it[1:] if it.startswith(" ") else it)
    # Otherwise the template has trimmed them.
    return _differences(text, text_of(changed)) or []


def _differences(text: str, shadow: str | None) -> list[Span] | None:
    """None unless the texts differ only in stand-ins."""
    if shadow is None or len(shadow) != len(text):
        return None
    shadow_points = _code_points(shadow)
    differs = shadow_points != _code_points(text)
    if not np.isin(shadow_points[differs], _code_points(_STAND_INS + _STAND_INS.upper())).all():
        return None
    edges = np.flatnonzero(np.diff(differs, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def merged(spans: Iterable[Span]) -> list[Span]:
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start <= runs[-1][1]:
            runs[-1] = runs[-1][0], max(end, runs[-1][1])
        else:
            runs.append((start, end))
    return runs


def _changed(conversation: Conversation, change: Callable[[str, object], str]) -> Conversation:
    """`change` gets each string, and the key that holds it or `_ANSWER`."""

    def replace(value: Any, holder: object) -> Any:
        if isinstance(value, dict):
            is_said = holder is _ANSWER
            return {
                replace(key, None): replace(item, holder if is_said and key in ("text", "thinking") else key)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return type(value)(replace(item, holder) for item in value)
        is_text = isinstance(value, str) and not (holder == "role" and _is_usual_role(value))
        return change(value, holder) if is_text else value

    def in_message(message: Message) -> Message:
        said = ("content", *REASONING_FIELDS) if message["role"] == "assistant" else ()
        return {
            replace(key, None): replace(it, _ANSWER if key in said else key) for key, it in message.items()
        }

    attachments = {name: replace(value, name) for name, value in conversation.attachments.items()}
    messages = list(map(in_message, conversation.messages))
    return dataclasses.replace(conversation, messages=messages, attachments=attachments)


def _overwrite(string: str, spans: list[Span]) -> str:
    characters = list(string)
    for start, end in spans:
        for at, character in enumerate(string[start:end], start):
            # Templates trim white space, and escape the others.
            if character.isprintable() and character not in " \"'\\":
                pair = _STAND_INS[:2] if character.isascii() else _STAND_INS[2:]
                characters[at] = pair[character.lower() == pair[0]]
    return "".join(characters)


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
