"""The report of `inspect` as one page, with no script and nothing to fetch."""

import html
import itertools
from collections.abc import Iterable, Sequence

from ..._files import check_output
from .._messages import visible
from .._read.inputs import StrPath
from .fit import Fit
from .report import Report
from .sections import Section, sections
from .segments import Segment

_START = '<!doctype html>\n<html lang="en">\n<head>'
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; border-bottom: 1px solid #8886; }
table { border-collapse: collapse; width: 100%; table-layout: fixed; }
th { width: min(10rem, 35vw); text-align: left; font-weight: 600; }
th, td { padding: .15rem .75rem .15rem 0; vertical-align: top; overflow-wrap: anywhere; }
.bar { display: inline-block; height: .9em; margin-right: .4em; background: #4c8fd6; }
.over { background: #dd8a2e; }
.figures { overflow-x: auto; } .figures table { table-layout: auto; } .figures th { min-width: 10rem; }
.figures td { text-align: right; white-space: nowrap; }
svg { max-width: 40rem; font-size: 13px; text-anchor: middle; fill: currentColor; }
line { stroke: #8886; } circle { fill: #4c8fd6; }
.sample { font: 14px/1.7 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere;
  padding: .75rem; border: 1px solid #8886; border-radius: 6px; }
.t0, .t1, .t2, .t3, .t4, .added { color: #000; }
.t0 { background: #afd7ff; } .t1 { background: #d7ffaf; } .t2 { background: #ffd7af; }
.t3 { background: #d7afff; } .t4 { background: #afffd7; } .added { background: #c6c6c6; }
.unknown { background: #d70000; color: #fff; }
.dropped { color: #e5383b; text-decoration: line-through; }
"""


def escape(text: str, keep: str = "") -> str:
    return html.escape(visible(text, keep))


def render_page(report: Report, name: str) -> str:
    body = [f"<h1>{escape(name)}</h1>"]
    for title, section in sections(report).items():
        body += [f"<h2>{title}</h2>", section_table(section)]
        if title == "Corpus" and report.corpus and report.corpus.documents:
            body += [_histogram(report.corpus), _samples(report.corpus)]
    return page(f"tokenmill inspect: {name}", body)


def check_page(path: StrPath | None, inputs: Iterable[str]) -> None:
    """A page may replace only an earlier one."""

    def is_page(path: str) -> bool:
        with open(path, "rb") as file:
            return (head := file.read(1024)).startswith(_START.encode()) and b"<title>tokenmill " in head

    if path is not None:
        check_output(path, "page of tokenmill's", is_page, inputs)


def page(title: str, body: list[str]) -> str:
    head = [
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(title)}</title>",
        f"<style>{_STYLE}</style>",
    ]
    lines = [
        _START,
        *head,
        "</head>\n<body>",
        *body,
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)


def section_table(section: Section) -> str:
    rows = (f"<tr><th>{escape(label)}</th><td>{escape(value)}</td></tr>" for label, value in section)
    return "\n".join(["<table>", *rows, "</table>"])


def bars(rows: Sequence[tuple[str, float, str, bool]]) -> str:
    """Each row has a label, a value, the value's spelling, and whether its bar is orange."""
    tallest, lines = max(value for _, value, _, _ in rows) or 1, []
    for label, value, spelling, is_over in rows:
        style = "bar over" if is_over else "bar"
        bar = f'<span class="{style}" style="width: {75 * value / tallest:.1f}%"></span>'
        lines.append(f"<tr><th>{escape(label)}</th><td>{bar}{spelling}</td></tr>")
    return "\n".join(["<table>", *lines, "</table>"])


def _histogram(fit: Fit) -> str:
    rows = [
        (f"{bin.least:,} to {bin.most:,}", bin.documents, f"{bin.documents:,}", bin.least > fit.max_length)
        for bin in fit.histogram
    ]
    legend = f"<p>Documents by their number of tokens. Orange bars are wholly over {fit.max_length:,}.</p>"
    return "\n".join(["<h2>Lengths</h2>", legend, bars(rows)])


def _samples(fit: Fit) -> str:
    legend = (
        '<p>Point at a token for its id. Text may be <span class="unknown">unknown</span>, '
        '<span class="dropped">dropped</span> or <span class="added">added by the template</span>.</p>'
    )
    return "\n".join(["<h2>Samples</h2>", legend, *map(_sample, fit.samples)])


def _sample(segments: list[Segment]) -> str:
    colours, spans = itertools.cycle(range(5)), []
    for segment in segments:
        style = f"t{next(colours)}" if segment.kind == "token" else segment.kind
        ids, text = ", ".join(map(str, segment.ids)), escape(segment.text, keep="\n\t")
        spans.append(f'<span class="{style}" title="{ids}">{text}</span>')
    return f'<p class="sample">{"".join(spans)}</p>'
