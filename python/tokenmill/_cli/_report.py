"""The results of `count` and `inspect` as tables."""

from ..corpus._inspect.report import Report
from ..corpus._inspect.sections import sections
from ..corpus._messages import visible
from ..corpus._streams import Count
from ._terminal import table

_LABEL_WIDTH = 16


def render_report(report: Report, name: str, columns: int) -> str:
    lines = [visible(name)]
    for title, section in sections(report).items():
        rows = [("", label.ljust(_LABEL_WIDTH), value) for label, value in section]
        lines += ["", title, table(rows, width=max(columns, 60))]
    return "\n".join(lines)


def render_counts(counts: list[Count]) -> str:
    rows = [(it.documents, it.bytes, it.tokens, it.file) for it in counts]
    if len(rows) > 1:
        documents, size, tokens, _ = zip(*rows, strict=True)
        rows.append((sum(documents), sum(size), sum(tokens), "total"))
    return table([("documents", "bytes", "tokens", "file"), *rows], numbers=3)
