"""Doctests, import dependencies, and HTML escaping of parameter names."""

import ast
import doctest
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import stats

import ecolik


def test_doctests_pass():
    namespace = {"np": np, "stats": stats} | {
        name: getattr(ecolik, name) for name in ecolik.__all__
    }
    results = [
        doctest.testmod(importlib.import_module(module.name), globs=dict(namespace))
        for module in pkgutil.walk_packages(ecolik.__path__, "ecolik.")
    ]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 15


def test_import_does_not_load_matplotlib_sphinx_or_pandas():
    code = "import sys, ecolik; print({'matplotlib', 'sphinx', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_parameter_name_is_html_escaped():
    fit = ecolik.fit(lambda **values: (values["<b>"] - 1234.5) ** 2, {"<b>": 1})
    assert "<td>&lt;b&gt;</td><td>1234.5</td>" in fit._repr_html_()


# The subpackages that each may import, besides itself and `core`.
ALLOWED_IMPORTS = {
    "core": set(),
    "optimize": set(),
    "model": set(),
    "data": set(),
    "likelihood": {"optimize", "model"},
    "bayes": {"optimize", "model"},
    "regression": {"model", "data", "likelihood", "draw"},
    "draw": {"model"},
    "explorer": {"model", "draw"},
}


def find_imported_subpackages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, _, submodule = (prefix + alias.name).partition(".")
                if package == "ecolik":
                    yield submodule.partition(".")[0]


def test_imports_follow_the_layer_order():
    root = Path(ecolik.__file__).parent
    layers = set()
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        layer = path.relative_to(root).parts[0].removesuffix(".py")
        allowed = ALLOWED_IMPORTS[layer] | {layer, "core"}
        assert set(find_imported_subpackages(path)) <= allowed, path
        layers.add(layer)
    assert layers == ALLOWED_IMPORTS.keys()
