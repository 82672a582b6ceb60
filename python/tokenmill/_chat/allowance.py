"""Bounds the time and memory of one rendering.

Every value that a template makes is paid for by its size, and every step of a loop by a fixed price. An
operation whose result can be far larger than its operands is priced before it runs.
"""

import re
import time
from collections.abc import Collection, ItemsView, KeysView, Mapping, Sequence, ValuesView
from typing import Any

from jinja2.exceptions import SecurityError

# In characters, for any conversation. A large one gets more.
_ALLOWANCE = 1 << 24
# The price of a step, and of an item in a container.
_UNIT = 16
_LARGEST_INT_BITS = 1 << 14
# Searching and comparing make nothing to pay for, so processor time is limited too.
_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 1e-7

_CONTAINERS = (list, tuple, dict, set, ItemsView, KeysView, ValuesView)
# Where `%` and `str.format` may be given a width.
_FIELDS = re.compile(r"[%)][-+ #.\d]+|\{[^{}]*\}")
_WIDTH_FROM_ARGUMENT = re.compile(r"%[-+ #\d.]*\*|\{[^{}:]*:[^{}]*\{")


class Allowance:
    def __init__(self, messages: Sequence[object], variables: Mapping[str, object]) -> None:
        self.left = _ALLOWANCE
        self._messages, self._variables = messages, variables
        self._is_extended = False
        self._seconds = _SECONDS
        self._next_look = time.monotonic() + 0.1
        self._first_look: float | None = None
        # With each container, which keeps its id from being used again.
        self._sizes: dict[int, tuple[int, object]] = {}

    def step(self) -> None:
        self.left -= _UNIT
        if self.left < 0:
            self.expect(0)
        if time.monotonic() > self._next_look:
            self._look_at_clock()

    def pay(self, value: object) -> None:
        self.left -= len(value) if type(value) is str else self.size(value)
        if self.left < 0:
            self.expect(0)

    def expect(self, size: int) -> None:
        if size > self.left:
            self._extend()
            if size > self.left:
                raise SecurityError("it writes or repeats far more than the conversation calls for")

    def size(self, value: object) -> int:
        """About the length of a value as text. A list that holds another twice counts it twice."""
        if isinstance(value, str | bytes):
            return len(value)
        if isinstance(value, int):
            return _check_bits(value.bit_length()) // 3
        if isinstance(value, range):
            return _UNIT * len(value)
        if not isinstance(value, _CONTAINERS):
            return _UNIT
        if id(value) not in self._sizes:
            self.expect(len(value))
            items = [*value, *value.values()] if isinstance(value, dict) else value
            self._sizes[id(value)] = _UNIT * (len(value) + 1) + sum(map(self.size, items)), value
        return self._sizes[id(value)][0]

    def expect_result(self, operation: str, subject: Any, arguments: Collection[Any]) -> None:
        """Refuses an operator, filter or method whose result may not fit."""
        self.expect(self._bound(operation, subject, list(arguments)))

    def _bound(self, operation: str, subject: Any, arguments: list[Any]) -> int:
        match operation, subject, arguments:
            case "**", int(), [int(power)]:
                return _check_bits((subject.bit_length() - 1) * power)
            case "*", int(count), [other] if not isinstance(other, int):
                return count * self.size(other)
            case "*" | "%" | "**", int() | float(), _:
                return 0
            case "round", _, _:
                return _check_bits(max((abs(it) for it in arguments if isinstance(it, int)), default=0))
            case "%" | "format" | "format_map", _, _:
                return self._formatted(str(subject), arguments)
            case "replace", str(), [str(old), str(new), *_]:
                return len(subject) + subject.count(old) * len(new)
            case "join", str(), [list(items)]:
                return self.size(items) + len(subject) * len(items)
            case "join", list(), _:
                return self.size(subject) + self.size(arguments) * len(subject)
            case "indent", str(), _:
                return len(subject) + (len(subject.splitlines()) + 1) * self._largest(arguments)
            case "center" | "ljust" | "rjust" | "zfill" | "truncate" | "wordwrap", str(), [int(width)]:
                return len(subject) + width
            case "batch" | "slice", _, _:
                return self.size(arguments) * self._largest(arguments)
            case "sum", list(), _:
                return self.size(subject) * (
                    len(subject) if any(type(it) is not int for it in arguments) else 1
                )
        # At worst, an argument is used once for each character of the subject.
        return max(self.size(subject), 1) * self._largest(arguments)

    def _largest(self, arguments: list[Any]) -> int:
        return max((abs(it) if isinstance(it, int) else self.size(it) for it in arguments), default=0)

    def _formatted(self, form: str, arguments: list[Any]) -> int:
        fields = _FIELDS.findall(form) + ([str(arguments)] if _WIDTH_FROM_ARGUMENT.search(form) else [])
        widths = [int(digits.lstrip("0")[:20] or 0) for digits in re.findall(r"\d+", " ".join(fields))]
        return (form.count("%") + form.count("{")) * (self.size(arguments) + max(widths, default=0))

    def _extend(self) -> None:
        """Few renderings come this far, so the others never measure their input."""
        if not self._is_extended:
            self._is_extended = True
            self.left, left = 1 << 62, self.left
            size = self.size(self._messages) + self.size(self._variables)
            # Published templates copy their text, or scan the messages, once for each message.
            more = 64 * size + 2 * len(self._messages) * self.size(self._messages)
            self.left = left + more
            self._seconds += more * _SECONDS_PER_CHARACTER

    def _look_at_clock(self) -> None:
        self._next_look = time.monotonic() + 0.1
        self._extend()
        if self._first_look is None:
            self._first_look = time.thread_time()
        elif time.thread_time() - self._first_look > self._seconds:
            raise SecurityError("it takes far longer than the conversation calls for")


def _check_bits(bits: int) -> int:
    if bits > _LARGEST_INT_BITS:
        raise SecurityError("it computes a number of thousands of digits")
    return bits
