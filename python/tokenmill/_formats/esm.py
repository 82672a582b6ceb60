"""transformers' `EsmTokenizer`: every entry matches anywhere, and each run that is left over is one unknown.

Single characters are left to a BPE without merges, since a table of bytes can then encode a protein.
"""

from string import ascii_letters
from typing import Any

from .._config import schema
from ..errors import ConfigError
from .classes import Vocabulary, template
from .converted import Converted, added_token, raw
from .settings import CONFIG, Settings, from_mapping

# Python splits at four more controls than Unicode calls white space.
_WHITE_SPACE = r"[\s\x1c-\x1f]+"
_FLAGS = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")


def build(entries: list[str], settings: Settings) -> Converted:
    vocabulary = Vocabulary.of("Esm", {entry: id for id, entry in enumerate(entries)}, settings)
    for stated in settings.added_tokens:
        if stated.id != (id := vocabulary.added[stated.content].id):
            raise ConfigError(f"its {CONFIG} has {stated.content!r:.80} at id {stated.id}, and not at {id}")
    special = vocabulary.settings.special_contents()
    tokens = {
        entry: added_token(id, entry, special=False) for entry, id in vocabulary.ids.items() if entry[1:]
    }
    for content, token in vocabulary.added.items():
        if token.single_word:
            raise ConfigError(f"single_word is not supported for EsmTokenizer, and {content!r:.80} has it")
        if content in special or content not in vocabulary.ids:
            tokens[content] = added_token(token.id, content, special=content in special)
    end = [vocabulary.marker("eos")] if vocabulary.has("eos") else []
    letters = "".join(entry for entry in ascii_letters if entry in vocabulary.ids)
    # No id depends on this step. It shows that a letter is a token whatever stands beside it.
    steps = [schema.Split({"Regex": f"[{letters}]"}, "Isolated", invert=False)] if letters else []
    config = schema.Config(
        added_tokens=sorted(tokens.values(), key=lambda token: token.id),
        pre_tokenizer=schema.PreTokenizers(
            [*steps, schema.Split({"Regex": _WHITE_SPACE}, "Removed", invert=False)]
        ),
        model=schema.BPE(
            unk_token=vocabulary.unknown(), fuse_unk=True, vocab=raw(vocabulary.ids), merges=raw([])
        ),
        post_processor=template([vocabulary.marker("cls"), "A", *end], ["B", *end]),
    )
    return Converted(config, vocabulary.defaults)


def from_object(tokenizer: Any, settings: Settings) -> Converted:
    """`settings` are the object's own, which do not list its added tokens."""
    added = {
        id: {flag: getattr(token, flag) for flag in _FLAGS}
        for id, token in tokenizer.added_tokens_decoder.items()
    }
    return build(list(tokenizer.all_tokens), from_mapping({**settings.stated, "added_tokens_decoder": added}))
