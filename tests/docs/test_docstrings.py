"""`help()` on each public name gives its parameters, its result and an example that runs."""

import doctest
import inspect
import re
from functools import cached_property

import pytest
from matplotlib import pyplot

import nearwise as nw
from nearwise.views import Result

HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
# A line of names, perhaps with a type, and below it an indented description.
ENTRY = re.compile(r"^([\w*\\, ]+?)(?: ?:.*)?\n +\S", re.MULTILINE)
# The packages call these on each other's objects. The manual shows none of them to users.
INTERNAL = {
    *("to_state", "from_state", "sections", "headline", "details", "weigh"),
    *("apply", "encode", "including", "redact"),
}


def exported():
    """Functions and classes by the name that a user types, and the results that have none."""
    found = {}
    for prefix, module in (("nw", nw), ("nw.plot", nw.plot), ("nw.cluster", nw.cluster)):
        values = {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
        found |= {name: value for name, value in values.items() if callable(value)}
    results = Result.__subclasses__()
    for result in results:
        results += result.__subclasses__()
    # A kind of an exported result, such as an evaluation of classes, is described there.
    described = tuple(value for value in found.values() if value in results)
    return found | {r.__name__: r for r in results if not issubclass(r, described) and is_ours(r)}


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("nearwise.")


def members(kinds):
    """The classes' public members of these kinds, but for those inherited from other libraries."""
    return {
        f"{prefix}.{name}": getattr(cls, name)
        for prefix, cls in EXPORTED.items()
        if inspect.isclass(cls)
        for base in filter(is_ours, cls.__mro__)
        for name, member in vars(base).items()
        if not name.startswith("_") and name not in INTERNAL and isinstance(member, kinds)
    }


EXPORTED = exported()
CALLABLES = EXPORTED | members((type(exported), classmethod, staticmethod))
PROPERTIES = members((property, cached_property))
# An inherited docstring is run once.
EXAMPLES = {inspect.getdoc(value) or "": name for name, value in reversed(CALLABLES.items())}


def docstring(value):
    """A method may inherit its docstring, but a class must have its own."""
    return (
        inspect.cleandoc(value.__doc__ or "") if inspect.isclass(value) else inspect.getdoc(value)
    )


def sections(text):
    summary, *rest = HEADING.split(text or "")
    return {"Summary": summary.strip()} | dict(zip(rest[::2], rest[1::2], strict=True))


def described(*texts):
    entries = [entry for text in texts for entry in ENTRY.findall(text)]
    return {name.strip("*\\ ") for entry in entries for name in entry.split(",")}


def parameters(value):
    if inspect.isclass(value) and issubclass(value, BaseException):
        return set()
    names = inspect.signature(value).parameters
    return {name for name in names if name not in ("self", "cls") and not name.startswith("_")}


def faults(value):
    parts = sections(docstring(value))
    listed = described(parts.get("Parameters", ""), parts.get("Other Parameters", ""))
    if inspect.isclass(value):
        listed |= described(parts.get("Attributes", ""))
    found = [f"parameter {name}" for name in sorted(parameters(value) - listed)]
    if not parts["Summary"]:
        found.append("a summary")
    if not inspect.isclass(value):
        returns = inspect.signature(value).return_annotation not in (None, "None")
        if returns and not (parts.get("Returns") or parts.get("Yields")):
            found.append("the result")
    if ">>> " not in parts.get("Examples", ""):
        found.append("an example")
    return found


@pytest.mark.parametrize("name", CALLABLES)
def test_help_gives_the_parameters_the_result_and_an_example(name):
    missing = faults(CALLABLES[name])
    assert not missing, f"The docstring of {name} lacks {', '.join(missing)}."


@pytest.mark.parametrize("name", PROPERTIES)
def test_a_property_says_what_it_is(name):
    assert inspect.getdoc(PROPERTIES[name])


@pytest.mark.parametrize("name", [name for text, name in EXAMPLES.items() if ">>> " in text])
def test_the_example_prints_what_it_shows(name, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    request.addfinalizer(lambda: pyplot.close("all"))
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(CALLABLES[name]), {}, name, "", 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    report = []
    outcome = doctest.DocTestRunner(verbose=False, optionflags=flags).run(
        example, out=report.append
    )
    assert not outcome.failed, "".join(report)


def test_every_kind_of_public_name_is_found():
    expected = {"nw.train", "nw.Model.predict", "nw.Model.to_dict", "nw.plot.roc"}
    assert expected | {"nw.cluster.train", "nw.KNNClassifier.fit"} <= CALLABLES.keys()
    assert "nw.Model.k" in PROPERTIES


def test_what_a_docstring_lacks_is_named():
    def scale(x, y, factor, offset) -> float:
        """Scale a point.

        Parameters
        ----------
        x, y : float
            The point.
        factor : float
        """

    assert faults(scale) == ["parameter factor", "parameter offset", "the result", "an example"]
