"""The steps of each class, and which of them a setting switches."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..._config import schema as s
from ..._config.patterns import GPT4


class Stages(NamedTuple):
    normalizers: tuple[s.Normalizer, ...] = ()
    pre_tokenizers: tuple[s.PreTokenizer, ...] = ()
    decoders: tuple[s.Decoder, ...] = ()

    @classmethod
    def of(cls, config: s.Config) -> "Stages":
        return cls(
            *(tuple(s.flatten(it)) for it in (config.normalizer, config.pre_tokenizer, config.decoder))
        )

    def sections(self) -> dict[str, Any]:
        def section(steps: tuple[Any, ...], sequence: Callable[[list[Any]], Any]) -> Any:
            return sequence(list(steps)) if len(steps) > 1 else steps[0] if steps else None

        return {
            "normalizer": section(self.normalizers, s.Normalizers),
            "pre_tokenizer": section(self.pre_tokenizers, s.PreTokenizers),
            "decoder": section(self.decoders, s.Decoders),
        }

    def charsmap(self) -> str:
        return next((it.precompiled_charsmap for it in self.normalizers if isinstance(it, s.Precompiled)), "")

    def in_effect(self) -> dict[str, bool]:
        """The settings that switch a step, as these stages have them."""
        steps = [*self.normalizers, *self.pre_tokenizers]
        kinds = set(map(type, steps))
        schemes = {it.prepend_scheme for it in steps if isinstance(it, s.Metaspace)}
        adds_space = any(isinstance(it, s.ByteLevel) and it.add_prefix_space for it in steps)
        return {
            "do_lower_case": s.Lowercase in kinds,
            "strip_accents": s.StripAccents in kinds,
            "keep_accents": s.StripAccents not in kinds,
            "split_by_punct": s.Punctuation in kinds,
            "add_prefix_space": adds_space or s.Prepend in kinds or bool(schemes - {"never"}),
            "legacy": "first" not in schemes,
        }

    def is_byte_level(self) -> bool:
        """Some models name a class of SentencePiece's, and have such a file all the same."""
        return any(isinstance(it, s.ByteLevel) for it in (*self.pre_tokenizers, *self.decoders))

    def drops_spaces(self) -> bool:
        """Then a space before a text changes nothing."""
        kinds = set(map(type, self.pre_tokenizers))
        splits = kinds & {s.BertPreTokenizer, s.Whitespace, s.WhitespaceSplit}
        return bool(splits) and not kinds & {s.Metaspace, s.ByteLevel}

    def under(self, values: Mapping[str, Any], charsmap: str = "") -> "Stages":
        """A class's stages have every optional step, and these are the ones that its settings leave."""
        stages = self
        if _PREFIX in self.normalizers and values.get("legacy") is False:
            stages = self._replace(normalizers=(), pre_tokenizers=(replace(_WORDS, split=False),))
        return Stages(
            *(tuple(filter(None, (_step(it, values, charsmap) for it in steps))) for steps in stages)
        )


def sections_with_fields(config: s.Config, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the values change. As in transformers 4, a step inside a sequence stays as it is."""
    steps = {name: getattr(config, name) for name in ("normalizer", "pre_tokenizer", "post_processor")}
    return {name: new for name, step in steps.items() if step and (new := _with_fields(step, values)) != step}


def _with_fields(step: Any, values: Mapping[str, Any]) -> Any:
    """For the settings that are a field of a step."""
    names = FIELDS.get(type(step), {})
    return replace(step, **{field: values[name] for name, field in names.items() if name in values})


def _step(step: Any, values: Mapping[str, Any], charsmap: str) -> Any:
    adds_space = values.get("add_prefix_space") is not False
    match step:
        case s.Precompiled():
            return s.Precompiled(charsmap) if charsmap else None
        case s.Metaspace():
            scheme = "never" if not adds_space else "first" if values.get("legacy") is False else "always"
            return replace(step, prepend_scheme=scheme)
        case s.Prepend() | s.StripDecoder():
            return step if adds_space else None
        case s.Lowercase():
            return step if values.get("do_lower_case", True) else None
        case s.NFKD() | s.StripAccents():
            return None if values.get("keep_accents") else step
        case s.Punctuation():
            return step if values.get("split_by_punct") else None
    return step if step is _FROM_BYTES else _with_fields(step, values)


FIELDS: dict[type, dict[str, str]] = {
    s.BertNormalizer: {
        "do_lower_case": "lowercase",
        "strip_accents": "strip_accents",
        "tokenize_chinese_chars": "handle_chinese_chars",
    },
    s.ByteLevel: {"add_prefix_space": "add_prefix_space"},
    s.RobertaProcessing: {"add_prefix_space": "add_prefix_space", "trim_offsets": "trim_offsets"},
}

_TO_BYTES, _FROM_BYTES = (s.ByteLevel(add_prefix_space=it, trim_offsets=True) for it in (False, True))
_QWEN2_WORDS = s.Split({"Regex": GPT4.replace(r"\p{N}{1,3}", r"\p{N}")}, "Isolated", invert=False)
_QWEN35_WORDS = (
    _QWEN2_WORDS.pattern["Regex"].replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}")
)
_CLIP_WORDS = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
# What Python's `strip` removes.
STRIP = s.Replace({"Regex": r"\A[\s\x1c-\x1f]+|(?<![\s\x1c-\x1f])[\s\x1c-\x1f]+\z"}, "")

BERT = Stages(
    (s.BertNormalizer(clean_text=True, handle_chinese_chars=True, lowercase=True),),
    (s.BertPreTokenizer(),),
    (s.WordPieceDecoder("##", cleanup=True),),
)
BYTES = Stages((), (_TO_BYTES,), (_FROM_BYTES,))
NEOX = BYTES._replace(normalizers=(s.NFC(),))
QWEN2 = NEOX._replace(pre_tokenizers=(_QWEN2_WORDS, replace(_TO_BYTES, use_regex=False)))
QWEN35 = QWEN2._replace(
    pre_tokenizers=(replace(_QWEN2_WORDS, pattern={"Regex": _QWEN35_WORDS}), QWEN2.pre_tokenizers[1])
)
CLIP = Stages(
    (s.NFC(), s.Replace({"Regex": r"\s+"}, " "), s.Lowercase()),
    (s.Split({"Regex": _CLIP_WORDS}, "Removed", invert=True), _TO_BYTES),
    (_FROM_BYTES, s.Replace({"String": "</w>"}, " "), STRIP),
)
WHISPER = BYTES._replace(decoders=(s.Replace({"Regex": r"\A<\|\d+\.\d+\|>\z"}, ""), _FROM_BYTES))

_MAP, _WORDS, _PREFIX = s.Precompiled(""), s.Metaspace("▁"), s.Prepend("▁")
_ONE_SPACE, _ESCAPE = s.Replace({"Regex": " {2,}"}, " "), s.Replace({"String": " "}, "▁")
_QUOTES = s.Replace({"String": "``"}, '"'), s.Replace({"String": "''"}, '"')
_FROM_PIECES = s.Replace({"String": "▁"}, " "), s.ByteFallback(), s.Fuse()

PIECES = Stages((_MAP, s.Strip(False, True), replace(_ONE_SPACE, content="▁")), (_WORDS,), (_WORDS,))
ALBERT = PIECES._replace(normalizers=(*_QUOTES, s.NFKD(), s.StripAccents(), s.Lowercase(), _MAP, _ONE_SPACE))
DEBERTA = Stages((s.Lowercase(), s.Strip(True, True), _MAP, _ONE_SPACE), (s.Punctuation(), _WORDS), (_WORDS,))
LLAMA = Stages((_PREFIX, _ESCAPE), (), (*_FROM_PIECES, s.StripDecoder(" ", 1, 0)))
GEMMA = Stages((_ESCAPE,), (s.Split({"String": " "}, "MergedWithPrevious", invert=False),), _FROM_PIECES)

# What transformers 5 has in their place.
PIECES_IN_5 = Stages((_MAP,), (s.WhitespaceSplit(), _WORDS))
ALBERT_IN_5 = PIECES_IN_5._replace(normalizers=ALBERT.normalizers[:-1])
DEBERTA_IN_5 = DEBERTA._replace(normalizers=(s.Lowercase(), _MAP, s.Strip(False, True), _ONE_SPACE))
MBART50_IN_5 = PIECES._replace(normalizers=DEBERTA_IN_5.normalizers[1:])
NLLB_IN_5 = PIECES._replace(normalizers=(_MAP, _ONE_SPACE))
LLAMA_IN_5 = Stages((), (replace(_WORDS, split=False),))
