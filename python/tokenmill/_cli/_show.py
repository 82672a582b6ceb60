"""Lays a text out for a terminal, with each token's ids below it."""

import itertools

from rich.cells import cell_len

from ..corpus._inspect.segments import Segment
from ..corpus._messages import counted, visible

# Black on pale backgrounds reads well in light and dark terminals alike.
_TOKEN_STYLES = [f"38;5;16;48;5;{colour}" for colour in (153, 193, 223, 183, 158)]
_STYLES = {"unknown": "38;5;231;48;5;160", "dropped": "9;38;5;196", "added": "38;5;16;48;5;250", "gap": "2"}
_LABEL_STYLE = "2"


def render_segments(segments: list[Segment], columns: int, has_colour: bool) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if has_colour and text else text

    token_styles = itertools.cycle(_TOKEN_STYLES)
    rows: list[tuple[list[str], list[str]]] = []
    room = 0
    for segment in segments:
        text = visible(segment.text).replace(" ", "·")
        label = "dropped" if segment.kind == "dropped" else ",".join(map(str, segment.ids))
        cell = max(cell_len(text), len(label))
        if cell > room or not rows:
            rows.append(([], []))
            room = columns
        style = _STYLES.get(segment.kind) or next(token_styles)
        rows[-1][0].append(paint(text, style) + " " * (cell - cell_len(text)))
        rows[-1][1].append(paint(label, _LABEL_STYLE) + " " * (cell - len(label)))
        room = 0 if segment.text.endswith("\n") else room - cell - 1
    paragraphs = ["\n".join(" ".join(line).rstrip() for line in row) for row in rows]
    return "\n\n".join([*paragraphs, _summary(segments)])


def _summary(segments: list[Segment]) -> str:
    def characters(*kinds: str) -> int:
        return sum(len(segment.text) for segment in segments if segment.kind in kinds)

    tokens = sum(len(segment.ids) for segment in segments)
    parts = [counted(tokens, "token"), counted(characters("token", "unknown", "dropped", "gap"), "character")]
    parts += [f"{count:,} {kind}" for kind in ("unknown", "dropped") if (count := characters(kind))]
    return ", ".join(parts)
