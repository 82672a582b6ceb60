"""Builds the template that puts special tokens round a text, or round a pair."""

from collections.abc import Callable

from . import schema as s

# A token and its id.
Marker = tuple[str, int]


def frame(
    single: str, second: str | None, marker: Callable[[str], Marker | None], second_type: int = 1
) -> s.TemplateProcessing:
    """A pair is `single` and then `second`. In both, A and B are the texts, and each other word is a name.

    Without `second`, B follows A within `single`. `marker` gives the token for a name, or None to leave
    it out.
    """
    markers = {name: marker(name) for name in f"{single} {second or ''}".split() if name not in ("A", "B")}

    def pieces(names: str, type_id: int) -> s.Template:
        found: s.Template = []
        for name in names.split():
            if name not in markers:
                found.append({"Sequence": s.Piece(name, type_id)})
            elif token := markers[name]:
                found.append({"SpecialToken": s.Piece(token[0], type_id)})
        return found

    tokens = {token: s.SpecialToken(token, [id], [token]) for token, id in filter(None, markers.values())}
    before, _, after = f" {single} ".partition(" A ")
    first, second = (f"{before} A", f"B {after}") if second is None else (single, second)
    return s.TemplateProcessing(pieces(single, 0), pieces(first, 0) + pieces(second, second_type), tokens)
