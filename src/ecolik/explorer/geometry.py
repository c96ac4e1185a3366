"""Rendering of marks as SVG path data, clipped and simplified, and of axes as HTML."""

import functools
from html import escape

import numpy as np
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from ecolik.explorer.components import Axis, Mark

# The size of the SVG viewBox. One unit is about a pixel or less, so integer coordinates suffice.
VIEWBOX_WIDTH = 900
VIEWBOX_HEIGHT = 500
MAX_ABS_Y = 10 * VIEWBOX_HEIGHT  # makes an infinite y finite, so that its segment is still drawn
SIMPLIFY_TOL = 0.35  # viewBox units: less than the error from rounding to integers
MAX_TICK_INTERVALS = 6
TICK_DECIMALS = 10  # removes round-off error from the tick values


def render_path_data(mark: Mark, x_axis: Axis, y_axis: Axis) -> str:
    """Return the `d` attribute of the SVG path for `mark`."""
    x_bytes = np.asarray(mark.x, dtype=float).tobytes()  # hashable, for the cache
    y_bytes = np.asarray(mark.y, dtype=float).tobytes()
    return _render_cached_path_data(x_bytes, y_bytes, mark.style, x_axis, y_axis)


@functools.lru_cache(maxsize=2048)  # most marks recur in many states
def _render_cached_path_data(
    x_bytes: bytes, y_bytes: bytes, style: str, x_axis: Axis, y_axis: Axis
) -> str:
    x = (np.frombuffer(x_bytes) - x_axis.low) / (x_axis.high - x_axis.low) * VIEWBOX_WIDTH
    y = (y_axis.high - np.frombuffer(y_bytes)) / (y_axis.high - y_axis.low) * VIEWBOX_HEIGHT
    points = np.column_stack([x, y.clip(-MAX_ABS_Y, MAX_ABS_Y)])
    if style == "dots":
        is_visible = ((points > -1) & (points < [VIEWBOX_WIDTH + 1, VIEWBOX_HEIGHT + 1])).all(
            axis=1
        )
        return "".join(f"M{x:.0f} {y:.0f}h0" for x, y in points[is_visible])
    if not len(points):
        return ""
    if style == "fill":
        path = Path(points.clip(0, [VIEWBOX_WIDTH, VIEWBOX_HEIGHT])).cleaned(remove_nans=True)
    else:
        path = Path(points)
        path.simplify_threshold = SIMPLIFY_TOL
        clip_box = (0, 0, VIEWBOX_WIDTH, VIEWBOX_HEIGHT)
        path = path.cleaned(remove_nans=True, clip=clip_box, simplify=True)
    return _encode_relative_path(path)


def _encode_relative_path(path: Path) -> str:
    """Return `path` in relative integer coordinates, which repeat and so compress well."""
    vertices = np.asarray(path.vertices).round().astype(int).tolist()
    codes = np.asarray(path.codes).tolist()
    commands = []
    previous_x = previous_y = 0
    for (x, y), code in zip(vertices, codes, strict=True):
        if code == Path.MOVETO:
            commands.append(f"m{x - previous_x} {y - previous_y}")
        elif code == Path.LINETO and (x, y) != (previous_x, previous_y):
            commands.append(f" {x - previous_x} {y - previous_y}")  # an implicit lineto
        previous_x, previous_y = x, y
    return "".join(commands).replace(" -", "-")


@functools.cache
def render_axis(axis: Axis, offset_property: str) -> str:
    """Return the tick labels and the title as HTML, which unlike SVG text does not scale.

    `offset_property` is the CSS property that positions a tick: "left" for x, "bottom" for y.
    """
    locator = MaxNLocator(MAX_TICK_INTERVALS, steps=[1, 2, 5, 10])
    tick_labels = []
    for tick in np.round(locator.tick_values(axis.low, axis.high), TICK_DECIMALS):
        if axis.low <= tick <= axis.high:
            offset = (tick - axis.low) / (axis.high - axis.low)
            text = f"{tick:zg}".replace("-", "−")
            tick_labels.append(f'<span style="{offset_property}:{offset:.2%}">{text}</span>')
    return f"<div>{''.join(tick_labels)}</div><p>{escape(axis.label)}</p>"
