"""Runs the snippets of docs/tour.md in order. Each must print the comments that it ends with."""

import re
import shlex

from tests.support.corpora import contents, run
from tests.support.data import ROOT, hub_file, need


def test_the_tour(tmp_path, monkeypatch, capsys):
    need("torch")
    hub_file("google-bert/bert-base-uncased")
    page, names = (ROOT / "docs/tour.md").read_text(encoding="utf-8"), {}
    snippets = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert 2 * len(snippets) == page.count("```") > 0
    monkeypatch.chdir(tmp_path)
    for snippet in snippets:
        exec(snippet, names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", snippet, re.MULTILINE)

    written = contents((tmp_path / "shards").rename("from-python"))
    assert run(*shlex.split(re.search(r"`tokenmill (shard .*)`", page)[1])).returncode == 0
    assert contents(tmp_path / "shards") == written
