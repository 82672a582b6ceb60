"""Lowers a config to a flat plan for each part of the engine. `rust/core/src/plan.rs` defines their form."""

import os
from collections.abc import Iterator

import msgspec
from msgspec.structs import asdict

from .._config import schema as s
from .._config.document import Json
from .._config.patterns import GPT2
from .._config.rules import NO_RULES, Rules
from ..errors import TokenmillError

ACCELERATORS = (
    "simd", "char_map", "patterns", "byte_table", "scanner", "cache", "lanes", "windows", "queue",
    "fragments", "superwords", "prose", "parts", "lengths", "sums", "decode_table",
)  # fmt: skip


class Tuning(msgspec.Struct, frozen=True):
    """Changes speed and never results."""

    disabled: tuple[str, ...] = ()
    cache_entries: int = 1 << 19
    task_bytes: int = 1 << 15

    @classmethod
    def from_environment(cls) -> "Tuning":
        names = os.environ.get("TOKENMILL_DISABLE", "").replace(",", " ").split()
        if unknown := set(names) - {"all", *ACCELERATORS}:
            raise TokenmillError(f"TOKENMILL_DISABLE takes 'all' or any of {ACCELERATORS}, not {unknown}")
        return cls(ACCELERATORS if "all" in names else tuple(names))


def plan_splitter(
    added: list[s.AddedToken],
    normalizer: s.Normalizer | None,
    pre_tokenizer: s.PreTokenizer | None,
    rules: Rules = NO_RULES,
) -> Json:
    has_spaced_symbol = any(" " in token or "▁" in token for token in rules.verbatim)
    pre_tokenizer = None if rules.model else pre_tokenizer
    if pieces := rules.normalizer:
        escapes = pieces.escape_spaces and (has_spaced_symbol or not isinstance(pre_tokenizer, s.Metaspace))
        normalizer = s.Replace({"String": " "}, "▁") if escapes else None
    normalizers = [{"op": "sentence_piece", **asdict(pieces)}] if pieces else []
    normalizers += [step for member in s.flatten(normalizer) for step in _normalizer(member)]
    steps = [step for member in s.flatten(pre_tokenizer) for step in _steps(member)]
    # As a step, this can run on cached words and not on the whole text.
    match normalizers:
        case [*rest, {"op": "replace", "pattern": {"literal": " "}, "content": str(marker)}] if (
            len(marker) == 1
            and not steps
            and not any(token.normalized for token in added)
            and not has_spaced_symbol
        ):
            normalizers, steps = rest, [{"op": "swap_spaces", "to": marker}]
    matching = {
        name: getattr(rules, name) for name in ("unmatched", "verbatim", "longest_first", "shared_ids")
    }
    return {"added": added, "normalizers": normalizers, "steps": steps, "matching": matching}


def splitter_of(config: s.Config) -> Json:
    return plan_splitter(
        config.added_tokens, config.normalizer, config.pre_tokenizer, config.rules or NO_RULES
    )


def plan_decoder(decoder: s.Decoder | None, rules: Rules = NO_RULES) -> Json:
    if rules.decoder:
        return {"sentence_piece": rules.decoder}
    steps = [{"op": "join"}] if decoder is None else [_decoder(member) for member in s.flatten(decoder)]
    return {"runs_apart" if rules.decodes_runs_apart else "steps": steps}


def _pattern(pattern: s.Pattern) -> Json:
    ((kind, source),) = pattern.items()
    is_literal = kind == "String" or not any(c in r"\.^$*+?()[]{}|" for c in source)
    return {"literal" if is_literal else "regex": source}


_PLAIN_NORMALIZERS = {
    s.NFC: "nfc", s.NFD: "nfd", s.NFKC: "nfkc", s.NFKD: "nfkd", s.Lowercase: "lowercase",
    s.StripAccents: "strip_accents", s.Nmt: "nmt", s.ByteLevelNormalizer: "bytes",
}  # fmt: skip


def _normalizer(normalizer: s.Normalizer) -> Iterator[Json]:
    match normalizer:
        case s.BertNormalizer(clean, chinese, lowercase, accents):
            accents = lowercase if accents is None else accents
            wanted = {"bert_clean": clean, "bert_pad_chinese": chinese, "nfd": accents}
            wanted |= {"bert_strip_marks": accents, "lowercase": lowercase}
            yield from ({"op": op} for op, is_wanted in wanted.items() if is_wanted)
        case s.Strip(left, right):
            yield {"op": "strip", "left": left, "right": right}
        case s.Prepend(text):
            yield {"op": "prepend", "text": text}
        case s.Replace({"Regex": r"\s+"}, " "):
            # Most matches would be one space, replaced by itself.
            yield {"op": "replace", "pattern": {"regex": r"\s{2,}|[^\S ]"}, "content": " "}
        case s.Replace(pattern, content):
            yield {"op": "replace", "pattern": _pattern(pattern), "content": content}
        case s.Precompiled(charsmap):
            yield {"op": "precompiled", "charsmap": charsmap}
        case _:
            yield {"op": _PLAIN_NORMALIZERS[type(normalizer)]}


def _split(pattern: Json, behavior: str, invert: bool = False) -> Json:
    return {"op": "split", "pattern": pattern, "behavior": behavior, "invert": invert}


def _class(name: str, behavior: str) -> Json:
    return {"op": "class", "class": name, "behavior": behavior}


def _steps(pre_tokenizer: s.PreTokenizer) -> Iterator[Json]:
    match pre_tokenizer:
        case s.ByteLevel(add_prefix_space, _, use_regex):
            if add_prefix_space:
                yield {"op": "prefix", "unless": " ", "only_first": False}
            if use_regex:
                yield _split({"regex": GPT2}, "Isolated")
            yield {"op": "bytes"}
        case s.Metaspace(marker, scheme, split):
            if scheme != "never":
                yield {"op": "prefix", "unless": marker, "only_first": scheme == "first"}
            yield {"op": "swap_spaces", "to": marker}
            if split is not False:
                yield _split({"literal": marker}, "MergedWithNext")
        case s.Split(pattern, behavior, invert):
            yield _split(_pattern(pattern), behavior, invert)
        case s.CharDelimiterSplit(delimiter):
            yield _split({"literal": delimiter}, "Removed")
        case s.Whitespace():
            yield {"op": "words"}
        case s.WhitespaceSplit():
            yield _class("whitespace", "Removed")
        case s.BertPreTokenizer():
            yield from (_class("whitespace", "Removed"), _class("punctuation", "Isolated"))
        case s.Punctuation(behavior):
            yield _class("punctuation", behavior)
        case s.Digits(individual):
            yield _class("digit", "Isolated" if individual else "Contiguous")
        case s.UnicodeScripts():
            yield {"op": "scripts"}
        case s.FixedLength(length):
            yield {"op": "fixed_length", "length": length}


def plan_model(model: s.Model, exact_scores: bool, rules: Rules = NO_RULES) -> Json:
    if rules.model:
        return {"op": "sentence_piece", **asdict(rules.model)}
    match model:
        case s.BPE():
            return {
                "op": "bpe",
                "unk_token": model.unk_token,
                "prefix": model.continuing_subword_prefix or "",
                "suffix": model.end_of_word_suffix or "",
                "fuse_unk": bool(model.fuse_unk),
                "byte_fallback": bool(model.byte_fallback),
                "ignore_merges": bool(model.ignore_merges),
                "dropout": model.dropout or 0.0,
                "equal_ranks": rules.equal_ranks,
            }
        case s.WordLevel():
            return {"op": "word_level", "unk_token": model.unk_token}
        case s.WordPiece(unk_token, prefix, max_chars):
            return {"op": "word_piece", "unk_token": unk_token, "prefix": prefix, "max_chars": max_chars}
        case s.Unigram():
            settings = {"unk_id": model.unk_id, "byte_fallback": model.byte_fallback}
            return {"op": "unigram", "exact_scores": exact_scores, **settings}


def _decoder(decoder: s.Decoder) -> Json:
    match decoder:
        case s.WordPieceDecoder(prefix, cleanup):
            return {"op": "word_piece", "prefix": prefix, "cleanup": cleanup}
        case s.Metaspace(marker, scheme):
            return {"op": "metaspace", "replacement": marker, "strip_first": scheme != "never"}
        case s.BPEDecoder(suffix):
            return {"op": "suffix", "suffix": suffix}
        case s.StripDecoder(content, start, stop):
            return {"op": "strip", "content": content, "start": start, "stop": stop}
        case s.Replace(pattern, content):
            return {"op": "replace", "pattern": _pattern(pattern), "content": content}
        case s.CTC(pad_token, delimiter, cleanup):
            return {"op": "ctc", "pad_token": pad_token, "delimiter": delimiter, "cleanup": cleanup}
        case _:
            return {
                "op": {s.ByteLevel: "byte_level", s.ByteFallback: "byte_fallback", s.Fuse: "fuse"}[
                    type(decoder)
                ]
            }
