"""Which tokens pad, begin, end and mask a text, and what else the files beside a tokenizer.json say."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from .._config.schema import Config, Padding
from .._engine.compile import Compiled
from .._engine.options import Call
from ..errors import ConfigError

_CONVENTIONS = {
    "pad_token": ("<pad>", "[PAD]", "<|pad|>", "<PAD>", "<|padding|>"),
    "bos_token": ("<bos>", "[BOS]", "<|bos|>", "<BOS>", "<s>", "<|begin_of_text|>", "<|startoftext|>"),
    "eos_token": ("<eos>", "[EOS]", "<|eos|>", "<EOS>", "</s>", "<|end_of_text|>", "<|endoftext|>"),
    "unk_token": ("<unk>", "[UNK]", "<|unk|>", "<UNK>"),
    "mask_token": ("<mask>", "[MASK]", "<|mask|>", "<MASK>"),
}


class CallDefaults(msgspec.Struct, frozen=True):
    """How a transformers tokenizer pads and truncates when it is asked to."""

    pads_left: bool
    pad_type_id: int
    truncates_left: bool
    max_length: int | None

    def apply(self, config: Config, call: Call) -> tuple[Config, Call]:
        padding = Padding(
            strategy="BatchLongest",
            direction="Left" if self.pads_left else "Right",
            pad_id=0,
            pad_type_id=self.pad_type_id,
            pad_token="",
        )
        if call.truncation_side is None and self.truncates_left:
            call = call._replace(truncation_side="left")
        if call.max_length is None and (call.truncation or call.padding == "max_length"):
            call = call._replace(max_length=self.max_length, truncation=call.truncation or False)
        return replace(config, padding=padding), call


class Companions(msgspec.Struct, frozen=True):
    """What transformers keeps outside tokenizer.json. Pickles store it."""

    # By names such as `pad_token`. Chat templates get these as variables.
    special_tokens: dict[str, str] = {}
    # By name; the usual one is `default`.
    chat_templates: dict[str, str] = {}
    # Only from a live tokenizer. A file has its own padding and truncation.
    call_defaults: CallDefaults | None = None

    def with_roles(self, given: Mapping[str, str | None]) -> "Companions":
        tokens = {role: token for role, token in given.items() if token is not None}
        return replace(self, special_tokens=self.special_tokens | tokens)

    @classmethod
    def from_settings(cls, settings: Mapping[str, object]) -> "Companions":
        """`settings` is a tokenizer_config.json, or a live tokenizer's attributes in that form."""
        tokens = {}
        for name, token in settings.items():
            token = token.get("content") if isinstance(token, dict) else token
            if name.endswith("_token") and isinstance(token, str):
                tokens[name] = token
        templates: dict[object, object]
        match settings.get("chat_template"):
            case str(template):
                templates = {"default": template}
            case list(entries):
                templates = {it.get("name"): it.get("template") for it in entries if isinstance(it, dict)}
            case other:
                templates = other if isinstance(other, dict) else {}
        return cls(tokens, {str(name): text for name, text in templates.items() if isinstance(text, str)})


def find_roles(
    compiled: Compiled, given: Mapping[str, str | None], in_file: Mapping[str, str], companions: Companions
) -> dict[str, int]:
    """The id of each role that has a token, by names such as `pad_token`."""
    engine, padding = compiled.engine, compiled.config.padding
    stated = {"pad_token": padding.pad_id if padding else None, "unk_token": engine.unk_id()}
    roles = {}
    for role, conventions in _CONVENTIONS.items():
        if (token := given.get(role)) is not None:
            if not isinstance(token, str):
                raise TypeError(f"{role} must be a str, not {type(token).__name__}")
            if (id := engine.token_to_id(token)) is None:
                raise ConfigError(f"{role}={token!r} is not in the vocabulary; add it with with_tokens")
        elif (id := stated.get(role)) is None:
            spellings = filter(None, (in_file.get(role), companions.special_tokens.get(role), *conventions))
            id = next((id for id in map(engine.token_to_id, spellings) if id is not None), None)
        if id is not None:
            roles[role] = id
    return roles
