"""What a class and its config change in a model's tokenizer.json."""

from ..._config import schema as s
from ..._engine.compile import Compiled
from ..settings import Settings
from .stages import Stages, sections_with_fields
from .table import CLASSES, Class
from .values import Values, template_of, values_of, with_defaults

PROMPTING = ("language", "task", "predict_timestamps")


def as_a_plain_file(kind: Class, compiled: Compiled) -> Class:
    """Where transformers 5 runs the file as it is, the two releases agree on no more than that."""
    added = {token.content for token in compiled.config.added_tokens}
    roles = {role: token for role, token in kind.roles.items() if token in added}
    return Class(roles, type_ids=None if kind.type_ids else kind.type_ids)


def apply(kind: Class, compiled: Compiled, settings: Settings) -> tuple[Compiled, Settings]:
    settings = with_defaults(kind, settings)
    if tokens := settings.tokens_to_add(compiled, kind.flags):
        compiled = compiled.with_tokens(tokens)
    config, own, stated = compiled.config, Stages.of(compiled.config), settings.stated
    values = values_of(kind, stated)
    counted = {name: values[name] for name in kind.beside}
    sections = sections_with_fields(config, counted)
    if "src_lang" in counted or any(stated.get(name) for name in PROMPTING if name in counted):
        roles = settings.companions.special_tokens
        sections["post_processor"] = template_of(kind, roles | values, compiled.engine.token_to_id)
    if kind.stages and _is_llama_rebuilt(kind, own, stated):
        sections |= kind.stages.under(values).sections()
    elif kind.stages and _is_t5_rebuilt(kind, own, stated):
        sections |= kind.stages.under({}, own.charsmap()).sections()
    elif kind.stages and isinstance(config.decoder, s.ByteLevel) and len(kind.stages.decoders) > 1:
        # CLIP and Whisper go on with the decoded text in Python.
        sections["decoder"] = kind.stages.sections()["decoder"]
    changes = {name: step for name, step in sections.items() if step != getattr(config, name)}
    return compiled.changed(**changes) if changes else compiled, settings


def _is_llama_rebuilt(kind: Class, own: Stages, stated: Values) -> bool:
    """With add_prefix_space, transformers 4 sets the file aside too. Under `legacy` the two then differ."""
    wanted, found = stated.get("add_prefix_space"), own.in_effect()
    if kind is not CLASSES["Llama"] or wanted is None:
        return False
    is_stale = stated.get("legacy") is False and found["legacy"]
    return bool(wanted != found["add_prefix_space"] or (wanted and is_stale))


def _is_t5_rebuilt(kind: Class, own: Stages, stated: Values) -> bool:
    """Likewise. Both releases then drop the spaces at the end of a text, which flan-t5's file keeps."""
    keeps_spaces = own.pre_tokenizers == (s.Metaspace("▁"),) and s.Strip not in map(type, own.normalizers)
    return kind is CLASSES["T5"] and stated.get("add_prefix_space") is True and keeps_spaces
