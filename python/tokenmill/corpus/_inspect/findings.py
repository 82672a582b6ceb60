"""What is wrong or odd in a tokenizer's file, whatever the corpus."""

import contextlib
import string
from collections.abc import Iterator

from msgspec import Struct

from ..._config import schema
from ..._stored import held
from ...errors import EncodeError
from .._encoder import Encoder
from .._messages import counted, some
from .reach import unreachable_tokens

_PROBES = [*string.ascii_letters, *string.digits, *string.punctuation, *" \t\néßñЖλשم中あ한€—😀"]


@held
class Finding(Struct, frozen=True):
    # The section of the file, or `unreachable`, `dropped` or `unknown`.
    topic: str
    message: str
    # All the tokens, characters or bytes meant, of which the message may show only some.
    items: list[str] = []


def findings(encoder: Encoder) -> list[Finding]:
    tok = encoder.tok
    notes = (note.partition(": ") for note in tok.diagnostics if note.kind == "note")
    found = [Finding(topic, message) for topic, _, message in notes]
    for reason, tokens in unreachable_tokens(encoder).items():
        message = f"no text reaches {counted(len(tokens), 'token')}, since {reason}: {some(tokens)}"
        found.append(Finding("unreachable", message, tokens))
    return [*found, *_lost_text(encoder), *_ambiguous_unknown(encoder), *_stray_template_ids(encoder)]


def _lost_text(encoder: Encoder) -> Iterator[Finding]:
    model, missing = encoder.view.config.model, encoder.traits.missing_bytes
    drops = isinstance(model, schema.BPE) and model.unk_token is None
    topic = "dropped" if drops else "unknown"
    if missing:
        names = [f"0x{byte:02X}" for byte in missing]
        fate = "are dropped without an error" if drops else "are unknown"
        yield Finding(
            topic, f"{counted(len(names), 'byte value')} have no token and {fate}: {some(names)}", names
        )
    unknown, removed = [], []
    for character in _PROBES:
        # A model whose unknown token is missing raises instead, which the diagnostics tell of.
        with contextlib.suppress(EncodeError):
            if encoder.stretches([character]):
                unknown.append(character)
            elif not encoder.tok.encode(character, add_special_tokens=False):
                removed.append(character)
    examples = f", such as {some(unknown)}" if unknown else ""
    if drops and not encoder.traits.knows_all_text and (unknown or not missing):
        message = f"there is no unknown token, so unknown characters are dropped without an error{examples}"
        yield Finding(topic, message, unknown)
    elif unknown:
        yield Finding(topic, f"some characters become the unknown token{examples}", unknown)
    if removed:
        message = f"the normalizer or pre-tokenizer leaves no token for {some(removed)}"
        yield Finding("removed", message, removed)


def _ambiguous_unknown(encoder: Encoder) -> Iterator[Finding]:
    tok = encoder.tok
    id = encoder.view.unk_id
    token = "" if id is None else tok.id_to_token(id) or ""
    # Brackets mark a spelling that real text is not expected to have.
    if (len(token) == 1 or token.isalnum()) and id in tok.encode(token, add_special_tokens=False):
        is_protein = all(map(tok.token_to_id, "CDEFGHIKLMNPQRSTVWY")) and tok.token_to_id("e") is None
        kind = "a residue" if is_protein and len(token) == 1 else "ordinary text"
        message = f"the unknown token {token!r} is also {kind}, so the id {id} can mean either"
        yield Finding("unknown", message, [token])


def _stray_template_ids(encoder: Encoder) -> Iterator[Finding]:
    if strays := [str(id) for id in encoder.traits.template_ids if encoder.tok.id_to_token(id) is None]:
        yield Finding("post_processor", f"the template adds ids that have no token: {some(strays)}", strays)
