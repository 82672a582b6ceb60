"""Finds tokens that no text can reach. Each rule is a proof, so the list may be short but is never wrong."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ..._config import schema
from ..._config.alphabets import BYTE_ALPHABET, BYTES_OF_UTF8
from ..._engine.compile import compile_config
from ..._engine.options import ragged
from .._encoder import Encoder
from .._traits import Traits

# The rules speak of printable ASCII alone, which the byte alphabet leaves as it is.
_ANY, _PUNCTUATION, _WORD, _NOT_WORD = "[!-~]", r"[!-/:-@\[-`{-~]", "[0-9A-Za-z_]", r"[!-/:-@\[-^`{-~]"
_NEVER_CAPITALIZE = {"lowercase", "nfd", "strip_accents", "bert_strip_marks", "strip", "bytes"}


def unreachable_tokens(encoder: Encoder) -> dict[str, list[str]]:
    """The tokens, in the order of their ids, by the reason."""
    view, traits = encoder.view, encoder.traits
    model, vocab, unk_id = view.config.model, view.model_vocab(), view.unk_id
    given = {*view.added_ids().values(), unk_id, *traits.template_ids}
    # These stand for other text than they spell, and so does whatever is merged from them.
    stand_ins = [] if unk_id is None else [encoder.tok.id_to_token(unk_id) or ""]
    stand_ins += ["<0x"] if getattr(model, "byte_fallback", False) else []
    tokens = [token for token in sorted(vocab, key=vocab.__getitem__) if vocab[token] not in given]
    tokens = [token for token in tokens if not any(stand_in in token for stand_in in stand_ins)]

    if traits.is_byte_level:
        # A whole alphabet is no fault, though UTF-8 has no use for 13 of its bytes.
        tokens = _without(tokens, BYTE_ALPHABET)

    prefix = getattr(model, "continuing_subword_prefix", None) or ""
    suffix = getattr(model, "end_of_word_suffix", None) or ""
    found: dict[str, list[str]] = {}
    for reason, pattern in _impossible_text(traits):
        search = re.compile(pattern).search
        found[reason] = [token for token in tokens if search(token.removeprefix(prefix).removesuffix(suffix))]
        tokens = _without(tokens, found[reason])
    if isinstance(model, schema.BPE):
        found["the merges never lead there"] = _never_merged(model, tokens, vocab)
    return {reason: tokens for reason, tokens in found.items() if tokens}


def _without(tokens: list[str], others: list[str]) -> list[str]:
    gone = set(others)
    return [token for token in tokens if token not in gone]


def _side_by_side(one: str, other: str) -> str:
    return f"{one}{other}|{other}{one}"


def _impossible_text(traits: Traits) -> Iterator[tuple[str, str]]:
    """Patterns of what the model is never given, each with the reason."""
    if traits.is_byte_level:
        alphabet = re.escape("".join(BYTE_ALPHABET[byte] for byte in BYTES_OF_UTF8))
        yield "a character stands for no byte of UTF-8", f"[^{alphabet}]"
    markers = [step.get("unless") or step.get("to") or "" for step in traits.steps]
    if any(re.match(_ANY, marker) for marker in markers):
        return
    operations = [normalizer["op"] for normalizer in traits.normalizers]
    if "lowercase" in operations and set(operations[operations.index("lowercase") :]) <= _NEVER_CAPITALIZE:
        yield "the normalizer leaves no capitals", "[A-Z]"
    cuts = []
    for step in traits.steps:
        match step:
            case {"op": "words"}:
                cuts += [r"[\t\n\r]|. ", _side_by_side(_WORD, _NOT_WORD)]
            case {"class": "whitespace", "behavior": "Removed"}:
                cuts += [r"[\t\n\r]|. "]
            case {"class": "punctuation", "behavior": "Isolated"}:
                cuts += [_side_by_side(_PUNCTUATION, _ANY)]
            case {"class": "digit", "behavior": "Isolated"}:
                cuts += [_side_by_side("[0-9]", _ANY)]
    if cuts:
        yield "the pre-tokenizer splits such text", "|".join(cuts)


def _never_merged(model: schema.BPE, tokens: list[str], vocab: dict[str, int]) -> list[str]:
    if model.ignore_merges and not model.dropout:
        return []
    prefix, suffix = model.continuing_subword_prefix or "", model.end_of_word_suffix or ""
    if prefix or suffix or model.dropout:
        # What the merges make of a token's own text proves nothing here, so any merge counts.
        made = {left.encode() + right.encode()[len(prefix.encode()) :] for left, right in model.pairs()}
        longer = (token for token in tokens if len(token.removeprefix(prefix).removesuffix(suffix)) > 1)
        return [token for token in longer if token.encode() not in made]
    # Merges that give a token inside a word cross neither of its ends, so they give it from its own text.
    bare = schema.Config(model=replace(model, unk_token=None, byte_fallback=False))
    out: dict[str, list[int]] = {}
    compile_config(bare).engine.encode(out, tokens, None, ragged(False, False, "default"), None, 0)
    ids, splits = out["input_ids"], out["row_splits"]
    return [
        token
        for token, start, end in zip(tokens, splits, splits[1:], strict=False)
        if end - start != 1 or ids[start] != vocab[token]
    ]
