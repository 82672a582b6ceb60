"""A keyword of a chat call works, or is reported."""

import pytest

import tokenmill
from tests.support.chats import assistant, labelled, simple, user

pytestmark = pytest.mark.filterwarnings("error")

CHAT = [user("q"), assistant("it is")]
REASONING = simple("<r>{{ m.reasoning_content }}</r>{{ m.content | trim }}")


@pytest.mark.parametrize(
    ("last", "field", "ending"),
    [
        (assistant("it is "), True, "<r></r>it is"),
        (assistant("a <end> <en"), "content", "<r></r>a <end> <en"),
        (assistant("", reasoning_content="first "), "reasoning_content", "<r>first "),
        (assistant("later <end>", thinking="first"), "thinking", "<r>first"),
    ],
)
def test_continuing_the_last_message(tok, last, field, ending):
    messages, options = [user("q"), last], {"continue_final_message": field}
    text = "<user><r></r>q<end><assistant>" + ending
    assert tok.render_chat(messages, chat_template=REASONING, **options) == text
    rows = tok.encode_chat([messages], None, chat_template=REASONING, **options)
    assert tok.decode(rows.ids, False) == text
    assert rows.ids.tolist().count(tok.token_to_id("<end>")) == 1
    assert labelled(tok, [messages], REASONING, **options) == [ending]


@pytest.mark.parametrize("method", ["render_chat", "encode_chat"])
def test_what_cannot_be_continued(tok, method):
    for messages, options, message in [
        (CHAT, {"continue_final_message": "thinking"}, "needs text in the last message's 'thinking'"),
        ([assistant("a", note="b")], {"continue_final_message": "note"}, "leaves out"),
        (CHAT, {"continue_final_message": True, "add_generation_prompt": True}, "not both"),
    ]:
        with pytest.raises(tokenmill.EncodeError, match=message):
            getattr(tok, method)(messages, chat_template=simple(), **options)


@pytest.mark.parametrize("method", ["render_chat", "encode_chat"])
@pytest.mark.parametrize("name", ["enable_thinking", "m", "add_special_tokens"])
def test_a_variable_that_the_template_never_reads(tok, method, name):
    with pytest.warns(match=f"{name} has no effect") as caught:
        getattr(tok, method)(CHAT, chat_template=simple(), **{name: 3})
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("method", ["render_chat", "encode_chat"])
@pytest.mark.parametrize(
    ("name", "meant"),
    [("max_lenght", "max_length"), ("tool", "tools"), ("enable_thiking", "enable_thinking")],
)
def test_a_misspelled_name_raises(tok, method, name, meant):
    with pytest.raises(TypeError, match=f"did you mean {meant}"):
        getattr(tok, method)(CHAT, chat_template="{{ enable_thinking }}" + simple(), **{name: 3})


def test_a_variable_that_it_may_read(tok):
    template = "{% set a = a | default(1) %}{% macro f() %}{{ b }}{% endmacro %}{{ c if false }}{{ a }}"
    assert tok.render_chat([user("")], chat_template=template, a=2, b=3, c=4) == "2"


@pytest.mark.parametrize("method", ["render_chat", "encode_chat"])
@pytest.mark.parametrize(
    "keyword",
    [
        {"padding": True},
        {"truncation": True},
        {"return_tensors": "pt"},
        {"return_dict": True},
        {"return_assistant_tokens_mask": True},
        {"tokenizer_kwargs": {"a": 1}},
    ],
    ids=str,
)
def test_other_keywords_of_transformers_raise(tok, method, keyword):
    with pytest.raises(TypeError, match=f"{min(keyword)}=.* is not supported"):
        getattr(tok, method)(CHAT, chat_template=simple(), **keyword)


def test_unless_they_ask_for_what_the_call_does(tok):
    text = tok.render_chat(CHAT, chat_template=simple(), tokenize=False, padding=False, return_tensors=None)
    rows = tok.encode_chat(CHAT, None, chat_template=simple(), tokenize=True, truncation=True, max_length=3)
    assert rows.ids.tolist() == tok.encode(text)[:3]
    with pytest.raises(TypeError, match="tokenize=True"):
        tok.render_chat(CHAT, chat_template=simple(), tokenize=True)
    with pytest.raises(TypeError, match="tokenize=False"):
        tok.encode_chat(CHAT, chat_template=simple(), tokenize=False)


def test_a_misspelt_name_is_not_a_template(tok, tmp_path):
    tok.save(tmp_path / "tokenizer.json")
    (tmp_path / "chat_template.jinja").write_text(simple())
    with pytest.raises(tokenmill.ConfigError, match="no chat template is named 'defualt'"):
        tokenmill.load(tmp_path).render_chat(CHAT, chat_template="defualt")
