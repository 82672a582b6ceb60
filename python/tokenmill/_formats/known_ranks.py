"""What the makers of well-known rank files use with them, by the SHA-256 of each file."""

from typing import NamedTuple

from .._config.patterns import GPT2, GPT4


class Known(NamedTuple):
    name: str
    pattern: str
    # None if the file does not decide them.
    special_tokens: dict[str, int] | None


_END = "<|endoftext|>"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_DIGITS_OR_MARKS = r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+"
_WORD_OR_MORE = rf"{_CONTRACTION}|{_PREFIX}\p{{L}}+|{_DIGITS_OR_MARKS}[\r\n]*"
_SPACES = r"\s+(?!\S)|\s+"
_CL100K = rf"{_WORD_OR_MORE}|\s++$|\s*[\r\n]|{_SPACES}"
_O200K = (
    rf"{_PREFIX}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_PREFIX}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|{_DIGITS_OR_MARKS}[\r\n/]*|\s*[\r\n]+|{_SPACES}"
)


def _from(first: int, names: list[str]) -> dict[str, int]:
    return {f"<|{name}|>": id for id, name in enumerate(names, first)}


_LLAMA_3_TOKENS = [
    "begin_of_text", "end_of_text", "reserved_special_token_0", "reserved_special_token_1",
    "finetune_right_pad_id", "step_id", "start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag",
    "image", *(f"reserved_special_token_{number}" for number in range(2, 246)),
]  # fmt: skip

KNOWN = {
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": Known(
        "r50k_base", GPT2, {_END: 50256}
    ),
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": Known(
        "p50k_base", GPT2, {_END: 50256}
    ),
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": Known(
        "cl100k_base",
        _CL100K,
        _from(100257, ["endoftext", "fim_prefix", "fim_middle", "fim_suffix"]) | {"<|endofprompt|>": 100276},
    ),
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": Known(
        "o200k_base", _O200K, {_END: 199999, "<|endofprompt|>": 200018}
    ),
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": Known(
        "Llama 3", GPT4, _from(128000, _LLAMA_3_TOKENS)
    ),
    "b34b360dbb493e781e479794586d661700670d65564001f23024971d1f2fa126": Known("Whisper", GPT2, None),
}
