"""Opens compressed streams and pipes. An archive that is cut short is an error, never a shorter corpus."""

import functools
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from ..._runtime import require

SUFFIXES = {".gz", ".gzip", ".zst", ".zstd", ".xz"}
FAULTS = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error)

_GZIP, _XZ, _ZSTD = b"\x1f\x8b", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"
# pzstd starts its files with a frame that holds no data.
_ZSTD_SKIPPABLE = b"\x50\x2a\x4d\x18"
_SIGNATURES = (_GZIP, _XZ, _ZSTD, _ZSTD_SKIPPABLE)
# zstd's decompressor cannot limit its output, which may be 32,768 times its input.
_STEP = 4096
_BUFFER_SIZE = 1 << 16


def is_compressed(head: bytes) -> bool:
    return head.startswith(_SIGNATURES)


def ends_inside_signature(head: bytes) -> bool:
    return not is_compressed(head) and any(signature.startswith(head) for signature in _SIGNATURES)


def decompressed(file: io.BufferedReader) -> io.BufferedReader:
    """The content. A first `peek` sees a whole buffer of it, however its bytes arrive."""
    if not file.seekable():
        file = _joined(iter(functools.partial(file.read1, _BUFFER_SIZE), b""))
    head = file.peek(6)
    if head.startswith(_GZIP):
        members: Any = gzip.GzipFile(fileobj=file)
        return io.BufferedReader(members, _BUFFER_SIZE)
    if head.startswith(_XZ):
        return _joined(_frames(file, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError))
    if is_compressed(head):
        zstandard = require("zstandard")
        decompressor = zstandard.ZstdDecompressor(max_window_size=2**31)
        return _joined(_frames(file, decompressor.decompressobj, zstandard.ZstdError))
    return file


def _frames(file: io.BufferedReader, new_frame: Callable[[], Any], fault: type[Exception]) -> Iterator[bytes]:
    # The libraries' own readers stop silently: zstandard's inside a frame, and lzma's at padding or at
    # a later frame that is damaged.
    frame, data = None, b""
    while data := data or file.read(_STEP):
        if frame is None and not (data := data.lstrip(b"\0")):
            continue
        frame = frame or new_frame()
        try:
            yield frame.decompress(data)
        except fault as error:
            raise EOFError(error) from None
        data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame is not None:
        raise EOFError("it ends inside a frame")


def _joined(chunks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Chunks(chunks), _BUFFER_SIZE)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer) and (chunk := self._rest or memoryview(next(self._chunks, b""))):
            size = min(len(buffer) - filled, len(chunk))
            buffer[filled : filled + size], self._rest = chunk[:size], chunk[size:]
            filled += size
        return filled
