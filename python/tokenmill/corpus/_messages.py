"""How users' text and counts appear in messages."""

import logging

log = logging.getLogger("tokenmill")

_ITEMS_SHOWN = 12


def visible(text: str, keep: str = "") -> str:
    """Spells out each character that a terminal or a browser would obey or hide, but for those to `keep`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def storable(text: str) -> str:
    """Spells out lone surrogates, such as a file name has for bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: list[str]) -> str:
    """The first items of a list, quoted."""
    shown = ", ".join(repr(item if len(item) <= 60 else item[:60] + "…") for item in items[:_ITEMS_SHOWN])
    return shown + (f" and {len(items) - _ITEMS_SHOWN:,} more" if len(items) > _ITEMS_SHOWN else "")
