"""The book's Matplotlib style and plotting helpers. Each colour has one meaning throughout."""

import inspect
from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import ArrayLike
from scipy import stats

from ecolik.core import intervals
from ecolik.model.residuals import Report

LIKELIHOOD = "#0b66b3"  # the likelihood and its exact results: profiles, fitted curves
SHORTCUT = "#c96a00"  # approximations: quadratic models, Wald intervals, slices
PRIOR = "#00875f"
POSTERIOR = "#a3338a"
CUTOFF = "#5c6370"
INK = "#1f2328"  # data and text
FAINT = "#b4bac4"  # guides and background
PAPER = "#ffffff"

# Maps each colour to its dark-theme equivalent.
ON_DARK = {
    LIKELIHOOD: "#5db2f5",
    SHORTCUT: "#f5a742",
    PRIOR: "#3fcf9f",
    POSTERIOR: "#ee8ad8",
    CUTOFF: "#aab2c0",
    INK: "#e3e7ee",
    FAINT: "#596273",
    PAPER: "#14181e",
}

RISE = "NLL above its minimum"  # the axis label for delta NLL

STYLE: dict[Any, Any] = {
    "font.size": 10.5,
    "text.color": INK,
    "axes.facecolor": "none",
    "axes.edgecolor": CUTOFF,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.xmargin": 0.02,
    "axes.prop_cycle": plt.cycler(color=[INK, LIKELIHOOD, SHORTCUT, PRIOR, POSTERIOR, CUTOFF]),
    "xtick.color": CUTOFF,
    "ytick.color": CUTOFF,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 2,
    "lines.markersize": 5.5,
    "lines.solid_capstyle": "butt",
    "legend.frameon": False,
    "legend.columnspacing": 1.4,
}


class StyledAxes(Axes):
    """Axes whose public plotting methods run with STYLE as temporary rcParams."""


class StyledFigure(Figure):
    """A figure whose methods that create artists run with STYLE as temporary rcParams."""


def _apply_style(subclass: type, method_names: Iterable[str]) -> None:
    """Wrap each method in `rc_context(STYLE)`, since an artist reads rcParams on creation."""
    style_decorator: Any = plt.rc_context(STYLE)
    for name in method_names:
        setattr(subclass, name, style_decorator(getattr(subclass, name)))


_AXES_METHOD_NAMES = [name for name, member in vars(Axes).items() if inspect.isfunction(member)]
_apply_style(StyledAxes, (name for name in _AXES_METHOD_NAMES if not name.startswith("_")))
_apply_style(StyledFigure, ["add_subplot", "add_axes", "colorbar", "legend", "draw"])
_apply_style(StyledFigure, ["text", "suptitle", "supxlabel", "supylabel"])


def panels(count: int = 1, height: float = 3.5, **options: Any) -> tuple[Figure, Any]:
    """Start a figure in the book's style, with panels side by side. Returns (figure, axes).

    A series with no `color` is drawn in ink, and later ones take the other colours in turn.
    Other figures are not affected. `options` go to `matplotlib.pyplot.subplots`.
    """
    layout = ConstrainedLayoutEngine(wspace=0.06, hspace=0.05)
    defaults: dict[str, Any] = {
        "layout": layout,
        "facecolor": PAPER,
        "dpi": 100,
        "FigureClass": StyledFigure,
        "subplot_kw": {"axes_class": StyledAxes},
    }
    figure, axes = plt.subplots(1, count, figsize=(7.2, height), **(defaults | options))
    for panel in figure.axes:
        panel.tick_params(color=CUTOFF, labelcolor=INK, labelsize=STYLE["font.size"])
        # Label a shared y axis on every panel, since the mobile layout stacks the panels.
        panel.tick_params(labelleft=True)
    return figure, axes


def legend(figure: Figure, columns: int = 4) -> None:
    """Put one legend for all the panels above them, where it cannot cover any data."""
    handles_by_label = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        handles_by_label.values(), handles_by_label, loc="outside upper center", ncols=columns
    )


def cutoff(axes: Axes, rise: float | None = None, label: str = "95% cutoff") -> None:
    """Draw the cutoff as a dotted line: the usual 1.92, unless `rise` is given."""
    axes.axhline(rise or intervals.cutoff(), color=CUTOFF, ls=":", lw=1.5, label=label)


def interval(axes: Axes, ends: Any, height: float, color: str, **options: Any) -> None:
    """Draw an interval as a bar with a tick at each end."""
    axes.plot(ends, [height] * 2, color=color, marker="|", ms=10, mew=2, **options)


def residuals(axes: Axes, report: Report, along: ArrayLike | None = None) -> None:
    """Draw the residuals from `Model.check` against the fitted mean, or `along` a covariate.

    If the model is right they show no pattern, and about 19 in 20 lie in the shaded band.
    """
    axes.axhspan(*stats.norm.interval(0.95), color=LIKELIHOOD, alpha=0.12, lw=0)
    axes.axhline(0, color=LIKELIHOOD, lw=1)
    x = report.fitted if along is None else along
    axes.plot(x, report.residuals, "o", color=INK, ms=4, mew=0, alpha=0.7)
    axes.set(xlabel="Fitted mean" if along is None else "", ylabel="Quantile residual")
