"""A conversation as plain data, with the template that is to render it."""

import dataclasses
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import jinja2
import numpy as np

from .._formats.roles import Companions
from ..errors import ConfigError, EncodeError
from .template import Message, Rendering, compile_template, run

# Templates disagree on the name, so transformers offers a message's reasoning under the first two.
_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
_END_MARK = "TOKENMILL0END0OF0MESSAGE"


@dataclasses.dataclass(frozen=True)
class Conversation:
    template: jinja2.Template
    messages: list[Message]
    # Like messages, these may come from strangers.
    attachments: dict[str, Any]
    variables: dict[str, Any]

    def render(self) -> Rendering:
        return run(self.template, self.messages, self.variables | self.attachments)

    def render_others(self, messages: list[Message], *, prompt: bool = False) -> Rendering:
        return run(
            self.template, messages, self.variables | self.attachments | {"add_generation_prompt": prompt}
        )

    def render_unfinished(self) -> str:
        """The text up to the end of the last message's content."""
        *earlier, last = self.messages
        content, mark = last.get("content"), _END_MARK + " "
        if isinstance(content, str):
            content += mark
        elif isinstance(content, list | tuple) and (
            texts := [at for at, it in enumerate(content) if "text" in it]
        ):
            content = list(content)
            content[texts[-1]] = content[texts[-1]] | {"text": content[texts[-1]]["text"] + mark}
        else:
            raise EncodeError("continue_final_message needs text in the last message")
        before, found, after = self.render_others([*earlier, last | {"content": content}]).text.rpartition(
            _END_MARK
        )
        if not found:
            raise EncodeError("the chat template leaves out the message that is to be continued")
        # A template that trimmed the space after the mark would have trimmed the content too.
        return before if after.startswith(" ") else before.rstrip()


class Reader:
    """Makes the conversations of one call."""

    def __init__(self, companions: Companions, chat_template: str | None, variables: dict[str, Any]) -> None:
        if chat_template is not None and not isinstance(chat_template, str):
            raise TypeError(f"chat_template must be a str, not {type(chat_template).__name__}")
        self._templates, self._chosen = companions.chat_templates, chat_template
        # One moment for the whole call, since renderings of a conversation are compared.
        clock = {"strftime_now": datetime.now().strftime}
        self._variables = clock | companions.special_tokens | _plain(variables)

    def read(self, messages: object, tools: object, documents: object, prompt: bool) -> Conversation:
        attachments = {"tools": _records("tool", tools), "documents": _records("document", documents)}
        records = _records("message", messages)
        if not records:
            raise EncodeError("the conversation has no messages")
        template = compile_template(self._source(has_tools=tools is not None))
        variables = self._variables | {"add_generation_prompt": prompt}
        return Conversation(template, list(map(_message, records)), attachments, variables)

    def _source(self, has_tools: bool) -> str:
        if self._chosen is not None:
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


def _records(kind: str, items: object) -> list[dict[str, Any]] | None:
    if items is None:
        return None
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise TypeError(f"expected a list of {kind}s, not {type(items).__name__}")
    records = []
    for at, item in enumerate(items):
        if not isinstance(record := _plain(item), dict):
            raise TypeError(f"{kind} {at}: expected a mapping, not {type(item).__name__}")
        records.append(record)
    return records


def _message(record: dict[str, Any]) -> Message:
    # In a column of structs, every message has the fields of all.
    message = {key: value for key, value in record.items() if value is not None}
    for field in _REASONING_FIELDS:
        if field in message:
            return {"thinking": message[field]} | message | {"reasoning_content": message[field]}
    return message


def _plain(value: Any) -> Any:
    """A copy made of built-in types, so that a template can reach no method of the caller's objects."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype == object):
        return _plain(value.tolist())
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump())
    return f"<{type(value).__name__}>"
