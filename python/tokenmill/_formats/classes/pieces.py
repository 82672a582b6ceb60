"""A SentencePiece model as a class reads it, which is not with the ids of `sentencepiece`."""

import base64

import msgspec

from ..._config import schema as s
from ...errors import ConfigError
from ..converted import added_token, merges_of, raw
from ..sentence_piece_file import CONTROL, UNKNOWN, USER_DEFINED, ModelFile, parse
from .building import Building
from .values import is_sentinel, sentinels

_RULED_OUT = -100
_TURNS = ("<start_of_turn>", "<end_of_turn>")


def build(building: Building, data: bytes) -> s.Config:
    file, name = parse(data), building.name
    if file.algorithm not in ("unigram", "bpe"):
        raise ConfigError(f"it is a {file.algorithm} model, and {name}Tokenizer reads only Unigram and BPE")
    found = sum(map(is_sentinel, building.settings.companions.unnamed_special_tokens))
    if (count := building.values.get("extra_ids")) and count != found:
        raise ConfigError(f"extra_ids is {count}, and its special tokens hold {found} of them")
    scores = _entries(building, file)
    ids = {token: id for id, (token, _) in enumerate(scores)}
    (unk_token,) = ["<unk>"] if "<unk>" in building.kind.numbering.first else file.texts(UNKNOWN)
    if unk_token not in ids:
        raise ConfigError(f"its pieces are not in the order that {name}Tokenizer expects")
    has_bytes = any(isinstance(it, s.ByteFallback) for it in building.stages().decoders)
    model: s.Model = s.Unigram(unk_id=ids[unk_token], vocab=raw(scores), byte_fallback=has_bytes)
    if file.algorithm == "bpe":
        merges = _merges(dict(scores), ids)
        model = s.BPE(
            vocab=raw(ids), merges=merges, unk_token=unk_token, fuse_unk=True, byte_fallback=has_bytes
        )
    own = (
        added_token(ids[text], text, special=kind == CONTROL or (name == "Gemma" and text in _TURNS))
        for text, _, kind in file.pieces
        if kind in (CONTROL, USER_DEFINED) and text in ids
    )
    stages = building.stages(base64.b64encode(file.normalizing.charsmap).decode())
    return building.config(model, ids, building.added(ids, own), stages)


def _entries(building: Building, file: ModelFile) -> list[tuple[str, float]]:
    numbering, values = building.kind.numbering, building.values
    first = [(values.get(it, it), _RULED_OUT if it == "<unk>NOTUSED" else 0.0) for it in numbering.first]
    pieces = [
        (text, score + _RULED_OUT * (numbering.splits_commas and text[-1] == "," and text[-2:-1].isdigit()))
        for text, score, _ in file.pieces[numbering.replaced :]
    ]
    if building.name == "Gemma" and all(text != "\t" for text, _ in pieces):
        pieces = [("\t", 0.0) if text == "<0x09>" else (text, score) for text, score in pieces]
    last = [*numbering.last, *reversed(sentinels(values.get("extra_ids", 0)))]
    return [*first, *pieces, *((token, 0.0) for token in last)]


def _merges(scores: dict[str, float], ids: dict[str, int]) -> msgspec.Raw:
    """Every split of each piece: by its score, and then the longest left part first."""
    pairs = s.BPE(vocab=raw({}), merges=merges_of(list(ids))).pairs()
    pairs.sort(key=lambda it: (-scores[it[0] + it[1]], -len(it[0]), -len(it[1])))
    return raw(pairs)
