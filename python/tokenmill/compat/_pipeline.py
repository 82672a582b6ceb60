"""A tokenizer's components and added tokens, and the engine that is kept equal to them."""

import warnings
from typing import Any, NamedTuple

from msgspec.structs import replace

from .._config import schema
from .._config.document import SECTIONS
from .._engine.compile import Compiled, compile_config
from ._component import changes
from .models import Model


class Pipeline:
    """Changes are compiled in on next use, so that a run of them costs as much as one."""

    def __init__(self, compiled: Compiled, components: dict[str, Any]) -> None:
        self.components = components
        self.tokens = list(compiled.config.added_tokens)
        self.tokens_by_content = {token.content: replace(token, id=0) for token in self.tokens}
        self._latest = _Version(None, compiled)

    def assign(self, section: str, component: Any) -> None:
        before = self.added_ids() if section == "model" and self.tokens else {}
        self.components[section] = component
        changes.note()
        after = self.added_ids() if before else {}
        if moved := [content for content, id in before.items() if after[content] != id]:
            warnings.warn(
                f"this model moves {len(moved)} added tokens, such as {moved[0]!r} from {before[moved[0]]} "
                f"to {after[moved[0]]}; tokenizers moves them only once the file is loaded again",
                stacklevel=4,
            )

    def add(self, tokens: list[schema.AddedToken]) -> int:
        """Returns how many of them are new, or have new flags."""
        count = 0
        for token in tokens:
            if token.content and self.tokens_by_content.get(token.content) != token:
                self.tokens_by_content[token.content] = token
                self.tokens.append(token)
                count += 1
        changes.note()
        return count

    def stages(self) -> dict[str, Any]:
        views = {section: self.components[section] for section in SECTIONS}
        return {section: None if view is None else view._described() for section, view in views.items()}

    def current(self) -> Compiled:
        # Read first, so that a change made meanwhile by another thread is seen on the next call.
        stamp, (seen, compiled) = changes.stamp, self._latest
        if seen is not stamp:
            model: Model = self.components["model"]
            holder = model._compiled
            sections = self.stages() | {"model": holder.config.model, "added_tokens": self.tokens.copy()}
            config = replace(compiled.config, **sections)
            if (config, holder.exact_scores) != (compiled.config, compiled.exact_scores):
                previous = compiled if config.model is compiled.config.model else holder
                compiled = compile_config(
                    config, exact_scores=holder.exact_scores, tuning=compiled.tuning, previous=previous
                )
            self._latest = _Version(stamp, compiled)
        return compiled

    def added_ids(self) -> dict[str, int]:
        return dict(self.current().engine.added_ids())

    def added_tokens(self) -> list[schema.AddedToken]:
        """Each once, with its true id, in order of id."""
        contents = {id: content for content, id in self.added_ids().items()}
        return [replace(self.tokens_by_content[contents[id]], id=id) for id in sorted(contents)]


class _Version(NamedTuple):
    stamp: object
    compiled: Compiled
