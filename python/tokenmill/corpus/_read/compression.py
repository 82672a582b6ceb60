"""Opens compressed streams and pipes. A damaged archive is an error, never a shorter corpus.

The libraries' own readers stop in silence: zstandard's inside a frame, and the others at what follows one.
"""

import bz2
import codecs
import functools
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from ..._runtime import require

SUFFIXES = {".gz", ".gzip", ".bgz", ".zst", ".zstd", ".xz", ".bz2", ".bzip2"}
HEAD_SIZE = 512

_GZIP, _XZ = b"\x1f\x8b", b"\xfd7zXZ\0"
# A frame, or one of the 16 kinds that hold no data.
_ZSTD = (b"\x28\xb5\x2f\xfd", *(bytes([0x50 + kind]) + b"\x2a\x4d\x18" for kind in range(16)))
# Text can begin with "BZh", so the mark of the first block, or of the end, counts too.
_BZIP2 = tuple(b"BZh%d%b" % (level, mark) for level in range(1, 10) for mark in (b"1AY&SY", b"\x17rE8P\x90"))
_SIGNATURES = (_GZIP, _XZ, *_ZSTD, *_BZIP2)
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
# zstd's decompressor cannot limit its output, which may be 32,768 times its input.
_STEP = 4096
_BUFFER_SIZE = 1 << 16


class Damaged(Exception):
    pass


def is_compressed(head: bytes) -> bool:
    return head.startswith(_SIGNATURES)


def check_unpacked(head: bytes) -> None:
    """For a file that is named like an archive and is none. Browsers do unpack them and keep the name."""
    if any(signature.startswith(head) for signature in _SIGNATURES):
        raise Damaged(f"it ends at byte {len(head)}")
    if _CONTROL.search(head) or not _is_utf8(head):
        raise Damaged("it begins neither as an archive nor as UTF-8 text")


def is_binary(head: bytes) -> bool:
    """Whether it is an archive of another kind, or one without its signature, rather than faulty text."""
    is_tar = head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]
    return is_tar or (bool(_CONTROL.search(head[:24])) and not _is_utf8(head[:HEAD_SIZE]))


def _is_utf8(head: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False
    return True


def decompressed(file: io.BufferedReader) -> io.BufferedReader:
    """The content. A first `peek` sees a whole buffer of it, however its bytes arrive."""
    if not file.seekable():
        file = joined(chunks(file))
    head = file.peek(HEAD_SIZE)
    if head.startswith(_GZIP):
        # gzip itself passes over the zeros with which a tape or a disk fills its last block.
        return joined(_frames(file, lambda: zlib.decompressobj(31), zlib.error, lambda _, at_end: at_end))
    if head.startswith(_XZ):
        new_stream = functools.partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)
        return joined(_frames(file, new_stream, lzma.LZMAError, lambda zeros, _: zeros % 4 == 0))
    if head.startswith(_BZIP2):
        return joined(_frames(file, bz2.BZ2Decompressor, OSError))
    if head.startswith(_ZSTD):
        zstandard = require("zstandard")
        decompressor = zstandard.ZstdDecompressor(max_window_size=2**31)
        return joined(_frames(file, decompressor.decompressobj, zstandard.ZstdError))
    return file


def _frames(
    file: io.BufferedReader,
    new_frame: Callable[[], Any],
    fault: type[Exception],
    allows_padding: Callable[[int, bool], bool] = lambda zeros, at_end: False,
) -> Iterator[bytes]:
    data = file.read(_STEP)
    while data:
        frame = new_frame()
        while True:
            try:
                yield from _output(frame, data)
            except fault as error:
                raise Damaged(error) from None
            if frame.eof:
                break
            if not (data := file.read(_STEP)):
                raise Damaged("it ends inside a frame")
        data, zeros = frame.unused_data or file.read(_STEP), 0
        while data.startswith(b"\0"):
            rest = data.lstrip(b"\0")
            data, zeros = rest or file.read(_STEP), zeros + len(data) - len(rest)
        if zeros and not allows_padding(zeros, not data):
            raise Damaged(f"its format does not allow the {zeros:,} zero bytes that follow a frame")


def _output(frame: Any, data: bytes) -> Iterator[bytes]:
    if not hasattr(frame, "needs_input"):
        yield frame.decompress(data)
        return
    # Fifty bytes of bzip2 can hold 45 MB.
    yield frame.decompress(data, _BUFFER_SIZE)
    while not (frame.eof or frame.needs_input):
        yield frame.decompress(b"", _BUFFER_SIZE)


def chunks(file: io.BufferedReader) -> Iterator[bytes]:
    return iter(functools.partial(file.read1, _BUFFER_SIZE), b"")


def joined(parts: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Chunks(parts), _BUFFER_SIZE)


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
