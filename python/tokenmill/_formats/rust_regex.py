"""Respells tiktoken's patterns, which are written for Rust's regex crates, for the engine's Oniguruma."""

import re

from ..errors import ConfigError

_ESCAPE = r"\\(?:[pPxuU]\{[^}]*\}|[pP]\w|x\w\w|u\w{4}|U\w{8}|.)"
_PART = re.compile(
    rf"(?P<repeat>(?:[*+?]|\{{\d*,?\d*\}})[+?]?)|(?P<open>\((?:\?(?:[=!>]|<[=!]|P?<\w+>|[\w-]*[:)]))?)"
    rf"|(?P<set>\[\^?\]?)|{_ESCAPE}|.",
    re.DOTALL,
)
_MEMBER = re.compile(rf"\[:|\[\^?\]?|--|~~|{_ESCAPE}|.", re.DOTALL)
_ANCHORS = {"^": r"\A", "$": r"\z"}


def respell(pattern: str) -> str:
    """Refuses what the two read differently and that has no plain equivalent."""
    parts: list[str] = []
    # Where each open group starts in `parts`.
    groups: list[int] = []
    at = 0
    while found := _PART.match(pattern, at):
        part, at = found[0], found.end()
        if found["repeat"] and parts:
            ends_branch = not groups and pattern[at : at + 1] in ("|", "")
            parts[-1] = _repeated(parts[-1], part, ends_branch)
        elif found["open"]:
            if re.search(r"\?[\w-]*[^i\W][\w-]*[:)]", part) or (part.endswith(")") and parts):
                raise _refusal(part, "only the flag i can be set, for a group or for the whole pattern")
            groups += [] if part.endswith(")") else [len(parts)]
            parts.append("(" if part.endswith(">") and part != "(?>" else part)
        elif found["set"]:
            part, at = _set(pattern, found.start())
            parts.append(part)
        elif part == ")" and groups:
            start = groups.pop()
            parts[start:] = ["".join(parts[start:]) + ")"]
        else:
            parts.append(_ANCHORS.get(part) or _escape(part))
    return "".join(parts)


def _repeated(atom: str, repeat: str, ends_branch: bool) -> str:
    is_possessive = len(repeat) > 1 and repeat.endswith("+")
    # Nothing could make it give anything back.
    if is_possessive and ends_branch:
        return atom + repeat[:-1]
    # To Oniguruma, these suffixes would repeat the repetition.
    if is_possessive and repeat.startswith("{"):
        return f"(?>{atom}{repeat[:-1]})"
    return atom + (repeat[:-1] if re.fullmatch(r"\{\d+\}\?", repeat) else repeat)


def _set(pattern: str, at: int) -> tuple[str, int]:
    members, depth = [], 0
    while found := _MEMBER.match(pattern, at):
        member, at = found[0], found.end()
        if (member == "[:" and depth) or member in ("--", "~~"):
            raise _refusal(member, "write the characters of the class out")
        members.append(_escape(member))
        depth += member.startswith("[") - (member == "]")
        if depth == 0:
            break
    return "".join(members), at


def _escape(part: str) -> str:
    if part in (r"\<", r"\>", r"\Z", r"\k"):
        raise _refusal(part, "use a look-around")
    if found := re.fullmatch(r"\\([pP])(\w)", part):
        return rf"\{found[1]}{{{found[2]}}}"
    if found := re.fullmatch(r"\\[xuU]\{?(\w+)\}?", part):
        return rf"\x{{{found[1]}}}"
    return part


def _refusal(part: str, advice: str) -> ConfigError:
    return ConfigError(f"the pattern's {part} is not supported; {advice}")
