"""Random text under a JSON schema, from each engine as docs/serving.md sets it up.

The vocabulary's own library decodes it, so a wrong entry in our table gives text that breaks the schema.
"""

import base64
import functools
import json
import random
import re

import numpy as np
import pytest
import tokenizers

import tokenmill
from tests.support.chats import MODEL as SMOL
from tests.support.data import ROOT, hub_file, need, read, scaled

SECTION = (ROOT / "docs/serving.md").read_text(encoding="utf-8").partition("\n## Grammars\n")[2]
START, *PROGRAMS = re.findall(
    r"^```python\n(.*?)^```", SECTION.partition("\n## ")[0], re.MULTILINE | re.DOTALL
)
PROPERTIES = {
    # Under `maxLength`, xgrammar lets control characters into a string.
    "name": {"type": "string", "pattern": "^[ 0-9<>A-Za-z|¡-龥]{1,16}$"},
    # Spaces, characters that take several tokens, and the spellings of special tokens.
    "kind": {"enum": ["a red  fox", "naïve 中文 🦀", "𒀀 ꙮ"]},
    "mark": {"const": "<s> <unk> <|im_start|> <|endoftext|>"},
    "flags": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2},
}
SCHEMA = {
    "type": "object",
    "properties": PROPERTIES,
    "required": [*PROPERTIES],
    "additionalProperties": False,
}
# Models have more logits than tokens.
PADDING = 70


def from_json(name, eos):
    file = read(name)
    reference = tokenizers.Tokenizer.from_str(file.decode())
    special = {id for id, token in reference.get_added_tokens_decoder().items() if token.special}
    return tokenmill.loads(file, eos_token=eos), reference.decode, special


def from_sentence_piece():
    file = read("tokenizers/other/sentencepiece/mistral-v1.model.xz")
    reference = need("sentencepiece").SentencePieceProcessor(model_proto=file)
    special = {id for id in range(len(reference)) if reference.is_control(id) or reference.is_unknown(id)}
    return tokenmill.loads(file), reference.decode, special


def from_ranks():
    file = read("tokenizers/other/tiktoken/p50k_base.tiktoken.xz")
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, file.splitlines())}
    # The ids between the last rank and this token have none.
    special = {"<|endoftext|>": 50_300}
    reference = need("tiktoken").Encoding(
        "gaps", pat_str=r" ?\S+|\s+", mergeable_ranks=ranks, special_tokens=special
    )
    return tokenmill.load(reference, eos_token="<|endoftext|>"), reference.decode, {*special.values()}


VOCABULARIES = {
    "byte-level": functools.partial(from_json, SMOL, "<|im_end|>"),
    "byte fallback": functools.partial(from_json, "tokenizers/large/mistral-7b.json.xz", "</s>"),
    "sentencepiece": from_sentence_piece,
    "tiktoken": from_ranks,
}


def set_bits(mask):
    return np.flatnonzero(np.unpackbits(np.asarray(mask).view(np.uint8), bitorder="little"))


def xgrammar(names):
    """Each of these gives how to start again, to list the allowed ids, and to take one."""
    matcher, mask = names["matcher"], names["xgrammar"].allocate_token_bitmask(1, names["logits"])

    def allowed():
        matcher.fill_next_token_bitmask(mask)
        return set_bits(mask)

    return matcher.reset, allowed, matcher.accept_token


def llguidance(names):
    matcher = names["matcher"]
    return matcher.reset, lambda: set_bits(memoryview(matcher.compute_bitmask())), matcher.consume_token


def outlines_core(names):
    guide = names["guide"]
    return guide.reset, lambda: sorted(guide.get_tokens()), guide.advance


ENGINES = [xgrammar, llguidance, outlines_core]


def set_up(engine, names):
    need(engine.__name__)
    exec(PROGRAMS[ENGINES.index(engine)], names)
    return engine(names)


@pytest.fixture(scope="module", params=VOCABULARIES)
def vocabulary(request):
    return VOCABULARIES[request.param]()


@pytest.mark.parametrize("engine", ENGINES)
def test_generated_text_obeys_the_schema(vocabulary, engine):
    tok, decode, special = vocabulary
    assert tok.special_ids == special
    table = tok.token_bytes()
    names = {"tok": tok, "schema": json.dumps(SCHEMA, ensure_ascii=False), "logits": len(table) + PADDING}
    restart, allowed, take = set_up(engine, names)
    validator, kinds = need("jsonschema").Draft202012Validator(SCHEMA), set()
    for seed in range(scaled(20)):
        rng, ids = random.Random(seed), []
        restart()
        while tok.eos_token_id not in (choices := allowed()):
            assert not np.isin([*special], choices).any(), seed
            ids.append(int(rng.choice(choices)))
            assert take(ids[-1]), seed
            assert len(ids) < 2000, seed
        text = decode(ids)
        assert b"".join(table[id] for id in ids).decode() == text, seed
        validator.validate(value := json.loads(text))
        kinds.add(value["kind"])
    assert len(kinds) > 1


@pytest.mark.parametrize("engine", ENGINES)
def test_the_page_as_it_stands(engine):
    reference, names = tokenizers.Tokenizer.from_file(str(hub_file(SMOL))), {}
    exec(START, names)
    _, allowed, take = set_up(engine, names)
    for id in reference.encode('{"age": 42}').ids:
        assert id in allowed()
        take(id)
    assert reference.token_to_id("<|im_end|>") in allowed()
