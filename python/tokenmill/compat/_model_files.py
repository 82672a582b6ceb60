"""A model's tables as the reference writes them, in JSON and in files of their own."""

import os

import msgspec
from msgspec.structs import replace

from .._config import schema
from .._config.alphabets import WHITE_SPACE
from .._files import read_file, write_atomically
from .._formats.converted import raw
from .._serialize import serialize
from ..errors import ConfigError

Path = str | os.PathLike[str]


def _lines(path: Path) -> list[str]:
    try:
        lines = read_file(path).decode().replace("\r\n", "\n").split("\n")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: it is not UTF-8 at byte {error.start}") from None
    return lines if lines[-1] else lines[:-1]


def read_vocab_json(path: Path) -> dict[str, int]:
    try:
        return msgspec.json.decode(read_file(path), type=dict[str, schema.Id])
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise ConfigError(f"{path}: it is no vocab.json: {error}") from None


def read_vocab_lines(path: Path) -> dict[str, int]:
    return {line.rstrip(WHITE_SPACE): id for id, line in enumerate(_lines(path))}


def read_merges(path: Path) -> list[tuple[str, str]]:
    merges = []
    for number, line in enumerate(_lines(path), 1):
        if not line.startswith("#version"):
            if line.count(" ") != 1:
                raise ConfigError(f"{path}: line {number} is not two tokens with one space between them")
            left, _, right = line.partition(" ")
            merges.append((left, right))
    return merges


def _vocab(model: schema.Model) -> dict[str, int]:
    vocab = msgspec.json.decode(model.vocab, type=dict[str, int])
    return {token: vocab[token] for token in sorted(vocab, key=vocab.__getitem__)}


def _merges(model: schema.BPE) -> list[tuple[str, str]]:
    # A pair that is listed twice has its later rank.
    return list(dict.fromkeys(reversed(model.pairs())))[::-1]


def canonical(model: schema.Model) -> schema.Model:
    """Tokens in order of id, and merges as pairs. Scores keep their digits."""
    if isinstance(model, schema.Unigram):
        return replace(model, vocab=msgspec.Raw(msgspec.json.format(model.vocab, indent=-1)))
    if isinstance(model, schema.BPE):
        flags = {name: bool(getattr(model, name)) for name in ("fuse_unk", "byte_fallback", "ignore_merges")}
        model = replace(model, merges=raw(_merges(model)), **flags)
    return replace(model, vocab=raw(_vocab(model)))


def save(model: schema.Model, folder: Path, prefix: str | None) -> list[str]:
    if isinstance(model, schema.Unigram):
        files = {"unigram.json": msgspec.json.format(serialize(model), indent=2)}
    elif isinstance(model, schema.WordPiece):
        files = {"vocab.txt": "".join(f"{token}\n" for token in _vocab(model)).encode()}
    else:
        files = {"vocab.json": serialize(_vocab(model))}
    if isinstance(model, schema.BPE):
        lines = ["#version: 0.2", *map(" ".join, _merges(model)), ""]
        files["merges.txt"] = "\n".join(lines).encode()
    paths = [os.path.join(folder, name if prefix is None else f"{prefix}-{name}") for name in files]
    for path, data in zip(paths, files.values(), strict=True):
        write_atomically(path, data)
    return paths
