"""Finds where a conversation's own strings, and not its template, spell special tokens.

Those spellings are overwritten in a copy of the conversation, which is rendered too. The two texts then
differ exactly there, whatever the template has trimmed, quoted, repeated or dropped.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engine.compile import Compiled
from .._engine.options import ragged
from ..errors import EncodeError
from .conversation import Conversation
from .template import Span

# Templates build their own tokens from these.
_ROLES = frozenset({"system", "developer", "user", "assistant", "tool"})
# Two for ASCII and two for the rest, so that a stand-in always differs and is escaped to the same length.
_STAND_INS = "xy一丁"


class Spellings:
    def __init__(self, compiled: Compiled) -> None:
        self._engine = compiled.engine
        tokens = {token.content for token in compiled.config.added_tokens if token.special}
        self._ids = [id for token, id in self._engine.added_ids() if token in tokens]
        self._beginnings = {token[:end] for token in tokens for end in range(1, len(token))}
        self._longest = max(map(len, self._beginnings), default=0)
        self._initials = {beginning[0] for beginning in self._beginnings}

    def literal_ranges(self, conversation: Conversation, text: str) -> list[Span]:
        data = [conversation.messages, conversation.attachments]
        found: dict[str, list[Span]] = {}
        strings = dict.fromkeys(_strings(data, is_name=False))
        for string, span in self._spelled(list({string for string, _ in strings} - _ROLES)):
            found.setdefault(string, []).append(span)
        for string, is_name in strings:
            if not is_name and (begun := self._begun(string)):
                found.setdefault(string, []).append(begun)
        if not found:
            return []
        overwritten = {string: _overwrite(string, spans) for string, spans in found.items()}
        messages, attachments = _replace(data, lambda string: overwritten.get(string, string))
        try:
            shadow = (
                dataclasses.replace(conversation, messages=messages, attachments=attachments).render().text
            )
        except EncodeError:
            shadow = ""
        if len(shadow) == len(text):
            shadow_points = _code_points(shadow)
            differs = shadow_points != _code_points(text)
            if np.isin(shadow_points[differs], _code_points(_STAND_INS)).all():
                edges = np.flatnonzero(np.diff(differs, prepend=False, append=False)).tolist()
                return list(zip(edges[::2], edges[1::2], strict=True))
        if shadow and self._tokens_in(shadow) == self._tokens_in(text):
            # The template has escaped or removed them itself.
            return []
        spelled = sorted(
            {string[start:end].strip() for string, spans in found.items() for start, end in spans}
        )
        raise EncodeError(
            f"the chat template acts on special tokens in the messages {spelled}, so they cannot "
            "be kept as text; for trusted data, give split_special_tokens=False"
        )

    def _tokens_in(self, text: str) -> list[str]:
        return [text[start:end].strip() for _, (start, end) in self._spelled([text])]

    def _spelled(self, strings: list[str]) -> Iterator[tuple[str, Span]]:
        """The engine does the search, since a token may match in normalized text or come from the model."""
        out: dict[str, Any] = {}
        for offsets in (False, True):
            self._engine.encode(out, strings, None, ragged(False, False, "default", offsets=offsets), 1, 0)
            if not len(tokens := np.flatnonzero(np.isin(out["input_ids"], self._ids))):
                return
        unknown = self._engine.unk_id()
        rows = np.searchsorted(out["row_splits"], tokens, side="right") - 1
        ids, spans = out["input_ids"][tokens].tolist(), out["offset_mapping"][tokens].tolist()
        for row, id, (start, end) in zip(rows.tolist(), ids, spans, strict=True):
            # The unknown token mostly stands for text that does not spell it.
            if id != unknown or strings[row][start:end].strip() == self._engine.id_to_token(id):
                yield strings[row], (start, end)

    def _begun(self, string: str) -> Span | None:
        """The start of a special token at the end of a string, which the next string could complete."""
        end = len(string.rstrip())
        for start in range(max(end - self._longest, 0), end):
            if string[start] in self._initials and string[start:end] in self._beginnings:
                return start, end
        return None


def _strings(value: Any, is_name: bool) -> Iterator[tuple[str, bool]]:
    """Every string, and whether it is a name by which templates find their way."""
    if isinstance(value, str):
        yield value, is_name
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings(key, is_name=True)
            yield from _strings(item, is_name=key in ("role", "type"))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item, is_name)


def _replace(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_replace(key, change): _replace(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_replace(item, change) for item in value)
    return change(value) if isinstance(value, str) else value


def _overwrite(string: str, spans: list[Span]) -> str:
    characters = list(string)
    for start, end in spans:
        for at, character in enumerate(string[start:end], start):
            # Templates trim white space, and escape the others.
            if character.isprintable() and character not in " \"'\\":
                pair = _STAND_INS[:2] if character.isascii() else _STAND_INS[2:]
                characters[at] = pair[character == pair[0]]
    return "".join(characters)


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
