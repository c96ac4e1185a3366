"""Multistart Newton search for the posterior's modes, which initialise the proposal.

The objective is the negative log posterior, so that is what each `Iterate.nll` holds here.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ecolik.bayes.mcmc.proposal import Mode
from ecolik.bayes.mcmc.target import TargetDensity
from ecolik.core.errors import DOMAIN_ERRORS, WRONG_SIGN_ADVICE, FitError
from ecolik.core.formatting import format_parameters
from ecolik.core.validation import check_sign
from ecolik.model.transform import LOG_TYPICAL_SCALE
from ecolik.optimize.newton import run_newton
from ecolik.optimize.state import Iterate, UnconstrainedProblem
from ecolik.optimize.tolerances import (
    BACKTRACK_FACTOR,
    SEARCH_RADIUS,
    SLICE_POINT_COUNT,
    UNBOUNDED_NLL,
)

# The search stops after this many starts if they all reach one mode. Each further mode adds more
# starts than that, because a second mode makes a third far likelier.
STARTS_FOR_FIRST_MODE = 8
STARTS_PER_EXTRA_MODE = 24
MAX_START_PAIRS = 64  # antithetic pairs of prior draws
MAX_MODES = 8  # if there are more, some have probably been missed

BACKTRACK_POINT_COUNT = 10  # candidate starts from each prior draw
MAX_START_DELTA_NLL = 1e10  # this far above the best candidate, roundoff error hides the gradient
MIN_START_COORDINATE = -100  # unconstrained; a prior's quantiles can underflow to its bound

NEGLIGIBLE_LOG_MASS = 15  # a mode with 3 million times less mass than another is dropped
MIN_BARRIER_HEIGHT = 1  # in log density; optima with a lower barrier between them are one mode
MAX_SAME_MODE_DELTA_NLL = 15  # an optimum this much better than another is distinct from it
MAX_DISTANCE_BEYOND_PRIOR = 15  # on the log or logit scale: a factor of 3 million

# An axis grows by this factor until the log density decreases by this much. For a normal density,
# the final decrease is between 1/3 and 3/4, against 1/2 at one SD.
AXIS_GROWTH_FACTOR = 1.5
MIN_AXIS_DELTA_NLL = 1 / 3


def find_modes(
    target: TargetDensity, start: Mapping[str, Any], rng: np.random.Generator
) -> list[Mode]:
    """Return the modes with non-negligible mass. `start` holds values for any of the parameters."""
    problem = _make_problem(target, start)
    start_values = target.layout.unpack(target.transform.constrain(problem.start))
    target.evaluator.check_deterministic(start_values)
    optima: list[Iterate] = []  # includes those of negligible mass
    modes: list[Mode] = []
    for start_count, optimum in enumerate(_run_local_searches(target, problem, rng), start=1):
        if all(_is_distinct_mode(target, optimum, known) for known in optima):
            _check_mode(target, problem, optimum)
            optima.append(optimum)
            modes.append(_approximate_mode(target, optimum))
            min_log_mass = max(mode.log_mass for mode in modes) - NEGLIGIBLE_LOG_MASS
            modes = [mode for mode in modes if mode.log_mass > min_log_mass]
        if len(modes) > MAX_MODES:
            raise FitError(
                f"The posterior has over {MAX_MODES} separate modes, too many to be sure of "
                "finding them all. If they are one answer under other labels or signs, choose "
                "priors that allow just one. Otherwise use a grid."
            )
        if start_count >= STARTS_FOR_FIRST_MODE + STARTS_PER_EXTRA_MODE * (len(optima) - 1):
            break
    if not modes:
        raise ValueError(
            "The NLL is nan or inf at every starting point tried. "
            f"{target.evaluator.explain_nonfinite_nll(start_values)} "
            "If the data are valid, give a start that makes them possible. A parameter that must "
            "be a whole number needs a grid."
        )
    return modes


def _make_problem(target: TargetDensity, start: Mapping[str, Any]) -> UnconstrainedProblem:
    """Start at `start` or, by default, at the point in the prior range that is nearest to zero."""
    layout, transform = target.layout, target.transform
    default_point = np.clip(0, *target.prior_range).clip(MIN_START_COORDINATE, None)
    values = layout.pack(layout.unpack(transform.constrain(default_point)) | dict(start))
    is_interior = transform.is_interior(values)
    if not is_interior.all():
        index = is_interior.argmin()
        raise ValueError(
            f"The start for {layout.labels[index]}, {values[index]:g}, must be strictly inside its "
            f"prior's support, {transform.low[index]:g} to {transform.high[index]:g}."
        )
    prior_iqr = np.ptp(target.prior_quartiles, axis=0)
    typical_scale = np.where(transform.is_bounded, LOG_TYPICAL_SCALE, prior_iqr)
    return UnconstrainedProblem(target, lambda point: typical_scale, transform.unconstrain(values))


def _run_local_searches(
    target: TargetDensity, problem: UnconstrainedProblem, rng: np.random.Generator
) -> Iterator[Iterate]:
    """Yield the result of a Newton search from the start, and then from each prior draw.

    The draws are in antithetic pairs, so that they cover both signs of a parameter.
    """
    start = problem.evaluate_point(problem.start)
    if start.nll < np.inf:
        yield run_newton(problem, start)[0]
    radius = SEARCH_RADIUS * problem.get_typical_scale(problem.start)
    backtrack_fractions = BACKTRACK_FACTOR ** -np.arange(BACKTRACK_POINT_COUNT)
    for probabilities in rng.random((MAX_START_PAIRS, len(radius))):
        draws = target.compute_prior_quantiles([probabilities, 1 - probabilities])
        for draw in draws.clip(problem.start - radius, problem.start + radius):
            # A draw from a diffuse prior may have an unusable NLL, so backtrack towards the start.
            candidates = problem.start + np.outer(backtrack_fractions, draw - problem.start)
            with contextlib.suppress(*DOMAIN_ERRORS):
                nlls = target(candidates)
                if nlls.min() < np.inf:
                    first_usable = candidates[np.argmax(nlls < nlls.min() + MAX_START_DELTA_NLL)]
                    yield run_newton(problem, problem.evaluate_point(first_usable))[0]


def _check_mode(target: TargetDensity, problem: UnconstrainedProblem, optimum: Iterate) -> None:
    """Reject an NLL of the wrong sign, and a search that diverged far beyond the prior range."""
    transform = target.transform
    for index, label in enumerate(target.layout.labels):
        points = problem.make_wide_slice(optimum.point, index)
        with contextlib.suppress(*DOMAIN_ERRORS):
            check_sign(label, target.evaluate_nll(transform.constrain(points)), FitError)
    distances = abs(optimum.point - optimum.point.clip(*target.prior_range))
    is_beyond_prior = (distances[transform.is_bounded] > MAX_DISTANCE_BEYOND_PRIOR).any()
    if optimum.nll < UNBOUNDED_NLL or is_beyond_prior:
        values = target.layout.unpack(transform.constrain(optimum.point))
        raise FitError(
            "The posterior density keeps increasing, far beyond its prior, as far as "
            f"{format_parameters(values)}. If an SD has shrunk to zero, this is a funnel: average "
            "over the random effects inside the NLL, or write each as the SD times a standard "
            f"normal. Otherwise: {WRONG_SIGN_ADVICE}"
        )


def _is_distinct_mode(target: TargetDensity, optimum: Iterate, known: Iterate) -> bool:
    """Return True if a barrier separates the two optima, or if `optimum` is far better.

    The second case arises when the search for `known` stalled at an edge of the support.
    """
    # Uneven spacing avoids aliasing with a periodic density.
    fractions = np.sqrt(np.linspace(0, 1, SLICE_POINT_COUNT))
    segment_nlls = target(known.point + np.outer(fractions, optimum.point - known.point))
    has_barrier = segment_nlls.max() > max(optimum.nll, known.nll) + MIN_BARRIER_HEIGHT
    return has_barrier or optimum.nll < known.nll - MAX_SAME_MODE_DELTA_NLL


def _approximate_mode(target: TargetDensity, optimum: Iterate) -> Mode:
    """Estimate a mode's covariance and mass, by expanding each row of the difference basis.

    The Hessian is not used, because a mode at an edge of the support has none.
    """
    root = optimum.difference_basis.copy()
    is_short = np.full(len(root), True)
    while is_short.any():
        root[is_short] *= AXIS_GROWTH_FACTOR
        nlls = target(optimum.point + np.concatenate([root, -root]))
        forward_nlls, backward_nlls = nlls.reshape(2, -1)
        is_short = np.minimum(forward_nlls, backward_nlls) < optimum.nll + MIN_AXIS_DELTA_NLL
    return Mode(optimum.point, root, np.linalg.slogdet(root).logabsdet - optimum.nll)
