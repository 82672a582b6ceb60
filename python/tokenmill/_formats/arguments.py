"""The settings of a config as arguments of `load`. Each takes effect, is in effect already, or raises."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from msgspec.structs import replace

from .._config import schema as s
from .._config.document import Json
from .._config.framing import frame
from .._engine.compile import Compiled
from .._engine.templates import ids_round_a_text
from ..errors import ConfigError
from . import translation
from .classes.beside import PROMPTING
from .classes.naming import ADVICE
from .classes.stages import FIELDS, Stages, sections_with_fields
from .classes.table import ADDS, BOS_EOS, CLASSES, Class
from .classes.values import template_of, values_of
from .roles import CallDefaults, Companions
from .settings import READ, TOKEN_SETTINGS, check_setting, from_mapping, to_mapping, type_ids_of
from .wrapper import (
    CLEAN_UP,
    CLEAN_UP_BPE,
    cleaning,
    cleans_up,
    with_clean_up,
    with_new_special_text,
    with_special_text,
)

_SHAPING = (
    "do_lower_case", "strip_accents", "tokenize_chinese_chars", "keep_accents", "split_by_punct", "legacy",
    "add_prefix_space", "trim_offsets",
)  # fmt: skip
_OTHERS = ("src_lang", "tgt_lang", "split_special_tokens", CLEAN_UP, CLEAN_UP_BPE)
_SWITCHES = (*ADDS, *_SHAPING, *PROMPTING, *_OTHERS)
_FIELDS = ["attention_mask", "input_ids", "token_type_ids"]
# With these values, they ask for what is done anyway.
_INERT: Json = {
    "errors": "replace", "do_basic_tokenize": True, "never_split": None, "sp_model_kwargs": {},
    "remove_space": True, "use_default_system_prompt": False, "spaces_between_special_tokens": False,
}  # fmt: skip


def with_arguments(
    compiled: Compiled, companions: Companions, roles: dict[str, int], given: Mapping[str, Any]
) -> tuple[Compiled, Companions]:
    before, kind = to_mapping(companions), CLASSES[companions.class_name or "PreTrained"]
    if "max_len" in given:
        before.pop("model_max_length", None)
    given = {name: list(it) if isinstance(it, tuple) else it for name, it in given.items()}
    given = {name: it for name, it in given.items() if it is not None or not name.endswith("_side")}
    named = [name for name in given if name.endswith("_token") and name not in ADDS]
    tokens = {name: given[name] for name in TOKEN_SETTINGS if name in given}
    if given.get("model_max_length") is not None:
        given["model_max_length"] = _limit(given["model_max_length"])
    for name in sorted(given.keys() - {*READ, *_SWITCHES, *named, "model_input_names"}):
        if not any(name in known and given[name] == known[name] for known in (before, _INERT)):
            raise _refusal(name, given[name])
    try:
        found, new_tokens = from_mapping(before | given).companions, from_mapping(tokens)
    except (ValueError, TypeError) as error:
        raise ConfigError(str(error)) from None
    if added := new_tokens.tokens_to_add(compiled, {}):
        compiled = with_new_special_text(compiled.with_tokens(added))
    for name in named:
        # Its value is not shown, since a mistaken name may come with an access token.
        if not isinstance(given[name], str) or compiled.engine.token_to_id(given[name]) is None:
            raise ConfigError(f"{name} is no setting, and names no token; extra_special_tokens can add one")
    # None asks for the class's own way, which for accents is a value.
    switches = {name: check_setting(name, given[name]) for name in _SWITCHES if given.get(name) is not None}
    shaping = {
        name: switches.get(name) for name in _SHAPING if name in switches or name == "strip_accents" in given
    }
    compiled = _shaped(compiled, kind, shaping)
    compiled = _framed(compiled, roles, before, switches, given)
    if adds := {name: switches[name] for name in ADDS if name in switches}:
        compiled = _with_ends(compiled, kind, roles, adds)
    if switches.keys() & {CLEAN_UP, CLEAN_UP_BPE}:
        compiled = with_clean_up(compiled, bool((before | switches).get(CLEAN_UP)))
    if "split_special_tokens" in switches:
        compiled = with_special_text(compiled, switches["split_special_tokens"])
    return compiled, _merged(companions, found, given)


def _refusal(name: str, value: object) -> ConfigError:
    return ConfigError(f"{name}={value!r:.60} is no setting that can apply to this tokenizer; {ADVICE}")


def _limit(value: Any) -> int:
    if not isinstance(value, Real) or not float(value) >= 1:
        raise ConfigError(f"model_max_length must be a number from 1 up, or None, not {value!r:.60}")
    return int(min(float(value), 2**62))


def _merged(old: Companions, found: Companions, given: Mapping[str, Any]) -> Companions:
    defaults, type_ids = old.call_defaults or CallDefaults(), type_ids_of(given)
    if type_ids is not None and sorted(map(str, given["model_input_names"])) != _FIELDS[: 2 + type_ids]:
        raise ConfigError(
            "model_input_names must have input_ids and attention_mask, and at most token_type_ids"
        )
    found = replace(
        found,
        special_tokens=old.special_tokens | found.special_tokens,
        chat_templates=found.chat_templates if "chat_template" in given else old.chat_templates,
        class_name=old.class_name,
        notes=old.notes,
    )
    return found.with_defaults(
        pad_type_id=defaults.pad_type_id, type_ids=defaults.type_ids if type_ids is None else type_ids
    )


def _shaped(compiled: Compiled, kind: Class, wanted: Json) -> Compiled:
    """For the settings of the normalizer and the pre-tokenizer."""
    config, own = compiled.config, Stages.of(compiled.config)
    found = own.in_effect()
    has_field = {*FIELDS.get(type(config.normalizer), ()), *FIELDS.get(type(config.pre_tokenizer), ())}
    has_field |= {"trim_offsets"} if isinstance(config.post_processor, s.RobertaProcessing) else set()
    changes = sections_with_fields(config, {name: wanted[name] for name in has_field & wanted.keys()})
    lacking = {
        name: it for name, it in wanted.items() if name not in has_field and it not in (None, found.get(name))
    }
    if own.drops_spaces():
        lacking.pop("add_prefix_space", None)
    if kind is CLASSES["T5"] and "add_prefix_space" not in lacking:
        # It says how the class reads a SentencePiece model, and transformers then has no need to.
        lacking.pop("legacy", None)
    for name, value in lacking.items():
        if kind.reads != "SentencePiece" or name not in kind.settings or own.is_byte_level():
            raise _refusal(name, value)
    if lacking and kind.stages:
        changes |= kind.stages.under(found | lacking, own.charsmap()).sections()
        changes["decoder"] = cleaning(changes["decoder"], cleans_up(config.decoder))
    return compiled.changed(**changes) if changes else compiled


def _framed(
    compiled: Compiled, roles: dict[str, int], before: Json, switches: Json, given: Mapping[str, Any]
) -> Compiled:
    """For the languages and tasks that a template names."""
    id_of = compiled.engine.token_to_id
    tokens = {role: compiled.token_at(id) for role, id in roles.items()}
    for name in ("src_lang", "tgt_lang"):
        if name in switches:
            if not translation.marks_language(compiled, before.get("src_lang")):
                raise _refusal(name, switches[name])
            translation.language_id(compiled, name, switches[name])
    if language := switches.get("src_lang"):
        compiled = translation.in_language(compiled, before["src_lang"], language, id_of(language) or 0)
    if prompting := [name for name in PROMPTING if name in given]:
        if id_of("<|startoftranscript|>") is None:
            raise _refusal(prompting[0], given[prompting[0]])
        values = tokens | values_of(CLASSES["Whisper"], before | dict(given))
        compiled = compiled.changed(post_processor=template_of(CLASSES["Whisper"], values, id_of))
    return compiled


def _with_ends(compiled: Compiled, kind: Class, roles: dict[str, int], adds: dict[str, bool]) -> Compiled:
    steps = list(s.flatten(compiled.config.post_processor))
    before, after = ids_round_a_text(compiled.config.post_processor)
    ends = {name: roles.get(name.removeprefix("add_")) for name in ADDS}
    found = {
        "add_bos_token": before[:1] == [ends["add_bos_token"]],
        "add_eos_token": after[-1:] == [ends["add_eos_token"]],
    }
    if (wanted := found | adds) == found:
        return compiled
    is_open = len(before) + len(after) == sum(found.values()) and not kind.has_a_fixed_template
    for name, value in adds.items():
        if value and ends[name] is None:
            raise ConfigError(
                f"{name}=True needs a {name.removeprefix('add_')}, and there is none; give that too"
            )
        if value != found[name] and not is_open:
            raise _refusal(name, value)
    markers = {
        name: (compiled.token_at(id) or "", id)
        for name, id in ends.items()
        if wanted[name] and id is not None
    }
    template = frame(BOS_EOS.single, BOS_EOS.second, markers.get)
    others = [step for step in steps if isinstance(step, s.ByteLevel)]
    return compiled.changed(post_processor=s.Processors([*others, template]) if others else template)
