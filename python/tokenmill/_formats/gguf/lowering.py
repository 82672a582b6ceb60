"""From a GGUF vocabulary to the nearest tokenizer.json, and the rules that make it exact."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ..._config import schema as s
from ..._config.alphabets import BYTE_ALPHABET
from ..._config.patterns import GPT2
from ..._config.rules import PieceModel, Rules
from ...errors import ConfigError
from ..converted import Converted, merges_by_score, raw
from .decoding import decoder
from .splits import DIGIT, Splitting
from .vocabulary import NORMAL, USER_DEFINED, Vocabulary

_BYTES_OF_UTF8 = (*range(0xC0), *range(0xC2, 0xF5))
# Beyond this, looking for overlaps costs more than assuming one.
_LONGEST_COMPARED = 256


def lower(vocabulary: Vocabulary) -> Converted:
    rules = Rules(version=1, format="GGUF")
    if vocabulary.splitting:
        config = _byte_level(vocabulary, vocabulary.splitting)
    else:
        config, rules = _pieces(vocabulary, rules)
    matching = list(_matching_differences(vocabulary.added))
    config = replace(
        config,
        added_tokens=vocabulary.added,
        post_processor=_template(vocabulary),
        decoder=decoder(vocabulary),
        rules=replace(rules, longest_first=bool(matching), differences=matching + rules.differences),
    )
    settings: dict[str, Any] = dict(vocabulary.roles)
    if vocabulary.chat_templates:
        settings["chat_template"] = vocabulary.chat_templates
    return Converted(config, settings)


def _byte_level(vocabulary: Vocabulary, splitting: Splitting) -> s.Config:
    *patterns, last = splitting.patterns
    steps = [_split(pattern) for pattern in (patterns if last == GPT2 else splitting.patterns)]
    steps.append(s.ByteLevel(add_prefix_space=False, trim_offsets=False, use_regex=last == GPT2))
    if lacking := [
        BYTE_ALPHABET[byte] for byte in _BYTES_OF_UTF8 if BYTE_ALPHABET[byte] not in vocabulary.ids
    ]:
        # Such a byte is dropped, but nothing merges across it.
        members = "".join(rf"\x{{{ord(it):x}}}" for it in lacking)
        steps.append(s.Split({"Regex": f"[{members}]"}, "Removed", invert=False))
    merges = raw(list(_usable_merges(vocabulary)))
    return s.Config(
        pre_tokenizer=steps[0] if len(steps) == 1 else s.PreTokenizers(steps),
        model=s.BPE(vocab=raw(vocabulary.ids), merges=merges, ignore_merges=splitting.ignore_merges),
    )


def _split(pattern: str) -> s.PreTokenizer:
    return s.Digits(True) if pattern == DIGIT else s.Split({"Regex": pattern}, "Isolated", invert=False)


def _usable_merges(vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    ids = vocabulary.ids
    # The first of a repeated merge counts.
    for merge in dict.fromkeys(vocabulary.merges):
        left, _, right = merge.partition(" ")
        if left in ids and right in ids and " " not in right:
            if left + right not in ids:
                raise ConfigError(f"tokenizer.ggml.merges has {merge!r:.60}, which makes no token")
            yield left, right


def _pieces(vocabulary: Vocabulary, rules: Rules) -> tuple[s.Config, Rules]:
    ids, types, unk_token = vocabulary.ids, vocabulary.types, vocabulary.roles["unk_token"]
    # Unlike SentencePiece, llama.cpp can make a token of any type. Only those that were cut out are gone.
    scores = {
        piece: score
        for piece, score, kind in zip(ids, vocabulary.scores, types, strict=True)
        if " " not in piece and piece != unk_token and (kind != USER_DEFINED or "▁" in piece)
    }
    merges, ties = merges_by_score(scores.items())
    differences, model = [], None
    if any(sum(types[ids[piece]] == NORMAL for piece in group) > 1 for group in ties):
        differences.append("of merges that have equal scores, it does not always take the leftmost")
    if any(_joins_unknown_character(piece, ids) for piece in scores):
        differences.append("it merges no character that is not a piece")
        model = PieceModel(
            algorithm="bpe", unk_token=unk_token, unk_score=0, byte_fallback=True, reserved=[], scores=scores
        )
    escape = s.Replace({"String": " "}, "▁")
    config = s.Config(
        normalizer=s.Normalizers([s.Prepend("▁"), escape]) if vocabulary.add_space_prefix else escape,
        model=s.BPE(vocab=raw(ids), merges=merges, unk_token=unk_token, fuse_unk=True, byte_fallback=True),
    )
    return config, replace(rules, equal_ranks=ties, model=model, differences=differences)


def _joins_unknown_character(piece: str, ids: dict[str, int]) -> bool:
    if piece[0] in ids and piece[-1] in ids:
        return False
    return len(piece) == 2 or any(
        end not in ids and rest in ids for end, rest in ((piece[0], piece[1:]), (piece[-1], piece[:-1]))
    )


def _matching_differences(added: list[s.AddedToken]) -> Iterator[str]:
    """Where cutting out the longest token first is not the same as going from left to right."""
    if any(token.lstrip or token.rstrip for token in added):
        yield "its added tokens swallow white space outside ASCII too"
    specials = "\0".join(token.content for token in added if token.special)
    can_hide = any(token.content in specials for token in added if not token.special)
    # Both ways cut a run of one character alike, so the longest such token stands for the rest.
    contents = sorted(token.content for token in added)
    runs = {it[0]: it for it in contents if not it.strip(it[0])}
    if can_hide or _can_overlap([it for it in contents if it.strip(it[0]) or it == runs[it[0]]]):
        yield "of added tokens that overlap in a text, it takes the first and not the longest"


def _can_overlap(tokens: list[str]) -> bool:
    """Whether the end of one is the start of another. `tokens` are sorted."""
    initials = {token[0] for token in tokens}
    for token in tokens:
        if len(token) > _LONGEST_COMPARED:
            return True
        for end in (token[at:] for at in range(1, len(token)) if token[at] in initials):
            first = bisect_right(tokens, end)
            if any(other != token and other.startswith(end) for other in tokens[first : first + 2]):
                return True
    return False


def _template(vocabulary: Vocabulary) -> s.TemplateProcessing | None:
    before, after = vocabulary.before, vocabulary.after
    if not before and not after:
        return None

    def framed(sequence: str, type_id: int) -> s.Template:
        start: s.Template = [{"SpecialToken": s.Piece(token, type_id)} for token in before]
        end: s.Template = [{"SpecialToken": s.Piece(token, type_id)} for token in after]
        return [*start, {"Sequence": s.Piece(sequence, type_id)}, *end]

    tokens = {token: s.SpecialToken(token, [vocabulary.ids[token]], [token]) for token in before + after}
    return s.TemplateProcessing(framed("A", 0), framed("A", 0) + framed("B", 1), tokens)
