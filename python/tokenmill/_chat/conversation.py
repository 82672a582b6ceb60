"""A conversation as plain data, with the template that is to render it."""

import dataclasses
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from .._formats.roles import Companions
from ..errors import ConfigError, EncodeError
from .plain import plain
from .records import REASONING_FIELDS, read_record, read_shared
from .rendering import Message, Rendering
from .template import Template, compile_template

_END_MARK = "TOKENMILL0END0OF0MESSAGE"
_CALL_SETTINGS = frozenset({"messages", "chat_template", "add_generation_prompt", "continue_final_message"})


@dataclasses.dataclass(slots=True)
class Conversation:
    template: Template
    messages: list[Message]
    # How many of the messages are a prompt, which is not learned.
    prompt_length: int
    # Like messages, these may come from strangers.
    attachments: dict[str, Any]
    variables: dict[str, Any]
    # Whether the last message holds a mark, at which the text is to end.
    is_unfinished: bool

    def render(self, *, shows_blocks: bool = False) -> Rendering:
        return self.template.run(self.messages, self.variables | self.attachments, shows_blocks)

    def render_others(self, messages: list[Message], *, prompt: bool = False) -> Rendering:
        variables = self.variables | self.attachments | {"add_generation_prompt": prompt}
        return self.template.run(messages, variables)

    def final_text(self, rendering: Rendering) -> str:
        if not self.is_unfinished:
            return rendering.text
        before, found, after = rendering.text.rpartition(_END_MARK)
        if not found:
            raise EncodeError(
                "the chat template leaves out the text that continue_final_message is to continue"
            )
        # A template that trimmed the space after the mark would have trimmed the content too.
        return before if after.startswith(" ") else before.rstrip()


class Reader:
    """Makes the conversations of one call."""

    def __init__(
        self,
        companions: Companions,
        *,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tools: object = None,
        documents: object = None,
        chat_template: str | None = None,
        variables: Mapping[str, Any],
    ) -> None:
        if chat_template is not None and not isinstance(chat_template, str):
            raise TypeError(f"chat_template must be a str, not {type(chat_template).__name__}")
        if add_generation_prompt and continue_final_message:
            raise EncodeError("give add_generation_prompt or continue_final_message, not both")
        self._templates, self._chosen = companions.chat_templates, chat_template
        self._continued = continue_final_message
        self._shared = {"tools": read_shared("tool", tools), "documents": read_shared("document", documents)}
        self._variables = {
            # One moment for the whole call, since renderings of a conversation are compared.
            "strftime_now": datetime.now().strftime,
            **companions.special_tokens,
            **plain(variables),
            "add_generation_prompt": bool(add_generation_prompt),
        }
        self._given = set(variables)
        self._used: set[Template] = set()

    def read(self, item: object) -> Conversation:
        messages, prompt_length, own = read_record(item)
        if own:
            if settings := own.keys() & _CALL_SETTINGS:
                raise EncodeError(f"chat_template_kwargs cannot set {min(settings)}: give it to the call")
            self._given |= own.keys() - self._shared.keys()
        attachments = self._shared | own
        template = compile_template(self._source(has_tools=attachments["tools"] is not None))
        self._used.add(template)
        if self._continued:
            field = self._continued if isinstance(self._continued, str) else "content"
            messages[-1] = _with_end_mark(messages[-1], field)
        return Conversation(
            template, messages, prompt_length, attachments, self._variables, bool(self._continued)
        )

    def unread_variables(self) -> list[str]:
        """Those that were given, and that none of the templates used so far reads."""
        unread = self._given.difference(*(template.variables for template in self._used))
        return sorted(map(str, unread)) if self._used else []

    def _source(self, has_tools: bool) -> str:
        if self._chosen is not None:
            if self._chosen not in self._templates and self._templates and self._chosen.isidentifier():
                raise ConfigError(f"no chat template is named {self._chosen!r}, only {list(self._templates)}")
            return self._templates.get(self._chosen, self._chosen)
        for name in ("tool_use", "default") if has_tools else ("default",):
            if name in self._templates:
                return self._templates[name]
        if self._templates:
            raise ConfigError(
                f"no chat template is the default: give chat_template= one of {list(self._templates)}"
            )
        raise ConfigError(
            "this tokenizer has no chat template: give chat_template=, or load a folder or a Hub name "
            "with a tokenizer_config.json or a chat_template.jinja that holds one"
        )


def _with_end_mark(message: Message, field: str) -> Message:
    value, mark = message.get(field), _END_MARK + " "
    if isinstance(value, str):
        aliases = REASONING_FIELDS if field in REASONING_FIELDS else (field,)
        return message | {alias: value + mark for alias in aliases if message.get(alias) == value}
    parts = list(value) if isinstance(value, list | tuple) else []
    for at, part in reversed(list(enumerate(parts))):
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            parts[at] = part | {"text": part["text"] + mark}
            return message | {field: parts}
    raise EncodeError(f"continue_final_message needs text in the last message's {field!r}")
