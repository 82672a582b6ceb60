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
from .conversation import Conversation
from .rendering import ROLES, Rendering, Span
from .spellings import Spellings

# Two for ASCII and two for the rest, so that a stand-in always differs and is escaped to the same length.
_STAND_INS = "xy一丁"
# Each to the next, so that strings which were equal, or were not, stay so.
_SCRAMBLE = {
    ord(character): alphabet[(at + 1) % len(alphabet)]
    for alphabet in (ascii_lowercase, ascii_uppercase, digits)
    for at, character in enumerate(alphabet)
}
_ADVICE = "for trusted data, give split_special_tokens=False"


def strings_of(conversation: Conversation) -> set[str]:
    strings: set[str] = set()
    values: list[Any] = [*conversation.attachments.values()]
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
    def __init__(self, compiled: Compiled) -> None:
        self._spellings = Spellings(compiled)
        self._spelled: dict[str, list[Span]] = {}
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
        self._spelled = {string: [span for _, span in tokens] for string, tokens in found.items()}
        self._begun = self._spellings.begun_in(strings)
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
        if not may_assemble and strings.isdisjoint(self._suspects):
            return []
        text, ranges, names = rendering.text, [], conversation.template.names
        found = {string: self._spelled[string] for string in self._spelled.keys() & strings}
        for string in self._begun.keys() & strings:
            # Templates find their way by names, such as `text` or `role`.
            if not (string.isidentifier() and string.casefold() in names):
                found[string] = [*found.get(string, []), self._begun[string]]
        shadow = text
        if found:
            overwritten = {string: _overwrite(string, spans) for string, spans in found.items()}
            conversation = _changed(conversation, lambda string, _: overwritten.get(string, string))
            rendered = _text(conversation)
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
            assembled = self._added_tokens(shadow, _text(self._scrambled(conversation)))
            if assembled is None:
                raise EncodeError(
                    "the chat template makes special tokens out of the text of the messages, so it cannot be "
                    f"kept as text; {_ADVICE}"
                )
            ranges = _merged(ranges + assembled)
        return ranges

    def _may_complete_token(self, conversation: Conversation, strings: set[str]) -> bool:
        endings, beginnings = self._spellings.endings(conversation.template)
        return bool(endings) and any(
            it.startswith(endings) or it in beginnings for it in map(str.strip, strings)
        )

    def _scrambled(self, conversation: Conversation) -> Conversation:
        """The same conversation to the template, with none of its words."""
        template = conversation.template
        cues = [re.escape(cue) for cue in template.cues if cue not in self._spellings]
        split_at_cues = re.compile(f"({'|'.join(cues) or '(?!)'})").split

        def scramble(string: str, key: object) -> str:
            if (key == "role" and string.isidentifier()) or (
                key != "content" and string.casefold() in template.names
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


def _text(conversation: Conversation) -> str | None:
    try:
        return conversation.render().text
    except EncodeError:
        return None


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


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _changed(conversation: Conversation, change: Callable[[str, object], str]) -> Conversation:
    """`change` gets each string, and the key that holds it."""

    def replace(value: Any, holder: object) -> Any:
        if isinstance(value, dict):
            return {replace(key, None): replace(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(replace(item, holder) for item in value)
        is_text = isinstance(value, str) and not (holder == "role" and _is_usual_role(value))
        return change(value, holder) if is_text else value

    attachments = {name: replace(value, name) for name, value in conversation.attachments.items()}
    return dataclasses.replace(
        conversation, messages=replace(conversation.messages, None), attachments=attachments
    )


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
