"""From a file as it is stored to its content in UTF-8. What is no text is refused."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator

from ...errors import TokenmillError
from . import compression
from .documents import ENCODING_ADVICE
from .inputs import SHEETS, Input

WORKBOOK = "it is a workbook; export its sheet as CSV"

_POINTER = re.compile(rb"version https://\S+/spec/v1\r?\n(ext-.*\n)*oid sha256:|/annex/objects/\S+\n?\Z")
# Excel's old format, and the ZIP archive that newer workbooks are.
_OLE, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"
# The mark of UTF-32 begins with that of UTF-16.
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


def check_stored(head: bytes, input: Input) -> None:
    if _POINTER.match(head):
        raise TokenmillError(
            f"{input.name}: it is a Git LFS or git-annex pointer, and not the data; fetch that, as "
            "`git lfs pull` does"
        )
    if head.startswith((_OLE, _ZIP)):
        cause = (
            WORKBOOK
            if input.format in SHEETS
            else "it is a ZIP archive or an Office file; unpack or export it"
        )
        raise TokenmillError(f"{input.name}: {cause}")


def _check_mark(head: bytes, input: Input) -> None:
    """Most codecs read any bytes, so only a byte-order mark shows that the file has another."""
    marked = next((it for it in _MARKED if head.startswith("\ufeff".encode(it))), None)
    if marked and input.codec not in (marked, marked[:6]):
        raise TokenmillError(
            f"{input.name}: its encoding is not {input.codec}: it begins with the mark of {marked}; "
            f"{ENCODING_ADVICE}"
        )


def content_of(stored: io.BufferedReader, input: Input) -> io.BufferedReader:
    file = compression.decompressed(stored)
    check_stored(file.peek(compression.HEAD_SIZE), input)
    if input.codec:
        _check_mark(file.peek(compression.HEAD_SIZE), input)
        file = compression.joined(
            it.encode() for it in codecs.iterdecode(compression.chunks(file), input.codec)
        )
    head = file.peek(compression.HEAD_SIZE)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head[:2]:
        raise TokenmillError(f"{input.name}: it is UTF-16 or binary; {ENCODING_ADVICE}")
    if compression.is_binary(head):
        raise TokenmillError(
            f"{input.name}: it is binary: a damaged archive, or not gzip, zstd, xz or bzip2 of text"
        )
    return file


@contextlib.contextmanager
def reading_faults(input: Input) -> Iterator[None]:
    try:
        yield
    except compression.Damaged as error:
        raise TokenmillError(f"{input.name}: its compression is damaged or cut short: {error}") from None
    except UnicodeError as error:
        cause = getattr(error, "reason", error)
        if isinstance(error, UnicodeDecodeError):
            cause = f"{cause} in {error.object[max(error.start - 20, 0) : error.end + 20]!r}"
        raise TokenmillError(f"{input.name}: its encoding is not {input.codec}: {cause}") from None
