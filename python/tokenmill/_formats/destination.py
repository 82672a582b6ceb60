"""Writes a tokenizer where nothing is lost by it."""

import contextlib
import errno
import glob
import operator
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from .._config.document import Json
from .._config.read import read
from .._config.schema import Config
from .._files import check_output, is_same_file, read_file, refusal, write_atomically
from ..errors import ConfigError
from .bundle import Bundle
from .choice import TOKENIZER, candidates
from .model import as_trained, name_class
from .recognition import HEAD, recognize
from .saving import check_not_forced, folder_files, one_file
from .settings import CONFIG, MODEL_CONFIG, read_folder, read_object
from .source import Home, Source, named, stamp, stamps_in

# The names under which transformers, or a saved folder, keeps the files that a tokenizer was built from.
_SOURCES = (
    "vocab.txt",
    "vocab.json",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "spm.model",
    "tekken.json",
)
_ANOTHER = "it holds another model's tokenizer; give overwrite=True (--overwrite) to replace that"


def save(path: str, saved: Bundle, home: Home, overwrite: bool, approximate: bool) -> None:
    with named(path):
        if os.path.isdir(path) or (path and not os.path.basename(path)):
            _save_folder(path, saved, home, overwrite, approximate)
        else:
            _save_file(path, saved, home, overwrite, approximate)
    if home.folder and any(is_same_file(it, home.folder) for it in (path, os.path.dirname(path) or ".")):
        home.seen.update(stamps_in(home.folder))


def check_folder(
    path: str, config: Config, home: Home, inputs: list[str], overwrite: bool, approximate: bool
) -> None:
    """Raises now what saving a new tokenizer with these stages there would raise."""
    with named(path), _draft(path):
        _model_in(path, config, is_same_file(path, home.folder) or approximate)
        read = [found for it in inputs for found in (it, *glob.glob(it, recursive=True))]
        for file in (
            os.path.join(path, it) for it in _files_to_replace(path, {}, home, True) if it in _SOURCES
        ):
            if any(is_same_file(it, file) or is_same_file(it, path) for it in read):
                raise refusal(file, "it is an input, and saving there would remove it; choose another folder")
        _files_to_replace(path, {}, home, overwrite)


def _save_file(path: str, saved: Bundle, home: Home, overwrite: bool, approximate: bool) -> None:
    folder, name = os.path.split(path)
    replaces, beside = _check_tokenizer_file(path), read_folder(folder)
    data = one_file(saved, approximate, beside.companions)
    is_own = name == TOKENIZER
    is_home = is_same_file(path, home.file) or (is_own and is_same_file(folder or ".", home.folder))
    # Under this name it would be read in the place of the folder's other files.
    hides = is_own and not replaces and _has_config(folder or ".") and _other_tokenizers(folder or ".")
    if (hides or (replaces and read_file(path) != data)) and not (is_home or overwrite):
        raise refusal(path if replaces else folder or ".", _ANOTHER)
    if is_own and not is_home and (tokens := beside.tokens_to_add(saved.compiled)):
        cause = f"the config beside it would add tokens to it, such as {tokens[0].content!r:.80}"
        raise ConfigError(f"{cause}; save to the folder, which replaces that config too")
    if is_own and is_same_file(folder or ".", home.folder) and not approximate and _would_undo(folder, saved):
        raise ConfigError(
            "the config beside it would undo its settings; save to the folder, which replaces that too"
        )
    write_atomically(path, data)


def _would_undo(folder: str, saved: Bundle) -> bool:
    settings, name = name_class(read_folder(folder, with_model=True), "tokenizer.json", {})
    again = as_trained(saved.compiled, Source(b"", "", settings, standing="model", class_name=name))[0]
    stages = operator.attrgetter("normalizer", "pre_tokenizer", "post_processor", "decoder", "rules")
    return bool(stages(again.config) != stages(saved.compiled.config))


def _save_folder(path: str, saved: Bundle, home: Home, overwrite: bool, approximate: bool) -> None:
    is_home = is_same_file(path, home.folder)
    files = folder_files(saved, _model_in(path, saved.compiled.config, is_home or approximate), is_home)
    if home.kept and home.file and not is_same_file(path, os.path.dirname(home.file)):
        with contextlib.suppress(FileNotFoundError):
            files |= {home.kept[0]: read_file(home.file)} if stamp(home.file) == home.kept[1] else {}
    stale = _files_to_replace(path, files, home, overwrite)
    with _draft(path) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(draft / name, content)
        with _undisturbed():
            _move_in(draft, Path(os.path.realpath(path)), list(files), stale)


def _model_in(folder: str, config: Config, may_be_forced: bool) -> Json:
    try:
        model = read_object(path) if os.path.exists(path := os.path.join(folder, MODEL_CONFIG)) else {}
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{MODEL_CONFIG}: {error}") from None
    if not may_be_forced:
        check_not_forced(config, model)
    return model


def _move_in(draft: Path, folder: Path, names: list[str], stale: list[str]) -> None:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)
        return
    # A link is replaced and not followed: in the Hub's cache, it leads to a file that other models share.
    for name in names:
        (target := folder / name).parent.mkdir(exist_ok=True)
        if target.is_file():
            (draft / name).chmod(target.stat().st_mode)
        (draft / name).replace(target)
    for name in set(stale) - set(names):
        (folder / name).unlink()


def _files_to_replace(path: str, files: dict[str, bytes], home: Home, overwrite: bool) -> list[str]:
    """Those of the tokenizer that the folder has now. Raises unless they may go."""
    if not os.path.isdir(path):
        return []
    folder = Path(path)
    _check_tokenizer_file(str(folder / TOKENIZER))
    present = list(stamps := stamps_in(path))
    if is_same_file(path, home.folder):
        if (changed := [it for it in present if stamps[it] != home.seen.get(it)]) and not overwrite:
            cause = (
                "it changed after this tokenizer was loaded; give overwrite=True (--overwrite) to replace it"
            )
            raise refusal(str(folder / changed[0]), cause)
        return present
    others = [it for it in _other_tokenizers(path) if not is_same_file(folder / it, home.file)]
    for name in set(files).intersection(_SOURCES) - set(others):
        check_output(folder / name, "tokenizer", lambda _: False)
    sources = [name for name in others if name in _SOURCES]
    sources += ["merges.txt"] * ("vocab.json" in sources and (folder / "merges.txt").is_file())
    differs = any(
        files.get(name) != read_file(folder / name) for name in present if (folder / name).stat().st_size
    )
    # A file that is not replaced would still be hidden by a new tokenizer.json.
    hides = TOKENIZER not in present and (others or (_has_config(path) and _other_tokenizers(path)))
    if (differs or hides) and not overwrite:
        raise refusal(path, _ANOTHER)
    return present + sources if differs or hides else []


def _has_config(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in (CONFIG, MODEL_CONFIG))


def _other_tokenizers(folder: str) -> list[str]:
    """The files of other formats that `load` could choose."""
    found = []
    for name in candidates(entry.name for entry in os.scandir(folder) if entry.is_file()):
        with open(os.path.join(folder, name), "rb") as file:
            found += [name] * (recognize(file.read(HEAD)) != "tokenizer.json")
    return found


def _check_tokenizer_file(path: str) -> bool:
    def is_one(path: str) -> bool:
        try:
            return "vocab" in read(read_file(path)).root["model"]
        except ConfigError:
            return False

    return check_output(path, TOKENIZER, is_one)


@contextlib.contextmanager
def _draft(path: str) -> Iterator[Path]:
    """The name of a folder on the file system of `path`, within a hidden one that is removed afterwards."""
    real = Path(os.path.realpath(path))
    home = next(folder for folder in (real, *real.parents) if folder.exists())
    try:
        if not home.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
        with tempfile.TemporaryDirectory(".tmp", ".tokenmill-", home) as hidden:
            yield Path(hidden, "new")
    except OSError as error:
        raise type(error)(
            error.errno, error.strerror, error.filename if error.errno == errno.EEXIST else path
        ) from None


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Ignores Ctrl-C for the moment in which files change places, since the work is then done."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
