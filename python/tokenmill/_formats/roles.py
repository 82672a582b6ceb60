"""Which tokens pad, begin, end and mask a text, and what else the files beside a tokenizer.json say."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from .._config import schema
from .._engine.compile import Compiled
from .._engine.options import Call
from .._serialize import serialize
from ..errors import ConfigError

# In the order in which transformers gives ids to those that the vocabulary lacks.
CONVENTIONS = {
    "bos_token": ("<bos>", "[BOS]", "<|bos|>", "<BOS>", "<s>", "<|begin_of_text|>", "<|startoftext|>"),
    "eos_token": ("<eos>", "[EOS]", "<|eos|>", "<EOS>", "</s>", "<|end_of_text|>", "<|endoftext|>"),
    "unk_token": ("<unk>", "[UNK]", "<|unk|>", "<UNK>"),
    "sep_token": ("<sep>", "[SEP]", "<|sep|>", "<SEP>"),
    "pad_token": ("<pad>", "[PAD]", "<|pad|>", "<PAD>", "<|padding|>"),
    "cls_token": ("<cls>", "[CLS]", "<|cls|>", "<CLS>"),
    "mask_token": ("<mask>", "[MASK]", "<|mask|>", "<MASK>"),
}
_ALSO_HTML = ("<s>", "</s>")
is_bracketed = re.compile(r"<.+>|\[.+\]").fullmatch


class CallDefaults(msgspec.Struct, frozen=True):
    """The fields, padding and truncation of a call. None leaves them to the tokenizer.json."""

    pads_left: bool | None = None
    pad_type_id: int = 0
    truncates_left: bool | None = None
    max_length: int | None = None
    type_ids: bool | None = None

    def apply(self, config: schema.Config, call: Call) -> tuple[schema.Config, Call]:
        if self.pad_type_id and config.padding is None:
            padding = schema.Padding(
                strategy="BatchLongest",
                direction="Right",
                pad_id=0,
                pad_type_id=self.pad_type_id,
                pad_token="",
            )
            config = replace(config, padding=padding)
        # Only pairs would get types unasked, and False would also drop those that rows bring with them.
        if call.return_token_type_ids is None and (self.type_ids or call.has_pairs):
            call = call._replace(return_token_type_ids=self.type_ids)
        if call.padding_side is None:
            call = call._replace(padding_side=side(self.pads_left))
        if call.truncation_side is None:
            call = call._replace(truncation_side=side(self.truncates_left))
        needs_length = call.truncation not in (None, False, "do_not_truncate") or call.padding == "max_length"
        if needs_length and call.max_length is None and self.max_length is not None:
            call = call._replace(max_length=self.max_length, truncation=call.truncation or False)
        return config, call


def side(is_left: bool | None) -> str | None:
    return None if is_left is None else "left" if is_left else "right"


class Companions(msgspec.Struct, frozen=True):
    """What transformers keeps outside tokenizer.json. Pickles store it."""

    # By names such as `pad_token`. Chat templates get these as variables.
    special_tokens: dict[str, str] = {}
    # By name; the usual one is `default`.
    chat_templates: dict[str, str] = {}
    call_defaults: CallDefaults | None = None
    # The roles that are stated to have no token.
    vacant_roles: tuple[str, ...] = ()
    unnamed_special_tokens: tuple[str, ...] = ()
    # The rest of tokenizer_config.json, as JSON.
    other_settings: str = "{}"
    # A key of the table of classes.
    class_name: str | None = None
    # Where a release of transformers gives other results.
    notes: tuple[str, ...] = ()

    def with_roles(self, given: Mapping[str, str | None]) -> "Companions":
        """An empty token leaves its role vacant, and None leaves it as it is."""
        tokens = self.special_tokens | {role: token for role, token in given.items() if token is not None}
        vacant = [role for role in CONVENTIONS if not tokens.get(role, role not in self.vacant_roles)]
        tokens = {role: token for role, token in tokens.items() if token}
        return replace(self, special_tokens=tokens, vacant_roles=tuple(vacant))

    def with_defaults(self, **defaults: Any) -> "Companions":
        return replace(self, call_defaults=replace(self.call_defaults or CallDefaults(), **defaults))


def given_roles(compiled: Compiled, given: Mapping[str, str | None]) -> dict[str, int]:
    """The ids for the arguments of `load`."""
    roles = {}
    for role, token in given.items():
        if token is None:
            continue
        if not isinstance(token, str):
            raise TypeError(f"{role} must be a str, not {type(token).__name__}")
        if (id := compiled.engine.token_to_id(token)) is None:
            raise ConfigError(f"{role}={token!r} is not in the vocabulary; add it with with_tokens")
        roles[role] = id
    return roles


def find_roles(compiled: Compiled, companions: Companions, new_tokens: Iterable[str] = ()) -> dict[str, int]:
    """The id of each role that has a token, by names such as `pad_token`.

    `new_tokens` were added after the companions were written, so they may fill a vacant role.
    """
    engine, padding = compiled.engine, compiled.config.padding
    in_file = {"pad_token": padding.pad_id if padding else None, "unk_token": engine.unk_id()}
    for processor in schema.flatten(compiled.config.post_processor):
        if isinstance(processor, schema.BertProcessing | schema.RobertaProcessing):
            in_file |= {"cls_token": processor.cls[1], "sep_token": processor.sep[1]}
    in_file = {
        role: id for role, id in in_file.items() if role == "pad_token" or role not in companions.vacant_roles
    }
    roles, new_tokens = {}, set(new_tokens)
    for role, spellings in CONVENTIONS.items():
        if role in companions.special_tokens:
            id = engine.token_to_id(companions.special_tokens[role])
        elif (id := in_file.get(role)) is None:
            allowed = (it for it in spellings if role not in companions.vacant_roles or it in new_tokens)
            id = _by_convention(compiled, allowed)
        if id is not None:
            roles[role] = id
    return roles


def _by_convention(compiled: Compiled, spellings: Iterable[str]) -> int | None:
    """The first of these that the file sets apart from text, by the plainest sign that any of them has."""
    ids = {it: id for it in spellings if (id := compiled.engine.token_to_id(it)) is not None}
    added = {token.content: token.special for token in compiled.config.added_tokens if token.content in ids}
    template = serialize(compiled.config.post_processor).decode() if ids else ""
    for is_meant in (
        lambda token: f'"{token}"' in template,
        lambda token: added.get(token),
        lambda token: token in added and token not in _ALSO_HTML,
        lambda token: _is_reserved(compiled, token, ids[token]),
    ):
        for token in filter(is_meant, ids):
            return ids[token]
    return None


def _is_reserved(compiled: Compiled, token: str, id: int) -> bool:
    """Whether it was put into the vocabulary, among others in brackets at one end, and not learned."""
    engine, config = compiled.engine, compiled.config

    def are_bracketed(ids: range) -> bool:
        # Ids may be sparse, and the vocabulary bounds the search.
        return all(is_bracketed(engine.id_to_token(id) or "<none>") for id in ids[: engine.vocab_size(True)])

    # Where a file does mark special tokens, those come last, right after the rarest of the learned ones.
    may_be_last = not any(token.special for token in config.added_tokens)
    above = range(id, (engine.largest_id() or 0) + 1)
    if not (are_bracketed(range(id)) or (may_be_last and are_bracketed(above))):
        return False
    return not isinstance(config.model, schema.BPE) or token not in map("".join, config.model.pairs())
