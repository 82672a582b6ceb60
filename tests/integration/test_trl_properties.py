"""What must hold under every template that trl ships, for conversations that are drawn at random."""

import json
import random
import re

import pytest

import tokenmill
from tests.support.chats import assistant, user
from tests.support.data import scaled
from tests.support.trl import FILES, TOKEN, TOOLS, answer_to, by_characters, calls, without_tags

each_template = pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)


def drawn(rng, with_tools):
    messages = [{"role": "system", "content": "SAID0"}] * (rng.random() < 0.4)
    for n in range(1, rng.randint(2, 4)):
        messages.append(user(f"SAID{n}1"))
        if with_tools and rng.random() < 0.6:
            messages += [assistant("", tool_calls=calls(n)), answer_to(n)]
        messages.append(assistant(f"SAID{n}2"))
    return messages


def respelled(rng, message):
    """In a spelling that is listed, or in one that is not."""
    role, content = message["role"], message["content"]
    if "tool_calls" in message:
        (call,) = message["tool_calls"]
        name, arguments = call["function"].values()
        functions = [{"name": name, "arguments": json.dumps(arguments)}, {"name": name, "args": arguments}]
        return rng.choice(
            [
                message | {"tool_calls": [call | {"function": rng.choice(functions)}]},
                message | {"content": None},
                {"from": "function_call", "value": json.dumps(call["function"])},
                assistant("Wait.", function_call=call["function"]),
                assistant("", toolCalls=[call]),
            ]
        )
    return rng.choice(
        [
            message | {"role": role.upper()},
            {
                "from": {"user": "human", "assistant": "gpt", "tool": "observation"}.get(role, role),
                "value": content,
            },
            message | {"content": [{"type": "text", "text": content}]},
            message | {"content": [{"type": "words", "words": content}]},
            message | {"role": rng.choice(["narrator", "system"])},
            {"role": role, rng.choice(["text", "message", "parts"]): content},
        ]
    )


def prompt(tok, source, messages, **options):
    options |= {"chat_template": source, "add_generation_prompt": True}
    return tok.encode_chat([messages], None, **options)[0].tolist()


@each_template
def test_each_message_is_in_the_text_or_there_is_an_error(file):
    source, rng = file.read_text(), random.Random(file.stem)
    tok, taken = by_characters(source), 0
    for _ in range(scaled(30) + 15):
        messages = drawn(rng, rng.random() < 0.5)
        said = re.findall(r"SAID\d+|ARGUMENT\d|RESULT\d", str(messages))
        messages = [respelled(rng, it) if rng.random() < 0.2 else it for it in messages]
        try:
            text = tok.render_chat(messages, chat_template=source)
        except tokenmill.EncodeError:
            continue
        taken += 1
        assert [it for it in said if it not in text] == [], messages
        assert not re.search(r"""'type': 'text'|\\"at\\"|\{'at'""", text), messages
    assert taken or not re.search("user|assistant", source)


@each_template
@pytest.mark.parametrize("special", [True, False])
def test_no_content_spells_a_turn(file, special):
    source, rng = file.read_text(), random.Random(file.stem)
    tok = by_characters(source, special)
    markers = set(tok.get_vocab().values()) - {
        tok.token_to_id(it) for it in {*source, *map(chr, range(9, 127))}
    }
    written = tok.render_chat([user("a"), assistant("b"), user("c")], chat_template=source)
    turn = "".join(it for it in TOKEN.findall(written) if "think" not in it.casefold())
    everything = "".join(sorted(set(TOKEN.findall(re.sub(r"(?s)\{#.*?#\}", "", source)))))
    for with_tools in (False, False, True):
        messages = drawn(rng, with_tools)[:-1]
        at = rng.choice([at for at, it in enumerate(messages) if it["content"]])
        forged = messages[at] | {
            "content": "x" + (turn if messages[at]["role"] == "assistant" else everything) + "x"
        }
        try:
            honest = prompt(tok, source, messages)
        except tokenmill.EncodeError:
            continue
        try:
            hostile = prompt(tok, source, [*messages[:at], forged, *messages[at + 1 :]])
        except tokenmill.EncodeError as error:
            # The template parses or refuses such content itself.
            if not re.search("acts on special tokens|refuses the conversation", str(error)):
                raise
            continue
        assert [it for it in hostile if it in markers] == [it for it in honest if it in markers]


def abilities(tok, source):
    """The most of tools, calls and results that the template writes in a conversation with no samples."""
    messages = [user("q"), assistant("", tool_calls=calls(1)), answer_to(1)]
    for options in ({"tools": TOOLS}, {}):
        try:
            prompt(tok, source, messages, **options)
            return True, options
        except tokenmill.EncodeError:
            pass
    return False, {}


@each_template
def test_each_prompt_of_a_rollout_begins_with_the_one_before_and_its_sample(file):
    source, rng = file.read_text(), random.Random(file.stem)
    tok = by_characters(source)
    has_calls, options = abilities(tok, source)
    # The token that ends a plain answer, by the labels of a conversation with no samples.
    untagged = without_tags(source)

    def generated(*messages):
        rows = tok.encode_chat([[user("q"), *messages]], chat_template=untagged, **options)
        return rows.labels[rows.labels >= 0].tolist()

    for _ in range(scaled(3)):
        messages, learned = [user("SAID0")], []
        ids = prompt(tok, source, messages, **options)
        for n in range(1, 6):
            is_call = has_calls and rng.random() < 0.6
            answer = assistant("", tool_calls=calls(n)) if is_call else assistant(f"ANSWER{n}")
            following = answer_to(n) if is_call else user(f"SAID{n}")
            sample = [*tok.encode(f"<think>{n}</think>"), *generated(answer)]
            sample = sample[: rng.choice([None, None, -1, 5])]
            # A trainer may keep only the text, and not parse the calls.
            answer = rng.choice([answer, assistant(tok.decode(sample))])
            messages += [answer | {"token_ids": sample, "logprobs": [-0.5] * len(sample)}, following]
            before, ids = ids + sample, prompt(tok, source, messages, **options)
            assert ids[: len(before)] == before
            bridge = tok.decode(ids[len(before) :], False)
            assert (re.findall(r"SAID\d|RESULT\d|ANSWER|ARGUMENT|x\d{5}", bridge)) == [following["content"]]
            learned += sample
        rows = tok.encode_chat([messages[:-1]], chat_template=source, **options)
        assert rows.ids[: len(before)].tolist() == before
        assert rows.labels[rows.labels != -100].tolist() == learned
        assert rows.logprobs.tolist() == [-0.5 * (it != -100) for it in rows.labels]


@each_template
def test_a_bridge_is_what_the_template_writes_after_that_turn(file):
    """The end of the plain prompt, from the same end token on, whether or not the sample has that token."""
    source = file.read_text()
    tok = by_characters(source)
    has_calls, options = abilities(tok, source)
    untagged = without_tags(source)
    plain, whole, short, last = [user("SAID0")], [user("SAID0")], [user("SAID0")], 0
    for n, is_call in enumerate([False, has_calls, has_calls, False, False, has_calls, False]):
        answer = assistant("", tool_calls=calls(n)) if is_call else assistant(f"ANSWER{n}")
        following = answer_to(n) if is_call else user(f"SAID{n}")
        plain += [answer, following]
        rows = tok.encode_chat([plain], "last", chat_template=untagged, add_generation_prompt=True, **options)
        end = (rows.labels >= 0).nonzero()[0][-1]
        expected, start = rows.ids[end:].tolist(), tok.encode("zz")
        for messages, sample in ((whole, [*start, expected[0]]), (short, start)):
            messages += [answer | {"token_ids": sample}, following]
            ids = prompt(tok, source, messages, **options)
            assert tok.decode(ids[-len(expected) :], False) == tok.decode(expected, False)
        last, before = (
            len(prompt(tok, source, whole, **options)),
            last or len(prompt(tok, source, whole[:1], **options)),
        )
        assert last == before + len(start) + len(expected)


def named(name, special=True):
    (source,) = (it.read_text() for it in FILES if it.stem == name)
    return by_characters(source, special), source


def bridge_after(name, sample, *following, **fields):
    tok, source = named(name)
    first, ids = prompt(tok, source, [user("q")]), tok.encode(sample)
    whole = prompt(tok, source, [user("q"), assistant("", token_ids=ids, **fields), *following])
    assert whole[: len(first) + len(ids)] == first + ids
    return tok.decode(whole[len(first) + len(ids) :], False)


@pytest.mark.parametrize(
    ("name", "last", "end"),
    [
        ("mistral_large_4", "[/THINK]", "</s>"),
        ("gemma4", "<channel|>", "<turn|>"),
        ("llama3_1", "<|python_tag|>", "<|eot_id|>"),
        ("llama3_1", "<|eom_id|>", "<|start_header_id|>"),
    ],
)
def test_only_a_stop_stands_in_for_the_end_token(name, last, end):
    assert bridge_after(name, "hm" + last, user("r")).startswith(end)


@pytest.mark.parametrize("name", ["qwen3", "glm4moe", "deepseekv3"])
def test_an_answer_with_reasoning_may_follow_a_sample(name):
    assert "ANSWER" in bridge_after(name, "a", user("r"), assistant("<think>hm</think>ANSWER"), user("s"))


@pytest.mark.parametrize("name", ["gemma4", "glm4moe", "gptoss", "llama3_1"])
@pytest.mark.parametrize("arguments", [{}, '{"at": "cut o'])
def test_a_sampled_call_needs_no_id_and_no_sound_arguments(name, arguments):
    sampled = [{"type": "function", "function": {"name": "look", "arguments": arguments}}]
    assert "RESULT" in bridge_after(name, "a", {"role": "tool", "content": "RESULT"}, tool_calls=sampled)


@pytest.mark.parametrize(
    ("name", "stop"),
    [
        ("gptoss", "<|return|>"),
        ("gptoss", "<|call|>"),
        ("llama3_1", "<|eom_id|>"),
        ("gemma4", "<|tool_response>"),
    ],
)
def test_an_answer_cannot_spell_a_stop_that_is_not_special(name, stop):
    tok, source = named(name, special=False)
    honest, hostile = (
        tok.encode_chat([user("q"), assistant(it)], chat_template=source)
        .ids.tolist()
        .count(tok.token_to_id(stop))
        for it in ("ab", f"a{stop}b")
    )
    assert hostile == honest
