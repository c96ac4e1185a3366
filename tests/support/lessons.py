"""Execute a lesson's cells in this process, with substituted data and without rendering figures."""

import ast
import builtins
import contextlib
import io
import pickle
import re
from typing import NamedTuple
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from ecolik.explorer.states import StateSpace
from support import ROOT

# Captures a cell's options and its code.
CODE_CELL_PATTERN = re.compile(
    r"^```\{code-cell\}\n(---\n.*?\n---\n|(?::[^\n]*\n)*)(.*?)^```", re.S | re.M
)
MAX_SAMPLED_STATES = 40  # per explorer, in addition to its presets


class LessonResult(NamedTuple):
    outputs: dict[str, str]  # a cell's code -> its stdout, displayed value and figure hashes
    initial_states: list[dict]  # the first preset of each explorer


def run_lesson(name, data):
    """Execute the page `name`. `data` overrides variables that its first cell assigns.

    A worksheet has no solution cells, so the variables that a solution assigns or mutates are
    hidden from the other cells. A cell that depends on one raises NameError.
    """
    source = (ROOT / "book" / f"{name}.md").read_text()
    (_, data_cell), *later_cells = CODE_CELL_PATTERN.findall(source)
    namespace = {}
    solution_variables = {}
    result = LessonResult(outputs={}, initial_states=[])

    def evaluate_explorer(name, view, controls, presets, prompt, alt):
        """Replaces Explorer: evaluate `view` on the presets and on a subsample of the states."""
        state_space = StateSpace(controls, presets.values())
        stride = len(state_space.states) // MAX_SAMPLED_STATES + 1
        for state in state_space.presets + state_space.states[::stride]:
            assert "nan" not in " ".join(view(**state).readouts.values()), state
        result.initial_states.append(state_space.presets[0])
        return view(**state_space.presets[0]).readouts

    plt.switch_backend("agg")
    with mock.patch("ecolik.explorer.Explorer", evaluate_explorer):
        result.outputs[data_cell] = _run_cell(data_cell, namespace, data)
        undefined_names = sorted(data.keys() - namespace.keys())
        assert not undefined_names, f"The first cell of {name}.md must assign {undefined_names}."
        for options, code in later_cells:
            if re.search(r"tags:.*\bsolution\b", options):
                output, solution_variables = _run_solution_cell(code, namespace, solution_variables)
            else:
                output = _run_cell(code, namespace, {})
            result.outputs[code] = output
    return result


def _run_solution_cell(code, namespace, solution_variables):
    """Execute `code` with the `solution_variables` of earlier solutions in scope.

    Returns its output and the updated solution variables, which are removed from `namespace`.
    """
    snapshots = {name: (value, _snapshot_contents(value)) for name, value in namespace.items()}
    namespace |= solution_variables | namespace  # on a clash, `namespace` takes precedence
    output = _run_cell(code, namespace, {})
    unchanged_names = {
        name
        for name, (value, contents) in snapshots.items()
        if namespace[name] is value and _snapshot_contents(value) == contents
    }
    return output, {name: namespace.pop(name) for name in namespace.keys() - unchanged_names}


def _snapshot_contents(value):
    """Return a comparable snapshot that detects mutation of `value`, or None for other types."""
    if isinstance(value, dict | list) and value is not vars(builtins):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [(key, id(item), _snapshot_contents(item)) for key, item in items]
    if isinstance(value, np.ndarray | np.random.Generator | pd.DataFrame | pd.Series):
        return pickle.dumps(value)
    return None


def _run_cell(code, namespace, overrides):
    """Execute `code`, reapplying `overrides` after each statement. Return its output as text."""
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        statements = ast.parse(code).body
        for statement in statements:
            is_displayed = statement is statements[-1] and not code.rstrip().endswith(";")
            if is_displayed and isinstance(statement, ast.Expr):
                value = eval(ast.unparse(statement), namespace)
                print("" if value is None else repr(value), end="")
            else:
                exec(compile(ast.Module([statement], []), "<cell>", "exec"), namespace)
            namespace |= {name: overrides[name] for name in overrides if name in namespace}
        for figure in map(plt.figure, plt.get_fignums()):
            print("a figure:", [_hash_axes(axes) for axes in figure.axes])
        plt.close("all")
    return stdout.getvalue()


def _hash_axes(axes):
    """Hash the data limits of `axes` and the vertices of its collections and lines."""
    vertex_arrays = [
        path.vertices for collection in axes.collections for path in collection.get_paths()
    ]
    vertex_arrays += [line.get_xydata() for line in axes.lines]
    return hash((axes.dataLim.bounds, *(vertices.tobytes() for vertices in vertex_arrays)))
