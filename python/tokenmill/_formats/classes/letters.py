"""`Wav2Vec2CTCTokenizer`: a token for each character, and decoding that joins repeated ones."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..._config import schema as s
from ..._config.respelling import whole_token
from ..converted import raw
from .building import Building
from .stages import STRIP, Stages

# No later character has a case.
_LAST_CASED = 0x1E943


def build(building: Building, ids: dict[str, int]) -> s.Config:
    values, added = building.values, building.added(ids)
    delimiter = values["word_delimiter_token"]
    special = {*building.settings.special_contents()} - {delimiter}
    added = {it: replace(token, special=it in special) for it, token in added.items() if it != delimiter}
    for token in (it for it in ids if len(it) > 1):
        added[token] = s.AddedToken(ids[token], token, False, True, True, False, token in special)
    normalizers: list[s.Normalizer] = [s.Replace({"String": " "}, delimiter)]
    decoders: list[s.Decoder] = [
        s.CTC(values.get("pad_token", ""), delimiter, cleanup=False),
        s.Replace({"Regex": whole_token([delimiter])}, values["replace_word_delimiter_char"]),
    ]
    if values["do_lower_case"]:
        # Despite its name, it makes text upper case, and lower case again in decoding.
        normalizers += s.Lowercase(), *_to_upper(ids)
        letters = sorted(set("".join([*ids, *added])))
        decoders += (s.Replace({"String": it}, it.lower()) for it in letters if it != it.lower())
    model = s.BPE(vocab=raw(ids), merges=raw([]), unk_token=building.unknown(ids))
    return building.config(model, ids, added, Stages(tuple(normalizers), (), (*decoders, s.Fuse(), STRIP)))


def _to_upper(ids: dict[str, int]) -> Iterator[s.Replace]:
    """Only where it changes an id."""
    for letter in map(chr, range(_LAST_CASED + 1)):
        if (upper := letter.upper()) != letter == letter.lower() and any(it in ids for it in letter + upper):
            yield s.Replace({"String": letter}, upper)
