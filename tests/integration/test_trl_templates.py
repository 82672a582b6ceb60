"""The templates that trl ships. Many have `generation` tags, which are an outside check of labels."""

import itertools
import re

import numpy as np
import pytest

import tokenmill
from tests.support.chats import assistant, user
from tests.support.data import need
from tests.support.trl import FILES, TAG, TOOLS, answer_to, by_characters, calls, without_tags

pytestmark = pytest.mark.filterwarnings("ignore:enable_thinking")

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
    ids = tok.encode(text)
    # A last turn with no end of its own gets the token that would open the next.
    assert rows.ids[: len(ids)].tolist() == ids
    assert len(rows.ids) == len(ids) or options["chat_template"].startswith("[gMASK]")
    return np.repeat(rows.labels[: len(ids)] >= 0, [len(tok.id_to_token(id)) for id in ids])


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
    untagged = without_tags(source)
    tok, found = by_characters(source), list(cases(file))
    assert found
    for messages, options, text, spans in found:
        said = re.findall(r"(?:QUESTION|ANSWER|ARGUMENT|RESULT|SYSTEM)\d", str(messages))
        try:
            assert tok.render_chat(messages, chat_template=source, **options) == text
        except tokenmill.EncodeError:
            # Only what transformers drops in silence is refused.
            if all(it in text for it in said) and ("tools" not in options or "Looks." in text):
                raise
            continue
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
