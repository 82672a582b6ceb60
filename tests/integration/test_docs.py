"""Every block, call and command of the README and the docs runs, and what they point to exists."""

import re

import pytest

from tests.support import pages
from tests.support.corpora import contents, run
from tests.support.data import FIXTURES, HUB_MODELS, ROOT, hub_file, need

TOUR = "docs/tour.md"


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore:the corpus fills only")
@pytest.mark.parametrize("page", pages.PAGES)
def test_examples(page, tmp_path, monkeypatch):
    need("transformers")
    hub_file(HUB_MODELS[0])
    names, failures = {}, []
    for number, example in enumerate(dict.fromkeys(pages.examples(page))):
        # The tour's blocks build on each other's files, and each recipe stands alone.
        folder = tmp_path / ("tour" if page == TOUR and example.kind != "call" else str(number))
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        if page == TOUR and example.source.startswith("tokenmill shard"):
            (folder / "shards").rename("from-python")
        try:
            pages.run(example, {} if page == "docs/recipes.md" else names)
        except Exception as error:
            failures.append(f"{example.source}\n    {type(error).__name__}: {error}")
    assert not failures, "\n\n".join(failures)
    if page == TOUR:
        assert contents(tmp_path / "tour/shards") == contents(tmp_path / "tour/from-python")


@pytest.mark.parametrize(
    "source", ["tok(texts, return_labels=True)", "tok.count(..., no=1)", "absent(texts)", "tok.absent"]
)
def test_a_wrong_call_fails(source):
    with pytest.raises((TypeError, AttributeError)):
        pages.run(pages.Example("", "call", source), {})


@pytest.mark.parametrize("line", ["tokenmill show tokenizer.json --text a", "pip install 'tokenmill[cli]'"])
def test_a_wrong_command_fails(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError):
        pages.run(pages.Example("", "command", line), {})


def test_no_page_names_the_package_as_an_index_would():
    assert [page for page in pages.PAGES if "tokenmill[" in text_of(page)] == []


def test_flags_exist():
    commands = re.findall(r"^  ([a-z]+) ", run("--help").stdout, re.MULTILINE)
    known = " ".join(run(command, "--help").stdout for command in commands)
    for page in ("docs/cli.md", "docs/shards.md", "docs/train.md"):
        flags = set(re.findall(r"`(--[a-z-]+)", text_of(page))) - {"--data-path"}
        assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", known)] == []


@pytest.mark.parametrize("page", [*pages.PAGES, "CHANGELOG.md", "CONTRIBUTING.md"])
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`]*`", "", text_of(page), flags=re.MULTILINE | re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in titles]


def test_each_figure_of_the_readme_is_in_a_table():
    rows = [line for line in text_of("docs/performance.md").splitlines() if line.startswith("|")]
    figures, in_tables = (set(re.findall(r"[\d.]+x\b", it)) for it in (text_of("README.md"), "\n".join(rows)))
    assert figures - in_tables == set()


def test_the_check_of_earlier_shards_finds_the_documents_at_risk():
    (block,) = (it.source for it in pages.examples("CHANGELOG.md") if "def at_risk" in it.source)
    exec(block, names := {})
    file, texts = str(FIXTURES / "stored/runs-v1/model/tokenizer.json"), ["ab c", "<s> <s>.", "<s>."]
    assert 8 in need("tokenizers").Tokenizer.from_file(file).encode(texts[1]).ids
    assert names["at_risk"](file, texts) == [1]
