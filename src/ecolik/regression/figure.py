"""A figure of fitted means and their intervals, over partial residuals."""

import math
import textwrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ecolik import draw
from ecolik.core.typing import Array
from ecolik.regression.effects import Analysis, format_level
from ecolik.regression.families import Support
from ecolik.regression.study import Study

CURVE_POINT_COUNT = 15
MAX_PANELS_PER_ROW = 3
MAX_LINEAR_AXIS_RATIO = 50  # between the largest and smallest values; beyond it, an axis is logged
PANEL_HEIGHT_INCHES = 3.5
FIGURE_WIDTH_CHARACTERS = 78  # in the font of the tick labels
Y_AXIS_WIDTH_CHARACTERS = 11  # that each panel loses to its own labels
AXIS_HEIGHT_CHARACTERS = 30
VERTICAL_LABEL_CHARACTERS = 22
INCHES_PER_CHARACTER = 0.085
MAX_LABEL_LINES = 4
DODGE_WIDTH = 0.7  # of the space for one level, shared among the series
JITTER_FRACTION = 0.2  # of the space for one series, to each side
MAX_VECTOR_POINTS = 2000  # more are rasterised, to keep a PDF small
MARKERS = "os^Dv<>p"
COLORS = [draw.LIKELIHOOD, draw.SHORTCUT, draw.PRIOR, draw.POSTERIOR, draw.INK]


class Series(NamedTuple):
    """The rows at one value of the predictor that an interaction shows by colour."""

    condition: dict[str, Any]
    is_included: Array
    position: int = 0
    series_count: int = 1


def draw_means(analysis: Analysis) -> Figure:
    """Draw a panel for each predictor, with the fitted means and their 95% intervals.

    One predictor of an interaction is shown by colour. If a panel averages over other predictors,
    its points are shifted to match, and its axis says so.
    """
    study = analysis.study
    color_name = _choose_color_predictor(study)
    names = [name for name in study.shapes if name != color_name]
    figure, panels = _make_panels(max(len(names), 1))
    if not names:
        _draw_overall_mean(panels[0], analysis)
    row_count = math.ceil(len(panels) / MAX_PANELS_PER_ROW)
    width = FIGURE_WIDTH_CHARACTERS // math.ceil(len(panels) / row_count) - Y_AXIS_WIDTH_CHARACTERS
    for axes, name in zip(panels, names, strict=False):
        shown_names = study.interaction if name in study.interaction else (name,)
        points, is_adjusted = _compute_partial_residuals(analysis, shown_names)
        for series in _list_series(analysis, color_name if len(shown_names) > 1 else None):
            _draw_series(axes, analysis, name, points, series)
        axes.set_xlabel(_wrap_label(study.get_label(name), width))
        axes.set_ylabel(_make_response_label(study, is_adjusted))
        if study.family.support is Support.POSITIVE and _needs_log_axis(points):
            axes.set_yscale("log")
        if study.shapes[name] == "log" and _needs_log_axis(study.covariates[name]):
            axes.set_xscale("log")
        if study.is_categorical(name):
            _label_levels(axes, analysis.design.get_reference_values(name), width)
    _make_room_for_labels(figure, row_count)
    if color_name:
        (name,) = set(study.interaction) - {color_name}
        _add_legend(figure, panels[names.index(name)], study.get_label(color_name))
    return figure


def _needs_log_axis(values: Any) -> bool:
    return values.max() > MAX_LINEAR_AXIS_RATIO * values.min()


def _choose_color_predictor(study: Study) -> str | None:
    """Prefer a categorical predictor, and of two, the one with fewer levels."""

    def get_rank(name: str) -> tuple[bool, int]:
        return not study.is_categorical(name), study.covariates[name].nunique()

    return min(reversed(study.interaction), key=get_rank, default=None)


def _make_panels(count: int) -> tuple[Figure, list[Axes]]:
    row_count = math.ceil(count / MAX_PANELS_PER_ROW)
    figure, _ = draw.panels(count, height=PANEL_HEIGHT_INCHES * row_count, sharey=True)
    if row_count > 1:
        grid = figure.add_gridspec(row_count, math.ceil(count / row_count))
        for index, axes in enumerate(figure.axes):
            axes.set_subplotspec(grid[index])
    return figure, figure.axes


def _list_series(analysis: Analysis, color_name: str | None) -> list[Series]:
    study = analysis.study
    if not color_name:
        return [Series({}, np.full(len(study.y), True))]
    values = analysis.design.get_reference_values(color_name)
    column = study.covariates[color_name]
    if study.is_categorical(color_name):
        codes = column.cat.codes.to_numpy()
    else:
        codes = abs(column.to_numpy()[:, None] - values).argmin(axis=1)
    return [
        Series({color_name: value}, codes == index, index, len(values))
        for index, value in enumerate(values)
    ]


@np.errstate(divide="ignore")
def _compute_partial_residuals(analysis: Analysis, names: tuple[str, ...]) -> tuple[Array, bool]:
    """Move each observation to the average of the other predictors, and say if any moved."""
    design, study = analysis.design, analysis.study
    coefficients = analysis.fit.usable_estimate["b"] * design.find_other_columns(names)
    shifts = (design.matrix.mean(axis=0) - design.matrix) @ coefficients
    points = study.family.link.invert(study.family.link.apply(study.rates) + shifts)
    return points, not np.allclose(points, study.rates, atol=0)


def _draw_series(axes: Axes, analysis: Analysis, name: str, points: Array, series: Series) -> None:
    column = analysis.study.covariates[name][series.is_included]
    is_categorical = analysis.study.is_categorical(name)
    if is_categorical:
        values = analysis.design.get_reference_values(name)
    else:
        limits = column if len(column) else analysis.study.covariates[name]
        space: Any = np.geomspace if analysis.study.shapes[name] == "log" else np.linspace
        values = space(limits.min(), limits.max(), CURVE_POINT_COUNT).tolist()
    means = analysis.estimate_means([series.condition | {name: value} for value in values])
    estimates, lows, highs = np.array([(x.estimate, x.low, x.high) for x in means]).T

    color = COLORS[series.position % len(COLORS)]
    marker = MARKERS[series.position % len(MARKERS)]
    # The space stops Matplotlib from hiding a label that starts with an underscore.
    label = " " + "".join(format_level(value).strip("“”") for value in series.condition.values())
    if is_categorical:
        spacing = DODGE_WIDTH / series.series_count
        offset = (series.position + 0.5) * spacing - DODGE_WIDTH / 2
        jitter = np.random.default_rng(1).uniform(-1, 1, len(column)) * JITTER_FRACTION * spacing
        x = column.cat.codes.to_numpy() + offset + jitter
        positions = np.arange(len(values)) + offset
        axes.vlines(positions, lows, highs, color=draw.INK, lw=1.5, zorder=3)
        style: dict[str, Any] = {"color": color, "ms": 7, "mec": draw.INK, "zorder": 4}
        axes.plot(positions, estimates, marker, label=label, **style)
    else:
        x = column.to_numpy()
        axes.fill_between(values, lows, highs, color=color, alpha=0.25, lw=0, zorder=3)
        axes.plot(values, estimates, color=color, label=label, zorder=4)
    point_color = color if series.condition else draw.CUTOFF
    _draw_points(axes, x, points[series.is_included], marker, point_color)


def _draw_points(axes: Axes, x: Array, y: Array, marker: str, color: str) -> None:
    is_dense = len(x) > MAX_VECTOR_POINTS
    axes.plot(x, y, marker, color=color, ms=3.5, mew=0, alpha=0.35, zorder=2, rasterized=is_dense)


def _draw_overall_mean(axes: Axes, analysis: Analysis) -> None:
    (mean,) = analysis.effects
    rates = analysis.study.rates
    _draw_points(axes, np.arange(len(rates)) + 1, rates, MARKERS[0], draw.CUTOFF)
    axes.axhspan(mean.low, mean.high, color=draw.LIKELIHOOD, alpha=0.25, lw=0, zorder=3)
    axes.axhline(mean.estimate, color=draw.LIKELIHOOD, zorder=4)
    axes.set(xlabel="Row", ylabel=_make_response_label(analysis.study, is_adjusted=False))


def _label_levels(axes: Axes, levels: list[str], width: int) -> None:
    """Wrap the labels if each word fits in its share of `width` characters, or else rotate them."""
    level_width = max(width // len(levels), 1)
    is_horizontal = all(
        max(map(len, level.split())) < level_width
        and len(textwrap.wrap(level, level_width)) <= MAX_LABEL_LINES
        for level in levels
    )
    if is_horizontal:
        labels = [_wrap_label(level, level_width) for level in levels]
    else:
        line_count = min(max(level_width // 2, 1), MAX_LABEL_LINES)
        label_width = max(VERTICAL_LABEL_CHARACTERS, max(map(len, levels)) // line_count + 1)
        labels = [_wrap_label(level, label_width) for level in levels]
    axes.set_xticks(range(len(levels)), labels, rotation=0 if is_horizontal else 90)
    axes.set_xlim(-0.5, len(levels) - 0.5)


def _make_room_for_labels(figure: Figure, row_count: int) -> None:
    """Add the height of any rotated tick labels, so that they do not squeeze the panels."""
    lengths = [
        len(line)
        for axes in figure.axes
        for label in axes.get_xticklabels()
        if label.get_rotation()
        for line in label.get_text().splitlines()
    ]
    extra_height = row_count * max(lengths, default=0) * INCHES_PER_CHARACTER
    figure.set_figheight(figure.get_figheight() + extra_height)


def _add_legend(figure: Figure, axes: Axes, title: str) -> None:
    handles, labels = axes.get_legend_handles_labels()
    labels = [_wrap_label(label, FIGURE_WIDTH_CHARACTERS // 2 - 6) for label in labels]
    entry_width = max(len(line) for label in labels for line in label.splitlines()) + 6
    column_count = max(FIGURE_WIDTH_CHARACTERS // entry_width, 1)
    figure.legend(
        handles, labels, loc="outside upper center", ncols=column_count, title=_escape(title)
    )


def _make_response_label(study: Study, is_adjusted: bool) -> str:
    label = study.get_label(study.response_name)
    if study.success:
        label = f"Probability that {label} is {format_level(study.success)}"
    elif study.trials_name:
        label = f"{label}, as a proportion of {study.get_label(study.trials_name)}"
    elif study.effort_name:
        label = f"{label} per unit of {study.get_label(study.effort_name)}"
    suffix = "\n(adjusted for other predictors)" if is_adjusted else ""
    return _wrap_label(label, AXIS_HEIGHT_CHARACTERS) + suffix


def _wrap_label(text: str, width: int) -> str:
    return _escape(textwrap.fill(text.strip(), width))


def _escape(text: str) -> str:
    """Stop Matplotlib from reading text between dollar signs as mathematics."""
    return text.replace("$", r"\$")
