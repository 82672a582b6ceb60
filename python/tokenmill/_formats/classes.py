"""The pipelines that transformers' classes put round a vocabulary."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from .._config import schema
from .._config.document import Json
from .._config.schema import AddedToken, Config
from ..errors import ConfigError
from .converted import Converted, raw
from .roles import CONVENTIONS
from .settings import CONFIG, Settings


def _inverted(**groups: str) -> dict[str, str]:
    return {member: name for name, members in groups.items() for member in members.split()}


# Without the `Tokenizer` or `TokenizerFast` that ends each.
BY_CLASS = _inverted(
    Bert="Bert ConvBert DistilBert DPRContextEncoder DPRQuestionEncoder Electra LayoutLM Lxmert "
    "MobileBert SqueezeBert",
    MPNet="MPNet",
    Esm="Esm",
    GPT2="GPT2 CodeGen",
    Roberta="Roberta Bart LED Longformer Mvp",
    Qwen2="Qwen2",
    CLIP="CLIP",
)
BY_MODEL_TYPE = _inverted(
    Bert="align bert blip bros chinese_clip convbert distilbert dpr electra ernie flava git layoutlm lxmert "
    "megatron-bert mobilebert nomic_bert squeezebert vilt visual_bert",
    MPNet="mpnet",
    Esm="esm",
    GPT2="blip-2 codegen gpt2 gpt_neo gptj opt phi starcoder2",
    Roberta="bart clap data2vec-text ibert led longformer mvp roberta roberta-prelayernorm",
    Qwen2="qwen2 qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_moe qwen3_next qwen3_vl",
    CLIP="clip clipseg groupvit owlv2 owlvit xclip",
)
WITH_MERGES = ("GPT2", "Roberta", "Qwen2", "CLIP")

_END = "<|endoftext|>"
_ROBERTA = {"bos": "<s>", "eos": "</s>", "sep": "</s>", "cls": "<s>", "pad": "<pad>", "mask": "<mask>"}
_ROLES = {
    "Bert": {role: f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")},
    "MPNet": _ROBERTA | {"unk": "[UNK]"},
    "Esm": {role: f"<{role}>" for role in ("unk", "cls", "pad", "mask", "eos")},
    "GPT2": {"unk": _END, "bos": _END, "eos": _END},
    "Roberta": _ROBERTA | {"unk": "<unk>"},
    "Qwen2": {"unk": _END, "eos": _END, "pad": _END},
    "CLIP": {"unk": _END, "bos": "<|startoftext|>", "eos": _END, "pad": _END},
}
_QWEN2_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_CLIP_WORDS = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
# What Python's `strip` removes.
_OUTER_SPACE = r"\A[\s\x1c-\x1f]+|(?<![\s\x1c-\x1f])[\s\x1c-\x1f]+\z"
_BYTES = schema.ByteLevel(add_prefix_space=True, trim_offsets=True)

Marker = tuple[str, int]


class Vocabulary(NamedTuple):
    """A vocabulary with all that its config, or else its class, adds to it."""

    ids: dict[str, int]
    added: dict[str, AddedToken]
    settings: Settings
    defaults: Json

    @classmethod
    def of(cls, class_name: str, ids: dict[str, int], settings: Settings) -> "Vocabulary":
        defaults: Json = {role: _ROLES[class_name].get(role.removesuffix("_token")) for role in CONVENTIONS}
        if class_name != "Bert":
            defaults["model_input_names"] = ["input_ids", "attention_mask"]
        settings = settings.over(defaults)
        added, next_id = {}, len(ids)
        for token in settings.all_tokens():
            added[token.content] = replace(token, id=ids.get(token.content, next_id))
            next_id += token.content not in ids
        return cls(ids, added, settings, defaults)

    def has(self, role: str) -> bool:
        return f"{role}_token" in self.settings.companions.special_tokens

    def marker(self, role: str) -> Marker:
        if not self.has(role):
            raise ConfigError(f"its class needs a {role}_token, which its {CONFIG} sets to none")
        token = self.settings.companions.special_tokens[f"{role}_token"]
        return token, self.added[token].id

    def unknown(self) -> str:
        if (token := self.marker("unk")[0]) not in self.ids:
            raise ConfigError(f"it lacks its unk_token {token!r:.80}, so it is damaged or of another class")
        return token

    def flag(self, name: str, default: bool) -> bool:
        if (value := self.settings.stated.get(name)) not in (None, True, False):
            raise ConfigError(f"{name} in its {CONFIG} must be true or false, not {value!r:.60}")
        return default if value is None else bool(value)


def build(class_name: str, ids: dict[str, int], merges: msgspec.Raw, settings: Settings) -> Converted:
    vocabulary = Vocabulary.of(class_name, ids, settings)
    plain = schema.BPE(vocab=raw(ids), merges=merges, continuing_subword_prefix="", end_of_word_suffix="")
    pipelines = {
        "Bert": _bert,
        "MPNet": _mpnet,
        "GPT2": _gpt2,
        "Roberta": _roberta,
        "Qwen2": _qwen2,
        "CLIP": _clip,
    }
    config = Config(added_tokens=list(vocabulary.added.values()), model=plain)
    return Converted(replace(config, **pipelines[class_name](vocabulary, plain)), vocabulary.defaults)


def template(single: Sequence[Marker | str], second: Sequence[Marker | str]) -> schema.Processor:
    """A pair is `single` and then `second`, which has type 1. "A" and "B" stand for the texts."""

    def pieces(parts: Sequence[Marker | str], type_id: int) -> schema.Template:
        return [
            {"Sequence": schema.Piece(part, type_id)}
            if isinstance(part, str)
            else {"SpecialToken": schema.Piece(part[0], type_id)}
            for part in parts
        ]

    markers = [part for part in (*single, *second) if not isinstance(part, str)]
    tokens = {token: schema.SpecialToken(token, [id], [token]) for token, id in markers}
    return schema.TemplateProcessing(pieces(single, 0), pieces(single, 0) + pieces(second, 1), tokens)


def _bert(vocabulary: Vocabulary, plain: schema.BPE) -> dict[str, Any]:
    is_stated = vocabulary.settings.stated.get("strip_accents") is not None
    first, separator = vocabulary.marker("cls"), vocabulary.marker("sep")
    return {
        "normalizer": schema.BertNormalizer(
            clean_text=True,
            handle_chinese_chars=vocabulary.flag("tokenize_chinese_chars", True),
            lowercase=vocabulary.flag("do_lower_case", True),
            strip_accents=vocabulary.flag("strip_accents", False) if is_stated else None,
        ),
        "pre_tokenizer": schema.BertPreTokenizer(),
        "model": schema.WordPiece(vocabulary.unknown(), "##", 100, plain.vocab),
        "post_processor": template([first, "A", separator], ["B", separator]),
        "decoder": schema.WordPieceDecoder("##", cleanup=True),
    }


def _mpnet(vocabulary: Vocabulary, plain: schema.BPE) -> dict[str, Any]:
    added, settings = dict(vocabulary.added), vocabulary.settings
    is_plain = isinstance(mask := settings.stated["mask_token"], str) and mask in added
    if is_plain and all(token.content != mask for token in settings.added_tokens):
        added[mask] = replace(added[mask], lstrip=True)
    processor = schema.RobertaProcessing(vocabulary.marker("sep"), vocabulary.marker("cls"), True, False)
    return _bert(vocabulary, plain) | {"post_processor": processor, "added_tokens": list(added.values())}


def _gpt2(vocabulary: Vocabulary, plain: schema.BPE) -> dict[str, Any]:
    before, after = (
        [vocabulary.marker(role)]
        if vocabulary.flag(f"add_{role}_token", False) and vocabulary.has(role)
        else []
        for role in ("bos", "eos")
    )
    return {
        "pre_tokenizer": schema.ByteLevel(vocabulary.flag("add_prefix_space", False), trim_offsets=True),
        "post_processor": template([*before, "A", *after], [*before, "B", *after]),
        "decoder": _BYTES,
    }


def _roberta(vocabulary: Vocabulary, plain: schema.BPE) -> dict[str, Any]:
    options = vocabulary.flag("trim_offsets", True), vocabulary.flag("add_prefix_space", False)
    processor = schema.RobertaProcessing(vocabulary.marker("sep"), vocabulary.marker("cls"), *options)
    return _gpt2(vocabulary, plain) | {"post_processor": processor}


def _qwen2(vocabulary: Vocabulary, plain: schema.BPE) -> dict[str, Any]:
    words = schema.Split({"Regex": _QWEN2_WORDS}, "Isolated", invert=False)
    as_bytes = schema.ByteLevel(
        vocabulary.flag("add_prefix_space", False), trim_offsets=True, use_regex=False
    )
    # This class adds its special tokens once more, without the flags that the config gives them.
    named = vocabulary.settings.special_contents()
    added = [
        AddedToken(token.id, content, False, False, False, False, True) if content in named else token
        for content, token in vocabulary.added.items()
    ]
    steps = schema.PreTokenizers([words, as_bytes])
    return _gpt2(vocabulary, plain) | {
        "normalizer": schema.NFC(),
        "pre_tokenizer": steps,
        "added_tokens": added,
    }


def _clip(vocabulary: Vocabulary, plain: schema.BPE) -> dict[str, Any]:
    words = schema.Split({"Regex": _CLIP_WORDS}, "Removed", invert=True)
    one_space = schema.Replace({"Regex": r"\s+"}, " ")
    word_ends, outer_space = (
        schema.Replace({"String": "</w>"}, " "),
        schema.Replace({"Regex": _OUTER_SPACE}, ""),
    )
    return {
        "normalizer": schema.Normalizers([schema.NFC(), one_space, schema.Lowercase()]),
        "pre_tokenizer": schema.PreTokenizers([words, schema.ByteLevel(False, trim_offsets=True)]),
        "model": replace(plain, end_of_word_suffix="</w>", unk_token=vocabulary.unknown()),
        "post_processor": schema.RobertaProcessing(
            vocabulary.marker("eos"), vocabulary.marker("bos"), False, False
        ),
        "decoder": schema.Decoders([_BYTES, word_ends, outer_space]),
    }
