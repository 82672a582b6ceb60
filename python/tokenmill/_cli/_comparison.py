"""The result of `compare` as tables."""

from ..corpus._inspect.comparison import Comparison
from ..corpus._inspect.comparison_page import HEADINGS, differences_in, extent_of, figures_of
from ..corpus._messages import visible
from ._terminal import table


def render_comparison(result: Comparison, columns: int) -> str:
    rows = [(*HEADINGS, "tokenizer"), *((*figures_of(it), it.name) for it in result.tokenizers)]
    lines = [extent_of(result), "", table(rows, numbers=len(HEADINGS))]
    for title, section in differences_in(result):
        lines += ["", visible(title)]
        if section:
            lines.append(
                table([("", _short(label), value) for label, value in section], width=max(columns, 60))
            )
    return "\n".join(lines)


def _short(name: str) -> str:
    return name if len(name) <= 30 else "…" + name[-29:]
