"""The Matplotlib style applies to every artist in a `draw.panels` figure, and to no other."""

import io
import re

import matplotlib.pyplot as plt
import pytest
from matplotlib.colors import same_color

from ecolik import draw


@pytest.fixture(autouse=True)
def headless_backend():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_panels_leaves_rcparams_unchanged():
    with plt.style.context("default"):
        original_params = dict(plt.rcParams)
        figure, axes = draw.panels()
        axes.plot([0, 1], label="A line")
        draw.legend(figure)
        assert dict(plt.rcParams) == original_params
        assert same_color(plt.subplots()[1].plot([0, 1])[0].get_color(), "tab:blue")


def test_series_get_distinct_colours():
    _, axes = draw.panels()
    first_line, second_line = axes.plot([[0, 1], [1, 0]])
    assert first_line.get_color() == draw.INK != second_line.get_color()
    assert first_line.get_linewidth() == 2


def test_every_svg_colour_has_dark_theme_mapping():
    figure, (left_axes, right_axes) = draw.panels(2)
    left_axes.plot([1, 2], label="A line")
    left_axes.text(0, 1, "Text")
    left_axes.annotate("A note", (0, 2))
    left_axes.set(title="A title", xlabel="x", yscale="log", xticks=range(3))
    right_axes.bar([1, 2], [1, 2])
    right_axes.twinx().set(ylabel="A second axis")
    figure.supylabel("y")
    draw.legend(figure)
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg")
    svg = buffer.getvalue()

    assert set(re.findall(r"(?:fill|stroke): (#\w+)", svg)) <= draw.ON_DARK.keys()
    text_groups = re.findall(r'<g id="text_\d+">.*?(<g .*?>)', svg, re.S)
    assert len(text_groups) > 10
    # The SVG omits the fill of black text, which the colour check above would therefore miss.
    assert all(draw.INK in group for group in text_groups)
