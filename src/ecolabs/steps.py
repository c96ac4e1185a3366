"""Graders for a lab's steps, which compare an answer with the expected one and with known mistakes.

Each `mistakes` mapping is keyed by the hint to show.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import optimize

import ecolik
from ecolik.core.typing import Array, Function

ENDPOINT_RTOL = 0.01  # of the interval's width: allows for a grid search or for rounding
DELTA_NLL_TOL = 0.01  # negligible, since the NLLs at the test points are tens of units apart
MAX_JOINT_PROBABILITY = 0.01  # a function below this at every test point has omitted the logarithm
ROUNDED_DECIMAL_COUNTS = (0, 1, 2)  # the roundings of a correct answer that get their own hint

NOT_STARTED_HINT = "Replace each ... with your own code."
WRONG_SIGN_HINT = "That is the log-likelihood. Put a minus sign in front, so that lower is better."
DEVIANCE_CUTOFF_HINT = (
    "Too wide. 3.84 is the cutoff for a deviance. For a rise in the NLL, halve it."
)
SLICE_HINT = (
    "That is a slice, with the other parameter held at its estimate. Refit it at each value."
)
POSITIONAL_SCALE_HINT = (
    "Write scale= by name. Without the name, SciPy takes that number as a shift."
)
WALD_HINT = "That is the Wald interval. This step asks for the one that follows the valley's walls."


class Step(Protocol):
    def get_hint(self, answer: Any) -> str:
        """Return a hint for the student, or "" if `answer` is correct."""

    def format_expected(self) -> str:
        """Return the correct answer as text, for the instructor's CSV file."""


class Study(NamedTuple):
    """One student's lab. `interval` is its 95% interval for `true_values[target_name]`."""

    data: dict[str, Any]
    true_values: dict[str, float]
    target_name: str
    interval: ecolik.Interval
    steps: list[Step]

    @property
    def covers_true_value(self) -> bool:
        return bool(self.interval.low <= self.true_values[self.target_name] <= self.interval.high)


@dataclass
class NumericStep:
    """Grades a scalar or an array, elementwise, to the absolute tolerance `atol`.

    `mistakes` maps a hint to the answer that triggers it. The key "" marks an alternative correct
    answer. With some data, a mistake comes within `atol` of the expected value, so the nearest
    match is used. An answer that matches nothing gets `default_hint`.
    """

    expected: Any
    atol: float
    mistakes: Mapping[str, Any]
    default_hint: str

    def get_hint(self, answer: Any) -> str:
        try:
            actual = np.ravel(np.asarray(answer, dtype=float))
        except (TypeError, ValueError):
            actual = np.empty(0)
        expected_size = np.size(self.expected)
        if len(actual) != expected_size:
            size_text = "one number" if expected_size == 1 else f"{expected_size} numbers"
            return f"Give just {size_text} here. If you have a whole result, take them out of it."
        candidates = [("", self.expected), *self.mistakes.items()]
        distances = [_compute_distance(actual, value) for _, value in candidates]
        if min(distances) <= self.atol:
            hint, _ = candidates[np.argmin(distances)]
            return hint
        for decimal_count in ROUNDED_DECIMAL_COUNTS:
            if np.array_equal(actual, np.round(np.ravel(self.expected), decimal_count)):
                return "That looks right, but rounded. Give the unrounded result."
        return self.default_hint

    def format_expected(self) -> str:
        values = np.ravel(self.expected)
        if len(values) > 2:
            return f"{len(values)} values, of which the largest is {values.max():.4g}"
        return " to ".join(f"{value:.4g}" for value in values)


def _compute_distance(actual: Array, value: Any) -> float:
    """Return the largest absolute difference. Equal infinities differ by 0, and a NaN by inf."""
    with np.errstate(invalid="ignore"):
        differences = np.where(actual == value, 0, abs(actual - value))
    return float(np.where(np.isnan(differences), np.inf, differences).max())


def make_interval_step(
    expected: Any, mistakes: Mapping[str, Any], default_hint: str
) -> NumericStep:
    """Return a step for the endpoints (low, high), which also detects the reverse order."""
    mistakes = {"The ends are right, but give the lower one first.": expected[::-1], **mistakes}
    return NumericStep(expected, ENDPOINT_RTOL * np.ptp(expected), mistakes, default_hint)


def find_endpoints(
    nll: Function, estimate: float, bounds: Sequence[float], cutoff: float
) -> list[float]:
    """Solve nll(x) = nll(estimate) + cutoff between `estimate` and each of `bounds`."""
    threshold = nll(estimate) + cutoff
    return [optimize.brentq(lambda x: nll(x) - threshold, estimate, bound) for bound in bounds]


@dataclass
class NLLStep:
    """Grades an NLL function by its values at the test `points`, up to an additive constant.

    `mistakes` maps a hint to the incorrect NLL that triggers it.
    """

    expected: Function
    points: Sequence[Mapping[str, float]]
    mistakes: Mapping[str, Function]
    default_hint: str

    def get_hint(self, answer: Any) -> str:
        if not callable(answer):
            return "Give the function itself, with no brackets after its name."
        expected_names = list(self.points[0])
        actual_names = inspect.signature(answer).parameters.keys()
        if "effect" in actual_names and "sd" in expected_names:
            if isinstance(answer, ecolik.Model):
                return "Your Model has no groups. Give it groups=, with a label for each row."
            return "Give the whole ecolik.Model, made with groups=, and not just its function."
        if not actual_names >= set(expected_names):
            return f"Keep these names for the function's arguments: {', '.join(expected_names)}."
        try:
            with np.errstate(all="ignore"):
                first_result = answer(**self.points[0])
                if first_result is ...:
                    return NOT_STARTED_HINT
                if first_result is None:
                    return "Your function gives nothing back. Is its `return` missing?"
                actual_nlls = self._evaluate_at_points(answer)
        except Exception as error:
            return f"Called with {dict(self.points[0])}, your function stopped: {error}"
        if actual_nlls.size != len(self.points):
            return "It returns a number for each observation. Add them up, with .sum()."
        if np.isnan(actual_nlls).any():
            point = self.points[int(np.isnan(actual_nlls).argmax())]
            return (
                f"Called with {dict(point)}, your function returns nan. Look for an impossible "
                "value, such as a negative mean, a probability above 1 or the log of a negative."
            )
        if np.all(abs(actual_nlls) < MAX_JOINT_PROBABILITY):
            return "Those are probabilities. Take their logs, with logpmf or logpdf."
        return self._make_delta_nll_step().get_hint(_compute_delta_nlls(actual_nlls.ravel()))

    def format_expected(self) -> str:
        point_text = ", ".join(f"{name} = {value:g}" for name, value in self.points[0].items())
        return f"{self.expected(**self.points[0]):.2f} at {point_text}"

    def _make_delta_nll_step(self) -> NumericStep:
        """Return a step that grades the (points,) delta NLLs, and also detects the wrong sign."""
        incorrect_nlls = {WRONG_SIGN_HINT: lambda **point: -self.expected(**point), **self.mistakes}
        mistakes = {
            hint: _compute_delta_nlls(self._evaluate_at_points(nll))
            for hint, nll in incorrect_nlls.items()
        }
        expected = _compute_delta_nlls(self._evaluate_at_points(self.expected))
        return NumericStep(expected, DELTA_NLL_TOL, mistakes, self.default_hint)

    def _evaluate_at_points(self, nll: Function) -> Array:
        return np.array([nll(**point) for point in self.points], dtype=float)


def _compute_delta_nlls(nlls: Array) -> Array:
    """Subtract the smallest finite NLL, and replace each non-finite one with +inf."""
    is_finite = np.isfinite(nlls)
    return np.where(is_finite, nlls - min(nlls[is_finite], default=0), np.inf)
