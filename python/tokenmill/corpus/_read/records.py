"""Turns a block into documents, and says what is wrong with each record that is none."""

import re
import string

from msgspec.structs import replace

from .blocks import Block
from .documents import Documents, not_utf8
from .fastq import name_in
from .inputs import Reading
from .json_records import read_lines

_SPACES = b" \t\n"
_INSERTIONS = string.ascii_lowercase.encode() + b"."
# HH-suite keeps these in an alignment as if they were sequences.
_ANNOTATION = re.compile(rb"(ss|sa|aa)_(dssp|pred|conf)\b")


def parse(block: Block, reading: Reading) -> Documents:
    """The result is the caller's to change."""
    content, input = block.content, block.piece.input
    if isinstance(content, Documents):
        documents = replace(content, bad=list(content.bad))
        if block.format == "fastq" and not reading.keep_case:
            documents.texts = [text.upper() for text in documents.texts]
    elif block.format == "jsonl":
        documents = read_lines(content, input, block.field)
    elif block.format in ("fasta", "a3m"):
        documents = _fasta(_with_line_feeds(content), reading.keep_case, block.format == "a3m")
    else:
        documents = (_lines if block.format == "lines" else _whole)(_with_line_feeds(content))
    documents.ids = [] if input.id_field is None else documents.ids or [None] * len(documents.texts)
    return documents


def count_lines(block: Block) -> int:
    """What `parse` gives as `line_count`, for a block that is not the last of its file."""
    if isinstance(content := block.content, Documents):
        return content.line_count
    return (content if block.format == "jsonl" else _with_line_feeds(content)).count(b"\n")


def _with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _whole(data: bytes) -> Documents:
    try:
        return Documents([data.decode()], [], [0], 0) if data else Documents([], [], [], 0)
    except UnicodeDecodeError as error:
        return Documents(
            [], [], [], 0, [(data.count(b"\n", 0, error.start), not_utf8(error.object[error.start]))]
        )


def _lines(data: bytes) -> Documents:
    lines = data.splitlines()
    texts, kept, bad = [], [], []
    for at, line in enumerate(lines):
        try:
            if line and not line.isspace():
                texts.append(line.decode())
                kept.append(at)
        except UnicodeDecodeError as error:
            bad.append((at, not_utf8(error.object[error.start])))
    return Documents(texts, [], kept, len(lines), bad)


def _fasta(data: bytes, keep_case: bool, is_alignment: bool) -> Documents:
    # MMseqs2 puts a NUL between alignments.
    preamble, *records = (b"\n" + (data.replace(b"\0", b"") if is_alignment else data)).split(b"\n>")
    comments, left_out = (
        ((b"", b";", b"#"), _SPACES + _INSERTIONS) if is_alignment else ((b"", b";"), _SPACES)
    )
    strays = (at for at, line in enumerate(preamble.split(b"\n")[1:]) if line.strip()[:1] not in comments)
    bad = [] if (stray := next(strays, None)) is None else [(stray, "there is no '>' line above this one")]
    texts, kept = [], []
    ids: list[str | None] = []
    line = preamble.count(b"\n")
    for record in records:
        header, _, body = record.partition(b"\n")
        if b";" in body or (is_alignment and b"#" in body):
            body = b"".join(part for part in body.split(b"\n") if part[:1] not in comments)
        sequence = body.translate(None, left_out).removesuffix(b"*")
        if is_alignment and _ANNOTATION.match(header):
            pass
        elif not sequence:
            bad.append((line, "the record has no sequence"))
        elif not sequence.isascii() or b">" in sequence:
            bad.append((line, "the sequence holds a '>' or a character that is not ASCII"))
        else:
            texts.append((sequence if keep_case else sequence.upper()).decode())
            ids.append(name_in(header))
            kept.append(line)
        line += record.count(b"\n") + 1
    return Documents(texts, ids, kept, data.count(b"\n"), bad)
