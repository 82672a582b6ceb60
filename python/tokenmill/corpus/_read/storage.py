"""Where inputs lie: at a path on this machine, or at a URL that fsspec opens."""

import contextlib
import errno
import glob
import io
import math
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._runtime import require
from ...errors import TokenmillError

# What one request fetches beyond what was asked for.
_READ_AHEAD = 8 << 20
# In seconds. S3 refuses a client whose clock is further from its own.
_CLOCK_SKEW = 15 * 60


def is_url(path: str) -> bool:
    return bool(re.match(r"([a-zA-Z]\w+::)*[a-zA-Z][\w+.-]+://", path))


def label(path: str) -> str:
    """For messages and manifests: a URL without its password, its signature, or the archive that holds it."""
    if not is_url(path):
        return path
    link = re.sub(r"(?<=://)[^/]*:[^/]*@", "", _first_link(path))
    return link.partition("?")[0] if link.startswith("http") else link


def _first_link(url: str) -> str:
    """Of a chain such as `zip://*.jsonl::s3://bucket/all.zip`."""
    return next(link for link in re.split(r"::(?=[a-zA-Z/.])(?![^/\[]*\])", url) if "://" in link)


def not_found(path: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), label(path))


@contextlib.contextmanager
def _reaching(url: str) -> Iterator[None]:
    """Each file system has errors of its own, which do not name the file."""
    try:
        yield
    except FileNotFoundError as error:
        # Over HTTP, a refusal or an outage is told this way too.
        if (cause := error.__cause__) and url.startswith("http") and getattr(cause, "status", 0) != 404:
            raise TokenmillError(f"{label(url)}: it cannot be read: {cause}") from error
        raise not_found(url) from None
    except (MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:
        raise TokenmillError(f"{label(url)}: it cannot be read: {str(error) or repr(error)}") from error


def _file_system(url: str) -> tuple[Any, str]:
    files, path = require("fsspec.core").url_to_fs(url)
    # It would remember listings and sizes for as long as the process lives.
    files.invalidate_cache()
    return files, path


def files_in(given: str) -> list[str] | None:
    """The files of a folder or a glob that are not hidden, in order. None if `given` is one file."""
    if is_url(given):
        with _reaching(given):
            found = _remote_files(given)
    elif os.path.exists(given) and not os.path.isdir(given):
        found = None
    elif matches := [given] if os.path.exists(given) else glob.glob(given, recursive=True):
        found = {str(path) for match in matches for path in _walk(Path(match), ())}
    else:
        raise not_found(given)
    return None if found is None else sorted(found, key=Path)


def _walk(path: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in ancestors:
        for child in path.iterdir():
            if not child.name.startswith("."):
                yield from _walk(child, (*ancestors, real))


def _remote_files(url: str) -> set[str] | None:
    (files, path), link = _file_system(url), _first_link(url)
    if not glob.has_magic(label(url)) or files.exists(path):
        matches = {path: files.info(path)}
        if matches[path]["type"] != "directory":
            return None
    elif not (matches := files.glob(path, detail=True)):
        raise FileNotFoundError
    found = [
        it for at, info in matches.items() for it in (files.find(at) if info["type"] == "directory" else [at])
    ]
    # A path of fsspec's lacks the protocol, and for some the host.
    before = link[:at] if (at := link.rfind(path.strip("/"))) >= 0 else files.unstrip_protocol("")
    return {
        url.replace(link, before + it.lstrip("/"), 1)
        for it in found
        if it.count("/.") <= path.count("/.") and not it.endswith("/")
    }


def size_of(path: str) -> int | None:
    """None for a pipe, or where a server does not say."""
    if not is_url(path):
        status = os.stat(path)
        return status.st_size if stat.S_ISREG(status.st_mode) else None
    with _reaching(path):
        files, inner = _file_system(path)
        size: int | None = files.size(inner)
        return size


def last_written(path: str) -> float:
    """In nanoseconds, and at the latest."""
    if is_url(path):
        with _reaching(path), contextlib.suppress(NotImplementedError):
            files, inner = _file_system(path)
            return float(files.modified(inner).timestamp() + _CLOCK_SKEW) * 1e9
        return math.inf
    status = os.stat(path)
    return max(status.st_mtime_ns, status.st_ctime_ns)


def open_stored(path: str, read_ahead: int = _READ_AHEAD) -> io.BufferedReader:
    return io.BufferedReader(_Remote(path, read_ahead)) if is_url(path) else open(path, "rb")


class _Remote(io.RawIOBase):
    _file: Any = None

    def __init__(self, url: str, read_ahead: int) -> None:
        self._url = url
        with _reaching(url):
            # Kept, since that of an archive closes its files when it goes.
            self._files, path = _file_system(url)
            self._size = self._files.size(path)
            self._file = self._files.open(path, "rb", block_size=read_ahead)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._size is not None

    def tell(self) -> int:
        return int(self._file.tell())

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _reaching(self._url):
            self._file.seek(offset, whence)
        return self.tell()

    def readinto(self, buffer: Any) -> int:
        with _reaching(self._url):
            if not (data := self._file.read(len(buffer))) and self.tell() < (self._size or 0):
                raise EOFError(f"it ends at byte {self.tell():,} of {self._size:,}")
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()
