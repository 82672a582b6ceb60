"""Runs each program in docs/recipes.md. They check their own results."""

import re

import pytest

from tests.support.data import HUB_MODELS, ROOT, hub_file, need

PAGE = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^## (.*?)\n.*?^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))


def test_every_program_is_found():
    assert len(RECIPES) == PAGE.count("```python") > 0


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(title, monkeypatch):
    program = RECIPES[title]
    for module in re.findall(r"^(?:import|from) (\w+)", program, re.MULTILINE):
        need(module)
    for model in HUB_MODELS:
        if f'"{model}"' in program:
            hub_file(model)
    monkeypatch.chdir(ROOT)
    exec(compile(program, title, "exec"), {"__name__": "__main__"})
