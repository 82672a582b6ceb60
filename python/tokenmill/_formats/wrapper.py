"""What transformers does round its backend: it cleans up spaces, and can keep special tokens as text."""

from msgspec import UNSET
from msgspec.structs import replace

from .._config import schema as s
from .._config.rules import NO_RULES
from .._engine.compile import Compiled
from ..errors import ConfigError

CLEAN_UP = "clean_up_tokenization_spaces"
CLEAN_UP_BPE = f"{CLEAN_UP}_for_bpe_even_though_it_will_corrupt_output"

_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")
_STEPS: list[s.Decoder] = [s.Fuse(), *(s.Replace({"String": it}, it.strip()) for it in _SPACED)]
# Having no decoder joins tokens with spaces, and so does one whose prefix no token has.
_JOIN = s.WordPieceDecoder("\uffff\uffff", cleanup=False)
_SPLIT = "it matches the spellings of special tokens, which split_special_tokens keeps as text"


def cleans_up(decoder: s.Decoder | None) -> bool:
    return list(s.flatten(decoder))[-len(_STEPS) :] == _STEPS


def cleaning(decoder: s.Decoder | None, wanted: bool) -> s.Decoder | None:
    if wanted == cleans_up(decoder):
        return decoder
    if wanted:
        return s.Decoders([decoder or _JOIN, *_STEPS])
    steps = decoder.decoders[: -len(_STEPS)] if isinstance(decoder, s.Decoders) else []
    return None if steps == [_JOIN] else steps[0] if len(steps) == 1 else s.Decoders(steps)


def with_clean_up(compiled: Compiled, wanted: bool) -> Compiled:
    config = compiled.config
    if wanted == cleans_up(config.decoder):
        return compiled
    if config.rules and (config.rules.decoder or config.rules.decodes_runs_apart):
        raise ConfigError(f"{CLEAN_UP} cannot apply to the decoding of {config.rules.format}")
    return compiled.changed(decoder=cleaning(config.decoder, wanted))


def with_special_text(compiled: Compiled, stays_text: bool) -> Compiled:
    rules = compiled.config.rules or NO_RULES
    special = [token.content for token in compiled.config.added_tokens if token.special and stays_text]
    if set(special) == set(rules.unmatched):
        return compiled
    differences = [it for it in rules.differences if it != _SPLIT] + [_SPLIT] * stays_text
    rules = replace(rules, unmatched=list(dict.fromkeys(special)), differences=differences)
    return compiled.changed(rules=UNSET if rules == NO_RULES else rules)


def with_new_special_text(compiled: Compiled) -> Compiled:
    """Special tokens that were just added stay text if the others do."""
    is_split = _SPLIT in (compiled.config.rules or NO_RULES).differences
    return with_special_text(compiled, True) if is_split else compiled
