"""From a GGUF vocabulary to the nearest tokenizer.json, and the rules that make it exact."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ..._config import schema as s
from ..._config.alphabets import BYTE_ALPHABET, BYTES_OF_UTF8
from ..._config.framing import frame
from ..._config.patterns import GPT2
from ..._config.rules import PieceModel, Rules
from ...errors import ConfigError
from ..converted import Converted, merges_by_score, merges_into_one, raw
from ..sentence_piece_file import NORMAL, USER_DEFINED
from .decoding import decoder
from .splits import DIGIT, Splitting
from .vocabulary import Vocabulary

# Beyond this, looking for overlaps costs more than assuming one.
_LONGEST_COMPARED = 256
_ESCAPE = s.Replace({"String": " "}, "▁")


def lower(vocabulary: Vocabulary) -> Converted:
    rules = Rules(version=1, format="GGUF")
    if vocabulary.splitting:
        config = _merged(vocabulary, vocabulary.splitting)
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


def _merged(vocabulary: Vocabulary, splitting: Splitting) -> s.Config:
    merges, normalizers = _merges(vocabulary), list(splitting.normalizers)
    model = s.BPE(vocab=raw(vocabulary.ids), merges=raw(merges), ignore_merges=splitting.ignore_merges)
    if splitting.spelling == "bytes":
        steps = _byte_steps(vocabulary, splitting)
    else:
        steps = list(map(_split, splitting.patterns))
        unk_token = vocabulary.roles.get("unk_token") if vocabulary.pre == "soprano" else None
        model = replace(model, unk_token=unk_token, byte_fallback=unk_token is None)
    if splitting.spelling == "escaped":
        normalizers.append(_ESCAPE)
    if splitting.keeps_newlines and not _merges_make_newline_runs(vocabulary.ids, merges):
        model = replace(model, ignore_merges=True)
    if vocabulary.prepend_scheme == "first":
        steps.insert(0, s.Metaspace("▁", "first", split=False))
    elif vocabulary.prepend_scheme == "always":
        normalizers.append(s.Replace({"Regex": r"(?<![^\n])(?=[^\n▁])"}, "▁"))
        steps.append(s.Metaspace("▁", "never"))
    if vocabulary.drops_spaces:
        steps.insert(0, s.WhitespaceSplit())
    return s.Config(
        normalizer=s.Normalizers(normalizers) if normalizers else None,
        pre_tokenizer=steps[0] if len(steps) == 1 else s.PreTokenizers(steps),
        model=model,
    )


def _byte_steps(vocabulary: Vocabulary, splitting: Splitting) -> list[s.PreTokenizer]:
    *patterns, last = splitting.patterns
    steps = [_split(pattern) for pattern in (patterns if last == GPT2 else splitting.patterns)]
    steps.append(s.ByteLevel(add_prefix_space=False, trim_offsets=False, use_regex=last == GPT2))
    if lacking := [
        BYTE_ALPHABET[byte] for byte in BYTES_OF_UTF8 if BYTE_ALPHABET[byte] not in vocabulary.ids
    ]:
        # Such a byte is dropped, but nothing merges across it.
        members = "".join(rf"\x{{{ord(it):x}}}" for it in lacking)
        steps.append(s.Split({"Regex": f"[{members}]"}, "Removed", invert=False))
    return steps


def _split(pattern: str) -> s.PreTokenizer:
    return s.Digits(True) if pattern == DIGIT else s.Split({"Regex": pattern}, "Isolated", invert=False)


def _merges(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    ids, merges = vocabulary.ids, []
    # The first of a repeated merge counts.
    for merge in dict.fromkeys(vocabulary.merges):
        rest, _, right = merge[1:].partition(" ")
        if (left := merge[:1] + rest) not in ids or right not in ids:
            raise ConfigError(f"tokenizer.ggml.merges has {merge!r:.60}, which is not two of its tokens")
        if left + right not in ids:
            raise ConfigError(f"tokenizer.ggml.merges has {merge!r:.60}, which makes no token")
        merges.append((left, right))
    return merges


def _merges_make_newline_runs(ids: dict[str, int], merges: list[tuple[str, str]]) -> bool:
    ranks = {pair: rank for rank, pair in enumerate(merges) if pair[0][0] == "\n"}
    runs = (token for token in ids if not token.strip("\n"))
    return all(merges_into_one(list(run), lambda *pair: ranks.get(pair)) for run in runs)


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
    is_first = vocabulary.add_space_prefix and vocabulary.prepend_scheme == "first"
    if is_first and model:
        raise ConfigError(
            "prepend_scheme 'first' is not supported where a piece has a character that is none"
        )
    prefixes = vocabulary.add_space_prefix and not is_first
    config = s.Config(
        normalizer=s.Normalizers([s.Prepend("▁"), _ESCAPE]) if prefixes else _ESCAPE,
        pre_tokenizer=s.Metaspace("▁", "first", split=False) if is_first else None,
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
    markers = {role: (token, vocabulary.ids[token]) for role, token in vocabulary.framing.items()}
    return frame("bos_token A eos_token", "bos_token B eos_token", markers.get) if markers else None
