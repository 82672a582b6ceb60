"""Learns the forms that a template wants by trying them, and gives messages those forms."""

import json
import weakref
from collections.abc import Callable, Container
from typing import Any

from jinja2.exceptions import SecurityError

from ..errors import EncodeError
from .messages import are_text_parts, function_of, with_function
from .rendering import Message
from .template import Template

# Digits, since templates change the case of words.
TEXT, _KEY, _VALUE, _NAME, _EXTRA = (f"x70419{n}253" for n in range(5))
# Some templates refuse a result that does not say which call it answers.
_ANSWERS = {"name": _NAME, "tool_call_id": "abcdefghi"}
_ABSENT = object()
_KNOWN = weakref.WeakKeyDictionary[Template, dict[object, Any]]()


class Habits:
    def __init__(self, template: Template, variables: dict[str, Any]) -> None:
        self._template, self._variables = template, variables | {"add_generation_prompt": False}
        # A try that fails altogether may lack a variable, so only this call remembers that.
        self._known, self._failed = _KNOWN.setdefault(template, {}), set[object]()
        self._runs_away = False

    def fitted(self, messages: list[Message], samples: Container[int] = ()) -> list[Message]:
        """The messages at `samples` need not fit, since their ids stand for them."""
        fitted = []
        for at, message in enumerate(messages):
            try:
                fitted.append(self._fitted(message))
            except EncodeError as error:
                if at not in samples:
                    raise EncodeError(f"message {at}: {error}") from None
                fitted.append(message)
        return fitted

    def takes_texts(self, role: str) -> bool:
        return self._content_forms(role) != (list,)

    def writes_calls(self) -> bool:
        return bool(self._call_forms())

    def message(self, role: str, text: str = TEXT) -> Message:
        return {"role": role, "content": text if self.takes_texts(role) else _parts(text)}

    def call(self, name: str = _NAME, value: str = _VALUE, id: str = "abcdefghi") -> Message:
        return self._fitted(
            {"role": "assistant", "content": "", "tool_calls": [_call(name, {_KEY: value}, id)]}
        )

    def result(self, text: str = TEXT) -> Message:
        return self.message("tool", text) | _ANSWERS

    def last_turns(self) -> list[str]:
        """A conversation that ends with an answer, and one that ends with a call."""
        return [
            self.text(self.message("user"), it).rstrip() for it in (self.message("assistant"), self.call())
        ]

    def text(self, *messages: Message, prompt: bool = False) -> str:
        """Empty if the template refuses."""
        if self._runs_away:
            return ""
        try:
            return self._template.run(
                list(messages), self._variables | {"add_generation_prompt": prompt}
            ).text
        except EncodeError as error:
            # Each try would take its whole allowance.
            self._runs_away = isinstance(error.__cause__, SecurityError)
            return ""

    def _fitted(self, message: Message) -> Message:
        role, content = message["role"], message.get("content")
        if role == "observation" and (
            "observation" not in self._template.names or "tool" in self._template.names
        ):
            message = message | {"role": (role := "tool")}
        if role == "assistant" and isinstance(calls := message.get("tool_calls"), list) and calls:
            message = message | {"tool_calls": [self._fitted_call(it, at) for at, it in enumerate(calls)]}
            if not content and (forms := self._call_forms()):
                given = message.get("content", _ABSENT)
                return message if given in [it for it, _ in forms] else _with_content(message, forms[0][0])
        if isinstance(content, str):
            return message if self.takes_texts(role) else message | {"content": _parts(content)}
        if isinstance(content, list | tuple) and self._content_forms(role) == (str,):
            if are_text_parts(content) or (not content and role != "tool"):
                return message | {"content": "".join(it["text"] for it in content)}
            if role != "tool":
                raise EncodeError("the chat template takes only text, and its content has other parts")
        return message

    def _fitted_call(self, call: Any, at: int) -> Any:
        function, forms = function_of(call), {kind for _, kind in self._call_forms()}
        arguments = function.get("arguments") if isinstance(function, dict) else None
        if arguments == "":
            call = with_function(call, function | {"arguments": (arguments := {})})
        if isinstance(arguments, dict) and forms == {str}:
            return with_function(call, function | {"arguments": json.dumps(arguments, ensure_ascii=False)})
        if not (isinstance(arguments, str) and forms == {dict}):
            return call
        try:
            parsed = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, dict):
            raise EncodeError(f"the arguments of tool call {at} are no JSON object: {arguments!r:.80}")
        return with_function(call, function | {"arguments": parsed})

    def _learned(self, question: object, ask: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
        answer: tuple[Any, ...] = self._known.get(question, ())
        if not answer and question not in self._failed:
            self._failed.add(question)
            if answer := ask():
                self._known[question] = answer
        return answer

    def _content_forms(self, role: str) -> tuple[type, ...]:
        """Which of a text and a list of parts the template writes as text."""
        role = role if role in ("system", "assistant", "tool") else "user"

        def is_written(content: Any) -> bool:
            message = {"role": role, "content": content, _KEY: 0} | (_ANSWERS if role == "tool" else {})
            question = [] if role == "user" else [self.message("user", "q")]
            before = [*question, self.call()] if role == "tool" else question
            text = self.text(message, *question) if role == "system" else self.text(*before, message)
            # A template that writes whole messages as data means to write their parts so too.
            return TEXT in text and (_EXTRA not in text or (_KEY in text and role != "tool"))

        def ask() -> tuple[type, ...]:
            return tuple(type(it) for it in (TEXT, [_parts(TEXT)[0] | {_EXTRA: 0}]) if is_written(it))

        return self._learned(role, ask)

    def _call_forms(self) -> tuple[tuple[object, type], ...]:
        """Each empty content and type of arguments with which the template writes a call as it should."""

        def ask() -> tuple[tuple[object, type], ...]:
            question, arguments, forms = self.message("user", "q"), {_KEY: _VALUE}, []
            contents: list[object] = ["", _ABSENT, None, []]
            for content in contents:
                texts = {}
                for it in (arguments, json.dumps(arguments)):
                    answer = _with_content({"role": "assistant", "tool_calls": [_call(_NAME, it)]}, content)
                    text = self.text(question, answer)
                    # Not as Python's source, and not quoted twice.
                    if _VALUE in text and f"'{_KEY}': '" not in text and f'\\"{_KEY}' not in text:
                        texts[type(it)] = text
                if len(set(texts.values())) > 1:
                    del texts[str]
                forms += [(content, kind, text) for kind, text in texts.items()]
            # Some write an empty content as "None" or "[]".
            least = min((len(text) for *_, text in forms), default=0)
            return tuple((it, kind) for it, kind, text in forms if it in ("", _ABSENT) or len(text) == least)

        return self._learned(("calls",), ask)


def _parts(text: str) -> list[dict[str, Any]]:
    return [{"type": "text", "text": text}]


def _call(name: str, arguments: object, id: str = "abcdefghi") -> dict[str, Any]:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _with_content(message: Message, content: object) -> Message:
    others = {key: value for key, value in message.items() if key != "content"}
    return others if content is _ABSENT else others | {"content": content}
