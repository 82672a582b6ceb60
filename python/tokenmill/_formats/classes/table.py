"""The classes, by their names without `Tokenizer` or `TokenizerFast`."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ..wrapper import CLEAN_UP
from . import languages, stages
from .stages import Stages


class Frame(NamedTuple):
    """A template, as `framing.frame` takes it. A name is a token, a role, or a setting that gives a token."""

    single: str
    second: str | None = None
    second_type: int = 0
    # Then it is the processor that also trims offsets, with the first and the last of these tokens.
    is_roberta: bool = False


class Numbering(NamedTuple):
    """The entries that stand in for the first pieces of a SentencePiece model, and those after the last."""

    first: tuple[str, ...] = ()
    replaced: int = 0
    last: tuple[str, ...] = ()
    # Pieces such as `1,` are all but ruled out.
    splits_commas: bool = False


class Class(NamedTuple):
    roles: Mapping[str, str] = {}
    # What it is built from where there is no tokenizer.json.
    reads: Literal["vocab.txt", "vocab.json", "letters", "SentencePiece"] | None = None
    stages: Stages | None = None
    frame: Frame | None = None
    # Those that building reads, with their defaults.
    settings: Mapping[str, Any] = {}
    # Those that count beside a tokenizer.json too, since both releases apply them.
    beside: tuple[str, ...] = ()
    # The flags of a role's token, unless the config has its own.
    flags: Mapping[str, str] = {}
    # Its special tokens without a role. A config can list others instead, unless they end its numbering.
    extra: tuple[str, ...] = ()
    numbering: Numbering = Numbering()
    pads_left: bool = False
    # Whether it gives token_type_ids. None where only transformers 4 does.
    type_ids: bool | None = False
    stages_in_5: Stages | None = None

    @property
    def is_in_python(self) -> bool:
        """Then transformers has no backend for it, and its config alone says how it decodes."""
        return self.reads is not None and self.stages is None

    @property
    def has_a_fixed_template(self) -> bool:
        """Then neither release heeds add_bos_token and add_eos_token."""
        is_open = self.frame is None or self.frame.single == "A" or "add_bos_token" in self.frame.single
        return self.is_in_python or not is_open


def _roles(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": token for role, token in tokens.items()}


_END = "<|endoftext|>"
_BERT_ROLES = _roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_GPT2_ROLES = _roles(unk=_END, bos=_END, eos=_END)
_T5_ROLES = _roles(eos="</s>", unk="<unk>", pad="<pad>")
_LLAMA_ROLES = _roles(unk="<unk>", bos="<s>", eos="</s>")
_GEMMA_ROLES = _roles(unk="<unk>", bos="<bos>", eos="<eos>", pad="<pad>")
_MBART50_ROLES = _T5_ROLES | _roles(sep="</s>", cls="<s>", mask="<mask>")
_FAIRSEQ_ROLES = _MBART50_ROLES | _roles(bos="<s>")
_FNET_ROLES = _BERT_ROLES | _roles(unk="<unk>", pad="<pad>")
_ALBERT_ROLES = _FNET_ROLES | _roles(bos="[CLS]", eos="[SEP]")
_DEBERTA_ROLES = _ALBERT_ROLES | _BERT_ROLES
_COHERE_ROLES = _roles(unk="<UNK>", bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>")
_XLNET_ROLES = _FAIRSEQ_ROLES | _roles(sep="<sep>", cls="<cls>")
_ESM_ROLES = _roles(unk="<unk>", cls="<cls>", pad="<pad>", mask="<mask>", eos="<eos>")

ADDS = ("add_bos_token", "add_eos_token")
_CASING = {"do_lower_case": True, "strip_accents": None, "tokenize_chinese_chars": True}
_NO_SPACE, _ADDS_BOS = {"add_prefix_space": False}, {"add_bos_token": True, "add_eos_token": False}
_MASK, _NORMALIZED_MASK = {"mask_token": "lstrip"}, {"mask_token": "lstrip normalized"}
_FAIRSEQ = ("<s>", "<pad>", "</s>", "<unk>")
_NOT_USED = ("<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED")
_CLS_SEP = Frame("[CLS] A [SEP]", "B [SEP]", 1)
BOS_EOS = Frame("add_bos_token A add_eos_token", "add_bos_token B add_eos_token", 1)
_ROBERTA_FRAME = Frame("cls_token A sep_token", is_roberta=True)
LANGUAGE_LAST, _LANGUAGE_FIRST = Frame("A eos_token src_lang"), Frame("src_lang A eos_token")

_BERT = Class(
    _BERT_ROLES, "vocab.txt", stages.BERT, Frame("cls_token A sep_token", "B sep_token", 1),
    _CASING | {CLEAN_UP: True},
    beside=tuple(_CASING), type_ids=True,
)  # fmt: skip
_GPT2 = Class(
    _GPT2_ROLES, "vocab.json", stages.BYTES, Frame("add_bos_token A", "B", 1),
    _NO_SPACE | {"add_bos_token": False}, beside=tuple(_NO_SPACE),
)  # fmt: skip
_QWEN2 = Class(_roles(unk=_END, eos=_END, pad=_END), "vocab.json", stages.QWEN2, Frame("A", "B", 1))
_XLM_ROBERTA = Class(
    _FAIRSEQ_ROLES, "SentencePiece", stages.PIECES, Frame("<s> A </s>", "</s> B </s>"), flags=_MASK,
    numbering=Numbering(_FAIRSEQ, 3, ("<mask>",)), stages_in_5=stages.PIECES_IN_5,
)  # fmt: skip
_MBART = _XLM_ROBERTA._replace(
    frame=LANGUAGE_LAST, settings={"src_lang": "en_XX"}, beside=("src_lang",), extra=languages.MBART,
    numbering=Numbering(_FAIRSEQ, 3, (*languages.MBART, "<mask>")),
)  # fmt: skip

CLASSES = {
    "Bert": _BERT,
    "DistilBert": _BERT._replace(type_ids=False),
    "MPNet": _BERT._replace(
        roles=_FAIRSEQ_ROLES | _roles(unk="[UNK]"), frame=_ROBERTA_FRAME, flags=_MASK, type_ids=False,
        beside=("do_lower_case", "strip_accents"),
    ),
    "Esm": Class(_ESM_ROLES, "vocab.txt", frame=Frame("cls_token A eos_token?", "B eos_token?", 1)),
    "GPT2": _GPT2,
    "Roberta": Class(
        _FAIRSEQ_ROLES, "vocab.json", stages.BYTES, _ROBERTA_FRAME, _NO_SPACE | {"trim_offsets": True},
        beside=("add_prefix_space", "trim_offsets"), flags=_MASK,
    ),
    "Qwen2": _QWEN2,
    "CLIP": Class(
        _GPT2_ROLES | _roles(bos="<|startoftext|>", pad=_END), "vocab.json", stages.CLIP,
        Frame("bos_token A eos_token", is_roberta=True),
    ),
    "Whisper": Class(
        _GPT2_ROLES, "vocab.json", stages.WHISPER,
        Frame("<|startoftranscript|> language task predict_timestamps A eos_token", None, 1),
        _NO_SPACE | {"language": None, "task": None, "predict_timestamps": False},
        beside=("add_prefix_space", "language", "task", "predict_timestamps"),
    ),
    "Wav2Vec2CTC": Class(
        _LLAMA_ROLES | _roles(pad="<pad>"), "letters",
        settings={
            "do_lower_case": False, "word_delimiter_token": "|", "replace_word_delimiter_char": " ",
            "target_lang": None,
        },
    ),
    "T5": Class(
        _T5_ROLES, "SentencePiece", stages.PIECES, Frame("A </s>", "B </s>"),
        {"extra_ids": 100, "legacy": True, "add_prefix_space": True}, beside=("extra_ids",),
        stages_in_5=stages.PIECES_IN_5,
    ),
    "XLMRoberta": _XLM_ROBERTA,
    "Camembert": _XLM_ROBERTA._replace(
        extra=_NOT_USED,
        numbering=Numbering((_NOT_USED[0], "<pad>", _NOT_USED[1], "<unk>", _NOT_USED[2]), 1, ("<mask>",)),
    ),
    "MBart": _MBART,
    "MBart50": _MBART._replace(
        roles=_MBART50_ROLES, frame=_LANGUAGE_FIRST, extra=languages.MBART50, stages_in_5=stages.MBART50_IN_5,
        flags=_NORMALIZED_MASK, numbering=Numbering(_FAIRSEQ, 3, (*languages.MBART50, "<mask>")),
    ),
    "Nllb": _MBART._replace(
        frame=_LANGUAGE_FIRST, settings={"src_lang": "eng_Latn", "legacy_behaviour": False},
        beside=("src_lang", "legacy_behaviour"), flags=_NORMALIZED_MASK, extra=languages.NLLB,
        numbering=Numbering(_FAIRSEQ, 3), stages_in_5=stages.NLLB_IN_5,
    ),
    "Albert": Class(
        _ALBERT_ROLES, "SentencePiece", stages.ALBERT, _CLS_SEP,
        {"do_lower_case": True, "keep_accents": False}, flags=_MASK,
        numbering=Numbering(splits_commas=True), type_ids=None, stages_in_5=stages.ALBERT_IN_5,
    ),
    "DebertaV2": Class(
        _DEBERTA_ROLES, "SentencePiece", stages.DEBERTA, _CLS_SEP,
        {"do_lower_case": False, "split_by_punct": False}, flags={"unk_token": "normalized"}, type_ids=True,
        stages_in_5=stages.DEBERTA_IN_5,
    ),
    "Llama": Class(
        _LLAMA_ROLES, "SentencePiece", stages.LLAMA, BOS_EOS,
        _ADDS_BOS | {"legacy": True, "add_prefix_space": True}, pads_left=True,
        stages_in_5=stages.LLAMA_IN_5,
    ),
    "Gemma": Class(
        _GEMMA_ROLES, "SentencePiece", stages.GEMMA, BOS_EOS, _ADDS_BOS, pads_left=True,
        numbering=Numbering(("pad_token", "eos_token", "bos_token"), 3),
    ),
    # These need a tokenizer.json.
    "PreTrained": Class(type_ids=None),
    "Bloom": Class(),
    "GPTNeoX": _GPT2._replace(
        reads=None, stages=stages.NEOX, settings=_NO_SPACE | dict.fromkeys(ADDS, False)
    ),
    "Qwen3_5": _QWEN2._replace(reads=None, stages=stages.QWEN35),
    "Deberta": _GPT2._replace(reads=None, roles=_DEBERTA_ROLES, settings=_NO_SPACE, type_ids=True),
    "CodeLlama": Class(_LLAMA_ROLES, settings=_ADDS_BOS, pads_left=True),
    "Cohere": Class(_COHERE_ROLES, settings=_ADDS_BOS, pads_left=True),
    "Siglip2": Class(_GEMMA_ROLES | _roles(mask="<mask>"), pads_left=True),
    "XLNet": Class(_XLNET_ROLES, pads_left=True, type_ids=None),
    "Funnel": Class(_XLNET_ROLES, type_ids=None),
    "Barthez": Class(_FAIRSEQ_ROLES),
    "MarkupLM": Class(_FAIRSEQ_ROLES, type_ids=True),
    "XGLM": Class(_T5_ROLES | _roles(bos="<s>", sep="</s>", cls="<s>")),
    "BigBird": Class(_FNET_ROLES | _LLAMA_ROLES),
    "FNet": Class(_FNET_ROLES, type_ids=True),
    "RemBert": Class(_ALBERT_ROLES, type_ids=None),
    "LayoutLMv2": Class(_BERT_ROLES, type_ids=True),
    "Splinter": Class(_BERT_ROLES, type_ids=None),
    "Herbert": Class(_roles(cls="<s>", unk="<unk>", pad="<pad>", mask="<mask>", sep="</s>"), type_ids=None),
    "Nougat": Class(_T5_ROLES | _LLAMA_ROLES),
    "OpenAIGPT": Class(_roles(unk="<unk>")),
    "Pegasus": Class(_T5_ROLES | _roles(mask="<mask_2>")),
    "Reformer": Class(_roles(eos="</s>", unk="<unk>")),
    "Udop": Class(_T5_ROLES | _roles(sep="</s>")),
    "Esmc": Class(_ESM_ROLES),
}  # fmt: skip
