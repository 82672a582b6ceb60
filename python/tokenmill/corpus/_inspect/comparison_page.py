"""The result of `compare` in words, and as a page with plots."""

import math
from collections.abc import Callable

from .._messages import counted
from .._read.places import place_in
from .comparison import Comparison, Difference, Standing
from .page import bars, escape, page, section_table
from .sections import Section, percent

HEADINGS = ("vocabulary", "tokens", "bytes a token", "unknown", "dropped", "used", "median", "longest")
_WIDTH, _HEIGHT, _MARGIN = 640, 320, 56


def figures_of(it: Standing) -> tuple[str, ...]:
    shares = map(percent, (it.unknown_rate, it.dropped_rate, it.vocabulary_share))
    sizes = f"{it.vocabulary:,}", f"{it.tokens:,}", f"{it.bytes_per_token:.2f}"
    return *sizes, *shares, f"{it.median_length:,}", f"{it.longest:,}"


def extent_of(result: Comparison) -> str:
    skipped = f", and {counted(result.skipped, 'bad record')} skipped" if result.skipped else ""
    return f"{counted(result.documents, 'document')}, {counted(result.bytes, 'byte')}{skipped}"


def differences_in(result: Comparison) -> list[tuple[str, Section]]:
    """A title and some rows for each pair."""
    found = {tuple(excerpt.tokenizer for excerpt in it.excerpts): it for it in result.differences}
    names = [it.name for it in result.tokenizers]

    def describe(pair: str, it: Difference | None) -> tuple[str, Section]:
        if it is None:
            return f"{pair} give the same ids for every document", []
        rows = [("text", repr(it.text))]
        for excerpt in it.excerpts:
            tokens = " ".join(
                f"{token!r}:{id}" for token, id in zip(excerpt.tokens, excerpt.ids, strict=True)
            )
            rows.append((names[excerpt.tokenizer], tokens or "no tokens"))
        place = place_in(it.file, it.format, it.line)
        return f"{pair} first differ in {place}, after {counted(it.tokens_alike, 'token')}", rows

    pairs = ((a, b) for a in range(len(names)) for b in range(a + 1, len(names)))
    return [describe(f"{names[a]} and {names[b]}", found.get((a, b))) for a, b in pairs]


def render_comparison_page(result: Comparison) -> str:
    standings = result.tokenizers

    def plot(title: str, note: str, value: Callable[[Standing], float], spell: Callable[[float], str]) -> str:
        rows = [(it.name, value(it), spell(value(it)), False) for it in standings]
        return f"<h2>{title}</h2>\n<p>{note}</p>\n{bars(rows)}"

    body = [
        f"<h1>{counted(len(standings), 'tokenizer')} on {extent_of(result)}</h1>",
        _figures_table(standings),
        plot(
            "Bytes a token",
            "More is shorter input, unless text is lost.",
            lambda it: it.bytes_per_token,
            "{:.2f}".format,
        ),
        plot(
            "Lost text",
            "Characters that are unknown or dropped.",
            lambda it: it.unknown_rate + it.dropped_rate,
            percent,
        ),
        plot("Vocabulary used", "Tokens that occur at least once.", lambda it: it.vocabulary_share, percent),
        "<h2>Bytes a token, by the size of the vocabulary</h2>",
        _scatter(standings),
        "<h2>Differences</h2>",
    ]
    for title, section in differences_in(result):
        body += [f"<p>{escape(title)}.</p>", *([section_table(section)] if section else [])]
    return page("tokenmill compare", body)


def _figures_table(standings: list[Standing]) -> str:
    rows = ["<tr><th>tokenizer</th>" + "".join(f"<td>{heading}</td>" for heading in HEADINGS) + "</tr>"]
    for number, it in enumerate(standings, 1):
        cells = "".join(f"<td>{figure}</td>" for figure in figures_of(it))
        rows.append(f"<tr><th>{number}. {escape(it.name)}</th>{cells}</tr>")
    legend = "<p>The last two columns are the lengths of documents, in tokens.</p>"
    return "\n".join(['<div class="figures"><table>', *rows, "</table></div>", legend])


def _scatter(standings: list[Standing]) -> str:
    """The sizes are on a logarithmic axis. Points have the numbers of the table."""
    powers = [math.log2(max(it.vocabulary, 1)) for it in standings]
    low, high = math.ceil(min(powers)) - 1, math.floor(max(powers)) + 1
    rise = math.floor(max(it.bytes_per_token for it in standings) / 4) + 1

    def x(power: float) -> str:
        return f"{_MARGIN + (power - low) / (high - low) * (_WIDTH - 2 * _MARGIN):.1f}"

    def y(ratio: float) -> str:
        return f"{(_HEIGHT - _MARGIN) - ratio / (4 * rise) * (_HEIGHT - _MARGIN - 20):.1f}"

    shapes = []
    for ratio in range(0, 4 * rise + 1, rise):
        shapes.append(f'<line x1="{x(low)}" x2="{x(high)}" y1="{y(ratio)}" y2="{y(ratio)}"/>')
        shapes.append(f'<text x="{x(low)}" y="{y(ratio)}" dx="-14" dy="4">{ratio}</text>')
    for power in range(max(low, 0), high + 1, (high - low) // 8 + 1):
        shapes.append(f'<text x="{x(power)}" y="{y(0)}" dy="20">{2**power:,}</text>')
    shapes.append(f'<text x="{_WIDTH // 2}" y="{y(0)}" dy="44">tokens in the vocabulary</text>')
    for number, (it, at) in enumerate(zip(standings, powers, strict=True), 1):
        left, top = x(at), y(it.bytes_per_token)
        shapes.append(f'<circle cx="{left}" cy="{top}" r="5"><title>{escape(it.name)}</title></circle>')
        shapes.append(f'<text x="{left}" y="{top}" dy="-9">{number}</text>')
    legend = ", ".join(f"{number}: {escape(it.name)}" for number, it in enumerate(standings, 1))
    return "\n".join(
        [f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">', *shapes, "</svg>", f"<p>{legend}</p>"]
    )
