"""Conversations as they are stored give the result of the clean data."""

import json
import types

import numpy as np
import pytest

import tokenmill
from tests.support.chats import assistant, call, labelled, result, simple, user
from tests.support.data import need

SHOWING = "{{ tools | tojson }}" + simple("{{ m | tojson(sort_keys=true) }}")


def tool(name, argument):
    return {"name": name, "parameters": {"properties": {argument: {"type": "string"}}}}


RECORDS = [
    {"messages": [user("q"), assistant("", tool_calls=[call(port="x")])], "tools": [tool("f", "port")]},
    {
        "messages": [user("q"), assistant("", tool_calls=[call(cape={"at": [1, None]})]), result("3")],
        "tools": [tool("g", "cape")],
    },
    {"messages": [user("q"), assistant("a")]},
]


def texts(tok, conversations, template=SHOWING, **options):
    return tok.decode_batch(tok.encode_chat(conversations, None, chat_template=template, **options), False)


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.to_batches()[0],
        lambda table: table.to_reader(),
        lambda table: table.to_struct_array(),
        lambda table: list(table.to_struct_array()),
        lambda table: table.to_pylist(),
        lambda table: table.to_pydict(),
    ],
)
def test_arrow_adds_no_nulls(tok, form):
    table = need("pyarrow").Table.from_pylist(RECORDS)
    assert texts(tok, form(table)) == texts(tok, RECORDS)


def test_nor_to_a_single_conversation(tok):
    table = need("pyarrow").Table.from_pylist(RECORDS)
    expected = texts(tok, RECORDS)[0]
    messages, tools = table["messages"][0], table["tools"][0]
    assert tok.render_chat(messages, tools=tools, chat_template=SHOWING) == expected
    assert tok.render_chat(messages.as_py(), tools=tools.as_py(), chat_template=SHOWING) == expected
    assert tok.render_chat(table.to_pylist()[0], chat_template=SHOWING) == expected


def test_a_null_that_was_meant_stays(tok):
    pa = need("pyarrow")
    template = "{{ tools | tojson }}{{ messages[1].arguments | tojson }}"
    record = {"messages": [user(""), assistant(None, arguments={"a": None})], "tools": [{"default": None}]}
    assert texts(tok, [record], template) == ['[{"default": null}]{"a": null}']
    messages = pa.StructArray.from_arrays(
        [pa.array(["user", "assistant"]), pa.array([None, '{"a": null}'], pa.json_())], ["role", "arguments"]
    )
    assert texts(tok, pa.ListArray.from_arrays([0, 2], messages), template) == ['null{"a": null}']


def test_parts_lose_the_fields_of_other_parts(tok):
    messages = [user([{"type": "text", "text": "a", "image": None}])]
    assert texts(
        tok, [messages], "{{ messages[0].content[0].text }} {{ 'image' in messages[0].content[0] }}"
    ) == ["a False"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([1, 2]), "[1, 2]"),
        (np.array([[0.5], [1.5]], np.float32), "[[0.5], [1.5]]"),
        (np.array(["a", "b"]), '["a", "b"]'),
        (np.array([{"a": np.array([True])}]), '[{"a": [true]}]'),
        (np.datetime64("2020-01-02"), '"2020-01-02"'),
        (np.longdouble(2), "2.0"),
        ({"image": np.zeros((4, 4))}, '{"image": "<ndarray>"}'),
    ],
)
def test_arrays_keep_their_values(tok, value, expected):
    assert (
        tok.render_chat([assistant("", xs=value)], chat_template="{{ messages[0].xs | tojson }}") == expected
    )


def test_the_forms_that_trl_reads(tok):
    messages, tools = [user("q"), assistant("a")], [tool("f", "x")]
    expected = texts(tok, [messages], tools=tools)
    for record in [
        {"messages": messages, "tools": json.dumps(tools)},
        {"messages": json.dumps(messages), "tools": list(map(json.dumps, tools))},
        {"messages": messages, "prompt": "q", "chat_template_kwargs": {"tools": tools}},
        {"conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "a"}], "tools": tools},
        {"prompt": messages[:1], "completion": messages[1:], "tools": tools},
    ]:
        assert texts(tok, [record]) == texts(tok, record) == expected
    assert texts(tok, [types.SimpleNamespace(messages=messages)], tools=json.dumps(tools)) == expected
    for nothing in ([], "[]", "", "null", None, float("nan")):
        assert texts(tok, [{"messages": messages, "tools": nothing}]) == texts(tok, [messages])


@pytest.mark.parametrize(
    "template",
    [
        simple(),
        simple(
            "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}{% endgeneration %}"
            "{% else %}{{ m.content }}{% endif %}"
        ),
    ],
)
def test_only_the_completion_is_learned(tok, template):
    record = {"prompt": [user("q"), assistant("a"), user("r")], "completion": [assistant("b")]}
    assert [run.removesuffix("<end>") for run in labelled(tok, [record], template)] == ["b"]


def test_a_record_has_variables_of_its_own(tok):
    records = [{"messages": [user("")], "chat_template_kwargs": it} for it in ({"a": "<end>"}, {"a": None})]
    rows = tok.encode_chat(records, None, chat_template="{{ a }}", a="b")
    assert rows.to_lists() == [tok.encode("<end>", split_special_tokens=True), tok.encode("b")]


def test_what_is_no_conversation(tok):
    looped = user("a")
    looped["self"] = looped
    for record, message in [
        ({"text": "a"}, r"a mapping with one of .* not one with \['text'\]"),
        ({"prompt": "a", "completion": "b"}, "expected a list of messages"),
        ({"prompt": [user("a")], "chosen": [], "rejected": []}, "a preference pair"),
        ({"messages": [user("a")], "tools": "[{"}, "expected a list of tools.* no JSON"),
        ({"messages": [user("a")], "tools": [lambda x: x]}, "the tool <lambda> .* no docstring"),
        ({"messages": [user("a")], "chat_template_kwargs": {"messages": []}}, "cannot set messages"),
        ([looped], "message 0 holds itself"),
    ]:
        with pytest.raises((TypeError, tokenmill.EncodeError), match=f"row 1: .*{message}"):
            texts(tok, [[user("a")], record])
