"""The templates that trl ships. Many have `generation` tags, which are an outside check of labels."""

import importlib.util
import itertools
import json
import re
from pathlib import Path

import numpy as np
import pytest

import tokenmill
from tests.support.chats import assistant, call, result, user
from tests.support.data import need

pytestmark = pytest.mark.filterwarnings("ignore:.*no token after the last answer", "ignore:enable_thinking")

TRL = importlib.util.find_spec("trl")
FILES = sorted(Path(TRL.origin).parent.glob("chat_templates/*.jinja")) if TRL else []
TAG = re.compile(r"(\{%[-+]?)\s*(?:end)?generation\s*([-+]?%\})")
TOKEN = re.compile(r"<[|｜][^<>\s'{}]+>|<\w+\|>|<\w+_of_\w+>|\[/?[A-Z_]{3,}\]")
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


Q1, Q2 = user("QUESTION1"), user("QUESTION2")
CONVERSATIONS = [
    [{"role": "system", "content": "SYSTEM1"}, Q1, assistant("ANSWER1"), Q2, assistant("ANSWER2")],
    [Q1, assistant("ANSWER1", reasoning="REASON1"), Q2, assistant("ANSWER2", reasoning="REASON2")],
    [
        Q1,
        assistant("<think>\nREASON1\n</think>\n\nANSWER1"),
        Q2,
        assistant("<think>\nREASON2\n</think>ANSWER2"),
    ],
    [
        Q1,
        assistant("ANSWER1", tool_calls=calls(1)),
        answer_to(1),
        assistant("ANSWER2"),
        Q2,
        assistant("ANSWER3"),
    ],
    [
        *(Q1, assistant("", tool_calls=calls(1), reasoning="REASON1"), answer_to(1)),
        *(assistant("", tool_calls=calls(2)), answer_to(2), assistant("ANSWER1", reasoning="REASON2")),
    ],
    [
        *(Q1, assistant("", tool_calls=calls(1, 2)), answer_to(1), answer_to(2), assistant("ANSWER1")),
        *(Q2, assistant("ANSWER2", tool_calls=calls(3))),
    ],
]


def by_characters(source):
    """A tokenizer with the template's special tokens, and one token for each other character."""
    characters = sorted({*source, *map(chr, range(32, 127)), "\n", "\t"})
    model = {"type": "BPE", "vocab": {it: id for id, it in enumerate(characters)}, "merges": []}
    tok = tokenmill.loads(json.dumps({"model": model, "decoder": {"type": "Fuse"}}))
    special = sorted({*TOKEN.findall(source), "<s>", "</s>", "<|user|>", "<|assistant|>"})
    return tokenmill.load(tok.with_tokens(special, special=True), bos_token="<s>", eos_token="</s>")


def cases(file):
    """Each conversation that transformers renders, with its options, text and marked spans."""
    render = need("transformers.utils.chat_template_utils").render_jinja_template
    source = file.read_text()
    switches = [{"enable_thinking": it} for it in (False, True)] if "enable_thinking" in source else [{}]
    for messages, options in itertools.product(CONVERSATIONS, switches):
        if file.stem.startswith(("idefics", "smolvlm", "llava")):
            messages = [it | {"content": [{"type": "text", "text": it["content"]}]} for it in messages]
        if any("tool_calls" in it for it in messages):
            options = options | {"tools": TOOLS}
        try:
            (text,), (spans,) = render(
                [messages],
                chat_template=source,
                return_assistant_tokens_mask=True,
                bos_token="<s>",
                eos_token="</s>",
                **options,
            )
        except Exception:
            continue
        yield messages, options, text, spans


def learned_characters(tok, messages, text, **options):
    rows = tok.encode_chat([messages], **options)
    assert rows.ids.tolist() == tok.encode(text)
    return np.repeat(rows.labels >= 0, [len(tok.id_to_token(id)) for id in rows.ids.tolist()])


def runs(text, mask):
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [
        (start, text[start:end].strip()) for start, end in edges.reshape(-1, 2) if text[start:end].strip()
    ]


def test_trl_is_installed():
    assert sum(bool(TAG.search(file.read_text())) for file in FILES) > 50


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_labels(file):
    source = file.read_text()
    # The same text, with nothing to say where the turns are.
    untagged = TAG.sub(r"\1 set _ = 0 \2", source)
    tok, found = by_characters(source), list(cases(file))
    assert found
    for messages, options, text, spans in found:
        assert tok.render_chat(messages, chat_template=source, **options) == text
        inferred = learned_characters(tok, messages, text, chat_template=untagged, **options)
        for word in re.finditer(r"(ANSWER|REASON|ARGUMENT)\d|(QUESTION|RESULT|SYSTEM)\d", text):
            assert set(inferred[word.start() : word.end()]) == {bool(word[1])}, word
        if not spans:
            continue
        marked = np.zeros(len(text), bool)
        for start, end in spans:
            marked[start:end] = True
        assert (learned_characters(tok, messages, text, chat_template=source, **options) == marked).all()

        # Where a prompt closes the reasoning block, some tags leave out the reasoning that a message has.
        assert [run for _, run in runs(text, inferred & ~marked) if "REASON" not in run] == []
        # Some tags take in a part of the generation prompt, or a second end token after the conversation.
        question = next(it for it in messages if it["role"] == "user")
        prompt = tok.render_chat([question], chat_template=source, add_generation_prompt=True, **options)
        for start, run in runs(text, marked & ~inferred):
            assert run in prompt[-60:] or (run == "</s>" and text[start:].strip() == run)
