"""A class under a config: the values of its settings, its special tokens, and its template."""

from collections.abc import Callable, Mapping
from typing import Any

from ..._config import schema as s
from ..._config.framing import Marker, frame
from ...errors import ConfigError
from ..roles import CONVENTIONS
from ..settings import Settings, check_setting
from .languages import whisper_code
from .table import LANGUAGE_LAST, Class

Values = Mapping[str, Any]


def values_of(kind: Class, stated: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: default if stated.get(name) is None else check_setting(name, stated[name])
        for name, default in kind.settings.items()
    }


def sentinels(count: int) -> list[str]:
    return [f"<extra_id_{number}>" for number in range(count)]


def is_sentinel(token: str) -> bool:
    return "<extra_id_" in token


def with_defaults(kind: Class, settings: Settings) -> Settings:
    """With the class's roles, special tokens, side and language, where the config has none."""
    values, listed = values_of(kind, settings.stated), list(settings.companions.unnamed_special_tokens)
    extra = list(kind.extra) if not listed or set(kind.extra) <= set(kind.numbering.last) else []
    if "extra_ids" in values and not any(map(is_sentinel, listed)):
        extra = sentinels(values["extra_ids"])
    defaults: dict[str, Any] = {role: kind.roles.get(role) for role in CONVENTIONS}
    if kind.pads_left:
        defaults["padding_side"] = "left"
    settings = settings.over(defaults).with_unnamed(extra)
    return settings.under({"src_lang": values["src_lang"]}) if "src_lang" in values else settings


def template_of(kind: Class, values: Values, id_of: Callable[[str], int | None]) -> s.Processor | None:
    """`values` has the tokens of the roles too."""

    def marker(name: str) -> Marker | None:
        if (token := _token(name, values)) is None:
            return None
        if (id := id_of(token)) is None:
            raise ConfigError(
                f"its template needs {token!r:.80}{f' as its {name}' * (name != token)}, which is no token"
            )
        return token, id

    if (shape := LANGUAGE_LAST if values.get("legacy_behaviour") else kind.frame) is None:
        return None
    if shape.is_roberta:
        first, last = filter(None, map(marker, shape.single.split()[::2]))
        trims = values.get("trim_offsets", "cls_token" in shape.single)
        return s.RobertaProcessing(last, first, trims, values.get("add_prefix_space", False))
    return frame(shape.single, shape.second, marker, shape.second_type)


def _token(name: str, values: Values) -> str | None:
    value = values.get(name.removesuffix("?"))
    match name:
        case "add_bos_token" | "add_eos_token":
            return _token(name.removeprefix("add_"), values) if value else None
        case "language":
            return None if value is None else f"<|{whisper_code(value)}|>"
        case "task" if value not in (None, "transcribe", "translate"):
            raise ConfigError(f"task is 'transcribe' or 'translate', not {value!r:.60}")
        case "task":
            return value and f"<|{value}|>"
        case "predict_timestamps":
            return None if value else "<|notimestamps|>"
        case _ if name in CONVENTIONS and value is None:
            raise ConfigError(f"its template needs a {name}, and it has none")
    return value if name.removesuffix("?") in (*CONVENTIONS, "src_lang") else name
