"""Truncates, fills in the template and pads, for encodings that already exist.

What a processor does to a row is worked out in `_engine/templates.py`, as it is for the core.
"""

from typing import Any

from msgspec.structs import replace

from .._config import schema
from .._config.alphabets import WHITE_SPACE
from .._engine.options import STRATEGIES
from .._engine.templates import added_token_count, describe_row, plan_templates
from ..errors import EncodeError
from ._row import Row, join, merge, truncate, window_choices

_SPACES = WHITE_SPACE + "Ġ"


def post_process(config: schema.Config, rows: list[Row], add_special_tokens: bool) -> Row:
    processor, padding = config.post_processor, config.padding
    if cut := config.truncation:
        reserved = added_token_count(processor, len(rows) == 2) if add_special_tokens else 0
        how = {"strategy": STRATEGIES[cut.strategy], "left": cut.direction == "Left", "stride": cut.stride}
        rows = truncate(rows, reserved, max_length=cut.max_length, **how)
    if processor is not None:
        row = apply_processor(processor, rows, add_special_tokens)
    else:
        row = rows[0] if len(rows) == 1 else merge([row.labelled(id) for id, row in enumerate(rows)])
    if padding is None:
        return row
    length = len(row) if padding.length is None else padding.length
    return row.padded(length + -length % (padding.pad_to_multiple_of or 1), padding)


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
