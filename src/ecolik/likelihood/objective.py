"""The objective of a fit: the user's NLL as a function of unconstrained points."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ecolik.core.errors import WRONG_SIGN_ADVICE, FitError
from ecolik.core.formatting import format_parameters
from ecolik.core.numerics import EPSILON, RELATIVE_PERTURBATION, ROUNDOFF_RTOL, unwrap_scalar
from ecolik.core.progress import Progress
from ecolik.core.typing import Array, Function
from ecolik.core.validation import check_mapping, check_names
from ecolik.model.bounds import parse_bounds, parse_start
from ecolik.model.evaluator import NLLEvaluator
from ecolik.model.parameters import ParameterLayout, make_labels
from ecolik.model.transform import LOG_TYPICAL_SCALE
from ecolik.optimize.state import Iterate, UnconstrainedProblem
from ecolik.optimize.tolerances import (
    FLAT_STEP_THRESHOLD,
    MIN_SIGNAL_TO_NOISE,
    NLL_EQUALITY_TOL,
    UNBOUNDED_NLL,
)

MAX_EVALUATIONS_PER_PARAMETER = 40_000  # the hardest solvable problems need about half of this
MAX_GLOBAL_SEARCH_EVALUATIONS = 20_000  # in total, so a large model gets fewer restarts
MAGNITUDE_TO_SCALE = 3  # an unbounded parameter's typical scale is at least its size over this


class Objective:
    """Maps (m, n) unconstrained points to m NLLs, with inf for any that is not finite."""

    def __init__(
        self,
        nll: Function,
        start: Mapping[str, Any],
        bounds: Mapping[str, Any],
        fixed: Mapping[str, Any],
    ) -> None:
        for value, argument_name in [(start, "start"), (bounds, "bounds"), (fixed, "fixed")]:
            check_mapping(value, argument_name)
        element_labels = [
            label for name in start for label in make_labels(name, start[name]) if label != name
        ]
        self.fixed_elements = {label: fixed[label] for label in fixed if label in element_labels}
        self.fixed_parameters = {
            name: _convert_fixed_value(fixed[name]) for name in fixed if name not in element_labels
        }
        unknown_labels = [name for name in self.fixed_parameters if "[" in name]
        check_names(unknown_labels, element_labels, "the labels in start")
        self.names = {**start, **self.fixed_parameters}
        self.evaluator = NLLEvaluator(nll, self.names, "start")
        check_names(bounds, [*self.names, *element_labels], "the parameters in start")

        free_start = {name: start[name] for name in start if name not in fixed}
        free_bounds = {name: bounds[name] for name in bounds if name not in fixed}
        self.layout = ParameterLayout(free_start, self.fixed_elements)
        self.labels = self.layout.labels
        self.transform = parse_bounds(free_bounds, self.layout)
        self.start_values = parse_start(self.layout, start, self.transform)
        self.start = self.transform.unconstrain(self.start_values)

        self.progress = Progress()
        self.evaluation_count = 0
        self.has_returned_negative_infinity = False
        self.reset_evaluation_budget()
        self.start_nll = self._evaluate_start(start)
        self._min_typical_scales = [
            1 if is_bounded else self._estimate_typical_scale(index)
            for index, is_bounded in enumerate(self.transform.is_bounded)
        ]
        self.problem = UnconstrainedProblem(self, self.get_typical_scale, self.start)

    def find_initial_iterate(self) -> Iterate:
        return Iterate(self.start, self.start_nll, self.problem.make_initial_basis(self.start))

    def __call__(self, points: Array) -> Array:
        return self.evaluate_values(self.transform.constrain(points))

    def evaluate_values(self, value_rows: Array) -> Array:
        """Return the NLL for (m, n) constrained values. It is inf, without a call, on a bound."""
        self.count_evaluations(len(value_rows))
        nlls = []
        is_interior = self.transform.is_interior(value_rows).all(axis=1).tolist()
        for values, is_valid in zip(value_rows, is_interior, strict=True):
            nll = self.evaluator(self.unpack(values)) if is_valid else math.inf
            if nll == -math.inf:  # usually an overflow, but the diagnostics need to know
                self.has_returned_negative_infinity = True
                nll = math.inf
            nlls.append(nll)
        return np.array(nlls)

    def count_evaluations(self, count: int) -> None:
        """Report progress, and raise an error once the evaluation budget is spent."""
        self.evaluation_count += count
        self.progress.update("Fitting: {:,} evaluations of the NLL", self.evaluation_count)
        if self.evaluation_count > self._max_evaluation_count:
            raise FitError(
                f"The search has not converged after {self.evaluation_count:,} evaluations of the "
                "NLL. Try a start nearer the data, or a model with fewer parameters."
            )

    def evaluate_perturbations(self, values: Array, relative_size: float) -> Array:
        """Return (n, 2) NLLs, with each parameter in turn decreased and increased."""
        magnitudes = np.maximum(abs(values), abs(self.start_values))
        steps = np.diag(relative_size * np.where(magnitudes, magnitudes, 1))
        return np.column_stack([self.evaluate_values(values + side * steps) for side in (-1, 1)])

    def reset_evaluation_budget(self) -> None:
        """Call before each independent search, so that a long band or surface is not cut short."""
        budget = MAX_EVALUATIONS_PER_PARAMETER * (len(self.labels) + 1)
        self._max_evaluation_count = self.evaluation_count + budget

    def is_singularity(self, iterate: Iterate) -> bool:
        """Detect a point at which the likelihood is unbounded.

        There, a change in a parameter's last digits increases the NLL on both sides, by far more
        than the quadratic through a larger change predicts.
        """
        values = self.transform.constrain(iterate.point)
        large_changes = self.evaluate_perturbations(values, RELATIVE_PERTURBATION) - iterate.nll
        small_changes = self.evaluate_perturbations(values, ROUNDOFF_RTOL) - iterate.nll
        predicted_changes = large_changes * (ROUNDOFF_RTOL / RELATIVE_PERTURBATION) ** 2
        is_significant = small_changes > max(NLL_EQUALITY_TOL, RELATIVE_PERTURBATION * iterate.nll)
        is_steep = is_significant & (small_changes >= MIN_SIGNAL_TO_NOISE * predicted_changes)
        is_singular = is_steep.all(axis=1) & np.isfinite(small_changes).any(axis=1)
        return bool(iterate.nll < UNBOUNDED_NLL or is_singular.any())

    def check_nan_from_saturation(self, point: Array) -> None:
        """Reject a point beside a domain boundary that only floating-point rounding has created."""
        steps = np.diag(FLAT_STEP_THRESHOLD * self.get_typical_scale(point))
        for values in self.transform.constrain(point + np.concatenate([steps, -steps])):
            if not self.transform.is_interior(values).all():
                continue
            if self.evaluator.is_nan_from_saturation(self.unpack(values)):
                raise FitError(
                    f"The NLL turns to nan just beyond {self.format_point(point)}, which the data "
                    "allow. A number has rounded to 0, 1 or inf, as in 0 * log(0). Write the NLL "
                    "with scipy.stats and scipy.special.expit, or with scipy.special.xlogy. In a "
                    "logistic regression, this is also a sign of separation."
                )

    def unpack(self, values: Array) -> dict[str, Any]:
        """Return the NLL's arguments, fixed ones included, for (n,) constrained values."""
        return self.layout.unpack(values) | self.fixed_parameters

    def format_point(self, point: Array) -> str:
        return format_parameters(self.layout.unpack(self.transform.constrain(point)))

    def get_typical_scale(self, point: Array) -> Array:
        """Return, for each unconstrained parameter, the size of a large change at `point`."""
        unbounded_scales = np.maximum(abs(point) / MAGNITUDE_TO_SCALE, self._min_typical_scales)
        return np.where(self.transform.is_bounded, LOG_TYPICAL_SCALE, unbounded_scales)

    def _evaluate_start(self, start: Mapping[str, Any]) -> float:
        values = self.unpack(self.start_values)
        nll = self.evaluator(values)
        if not math.isfinite(nll):
            hint = f" {WRONG_SIGN_ADVICE}" if nll < 0 else ""
            raise ValueError(
                f"The NLL is nan or inf at the start ({format_parameters(start)}). "
                f"{self.evaluator.explain_nonfinite_nll(values)} If the data are valid, start "
                f"from values that make every observation possible.{hint}"
            )
        return nll

    def _estimate_typical_scale(self, index: int) -> float:
        """Multiply an unbounded parameter's start by 10 until a step that long changes the NLL."""
        magnitude = max(abs(self.start[index]), EPSILON) if self.start[index] else 1.0
        direction = np.eye(len(self.start))[[index]]
        for scale in magnitude * 10.0 ** np.arange(-np.log10(magnitude * EPSILON)):
            for side in (1, -1):
                nll = self(self.start + side * scale * direction / 2)[0]
                if abs(nll - self.start_nll) > NLL_EQUALITY_TOL:
                    return scale
        return max(magnitude, 1)


def _convert_fixed_value(value: Any) -> Any:
    """Convert a sequence to an array, as if it were free. Leave tables and functions unchanged."""
    is_table = hasattr(value, "columns") or isinstance(value, Mapping)
    return value if is_table or not np.iterable(value) else unwrap_scalar(np.array(value))
