"""Detection of NaN terms that a sum skips, and of the floating-point errors that produce NaN.

pandas' `sum` and `np.nansum` drop NaN terms silently. A model is then fitted to fewer rows than its
competitors, or invalid parameters lose their worst terms and appear optimal. `sys.monitoring`
reports each call of those functions, and does not interfere with debuggers or coverage tools.
"""

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from types import CodeType
from typing import Any

import numpy as np

from ecolik.core.typing import Function

SKIPPED_NAN_MESSAGE = (
    "A sum in the NLL skipped {} nan term(s), as pandas and np.nansum do silently. If data "
    "are missing, drop those rows first, so that every model has the same ones. If two pandas "
    "columns have different row labels, take each with .to_numpy(). To leave gaps out on purpose, "
    "add up np.where(np.isnan(y), 0, terms). If none of these fits, try other starting values."
)
UNRESERVED_TOOL_IDS = (
    4,
    3,
)  # sys.monitoring reserves the others for debuggers, profilers and so on

# NumPy's names for floating-point errors.
INVALID_OPERATION = "invalid value"  # log(-1) or 0 * inf, but not a NaN propagated from the data
RANGE_ERRORS = {"divide by zero", "overflow"}  # log(0) or exp(1000)

_skipped_counts: ContextVar[list[int] | None] = ContextVar("skipped_counts", default=None)


@contextlib.contextmanager
def record_floating_point_errors() -> Iterator[set[str]]:
    """Yield a set that collects the name of each floating-point error that NumPy signals."""
    errors: set[str] = set()
    with np.errstate(all="call", call=lambda kind, _: errors.add(kind)):
        yield errors


def call_counting_skipped_nans(function: Function, values: Mapping[str, Any]) -> tuple[Any, int]:
    """Return ``function(**values)``, and the number of NaN terms that its reductions skipped."""
    _monitor_reductions(sys.modules.get("pandas"))
    counts: list[int] = []
    token = _skipped_counts.set(counts)
    try:
        return function(**values), sum(counts)
    finally:
        _skipped_counts.reset(token)


@functools.cache
def _monitor_reductions(pandas: Any) -> None:
    reductions: list[Any] = [np.nansum, np.nanprod, np.nanmean]
    if pandas:
        types = pandas.api.typing
        classes = [pandas.Series, pandas.DataFrame, types.SeriesGroupBy, types.DataFrameGroupBy]
        reductions += [getattr(cls, name) for cls in classes for name in ("sum", "prod", "mean")]
    for reduction in reductions:
        code = inspect.unwrap(reduction).__code__
        sys.monitoring.set_local_events(_register_tool(), code, sys.monitoring.events.PY_START)


@functools.cache
def _register_tool() -> int:
    tool_id = min(UNRESERVED_TOOL_IDS, key=lambda id_: sys.monitoring.get_tool(id_) is not None)
    sys.monitoring.use_tool_id(tool_id, "ecolik")
    sys.monitoring.register_callback(tool_id, sys.monitoring.events.PY_START, _count_nan_terms)
    return tool_id


def _count_nan_terms(code: CodeType, offset: int) -> None:
    """Count the NaN elements in the first argument of the reduction that has just been entered."""
    if (counts := _skipped_counts.get()) is None:  # this reduction is outside any NLL
        return
    arguments = sys._getframe(1).f_locals
    if arguments.get("skipna", True):
        terms = arguments[code.co_varnames[0]]
        terms = getattr(terms, "obj", terms)  # a groupby keeps its data in `obj`
        is_nan = terms.isna().to_numpy() if hasattr(terms, "isna") else np.isnan(terms)
        counts.append(int(np.sum(is_nan)))
