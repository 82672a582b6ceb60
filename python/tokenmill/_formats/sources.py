"""Where a tokenizer comes from: a file, a folder, the Hub, or a live object."""

import errno
import os
import re
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from .._files import read_file
from ..errors import ConfigError
from .choice import EXPECTED, TOKENIZER, choose
from .recognition import HEAD, Format, RankOptions, convert, recognize
from .settings import Settings, read_folder
from .source import Source, named


class Location(NamedTuple):
    """Where in a model to look, and with what right."""

    revision: str | None = None
    subfolder: str | None = None
    token: str | bool | None = None

    def refuse(self, source: str) -> None:
        if self.revision is not None:
            raise ConfigError(
                f"the revision {self.revision!r} is for a Hub name, and cannot apply to {source}"
            )
        if self.token is not None:
            raise ConfigError(f"token is for a Hub name, and cannot apply to {source}")
        if self.subfolder:
            raise ConfigError(f"subfolder is for a Hub name or a folder, and cannot apply to {source}")


def find(source: object, location: Location, options: RankOptions) -> Source:
    if not isinstance(source, str | os.PathLike):
        from .live import adopt

        for arguments in (location, options):
            arguments.refuse(f"a {type(source).__name__} object")
        return adopt(source)
    path = os.path.expanduser(source)
    if path.lstrip().startswith("{") and not os.path.exists(path):
        raise FileNotFoundError(f"{path!r:.40} is no file or folder; for the JSON itself use loads")
    is_file_name = os.path.exists(path) or path.lower().endswith(".json")
    # A Hub name may end like these too.
    if path.endswith((".model", ".tiktoken", ".txt", ".gguf")):
        is_file_name |= os.path.isdir(os.path.dirname(path) or ".")
    if isinstance(source, str) and not is_file_name and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", source):
        return _from_hub(source, location, options)
    is_folder = os.path.isdir(path)
    (location._replace(subfolder=None) if is_folder else location).refuse(f"the local path {path}")
    if is_folder:
        path = _file_in(os.path.join(path, location.subfolder or ""))
    folder, name = os.path.split(path)
    # A file of another name may only happen to lie beside the model's own.
    model = os.path.abspath(folder) if is_folder or name == TOKENIZER else None
    return _from_file(path, path, lambda: read_folder(folder), options, model)


def from_content(data: bytes, options: RankOptions) -> Source:
    format = recognize(data[:HEAD])
    name = "the tokenizer JSON" if format == "tokenizer.json" else "the content"
    return _from_bytes(data, format, name, Settings(), options)


def _file_in(folder: str) -> str:
    if not os.path.lexists(path := os.path.join(folder, TOKENIZER)):
        files = (entry.name for entry in os.scandir(folder) if not entry.is_dir())
        if (name := choose(files, folder)) is None:
            raise FileNotFoundError(errno.ENOENT, f"the folder has no {EXPECTED}", folder)
        path = os.path.join(folder, name)
    return path


def _from_hub(name: str, location: Location, options: RankOptions) -> Source:
    from .hub import Repository

    file, settings = Repository(name, location.revision, location.token, location.subfolder).all_files()
    if not isinstance(file, str):
        with file:
            return _from_gguf(file, name, options)
    source = _from_file(file, name, lambda: settings, options, model=name)
    return source._replace(pretrained_name=None) if location.subfolder else source


def _from_file(
    path: str, name: str, beside: Callable[[], Settings], options: RankOptions, model: str | None
) -> Source:
    """`model` names the folder or Hub model whose own tokenizer this is."""
    if not os.path.isfile(path):
        # A pipe can be read only once.
        data = read_file(path)
        return _from_bytes(data, recognize(data[:HEAD]), name, beside(), options)
    with open(path, "rb") as file:
        if (format := recognize(file.read(HEAD))) == "GGUF":
            file.seek(0)
            return _from_gguf(file, name, options)
    if format == "tokenizer.json" and path.endswith("vocab.txt"):
        # That reader can say what is wrong with it.
        format = "vocab.txt"
    settings = beside()
    if format in ("vocab.txt", "vocab.json"):
        from . import vocabulary

        options.refuse(name)
        with named(name):
            converted = vocabulary.read(path, format == "vocab.json", settings)
        return Source.of(converted, name, settings)._replace(pretrained_name=model)
    source = _from_bytes(read_file(path), format, name, settings, options)
    if format == "tokenizer.json":
        return source._replace(pretrained_name=model, takes_tokens=model is not None)
    return source._replace(departs_from_class=model is not None)


def _from_gguf(file: BinaryIO, name: str, options: RankOptions) -> Source:
    """A GGUF states everything itself, so the files beside it do not count."""
    from . import gguf

    options.refuse(name)
    with named(name):
        return Source.of(gguf.read(file), name)


def _from_bytes(data: bytes, format: Format, name: str, beside: Settings, options: RankOptions) -> Source:
    if format != "ranks":
        options.refuse(name)
    if format == "tokenizer.json":
        return Source(data, name, beside)
    with named(name):
        return Source.of(convert(format, data, options), name, beside)
