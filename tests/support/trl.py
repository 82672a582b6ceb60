"""The chat templates that trl ships, and what it takes to run them."""

import importlib.util
import json
import re
from pathlib import Path

import tokenmill
from tests.support.chats import call, result

TRL = importlib.util.find_spec("trl")
FILES = sorted(Path(TRL.origin).parent.glob("chat_templates/*.jinja")) if TRL else []
TAG = re.compile(r"(\{%[-+]?)\s*(?:end)?generation\s*([-+]?%\})")
TOKEN = re.compile(r"<[|｜][^<>\s'{}]+>|<\w+\|>|<\w+_of_\w+>|\[/?[A-Z_]{3,}\]|</assistant>")
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "look",
            "description": "Looks.",
            "parameters": {
                "type": "object",
                "properties": {"at": {"type": "string", "description": "Where."}},
            },
        },
    }
]


def calls(*numbers):
    return [call("look", at=f"ARGUMENT{n}") | {"id": f"abcdefgh{n}"} for n in numbers]


def answer_to(n):
    return result(f"RESULT{n}", name="look", tool_call_id=f"abcdefgh{n}")


def by_characters(source, special=True):
    """A tokenizer with the template's special tokens, and one token for each other character."""
    characters = sorted({*source, *map(chr, range(32, 127)), "\n", "\t"})
    model = {"type": "BPE", "vocab": {it: id for id, it in enumerate(characters)}, "merges": []}
    tok = tokenmill.loads(json.dumps({"model": model, "decoder": {"type": "Fuse"}}))
    markers = sorted({*TOKEN.findall(source), "<|user|>", "<|assistant|>", "<|system|>"})
    tok = tok.with_tokens(["<s>", "</s>"], special=True).with_tokens(markers, special=special)
    return tokenmill.load(tok, bos_token="<s>", eos_token="</s>")


def without_tags(source):
    """The same text, with nothing to say where the turns are."""
    return TAG.sub(r"\1 set _ = 0 \2", source)
