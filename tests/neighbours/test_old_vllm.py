"""The plug-in beside releases of vLLM that are too old for it. scripts/check_vllm.sh runs real ones."""

import pkgutil
import sys
import tomllib
from types import ModuleType, SimpleNamespace

import pytest

import tokenmill
from tests.support.data import ROOT


def register():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return pkgutil.resolve_name(project["entry-points"]["vllm.general_plugins"]["tokenmill"])()


def install(monkeypatch, modules):
    for name, members in ({"vllm": {}, "vllm.envs": {}} | modules).items():
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        vars(module).update(members, __path__=[])


def registry(table, found):
    def add(mode, module, name):
        found[mode] = pkgutil.resolve_name(f"{module}:{name}")

    return SimpleNamespace(register=add, **{table: found})


@pytest.mark.parametrize(
    "modules", [{}, {"vllm.tokenizers": {}}, {"vllm.tokenizers": {"TokenizerRegistry": object()}}]
)
def test_registering_never_raises(monkeypatch, modules):
    install(monkeypatch, modules)
    assert register() is None


@pytest.mark.parametrize("has_renderers", [False, True], ids=["0.14", "0.15 to 0.21"])
def test_the_mode_names_the_least_version(monkeypatch, has_renderers):
    loaders, renderers = {}, {}
    modules = {"vllm.tokenizers": {"TokenizerRegistry": registry("tokenizers", loaders)}}
    uses = [lambda: loaders["tokenmill"].from_pretrained("model")]
    if has_renderers:
        modules["vllm.renderers.registry"] = {"RENDERER_REGISTRY": registry("renderers", renderers)}
        uses += [lambda: renderers["tokenmill"](None, None), lambda: renderers["tokenmill"].from_config(0, 0)]
    install(monkeypatch, modules)
    register()
    for use in uses:
        with pytest.raises(tokenmill.TokenmillError, match=r"needs vLLM 0\.22"):
            use()
