"""Matplotlib rendering of one `View` as a PNG, for notebook viewers that do not run scripts."""

import io
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from ecolik import draw
from ecolik.explorer.components import View

# The Matplotlib options for each `Mark.style`. widget.css has a class for each but "line".
MARK_STYLES: dict[str, dict[str, Any]] = {
    "line": {},
    "dashed": {"ls": "--"},
    "dotted": {"ls": ":", "lw": 1.5},
    "thin": {"lw": 1},
    "thick": {"lw": 5},
    "dots": {"ls": "", "marker": "o"},
    "fill": {"lw": 0, "alpha": 0.4},
}


def render_png(view: View) -> bytes:
    figure, axes_grid = draw.panels(len(view.panels), squeeze=False)
    for axes, (x_axis, y_axis, marks) in zip(axes_grid.flat, view.panels, strict=True):
        for mark in marks:
            plot_mark = axes.fill if mark.style == "fill" else axes.plot
            x, y = np.atleast_1d(mark.x, mark.y)
            plot_mark(x, y, color=mark.color, label=mark.label, **MARK_STYLES[mark.style])
        axes.set(xlabel=x_axis.label, xlim=(x_axis.low, x_axis.high))
        axes.set(ylabel=y_axis.label, ylim=(y_axis.low, y_axis.high))
    draw.legend(figure, columns=3)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    plt.close(figure)
    return buffer.getvalue()
