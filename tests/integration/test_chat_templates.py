"""Rendering, ids and labels against `apply_chat_template`."""

import dataclasses

import pytest

import tokenmill
from tests.support.chats import MODEL, TEMPLATES, TOKENS, WITH_TOOLS, chat
from tests.support.data import corpus, hub_file, need


@pytest.fixture(scope="module")
def live():
    hub_file(MODEL)
    live = need("transformers").AutoTokenizer.from_pretrained(MODEL)
    live.add_tokens(TOKENS, special_tokens=True)
    return live


@pytest.fixture(scope="module")
def tok(live):
    return tokenmill.load(live)


def conversations():
    texts = [text[:150] for kind in ("english", "code", "cjk") for text in corpus(kind, 4)]
    return [chat(*texts[:2]), chat(*texts[2:], system="Be brief."), chat("a <", " 12345 > ")]


@pytest.mark.parametrize("name", [None, *TEMPLATES])
def test_text_and_ids(live, tok, name):
    template = {"chat_template": TEMPLATES[name][0] if name else None}
    for messages in conversations():
        for options in ({}, {"add_generation_prompt": True}, {"continue_final_message": True}):
            expected = live.apply_chat_template(messages, tokenize=False, **template, **options)
            assert tok.render_chat(messages, **template, **options) == expected
    expected = live.apply_chat_template(conversations(), **template)["input_ids"]
    assert tok.encode_chat(conversations(), **template).to_lists() == expected


def test_labels_equal_the_mask_of_a_tagged_template(live, tok):
    tagged = TEMPLATES["generation tags"][0].replace("\n{% endgeneration %}", "{% endgeneration %}{{ '\n' }}")
    stock = tagged.replace("{% generation %}", "").replace("{% endgeneration %}", "")
    masks = live.apply_chat_template(conversations(), chat_template=tagged, return_assistant_tokens_mask=True)
    expected = [bit == 1 for row in masks["assistant_masks"] for bit in row]
    for template in (tagged, stock):
        assert (tok.encode_chat(conversations(), chat_template=template).labels >= 0).tolist() == expected


def test_tools_documents_and_variables(live, tok):
    @dataclasses.dataclass
    class Message:
        role: str
        content: str | None = None
        reasoning: str | None = None
        tool_calls: list | None = None

    messages = [
        *chat([{"type": "text", "text": "a"}]),
        Message("assistant", None, "hm", [{"é": ["<&'>", None]}]),
    ]
    options = {
        "chat_template": WITH_TOOLS + "{{ documents }} {{ mood }} {{ messages }} {{ strftime_now('%Y') }}"
        "{{ dict(a=pad_token) | tojson }}\n"
        "  {% for n in range(9) %}\n{% if n > 2 %}{% break %}{% endif %}{{ n }}\n  {% else %}-{% endfor %}\n",
        "tools": [{"name": "wéather"}],
        "documents": [{"title": "t", "text": "x"}],
        "mood": (1, 2.5, object()),
    }
    assert tok.render_chat(messages, **options) == live.apply_chat_template(
        messages, tokenize=False, **options
    )


def test_templates_are_found_beside_the_file(tmp_path):
    hub_file(MODEL)
    live = need("transformers").AutoTokenizer.from_pretrained(MODEL)
    messages = chat("a", "b")
    assert tokenmill.load(MODEL).render_chat(messages) == live.apply_chat_template(messages, tokenize=False)
    live.chat_template = {"default": "{{ bos_token }}d", "tool_use": "t", "rag": "r"}
    live.save_pretrained(tmp_path)
    for options in ({}, {"tools": [{}]}, {"chat_template": "rag"}):
        expected = live.apply_chat_template(messages, tokenize=False, **options)
        assert tokenmill.load(live).render_chat(messages, **options) == expected
        assert tokenmill.load(tmp_path).render_chat(messages, **options) == expected
