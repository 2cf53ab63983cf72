import ast
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_bt as bt

ROOT = Path(bt.__file__).parent
LAYERS = [
    *("errors", "progress", "atomic", "threads", "optimum", "quadrature", "algebra", "data"),
    *("design", "reference", "options", "distributions", "families", "components", "posterior"),
    *("engine", "results", "comparison", "checks", "saving", "fit", "fitting", "model"),
    *("studies", "planning", "published", "examples", "plots", "report", "cli"),
]


def executed(node):
    """The node and all within it, but for what only a type checker reads."""
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from executed(child)


def imports(layer):
    for path in [*ROOT.glob(f"{layer}/**/*.py"), *ROOT.glob(f"{layer}.py")]:
        for node in executed(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)


def layers_used(layer):
    return {name[1] for name in imports(layer) if name[0] == "bayes_bt" and name[1:]}


def test_every_module_has_a_layer():
    assert {path.stem for path in ROOT.glob("[a-z]*") if path.name != "py.typed"} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_earlier_ones(layer):
    assert layers_used(layer) <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_the_two_likelihoods_share_no_code():
    assert "algebra" not in layers_used("reference")
    assert "reference" not in layers_used("posterior") | layers_used("engine")


@pytest.mark.parametrize(
    ("program", "absent"),
    [
        ("import bayes_bt.cli", "pandas"),
        (
            "import bayes_bt as bt; from tests.surveys import *; bt.fit_ml(bt.Model(survey(TIES)))",
            "pytensor",
        ),
    ],
)
def test_heavy_libraries_are_imported_only_when_needed(program, absent):
    check = f"{program}; import sys; sys.exit({absent!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT.parent).returncode == 0
