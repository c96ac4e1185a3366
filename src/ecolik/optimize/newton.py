"""Trust-region Newton minimisation (Nocedal and Wright 2006, chapters 3 and 4)."""

import math
from collections.abc import Iterable

from ecolik.optimize.finite_differences import estimate_noise
from ecolik.optimize.quadratic_model import QuadraticModel, build_quadratic_model
from ecolik.optimize.state import Iterate, UnconstrainedProblem
from ecolik.optimize.tolerances import (
    BACKTRACK_FACTOR,
    INNER_TOL_FACTOR,
    MAX_DIFFERENCE_STEP,
    MIN_SIGNAL_TO_NOISE,
    NLL_CONVERGENCE_TOL,
    NLL_EQUALITY_TOL,
    UNBOUNDED_NLL,
)

MAX_ITERATIONS = 2000  # a long, narrow, curved basin can take several hundred
WATCHDOG_START_ITERATION = 10  # a nearly quadratic NLL converges sooner
MAX_WATCHDOG_STEPS = 3  # more save no evaluations
STAGNATION_WINDOW = 20  # iterations over which the NLL must decrease significantly
SUFFICIENT_DECREASE = 0.1  # Armijo's constant: the least fraction of the predicted reduction
REDUCTION_RATIO_TOL = (
    0.1  # an actual reduction further than this from the predicted is mispredicted
)


def minimize(problem: UnconstrainedProblem, start: Iterate) -> tuple[Iterate, bool]:
    """Run Newton's method, and restart it after any escape from a plateau.

    The search stays in the span of ``start.difference_basis``. Return the final iterate, and
    whether it converged.
    """
    if not len(start.difference_basis) or start.nll == math.inf:
        return start, True
    current, has_converged = run_newton(problem, start)
    while lower := escape_plateau(problem, current, problem.find_flat_parameters(current)):
        current, has_converged = run_newton(problem, lower)
    return current, has_converged


def run_newton(
    problem: UnconstrainedProblem, current: Iterate, ftol: float = 0
) -> tuple[Iterate, bool]:
    """Iterate until the predicted reduction is below the larger of `ftol` and the iterate's.

    Return the final iterate, and whether it converged.
    """
    nll_history: list[float] = []
    for iteration in range(MAX_ITERATIONS):
        nll_history.append(current.nll)
        if has_stagnated(nll_history, STAGNATION_WINDOW):
            return current, True

        if current.nll < UNBOUNDED_NLL or not (model := build_quadratic_model(problem, current)):
            break
        current = current._replace(difference_basis=model.difference_basis)
        _, predicted_reduction = model.compute_step(trust_radius=1)

        if predicted_reduction <= max(current.ftol, ftol):
            if not model.is_accurate:
                continue  # measure again with the updated basis
            trial = problem.evaluate_step(current, model.compute_step(MAX_DIFFERENCE_STEP)[0])
            return (trial if trial.nll < current.nll else current), True

        trial = _search_line(problem, current, model, iteration >= WATCHDOG_START_ITERATION)
        trial = _update_noise_estimate(problem, trial, current.nll - trial.nll, predicted_reduction)
        is_noisier = trial.roundoff_error >= MIN_SIGNAL_TO_NOISE * current.roundoff_error
        if trial.nll == current.nll and not is_noisier:
            break  # no descent was found, and noise does not explain it
        current = trial
    return current, False


def has_stagnated(nll_history: list[float], window: int) -> bool:
    """Detect negligible progress over `window` iterations, as along a basin with no end."""
    if len(nll_history) <= window:
        return False
    return nll_history[-1 - window] - nll_history[-1] < NLL_EQUALITY_TOL


def escape_plateau(
    problem: UnconstrainedProblem, iterate: Iterate, indices: Iterable[int]
) -> Iterate | None:
    """Search along each of these coordinates, towards the start, for a lower NLL.

    A log or logit transform makes the gradient vanish near a bound, even where the NLL decreases
    away from that bound.
    """
    for index in indices:
        points = problem.make_slice_to_start(iterate.point, index)
        nlls = problem.nll(points)
        if nlls.min() < iterate.nll - iterate.ftol:
            return iterate._replace(point=points[nlls.argmin()], nll=nlls.min())
    return None


def _search_line(
    problem: UnconstrainedProblem, current: Iterate, model: QuadraticModel, use_watchdog: bool
) -> Iterate:
    """Shrink the trust radius until the Armijo condition holds. Return `current` on failure."""
    trust_radius = 1.0
    step, predicted_reduction = model.compute_step(trust_radius)
    while predicted_reduction > INNER_TOL_FACTOR * current.ftol:
        trial = problem.evaluate_step(current, step)
        target_nll = current.nll - SUFFICIENT_DECREASE * predicted_reduction
        if trial.nll < target_nll:
            if trust_radius == 1:
                return _expand_trust_radius(problem, current, trial, model)
            return trial
        if use_watchdog:
            trial = _apply_watchdog_steps(problem, trial, target_nll)
            if trial.nll < target_nll:
                return trial
        step_length = abs(step / problem.get_typical_scale(current.point)).max()
        trust_radius = min(trust_radius, step_length) / BACKTRACK_FACTOR
        step, predicted_reduction = model.compute_step(trust_radius)
    return current


def _apply_watchdog_steps(
    problem: UnconstrainedProblem, iterate: Iterate, target_nll: float
) -> Iterate:
    """Take further Newton steps before rejecting a trial (Nocedal and Wright 2006, section 15.6).

    In a curved basin a straight step can increase the NLL and still make progress.
    """
    for _ in range(MAX_WATCHDOG_STEPS):
        if not target_nll <= iterate.nll < math.inf:
            break
        if not (model := build_quadratic_model(problem, iterate)):
            break
        step, _ = model.compute_step(trust_radius=1)
        trial = problem.evaluate_step(
            iterate._replace(difference_basis=model.difference_basis), step
        )
        if not trial.nll < iterate.nll:
            break
        iterate = trial
    return iterate


def _expand_trust_radius(
    problem: UnconstrainedProblem, current: Iterate, trial: Iterate, model: QuadraticModel
) -> Iterate:
    """Enlarge the trust radius while it limits the step and the model predicts well."""
    trust_radius = 1.0
    _, predicted_reduction = model.compute_step(trust_radius)
    while abs((current.nll - trial.nll) / predicted_reduction - 1) < REDUCTION_RATIO_TOL:
        trust_radius *= BACKTRACK_FACTOR
        step, next_reduction = model.compute_step(trust_radius)
        if next_reduction < (1 + REDUCTION_RATIO_TOL) * predicted_reduction:
            return trial
        next_trial = problem.evaluate_step(current, step)
        if not next_trial.nll < trial.nll:
            return trial
        trial, predicted_reduction = next_trial, next_reduction
    return _rescale_step(problem, current, trial, predicted_reduction)


def _rescale_step(
    problem: UnconstrainedProblem, current: Iterate, trial: Iterate, predicted_reduction: float
) -> Iterate:
    """Correct the length of a step whose reduction was mispredicted, by quadratic interpolation."""
    ratio_error = (current.nll - trial.nll) / predicted_reduction - 1
    if ratio_error > 0:
        extrapolated = _extrapolate_step(problem, current, trial)
        if extrapolated is not trial:
            return extrapolated
    if predicted_reduction < NLL_EQUALITY_TOL:
        return trial
    factor = 1 / max(1 - ratio_error, 1 / 2)  # at most doubles the step
    rescaled = problem.evaluate_step(current, factor * (trial.point - current.point))
    return rescaled if rescaled.nll < trial.nll else trial


def _extrapolate_step(problem: UnconstrainedProblem, current: Iterate, trial: Iterate) -> Iterate:
    """Repeat a step while its reductions decay geometrically.

    Towards a bound the NLL decays exponentially, so every Newton step would be the same.
    """
    step = trial.point - current.point
    reduction = current.nll - trial.nll
    while reduction > current.ftol:
        next_trial = problem.evaluate_step(trial, step)
        next_reduction = trial.nll - next_trial.nll
        if not SUFFICIENT_DECREASE * reduction < next_reduction < reduction / 2:
            break
        trial, reduction = next_trial, next_reduction
    return trial


def _update_noise_estimate(
    problem: UnconstrainedProblem, iterate: Iterate, reduction: float, predicted_reduction: float
) -> Iterate:
    """Estimate the noise after a small, mispredicted reduction, or if it is already significant."""
    is_mispredicted = (
        reduction < NLL_EQUALITY_TOL
        and abs(reduction - predicted_reduction) > REDUCTION_RATIO_TOL * predicted_reduction
    )
    if is_mispredicted or iterate.noise > NLL_CONVERGENCE_TOL:
        return estimate_noise(problem, iterate)
    return iterate
