"""Facts about a tokenizer that follow from its plan."""

from msgspec import Struct

from .._config import schema
from .._config.alphabets import BYTE_ALPHABET, BYTE_TOKENS, BYTES_OF_UTF8
from .._config.document import Json
from .._engine.plan import splitter_of
from .._rows.frame import Frame
from .._tokenizer import Tokenizer
from ._view import View


class Traits(Struct, frozen=True):
    normalizers: list[Json]
    steps: list[Json]
    # The ids that the template puts before one text, after it, and anywhere.
    opening: list[int]
    closing: list[int]
    template_ids: list[int]
    # The model sees nothing but the byte alphabet.
    is_byte_level: bool
    # For a model that spells text in bytes, those that it has no token for.
    missing_bytes: list[int] | None

    @property
    def knows_all_text(self) -> bool:
        return self.missing_bytes == []


def find_traits(tok: Tokenizer, view: View) -> Traits:
    config = view.config
    lowered = splitter_of(config)
    frame = Frame.of(config)
    rewrites = [step["op"] for step in lowered["steps"] if step["op"] in ("bytes", "prefix", "swap_spaces")]
    is_byte_level = rewrites[-1:] == ["bytes"]
    missing = _missing_bytes(tok, view, is_byte_level)
    return Traits(
        lowered["normalizers"],
        lowered["steps"],
        frame.opening,
        frame.closing,
        frame.ids,
        is_byte_level,
        missing,
    )


def _missing_bytes(tok: Tokenizer, view: View, is_byte_level: bool) -> list[int] | None:
    model = view.config.model
    if not isinstance(model, schema.BPE | schema.Unigram):
        return None
    has_affixes = isinstance(model, schema.BPE) and (
        model.continuing_subword_prefix or model.end_of_word_suffix
    )
    if is_byte_level and not has_affixes:
        spellings = BYTE_ALPHABET
    elif model.byte_fallback:
        spellings = BYTE_TOKENS
    else:
        return None
    # An added token is found by its spelling, but the model may not have it or may have to avoid it.
    added = view.added_ids()
    if any(spelling in added for spelling in spellings):
        special = {token.content for token in view.config.added_tokens if token.special}
        usable = view.model_vocab().keys() - special
        return [byte for byte in BYTES_OF_UTF8 if spellings[byte] not in usable]
    return [byte for byte in BYTES_OF_UTF8 if tok.token_to_id(spellings[byte]) is None]
