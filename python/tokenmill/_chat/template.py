"""Compiles a chat template, with the calls by which it reports to its `Rendering`, and runs it."""

import functools
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.visitor import NodeTransformer

from ..errors import ConfigError, EncodeError
from .provenance import note_taken_apart
from .rendering import BLOCK_END, BLOCK_START, Message, Rendering, current
from .sandbox import Sandbox

# Statements whose text goes to a value, and not straight out.
_CAPTURING = (nodes.Macro, nodes.CallBlock, nodes.AssignBlock, nodes.FilterBlock, nodes.Block)
# A longer sum is paid for on the way.
_UNPAID_ADDITIONS = 8


class Template:
    def __init__(self, source: str) -> None:
        sandbox = Sandbox(["jinja2.ext.loopcontrols", _Generation])
        sandbox.filters.update({_filter_name(report): report for report in _REPORTS})
        tree = sandbox.parse(source)
        # Every piece of text in the source.
        self.constants = _strings_in(tree) | {it.data for it in tree.find_all(nodes.TemplateData)}
        # The keys and values that it may ask for by name.
        self.names = {it.casefold() for it in _strings_in(tree)}
        self.names |= {it.attr.casefold() for it in tree.find_all(nodes.Getattr)}
        # What it may look for within a text.
        self.cues = _cues(tree)
        tree = _Reporter().visit(tree).set_environment(sandbox)
        self.variables = meta.find_undeclared_variables(tree) | sandbox.globals.keys()
        self._compiled = sandbox.from_string(tree)

    def run(
        self, messages: list[Message], variables: dict[str, Any], shows_blocks: bool = False
    ) -> Rendering:
        compiled, sandbox = self._compiled, self._compiled.environment
        rendering = Rendering(messages, variables, shows_blocks)
        context = Context(
            sandbox, {**sandbox.globals, **variables, "messages": messages}, None, compiled.blocks
        )
        previous = current.set(rendering)
        try:
            rendering.parts.extend(compiled.root_render_func(context))
            rendering.text = sandbox.concat(rendering.parts)
        except MemoryError:
            raise
        except Exception as error:
            raise EncodeError(f"the chat template refuses the conversation: {error}") from error
        finally:
            current.reset(previous)
        return rendering


@functools.lru_cache(maxsize=32)
def compile_template(source: str) -> Template:
    try:
        return Template(source)
    except jinja2.TemplateSyntaxError as error:
        raise ConfigError(f"the chat template, line {error.lineno}: {error.message}") from None
    except (RecursionError, MemoryError):
        # The latter is how Python's parser says so.
        raise ConfigError("the chat template is nested too deeply") from None
    except Exception as error:
        # Jinja leaves some faults, such as a `break` outside a loop, for Python to find.
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise ConfigError(f"the chat template cannot be compiled: {cause}") from None


def _strings_in(node: nodes.Node) -> set[str]:
    constants = [node] if isinstance(node, nodes.Const) else node.find_all(nodes.Const)
    return {it.value for it in constants if isinstance(it.value, str)}


def _cues(tree: nodes.Template) -> tuple[str, ...]:
    sought = [it.expr for it in tree.find_all(nodes.Compare) if it.ops[0].op in ("in", "notin")]
    sought += [it.args[0] for it in tree.find_all(nodes.Filter) if it.name == "replace" and it.args]
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr) and call.node.attr not in ("get", "join", "format"):
            sought += call.args[:1]
    direct = [it for it in sought if isinstance(it, nodes.Const | nodes.Tuple)]
    # Such as `think_end` in `text.split(think_end)`.
    names = {it.name for it in sought if isinstance(it, nodes.Name)}
    for it in tree.find_all(nodes.Assign):
        if isinstance(it.target, nodes.Name) and it.target.name in names and isinstance(it.node, nodes.Const):
            direct.append(it.node)
    cues = {cue for it in direct for cue in _strings_in(it) if len(cue.strip()) > 1}
    return tuple(sorted(cues, key=lambda cue: (-len(cue), cue)))


def _pay(value: Any) -> Any:
    # This runs for all that a template writes, so the usual case makes no further call.
    rendering = current.get()
    if type(value) is str and rendering.left >= len(value):
        rendering.left -= len(value)
    else:
        rendering.pay(value)
    return value


def _slice(value: Any) -> Any:
    rendering = current.get()
    note_taken_apart(rendering, value)
    # The items were paid for before.
    rendering.left -= len(value)
    rendering.expect(0)
    return value


def _step(item: object, loop: int | None) -> None:
    rendering = current.get()
    rendering.step()
    if type(item) is str and len(item) == 1:
        rendering.is_reshaped = True
    if loop is not None:
        rendering.enter(loop, item)


def _test(outcome: object) -> object:
    current.get().step()
    return outcome


def _edge(edge: str, is_hidden: bool) -> str:
    return current.get().edge(edge, is_hidden)


def _item(index: object, items: object) -> object:
    if type(index) is int and type(items) is list and -len(items) <= index < len(items):
        return items[index]
    return index


_REPORTS = (_pay, _slice, _step, _test, _edge, _item)


def _filter_name(report: Any) -> str:
    # No template can spell a name with a space.
    return f"tokenmill {report.__name__}"


def _report(report: Any, value: nodes.Expr, *arguments: nodes.Expr) -> nodes.Filter:
    """A filter, since the sandbox makes a call many times dearer."""
    return nodes.Filter(value, _filter_name(report), list(arguments), [], None, None, lineno=value.lineno)


class _Generation(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = parser.stream.expect("name:generation").lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        start, end = (
            nodes.Output([_report(_edge, nodes.Const(edge), nodes.Const(False))])
            for edge in (BLOCK_START, BLOCK_END)
        )
        return nodes.Scope([start, *body, end]).set_lineno(line)


class _Reporter(NodeTransformer):
    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        if isinstance(node, _CAPTURING) or (isinstance(node, nodes.For) and node.recursive):
            for it in node.find_all(nodes.Filter):
                if it.name == _filter_name(_edge):
                    it.args = [nodes.Const(True, lineno=it.lineno)]
        return super().visit(node)

    def visit_For(self, loop: nodes.For) -> list[nodes.Node]:
        item: nodes.Expr = nodes.Const(None)
        if isinstance(loop.target, nodes.Name):
            item = nodes.Name(loop.target.name, "load")
            # In a loop over indices, the message is `messages[index]`.
            for it in (it for statement in loop.body for it in statement.find_all(nodes.Getitem)):
                if it.arg == item and isinstance(it.node, nodes.Name):
                    item = _report(_item, item, nodes.Name(it.node.name, "load"))
                    break
        number = id(loop) if loop.find((nodes.Output, nodes.CallBlock)) else None  # type: ignore[arg-type]
        self.generic_visit(loop)

        def step(item: nodes.Expr) -> nodes.Node:
            return nodes.ExprStmt(_report(_step, item, nodes.Const(number))).set_lineno(loop.lineno)

        if isinstance(loop.test, nodes.Expr):
            loop.test = _report(_test, loop.test)
        loop.body.insert(0, step(item))
        return [loop] if number is None else [loop, step(nodes.Const(None))]

    def visit_AssignBlock(self, block: nodes.AssignBlock) -> list[nodes.Node]:
        self.generic_visit(block)
        # Only for the other form of `set` does Jinja check that `message.key` is not the target.
        targets = (
            [block.target] if isinstance(block.target, nodes.NSRef) else block.target.find_all(nodes.NSRef)
        )
        checks = [
            nodes.Assign(
                nodes.NSRef(it.name, it.attr), nodes.Getattr(nodes.Name(it.name, "load"), it.attr, "load")
            )
            for it in targets
        ]
        return [*(check.set_lineno(block.lineno) for check in checks), block]

    def visit_Output(self, output: nodes.Output) -> nodes.Node:
        self.generic_visit(output)
        output.nodes = list(map(self._paid, output.nodes))
        return output

    def visit_Concat(self, concat: nodes.Concat) -> nodes.Node:
        self.generic_visit(concat)
        concat.nodes = list(map(self._paid, concat.nodes))
        return concat

    def visit_Add(self, last: nodes.Add) -> nodes.Node:
        addition, count = last, 1
        while isinstance(addition.left, nodes.Add) and count < _UNPAID_ADDITIONS:
            addition.right = self.visit(addition.right)
            addition, count = addition.left, count + 1
        self.generic_visit(addition)
        return self._paid(last)

    def visit_Getitem(self, item: nodes.Getitem) -> nodes.Node:
        self.generic_visit(item)
        return _report(_slice, item) if isinstance(item.arg, nodes.Slice) else item

    def visit_List(self, container: nodes.Expr) -> nodes.Node:
        is_target = getattr(container, "ctx", "load") != "load"
        is_constant = all(isinstance(it, nodes.Const) for it in container.iter_child_nodes())
        self.generic_visit(container)
        return container if is_target or is_constant else self._paid(container)

    visit_Tuple = visit_Dict = visit_List

    @staticmethod
    def _paid(value: nodes.Expr) -> nodes.Expr:
        is_paid = isinstance(value, nodes.Const | nodes.TemplateData | nodes.Concat) or (
            isinstance(value, nodes.Filter) and value.name in (_filter_name(_pay), "trim", "tojson")
        )
        return value if is_paid else _report(_pay, value)
