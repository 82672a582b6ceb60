"""A model's tokenizer as it was trained with: its files under its class and its config."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from .._config import schema as s
from .._engine.additions import add_tokens
from .._engine.compile import Compiled
from .._files import read_file
from .._serialize import serialize
from ..errors import ConfigError
from .classes import beside, five, naming
from .classes.table import CLASSES, Class
from .recognition import Format
from .roles import Companions
from .settings import CONFIG, Settings, check_setting, type_ids_of
from .source import Source
from .wrapper import CLEAN_UP, CLEAN_UP_BPE, with_clean_up, with_special_text

_FILES = {
    "vocab.txt": "a vocab.txt", "vocab.json": "a vocab.json and a merges.txt", "letters": "a vocab.json",
    "SentencePiece": "a SentencePiece model", None: "a tokenizer.json",
}  # fmt: skip


def name_class(settings: Settings, format: Format, given: Mapping[str, Any]) -> tuple[Settings, str | None]:
    """The settings with those of the arguments that the class reads, and the class if there is one."""
    if "tokenizer_class" in given:
        named = {"tokenizer_class": given["tokenizer_class"], "auto_map": None}
        settings = replace(settings.under(named), is_ours=False, supplement=None)
    if settings.is_ours and format == "tokenizer.json":
        return settings, None
    name = naming.class_of(settings)
    if format in ("ranks", "Tekken") and (name == "PreTrained" or not naming.stated_class(settings)):
        return settings, None
    if name is None:
        _refuse_without_class(settings, format)
        return settings, None
    read = (
        (*CLASSES[name].beside, "add_prefix_space") if format == "tokenizer.json" else CLASSES[name].settings
    )
    return settings.under({it: given[it] for it in read if it in given}), name


def _refuse_without_class(settings: Settings, format: Format) -> None:
    model_type = naming.model_type(settings)
    if format in ("vocab.txt", "vocab.json"):
        example = '"GPT2Tokenizer"' if format == "vocab.json" else '"BertTokenizer"'
        unknown = f", nor does the model_type {model_type!r:.80} tell one" if model_type else ""
        advice = f"give tokenizer_class={example} or the like, or name it in a {CONFIG} beside the file"
        raise ConfigError(
            f"it is a bare {format}, which states no pipeline{unknown}; {advice}; {naming.ADVICE}"
        )
    if format == "SentencePiece" and model_type:
        cause = f"the class of the model_type {model_type!r:.80} decides its ids and is not known"
        raise ConfigError(
            f"{cause}; {naming.ADVICE}, or load the file by its own path for the ids of SentencePiece"
        )


def build(name: str, format: Format, path: str, settings: Settings) -> Source:
    from .classes import pieces, vocabulary
    from .classes.building import Building

    reads = CLASSES[name].reads
    if format != ("vocab.json" if reads == "letters" else reads):
        cause = f"its config names {naming.stated_class(settings) or name + 'Tokenizer'!s:.80}"
        raise ConfigError(
            f"{cause}, which reads {_FILES[reads]}; {naming.ADVICE}, or load a file by its own path"
        )
    building = Building.of(name, settings)
    config = (
        pieces.build(building, read_file(path))
        if format == "SentencePiece"
        else vocabulary.build(building, path)
    )
    # A language is checked with the other arguments.
    applied = frozenset(building.kind.settings.keys() - {"src_lang"})
    return Source(
        serialize(config), path, building.settings, standing="built", class_name=name, applied=applied
    )


def as_trained(compiled: Compiled, source: Source) -> tuple[Compiled, Companions]:
    settings, name, is_built = source.settings, source.class_name, source.standing == "built"
    kind = CLASSES[name or "PreTrained"]
    type_ids = type_ids_of(settings.stated)
    if is_built:
        type_ids = kind.type_ids is not False if type_ids is None else type_ids
    elif source.standing == "native":
        compiled = _with_listed_tokens(compiled, settings)
    elif settings.is_ours:
        type_ids = settings.stated.get("return_token_type_ids")
        if tokens := [it for it in settings.tokens_to_add(compiled) if it.content not in source.not_added]:
            compiled = compiled.with_tokens(tokens)
    elif not source.is_wrapped:
        compiled, settings = _without_the_last_call(compiled, settings)
        _check_mistral_pattern(compiled.config, settings)
        if name is not None:
            if five.runs_the_file(settings, name, compiled.config):
                kind = beside.as_a_plain_file(kind, compiled)
            compiled, settings = beside.apply(kind, compiled, settings)
            type_ids = kind.type_ids if type_ids is None else type_ids
        elif tokens := settings.tokens_to_add(compiled, {}):
            compiled = compiled.with_tokens(tokens)
    is_wanted = _is_set(settings, CLEAN_UP, default=is_built and CLEAN_UP in kind.settings)
    # The first release copied these two settings without following them. Now they come with a supplement.
    follows = bool(settings.supplement) or not settings.is_ours
    if follows and is_wanted and (is_built or source.is_wrapped or _both_clean_up(compiled, settings, kind)):
        compiled = with_clean_up(compiled, True)
    if (
        follows
        and _is_set(settings, "split_special_tokens")
        and not (settings.is_ours and compiled.config.rules)
    ):
        compiled = with_special_text(compiled, True)
    notes = (*source.notes, *(five.notes(name, settings, compiled.config, is_built) if name else ()))
    companions = replace(settings.companions, class_name=name, notes=notes)
    if type_ids is not None:
        companions = companions.with_defaults(type_ids=bool(type_ids))
    return compiled, companions


def _is_set(settings: Settings, name: str, default: bool = False) -> bool:
    return bool(check_setting(name, settings.stated.get(name, default) or False))


def _both_clean_up(compiled: Compiled, settings: Settings, kind: Class) -> bool:
    """transformers 5 spares BPE, where it has a backend."""
    if compiled.config.rules and compiled.config.rules.is_another_format:
        return False
    return (
        kind.is_in_python or not isinstance(compiled.config.model, s.BPE) or _is_set(settings, CLEAN_UP_BPE)
    )


def _without_the_last_call(compiled: Compiled, settings: Settings) -> tuple[Compiled, Settings]:
    """Of the padding and truncation that it left in the file, transformers keeps the sides and the token."""
    padding, truncation, left = compiled.config.padding, compiled.config.truncation, dict[str, Any]()
    if not (padding or truncation):
        return compiled, settings
    if padding and compiled.engine.token_to_id(padding.pad_token) == padding.pad_id:
        left["pad_token"] = padding.pad_token
    for name, it in (("padding_side", padding), ("truncation_side", truncation)):
        left |= {name: it.direction.lower()} if it else {}
    config = replace(compiled.config, padding=None, truncation=None)
    return replace(compiled, config=config), settings.over(left)


def _check_mistral_pattern(config: s.Config, settings: Settings) -> None:
    """transformers then puts Tekken's pattern in, unless the file was saved with it."""
    if settings.stated.get("fix_mistral_regex") and rb"\\p{Lu}" not in serialize(config.pre_tokenizer):
        raise ConfigError(
            f"fix_mistral_regex in its {CONFIG} decides its ids and is not known; {naming.ADVICE}"
        )


def _with_listed_tokens(compiled: Compiled, settings: Settings) -> Compiled:
    """For a format that has a library of its own: only the tokens that the file lacks."""
    lacking = [it for it in settings.all_tokens({}) if compiled.engine.token_to_id(it.content) is None]
    for special, tokens in groupby(lacking, lambda token: token.special):
        compiled = add_tokens(compiled, [token.content for token in tokens], special)
    for token in settings.added_tokens:
        if (id := compiled.engine.token_to_id(token.content)) != token.id:
            cause = f"its config has {token.content!r:.80} at id {token.id}, and the file at {id}"
            raise ConfigError(
                f"{cause}; give the tokenizer_class that numbers them so, or load the file by its own path"
            )
    return compiled
