"""Reads a SentencePiece model, with the ids of `sentencepiece` 0.2.3."""

import base64
import re
from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec.structs import replace

from .._config import schema as s
from .._config.rules import SYMBOLS_DIFFER, PieceDecoder, PieceModel, PieceNormalizer, Rules
from .converted import Converted, added_token, merges_by_score, raw
from .sentence_piece_file import (
    BYTE,
    CONTROL,
    NORMAL,
    UNKNOWN,
    UNUSED,
    USER_DEFINED,
    ModelFile,
    Normalizing,
    parse,
)

_UNKNOWN_PENALTY = 10
# A first piece: its length, then its text, and its score or type or the next piece.
_START = re.compile(rb"\n[\x03-\x7f]\n[\x01-\x7f].{1,127}?[\x15\x18]", re.DOTALL)


def recognizes(head: bytes) -> bool:
    return bool(_START.match(head)) and head[1] >= head[3] + 2 and head[4 + head[3] :][:1] in b"\x15\x18\n"


def read(data: bytes) -> Converted:
    file = parse(data)
    (unk_token,), controls = file.texts(UNKNOWN), file.texts(CONTROL)
    # The other two algorithms find user-defined symbols as they find any piece.
    symbols = file.texts(USER_DEFINED) if file.algorithm in ("bpe", "char") else []
    added = [
        added_token(id, piece.text, special=piece.kind == CONTROL)
        for id, piece in enumerate(file.pieces)
        if piece.kind == CONTROL or (symbols and piece.kind == USER_DEFINED)
    ]
    rules = Rules(
        version=1,
        format="SentencePiece",
        unmatched=controls,
        verbatim=symbols,
        normalizer=_normalizer(file),
        decoder=_decoder(file, unk_token),
    )
    model, rules = _model(file, unk_token, rules)
    config = s.Config(
        added_tokens=added,
        normalizer=s.Normalizers(list(_nearest_normalizers(file))),
        pre_tokenizer=s.Metaspace("▁", "never") if file.algorithm == "word" else None,
        model=model,
        decoder=s.Decoders(list(_nearest_decoders(file))),
        rules=replace(rules, differences=list(_differences(file, rules))),
    )
    roles = {role: text if text in controls else None for role, text in file.roles.items()}
    return Converted(config, roles | {"unk_token": unk_token})


def _normalizer(file: ModelFile) -> PieceNormalizer | None:
    """None if the nearest tokenizer.json does the same."""
    spec = file.normalizing
    if not (spec.charsmap or spec.removes_extra_spaces or file.space_is_suffix):
        return None
    return _piece_normalizer(spec, file.texts(USER_DEFINED), "after" if file.space_is_suffix else "before")


def _piece_normalizer(
    spec: Normalizing, symbols: list[str], side: Literal["before", "after"]
) -> PieceNormalizer:
    return PieceNormalizer(
        charsmap=base64.b64encode(spec.charsmap).decode(),
        symbols=symbols,
        dummy_space=side if spec.adds_dummy_space else "none",
        remove_extra_spaces=spec.removes_extra_spaces,
        escape_spaces=spec.escapes_spaces,
    )


def _decoder(file: ModelFile, unk_token: str) -> PieceDecoder:
    spec, back = file.normalizing, file.denormalizing
    return PieceDecoder(
        unk_token=unk_token,
        unk_surface=file.unk_surface,
        byte_fallback=file.byte_fallback,
        strips="while_empty" if spec.removes_extra_spaces else "first" if spec.adds_dummy_space else "none",
        denormalizer=_piece_normalizer(back, [], "before") if back.charsmap else None,
    )


def _model(file: ModelFile, unk_token: str, rules: Rules) -> tuple[s.Model, Rules]:
    ids = {piece.text: id for id, piece in enumerate(file.pieces)}
    lowest = min((piece.score for piece in file.pieces if piece.kind == NORMAL), default=0.0)
    own = PieceModel(
        algorithm="word",
        unk_token=unk_token,
        unk_score=float(np.float32(lowest - _UNKNOWN_PENALTY)),
        byte_fallback=file.byte_fallback,
        reserved=file.texts(UNKNOWN, CONTROL, UNUSED, BYTE),
    )
    if file.algorithm == "word":
        return s.WordLevel(raw(ids), unk_token), replace(rules, model=own)
    if file.algorithm == "unigram":
        scores = [
            (text, 0.1 * (len(text.encode()) - 1) if kind == USER_DEFINED else score)
            for text, score, kind in file.pieces
        ]
        unigram = s.Unigram(unk_id=ids[unk_token], vocab=raw(scores), byte_fallback=file.byte_fallback)
        return unigram, replace(rules, model=replace(own, algorithm="unigram"))

    kinds = (NORMAL, UNUSED) if file.algorithm == "bpe" else ()
    made = {text: score for text, score, kind in file.pieces if kind in kinds}
    merges, equal_ranks = merges_by_score(made.items())
    unused = [text for text in file.texts(UNUSED) if any(_splits(text, made))]
    if (
        unused
        or any(len(text) == 1 for text in file.texts(CONTROL, UNUSED))
        or _starts_from_no_piece(made, set(rules.verbatim))
    ):
        rules = replace(rules, model=replace(own, algorithm="bpe", scores=made, unused=unused))
    bpe = s.BPE(
        vocab=raw(ids), merges=merges, unk_token=unk_token, fuse_unk=True, byte_fallback=file.byte_fallback
    )
    return bpe, replace(rules, equal_ranks=equal_ranks)


def _splits(text: str, made: dict[str, float]) -> Iterator[tuple[str, str]]:
    """The pairs of symbols that could become `text`."""
    pairs = ((text[:at], text[at:]) for at in range(1, len(text)))
    return (pair for pair in pairs if all(len(part) == 1 or part in made for part in pair))


def _starts_from_no_piece(made: dict[str, float], symbols: set[str]) -> bool:
    """Whether a character that is no piece can still merge, which a list of merges cannot say."""
    strays = set("".join(made)) - made.keys() - symbols
    suspects = (text for text in made if text[0] in strays or text[-1] in strays) if strays else ()
    return any(part in strays for text in suspects for pair in _splits(text, made) for part in pair)


def _nearest_normalizers(file: ModelFile) -> Iterator[s.Normalizer]:
    spec = file.normalizing
    if spec.charsmap:
        yield s.Precompiled(base64.b64encode(spec.charsmap).decode())
    if spec.removes_extra_spaces:
        yield s.Replace({"Regex": " {2,}"}, " ")
        yield s.Replace({"Regex": r"\A | \z"}, "")
    if spec.adds_dummy_space:
        yield s.Replace({"Regex": r"(?<!\A)\z"}, " ") if file.space_is_suffix else s.Prepend(" ")
    if spec.escapes_spaces:
        yield s.Replace({"String": " "}, "▁")


def _nearest_decoders(file: ModelFile) -> Iterator[s.Decoder]:
    yield s.Replace({"String": "▁"}, " ")
    if file.byte_fallback:
        yield s.ByteFallback()
    yield s.Fuse()
    if file.normalizing.adds_dummy_space or file.normalizing.removes_extra_spaces:
        yield s.StripDecoder(" ", 1, 0)


def _differences(file: ModelFile, rules: Rules) -> Iterator[str]:
    spec = file.normalizing
    if rules.unmatched or (file.algorithm == "unigram" and file.byte_fallback):
        yield "it matches the spellings of control pieces, which SentencePiece keeps as text"
    if rules.verbatim or (rules.normalizer and file.texts(USER_DEFINED)):
        yield SYMBOLS_DIFFER
    if spec.charsmap:
        yield "it normalizes by grapheme, which changes decomposed Hangul and stacked accents"
    if spec.removes_extra_spaces:
        yield "it keeps a typed ▁ at the end of a text"
    match rules.model and rules.model.algorithm:
        case "unigram":
            yield "it sums scores in double precision, and so breaks ties in another way, as in -------"
        case "word":
            yield "it gives each unknown word one unknown id"
        case "bpe":
            yield "it keeps unused pieces, and merges no character that is not a piece"
        case _ if file.algorithm == "bpe":
            yield "of merges that have equal scores, it does not always take the leftmost"
