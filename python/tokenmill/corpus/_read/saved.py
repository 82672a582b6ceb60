"""Folders that datasets has saved. Beside the rows, they hold descriptions, and caches of other rows."""

import errno
import os
from pathlib import Path

import msgspec

from .._messages import log, some


class _DataFile(msgspec.Struct):
    filename: str


class _State(msgspec.Struct):
    _data_files: list[_DataFile]


def without_bookkeeping(paths: list[Path]) -> list[Path]:
    found, left_out = set(paths), set[Path]()
    for path in paths:
        if path.name == "dataset_dict.json":
            splits = sorted(state.parent.name for state in path.parent.glob("*/state.json"))
            if len(splits) > 1:
                log.warning(
                    f"{path.parent}: reading all of the splits {some(splits)}; for one, give its folder"
                )
            left_out.add(path)
        elif path.name == "dataset_info.json" and any(path.parent.glob("*.arrow")):
            left_out.add(path)
    for folder in {path.parent for path in paths if path.suffix == ".arrow" or path.name == "state.json"}:
        if (listed := _data_files(folder)) is None:
            continue
        own = {folder / "state.json", folder / "dataset_info.json", *folder.glob("*.arrow")}
        left_out |= own.difference(listed)
        for path in listed if folder / "state.json" in found else ():
            if not path.exists():
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    return [path for path in paths if path not in left_out]


def _data_files(folder: Path) -> list[Path] | None:
    try:
        state = msgspec.json.decode((folder / "state.json").read_bytes(), type=_State)
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return [folder / file.filename for file in state._data_files]
