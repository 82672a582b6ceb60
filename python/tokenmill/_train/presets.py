"""The pipelines that `train` knows by name."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from .._config import schema as s
from .._config.framing import frame
from .._config.patterns import GPT4
from .._formats.converted import raw
from .._formats.loading import load
from .._formats.roles import CONVENTIONS, Companions
from ..errors import ConfigError
from .blueprint import Blueprint, check_special_tokens


class Preset(NamedTuple):
    config: s.Config
    special_tokens: tuple[str, ...]
    # Whether the template puts a token before a text, and one after it.
    opens: bool = False
    closes: bool = False
    max_token_length: int | None = None


_BPE = s.BPE(vocab=raw({}), merges=raw([]))
_BYTES = s.ByteLevel(add_prefix_space=False, trim_offsets=True)
_METASPACE = s.Metaspace("▁")
_FIVE = ("<pad>", "<unk>", "<s>", "</s>", "<mask>")

PRESETS = {
    "gpt4": Preset(
        s.Config(
            pre_tokenizer=s.PreTokenizers(
                [s.Split({"Regex": GPT4}, "Isolated", invert=False), replace(_BYTES, use_regex=False)]
            ),
            model=_BPE,
            decoder=_BYTES,
        ),
        ("<|endoftext|>",),
    ),
    "gpt2": Preset(s.Config(pre_tokenizer=_BYTES, model=_BPE, decoder=_BYTES), ("<|endoftext|>",)),
    "llama": Preset(
        s.Config(
            pre_tokenizer=replace(_METASPACE, prepend_scheme="first"),
            model=replace(_BPE, byte_fallback=True, fuse_unk=True),
            decoder=s.Decoders(
                [s.Replace({"String": "▁"}, " "), s.ByteFallback(), s.Fuse(), s.StripDecoder(" ", 1, 0)]
            ),
        ),
        ("<unk>", "<s>", "</s>"),
        opens=True,
    ),
    "bert": Preset(
        s.Config(
            normalizer=s.BertNormalizer(clean_text=True, handle_chinese_chars=True, lowercase=True),
            pre_tokenizer=s.BertPreTokenizer(),
            model=s.WordPiece("[UNK]", "##", 100, raw({})),
            decoder=s.WordPieceDecoder("##", cleanup=True),
        ),
        ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
        opens=True,
        closes=True,
    ),
    "unigram": Preset(
        s.Config(
            pre_tokenizer=s.PreTokenizers([s.WhitespaceSplit(), _METASPACE]),
            model=s.Unigram(vocab=raw([])),
            decoder=_METASPACE,
        ),
        _FIVE,
        opens=True,
        closes=True,
    ),
    "words": Preset(
        s.Config(pre_tokenizer=s.Whitespace(), model=s.WordLevel(raw({}), "<unk>")), ("<pad>", "<unk>")
    ),
    # With no split and no limit, a run of one letter would become a token of any length.
    "sequences": Preset(
        s.Config(model=_BPE, decoder=s.Fuse()), _FIVE, opens=True, closes=True, max_token_length=64
    ),
}


def choose_blueprint(preset: str | None, like: Any, special_tokens: Iterable[str] | None) -> Blueprint:
    name = "gpt4" if preset is None else preset
    if not isinstance(name, str) or name not in PRESETS:
        raise ConfigError(f"preset is one of {', '.join(PRESETS)}, not {name!r:.80}")
    given = None if special_tokens is None else check_special_tokens(special_tokens)
    if like is None:
        return _blueprint(name, list(PRESETS[name].special_tokens) if given is None else given)
    if preset is not None:
        raise ConfigError("give preset or like, not both")
    return Blueprint.like(load(like), given or [])


def _blueprint(name: str, tokens: list[str]) -> Blueprint:
    preset = PRESETS[name]
    roles = {
        role: found[0]
        for role, spellings in CONVENTIONS.items()
        if (found := [token for token in spellings if token in tokens])
    }
    model, unk = preset.config.model, roles.get("unk_token")
    if unk is None and not isinstance(model, s.BPE):
        spellings = ", ".join(CONVENTIONS["unk_token"])
        raise ConfigError(
            f"the preset {name} needs an unknown token; add one of {spellings} to special_tokens"
        )
    if isinstance(model, s.Unigram):
        model = replace(model, unk_id=tokens.index(roles["unk_token"]))
    else:
        model = replace(model, unk_token=unk)
    opening = roles.get("cls_token", roles.get("bos_token")) if preset.opens else None
    closing = roles.get("sep_token", roles.get("eos_token")) if preset.closes else None
    markers = {key: (it, tokens.index(it)) for key, it in (("opening", opening), ("closing", closing)) if it}
    second = "B closing" if closing else "opening B"
    template = frame("opening A closing", second, markers.get, int(name == "bert")) if markers else None
    config = replace(preset.config, model=model, post_processor=template)
    return Blueprint(
        config, tokens, tokens, roles, Companions(special_tokens=roles), None, preset.max_token_length
    )
