"""What this package needs of a tokenizer beyond its public API. No other module here reaches inside one."""

import hashlib
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from .._config.schema import AddedToken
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
        return found


def _sha256(compiled: Compiled) -> str:
    return hashlib.sha256(compiled.dump()).hexdigest()
