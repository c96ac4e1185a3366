"""Profile likelihood by predictor-corrector continuation.

`minimize_with_fixed` computes one conditional minimum. A `Profile` predicts each from those before
it, and `trace_profile` follows one to an interval's endpoint. This is the slow, general method.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ecolik.core.errors import FitError
from ecolik.core.numerics import ROUNDOFF_RTOL
from ecolik.core.typing import Array, BatchFunction
from ecolik.likelihood.objective import Objective
from ecolik.likelihood.optimum import Optimum, remove_fixed_directions
from ecolik.optimize.finite_differences import estimate_noise, is_nonsmooth
from ecolik.optimize.nelder_mead import run_nelder_mead
from ecolik.optimize.newton import minimize
from ecolik.optimize.state import Iterate, UnconstrainedProblem
from ecolik.optimize.tolerances import (
    BACKTRACK_FACTOR,
    DIFFERENCE_STEP,
    MAX_SCALED_STEP,
    MIN_SIGNAL_TO_NOISE,
    NLL_COARSE_TOL,
    NLL_EQUALITY_TOL,
)

ENDPOINT_NLL_TOL = 1e-5  # between the delta NLL at an endpoint and the cutoff
BOUNDARY_RTOL = 1e-5  # of the distance traced, in locating a domain boundary or a pole
# A profile has an asymptote if its slope would not reach the cutoff in this multiple of the
# distance traced. Tracing further would lose the conditional minimum to roundoff error.
EXTRAPOLATION_FACTOR = 30
MAX_INCREMENTS = 400  # enough to halve an increment to zero several times over
MIN_FEASIBILITY_STEP = DIFFERENCE_STEP**2  # typical scales: the first offset from an invalid guess


class ProfilePoint(NamedTuple):
    """A value of the profiled quantity, its NLL above the minimum, and the conditional minimum."""

    value: float
    delta_nll: float
    iterate: Iterate


EndpointPair = dict[int, ProfilePoint]  # by side: -1 for the lower endpoint and 1 for the upper
IntervalEndpoints = list[EndpointPair]  # one pair for each parameter, in unconstrained space


class LowerMinimumError(FitError):
    """A profile found an NLL below the fitted minimum. `fit` catches this, and restarts."""

    def __init__(self, objective: Objective, point: Array) -> None:
        super().__init__(
            "The NLL has a lower minimum than the one fitted, near "
            f"{objective.format_point(point)}. Fit again, starting from there."
        )
        self.point = point


class Profile:
    """The conditional minima of `quantity` from `start`, within the span of its difference basis.

    `path` holds the accepted points. Subclasses define the corrector, `_minimize_conditionally`.
    """

    def __init__(self, optimum: Optimum, quantity: BatchFunction, start: Iterate) -> None:
        self.optimum = optimum
        self.quantity = quantity
        self.problem = optimum.objective.problem
        self.path = [self._make_profile_point(start)]

        # The first predictor follows the standard-error axis that changes the quantity most.
        axes = self.problem.scale_basis(start, 1 / optimum.minimum.step_size)
        axes = np.concatenate([axes, -axes])
        changes = quantity(start.point + axes) - self.path[0].value
        steepest = np.where(np.isfinite(changes), abs(changes), 0).argmax()
        self.initial_increment = abs(changes[steepest])
        self._tangent = axes[steepest] / changes[steepest]  # d(point) / d(quantity)

    def evaluate_at(self, value: float) -> ProfilePoint:
        """Return the profile at `value`, starting from the last point or its linear prediction."""
        last = self.path[-1]
        increment = value - last.value
        guesses = np.array([last.iterate.point, last.iterate.point + increment * self._tangent])
        iterate = self._minimize_conditionally(value, increment, guesses, last.iterate)
        return self._make_profile_point(iterate)

    def evaluate_at_distant(self, value: float) -> ProfilePoint:
        """Return the profile at a `value` that may be far from the last point."""
        return self.evaluate_at(value)

    def append_point(self, point: ProfilePoint) -> None:
        last = self.path[-1]
        self._tangent = (point.iterate.point - last.iterate.point) / (point.value - last.value)
        # Extrapolating a flat parameter gains nothing, and leads it into roundoff error.
        self._tangent[self.problem.find_flat_parameters(point.iterate)] = 0
        self.path.append(point)

    def is_in_asymptotic_range(self) -> bool:
        """Return True once the path is a typical scale past the fit's start, or has become noisy.

        A profile is also flat as it leaves a bound, which must not be taken for an asymptote.
        """
        first, last = self.path[0].iterate, self.path[-1].iterate
        low, high = np.sort([first.point, self.problem.start], axis=0)
        distances = abs(last.point - last.point.clip(low, high))
        if self._select_distance(distances / self.problem.get_typical_scale(first.point)) > 1:
            return True
        is_noisy = last.ftol > max(NLL_COARSE_TOL, MIN_SIGNAL_TO_NOISE * first.ftol)
        # A nearby discontinuity resembles noise, but will have shortened the increments.
        increment = abs(self.path[-1].value - self.path[-2].value)
        return is_noisy and increment > self.initial_increment / BACKTRACK_FACTOR

    def compute_limit(self, side: int) -> float:
        """Return the quantity's limit along an asymptote."""
        return side * math.inf

    def _select_distance(self, parameter_distances: Array) -> float:
        return parameter_distances.max()

    def _minimize_conditionally(
        self, value: float, increment: float, guesses: Array, previous: Iterate
    ) -> Iterate:
        raise NotImplementedError

    def _make_profile_point(self, iterate: Iterate) -> ProfilePoint:
        with_full_basis = iterate._replace(difference_basis=self.optimum.minimum.difference_basis)
        iterate = iterate._replace(noise=estimate_noise(self.problem, with_full_basis).noise)
        value = float(self.quantity(iterate.point[None])[0])
        return ProfilePoint(value, compute_delta_nll(self.optimum, iterate), iterate)


class ParameterProfile(Profile):
    """The profile of one unconstrained parameter."""

    def __init__(self, optimum: Optimum, index: int, start: Iterate) -> None:
        start = start._replace(difference_basis=optimum.minimum.difference_basis)
        super().__init__(optimum, make_coordinate_function(index), start)
        self._index = index

    def _select_distance(self, parameter_distances: Array) -> float:
        return parameter_distances[self._index]

    def _minimize_conditionally(
        self, value: float, increment: float, guesses: Array, previous: Iterate
    ) -> Iterate:
        return minimize_with_fixed(self.optimum, {self._index: value}, guesses, previous)


def make_coordinate_function(index: int) -> BatchFunction:
    return lambda points: points[:, index]


def minimize_with_fixed(
    optimum: Optimum, fixed: Mapping[int, float], guesses: Array, previous: Iterate
) -> Iterate:
    """Minimise with some coordinates fixed, from (m, n) `guesses` and the basis of `previous`."""
    guesses[:, list(fixed)] = list(fixed.values())
    if len(previous.difference_basis) == len(previous.point):  # not yet restricted
        free_basis = remove_fixed_directions(previous.difference_basis, fixed)
        previous = previous._replace(difference_basis=free_basis)
    if not len(previous.difference_basis):  # nothing is free, so the guesses coincide
        guesses = guesses[:1]
    return minimize_from_guesses(optimum, optimum.objective.problem, guesses, previous)


def minimize_from_guesses(
    optimum: Optimum, problem: UnconstrainedProblem, guesses: Array, previous: Iterate
) -> Iterate:
    """Minimise from the best guess or, if none has a finite NLL, from a neighbour that has."""
    first_guess = guesses[0]
    nlls = problem.nll(guesses)
    radius = MIN_FEASIBILITY_STEP * BACKTRACK_FACTOR
    while nlls.min() == math.inf and len(previous.difference_basis) and radius < 1:
        steps = radius * problem.orthonormalize_basis(previous)
        guesses = first_guess + np.concatenate([steps, -steps])
        nlls = problem.nll(guesses)
        radius *= BACKTRACK_FACTOR

    start = previous._replace(point=guesses[nlls.argmin()], nll=nlls.min())
    result, has_converged = minimize(problem, start)
    if result.nll < optimum.minimum.nll - NLL_EQUALITY_TOL:
        return result  # this invalidates the fit, and may be a singularity with no minimum
    if has_converged and not is_nonsmooth(problem, result):
        return result
    return run_nelder_mead(problem, result)


def compute_delta_nll(optimum: Optimum, iterate: Iterate) -> float:
    """Return the NLL above the minimum. Raise `LowerMinimumError` if it is significantly below."""
    delta_nll = float(iterate.nll - optimum.minimum.nll)
    if delta_nll < -NLL_EQUALITY_TOL - MIN_SIGNAL_TO_NOISE * iterate.ftol:
        raise LowerMinimumError(optimum.objective, iterate.point)
    return delta_nll


def trace_profile(profile: Profile, side: int, cutoff: float) -> ProfilePoint:
    """Follow a profile towards `side` (-1 or 1) to the cutoff, a domain boundary or an asymptote.

    An increment that overshoots is discarded and shortened, which also retries a conditional
    minimisation that converged to the wrong branch.
    """
    objective = profile.optimum.objective
    increment = side * profile.initial_increment
    trial = profile.path[0]
    for _ in range(MAX_INCREMENTS):
        accepted = profile.path[-1]  # the furthest point below the cutoff
        previous_trial = trial
        had_overshot = previous_trial is not accepted
        if _is_increment_negligible(profile, increment, had_overshot):
            objective.check_nan_from_saturation(accepted.iterate.point)
            return accepted

        trial = profile.evaluate_at(accepted.value + increment)
        if abs(trial.delta_nll - cutoff) < ENDPOINT_NLL_TOL:
            objective.check_nan_from_saturation(trial.iterate.point)
            return trial

        if trial.delta_nll > cutoff:  # interpolate to the cutoff or, failing that, backtrack
            ratio = (_predict_crossing(previous_trial, trial, cutoff) - accepted.value) / increment
            increment *= ratio if 1 / BACKTRACK_FACTOR < ratio < 1 else 1 / BACKTRACK_FACTOR
            continue

        profile.append_point(trial)
        if (
            not had_overshot
            and _has_asymptote(profile, cutoff)
            and profile.is_in_asymptotic_range()
        ):
            return trial._replace(value=profile.compute_limit(side))
        ratio = (_predict_crossing(accepted, trial, cutoff) - trial.value) / increment
        max_ratio = 1 if had_overshot or _is_last_step_maximal(profile) else 2
        increment *= ratio if 0 < ratio < max_ratio else max_ratio
    raise FitError(
        f"A profile neither reaches the cutoff nor levels off in {MAX_INCREMENTS} steps, as far as "
        f"{objective.format_point(accepted.iterate.point)}. Try giving bounds."
    )


def _is_increment_negligible(profile: Profile, increment: float, had_overshot: bool) -> bool:
    """Detect a domain boundary, where even a tiny increment overshoots, or a constant quantity."""
    if not had_overshot:
        return not abs(increment) > 0
    first, last = profile.path[0].value, profile.path[-1].value
    distance = abs(last - first) + profile.initial_increment
    return not abs(increment) > BOUNDARY_RTOL * distance + ROUNDOFF_RTOL * abs(last)


def _predict_crossing(first: ProfilePoint, second: ProfilePoint, cutoff: float) -> float:
    """Take a secant step on the square root of delta NLL, which is linear for a quadratic."""
    first_root, second_root, target = np.sqrt(
        np.maximum([first.delta_nll, second.delta_nll, cutoff], 0)
    )
    distance = second.value - first.value
    return first.value + distance * (target - first_root) / (second_root - first_root)


def _is_last_step_maximal(profile: Profile) -> bool:
    """Return True if a longer step could cross a barrier without sampling it."""
    before, after = (point.iterate.point for point in profile.path[-2:])
    return any(abs(after - before) > MAX_SCALED_STEP * profile.problem.get_typical_scale(before))


def _has_asymptote(profile: Profile, cutoff: float) -> bool:
    """Return True if the slope is decaying, and too small to reach the cutoff by extrapolation.

    One flat increment could straddle a local maximum, so this takes two of the same sign.
    """
    recent = profile.path[-3:]
    if len(recent) < 3:
        return False
    increments, changes = np.diff([(point.value, point.delta_nll) for point in recent], axis=0).T
    earlier_slope, later_slope = changes / abs(increments)
    last = recent[-1]
    slope_error = MIN_SIGNAL_TO_NOISE * last.iterate.ftol / abs(increments).min()
    distance = abs(last.value - profile.path[0].value)
    max_slope = (cutoff - last.delta_nll) / (EXTRAPOLATION_FACTOR * distance)
    is_decaying = (
        min(earlier_slope, 0) - slope_error < later_slope < max(earlier_slope, 0) + slope_error
    )
    return is_decaying and abs(earlier_slope) < max_slope + slope_error
