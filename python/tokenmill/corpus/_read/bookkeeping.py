"""Folders that datasets has saved. Beside the rows, they hold descriptions, and caches of other rows."""

import os

import msgspec

from .._messages import log, some
from . import storage

_DESCRIPTIONS = ("dataset_dict.json", "dataset_info.json", "dataset_infos.json", "dataset-metadata.json")


class _DataFile(msgspec.Struct):
    filename: str


class _State(msgspec.Struct):
    _data_files: list[_DataFile]


def without_bookkeeping(paths: list[str]) -> list[str]:
    # Each folder keeps its last separator, so that a name can follow it.
    places = {path: (path.removesuffix(name := os.path.basename(path)), name) for path in paths}
    saved = {it for it in places.values() if it[1].endswith(".arrow") or it[1] == "state.json"}
    listed = {folder: _data_files(folder) for folder in {folder for folder, _ in saved}}
    kept = []
    for path, (folder, name) in places.items():
        own = listed.get(folder)
        if name == "dataset_dict.json":
            splits = sorted(it[len(folder) : -1] for it in listed if it.startswith(folder))
            if len(splits) > 1:
                log.warning(f"{folder}: reading all of the splits {some(splits)}; for one, give its folder")
        elif name == "state.json" and own is not None:
            for missing in (folder + it for it in own if folder + it not in places):
                storage.size_of(missing)
        elif name not in _DESCRIPTIONS and (own is None or name in own or (folder, name) not in saved):
            kept.append(path)
    return kept


def _data_files(folder: str) -> list[str] | None:
    try:
        with storage.open_stored(folder + "state.json") as file:
            return [it.filename for it in msgspec.json.decode(file.read(), type=_State)._data_files]
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None
