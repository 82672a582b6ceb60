"""Where a tokenizer comes from: a file, a folder, the Hub, or a live object."""

import errno
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, NamedTuple

import msgspec
from msgspec.structs import replace

from .._files import read_file
from ..errors import ConfigError
from .choice import EXPECTED, TOKENIZER, choose
from .recognition import HEAD, Format, RankOptions, convert, recognize
from .settings import MODEL_CONFIG, Settings, read_folder
from .source import Home, Source, named, stamp, stamps_in

_KEPT_AS = {"SentencePiece": "tokenizer.model", "ranks": "tokenizer.model", "Tekken": "tekken.json"}


class Location(NamedTuple):
    """Where in a model to look, and with what right."""

    revision: str | None = None
    subfolder: str | None = None
    token: str | bool | None = None
    file: str | None = None

    def refuse(self, source: str) -> None:
        if self.revision is not None:
            raise ConfigError(
                f"the revision {self.revision!r} is for a Hub name, and cannot apply to {source}"
            )
        if self.token is not None:
            raise ConfigError(f"token is for a Hub name, and cannot apply to {source}")
        for name in ("subfolder", "file"):
            if getattr(self, name):
                raise ConfigError(f"{name} is for a Hub name or a folder, and cannot apply to {source}")


class Request(msgspec.Struct, frozen=True):
    """All that `load` was given, but for the roles."""

    location: Location
    options: RankOptions
    settings: Mapping[str, Any]


def find(source: object, request: Request) -> Source:
    location, options = request.location, request.options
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
        return _from_hub(source, request)
    is_folder = os.path.isdir(path)
    (location._replace(subfolder=None, file=None) if is_folder else location).refuse(f"the local path {path}")
    if is_folder:
        folder = os.path.join(path, location.subfolder or "")
        path = os.path.join(folder, location.file or _file_in(folder))
    (folder, name), is_model = os.path.split(path), is_folder and not location.file
    # A file of another name may only happen to lie beside the model's own.
    model = os.path.abspath(folder) if is_model or name == TOKENIZER else None
    found = _from_file(path, path, lambda it: read_folder(folder, with_model=it), request, model, is_model)
    if not is_model and _may_have_class(folder, found.settings):
        # The folder then means more than this file.
        model = None
    seen = stamps_in(model) if model else {}
    return replace(found, home=replace(found.home, file=os.path.abspath(path), folder=model, seen=seen))


def from_content(data: bytes, options: RankOptions) -> Source:
    format = recognize(data[:HEAD])
    name = "the tokenizer JSON" if format == "tokenizer.json" else "the content"
    return _from_bytes(data, format, name, Settings(), options)


def _may_have_class(folder: str, settings: Settings) -> bool:
    is_named = "tokenizer_class" in settings.stated or os.path.exists(os.path.join(folder, MODEL_CONFIG))
    return is_named and not settings.is_ours


def _file_in(folder: str) -> str:
    def identify(name: str) -> object:
        from . import gguf

        with open(path := os.path.join(folder, name), "rb") as file, named(path):
            return gguf.identity(file)

    if os.path.lexists(os.path.join(folder, TOKENIZER)):
        return TOKENIZER
    files = (entry.name for entry in os.scandir(folder) if not entry.is_dir())
    if (name := choose(files, folder, identify)) is None:
        raise FileNotFoundError(errno.ENOENT, f"the folder has no {EXPECTED}", folder)
    return name


def _from_hub(name: str, request: Request) -> Source:
    from .hub import Repository

    revision, subfolder, token, wanted = request.location
    file, settings = Repository(name, revision, token, subfolder).all_files(wanted)
    if not isinstance(file, str):
        with file:
            return _from_gguf(file, name, request.options)
    model = name if wanted in (None, TOKENIZER) else None
    source = _from_file(file, name, lambda _: settings, request, model, is_model=not wanted)
    source = replace(source, home=replace(source.home, file=file))
    return replace(source, pretrained_name=None) if subfolder else source


def _from_file(
    path: str,
    name: str,
    beside: Callable[[bool], Settings],
    request: Request,
    model: str | None,
    is_model: bool,
) -> Source:
    """`model` names the folder or Hub model whose own tokenizer this is. `is_model` if that was asked for.

    `beside` reads the other files, and is told whether the model's config.json counts.
    """
    options = request.options
    if not os.path.isfile(path):
        # A pipe can be read only once.
        data = read_file(path)
        return _from_bytes(data, recognize(data[:HEAD]), name, beside(False), options)
    with open(path, "rb") as file:
        if (format := recognize(file.read(HEAD))) == "GGUF":
            file.seek(0)
            return _from_gguf(file, name, options)
    if format == "tokenizer.json" and path.endswith(("vocab.txt", "vocab.json")):
        # That reader can say what is wrong with it.
        format = "vocab.txt" if path.endswith(".txt") else "vocab.json"
    if format != "ranks":
        options.refuse(name)
    has_class = is_model or format in ("vocab.txt", "vocab.json") or "tokenizer_class" in request.settings
    settings, class_name = beside(has_class), None
    if has_class:
        from . import model as models

        with named(name):
            settings, class_name = models.name_class(settings, format, request.settings)
            if class_name and format != "tokenizer.json":
                return replace(
                    models.build(class_name, format, path, settings), name=name, pretrained_name=model
                )
    source = _from_bytes(read_file(path), format, name, settings, options)
    if format == "tokenizer.json":
        source = replace(source, pretrained_name=model, class_name=class_name)
        return replace(source, standing="model" if has_class else "named" if model else "alone")
    home = Home(kept=(_KEPT_AS[format], stamp(path)))
    return replace(source, standing="native" if has_class else "alone", home=home)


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
