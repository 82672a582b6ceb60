"""Rendering, ids and labels against `apply_chat_template`."""

import dataclasses
import enum
from typing import Any, Literal

import pytest

import tokenmill
from tests.support.chats import MODEL, TEMPLATES, TOKENS, WITH_TOOLS, assistant, call, chat, user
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
    templates = {"default": "{{ bos_token }}d", "tool_use": "t{{ tools }}", "rag": "r"}
    live.chat_template = {name: it + "{{ messages }}" for name, it in templates.items()}
    live.save_pretrained(tmp_path)
    for options in ({}, {"tools": [{}]}, {"chat_template": "rag"}):
        expected = live.apply_chat_template(messages, tokenize=False, **options)
        assert tokenmill.load(live).render_chat(messages, **options) == expected
        assert tokenmill.load(tmp_path).render_chat(messages, **options) == expected


def test_continuing_a_field(live, tok):
    messages = [*chat("a"), {"role": "assistant", "content": "b", "thinking": "so "}]
    for field in ("content", "thinking", "reasoning_content"):
        options = {"chat_template": WITH_TOOLS, "continue_final_message": field}
        expected = live.apply_chat_template(messages, **options)["input_ids"]
        assert tok.encode_chat(messages, None, **options).ids.tolist() == expected


def test_functions_as_tools(live, tok):
    class Unit(enum.Enum):
        KNOTS = "kn"
        BEAUFORT = 1

    def wind(
        port: str,
        hours: list[int] | None,
        unit: Unit,
        span: tuple[float, bool] = (1, True),
        kind: Literal["gust", "mean"] = "mean",
        extra: dict[str, Any] | str = "",
        limit: str | int | None = None,
    ) -> float:
        """Tells the wind.

        At sea, too.

        Args:
            port (str): Where, which may
                note: take two lines.

            hours: When
            unit: In what
            span: How long
            kind: Which
            extra: More
            limit: At most (choices: [" a", 2])

        Returns:
            The speed.

        Raises:
            KeyError: Inland.
        """

    class Harbour:
        def tide(self):
            """Tells the tide."""

    options = {"chat_template": "{{ tools | tojson }}{{ messages }}", "tools": [wind, Harbour().tide]}
    assert tok.render_chat(chat("a"), **options) == live.apply_chat_template(
        chat("a"), tokenize=False, **options
    )


def test_stored_conversations(tok):
    datasets, polars = need("datasets"), need("polars")
    records = [
        {"messages": [user("q"), assistant("a", tool_calls=[call(**it)])], "tools": [{"properties": it}]}
        for it in ({"port": "x"}, {"cape": [1, 2]})
    ]
    options = {"chat_template": WITH_TOOLS}
    expected = tok.encode_chat(records, **options).to_lists()
    table = need("pyarrow").Table.from_pylist(records)
    dataset = datasets.Dataset(table)
    formatted = [dataset.with_format(it) for it in ("numpy", "torch", "arrow", "pandas")]
    tables = [dataset.to_iterable_dataset(), table.to_pandas(), polars.from_arrow(table)]
    for stored in (dataset, dataset[:], list(dataset), *formatted, *tables):
        assert tok.encode_chat(stored, **options).to_lists() == expected
    for is_batched in (False, True):
        mapped = dataset.map(
            lambda it: {"ids": tok.encode_chat(it, **options).to_lists()},
            batched=is_batched,
            keep_in_memory=True,
        )
        assert [it if is_batched else it[0] for it in mapped["ids"]] == expected
    expected = tok.encode_chat([it["messages"] for it in records], **options).to_lists()
    for column in (dataset["messages"], tables[1]["messages"], tables[2]["messages"]):
        assert tok.encode_chat(column, **options).to_lists() == expected


def test_a_json_feature_keeps_its_nulls(tok):
    datasets = need("datasets")
    records = [{"messages": [user("q"), assistant("a", tool_calls=[call(port=None)])]}]
    dataset = datasets.Dataset.from_list(records, datasets.Features(messages=datasets.List(datasets.Json())))
    for stored in (dataset, dataset["messages"], dataset.data.table):
        rows = tok.encode_chat(stored, chat_template=WITH_TOOLS)
        assert '{"port": null}' in tok.decode(rows.ids)
