"""Fetches a model's files from the Hub or its cache. An outage or a refusal is never a missing file."""

import contextlib
import os
import warnings
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

from .._runtime import require
from .choice import EXPECTED, TOKENIZER, choose, needed_with
from .settings import (
    CONFIG,
    FILES,
    MODEL_CONFIG,
    SUPPLEMENT,
    Settings,
    is_named_template,
    named_templates_in,
    read_files,
)

_BYTES_A_REQUEST = 4 << 20


class Repository:
    def __init__(
        self, name: str, revision: str | None, token: str | bool | None = None, subfolder: str | None = None
    ) -> None:
        self._hub, self._errors = require("huggingface_hub"), require("huggingface_hub.errors")
        self._name, self._revision, self._token = name, revision, token
        self._prefix = "".join(f"{part}/" for part in PurePosixPath(subfolder or "").parts)

    def tokenizer_file(self) -> str:
        if path := self._download(TOKENIZER):
            return path
        raise self._lacks(f"{TOKENIZER}; tokenmill.load reads other formats too")

    def all_files(self, wanted: str | None = None) -> tuple[str | BinaryIO, Settings]:
        """The path of the tokenizer's file, and what those beside it state. A GGUF is opened where it is."""
        hub, timeout = self._hub, require("huggingface_hub.constants").HF_HUB_ETAG_TIMEOUT
        try:
            # Some mirrors refuse a file that they lack, so only this list tells what is missing.
            model = hub.model_info(self._name, revision=self._revision, token=self._token, timeout=timeout)
        except Exception as error:  # Which ones, depends on the release and its HTTP library.
            return self._from_cache(error, wanted)
        paths = (file.rfilename for file in model.siblings or ())
        listed = {path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)}
        if (main := wanted or choose(listed, f"the Hub model {self._name!r}")) is None or main not in listed:
            raise self._lacks(wanted or EXPECTED)
        if main.endswith(".gguf"):
            return self._open(main, model.sha), Settings()
        templates = sorted(filter(is_named_template, listed))
        settings = read_files(lambda file: self._download(file) if file in listed else None, templates)
        for file in listed.intersection(needed_with(main)):
            self._download(file)
        # Last, so that a load that failed half way leaves nothing that passes for a cached model.
        if not (path := self._download(main)):
            raise self._lacks(main)
        absent = [
            self._prefix + file
            for file in (TOKENIZER, MODEL_CONFIG, *FILES, *needed_with(main))
            if file not in listed
        ]
        _note_absence(Path(path).parents[(self._prefix + main).count("/")], absent)
        return path, settings

    def _open(self, file: str, commit: str) -> str | BinaryIO:
        """Fetches only the parts that are read, since weights follow the tokenizer."""
        if isinstance(
            path := self._hub.try_to_load_from_cache(self._name, self._prefix + file, revision=commit), str
        ):
            return path
        try:
            files = self._hub.HfFileSystem(token=self._token)
            path = f"{self._name}/{self._prefix}{file}"
            return cast(BinaryIO, files.open(path, revision=commit, block_size=_BYTES_A_REQUEST))
        except Exception as error:
            raise self._failure(file, error) from error

    def _download(self, file: str) -> str | None:
        errors, file = self._errors, self._prefix + file
        try:
            return str(
                self._hub.hf_hub_download(self._name, file, revision=self._revision, token=self._token)
            )
        except errors.LocalEntryNotFoundError as error:
            raise self._failure(file, error.__cause__ or error) from error
        except errors.EntryNotFoundError:
            return None
        except Exception as error:
            raise self._failure(file, error) from error

    def _from_cache(self, error: Exception, wanted: str | None) -> tuple[str, Settings]:
        hub, unknown = self._hub, []

        def find(file: str) -> str | None:
            found = hub.try_to_load_from_cache(self._name, self._prefix + file, revision=self._revision)
            # Other libraries, which may have filled the cache, never ask for the supplement.
            unknown.extend([file] if found is None and file != SUPPLEMENT else [])
            return found if isinstance(found, str) else None

        is_misnamed = isinstance(error, self._errors.HFValidationError | self._errors.RevisionNotFoundError)
        is_offline = isinstance(error, self._errors.OfflineModeIsEnabled)
        path = None if is_misnamed else find(wanted or TOKENIZER)
        # In an outage, another file must not stand in for a tokenizer.json that the model may have.
        if not (path or wanted or is_misnamed) and (is_offline or not unknown):
            main = choose(self._cached_names(), f"the cached Hub model {self._name!r}")
            path = main and find(main)
        if not path:
            raise self._failure(wanted or TOKENIZER, error) from error
        if path.endswith(".gguf"):
            return path, Settings()
        settings = read_files(find, named_templates_in(str(Path(path).parent)))
        if CONFIG in unknown and not is_offline:
            cause = f"the Hub does not say whether there is one: {error}"
            advice = f"HF_HUB_OFFLINE=1 and file={Path(path).name!r} load that file without it"
            raise ConnectionError(f"{self._name}: {CONFIG} is not cached, and {cause}; {advice}") from error
        if CONFIG in unknown and not wanted:
            advice = f"load it once online, or give file={Path(path).name!r} to load that file without it"
            raise FileNotFoundError(f"{self._name}: {CONFIG} can decide ids, and is not cached; {advice}")
        # A whole download leaves no mark for the files that a model lacks, so this is mostly harmless.
        if unknown:
            lack = f"without {', '.join(unknown)}; if the model has such files, load it once online"
            warnings.warn(f"{self._name} was loaded from the cache {lack}", stacklevel=7)
        return path, settings

    def _cached_names(self) -> list[str]:
        """From the cache's documented layout, since the library only answers for one name at a time."""
        cache = require("huggingface_hub.constants").HF_HUB_CACHE
        model, commit = Path(cache, f"models--{self._name.replace('/', '--')}"), self._revision or "main"
        if (reference := model / "refs" / commit).is_file():
            commit = reference.read_text().strip()
        folder = model / "snapshots" / commit / self._prefix
        return os.listdir(folder) if folder.is_dir() else []

    def _lacks(self, files: str) -> OSError:
        place = f" in {self._prefix}" if self._prefix else ""
        return FileNotFoundError(f"the Hub model {self._name!r} has{place} no {files}")

    def _failure(self, file: str, error: BaseException) -> OSError:
        errors, name = self._errors, self._name
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, errors.OfflineModeIsEnabled):
            return FileNotFoundError(f"{name!r} is no file or folder, and offline, its {file} is not cached")
        is_unknown = status == 404 or isinstance(
            error, errors.RepositoryNotFoundError | errors.HFValidationError
        )
        if is_unknown and not isinstance(error, errors.GatedRepoError):
            return FileNotFoundError(
                f"{name!r} is no file or folder, and the Hub has no {file} for it: {error}"
            )
        if status in (401, 403):
            return PermissionError(f"{name!r} is no file or folder, and the Hub refuses its {file}: {error}")
        return ConnectionError(f"{name!r} is no file or folder, and fetching its {file} failed: {error}")


def _note_absence(snapshot: Path, files: list[str]) -> None:
    """Leaves the marks by which the cache's documented layout answers for missing files when offline."""
    folder = snapshot.parent.parent / ".no_exist" / snapshot.name
    # A shared cache may be read-only.
    with contextlib.suppress(OSError):
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).touch()
