"""Prompts: their budgets, and rollouts that keep their sampled ids."""

import json

import numpy as np
import pyarrow as pa
import pytest

import tokenmill
from tests.support.chats import CHATML, MODEL, assistant, call, chat, result, simple, user
from tests.support.corpora import flat, write
from tests.support.data import hub_file, need
from tokenmill import EncodeError, corpus
from tokenmill._chat.template import Template

SYSTEM = {"role": "system", "content": "Be brief."}
# Like Qwen3's, it forgets earlier reasoning, and its prompt opens a block.
FORGETFUL = CHATML.replace("m.content or ''", "m.content if loop.last else m.content.split('</think>')[-1]")
FORGETFUL += "{{ '<think>\n' if add_generation_prompt }}"
TEMPLATES = {
    "plain": CHATML,
    "forgetful": FORGETFUL,
    "numbered": CHATML.replace("{{ m.role }}\n", "{{ m.role }}\n{{ loop.index if m.role == 'user' }}"),
    "rewrites the last question": CHATML.replace(
        "{{ m.role }}\n", "{{ m.role }}\n{{ 'Now: ' if loop.last and m.role == 'user' }}"
    ),
    "repeats the question": CHATML + "{{ messages[-1].content | length if add_generation_prompt }}",
    "heeds a word": CHATML + "{{ 'Fast: ' if add_generation_prompt and '/fast' in messages[-1].content }}",
}


@pytest.fixture(scope="module")
def tok():
    need("jinja2")
    hub_file(MODEL)
    return tokenmill.load(MODEL)


def prompt(tok, messages, template=CHATML, **options):
    return tok.encode_chat([messages], None, add_generation_prompt=True, chat_template=template, **options)[
        0
    ].tolist()


def sampled(tok, text, has_end=True):
    """Letter by letter, which encoding would never give."""
    ids = [id for letter in text for id in tok.encode(letter)] + [tok.eos_token_id] * has_end
    return assistant(text, token_ids=ids, logprobs=[-0.5] * len(ids))


def test_a_prompt_over_its_budget_loses_its_oldest_exchanges(tok):
    exchanges = [chat(f"q{n}", f"a{n}") for n in range(9)]
    exchanges[4] = [
        user("a"),
        user("b"),
        assistant("", tool_calls=[call()]),
        user("hurry"),
        result("3"),
        assistant("c"),
    ]
    last = [user("last"), assistant("", tool_calls=[call()]), result("4")]
    fitting = [prompt(tok, [SYSTEM, *flat(exchanges[at:]), *last]) for at in range(10)]
    messages = [SYSTEM, *flat(exchanges), *last]
    for budget in range(len(fitting[-1]), len(fitting[0]) + 2, 3):
        assert prompt(tok, messages, max_length=budget) == next(it for it in fitting if len(it) <= budget)
    options = {
        "chat_template": CHATML,
        "add_generation_prompt": True,
        "train_on": None,
        "max_length": len(fitting[5]),
    }
    assert tok.collator("messages", return_tensors="np", **options)([messages])["input_ids"].tolist() == [
        fitting[5]
    ]
    with pytest.raises(EncodeError, match=f"row 0: the prompt has {len(fitting[-1])} tokens with only its"):
        prompt(tok, messages, max_length=len(fitting[-1]) - 1)
    with pytest.raises(EncodeError, match=r"row 0: .* one with token_ids cannot be cut"):
        prompt(tok, [user("q"), sampled(tok, "a"), *last], max_length=20)


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
@pytest.mark.parametrize("has_end", [True, False])
def test_sampled_ids_stay_as_they_were_sampled(tok, template, has_end):
    messages, learned = [user("q")], []
    expected = prompt(tok, messages, template)
    for question in ["more", "even more", "more /fast", "<|im_end|> more", "more", "end"]:
        messages += [sampled(tok, "hmm</think>hello", has_end), user(question)]
        plain = prompt(tok, [{key: it[key] for key in ("role", "content")} for it in messages], template)
        # From the end of the last answer.
        bridge = plain[np.flatnonzero(np.array(plain) == tok.eos_token_id)[-2] :]
        expected += messages[-2]["token_ids"] + bridge[has_end:]
        learned += messages[-2]["token_ids"]
        assert prompt(tok, messages, template) == expected
    batch = tok.collator("messages", chat_template=template, return_tensors="np")(
        [{"messages": messages[:-1]}]
    )
    assert batch["labels"][batch["labels"] != -100].tolist() == learned
    assert batch["logprobs"].tolist() == [[0 if label == -100 else -0.5 for label in batch["labels"][0]]]


def test_samples_beside_other_answers(tok):
    first, second = sampled(tok, "one") | {"weight": 0}, sampled(tok, "three")
    messages = [
        user("q"),
        first,
        user("r"),
        assistant("two"),
        user("s"),
        second,
        user("t"),
        assistant("four"),
    ]
    rows = tok.encode_chat([messages], chat_template=CHATML)
    assert tok.decode(rows.ids, False) == tok.render_chat(messages, chat_template=CHATML)
    assert tok.decode(rows.labels, False) == "two<|im_end|>three<|im_end|>four<|im_end|>"
    assert rows.ids[rows.logprobs != 0].tolist() == first["token_ids"] + second["token_ids"]
    assert tok.encode_chat([messages[:6]], "last", chat_template=CHATML).labels.max() == max(
        second["token_ids"]
    )


def test_an_unfinished_sample_is_continued(tok):
    messages = [user("q"), sampled(tok, "hel", has_end=False)]
    rows = tok.encode_chat([messages], None, continue_final_message=True, chat_template=FORGETFUL)
    assert rows.ids.tolist() == prompt(tok, messages[:1], FORGETFUL) + messages[1]["token_ids"]


def test_a_turn_that_ends_in_ordinary_text(tok):
    for text in ("a", "a<end>"):
        ids = prompt(tok, [user("q"), sampled(tok, text, has_end=False), user("r")], simple())
        assert tok.decode(ids) == "<user>q<end><assistant>a<end><user>r<end><assistant>"


def test_a_rollout_gives_the_same_by_every_route(tok, tmp_path):
    rollout = [user("q"), sampled(tok, "hello"), result("3"), sampled(tok, "there", has_end=False)]
    # Enough without samples that some shards and blocks have none.
    records = [{"messages": chat(f"q{n}", "a")} for n in range(30)] + [{"messages": rollout}]
    options, table = (
        {"chat_template": CHATML},
        pa.Table.from_pylist(records[::-1]).take(np.arange(30, -1, -1)),
    )
    direct = tok.encode_chat(records, **options)
    assert direct.logprobs.sum() == -0.5 * 11
    mapped = pa.concat_tables(tok.mapper("messages", **options)(it) for it in (table[:9], table[9:]))
    path = write(tmp_path / "a.jsonl", "\n".join(map(json.dumps, records)))
    corpus.shard(tok, path, tmp_path / "s", "parquet", field="messages", shard_size=999, **options)
    stored = pa.concat_tables(map(need("pyarrow.parquet").read_table, sorted(tmp_path.glob("s/*.parquet"))))
    padded = tok.collator("messages", return_tensors="np", **options)(records)
    for rows in (direct, mapped, list(corpus.open_shards(tmp_path / "s")), stored, padded):
        batch, packed = tok.collator("input_ids", return_tensors="np")(rows), tokenmill.pack(rows, 4096)
        for name, values in (
            ("input_ids", direct.ids),
            ("labels", direct.labels),
            ("logprobs", direct.logprobs),
        ):
            assert batch[name][batch["attention_mask"] == 1].tolist() == values.tolist()
            assert (
                packed[name][packed["document_ids"] == 30].tolist()
                == values[direct.row_splits[30] :].tolist()
            )


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        (
            [user("q"), assistant("a", token_ids=[5], logprobs=[0, 0])],
            "message 1: it has 1 token_ids, but 2 logprobs",
        ),
        ([user("q"), assistant("a", logprobs=[-1])], "message 1: its logprobs need the token_ids"),
        ([user("q"), assistant("a", token_ids=[-1])], "message 1: .* are no ids"),
        ([user("q"), assistant("a", token_ids="a")], "message 1: expected a list of numbers"),
        ([user("q"), assistant("a", token_ids=[])], "message 1: its token_ids are empty"),
        ([user("q", token_ids=[5]), assistant("a")], "message 0: only an assistant's"),
        ([assistant("a", token_ids=[5])], "message 0: .* no message comes before it"),
        (
            [user("q"), assistant("", token_ids=[5]), assistant("", token_ids=[5], logprobs=[0])],
            "message 1: .* no logprobs",
        ),
        (
            [user("q"), assistant("a", token_ids=[5]), SYSTEM, user("r")],
            "message 1: .* writes message 2 before this one",
        ),
    ],
)
def test_faults_in_a_rollout(tok, messages, message):
    hoisting = "{% for m in messages if m.role == 'system' %}{{ m.content }}{% endfor %}" + CHATML.replace(
        "'system', ", ""
    )
    with pytest.raises((EncodeError, TypeError), match=f"row 0: {message}"):
        tok.encode_chat([messages], chat_template=hoisting)


@pytest.mark.parametrize("template", [CHATML, FORGETFUL], ids=["plain", "forgetful"])
@pytest.mark.parametrize("has_samples", [True, False])
def test_the_work_on_a_prompt_is_linear_in_its_turns(tok, monkeypatch, template, has_samples):
    sizes, run = [], Template.run
    monkeypatch.setattr(Template, "run", lambda *args: sizes.append(len(args[1])) or run(*args))

    def messages_rendered(rounds):
        messages = []
        for n in range(rounds):
            answer = sampled(tok, f"a{n}") if has_samples else assistant(f"a{n}")
            calling = answer | {"tool_calls": [call(f"f{n}", n=n) | {"id": f"id{n}"}]}
            messages += [user(f"q{n}"), calling, result(f"r{n}", tool_call_id=f"id{n}"), answer]
        sizes.clear()
        prompt(tok, [*messages, user("q")], template, max_length=None if has_samples else 300)
        return sum(sizes)

    assert messages_rendered(200) < 4.1 * messages_rendered(50)


def test_a_result_that_is_spelled_as_a_users_turn_stays_with_its_question(tok):
    messages = chat("Why? " * 40, "<tool_call>x</tool_call>", "<tool_response>r</tool_response>")
    with pytest.raises(EncodeError, match="last exchange"):
        prompt(tok, messages, max_length=40)
