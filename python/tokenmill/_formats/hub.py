"""Fetches a model's files from the Hub or its cache. An outage or a refusal is never a missing file."""

import contextlib
import warnings
from pathlib import Path

from .._runtime import require
from .settings import CONFIG, FILES, Settings, is_named_template, named_templates_in, read_files

NO_FILE = "if the model has only older files, use tokenmill.load(AutoTokenizer.from_pretrained(...))"
_TOKENIZER = "tokenizer.json"


class Repository:
    def __init__(self, name: str, revision: str | None, token: str | None = None) -> None:
        self._hub, self._errors = require("huggingface_hub"), require("huggingface_hub.errors")
        self._name, self._revision, self._token = name, revision, token

    def tokenizer_file(self) -> str:
        if path := self._download(_TOKENIZER):
            return path
        raise self._no_tokenizer()

    def all_files(self) -> tuple[str, Settings]:
        """The path of the tokenizer.json, and what the files beside it state."""
        hub, timeout = self._hub, require("huggingface_hub.constants").HF_HUB_ETAG_TIMEOUT
        try:
            # Some mirrors refuse a file that they lack, so only this list tells what is missing.
            model = hub.model_info(self._name, revision=self._revision, token=self._token, timeout=timeout)
        except Exception as error:  # Which ones, depends on the release and its HTTP library.
            return self._from_cache(error)
        listed = {file.rfilename for file in model.siblings or ()}
        if _TOKENIZER not in listed:
            raise self._no_tokenizer()
        templates = sorted(filter(is_named_template, listed))
        settings = read_files(lambda file: self._download(file) if file in listed else None, templates)
        # Last, so that a load that failed half way leaves nothing that passes for a cached model.
        path = self.tokenizer_file()
        _note_absence(Path(path).parent, [file for file in FILES if file not in listed])
        return path, settings

    def _download(self, file: str) -> str | None:
        errors = self._errors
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

    def _from_cache(self, error: Exception) -> tuple[str, Settings]:
        hub, unknown = self._hub, []

        def find(file: str) -> str | None:
            found = hub.try_to_load_from_cache(self._name, file, revision=self._revision)
            unknown.extend([file] if found is None else [])
            return found if isinstance(found, str) else None

        is_misnamed = isinstance(error, self._errors.HFValidationError | self._errors.RevisionNotFoundError)
        if is_misnamed or not (path := find(_TOKENIZER)):
            raise self._failure(_TOKENIZER, error) from error
        settings = read_files(find, named_templates_in(str(Path(path).parent)))
        if CONFIG in unknown and not isinstance(error, self._errors.OfflineModeIsEnabled):
            cause = f"the Hub does not say whether there is one: {error}"
            advice = "HF_HUB_OFFLINE=1 loads the model without it"
            raise ConnectionError(f"{self._name}: {CONFIG} is not cached, and {cause}; {advice}") from error
        if unknown:
            lack = f"without {', '.join(unknown)}; if the model has such files, load it once online"
            warnings.warn(f"{self._name} was loaded from the cache {lack}", stacklevel=5)
        return path, settings

    def _no_tokenizer(self) -> OSError:
        return FileNotFoundError(f"the Hub model {self._name!r} has no {_TOKENIZER}; {NO_FILE}")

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
            folder.mkdir(parents=True, exist_ok=True)
            (folder / file).touch()
