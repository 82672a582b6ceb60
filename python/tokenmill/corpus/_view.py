"""What this package needs of a tokenizer beyond its public API. No other module here reaches inside one."""

import hashlib
import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from .._config.schema import AddedToken, Config
from .._engine.compile import Compiled
from .._engine.options import ragged
from .._serialize import serialize
from .._tokenizer import Tokenizer

# Row, start and end of a stretch that has no token, and whether it was dropped.
Stretch = tuple[int, int, int, bool]


class View:
    def __init__(self, tok: Tokenizer) -> None:
        self._compiled, self._engine, self._origin = tok._compiled, tok._engine, tok._origin
        self._companions, self._former_dumps = tok._companions, tok._former_dumps
        self.config, self.unk_id = self._compiled.config, self._engine.unk_id()
        self.pretrained_name = self._origin.pretrained_name if self._origin else None

    def largest_id(self) -> int | None:
        return self._engine.largest_id()

    def model_vocab(self) -> dict[str, int]:
        return self._engine.model_vocab()

    def added_ids(self) -> dict[str, int]:
        return dict(self._engine.added_ids())

    def moved_tokens(self) -> list[tuple[AddedToken, int]]:
        return self._compiled.moved_tokens()

    def fast_paths(self) -> list[tuple[str, bool, str]]:
        return self._engine.verdicts()

    def stretches(self, texts: Sequence[str], split_special_tokens: bool, threads: int) -> list[Stretch]:
        return self._engine.unknowns(texts, ragged(False, split_special_tokens, "default"), threads)

    def chat_sha256(self, chat_template: str | None) -> str:
        templates = self._companions.chat_templates
        used = templates if chat_template is None else templates.get(chat_template, chat_template)
        content = serialize(
            (used, self._companions.special_tokens), msgspec.json.Encoder(order="deterministic")
        )
        return hashlib.sha256(content).hexdigest()

    def sha256(self) -> str:
        return _sha256(self._compiled)

    def former_sha256s(self) -> set[str]:
        """What earlier releases knew this tokenizer by."""
        found, tokens = (
            {hashlib.sha256(it).hexdigest() for it in self._former_dumps()},
            self.config.added_tokens,
        )
        if self._origin and self._origin.tokens_in_file < len(tokens):
            config = replace(self.config, added_tokens=tokens[: self._origin.tokens_in_file])
            found.add(_sha256(replace(self._compiled, config=config)))
        if self._origin and (config_then := _with_offsets_of(self._origin.in_file, self.config)):
            found.add(_sha256(replace(self._compiled, config=config_then)))
        return found


def _with_offsets_of(in_file: Config | None, config: Config) -> Config | None:
    """With the file's post-processor, if a model's class changed only the offsets that this gives."""

    def for_ids(it: Config) -> bytes:
        return re.sub(rb'"(add_prefix_space|trim_offsets)":(true|false)', b"", serialize(it.post_processor))

    if not in_file or in_file.post_processor == config.post_processor or for_ids(in_file) != for_ids(config):
        return None
    names = "padding", "truncation", "decoder", "post_processor"
    return replace(config, **{name: getattr(in_file, name) for name in names})


def _sha256(compiled: Compiled) -> str:
    return hashlib.sha256(compiled.dump()).hexdigest()
