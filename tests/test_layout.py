"""The layout of the project: module names, and links between its pages."""

import inspect
import re
import tomllib
from pathlib import Path

import pytest

import nearwise as nw
from nearwise.cli import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_no_module_shares_its_name_with_a_public_function():
    functions = {name for name in nw.__all__ if inspect.isfunction(getattr(nw, name))}
    verbs = {command.callback.__name__ for command in app.registered_commands}
    files = Path(nw.__file__).parent.rglob("*.py")
    modules = {file.parent.name if file.stem == "__init__" else file.stem for file in files}
    assert "train" in functions & verbs
    assert not modules & (functions | verbs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_guide_gives_the_floors_that_are_checked():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    table = prose(ROOT / "CONTRIBUTING.md").partition("| floor")[2].partition("\n\n")[0]
    shown = [set(re.findall(r"\w+", row.split("|")[1])) for row in table.splitlines()[2:]]
    assert shown == [set(re.findall(r"\w+", layer)) for layer in layers]


def test_the_readme_links_to_every_page():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert pages <= set(links(ROOT / "README.md"))
