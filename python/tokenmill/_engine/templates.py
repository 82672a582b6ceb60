"""Works out what the post-processors do to each kind of row, so that the core only has to fill it in.

The reference passes a list of encodings through its processors and then joins them. The same is done
here once, on placeholders. Its processors treat overflow windows differently from the first, so each
combination gets its own layout.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from .._config import schema as s
from .._config.document import Json

# Sequences of templates can double a row with each member.
_MOST_PIECES = 1 << 12


class _Piece(Struct, frozen=True):
    content: Json
    type_id: int
    special: bool


class _Encoding(Struct, frozen=True):
    pieces: tuple[_Piece, ...]
    # For each sequence id, the pieces that it covers.
    ranges: dict[int, range]
    is_overflow: bool = False

    def labelled(self, sequence_id: int) -> "_Encoding":
        if self.is_overflow:
            return self
        return replace(self, ranges=self.ranges | {sequence_id: range(len(self.pieces))})

    def typed(self, type_id: int) -> "_Encoding":
        if self.is_overflow:
            return self
        return replace(self, pieces=tuple(replace(piece, type_id=type_id) for piece in self.pieces))

    def trimmed(self, keep_prefix_space: bool) -> "_Encoding":
        def trim(at: int, piece: _Piece) -> _Piece:
            if "text" not in piece.content:
                return piece
            text = piece.content["text"]
            trims = [*text["trims"], {"keep_prefix_space": keep_prefix_space, "leads": at == 0}]
            return replace(piece, content={"text": text | {"trims": trims}})

        return replace(self, pieces=tuple(trim(at, piece) for at, piece in enumerate(self.pieces)))

    def wrapped(self, before: tuple[_Piece, ...], after: _Piece, sequence_id: int) -> "_Encoding":
        inner = tuple(replace(piece, special=False) for piece in self.pieces)
        ranges = {sequence_id: range(len(before), len(before) + len(inner))}
        return replace(self, pieces=(*before, *inner, after), ranges=ranges)


class _Unusable(Exception):
    """The reference panics on rows of this kind."""


def plan_templates(processor: s.Processor | None) -> Json:
    return {"kinds": [[_template(processor, pair, add) for add in (False, True)] for pair in (False, True)]}


def added_token_count(processor: s.Processor | None, is_pair: bool) -> int:
    count = 0
    for member in s.flatten(processor):
        if isinstance(member, s.TemplateProcessing):
            pieces = member.pair if is_pair else member.single
            tokens = (member.special_tokens.get(p["SpecialToken"].id) for p in pieces if "SpecialToken" in p)
            count += sum(len(token.ids) for token in tokens if token)
        elif not isinstance(member, s.ByteLevel):
            count += 2 + is_pair * (2 if isinstance(member, s.RobertaProcessing) else 1)
    return count


def sets_type_ids(processor: s.Processor | None) -> bool:
    """Whether the file's own template gives a pair any type but 0."""
    if all(isinstance(member, s.ByteLevel) for member in s.flatten(processor)):
        return False
    return any(piece["type_id"] for piece in _template(processor, True, True)["layouts"][0][0]["pieces"])


def ids_round_a_text(processor: s.Processor | None) -> tuple[list[int], list[int]]:
    """Those that the template puts before one text, and those after it."""
    sides: list[list[int]] = [[]]
    for piece in _template(processor, False, True)["layouts"][0][0]["pieces"]:
        if fixed := piece["content"].get("fixed"):
            sides[-1] += fixed["ids"]
        else:
            sides.append([])
    return sides[0], sides[-1] if len(sides) > 1 else []


def describe_row(
    processor: s.Processor | None, windows: list[tuple[int, bool]], add: bool, second_type_id: int
) -> tuple[dict[int, range], list[int]]:
    """The tokens that each sequence id covers in one row without its padding, and the type id of each.

    `windows` has, for each text of the row, its number of tokens and whether they are overflow.
    """
    row = _join(_process(processor, [is_overflow for _, is_overflow in windows], add, second_type_id))
    starts, type_ids = [0], []
    for piece in row.pieces:
        text = piece.content.get("text")
        length = windows[text["second"]][0] if text else len(piece.content["fixed"]["ids"])
        type_ids += [piece.type_id] * length
        starts.append(len(type_ids))
    return {id: range(starts[span.start], starts[span.stop]) for id, span in row.ranges.items()}, type_ids


def _template(processor: s.Processor | None, is_pair: bool, add: bool) -> Json:
    try:
        sides = (False, True)
        layouts = [[_layout(_process(processor, [a, b][: 1 + is_pair], add)) for b in sides] for a in sides]
    except _Unusable as fault:
        cause = f"the post_processor cannot serve {'a pair' if is_pair else 'one text'}: {fault}"
        return {"reserved": 0, "layouts": [[_layout([])] * 2] * 2, "fault": cause}
    return {
        "reserved": added_token_count(processor, is_pair) if add else 0,
        "layouts": layouts,
        "fault": None,
    }


def _process(
    processor: s.Processor | None, are_overflow: list[bool], add: bool, second_type_id: int = 1
) -> list[_Encoding]:
    encodings = []
    for index, is_overflow in enumerate(are_overflow):
        type_id = index if processor is not None and not is_overflow else index * second_type_id
        text = _Piece({"text": {"second": index == 1, "trims": []}}, type_id, special=False)
        is_labelled = processor is not None or (len(are_overflow) == 2 and not is_overflow)
        encodings.append(_Encoding((text,), {index: range(1)} if is_labelled else {}, is_overflow))
    for member in s.flatten(processor):
        encodings = list(_apply(member, encodings, add))
        if sum(len(encoding.pieces) for encoding in encodings) > _MOST_PIECES:
            raise _Unusable(f"its rows have more than {_MOST_PIECES} pieces")
    return encodings


def _fixed(ids: list[int], tokens: list[str], type_id: int) -> _Piece:
    tokens = (tokens + [""] * len(ids))[: len(ids)]
    return _Piece({"fixed": {"ids": ids, "tokens": tokens}}, type_id, special=True)


def _apply(processor: s.Processor, encodings: list[_Encoding], add: bool) -> Iterable[_Encoding]:
    if isinstance(processor, s.TemplateProcessing):
        return _apply_template(processor, encodings, add)
    if isinstance(processor, s.ByteLevel | s.RobertaProcessing) and processor.trim_offsets:
        encodings = [encoding.trimmed(processor.add_prefix_space) for encoding in encodings]
    if isinstance(processor, s.BertProcessing | s.RobertaProcessing):
        return _apply_bert_style(processor, encodings, add)
    return [encoding.labelled(index) for index, encoding in enumerate(encodings)]


def _apply_bert_style(
    processor: s.BertProcessing | s.RobertaProcessing, encodings: list[_Encoding], add: bool
) -> Iterable[_Encoding]:
    is_roberta = isinstance(processor, s.RobertaProcessing)
    cls, sep = (_fixed([id], [token], 0) for token, id in (processor.cls, processor.sep))
    for index, encoding in enumerate(encodings):
        if is_roberta:
            zeroed = replace(encoding, is_overflow=encoding.is_overflow and not add).typed(0)
            encoding = replace(encoding, pieces=zeroed.pieces)
        if not add:
            yield encoding
        elif index == 0:
            yield encoding.wrapped((cls,), sep, 0)
        elif is_roberta:
            yield encoding.wrapped((sep,), sep, 1)
        else:
            yield encoding.wrapped((), replace(sep, type_id=1), 1)


def _apply_template(
    template: s.TemplateProcessing, encodings: list[_Encoding], add: bool
) -> Iterable[_Encoding]:
    if len(encodings) not in (1, 2):
        raise _Unusable("a template follows another that adds pieces")
    for entry in template.single if len(encodings) == 1 else template.pair:
        ((kind, piece),) = entry.items()
        if kind == "Sequence":
            index = "AB".index(piece.id)
            if index >= len(encodings):
                raise _Unusable("its single template uses $B")
            yield encodings[index].typed(piece.type_id).labelled(index)
        elif add:
            token = template.special_tokens.get(piece.id)
            if token is None:
                raise _Unusable(f"{piece.id!r} is not among its special_tokens")
            yield _Encoding((_fixed(token.ids, token.tokens, piece.type_id),), {})


def _join(encodings: list[_Encoding]) -> _Encoding:
    pieces: list[_Piece] = []
    ranges: dict[int, range] = {}
    for encoding in encodings:
        start = len(pieces)
        ranges |= {id: range(start + span.start, start + span.stop) for id, span in encoding.ranges.items()}
        pieces += encoding.pieces
    return _Encoding(tuple(pieces), ranges)


def _layout(encodings: list[_Encoding]) -> Json:
    row = _join(encodings)
    pieces, ranges = row.pieces, row.ranges
    # The reference paints the ids below its count of ranges. One with no range gets the whole row.
    ids, padding_id = [-1] * len(pieces), -1
    for id in range(max(len(ranges), 1)):
        padding_id = padding_id if id in ranges else id
        for at in ranges.get(id, range(len(pieces))):
            ids[at] = id
    rows = [
        {"content": piece.content, "type_id": piece.type_id, "special": piece.special, "sequence_id": id}
        for piece, id in zip(pieces, ids, strict=True)
    ]
    return {"pieces": rows, "padding_sequence_id": padding_id}
