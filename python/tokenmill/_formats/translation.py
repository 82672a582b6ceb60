"""The token of a language, which the template of mBART and NLLB puts on each text."""

import json

from msgspec.structs import replace

from .._config import schema as s
from .._engine.compile import Compiled
from ..errors import ConfigError, EncodeError
from .roles import Companions


def marks_language(compiled: Compiled, language: object) -> bool:
    template = compiled.config.post_processor
    return (
        isinstance(template, s.TemplateProcessing)
        and isinstance(language, str)
        and language in template.special_tokens
    )


def language_id(compiled: Compiled, setting: str, language: object) -> int:
    """A language is an added token, which tells `de_DE` from the piece `de`."""
    if (id := dict(compiled.engine.added_ids()).get(str(language))) is None:
        raise ConfigError(f"{setting} is {language!r:.60}, which is none of its languages")
    return id


def in_language(compiled: Compiled, old: str, new: str, id: int) -> Compiled:
    template = compiled.config.post_processor
    assert isinstance(template, s.TemplateProcessing)

    def swapped(pieces: s.Template) -> s.Template:
        return [
            {kind: replace(it, id=new) if it.id == old else it for kind, it in piece.items()}
            for piece in pieces
        ]

    tokens = {name: it for name, it in template.special_tokens.items() if name != old}
    tokens[new] = s.SpecialToken(new, [id], [new])
    return compiled.changed(
        post_processor=s.TemplateProcessing(swapped(template.single), swapped(template.pair), tokens)
    )


def for_targets(compiled: Compiled, companions: Companions) -> Compiled:
    stated = json.loads(companions.other_settings)
    if not marks_language(compiled, source := stated.get("src_lang")):
        return compiled
    if (target := stated.get("tgt_lang")) is None:
        raise EncodeError("this tokenizer marks targets with their language; load it with tgt_lang")
    return in_language(compiled, source, target, language_id(compiled, "tgt_lang", target))
