"""Every public name has an example in its docstring, and every example runs as it is printed."""

import doctest
import inspect
import re
from functools import cached_property
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bayes_bt as bt

API = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
# The name that each piece of code there calls, as `to_frame` in `data.to_frame()`.
LISTED = {re.match(r"[\w.]*", code)[0].split(".")[-1] for code in re.findall(r"`([^`]+)`", API)}
# The names that the package's own docstring makes for all other examples.
PROVIDED = ["bt", "np", "pd", "data", "model", "fit", "scenes", "skipped"]
# Its example calls pm.sample, which takes long to compile. The page docs/pymc.md makes those calls.
NOT_RUN = {"Model.from_idata"}


def public_things():
    """By name: the functions and classes, and those of their members that the API page lists."""
    things = {name: getattr(bt, name) for name in bt.__all__}
    things |= {f"plots.{name}": getattr(bt.plots, name) for name in bt.plots.__all__}
    for module in ("examples", "published"):
        for name, thing in inspect.getmembers(things[module], inspect.isfunction):
            if thing.__module__ == f"bayes_bt.{module}" and not name.startswith("_"):
                things[f"{module}.{name}"] = thing
    for kind in (bt.Comparisons, bt.Model, bt.Fit, bt.Estimate, bt.AdaptiveDesign):
        for name, member in inspect.getmembers(kind, is_documentable):
            if name in LISTED:
                things[f"{kind.__name__}.{name}"] = member
    return {name: thing for name, thing in things.items() if is_called(thing)}


def is_documentable(member):
    return inspect.isroutine(member) or isinstance(member, property | cached_property)


def is_called(thing):
    """Modules and errors are not called."""
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    return not (inspect.ismodule(thing) or is_error)


def run(name, text, names):
    """Run a docstring's examples, and return the names that they leave."""
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    result = runner.run(test, out=report.append, clear_globs=False)
    plt.close("all")
    assert not result.failed, "".join(report)
    return test.globs


# The API page's `objects` is a field of the data, not the properties of that name.
DOCSTRINGS = {
    name: inspect.getdoc(thing) or ""
    for name, thing in public_things().items()
    if not name.endswith(".objects")
}
# An inherited method is run once.
EXAMPLES = {text: name for name, text in DOCSTRINGS.items() if ">>>" in text}


@pytest.fixture(scope="module")
def provided():
    names = run("bayes_bt", bt.__doc__, {})
    return {name: names[name] for name in PROVIDED}


def test_every_public_name_has_an_example():
    section = re.compile(r"^Examples\n-{8}\n.*^>>> ", re.DOTALL | re.MULTILINE)
    lacking = [name for name, text in DOCSTRINGS.items() if not section.search(text)]
    assert not lacking, f"No Examples section in {', '.join(lacking)}."
    assert {"Fit.worth", "Comparisons.from_wide", "plots.wins", "examples.fruit"} <= {*DOCSTRINGS}


def test_only_the_stated_examples_are_skipped():
    assert {name for text, name in EXAMPLES.items() if "+SKIP" in text} == NOT_RUN


@pytest.mark.filterwarnings("error::bayes_bt.ConvergenceWarning")
@pytest.mark.parametrize("text", EXAMPLES, ids=EXAMPLES.values())
def test_the_example_runs_as_printed(text, provided, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(EXAMPLES[text], text, provided)


def test_editors_can_read_every_public_signature():
    things = [thing for thing in public_things().values() if callable(thing)]
    assert all(isinstance(inspect.signature(thing), inspect.Signature) for thing in things)
