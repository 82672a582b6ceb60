"""Chat templates with the habits of published ones, and what each has the assistant write."""

import itertools
import json
import random

import tokenmill

TOKENS = ["<|user|>", "<|assistant|>", "<|system|>", "<|tool|>", "<|end|>", "[INST]", "[/INST]"]
ROLES = ["<user>", "<assistant>", "<end>"]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_PROMPT = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

# Each with the assistant's text as a format of its content. The end-of-sequence token is <|im_end|>.
TEMPLATES = {
    "tokens built from roles": (
        "{% for m in messages %}{{ '<|' + m.role + '|>\n' + m.content | trim + '<|end|>\n' }}{% endfor %}"
        "{{ '<|assistant|>\n' if add_generation_prompt else eos_token }}",
        "{}<|end|>",
    ),
    "no header": (
        "{{ bos_token }}{{ messages[0].content if messages[0].role == 'system' }}"
        "{% for m in messages if m.role != 'system' %}"
        "{{ '[INST] ' ~ m.content ~ ' [/INST]' if m.role == 'user' else m.content ~ eos_token }}{% endfor %}",
        "{}<|im_end|>",
    ),
    "header in the user's turn": (
        "{% for m in messages %}{% if m.role == 'system' %}{{ m.content }}{% continue %}{% endif %}"
        "{{ '<|user|>' ~ m.content ~ '<|assistant|>' if m.role == 'user' "
        "else m.content ~ eos_token ~ bos_token }}"
        "{% endfor %}",
        "{}<|im_end|>",
    ),
    "prompt opens a block that history lacks": (
        "{% set seen = namespace(n=0) %}{% for m in messages %}{% set seen.n = seen.n + 1 %}{% endfor %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        "{{ '<think>\n' if loop.last and m.role == 'assistant' }}{{ m.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n{% endif %}",
        "{}<|im_end|>",
    ),
    "loop over indices": (
        "{% for at in range(messages | length) %}<|im_start|>{{ messages[at].role }}\n"
        "{{ messages[at].content }}<|im_end|>\n{% endfor %}" + _PROMPT,
        "{}<|im_end|>",
    ),
    "loop in a macro": (
        "{% macro all() %}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
        "{% endfor %}{% endmacro %}{{ all() }}" + _PROMPT,
        "{}<|im_end|>",
    ),
    "plain text": (
        "{% for m in messages %}{{ m.role | capitalize }}:\n{{ m.content }}{{ eos_token }}\n{% endfor %}",
        "{}<|im_end|>",
    ),
    "generation tags": (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' %}"
        "{% generation %}{{ m.content }}<|im_end|>\n{% endgeneration %}"
        "{% else %}{{ m.content }}<|im_end|>\n{% endif %}{% endfor %}" + _PROMPT,
        "{}<|im_end|>\n",
    ),
}

# Like Qwen's, it writes the roles that it knows, and nothing for any other.
CHATML = (
    "{% for m in messages if m.role in ('system', 'user', 'assistant', 'tool') %}<|im_start|>{{ m.role }}\n"
    "{{ m.content or '' }}{% for c in m.tool_calls or [] %}{{ c.function.name }} "
    "{{ c.function.arguments | tojson }}{% endfor %}<|im_end|>\n{% endfor %}" + _PROMPT
)

WITH_TOOLS = (
    "{% if tools %}<|system|>{{ tools | tojson(indent=1) }}<|end|>{% endif %}"
    "{% for m in messages %}<|{{ m.role }}|>{{ m.reasoning_content }}"
    "{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for part in m.content %}{{ part.text }}{% endfor %}"
    "{% endif %}{% for call in m.tool_calls %}{{ call | tojson }}{% endfor %}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)


def chat(*contents, system=None):
    turns = [{"role": ["user", "assistant"][at % 2], "content": text} for at, text in enumerate(contents)]
    return [{"role": "system", "content": system}, *turns] if system else turns


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def result(text, **more):
    return {"role": "tool", "content": text, **more}


def call(name="f", **arguments):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def simple(body="{{ m.content }}"):
    """A template for `letters(*ROLES)`."""
    return (
        "{% for m in messages %}<{{ m.role }}>" + body + "<end>{% endfor %}"
        "{% if add_generation_prompt %}<assistant>{% endif %}"
    )


def letters(*special):
    """A tokenizer with a token for each ASCII character, so that labels show exactly."""
    vocab = {character: id for id, character in enumerate([*map(chr, range(32, 127)), "\n"])}
    file = {"model": {"type": "BPE", "vocab": vocab, "merges": []}, "decoder": {"type": "Fuse"}}
    return tokenmill.loads(json.dumps(file)).with_tokens(special, special=True)


def labelled(tok, conversations, template, *args, **options):
    """The text of each run of labels."""
    rows = tok.encode_chat(conversations, *args, chat_template=template, **options)
    runs = itertools.groupby(rows.labels.tolist(), lambda label: label >= 0)
    return [tok.decode(list(run), False) for is_learned, run in runs if is_learned]


def records(count, seed=0):
    """Conversations as a file has them. Half have a tool, and call it."""
    rng, found = random.Random(seed), []
    tool = {"type": "function", "function": {"name": "add", "description": "Adds numbers"}}
    for number in range(count):
        a, b = rng.randrange(10 ** rng.randint(1, 5)), rng.randrange(100)
        question, answer = user(f"What is {a} + {b}?"), assistant(f"It is {a + b}.")
        if number % 2:
            calls = [assistant("", tool_calls=[call("add", a=a, b=b)]), result(str(a + b))]
            found.append({"messages": [question, *calls, answer], "tools": [tool]})
        else:
            found.append({"messages": [question, answer]})
    return found
