"""Labels under templates that vary the frame of a turn. integration/test_trl_templates.py has real ones."""

import pytest

import tokenmill
from tests.support.chats import assistant, call, chat, labelled, result, simple, user

pytestmark = pytest.mark.filterwarnings("error")

WITH_RESULT = [user("q"), assistant("wait", tool_calls=[call()]), result("3"), assistant("three")]
CALLS = "{% for call in m.tool_calls %}{{ call.function.name }};{% endfor %}"
PROMPT = "{% if add_generation_prompt %}<assistant>{% endif %}"


@pytest.mark.parametrize(
    "results",
    [
        "{% for r in messages if r.role == 'tool' %}<result>{{ r.content }}</result>{% endfor %}",
        "{% for r in messages if r.role == 'tool' %}{{ ' Result: ' ~ r.content | tojson ~ ' ' }}{% endfor %}",
        "{% if messages[2] and messages[2].role == 'tool' %}<result>{{ messages[2].content }}{% endif %}",
    ],
)
def test_text_beside_a_tool_call(tok, results):
    template = (
        "{% for m in messages if m.role != 'tool' %}<{{ m.role }}>"
        "{% if m.tool_calls %}" + CALLS + results + "{% endif %}{{ m.content }}<end>{% endfor %}" + PROMPT
    )
    assert labelled(tok, [WITH_RESULT], template) == ["f;", "wait<end>", "three<end>"]


def test_results_that_are_kept_in_the_answer(tok):
    template = simple(
        "{% for r in m.tool_responses %}<result>{{ r.response }}</result>{% endfor %}{{ m.content }}"
    )
    messages = [user("q"), assistant("three", tool_responses=[{"name": "f", "response": "3"}])]
    assert labelled(tok, [messages], template) == ["three<end>"]


def test_the_closer_of_tool_results(tok):
    template = (
        "{% set ns = namespace(open=false) %}{% for m in messages %}"
        "{% if m.role == 'user' %}<user>{{ m.content }}"
        "{% elif m.role == 'tool' %}{% set ns.open = true %}<result>{{ m.content }}"
        "{% elif ns.open %}{% set ns.open = false %}</result>{{ m.content }}<end>"
        "{% else %}<assistant>{{ m.content }}" + CALLS + "<end>{% endif %}{% endfor %}"
        "{% if ns.open %}</result>{% elif add_generation_prompt %}<assistant>{% endif %}"
    )
    assert labelled(tok, [WITH_RESULT], template) == ["waitf;<end>", "three<end>"]


@pytest.mark.parametrize(
    "header",
    [
        "<assistant>{{ at }}:",
        "Round {{ at }} <assistant>",
        "<assistant>{{ 'late:' if at > 5 }}",
        "<assistant>{{ messages[at - 1].content | length }}:",
        "<assistant>{{ '<think></think>' if '/fast' in messages[at - 1].content }}",
    ],
)
def test_a_header_that_varies(tok, header):
    template = (
        "{% macro header(at) %}" + header + "{% endmacro %}{% for m in messages %}"
        "{{ header(loop.index0) if m.role == 'assistant' else '<user>' }}{{ m.content }}<end>{% endfor %}"
        "{{ header(messages | length) if add_generation_prompt }}"
    )
    questions = ["q", "q", "q", "q /fast", "qq", "q"]
    messages = chat(*(text for question in questions for text in (question, "yes")))
    assert labelled(tok, [messages, messages[:4]], template) == ["yes<end>"] * 8


def test_the_same_text_is_learned_only_where_the_prompt_lacks_it(tok):
    template = simple("{{ '<think></think>' if m.role == 'assistant' }}{{ m.content }}")
    template += "{{ '<think></think>' if add_generation_prompt and '/fast' in messages[-1].content }}"
    conversations, expected = (
        [chat("q", "yes"), chat("q /fast", "yes")],
        ["<think></think>yes<end>", "yes<end>"],
    )
    assert labelled(tok, conversations, template) == expected
    assert labelled(tok, conversations[::-1], template) == expected[::-1]


@pytest.mark.parametrize(
    "template",
    [
        # The prompt is written within the loop.
        "{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>"
        "{{ '<assistant>' if loop.last and add_generation_prompt }}{% endfor %}",
        # Each turn opens the next.
        "<user>{% for m in messages %}{{ m.content }}<end>{{ '<assistant>' if m.role == 'user' }}"
        "{{ '<user>' if m.role == 'assistant' and not loop.last }}{% endfor %}",
        # Each turn closes the one before.
        "{% for m in messages %}{{ '<end>' if not loop.first }}<{{ m.role }}>{{ m.content }}{% endfor %}<end>"
        + PROMPT,
        # The last question is rewritten.
        simple("{{ 'Now: ' if m.role == 'user' and loop.revindex <= 2 }}{{ m.content }}"),
        # The prompt opens a tag that begins like the answer.
        simple() + "{{ '<think>' if add_generation_prompt }}",
        # The loop is over copies.
        "{% set ns = namespace(all=[]) %}{% for m in messages %}{% set ns.all = ns.all + [dict(m)] %}"
        "{% endfor %}" + simple().replace("in messages", "in ns.all"),
        # The answer's step writes the question.
        "{% for m in messages if m.role == 'assistant' %}<user>{{ messages[2 * loop.index0].content }}<end>"
        "<assistant>{{ m.content }}<end>{% endfor %}"
        "{% if add_generation_prompt %}<user>{{ messages[-1].content }}<end><assistant>{% endif %}",
    ],
)
def test_other_ways_to_write_a_conversation(tok, template):
    messages = chat("q", "<thing", "<thing", "user", "r", "")
    assert labelled(tok, [messages], template) == ["<thing<end>", "user<end>", "<end>"]


def test_the_next_header_ends_a_turn_that_has_no_end(tok):
    template = simple("{{ m.content }}" + CALLS + "{{ '</result>' if m.tool_calls }}").replace("<end>", "")
    messages = [user("q"), assistant("a<end>"), user("r"), assistant("b", tool_calls=[call()]), user("s")]
    assert labelled(tok, [messages], template) == ["a<end><user>", "bf;</result><user>"]
    assert labelled(tok, [messages[:2]], template) == ["a<end><user>"]
    assert labelled(tok, [messages[:2]], template, "all") == ["<user>q<assistant>a<end><user>"]
    assert tok.render_chat(messages[:2], chat_template=template) == "<user>q<assistant>a<end>"
    with pytest.warns(match="row 0: .* no token between turns"):
        assert labelled(tok, [chat("q", "a")], template.replace("<", "[")) == ["a"]


def test_a_block_in_a_macro_is_not_mistaken_for_the_question(tok):
    template = (
        "{% macro all() %}{{ messages[0].content }}-"
        "{% generation %}{{ messages[1].content }}{% endgeneration %}{% endmacro %}{{ all() }}"
    )
    assert (tok.encode_chat(chat("a", "a"), chat_template=template).labels >= 0).tolist() == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages | reverse | map(attribute='content') | join('<end>') }}",
        "{% for m in messages if m.role == 'assistant' %}{{ messages[0].content }}{{ m.content }}{% endfor %}"
        "{{ raise_exception('No.') if messages | length != 2 or messages[0].content != 'q' }}",
    ],
)
def test_a_turn_that_cannot_be_found(tok, template):
    with pytest.raises(tokenmill.EncodeError, match="row 0: message 1: cannot tell"):
        tok.encode_chat(chat("q", "a"), chat_template=template)


@pytest.mark.parametrize(
    "template",
    [
        simple("{{ m.content }}" + CALLS) + "{{ '<think>' if add_generation_prompt }}",
        "{% for at in range(messages | length) %}<{{ messages[at].role }}>{{ messages[at].content }}"
        "{{ messages[at].tool_calls }}<end>{% endfor %}" + PROMPT,
        "{% for m in messages %}{% if m.role != 'tool' %}<{{ m.role }}>{{ m.content }}" + CALLS + "<end>"
        "{% if loop.nextitem and loop.nextitem.role == 'tool' %}{{ loop.nextitem.content }}{% endif %}"
        "{% endif %}{% endfor %}" + PROMPT,
    ],
)
def test_the_number_of_renderings_does_not_grow_with_the_turns(tok, monkeypatch, template):
    from tokenmill._chat.template import Template

    runs, run = [], Template.run
    monkeypatch.setattr(Template, "run", lambda *args: runs.append(1) or run(*args))

    def count(rounds):
        runs.clear()
        messages = [it | {"content": f"{it['content']} {at}"} for at, it in enumerate(WITH_RESULT * rounds)]
        assert len(labelled(tok, [messages], template)) == 2 * rounds
        return len(runs)

    # The first call also learns the template's habits.
    count(1)
    assert count(100) == count(3)
