"""Chat templates with the habits of published ones, and what each has the assistant write."""

TOKENS = ["<|user|>", "<|assistant|>", "<|system|>", "<|tool|>", "<|end|>", "[INST]", "[/INST]"]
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
        "{{ bos_token }}{% for m in messages if m.role != 'system' %}"
        "{{ '[INST] ' ~ m.content ~ ' [/INST]' if m.role == 'user' else m.content ~ eos_token }}{% endfor %}",
        "{}<|im_end|>",
    ),
    "header in the user's turn": (
        "{% for m in messages %}{% if m.role == 'system' %}{% continue %}{% endif %}"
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
