"""Which operations may make new words of a conversation's text, and with them tokens that nobody spelled."""

from typing import Any

from .rendering import ROLES, Rendering

TRIMS = frozenset({"trim", "strip", "lstrip", "rstrip"})
_KEEPING_WORDS = frozenset({"join", "string", "safe", "strftime"})


def is_trim(name: str, operands: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """Whether the operation only takes white space from the ends."""
    if name not in TRIMS or keywords:
        return False
    return not operands or (isinstance(it := operands[0], str) and len(it) < 8 and it.isspace())


def note_result(rendering: Rendering, name: str, subject: object, result: object) -> None:
    if name in _KEEPING_WORDS:
        return
    if isinstance(subject, str):
        is_kept = isinstance(result, int) or subject in ROLES or result in (subject, [subject])
        rendering.is_reshaped |= not is_kept
    else:
        # Filters take other values by their text.
        rendering.is_reshaped |= isinstance(result, str)


def note_taken_apart(rendering: Rendering, value: object) -> None:
    """A template indexes, slices or joins `value`, which for a text gives its characters."""
    rendering.is_reshaped |= isinstance(value, str)
