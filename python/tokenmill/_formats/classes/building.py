"""Puts a class round a vocabulary."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from ..._config import schema as s
from ...errors import ConfigError
from ..settings import Settings
from .stages import Stages
from .table import CLASSES, Class
from .values import Values, template_of, values_of, with_defaults


class Building(NamedTuple):
    name: str
    kind: Class
    # With the class's defaults.
    settings: Settings
    # Of its settings and its roles.
    values: Values

    @classmethod
    def of(cls, name: str, settings: Settings) -> "Building":
        settings = with_defaults(kind := CLASSES[name], settings)
        return cls(
            name, kind, settings, settings.companions.special_tokens | values_of(kind, settings.stated)
        )

    def unknown(self, ids: dict[str, int]) -> str:
        if (token := self.values.get("unk_token")) not in ids:
            raise ConfigError(f"it lacks its unk_token {token!r:.80}, so it is damaged or of another class")
        return str(token)

    def added(self, ids: dict[str, int], own: Iterable[s.AddedToken] = ()) -> dict[str, s.AddedToken]:
        """By content: the vocabulary's `own` added tokens, and those of the config and the class."""
        added, next_id = {token.content: token for token in own}, len(ids)
        for token in self.settings.all_tokens(self.kind.flags):
            added[token.content] = replace(token, id=ids.get(token.content, next_id))
            next_id += token.content not in ids
        return added

    def config(
        self, model: s.Model, ids: dict[str, int], added: dict[str, s.AddedToken], stages: Stages
    ) -> s.Config:
        template = template_of(
            self.kind, self.values, lambda it: added[it].id if it in added else ids.get(it)
        )
        return s.Config(
            added_tokens=list(added.values()), model=model, post_processor=template, **stages.sections()
        )

    def stages(self, charsmap: str = "") -> Stages:
        return (self.kind.stages or Stages()).under(self.values, charsmap)
