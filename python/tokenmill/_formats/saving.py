"""The content of a saved tokenizer: one file, or those of a folder that transformers reads too."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from .._config import schema as s
from .._config.document import ROLES, Json
from .._engine.compile import Compiled
from .._engine.templates import sets_type_ids
from .._serialize import serialize
from ..errors import ConfigError
from . import supplement
from .bundle import Bundle
from .choice import TOKENIZER
from .classes import five, naming
from .model import as_trained
from .roles import CONVENTIONS, CallDefaults, Companions, find_roles
from .settings import (
    CONFIG,
    MODEL_CONFIG,
    PLAIN_CLASS,
    SUPPLEMENT,
    TEMPLATE,
    TEMPLATES,
    Settings,
    config_text,
    from_mapping,
    to_mapping,
)
from .source import Source
from .translation import marks_language
from .wrapper import CLEAN_UP, CLEAN_UP_BPE, cleaning, cleans_up


def one_file(saved: Bundle, approximate: bool, beside: Companions = Companions()) -> bytes:  # noqa: B008
    """`beside` is what the other files of its folder state."""
    if (rules := saved.compiled.config.rules) and rules.differences and not approximate:
        title = f"a tokenizer.json alone can give other ids than this {rules.format} tokenizer:"
        advice = "Save it to a folder, which loads exactly, or give approximate=True (--approximate)"
        raise ConfigError("\n- ".join([title, *rules.differences]) + f"\n{advice}")
    data = saved.compiled.export()
    guesses = (
        find_roles(saved.compiled, it) for it in (Companions(), beside)[: 1 + (beside != Companions())]
    )
    if all(guess.items() <= saved.roles.items() for guess in guesses):
        return data
    roles = {role: saved.role_token(role) or "" for role in CONVENTIONS}
    # The model comes last.
    return b"%b,%b:%b}}" % (data[:-2], serialize(ROLES), serialize(roles))


def folder_files(saved: Bundle, model: Mapping[str, Any], is_home: bool) -> dict[str, bytes]:
    """By name. `model` is the folder's config.json, and `is_home` whether the tokenizer came from there."""
    compiled, companions, config = saved.compiled, saved.companions, saved.compiled.config
    settings, files = _settings(saved), {}
    # transformers cleans up after the file's decoder, and would do so twice.
    if cleans_up(config.decoder) and not isinstance(config.model, s.BPE):
        compiled, settings[CLEAN_UP] = compiled.changed(decoder=cleaning(config.decoder, False)), True
    files[TOKENIZER] = compiled.export()
    # Only its own class makes transformers mark targets with their language.
    if (is_home or marks_language(compiled, settings.get("src_lang"))) and (
        kept := _for_its_class(saved, compiled, settings, model)
    ):
        settings = kept
    else:
        settings = _for_a_plain_file(saved, compiled, settings)
        not_added = [token.content for token in from_mapping(settings).tokens_to_add(compiled)]
        if config.rules or not_added or settings.get(CLEAN_UP):
            files[SUPPLEMENT] = supplement.dump(files[TOKENIZER], config.rules or None, not_added)
    if all(re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII) for name in companions.chat_templates):
        for name, template in companions.chat_templates.items():
            files[TEMPLATE if name == "default" else f"{TEMPLATES}/{name}.jinja"] = template.encode()
    else:
        templates = companions.chat_templates.items()
        settings["chat_template"] = [{"name": name, "template": template} for name, template in templates]
    # Sorted, but for the added tokens, whose place at the end tells that tokenmill wrote it.
    order = sorted(settings, key=lambda key: (key == "added_tokens_decoder", key))
    return files | {CONFIG: config_text({key: settings[key] for key in order})}


def _settings(saved: Bundle) -> Json:
    compiled, roles, companions = saved.compiled, saved.roles, saved.companions
    ids = dict(compiled.engine.added_ids())
    added = {ids[it.content]: it for it in compiled.config.added_tokens if it.content in ids}
    settings, found = to_mapping(companions), find_roles(compiled, companions)
    for role in CONVENTIONS:
        # Once stated, a role would make its token an added one, and be a variable of the templates.
        is_free = roles.get(role) in added and not any(
            role in it for it in companions.chat_templates.values()
        )
        if is_free or found.get(role) != roles.get(role):
            settings[role] = saved.role_token(role)
    # With this, readers pass over the older files that the folder may hold.
    settings["added_tokens_decoder"] = {
        str(id): {key: value for key, value in msgspec.structs.asdict(added[id]).items() if key != "id"}
        for id in sorted(added)
    }
    return settings


def _for_its_class(saved: Bundle, in_file: Compiled, stated: Json, model: Mapping[str, Any]) -> Json | None:
    """The config, if the model's own class gives this tokenizer back. Then transformers goes on as it did."""
    if rules := in_file.config.rules:
        if rules.is_another_format:
            return None
        in_file = in_file.changed(rules=msgspec.UNSET)
    settings = replace(from_mapping(stated), model=model)
    try:
        if (name := naming.class_of(settings)) in (None, "PreTrained"):
            return None
        compiled, companions = as_trained(
            in_file, Source(b"", "", settings, standing="model", class_name=name)
        )
    except ConfigError:
        return None
    again, own = (it.call_defaults or CallDefaults() for it in (companions, saved.companions))
    if own.type_ids not in (None, again.type_ids):
        stated, again = stated | _fields(bool(own.type_ids)), replace(again, type_ids=own.type_ids)
    is_same = (compiled.config, find_roles(compiled, companions), again) == (
        saved.compiled.config,
        saved.roles,
        own,
    )
    return stated if is_same else None


def _fields(has_types: bool) -> Json:
    return {"model_input_names": ["input_ids", *["token_type_ids"] * has_types, "attention_mask"]}


def _for_a_plain_file(saved: Bundle, in_file: Compiled, settings: Json) -> Json:
    """A model's own class would build its own pipeline, and may need files that are not there."""
    config, defaults = in_file.config, saved.companions.call_defaults or CallDefaults()
    dropped = ("auto_map", "return_token_type_ids", "fix_mistral_regex", CLEAN_UP_BPE)
    settings = {key: value for key, value in settings.items() if key not in dropped} | {
        "tokenizer_class": PLAIN_CLASS
    }
    if CLEAN_UP in settings:
        settings[CLEAN_UP] = in_file is not saved.compiled
    if not (config.rules and config.rules.unmatched):
        settings.pop("split_special_tokens", None)
    # transformers 4 puts this into the file's own step.
    if isinstance(config.pre_tokenizer, s.ByteLevel):
        settings["add_prefix_space"] = config.pre_tokenizer.add_prefix_space
    if defaults.type_ids is not None:
        settings["return_token_type_ids"] = defaults.type_ids
    has_types = sets_type_ids(config.post_processor) if defaults.type_ids is None else defaults.type_ids
    return settings | _fields(has_types) if has_types or defaults.type_ids is False else settings


def check_not_forced(config: s.Config, model_config: Mapping[str, Any]) -> None:
    settings, model = Settings(model=model_config), config.model
    if (name := naming.class_in_5(settings, "PreTrained")) == "PreTrained":
        return
    is_plain_bpe = isinstance(model, s.BPE) and not (
        model.ignore_merges or model.byte_fallback or model.dropout
    )
    if not is_plain_bpe or name == "Siglip2" or five.splits_otherwise(name, settings, config):
        cause = (
            f"with the model_type {naming.model_type(settings)!r} of its {MODEL_CONFIG}, AutoTokenizer puts"
        )
        advice = "save it to another folder, or give approximate=True (--approximate)"
        raise ConfigError(
            f"{cause} {name}Tokenizer's pipeline in the place of this one, and gives other ids; {advice}"
        )
