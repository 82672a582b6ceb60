"""Truncates, fills in the template and pads, for encodings that already exist.

What a processor does to a row is worked out in `_engine/templates.py`, as it is for the core.
"""

from typing import Any

from msgspec.structs import replace

from .._config import schema
from .._engine.templates import added_token_count, describe_row, plan_templates
from ..errors import EncodeError
from ._model_files import WHITE_SPACE
from ._row import Row, join, merge, window_choices

_SPACES = WHITE_SPACE + "Ġ"


def post_process(config: schema.Config, rows: list[Row], add_special_tokens: bool) -> Row:
    processor, padding = config.post_processor, config.padding
    if config.truncation:
        reserved = added_token_count(processor, len(rows) == 2) if add_special_tokens else 0
        rows = _truncate(rows, config.truncation, reserved)
    if processor is not None:
        row = apply_processor(processor, rows, add_special_tokens)
    else:
        row = rows[0] if len(rows) == 1 else merge([row.labelled(id) for id, row in enumerate(rows)])
    if padding is None:
        return row
    length = len(row) if padding.length is None else padding.length
    return row.padded(length + -length % (padding.pad_to_multiple_of or 1), padding)


def _truncate(rows: list[Row], truncation: schema.Truncation, reserved: int) -> list[Row]:
    room, lengths = truncation.max_length - reserved, [len(row) for row in rows]
    if room < 0:
        raise EncodeError(
            f"max_length is {truncation.max_length}, but the template alone has {reserved} tokens"
        )
    if (excess := sum(lengths) - room) <= 0:
        return rows
    if room == 0 or (truncation.strategy == "LongestFirst" and len(rows) == 1):
        lengths = [room] * len(rows)
    elif truncation.strategy == "LongestFirst":
        shorter = min(*lengths, room // 2)
        lengths = [room - shorter, shorter] if lengths[0] > lengths[1] else [shorter, room - shorter]
    else:
        which = int(truncation.strategy == "OnlySecond")
        if which == len(rows) or lengths[which] <= excess:
            raise EncodeError(f"the text to truncate is missing, or too short to lose {excess} tokens")
        lengths[which] -= excess
    left = truncation.direction == "Left"
    return [row.truncated(length, truncation.stride, left) for row, length in zip(rows, lengths, strict=True)]


def apply_processor(processor: schema.Processor, rows: list[Row], add_special_tokens: bool) -> Row:
    template = plan_templates(processor)["kinds"][len(rows) - 1][add_special_tokens]
    if template["fault"]:
        raise EncodeError(template["fault"])
    # These two write the masks anew, even over padding.
    resets_masks = add_special_tokens and any(
        isinstance(it, schema.BertProcessing | schema.RobertaProcessing) for it in schema.flatten(processor)
    )

    def fill(texts: list[Row]) -> Row:
        windows = [(len(text), text is not row) for text, row in zip(texts, rows, strict=True)]
        layout = template["layouts"][windows[0][1]][windows[-1][1]]
        row = join(_piece(piece, texts, resets_masks) for piece in layout["pieces"])
        ranges, type_ids = describe_row(processor, windows, add_special_tokens, second_type_id=second_type_id)
        return replace(row.having(token_type_ids=type_ids), sequences=ranges)

    # Overflow keeps the type that it came with.
    second_type_id = next(iter(rows[-1].fields["token_type_ids"]), 0)
    texts = (it["content"]["text"] for it in template["layouts"][0][0]["pieces"] if "text" in it["content"])
    order = -1 if next((text["second"] for text in texts), False) else 1
    first, *rest = (fill(choice[::order]) for choice in window_choices(rows[::order]))
    return replace(first, windows=tuple(rest))


def _piece(piece: dict[str, Any], texts: list[Row], resets_masks: bool) -> Row:
    if fixed := piece["content"].get("fixed"):
        row = Row.special(fixed["ids"], fixed["tokens"], piece["type_id"])
        return row.having(special_tokens_mask=[int(piece["special"])] * len(row))
    row = texts[piece["content"]["text"]["second"]]
    for trim in piece["content"]["text"]["trims"]:
        row = _trimmed(row, **trim)
    return (
        row.having(special_tokens_mask=[0] * len(row), attention_mask=[1] * len(row)) if resets_masks else row
    )


def _trimmed(row: Row, keep_prefix_space: bool, leads: bool) -> Row:
    """Takes the spaces at either end of each token out of its offsets."""
    offsets = []
    for at, (token, (start, end)) in enumerate(
        zip(row.fields["tokens"], row.fields["offset_mapping"], strict=True)
    ):
        before, after = len(token) - len(token.lstrip(_SPACES)), len(token) - len(token.rstrip(_SPACES))
        is_prefix = keep_prefix_space and before == 1 and (start == 0 or (leads and at == 0))
        start = start if is_prefix else min(start + before, end)
        offsets.append((start, max(end - after, start) if end >= after else end))
    return row.having(offset_mapping=offsets)
