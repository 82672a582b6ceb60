"""What each value of `tokenizer.ggml.pre` stands for.

These are the patterns as llama.cpp runs them, which is not always as the model's makers wrote them. In it,
only ASCII letters have a case, and a range of characters never holds white space.
"""

from typing import Literal, NamedTuple

from ..._config import schema as s
from ..._config.patterns import GPT2


class Splitting(NamedTuple):
    # Each splits what the one before has left, and text between matches is kept.
    patterns: tuple[str, ...]
    ignore_merges: bool = False
    add_bos: bool = False
    # What a token is spelled in: bytes, characters, or characters with `▁` for a space.
    spelling: Literal["bytes", "characters", "escaped"] = "bytes"
    normalizers: tuple[s.Normalizer, ...] = ()
    # A run of newlines that is a token is taken whole.
    keeps_newlines: bool = False


DIGIT = r"\p{N}"
_NUMBER, _THREE_DIGITS = r"\p{N}+", r"\p{N}{1,3}"
_CONTRACTION = "(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[^\P{L}a-z]", r"[^\P{L}A-Z]"
_CJK = "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
# From U+0800 to the last common ideograph, and Hangul.
_EASTERN = (
    "[\u0800-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e\u2060-\u2fff\u3001-\u9fa5"
    "\uac00-\ud7ff]+"
)
_CASED_LETTERS = (
    "A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af"
    "\u0370-\u0373\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5"
    "\u03f7-\u0481\u048a-\u052f\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba"
    "\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45"
    "\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4"
    "\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4\u1ff6-\u1ffc\u2102\u2107"
    "\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139\u213c-\u213f"
    "\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d"
    "\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17"
    "\uff21-\uff3a\uff41-\uff5a\U00010400-\U0001044f\U000104b0-\U000104d3\U000104d8-\U000104fb"
    "\U00010c80-\U00010cb2\U00010cc0-\U00010cf2\U000118a0-\U000118df\U0001e900-\U0001e943"
)


def _llama(
    digits: str, *, word: str = r"\p{L}+", symbols: str = rf"{_SYMBOLS}[\r\n]*", spaces: str = _SPACES
) -> str:
    return f"{_CONTRACTION}|{_LEAD}{word}|{digits}|{symbols}|{spaces}"


def _cased(digits: str, ending: str = f"{_CONTRACTION}?", *, with_marks: bool) -> str:
    upper, lower = (rf"[{it}\p{{M}}]" if with_marks else it for it in (_UPPER, _LOWER))
    return _o200k(f"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}", digits)


def _caseless(digits: str) -> str:
    return _o200k(rf"{_LEAD}[\p{{L}}\p{{M}}]+{_CONTRACTION}?", digits)


def _o200k(words: str, digits: str) -> str:
    return rf"{words}|{digits}|{_SYMBOLS}[\r\n/]*|{_SPACES}"


_LLAMA3, _QWEN2 = (_llama(_THREE_DIGITS),), (_llama(DIGIT),)
_BLOOM = " ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"
_DEEPSEEK_WORDS = r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
_DEEPSEEK_V3 = (_THREE_DIGITS, _CJK, rf"{_DEEPSEEK_WORDS}| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}")
_SPARK = (_THREE_DIGITS, _CJK, rf"{_DEEPSEEK_WORDS}| ?[\p{{P}}\p{{S}}]+|[\r\n]|\s+(?!\S)|\s+", DIGIT)
_FLINT = rf"{_LEAD}[\p{{L}}\p{{M}}]+{_CONTRACTION}?| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}"
_DEEPSEEK_LLM = (
    r"[\r\n]",
    rf"\s?[{_CASED_LETTERS}]+",
    "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3001\u3002]+",
    r"(?<!\s)\s+\z",
    _EASTERN,
    _NUMBER,
)
_CHAMELEON = (
    "<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", r"[\t\n]|    |  ", DIGIT, r"[\p{P}!-/:-@\[-`{-~]", GPT2
)  # fmt: skip
_HALVING_SPACES = "|".join(
    [r"\s*[\r\n]+", *(rf"\s{{{1 << power}}}(?!\S)" for power in range(9, 1, -1)), r"\s{1,2}(?!\S)|\s"]
)
_YOUTU_SCRIPTS = (
    "[\uac00-\ud7a3\u3131-\u318e]+|[\uff01\u2026\u201c\u201d\u2018\u2019\u2014\uff1a\uff1b\uff0c\u3001-\u303f"
    f"\ufe30-\ufe4f]+|[\u3105-\u312f]+|{_CJK}"
)
_EXAONE_MOE = _llama(
    DIGIT,
    word=r"\p{L}(?:[\p{L}\p{M}]| \p{L})*",
    symbols=rf"{_SYMBOLS}[\r\n/]?",
    spaces=r"\s*[\r\n]|\s+(?!\S)|\s+",
)
# Digits in threes from the right, and then with the text before the first group left on it. These count the
# digits of a run only near its start, which keeps them linear.
_FROM_THE_RIGHT = r"(?<!\p{N})\p{N}{1,3}(?=(?:\p{N}{3})*+(?!\p{N}))|\p{N}{3}"
_THOUSANDS = rf"\P{{N}}*+{_FROM_THE_RIGHT}|\P{{N}}+"
_SUPERBPE = (_NUMBER, "(?<![0-9]{3})(?=(?:[0-9]{3})++(?![0-9]))", "[0-9]{3}(?=[0-9])")
_AFMOE_SCRIPTS = (
    "[\u4e00-\u9fff\u3400-\u4dbf\u8c48-\ufaff\u3040-\u309f\u30a0-\u30ff\uff65-\uff9f\u2f00-\u2fdf"
    "\u0e40-\u0e7f\u0e80-\u0eff\u1780-\u17ff\u1000-\u109f\uaa60-\uaa7f\ua9e0-\ua9ff\uac00-\ud7af\u1100-\u11ff]+"
)
_HAN = (
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ebef\U0002f800-\U0002fa1f"
)
_KIMI_K2 = rf"[{_HAN}]+|{_LEAD}[^\P{{L}}{_HAN}]+{_CONTRACTION}?|{_THREE_DIGITS}|{_SYMBOLS}[\r\n]*|{_SPACES}"
_RAON_LETTER = rf"[^\P{{L}}{_CJK[1:-1]}"
_RAON = _o200k(rf" ?{_CJK}| ?{_RAON_LETTER}(?: ?{_RAON_LETTER}|\p{{M}})*+", _FROM_THE_RIGHT)
_LINES = r"[^\n]+|\n+"
_TEKKEN = Splitting((_cased(DIGIT, "", with_marks=True),), ignore_merges=True, add_bos=True)
_GPT_4O = Splitting((_cased(_THREE_DIGITS, with_marks=False),))
_ESCAPED = Splitting((_LINES,), spelling="escaped")

_BY_NAMES = {
    "default": Splitting((r"[\p{P}$+<=>^~|]+", GPT2, _NUMBER, "[0-9][0-9][0-9]")),
    "falcon": Splitting((r"[\p{P}$+<=>^~|`]+", GPT2, "[0-9][0-9][0-9]")),
    "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum modern-bert roberta-bpe exaone4 trillion "
    "granite-docling jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code": Splitting((GPT2,)),
    "starcoder refact codeshell exaone minerva-7b command-r smollm mellum2": Splitting((DIGIT, GPT2)),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano": Splitting(
        _LLAMA3, ignore_merges=True, add_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe": Splitting(_LLAMA3),
    "glm4 glm5": Splitting(_LLAMA3, ignore_merges=True),
    "jais-2": Splitting((_llama(_THREE_DIGITS, spaces=_HALVING_SPACES),)),
    "k2-horizon": Splitting((_llama(_THREE_DIGITS, word="[\\p{L}\\p{M}\u200c\u200d]+"),)),
    "minicpm5": Splitting((_THREE_DIGITS, *_LLAMA3), ignore_merges=True),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 domyn-edge hunyuan solar-open grok-2 stablelm2 megrez "
    "bailingmoe bailingmoe2 llada-moe": Splitting(_QWEN2),
    "laguna": Splitting((_LINES, *_QWEN2)),
    "ufakzeka": Splitting((_QWEN2[0].removeprefix(f"{_CONTRACTION}|"),)),
    "qwen35": Splitting((_llama(DIGIT, word=r"[\p{L}\p{M}]+", symbols=r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"),)),
    "seed-coder": Splitting((_llama(DIGIT, symbols=_SYMBOLS),)),
    "exaone-moe": Splitting((_EXAONE_MOE,)),
    "tekken pixtral": _TEKKEN,
    "tekken-num3": _TEKKEN._replace(patterns=(_cased(_FROM_THE_RIGHT, "", with_marks=True),)),
    "nemotron-3.5-embed": _TEKKEN._replace(normalizers=(s.Replace({"Regex": "(?<=[\\[<])\u200c"}, ""),)),
    "gpt-4o llama4 kanana2 talkie minimax-m2": _GPT_4O,
    "inkling2": _GPT_4O._replace(ignore_merges=True),
    "granite-embed-multi-97m": Splitting((_cased(_THREE_DIGITS, with_marks=True),), ignore_merges=True),
    "tiny_aya cohere2moe": Splitting((_THOUSANDS, _caseless(_THREE_DIGITS))),
    "afmoe": Splitting((_THOUSANDS, _AFMOE_SCRIPTS, _DEEPSEEK_V3[-1])),
    "kimi-k2": Splitting((_KIMI_K2,)),
    "youtu": Splitting((_YOUTU_SCRIPTS, _caseless(DIGIT)), ignore_merges=True),
    "deepseek-llm": Splitting(_DEEPSEEK_LLM),
    "deepseek-coder": Splitting((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _EASTERN, DIGIT)),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": Splitting(_DEEPSEEK_V3),
    "spark2_5": Splitting(_SPARK),
    "flint": Splitting((_THREE_DIGITS, _CJK, _FLINT)),
    "raon": Splitting((_RAON,), normalizers=(s.NFC(),)),
    "bloom gpt3-finnish poro-chat": Splitting((_BLOOM,)),
    "viking": Splitting((_BLOOM, DIGIT)),
    "chameleon": Splitting(_CHAMELEON, add_bos=True),
    "superbpe": Splitting(_SUPERBPE),
    "zonos3": Splitting((r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)",)),
    "gemma4 granite-embed-multi-311m mmbert": _ESCAPED._replace(keeps_newlines=True),
    "sarvam-moe domyn-small": _ESCAPED,
    "soprano": Splitting(
        (DIGIT, r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+"),
        spelling="characters",
        normalizers=(s.Replace({"Regex": r"\s+"}, " "), s.Lowercase()),
    ),
    "whitespace": Splitting((r"\S+",), spelling="characters"),
}
SPLITS = {name: splitting for names, splitting in _BY_NAMES.items() for name in names.split()}
