"""All that a tokenizer is, without its API. The layers below that API take and give this."""

import functools
from typing import Protocol

import msgspec
from msgspec.structs import replace

from .._config.schema import Config
from .._core import Engine
from .._engine.compile import Compiled
from .._engine.options import Call
from .roles import Companions
from .source import Home


class Origin(msgspec.Struct, frozen=True):
    """Where a tokenizer was loaded from. Pickles leave it out, since they go by content."""

    # What `AutoTokenizer.from_pretrained` finds it by.
    pretrained_name: str | None
    # How many of the added tokens are those of the tokenizer.json, and not of the files beside it.
    tokens_in_file: int
    home: Home
    # As its file has it, before the other files had their say.
    in_file: Config | None = None


class Bundle(msgspec.Struct, frozen=True, dict=True):
    compiled: Compiled
    # By names such as `pad_token`.
    roles: dict[str, int]
    companions: Companions
    repairs: tuple[str, ...] = ()
    origin: Origin | None = None

    def derived(self, compiled: Compiled, roles: dict[str, int], repairs: tuple[str, ...] = ()) -> "Bundle":
        """A changed tokenizer, which may be saved back where this one came from."""
        origin = self.origin and Origin(
            None, len(compiled.config.added_tokens), replace(self.origin.home, kept=None)
        )
        return Bundle(compiled, roles, self.companions, repairs, origin)

    def with_defaults(self, call: Call) -> tuple[Config, Call]:
        config, defaults = self.compiled.config, self.companions.call_defaults
        return defaults.apply(config, call) if defaults else (config, call)

    @functools.cached_property
    def target_engine(self) -> Engine:
        """A model for translation marks its targets with another language."""
        from .translation import for_targets

        return for_targets(self.compiled, self.companions).engine

    def __len__(self) -> int:
        return self.compiled.engine.vocab_size(True)

    def vocab(self) -> dict[str, int]:
        return self.compiled.engine.model_vocab() | dict(self.compiled.engine.added_ids())

    def role_token(self, role: str) -> str | None:
        return self.compiled.token_at(self.roles[role]) if role in self.roles else None

    def special_ids(self) -> frozenset[int]:
        config = self.compiled.config
        tokens = {token.content for token in config.added_tokens if token.special}
        ids = {id for token, id in self.compiled.engine.added_ids() if token in tokens}
        # In a tokenizer.json the unknown token may be ordinary text, such as a protein's X.
        if config.rules and config.rules.is_another_format and "unk_token" in self.roles:
            ids.add(self.roles["unk_token"])
        return frozenset(ids)


class Holder(Protocol):
    """A `Tokenizer`, as far as the layers below it know one."""

    _bundle: Bundle
