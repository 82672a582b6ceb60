"""Reads another library's tokenizer object, as it is now configured."""

import os
from typing import Any

from msgspec.structs import replace

from .._serialize import serialize
from ..errors import ConfigError
from .roles import CONVENTIONS
from .settings import Settings, from_mapping, type_ids_of
from .source import Source, named
from .wrapper import CLEAN_UP, CLEAN_UP_BPE

_LIVE_SETTINGS = (
    "chat_template", "model_max_length", "padding_side", "truncation_side", "model_input_names",
    "split_special_tokens", "clean_up_tokenization_spaces", "response_template", "chat_control_tokens",
    "sanitize_control_tokens", "src_lang", "tgt_lang", "language", "task", "predict_timestamps",
)  # fmt: skip


def adopt(tokenizer: Any) -> Source:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    name = f"the {type(tokenizer).__name__} object"
    if not callable(getattr(backend, "to_str", None)):
        return _of_another_format(tokenizer, name)
    try:
        data = backend.to_str().encode()
    except Exception as error:
        raise ConfigError(f"{name}: it cannot be written as a tokenizer.json: {error}") from error
    # Our own objects write scores for the usual parser, unless they say otherwise.
    is_live = getattr(backend, "_has_exact_scores", not type(backend).__module__.startswith("tokenmill"))
    if backend is tokenizer:
        return Source(data, name, is_live=is_live)
    with named(name):
        return Source(data, name, _settings(tokenizer), _pretrained_name(tokenizer), is_live, is_wrapped=True)


def _of_another_format(tokenizer: Any, name: str) -> Source:
    from . import ranks, sentence_piece
    from .classes import esm

    with named(name):
        if hasattr(tokenizer, "_mergeable_ranks"):
            return Source.of(ranks.from_encoding(tokenizer), name)
        if hasattr(tokenizer, "serialized_model_proto"):
            _refuse_processor_options(tokenizer)
            return Source.of(sentence_piece.read(tokenizer.serialized_model_proto()), name)
        # A subclass may tokenize in a way of its own.
        if type(tokenizer).__name__ == "EsmTokenizer" and type(tokenizer).__module__.startswith(
            "transformers."
        ):
            settings = _settings(tokenizer)
            data = serialize(esm.from_object(tokenizer, settings))
            return Source(data, name, settings, _pretrained_name(tokenizer), is_wrapped=True)
    expected = (
        "a path, a Hub name, a fast tokenizer, an EsmTokenizer, an Encoding or a SentencePieceProcessor"
    )
    advice = "; for a file's content use loads" if isinstance(tokenizer, bytes | dict) else ""
    raise TypeError(f"expected {expected}, not {type(tokenizer).__name__}{advice}")


def _refuse_processor_options(processor: Any) -> None:
    if not processor.serialized_model_proto():
        raise ConfigError("it has loaded no model")
    for option in ("add_bos", "add_eos", "reverse", "enable_sampling"):
        if getattr(processor, f"_{option}", False):
            raise ConfigError(f"it has {option}=True, which is no part of its model; load one without")


def _pretrained_name(tokenizer: Any) -> str | None:
    place = str(tokenizer.name_or_path or "")
    return os.path.abspath(place) if os.path.isdir(place) else place or None


def _cleans_up(tokenizer: Any) -> bool:
    """transformers 5 spares BPE, unless a setting that 4 lacks says otherwise."""
    is_bpe = type(getattr(getattr(tokenizer, "backend_tokenizer", None), "model", None)).__name__ == "BPE"
    return not is_bpe or bool(getattr(tokenizer, CLEAN_UP_BPE, True))


def _settings(tokenizer: Any) -> Settings:
    stated = {key: value for key in _LIVE_SETTINGS if (value := getattr(tokenizer, key, None)) is not None}
    stated[CLEAN_UP] = bool(stated.get(CLEAN_UP)) and _cleans_up(tokenizer)
    tokens = dict.fromkeys(CONVENTIONS) | tokenizer.special_tokens_map
    # transformers 4 has the unnamed ones in that map.
    unnamed = tokens.pop("additional_special_tokens", None) or getattr(
        tokenizer, "extra_special_tokens", None
    )
    stated["model_specific_special_tokens"] = tokens
    stated["additional_special_tokens"] = list(map(str, unnamed)) if isinstance(unnamed, list) else []
    try:
        settings = from_mapping(stated)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    companions = settings.companions.with_defaults(
        pad_type_id=tokenizer.pad_token_type_id, type_ids=type_ids_of(stated)
    )
    return replace(settings, companions=companions)
