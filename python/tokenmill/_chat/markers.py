"""The added tokens that a template writes. Those that are not special need a guard just as well."""

import re
import weakref
from typing import NamedTuple

from msgspec.structs import replace

from .._core import Engine
from .._engine.compile import Compiled
from .habits import TEXT, Habits
from .template import Template


class Markers(NamedTuple):
    # A tokenizer in which all of them are special, unless the given one is.
    guarded: Compiled | None
    # Those that an assistant may say, such as `<think>`, since they open and end no turn.
    of_answers: frozenset[str]


_KNOWN = weakref.WeakKeyDictionary[Engine, dict[object, Markers]]()
_MOST_KNOWN = 4
_STOP_NAME = re.compile(r"eo[mst](id)?|endof(text|turn|message|sentence)")


def is_named_as_a_stop(token: str) -> bool:
    """For one that a template writes only under some setting, as Llama 3.1 does `<|eom_id|>`."""
    return bool(_STOP_NAME.fullmatch(re.sub("[^a-z]", "", token.casefold())))


def find_markers(compiled: Compiled, templates: dict[Template, Habits], roles: dict[str, str]) -> Markers:
    """`roles` are the special tokens that templates get as variables."""
    known, key = _KNOWN.setdefault(compiled.engine, {}), (*templates, *roles.items())
    if (markers := known.get(key)) is None:
        if len(known) >= _MOST_KNOWN:
            known.clear()
        markers = known[key] = _find(compiled, templates, roles)
    return markers


def _find(compiled: Compiled, templates: dict[Template, Habits], roles: dict[str, str]) -> Markers:
    tokens = [it for it in compiled.config.added_tokens if it.content.strip()]
    source = "\0".join([*(text for it in templates for text in it.constants), *roles.values()])
    frames, with_call, with_result = (
        "\0".join(texts) for texts in zip(*map(_frames, templates.values()), strict=True)
    )
    # A template's constants are also its keys and its prose, so a mere word must show in a frame.
    written = {
        it.content
        for it in tokens
        if it.content in frames + with_result or (it.content in source and not it.content.isalnum())
    }
    for_turns = {it for it in written if it in frames or (it in with_result and it not in with_call)}
    endings = [text for it in templates.values() for text in it.last_turns()]
    # Under a template with no end token, a call ends with its own closing tag.
    for_turns |= {it for it in written if any(end.endswith(it) for end in endings) and "/" not in it}
    for_turns |= set(filter(is_named_as_a_stop, written))
    for_reasoning = {it for it in written if "think" in it.casefold()}
    ordinary = written - {it.content for it in tokens if it.special}
    guarded = None
    if ordinary:
        added = [
            replace(it, special=it.special or it.content in ordinary) for it in compiled.config.added_tokens
        ]
        guarded = compiled.changed(added_tokens=added)
    return Markers(guarded, frozenset(for_reasoning | (ordinary - for_turns - set(roles.values()))))


def _frames(habits: Habits) -> tuple[str, str, str]:
    """What it writes around plain messages, around a call, and around a call with its result."""
    system, question, answer = (habits.message(role) for role in ("system", "user", "assistant"))
    plain = [habits.text(*it, question, answer, question, prompt=True) for it in ([], [system])]
    texts = (
        "\0".join(plain),
        habits.text(question, habits.call()),
        habits.text(question, habits.call(), habits.result()),
    )
    return texts[0].replace(TEXT, "\0"), texts[1], texts[2]
