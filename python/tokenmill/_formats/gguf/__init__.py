"""GGUF files, read as llama.cpp reads them at its commit 005fc90d."""

from typing import BinaryIO

from ..converted import Converted
from .container import MAGIC, read_metadata
from .lowering import lower
from .vocabulary import Vocabulary


def recognizes(head: bytes) -> bool:
    # The version's zero bytes tell it from a text that begins with these letters.
    return head.startswith(MAGIC) and (len(head) < 8 or b"\0" in head[4:8])


def identity(file: BinaryIO) -> object:
    """What all quantisations of one model have in common."""
    keys = [f"tokenizer.ggml.{key}" for key in ("model", "pre", "tokens", "merges", "eos_token_id")]
    return read_metadata(file, keys.__contains__)


def read(file: BinaryIO) -> Converted:
    """`file` must be seekable. Nothing after its metadata is read."""
    return lower(Vocabulary.from_metadata(read_metadata(file, Vocabulary.needs)))
