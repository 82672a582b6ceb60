"""transformers' `EsmTokenizer`: every entry matches anywhere, and each run that is left over is one unknown.

Single characters are left to a BPE without merges, since a table of bytes can then encode a protein.
"""

from string import ascii_letters
from typing import Any

from ..._config import schema
from ...errors import ConfigError
from ..converted import added_token, raw
from ..settings import CONFIG, Settings, from_mapping
from .building import Building
from .stages import Stages

# Python splits at four more controls than Unicode calls white space.
_WHITE_SPACE = r"[\s\x1c-\x1f]+"
_FLAGS = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")


def build(building: Building, entries: list[str]) -> schema.Config:
    ids = {entry: id for id, entry in enumerate(entries)}
    added = building.added(ids)
    for stated in building.settings.added_tokens:
        if stated.id != (id := added[stated.content].id):
            raise ConfigError(f"its {CONFIG} has {stated.content!r:.80} at id {stated.id}, and not at {id}")
    special = building.settings.special_contents()
    tokens = {entry: added_token(id, entry, special=False) for entry, id in ids.items() if entry[1:]}
    for content, token in added.items():
        if token.single_word:
            raise ConfigError(f"single_word is not supported for EsmTokenizer, and {content!r:.80} has it")
        if content in special or content not in ids:
            tokens[content] = added_token(token.id, content, special=content in special)
    letters = "".join(entry for entry in ascii_letters if entry in ids)
    # No id depends on this step. It shows that a letter is a token whatever stands beside it.
    steps = [schema.Split({"Regex": f"[{letters}]"}, "Isolated", invert=False)] if letters else []
    steps.append(schema.Split({"Regex": _WHITE_SPACE}, "Removed", invert=False))
    model = schema.BPE(unk_token=building.unknown(ids), fuse_unk=True, vocab=raw(ids), merges=raw([]))
    tokens = dict(sorted(tokens.items(), key=lambda entry: entry[1].id))
    return building.config(model, ids, tokens, Stages(pre_tokenizers=tuple(steps)))


def from_object(tokenizer: Any, settings: Settings) -> schema.Config:
    """`settings` are the object's own, which do not list its added tokens."""
    added = {
        id: {flag: getattr(token, flag) for flag in _FLAGS}
        for id, token in tokenizer.added_tokens_decoder.items()
    }
    stated = from_mapping({**settings.stated, "added_tokens_decoder": added})
    return build(Building.of("Esm", stated), list(tokenizer.all_tokens))
