"""Reference minima and profile likelihoods by SciPy's Nelder-Mead, for checking `ecolik.fit`."""

import numpy as np
from scipy import optimize, stats

CUTOFF = stats.chi2.ppf(0.95, 1) / 2

# Tolerances in NLL units. The package's stated endpoint accuracy, 1e-4 of the interval's width,
# corresponds to 8e-4 at the cutoff.
MINIMUM_NLL_TOL = 1e-5
ENDPOINT_NLL_TOL = 5e-4

INFEASIBLE_NLL = 1e300  # finite, because Nelder-Mead subtracts function values
INFINITY_SUBSTITUTE = 1e5  # the negative binomial's logpmf loses precision at a larger k
ZERO_SUBSTITUTE = 1e-3  # the search is over multiples of a start value, which must be nonzero
NELDER_MEAD_OPTIONS = {"xatol": 1e-5, "fatol": 1e-8, "maxfev": 1500}
NELDER_MEAD_RUN_COUNT = 2  # a simplex can degenerate, so restart once from the result

# An endpoint that equals a bound is checked at an interior point instead.
INFINITE_BOUND_FACTOR = 100  # the distance from the estimate, in units of max(|estimate|, 1)
FINITE_BOUND_FRACTION = 1e-4  # the distance from the bound, in units of min(|estimate - bound|, 1)


@np.errstate(all="ignore")
def minimize_reference(problem, starts, **fixed):
    """Return the minimum NLL that Nelder-Mead finds from any of `starts`.

    Each start maps parameter names to values. The parameters in `fixed` are not optimized.
    """
    free_names = [name for name in problem.start if name not in fixed]
    if not free_names:
        return problem.nll(**fixed)
    lower, upper = np.array([_get_bounds(problem, name) for name in free_names]).T

    def scaled_nll(ratios, scales):
        values = ratios * scales
        if (values < lower).any() or (values > upper).any():
            return INFEASIBLE_NLL
        nll = problem.nll(**dict(zip(free_names, values, strict=True)), **fixed)
        return nll if np.isfinite(nll) else INFEASIBLE_NLL

    minima = []
    for start in starts:
        scales = np.array([start[name] or ZERO_SUBSTITUTE for name in free_names])
        scales = np.nan_to_num(scales, posinf=INFINITY_SUBSTITUTE, neginf=-INFINITY_SUBSTITUTE)
        for _ in range(NELDER_MEAD_RUN_COUNT):
            result = optimize.minimize(
                scaled_nll,
                np.ones(len(free_names)),
                args=(scales,),
                method="Nelder-Mead",
                options=NELDER_MEAD_OPTIONS,
            )
            scales = scales * result.x
        minima.append(result.fun)
    return min(minima)


def find_discrepancies(problem, fit):
    """Return a message for each minimum or 95% endpoint of `fit` that the reference contradicts."""
    discrepancies = []
    excess_nll = fit.nll - minimize_reference(problem, [fit.estimate, problem.start])
    if excess_nll > MINIMUM_NLL_TOL:
        discrepancies.append(f"fit.nll exceeds the reference minimum by {excess_nll}")
    for name, estimate in fit.estimate.items():
        for endpoint, bound in zip(fit.interval(name), _get_bounds(problem, name), strict=True):
            if endpoint == estimate:
                continue
            if endpoint == bound:
                value = _get_value_near_bound(estimate, bound)
                delta_nll = _compute_profile_delta_nll(problem, fit, name, value)
                is_valid = delta_nll < CUTOFF
            else:
                delta_nll = _compute_profile_delta_nll(problem, fit, name, endpoint)
                is_valid = abs(delta_nll - CUTOFF) < ENDPOINT_NLL_TOL
            if not is_valid:
                discrepancies.append(
                    f"endpoint {name} = {endpoint}: delta NLL is {delta_nll}, cutoff is {CUTOFF}"
                )
    return discrepancies


def _get_bounds(problem, name):
    lower, upper = problem.bounds.get(name, (None, None))
    return -np.inf if lower is None else lower, np.inf if upper is None else upper


def _get_value_near_bound(estimate, bound):
    if np.isinf(bound):
        return estimate + np.sign(bound) * INFINITE_BOUND_FACTOR * max(abs(estimate), 1)
    return bound + FINITE_BOUND_FRACTION * np.clip(estimate - bound, -1, 1)


def _compute_profile_delta_nll(problem, fit, name, value):
    """Return the reference profile NLL at `name` = `value`, minus `fit.nll`.

    The package's conditional minimizer is one of the starts. An extra start can only lower the
    result towards the true profile.
    """
    path = fit.profile(name, [value]).path
    conditional_estimate = {parameter: values[0] for parameter, values in path.items()}
    starts = [conditional_estimate, fit.estimate, problem.start]
    return minimize_reference(problem, starts, **{name: value}) - fit.nll
