"""The cells of the encoding tables in docs/performance.md, and their Markdown."""

from collections.abc import Iterator
from typing import NamedTuple

TOKENIZERS = {
    "gpt2": "GPT-2",
    "qwen2": "Qwen2",
    "tekken": "Tekken",
    "mistral-7b": "Mistral 7B",
    "bert": "BERT",
    "xlmr": "XLM-R",
}
CORPORA = {"english": "English", "code": "code", "multilingual": "multilingual", "cjk": "CJK"}
WORKLOADS = ["fresh", "loader", "short", "single", "offsets", "decode", "load"]
PAIRS = [
    ("gpt2", "english"),
    ("qwen2", "cjk"),
    ("mistral-7b", "english"),
    ("bert", "english"),
    ("xlmr", "multilingual"),
]

LONG_WORDS = [("protein-8k", "protein"), ("dna-4k", "genome"), ("superword", "english")]


class Cell(NamedTuple):
    table: str
    row: str
    column: str
    workload: str
    tokenizer: str
    corpus: str
    cores: int = 1

    def __str__(self) -> str:
        return f"{self.table}:{self.workload}:{self.tokenizer}:{self.corpus}" + ":two" * (self.cores == 2)


def _workloads(tokenizer: str, corpus: str, column: str) -> Iterator[Cell]:
    yield Cell("calls", "`bulk` on two cores", column, "bulk", tokenizer, corpus, cores=2)
    for workload in WORKLOADS:
        yield Cell("calls", f"`{workload}`", column, workload, tokenizer, corpus)


def _proteins(corpus: str) -> Iterator[Cell]:
    for tokenizer in ("protein-bpe", "protein-wordlevel"):
        for workload in ("bulk", "loader"):
            yield Cell("proteins", f"`protein-{workload}`", tokenizer, workload, tokenizer, corpus)


def published() -> Iterator[Cell]:
    for tokenizer, name in TOKENIZERS.items():
        for corpus, kind in CORPORA.items():
            yield Cell("corpora", f"`bulk`, {name}", kind[0].upper() + kind[1:], "bulk", tokenizer, corpus)
    for tokenizer in ("gpt2", "qwen2", "tekken", "mistral-7b"):
        yield Cell(
            "corpora", f"`bulk`, {TOKENIZERS[tokenizer]}", "Japanese prose", "bulk", tokenizer, "japanese"
        )
    for tokenizer, corpus in PAIRS:
        yield from _workloads(tokenizer, corpus, f"{TOKENIZERS[tokenizer]}, {CORPORA[corpus]}")
    yield Cell("calls", "`fresh`", "Tekken, code", "fresh", "tekken", "code")
    yield from _proteins("protein")
    for tokenizer, corpus in LONG_WORDS:
        yield Cell("long", "`long-bulk`", f"{tokenizer}, {corpus}", "bulk", tokenizer, corpus)


def on_one_text(tokenizers: list[str]) -> Iterator[Cell]:
    for tokenizer in tokenizers:
        name = TOKENIZERS.get(tokenizer, tokenizer)
        yield Cell("calls", "`bulk`", name, "bulk", tokenizer, "text")
        yield from _workloads(tokenizer, "text", name)
    yield from _proteins("random")


def entry(workload: str, ratio: float, speed: float) -> str:
    own = f"{1e3 / speed:.0f} ms" if workload == "load" else f"{speed:.0f}"
    return f"{ratio:.{0 if ratio >= 9.95 else 1}f}x ({own})"


def markdown(entries: dict[Cell, str]) -> Iterator[str]:
    for table in dict.fromkeys(cell.table for cell in entries):
        found = {(cell.row, cell.column): text for cell, text in entries.items() if cell.table == table}
        rows, columns = (dict.fromkeys(names) for names in zip(*found, strict=True))
        yield f"| Workload | {' | '.join(columns)} |"
        yield "|---" * (1 + len(columns)) + "|"
        for row in rows:
            texts = (found.get((row, column), "") for column in columns)
            yield f"| {row} | {' | '.join(texts)} |".replace("|  ", "| ")
        yield ""
