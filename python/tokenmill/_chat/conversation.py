"""A conversation as plain data, with the template that is to render it."""

import contextlib
import dataclasses
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from .._formats.roles import Companions
from ..errors import ConfigError, EncodeError
from .habits import Habits
from .messages import REASONING_FIELDS, Notes
from .plain import plain
from .records import read_record, read_shared
from .rendering import ROLES, Message, Rendering
from .template import Template, compile_template

_END_MARK = "TOKENMILL0END0OF0MESSAGE"
_CALL_SETTINGS = frozenset({"messages", "chat_template", "add_generation_prompt", "continue_final_message"})


@dataclasses.dataclass(slots=True)
class Conversation:
    template: Template
    habits: Habits
    messages: list[Message]
    # How many of the messages are a prompt, which is not learned.
    prompt_length: int
    # Like messages, these may come from strangers.
    attachments: dict[str, Any]
    variables: dict[str, Any]
    # Whether the last message holds a mark, at which the text is to end.
    is_unfinished: bool
    notes: Notes | None = None
    # Whether it is only messages, each of a usual role and a text.
    is_simple: bool = False

    def render(self, *, shows_blocks: bool = False) -> Rendering:
        return self.template.run(self.messages, self.variables | self.attachments, shows_blocks)

    def render_others(self, messages: list[Message], *, prompt: bool = False) -> Rendering:
        variables = self.variables | self.attachments | {"add_generation_prompt": prompt}
        return self.template.run(messages, variables)

    def with_messages(self, messages: list[Message], *, prompt: bool) -> "Conversation":
        """A conversation that is complete, or a prompt."""
        variables = self.variables | {"add_generation_prompt": prompt}
        return dataclasses.replace(self, messages=messages, variables=variables, is_unfinished=False)

    def answers(self, only_last: bool) -> list[int]:
        """The indices of the assistant's messages that are to be learned."""
        messages = self.messages
        found = [at for at in range(self.prompt_length, len(messages)) if messages[at]["role"] == "assistant"]
        found = found[-1:] if only_last else found
        return [at for at in found if at not in self.notes.unlearned] if self.notes else found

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


def text_of(conversation: Conversation) -> str | None:
    """None if the template refuses it, as it may a changed copy of one that it took."""
    try:
        return conversation.render().text
    except EncodeError:
        return None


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
        tools, self._has_filling = read_shared("tool", tools)
        self._shared = {"tools": tools, "documents": read_shared("document", documents)[0]}
        self._variables = {
            # One moment for the whole call, since renderings of a conversation are compared.
            "strftime_now": datetime.now().strftime,
            **companions.special_tokens,
            **plain(variables),
            **{name: it for name, it in variables.items() if name == "strftime_now" and callable(it)},
            "add_generation_prompt": bool(add_generation_prompt),
        }
        self._given = set(variables)
        self._habits: dict[Template, Habits] = {}
        self._used: set[Template] = set()
        # By whether there are tools: the template, and whether it takes a text from each usual role.
        self._choices: dict[bool, tuple[Template, bool]] = {}

    def read(self, item: object) -> Conversation:
        messages, prompt_length, own, notes, is_simple = read_record(item, self._has_filling)
        if own:
            if settings := own.keys() & _CALL_SETTINGS:
                raise EncodeError(f"chat_template_kwargs cannot set {min(settings)}: give it to the call")
            self._given |= own.keys() - self._shared.keys()
        attachments = self._shared | own if own else self._shared
        has_tools = attachments["tools"] is not None
        template, takes_texts = self._choices.get(has_tools) or self._choose(has_tools)
        if not (is_simple := is_simple and takes_texts):
            messages = self._habits[template].fitted(messages, notes.samples if notes else ())
        if self._continued and not (notes and len(messages) - 1 in notes.samples):
            field = self._continued if isinstance(self._continued, str) else "content"
            messages[-1], is_simple = _with_end_mark(messages[-1], field), False
        return Conversation(
            template, self._habits[template], messages, prompt_length, attachments, self._variables,
            bool(self._continued), notes, is_simple,
        )  # fmt: skip

    def _choose(self, has_tools: bool) -> tuple[Template, bool]:
        template = compile_template(self._source(has_tools))
        habits = self._habits_of(template)
        self._used.add(template)
        choice = self._choices[has_tools] = template, all(map(habits.takes_texts, ROLES))
        return choice

    def _habits_of(self, template: Template) -> Habits:
        variables = self._variables | {"tools": None, "documents": None}
        return self._habits.setdefault(template, Habits(template, variables))

    def templates(self) -> dict[Template, Habits]:
        """Each that a conversation of this call may get."""
        found = {}
        for has_tools in (False, True):
            # It is an error only once a conversation needs it.
            with contextlib.suppress(ConfigError):
                template = compile_template(self._source(has_tools))
                found[template] = self._habits_of(template)
        return found

    def unread_variables(self) -> tuple[list[str], set[str]]:
        """The given ones that no template used so far reads, and all that those templates read."""
        read = {name for template in self._used for name in template.variables}
        return sorted(map(str, self._given - read)) if self._used else [], read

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
