"""What users store: files are written whole or not at all, and pickles carry a version."""

import os
from pathlib import Path

from .errors import ConfigError


def check_pickle_version(found: object, known: int) -> None:
    if found != known:
        raise ConfigError(f"the pickle has format {found}, which needs a newer tokenmill")


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        # A pipe or a device cannot be replaced.
        target.write_bytes(data)
        return
    draft = target.with_name(f".{target.name:.200}.{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
