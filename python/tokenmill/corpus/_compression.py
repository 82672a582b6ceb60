"""Opens compressed streams. One that is cut short is an error, never a shorter corpus."""

import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from typing import Any

from .._runtime import require

SUFFIXES = {".gz", ".gzip", ".zst", ".zstd", ".xz"}
FAULTS = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error)

_GZIP, _XZ, _ZSTD = b"\x1f\x8b", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"
# pzstd starts its files with a frame that holds no data.
_ZSTD_SKIPPABLE = b"\x50\x2a\x4d\x18"
# The decompressor cannot limit its output, which may be 32,768 times its input.
_ZSTD_STEP = 4096


def is_compressed(file: io.BufferedReader) -> bool:
    return file.peek(6).startswith((_GZIP, _XZ, _ZSTD, _ZSTD_SKIPPABLE))


def decompressed(file: io.BufferedReader) -> io.BufferedReader:
    if not is_compressed(file):
        return file
    head = file.peek(6)
    stream: Any
    if head.startswith(_GZIP):
        stream = gzip.GzipFile(fileobj=file)
    elif head.startswith(_XZ):
        stream = lzma.LZMAFile(file)  # noqa: SIM115
    else:
        stream = _Chunks(_zstd_chunks(file))
    return io.BufferedReader(stream, 1 << 16)


def _zstd_chunks(file: io.BufferedReader) -> Iterator[bytes]:
    # zstandard's own reader takes a file that ends inside a frame for a whole one.
    zstandard = require("zstandard")
    decompressor, frame = zstandard.ZstdDecompressor(max_window_size=2**31), None
    data = b""
    while data := data or file.read(_ZSTD_STEP):
        frame = frame or decompressor.decompressobj()
        try:
            yield frame.decompress(data)
        except zstandard.ZstdError as error:
            raise EOFError(error) from None
        data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame is not None:
        raise EOFError("it ends inside a frame")


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
