"""Sphinx settings for `make docs`.

The site's source is the repository's top folder, so links between pages work in both places. The
menu and the API reference are made here, so a new page or public name needs no entry anywhere.
"""

import inspect
import shutil
from pathlib import Path

import nearwise as nw
from nearwise.views import Result

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "build/api"

project = "nearwise"
release = nw.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "build/api/*.rst"]
default_role = "code"  # docstrings mark code with single backticks, as the pages do
myst_heading_anchors = 4
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types, in words
napoleon_use_ivar = True
napoleon_use_rtype = False
html_theme = "furo"
html_copy_source = False
html_show_copyright = False


def public_objects():
    """Functions and classes by their full names, then the results that `nw` does not export."""
    found = {}
    for module in (nw, nw.plot, nw.cluster):
        values = {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
        found |= {name: value for name, value in sorted(values.items()) if callable(value)}
    results = Result.__subclasses__()
    for result in results:
        results += result.__subclasses__()
    return found | {f"{r.__module__}.{r.__name__}": r for r in results if r not in found.values()}


def reference_page(name, value):
    module, _, short = name.rpartition(".")
    exported = module in ("nearwise", "nearwise.plot", "nearwise.cluster")
    title = name.replace("nearwise", "nw", 1) if exported else short
    directive = "autoclass" if inspect.isclass(value) else "autofunction"
    return f"{title}\n{'=' * len(title)}\n\n.. {directive}:: {name}\n"


def skip_foreign_member(app, kind, name, member, skip, options):
    """Methods that come from scikit-learn or from Python are left to their own manuals."""
    function = getattr(member, "fget", getattr(member, "func", member))
    return skip or not str(getattr(function, "__module__", "")).startswith("nearwise.")


def write_reference():
    shutil.rmtree(REFERENCE, ignore_errors=True)
    REFERENCE.mkdir(parents=True)
    for name, value in public_objects().items():
        # A class and a function may differ only in case, which some file systems ignore.
        kind = "class" if inspect.isclass(value) else "function"
        (REFERENCE / f"{kind}-{name}.rst").write_text(reference_page(name, value), "utf-8")


def add_menu(app, name, source):
    if name != root_doc:
        return
    table = "".join(line for line in source[0].splitlines() if line.startswith("|"))
    pages = [f"docs/{page.stem}" for page in sorted(ROOT.glob("docs/*.md"))]
    menus = {
        "Manual": sorted(pages, key=lambda page: (page not in table, table.find(f"{page}.md"))),
        "Functions": ["build/api/function-*"],
        "Classes": ["build/api/class-*"],
        "Project": ["*"],
    }
    for caption, entries in menus.items():
        lines = ["```{toctree}", f":caption: {caption}", ":hidden:", ":glob:", "", *entries, "```"]
        source[0] += "\n\n" + "\n".join(lines)


def add_home_page(app, error):
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    write_reference()
    app.connect("autodoc-skip-member", skip_foreign_member)
    app.connect("source-read", add_menu)
    app.connect("build-finished", add_home_page)
