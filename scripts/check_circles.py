"""Fails if Rust files import each other in a circle. import-linter does the like for Python."""

import graphlib
import re
import sys
from pathlib import Path

USE = re.compile(r"^(?:pub(?:\(\w+\))? )?use ([\w:]+?)(?:::\{([^;]*)\})?;", re.MULTILINE)
Module = tuple[str, ...]


def imports(module: Module, source: str, modules: set[Module]) -> set[Module]:
    found = set()
    for stem, members in USE.findall(source):
        for member in re.findall(r"\w+", members) or [""]:
            first, *rest = f"{stem}::{member}".split("::")
            path = (*{"crate": (), "super": module[:-1]}.get(first, (*module, first)), *rest)
            found.add(next(path[:end] for end in range(len(path), -1, -1) if path[:end] in modules))
    return found - {module}


for crate in Path("rust").glob("*/src"):
    files = {
        tuple(
            part for part in file.relative_to(crate).with_suffix("").parts if part not in ("lib", "mod")
        ): file
        for file in crate.rglob("*.rs")
    }
    graph = {module: imports(module, file.read_text(), set(files)) for module, file in files.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        sys.exit("a circle of imports: " + " -> ".join(str(files[module]) for module in error.args[1][::-1]))
