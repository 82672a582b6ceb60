"""What a GGUF file says of its tokenizer, with the defaults and corrections that llama.cpp applies."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, Self

import msgspec

from ..._config.alphabets import BYTE_TOKENS
from ..._config.schema import AddedToken, Lowercase
from ...errors import ConfigError
from ..sentence_piece_file import BYTE, CONTROL, NORMAL, UNKNOWN, USER_DEFINED
from .splits import SPLITS, Splitting

_PREFIX, _TEMPLATE = "tokenizer.ggml.", "tokenizer.chat_template"
_ROLE_KEYS = {
    "bos_token": "bos_token_id", "eos_token": "eos_token_id", "unk_token": "unknown_token_id",
    "sep_token": "seperator_token_id", "pad_token": "padding_token_id", "mask_token": "mask_token_id",
}  # fmt: skip

# These are control tokens whatever their stated type.
_ENDINGS = (
    "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|return|>", "<|call|>", "<|calls|>", "<|flush|>",
    "<|endoftext|>", "<|end_of_text|>", "<end_of_turn>", "<end_of_utterance>", "</s>", "<eos>", "[EOS]",
    "<EOT>", "_<EOT>", "[EOT]", "<turn|>", "<|tool_response>", "<｜end▁of▁sentence｜>", "<|eot|>", "[e~[",
    "<|ifm|im_end|>",
)  # fmt: skip
# So is one spelling of each of these, unless a key gives that part to a token.
_INFILL = {
    ("fim_pre", "prefix"): (
        "<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<｜fim▁begin｜>", "<PRE>", "▁<PRE>",
        "<|code_prefix|>", "<|prefix|>", "<|plamo:fim_prefix|>",
    ),
    ("fim_suf", "suffix"): (
        "<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", "<｜fim▁hole｜>", "<SUF>", "▁<SUF>",
        "<|code_suffix|>", "<|suffix|>", "<|plamo:fim_suffix|>",
    ),
    ("fim_mid", "middle"): (
        "<|fim_middle|>", "<fim-middle>", "<fim_middle>", "<｜fim▁end｜>", "<MID>", "▁<MID>",
        "<|code_middle|>", "<|middle|>", "<|plamo:fim_middle|>",
    ),
    ("fim_pad",): ("<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"),
    ("fim_rep",): ("<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"),
    ("fim_sep",): ("<|file_sep|>", "<|plamo:file_separator|>"),
}  # fmt: skip
# And these are user-defined, so that the replies of gpt-oss show them.
_HARMONY = ("<|channel|>", "<|message|>", "<|start|>", "<|constrain|>")
# Writers mean "none" by -1, which some store unsigned.
_NO_ID = (-1, 2**32 - 1)

Scheme = Literal["never", "first", "always"]


class _Metadata:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def get(self, key: str, kind: Any, default: Any = None) -> Any:
        """A key without a dot is one of the tokenizer's. Without a default, it is required."""
        key = key if "." in key else _PREFIX + key
        if key not in self._values and default is None:
            raise ConfigError(f"the GGUF metadata lacks {key}")
        try:
            return msgspec.convert(self._values.get(key, default), kind)
        except msgspec.ValidationError as error:
            raise ConfigError(f"{key!r:.80}: {error}") from None

    def per_token(self, key: str, kind: Any, default: float, count: int) -> list[Any]:
        if len(values := self.get(key, kind, [default] * count)) != count:
            raise ConfigError(f"{_PREFIX}{key} has {len(values):,} values for {count:,} tokens")
        return list(values)

    def token_id(self, key: str, count: int, default: int = -1) -> int | None:
        if (id := self.get(key, int, -1)) in _NO_ID:
            return default if 0 <= default < count else None
        if not 0 <= id < count:
            raise ConfigError(f"{_PREFIX}{key} is {id:,}, and there are {count:,} tokens")
        return int(id)


class Vocabulary(msgspec.Struct, frozen=True, kw_only=True):
    # In the order of the ids.
    ids: dict[str, int]
    types: list[int]
    added: list[AddedToken]
    # The name of its way to split text, which is empty for a `llama` model.
    pre: str
    # That model has scores, and the others have a splitting and merges.
    splitting: Splitting | None
    merges: list[str]
    scores: list[float]
    add_space_prefix: bool
    prepend_scheme: Scheme
    drops_spaces: bool
    roles: dict[str, str]
    # Those of the roles that go round each text.
    framing: dict[str, str]
    chat_templates: dict[str, str]

    @staticmethod
    def needs(key: str) -> bool:
        return key.startswith((_PREFIX, _TEMPLATE)) or key in ("general.name", "general.architecture")

    @classmethod
    def from_metadata(cls, values: Mapping[str, Any]) -> Self:
        metadata = _Metadata(values)
        model, pre = _model(metadata)
        splitting = SPLITS.get(pre)
        if (
            splitting
            and model == "whitespace"
            and metadata.get(f"{_PREFIX}normalizer.lowercase", bool, pre != model)
        ):
            splitting = splitting._replace(normalizers=(Lowercase(),))
        tokens, ids = _tokens(metadata)
        types = _types(metadata, ids, pre)
        scores = [] if splitting else metadata.per_token("scores", list[float], 0.0, len(ids))
        if any(map(math.isnan, scores)):
            raise ConfigError(f"{_PREFIX}scores holds a value that is not a number")
        adds = {
            "bos_token": metadata.get("add_bos_token", bool, splitting.add_bos if splitting else True),
            "eos_token": metadata.get("add_eos_token", bool, False),
        }
        # llama.cpp overrules the file here.
        adds["bos_token"] |= pre in ("gemma4", "granite-embed-multi-311m")
        # The default of a `gpt2` model, Falcon's 11, is no more than a comma in most others.
        defaults = {role: 11 for role in adds if adds[role] and model != "gemma4"}
        defaults = defaults if splitting else {"unk_token": 0, "bos_token": 1, "eos_token": 2}
        found = {
            role: metadata.token_id(key, len(ids), defaults.get(role, -1)) for role, key in _ROLE_KEYS.items()
        }
        roles = {role: tokens[id] for role, id in found.items() if id is not None}
        for role in adds:
            if adds[role] and role not in roles:
                raise ConfigError(f"the file adds a {role} to each text, but {_PREFIX}{role}_id names none")
        scheme = metadata.get(
            key := f"{_PREFIX}metaspace.prepend_scheme", Scheme, "always" if pre == "mmbert" else "never"
        )
        if scheme != "never" and splitting and splitting.spelling != "escaped":
            raise ConfigError(f"{key} is {scheme!r}, and the tokens of {pre!r} have no mark for a space")
        templates = {
            key[len(_TEMPLATE) + 1 :] or "default": metadata.get(key, str)
            for key in values
            if key == _TEMPLATE or key.startswith(f"{_TEMPLATE}.")
        }
        if any("\0\0" in template for template in templates.values()):
            raise ConfigError(f"{_TEMPLATE} holds zero bytes, so the file is damaged")
        return cls(
            ids=ids,
            types=types,
            added=_added_tokens(metadata, tokens, types),
            pre=pre,
            splitting=splitting,
            merges=metadata.get("merges", list[str]) if splitting else [],
            scores=scores,
            add_space_prefix=metadata.get("add_space_prefix", bool, splitting is None),
            prepend_scheme=scheme,
            drops_spaces=model == "whitespace",
            roles=roles,
            framing={role: roles[role] for role in adds if adds[role]},
            chat_templates=templates,
        )


def _model(metadata: _Metadata) -> tuple[str, str]:
    """Its name, and that of its way to split text."""
    if not (model := metadata.get("model", str, "")):
        raise ConfigError("this GGUF file holds no tokenizer; of a model in several files, load the first")
    advice = "load the tokenizer.json of the model that it was made from"
    if model not in (known := ("llama", "gpt2", "gemma4", "whitespace")):
        raise ConfigError(
            f"{_PREFIX}model is {model!r:.60}, and only {', '.join(known)} are supported; {advice}"
        )
    pre = {"llama": "", "gemma4": "gemma4"}.get(model, metadata.get("pre", str, "") or "default")
    if pre and pre not in SPLITS:
        raise ConfigError(f"{_PREFIX}pre is {pre!r:.60}, a way to split text that is not known; {advice}")
    return model, pre


def _tokens(metadata: _Metadata) -> tuple[list[str], dict[str, int]]:
    # llama.cpp reads them as C strings.
    stated = metadata.get("tokens", list[str])
    tokens = [token.partition("\0")[0] or f"[EMPTY_{id}]" for id, token in enumerate(stated)]
    if not tokens:
        raise ConfigError(f"{_PREFIX}tokens is empty")
    if len(ids := dict(zip(tokens, range(len(tokens)), strict=True))) < len(tokens):
        raise ConfigError(f"{_PREFIX}tokens repeats {Counter(tokens).most_common(1)[0][0]!r:.60}")
    return tokens, ids


def _types(metadata: _Metadata, ids: dict[str, int], pre: str) -> list[int]:
    types = metadata.per_token("token_type", list[int], NORMAL, len(ids))
    if strays := set(types) - set(range(NORMAL, BYTE + 1)):
        raise ConfigError(
            f"{_PREFIX}token_type holds {min(strays)}, which is no type, so the file is damaged"
        )
    if strays := {it for it, kind in zip(ids, types, strict=True) if kind == BYTE} - set(BYTE_TOKENS):
        raise ConfigError(f"{_PREFIX}token_type calls {min(strays)!r:.60} a byte")
    endings = (*_ENDINGS, "<|user|>", "<|observation|>") if pre == "flint" else _ENDINGS
    corrected = dict.fromkeys(endings, CONTROL) | dict.fromkeys(_HARMONY, USER_DEFINED)
    for keys, spellings in _INFILL.items():
        if all(metadata.token_id(f"{key}_token_id", len(ids)) is None for key in keys):
            corrected |= dict.fromkeys([it for it in spellings if it in ids][:1], CONTROL)
    if ids.keys() & {"<|call|>", "<|calls|>"} and ids.keys() & {"<|return|>", "<|flush|>"}:
        corrected["<|end|>"] = USER_DEFINED
    if ids.keys() & {"<|tool_response>", "<|plamo:eos|>", '<rfl:parameter name="'}:
        corrected["</s>"] = NORMAL
    for token in corrected.keys() & ids.keys():
        types[ids[token]] = corrected[token]
    return types


def _added_tokens(metadata: _Metadata, tokens: list[str], types: list[int]) -> list[AddedToken]:
    """A file cannot say which of them swallow white space, so that goes by the model's name."""
    name, architecture = (metadata.get(f"general.{key}", str, "") for key in ("name", "architecture"))
    pre, name = metadata.get("pre", str, ""), name.lower()
    mask, is_phi3 = None, False
    if pre in ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert") or architecture in (
        "nomic-bert-moe",
        "jina-bert-v3",
    ):
        mask = "<mask>"
    elif "phi-3" in name or "phi3" in name:
        is_phi3 = True
    elif "modern-bert" in name:
        mask = "[MASK]"
    return [
        AddedToken(
            id,
            token,
            single_word=False,
            lstrip=token == mask,
            rstrip=is_phi3 and token not in ("<unk>", "<s>", "<|endoftext|>"),
            normalized=False,
            special=kind != USER_DEFINED,
        )
        for id, (token, kind) in enumerate(zip(tokens, types, strict=True))
        if kind in (UNKNOWN, CONTROL, USER_DEFINED)
    ]
