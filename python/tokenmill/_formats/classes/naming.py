"""Which class a model has: the one that its config names, or else the one of its model_type."""

from ...errors import ConfigError
from ..settings import CONFIG, Settings
from .table import CLASSES

ADVICE = "if transformers has a fast tokenizer for it, use tokenmill.load(AutoTokenizer.from_pretrained(...))"


def _inverted(**groups: str) -> dict[str, str]:
    return {member: name for name, members in groups.items() for member in members.split()}


ALIASES = _inverted(
    Bert="ConvBert DPRContextEncoder DPRQuestionEncoder Electra LayoutLM Lxmert MobileBert SqueezeBert",
    DistilBert="DPRReader",
    GPT2="CodeGen",
    Roberta="Bart LED Longformer Mvp",
    Barthez="Blenderbot LayoutLMv3 LayoutXLM",
    T5="MT5",
    PreTrained="TokenizersBackend Parakeet",
)
BY_MODEL_TYPE = _inverted(
    Bert="align bark bert blip bros chinese_clip convbert dpr electra ernie flava git grounding-dino "
    "layoutlm lxmert megatron-bert mm-grounding-dino mobilebert nomic_bert squeezebert tvp vilt visual_bert",
    DistilBert="distilbert",
    MPNet="mpnet",
    Esm="esm",
    GPT2="blip-2 codegen dbrx emu3 gpt2 gpt_bigcode gpt_neo gptj granite instructblip opt phi starcoder2",
    Roberta="bart bridgetower clap data2vec-text ibert led longformer mra mvp roberta roberta-prelayernorm",
    Qwen2="internvl qwen2 qwen2_5_omni qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_moe qwen3_next "
    "qwen3_omni_moe qwen3_vl qwen3_vl_moe",
    Qwen3_5="qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4_exp",
    CLIP="aimv2 clip clipseg groupvit oneformer owlv2 owlvit xclip",
    Whisper="whisper",
    Wav2Vec2CTC="data2vec-audio hubert unispeech unispeech-sat wav2vec2 wav2vec2-bert wav2vec2-conformer",
    T5="longt5 mt5 musicgen musicgen_melody pix2struct switch_transformers t5 umt5",
    XLMRoberta="metaclip_2 xlm-roberta xlm-roberta-xl xmod",
    Camembert="camembert",
    MBart="mbart",
    Nllb="nllb nllb-moe",
    Albert="albert nystromformer yoso",
    DebertaV2="deberta-v2",
    Deberta="deberta",
    Llama="jamba llama llava llava_next ministral mistral mixtral phi3 phimoe vipllava",
    Gemma="gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma shieldgemma2 t5gemma",
    GPTNeoX="falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
    Cohere="aya_vision cohere cohere2",
    PreTrained="modernbert",
    BigBird="big_bird",
    FNet="fnet",
    Funnel="funnel",
    OpenAIGPT="openai-gpt",
    Pegasus="pegasus",
    Reformer="reformer",
    RemBert="rembert",
    XGLM="xglm",
    XLNet="xlnet",
    # These change what their tokenizer.json says, in ways that are not known here.
    RoFormer="roformer",
    SeamlessM4T="seamless_m4t seamless_m4t_v2",
)
# For these model types, transformers 5 takes this class whatever the config names.
FORCED_IN_5 = _inverted(
    Qwen2="qwen2",
    Qwen3_5="qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen4_exp",
    Siglip2="siglip2",
    GPT2="hyperclovax_vision_v2",
    PreTrained="arctic aria bigbird_pegasus ernie4_5 ernie4_5_moe flex_olmo fuyu glm glm4 glm4_moe granite "
    "gpt_bigcode granitemoe granitemoehybrid granitemoeshared internlm2 internlm3 jamba kosmos-2 llava "
    "llava_next minicpm3 minicpmv minimax_m2 ministral mistral mistral3 mixtral modernbert molmo nemotron "
    "nystromformer olmo2 olmo3 pegasus_x persimmon phi3 phi3_v phimoe pix2struct pixtral smolvlm stablelm "
    "umt5 vipllava xlm-roberta-xl",
)
_WITHOUT_CLASS_IN_5 = ("llama", "longt5")


def model_type(settings: Settings) -> str:
    return str(settings.model.get("model_type") or "")


def stated_class(settings: Settings) -> object:
    return settings.stated.get("tokenizer_class") or settings.model.get("tokenizer_class")


def class_of(settings: Settings) -> str | None:
    """None if nothing names one."""
    code = settings.stated.get("auto_map")
    if isinstance(code, list) or (isinstance(code, dict) and code.get("AutoTokenizer")):
        cause = f"the auto_map of its {CONFIG} leaves the pipeline to the model's code, {code!r:.120}"
        raise ConfigError(f"{cause}; give tokenizer_class, or {ADVICE}")
    if stated := stated_class(settings):
        name = str(stated).removesuffix("Fast").removesuffix("Tokenizer")
    elif not (name := BY_MODEL_TYPE.get(model_type(settings), "")):
        return None
    if (name := ALIASES.get(name, name)) not in CLASSES:
        cause = f"its class, {stated or name + 'Tokenizer'!r:.80}, decides its ids and is not known"
        raise ConfigError(f"{cause}; {ADVICE}, or load a file by its own path to run it as it is")
    return name


def class_in_5(settings: Settings, name: str) -> str:
    is_lost = model_type(settings) in _WITHOUT_CLASS_IN_5 and not stated_class(settings)
    return "PreTrained" if is_lost else FORCED_IN_5.get(model_type(settings), name)
