"""The score function, by central differences with an adaptive step."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ecolik.core.formatting import format_parameters
from ecolik.core.numerics import EPSILON, RELATIVE_PERTURBATION, unwrap_scalar
from ecolik.core.typing import Array, Function
from ecolik.model.evaluator import NLLEvaluator
from ecolik.model.parameters import ParameterLayout
from ecolik.optimize.finite_differences import compute_central_differences

STEP_MULTIPLIERS = 10.0 ** np.arange(40)  # from a parameter of zero, these reach a step of 1e14


@np.errstate(all="ignore")
def score(nll: Function, at: Mapping[str, Any]) -> dict[str, Any]:
    """The slope of the log-likelihood in each parameter, at the values given.

    Examples
    --------
    >>> def nll(rate):  # 18 haypiles in 6 plots
    ...     return 6 * rate - 18 * np.log(rate)
    >>> round(score(nll, at={"rate": 2})["rate"], 4)
    3.0
    """
    evaluator = NLLEvaluator(nll, at, "at")
    layout = ParameterLayout(at)
    values = layout.pack(at)
    central_nll = evaluator(layout.unpack(values))
    min_significant_change = math.sqrt(EPSILON) * max(abs(central_nll), 1)

    def evaluate_rows(rows: Array) -> Array:
        return evaluator.evaluate_batch(layout.unpack_batch(rows))

    def differentiate(direction: Array) -> float:
        """Lengthen the step until the change in the NLL is well above roundoff error."""
        magnitude = max(abs(float(values @ direction)), EPSILON)
        for step in magnitude * RELATIVE_PERTURBATION * STEP_MULTIPLIERS:
            (first,), (second,) = compute_central_differences(
                evaluate_rows, values, central_nll, step * direction[None]
            )
            if not math.isfinite(first + second):
                raise ValueError(f"The NLL is not finite on both sides of {format_parameters(at)}.")
            if max(2 * abs(first), abs(second)) > min_significant_change:
                break
        return -first / step

    gradient = np.array([differentiate(direction) for direction in np.eye(len(values))])
    return {name: unwrap_scalar(value) for name, value in layout.unpack(gradient).items()}
