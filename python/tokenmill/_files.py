"""Files are read within a limit, and written whole or not at all."""

import errno
import os
from collections.abc import Callable, Iterable

from ._config.read import MAX_BYTES
from .errors import ConfigError


def read_file(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_BYTES:
            raise ConfigError(f"{path}: it is larger than the limit of {MAX_BYTES >> 20} MiB")
        # A pipe has no size. One byte too many is enough to refuse it.
        return file.read(size or MAX_BYTES + 1)


def is_same_file(path: str | os.PathLike[str], other: str | None) -> bool:
    return (
        other is not None and os.path.exists(path) and os.path.exists(other) and os.path.samefile(path, other)
    )


def refusal(path: str | os.PathLike[str], cause: str) -> FileExistsError:
    return FileExistsError(errno.EEXIST, cause, os.fspath(path))


def check_output(
    path: str | os.PathLike[str], kind: str, is_of_kind: Callable[[str], bool], inputs: Iterable[str] = ()
) -> bool:
    """Whether writing there replaces something. That may only be a file of the same kind, and no input."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return False
    if any(is_same_file(path, it) for it in inputs):
        raise refusal(path, "it is an input, which is never replaced; name another output")
    if not is_of_kind(os.fspath(path)):
        raise refusal(path, f"it is no {kind}, so it is never replaced; name another output, or remove it")
    return True


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        # A pipe or a device cannot be replaced, and a folder gives the right error.
        with open(path, "wb") as file:
            file.write(data)
        return
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f".{name:.60}.{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(target):
            os.chmod(draft, os.stat(target).st_mode)
        os.replace(draft, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
