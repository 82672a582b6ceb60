"""Runs a chat template in Jinja's sandbox, and notes which part of the text each message produced."""

import functools
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from ..errors import ConfigError, EncodeError

Message = dict[str, Any]
Span = tuple[int, int]

# No template can spell this name, so none can read or replace the variable.
_RENDERING = "tokenmill rendering"


class Rendering:
    """The text of a conversation. The template reports to this object while it runs."""

    def __init__(self, messages: list[Message]) -> None:
        self.text = ""
        # By the index of a message, what a loop wrote during its turn. A silent turn has no entry.
        self.turns: dict[int, Span] = {}
        # Each `generation` block, with the length of the text that was out before it.
        self.blocks: list[tuple[int, str]] = []
        self.length = 0
        self._indices = {id(message): index for index, message in enumerate(messages)}
        self._open: tuple[int, int, int] | None = None

    def step(self, loop: int, item: object) -> None:
        """A loop goes on to `item`, or has ended. Loops within a message's turn do not count."""
        if self._open:
            open_loop, index, start = self._open
            if loop != open_loop:
                return
            earlier_start, earlier_end = self.turns.get(index, (0, 0))
            if self.length - start > earlier_end - earlier_start:
                self.turns[index] = start, self.length
        self._open = (loop, self._indices[id(item)], self.length) if id(item) in self._indices else None


class _Reporting(Extension):
    """The `generation` tag, and the calls by which a template reports to its `Rendering`."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = parser.stream.expect("name:generation").lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        call = self.call_method("note_block", [nodes.ContextReference()])
        return nodes.CallBlock(call, [], [], body).set_lineno(line)

    def note_block(self, context: Context, caller: Callable[[], str]) -> str:
        rendering, block = context[_RENDERING], caller()
        rendering.blocks.append((rendering.length, block))
        return block


class _LoopTracer(NodeTransformer):
    def visit_For(self, loop: nodes.For) -> list[nodes.Node]:
        self.generic_visit(loop)
        if not isinstance(loop.target, nodes.Name):
            return [loop]

        def report(item: nodes.Expr) -> nodes.Node:
            # A filter, since the sandbox makes a call many times dearer.
            arguments = [nodes.ContextReference(), nodes.Const(id(loop))]
            return nodes.ExprStmt(nodes.Filter(item, _RENDERING, arguments, [], None, None))

        loop.body.insert(0, report(nodes.Name(loop.target.name, "load")).set_lineno(loop.lineno))
        return [loop, report(nodes.Const(None)).set_lineno(loop.lineno)]


class _Namespace(Namespace):
    """Python and Jinja look up names with an underscore for themselves, outside the sandbox's checks."""

    def __init__(self, /, *args: Any, **values: Any) -> None:
        super().__init__()
        for name, value in dict(*args, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"a namespace cannot hold {name!r}")
        super().__setitem__(name, value)


def _refuse(message: object) -> NoReturn:
    raise jinja2.TemplateError(str(message))


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@functools.lru_cache(maxsize=32)
def compile_template(source: str) -> jinja2.Template:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _Reporting]
    )
    sandbox.filters["tojson"] = _to_json
    sandbox.filters[_RENDERING] = lambda item, context, loop: context[_RENDERING].step(loop, item)
    sandbox.globals.update(
        namespace=_Namespace, raise_exception=_refuse, strftime_now=lambda form: datetime.now().strftime(form)
    )
    try:
        return sandbox.from_string(_LoopTracer().visit(sandbox.parse(source)).set_environment(sandbox))
    except jinja2.TemplateSyntaxError as error:
        raise ConfigError(f"the chat template, line {error.lineno}: {error.message}") from None


def run(template: jinja2.Template, messages: list[Message], variables: dict[str, Any]) -> Rendering:
    rendering, parts = Rendering(messages), []
    try:
        for part in template.generate(variables | {"messages": messages, _RENDERING: rendering}):
            parts.append(part)
            rendering.length += len(part)
    except Exception as error:
        raise EncodeError(f"the chat template refuses the conversation: {error}") from error
    rendering.text = "".join(parts)
    return rendering
