"""Explorer construction: argument validation, HTML escaping, presets and axis limits."""

import numpy as np
import pytest

from ecolik import draw
from ecolik.explorer import Axis, Control, Explorer, Mark, Panel, View
from ecolik.explorer.states import StateSpace

UNESCAPED_HTML = '</script><img src="x">'


def make_explorer(readout=str, preset=2, text="Text"):
    def make_view(n):
        axis = Axis(text, 0, 3)
        mark = Mark([0, n], [0, n], draw.INK, text)
        return View([Panel(axis, axis, [mark])], readout(n), text)

    controls = {"n": Control(text, [1, 2, 3])}
    presets = {text: {"n": preset}}
    return Explorer(text, make_view, controls, presets, text, text)


def test_author_text_is_html_escaped():
    html = make_explorer(
        lambda n: {UNESCAPED_HTML: UNESCAPED_HTML}, text=UNESCAPED_HTML
    )._repr_html_()
    assert "<img" not in html
    assert html.count("</script>") == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"readout": lambda n: {"n": "1"}, "preset": "7"}, "sets n to 7, which is not a stop"),
        ({"readout": lambda n: {"n": "nan" if n == 3 else "1"}}, "nan at {'n': 3}"),
        ({"readout": lambda n: {f"n{n}": "1"}}, "differ from the opening state"),
        ({"text": " "}, "alt text"),
    ],
)
def test_invalid_explorer_raises(options, message):
    with pytest.raises(ValueError, match=message):
        make_explorer(**options)


def test_preset_value_is_added_to_matching_states():
    controls = {"n": Control("n", [1, 3]), "k": Control("k", lambda n: [0, n])}
    state_space = StateSpace(controls, [{"n": 2, "k": 0.1 + 0.2}, {"k": 0.3}])
    pairs = [(state["n"], state["k"]) for state in state_space.states]
    assert pairs == [(1, 0), (1, 1), (2, 0), (2, 0.3), (2, 2), (3, 0), (3, 3)]


@pytest.mark.parametrize(
    ("presets", "message"),
    [
        ([{"size": 1}], "first preset must set all of size, model"),
        ([{"size": 1, "model": "A"}, {"sizes": 1}], "Did you mean 'size'"),
        ([{"size": 1, "model": "C"}], "sets model to C, which is not a stop"),
    ],
)
def test_invalid_presets_raise(presets, message):
    with pytest.raises(ValueError, match=message):
        StateSpace({"size": Control("Size", [1]), "model": Control("Model", ["A", "B"])}, presets)


@pytest.mark.parametrize(
    ("values", "expected_limits"),
    [
        ((0, 2.11), (0, 3)),
        (([-0.031, 0.23], np.nan, [[0.33, np.inf]]), (-0.1, 0.4)),
        ((0.457, 0.543), (0.45, 0.55)),
    ],
)
def test_axis_around_rounds_limits_outwards(values, expected_limits):
    assert Axis.around("x", *values)[1:] == pytest.approx(expected_limits)


@pytest.mark.parametrize("values", [[1, 1], [np.nan]])
def test_axis_around_requires_two_distinct_finite_values(values):
    with pytest.raises(ValueError, match="'x' needs two different finite values"):
        Axis.around("x", values)
