"""Draws docs/speed.svg from the tables of docs/performance.md, so that the two cannot disagree."""

import re
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIN, LOSS = "#1f6fb4", "#d1392c"
TICKS = [0.5, 1, 2, 5, 10, 20, 50, 100, 200]


def read_ratios(page: str) -> dict[str, list[float]]:
    """A row counts if it opens with a workload's name. What follows a comma there only tells rows apart."""
    ratios: dict[str, list[float]] = {}
    for workload, cells in re.findall(r"^\| (`[^|,]+)[^|]*(\|.*)", page, re.MULTILINE):
        if found := re.findall(r"\| ([\d.]+)x", cells):
            ratios.setdefault(workload.replace("`", "").strip(), []).extend(map(float, found))
    return ratios


def draw(ratios: dict[str, list[float]], path: Path) -> None:
    # Text stays text, and the same figures give the same file.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tokenmill"})
    figure, axes = plt.subplots(figsize=(8, 3.8), layout="constrained")
    for row, cells in enumerate(ratios.values()):
        colours = [WIN if ratio >= 1 else LOSS for ratio in cells]
        axes.scatter(cells, [row] * len(cells), c=colours, alpha=0.6, linewidths=0)
        axes.scatter([geometric_mean(cells)], [row], c="black", marker="|", s=200)
    axes.axvline(1, color="grey", linewidth=1, zorder=0)
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title("tokenmill's speed over the best other library's", loc="left")
    axes.set_xlabel("A dot is one tokenizer on one corpus, red if we lose. A bar is the geometric mean.")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw(read_ratios((DOCS / "performance.md").read_text(encoding="utf-8")), DOCS / "speed.svg")
