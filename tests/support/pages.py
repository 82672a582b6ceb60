"""Finds the examples of a page, in blocks, prose and tables, and runs them in the working folder.

`python -m tests.support.pages PAGE SECTION` runs one section's, and needs only what they do.
"""

import ast
import builtins
import contextlib
import inspect
import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

from . import stand_ins
from .stand_ins import ROOT

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
# These need a model or a server. The recipes, examples/ and tests/vllm_plugin do the like.
_FOREIGN = re.compile(r"(model\(\*\*|LLM\(|vllm serve |python3 -m venv |pip install --no-deps transformers$)")
_COMMAND = re.compile(r"(tokenmill|python3?|pip|make|vllm) [^=]")
_CALL = re.compile(r"[\w.]+\(|(data|rows|batches|tok|stream|tokenmill)(\[|\.(?!(json|py|rs)$))")
_PART = re.compile(
    r"^#+ (?P<title>[^\n]*)|^```(?P<kind>\w*)\n(?P<block>.*?)^```|`(?P<span>[^`]+)`", re.M | re.S
)
# Whose member a call is that names no owner.
_OWNERS = ("tok", "stream", "tokenmill", "tokenmill.compat")


class Example(NamedTuple):
    section: str
    # "python" or "sh" for a block; "call" or "command" within a line.
    kind: str
    source: str


def examples(page):
    section = ""
    for part in _PART.finditer((ROOT / page).read_text(encoding="utf-8")):
        section, span = part["title"] or section, (part["span"] or "").replace("\n", " ").replace("\\|", "|")
        if part["kind"] in ("python", "sh"):
            yield Example(section, part["kind"], part["block"])
        elif _COMMAND.match(span):
            yield Example(section, "command", span)
        elif _CALL.match(span):
            yield Example(section, "call", span)


def run(example, names):
    """`names` keeps what a block defines."""
    if _FOREIGN.match(example.source):
        return
    with contextlib.ExitStack() as stack:
        source = _on_this_machine(example.source, stack)
        _make_files(source)
        if example.kind in ("sh", "command"):
            lines = source.replace("\\\n", " ").splitlines()
            for line in (it for it in lines if it and it[0] != "#" and not _FOREIGN.match(it)):
                _command(line)
        elif re.search(r"\binstall\(\)|__main__", source):
            # These take over their process.
            Path("example.py").write_text(f"from tokenmill.compat import install\nimport tokenmill\n{source}")
            _shell(f"{shlex.quote(sys.executable)} example.py")
        elif example.kind == "python":
            _block(source, names)
        else:
            _call(source)


def _on_this_machine(source, stack):
    """No example reaches another host, or a folder outside this one."""
    source = re.sub(r"(?<![\w/])/data/", "data/", source)
    if "tcp://scheduler:8786" in source:
        options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "dashboard_address": None}
        cluster = stack.enter_context(stand_ins.use("distributed").LocalCluster(host="127.0.0.1", **options))
        source = source.replace("tcp://scheduler:8786", cluster.scheduler_address)
    source = source.replace("s3://bucket/", f"file://{Path.cwd()}/bucket/")
    assert not re.search(r"\b(?!file:|tcp://127\.0\.0\.1:)\w+://", source), (
        f"a URL with no stand-in: {source}"
    )
    return source


def _make_files(source):
    for name, make in stand_ins.FILES.items():
        is_read = re.search(rf"(?<!-o )(?<!> )(?<!save\(\")(?<![\w.-]){re.escape(name)}(?![.])", source)
        if is_read and not os.path.exists(name):
            make(Path(name))
    for folder in re.findall(r"(?:open_shards|load_dataset)\(\"([\w/]+)\"", source):
        if not os.path.exists(folder) and ".shard(" not in source:
            stand_ins.shards(folder, "parquet")


def _names_in(source):
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def _block(source, names):
    """It must print the comments that stand on lines of their own."""
    tree = ast.parse(source)
    own = {it.id for it in ast.walk(tree) if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}
    if ".prune(" in source:
        names["tok"] = stand_ins.large()
    stand_ins.fill(names, _names_in(source) - (own - {"embeddings"}))
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(source, names)
    if expected := re.findall(r"^# (.*)", source, re.MULTILINE):
        assert output.getvalue().splitlines() == expected


def _call(source):
    names, first = {}, re.match(r"\w+", source)[0]
    if first not in stand_ins.NAMES and not hasattr(builtins, first):
        stand_ins.fill(names, set(_OWNERS))
        owner = next((it for it in _OWNERS if hasattr(eval(it, names), first)), "tokenmill")
        source = f"{owner}.{source}"
    stand_ins.fill(names, _names_in(source))
    if "..." not in source:
        eval(source, names)
        return
    # It only shows some arguments, which the function must take.
    tree = ast.parse(source.replace(", ...)", ")"))
    call = next(node for node in ast.walk(tree) if isinstance(node, ast.Call))
    function = eval(ast.unparse(call.func), names)
    inspect.signature(function).bind_partial(**dict.fromkeys(it.arg for it in call.keywords))


def _command(line):
    program, *words = shlex.split(line)
    if program == "pip":
        # scripts/check_extras.sh does install them.
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        found = re.fullmatch(r"install \.\[(.*)\]", " ".join(words))
        assert found and set(found[1].split(",")) <= extras.keys(), line  # noqa: PT018
    elif program == "make":
        assert re.search(rf"^{words[0]}:", (ROOT / "Makefile").read_text(), re.MULTILINE), line
    elif program != "tokenmill" and words[0] != "-m":
        assert (ROOT / words[0]).is_file(), line
    else:
        # A command that is only named, or has placeholders, must have its help.
        is_named = len(words) < 2 + (program != "tokenmill")
        line = line.partition(" COMMAND")[0] + " --help" * (is_named or " COMMAND" in line)
        python = shlex.quote(sys.executable)
        _shell(f'python() {{ {python} "$@"; }}; tokenmill() {{ python -m tokenmill "$@"; }}; {line}')


def _shell(line):
    environment = os.environ | {"SLURM_ARRAY_TASK_ID": "0"}
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 300}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", line], env=environment, **options)
    assert done.returncode == 0, f"{line}\n{done.stderr}"


if __name__ == "__main__":
    page, section = sys.argv[1:]
    blocks, defined = (
        [it for it in examples(page) if it.section == section and it.kind in ("python", "sh")],
        {},
    )
    assert blocks, f"{page} has no example under {section}"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for block in blocks:
            run(block, defined)
