"""Cuts a text where its tokens begin and end, for showing it."""

from typing import Literal

from msgspec import Struct

from ..._stored import held
from .._encoder import Encoder

Kind = Literal["token", "unknown", "added", "dropped", "gap"]


@held
class Segment(Struct):
    """A stretch of the text with its ids: several where tokens share a character, none for lost text.

    `added` is a token of the template, and `gap` is text between tokens, such as removed spaces.
    """

    text: str
    ids: list[int]
    kind: Kind


def segments(encoder: Encoder, text: str, seed: int = 0) -> list[Segment]:
    lost: dict[int, Kind] = {}
    for _, start, end, is_dropped in encoder.stretches([text]):
        lost.update(dict.fromkeys(range(start, end), "dropped" if is_dropped else "unknown"))
    found: list[Segment] = []
    done = 0

    def skip_to(end: int) -> None:
        for at in range(done, end):
            kind: Kind = "dropped" if lost.get(at) == "dropped" else "gap"
            if found and found[-1].kind == kind:
                found[-1].text += text[at]
            else:
                found.append(Segment(text[at], [], kind))

    tokens = _tokens(encoder, text, lost, seed)
    last_of_text = max((at for at, (_, span) in enumerate(tokens) if span), default=-1)
    for at, (id, span) in enumerate(tokens):
        if span is None:
            if at > last_of_text and (at or len(tokens) == 1):
                skip_to(len(text))
                done = len(text)
            found.append(Segment(encoder.tok.id_to_token(id) or "", [id], "added"))
            continue
        start, end = span
        if start < done and found[-1].kind in ("token", "unknown"):
            found[-1].text += text[done:end]
            found[-1].ids.append(id)
        else:
            # Trimmed offsets leave out the space that a token begins with.
            if (encoder.tok.id_to_token(id) or "").startswith(("Ġ", "▁", " ")):
                start -= start > done and text[start - 1] == " "
            skip_to(start)
            found.append(Segment(text[max(start, done) : end], [id], "token"))
        if id == encoder.view.unk_id and any(at in lost for at in range(start, end)):
            found[-1].kind = "unknown"
        done = max(done, start, end)
    skip_to(len(text))
    return found


def _tokens(
    encoder: Encoder, text: str, lost: dict[int, Kind], seed: int
) -> list[tuple[int, tuple[int, int] | None]]:
    """Each id with its span of characters, which is None for the template's own."""
    ids, spans = _encode(encoder, text, seed)
    # After a dropped character, the reference's offsets are too low. Those of the text without it are right.
    kept = [at for at in range(len(text)) if lost.get(at) != "dropped"]
    if len(kept) < len(text):
        same_ids, own_spans = _encode(encoder, "".join(text[at] for at in kept), seed)
        if same_ids == ids and all(span is None or span[0] < span[1] <= len(kept) for span in own_spans):
            spans = [span and (kept[span[0]], kept[span[1] - 1] + 1) for span in own_spans]
    return list(zip(ids, spans, strict=True))


def _encode(encoder: Encoder, text: str, seed: int) -> tuple[list[int], list[tuple[int, int] | None]]:
    batch = encoder.tok(
        text,
        add_special_tokens=encoder.add_special_tokens,
        split_special_tokens=encoder.split_special_tokens,
        padding=False,
        truncation=False,
        return_offsets_mapping=True,
        return_special_tokens_mask=True,
        seed=seed,
    )
    pairs = zip(batch["offset_mapping"][0].tolist(), batch["special_tokens_mask"][0].tolist(), strict=True)
    spans = [None if is_added else (min(start, len(text)), end) for (start, end), is_added in pairs]
    return batch["input_ids"][0].tolist(), spans
