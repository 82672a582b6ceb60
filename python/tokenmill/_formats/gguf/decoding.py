"""The decoders that give the text of llama.cpp's server, which leaves spaces as they are."""

from collections.abc import Iterator

from ..._config import schema as s
from ..._config.respelling import keeping_spelled, whole_token
from ..sentence_piece_file import BYTE, CONTROL, NORMAL, UNKNOWN, USER_DEFINED
from .vocabulary import Vocabulary

_BYTES = s.ByteLevel(add_prefix_space=False, trim_offsets=False, use_regex=False)


def decoder(vocabulary: Vocabulary) -> s.Decoder:
    steps: list[s.Decoder] = []
    shown = (NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE)
    if silent := [it for it, kind in zip(vocabulary.ids, vocabulary.types, strict=True) if kind not in shown]:
        steps.append(s.Replace({"Regex": whole_token(silent)}, ""))
    # Added tokens come out just as they are spelled.
    added = [token.content for token in vocabulary.added]
    match vocabulary.splitting.spelling if vocabulary.splitting else "escaped":
        case "bytes":
            steps += s.flatten(keeping_spelled(_BYTES, added))
        case "escaped":
            steps += _from_pieces(added)
        case "characters":
            steps += s.ByteFallback(), s.Fuse()
    if vocabulary.add_space_prefix or vocabulary.prepend_scheme == "first":
        steps.append(s.StripDecoder(" ", 1, 0))
    return steps[0] if len(steps) == 1 else s.Decoders(steps)


def _from_pieces(added: list[str]) -> Iterator[s.Decoder]:
    if marked := [token for token in added if "▁" in token]:
        # Each marker in turn, from the start of any token but these.
        yield s.Replace({"Regex": rf"(?:\A(?!{whole_token(marked)})|\G(?!\A))[^▁]*\K▁"}, " ")
    else:
        yield s.Replace({"String": "▁"}, " ")
    yield from (s.ByteFallback(), s.Fuse())
