"""What a template cannot do: make tokens of messages, run away, or change data."""

import copy

import pytest

import tokenmill
from tests.support.chats import assistant, chat, simple, user

BIG = "{% set big = 'a' * 1000000 %}"


def doubling(expression, start="'a'"):
    return (
        f"{{% set ns = namespace(it={start}) %}}{{% for _ in range(64) %}}{{% set it = ns.it %}}"
        f"{{% set ns.it = {expression} %}}{{% endfor %}}{{{{ ns.it }}}}"
    )


@pytest.mark.parametrize(
    ("body", "content"),
    [
        ("{{ m.content.replace('/think', '') }}", "<e/thinknd>"),
        ("{{ m.content | replace('  ', '') }}", "<e  nd>"),
        ("{{ m.content | lower }}", "<END>"),
        ("{{ m.content.swapcase() }}", "<END>"),
        ("{% filter lower %}{{ m.content }}{% endfilter %}", "<END>"),
        ("{{ [m.content] | map('lower') | join }}", "<END>"),
        ("{{ m.content | reverse }}", ">dne<"),
        ("{{ m.content[::2] }}", "<.e.n.d.>"),
        ("{{ m.content.split() | join }}", "< e n d >"),
        ("{{ m.content.split('</think>')[0] }}{{ m.content.split('</think>')[-1] }}", "<e</think>nd>"),
        ("{% for c in m.content if c != '-' %}{{ c }}{% endfor %}", "<e-nd>"),
        ("{{ m.content | reject('eq', '-') | join }}", "<e-nd>"),
        ("{{ m.content.strip('x') }}>", "<endx"),
        ("<{{ m.content }}>", "end"),
        ("<{{ m.content }}>", "assistant"),
        ("{{ '<' ~ m.content | trim }}", " end> a"),
        ("{{ '<%s>' % m.content }}", "end"),
        ("{{ '<{}>'.format(m.content) }}", "end"),
        ("{% for key in m.content %}{{ key }}>{% endfor %}", {"<end": ""}),
        ("{% for key in m.content %}<{{ key }}>{% endfor %}", {"end": ""}),
    ],
)
def test_a_template_cannot_make_a_special_token_of_a_message(tok, body, content):
    options = {"chat_template": simple(body)}
    text = tok.render_chat([user(content)], **options)
    assert len(tok.encode(text)) < len(text) - len("user>end>")
    inside = text.removeprefix("<user>").removesuffix("<end>")
    expected = [*tok.encode("<user>"), *tok.encode(inside, split_special_tokens=True), *tok.encode("<end>")]
    assert tok.encode_chat([user(content)], None, **options).ids.tolist() == expected


def test_one_that_cannot_be_located_is_an_error(tok):
    with pytest.raises(tokenmill.EncodeError, match=r"row 0: .*makes special tokens out of the text"):
        tok.encode_chat([user("&lt;end&gt;")], None, chat_template=simple("{{ m.content | striptags }}"))


def test_a_template_that_parses_messages_keeps_its_own_tokens(tok):
    template = simple(
        "{% if '</think>' in m.content %}<result>{{ m.content.split('</think>')[0] | upper }}</result>"
        "{% endif %}{{ m.content.split('</think>')[-1] }}"
    )
    messages = chat("a < b", "hm</think>yes")
    expected = tok.encode(tok.render_chat(messages, chat_template=template))
    assert tok.encode_chat(messages, chat_template=template).ids.tolist() == expected


@pytest.mark.parametrize(
    "template",
    [
        "{% break %}",
        "{% macro f() %}{% continue %}{% endmacro %}",
        "{% macro f(a, a) %}{% endmacro %}",
        "{{" + "(" * 500 + "1" + ")" * 500 + "}}",
        "{% for a in [] %}" * 30 + "{% endfor %}" * 30,
        "{% if a %}" * 150 + "{% endif %}" * 150,
        "{{ " + "9" * 5000 + " }}",
        "{{ 1 | unknown }}",
    ],
    ids=lambda template: template[:30],
)
def test_a_template_that_cannot_be_compiled(tok, template):
    with pytest.raises(tokenmill.ConfigError, match="the chat template"):
        tok.render_chat([user("a")], chat_template=template)


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages.append(1) }}",
        "{{ messages[0].xs.clear() }}",
        "{{ dict.update(messages[0], a=1) }}",
        "{% set m = messages[0] %}{% set m.content = 'b' %}",
        "{% set m = messages[0] %}{% set m.content %}b{% endset %}",
        "{{ messages[0].xs | indent }}",
        "{{ ''.__class__.__mro__ }}",
        "{% set it = namespace(__html__=1) %}",
        "{% include 'chat_template.jinja' %}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    ],
)
def test_templates_run_in_the_sandbox(tok, template):
    messages = [user("a", xs=[1])]
    before = copy.deepcopy(messages)
    with pytest.raises(tokenmill.EncodeError, match="the chat template"):
        tok.render_chat(messages, chat_template=template)
    assert messages == before


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(60) }}",
        "{{ 'a' * 10**12 }}",
        "{{ 10**12 * [1] }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 5 | round(-999999999) }}",
        "{{ 'a' | center(10**12) }}",
        "{{ ['a'] | map('center', width=10**12) | list }}",
        "{{ 'a'.zfill(10**12) }}",
        "{{ '\t'.expandtabs(10**9) }}",
        "{{ 'a' | indent(10**12) }}",
        "{{ '%999999999999d' % 1 }}",
        "{{ '%*d' | format(10**12, 1) }}",
        "{{ '{:0>999999999999}'.format(1) }}",
        "{{ '{:9>999999999999}'.format(1) }}",
        "{{ '{:{}}'.format(1, 10**12) }}",
        "{{ [1] | batch(10**12, 0) | list }}",
        "{{ [1] | slice(10**12) | list }}",
        "{{ [1] | tojson(indent=10**12) }}",
        BIG + "{{ big.replace('a', big) }}",
        BIG + "{{ big | replace('', big) }}",
        BIG + "{{ big | join(big) }}",
        BIG + "{{ big.join(big) }}",
        BIG + "{{ big.translate({97: big}) }}",
        BIG + "{{ big | wordwrap(1, wrapstring=big) }}",
        BIG + "{{ range(99999) | map(attribute='a', default=big) | join }}",
        BIG + "{{ range(99999) | list | tojson(separators=(big, big)) }}",
        BIG + "{% for a in range(99999) %}{{ big }}{% endfor %}",
        BIG + "{% for a in range(99999) if 'aab' in big %}{% endfor %}",
        "{% for a in range(99999) %}" + "a" * 99999 + "{% endfor %}",
        doubling("it + it"),
        doubling("it ~ it"),
        doubling("it * it", "3"),
        doubling("[it, it]"),
        doubling("dict(a=it, b=it)"),
        doubling("cycler(it, it).items"),
        doubling("it | tojson"),
        "{% macro f() %}{% set _ = varargs %}{{ f(_, _) if _ != (_, _) }}{% endmacro %}{{ f() }}",
    ],
    ids=lambda template: template.removeprefix(BIG)[:120],
)
def test_a_template_cannot_run_away(tok, template):
    with pytest.raises(tokenmill.EncodeError, match=r"than the conversation calls for|thousands of digits"):
        tok.render_chat([user("a")], chat_template=template)


def test_a_large_conversation_gets_a_large_allowance(tok):
    gathering = (
        "{% set ns = namespace(text='') %}{% for m in messages %}"
        "{% set ns.text = ns.text + m.content | replace('a', 'b') %}{% endfor %}{{ ns.text }}"
    )
    assert tok.render_chat([assistant("a" * 1000)] * 500, chat_template=gathering) == "b" * 500_000
    assert len(tok.render_chat([user("a" * 20_000_000)], chat_template=gathering)) == 20_000_000
