"""The posterior of one parameter, by adaptive tanh-sinh quadrature between its local extrema.

A *value* is the parameter as the user wrote it, and a *point* is its unconstrained image.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, optimize, signal

from ecolik.bayes.priors import parse_continuous_prior
from ecolik.core.errors import IMPOSSIBLE_DATA_ADVICE, WRONG_SIGN_ADVICE
from ecolik.core.progress import Progress
from ecolik.core.typing import Array, Function
from ecolik.core.validation import check_sign
from ecolik.model.evaluator import NLLEvaluator
from ecolik.model.transform import BoundsTransform

INTEGRAL_RTOL = 1e-6  # the relative error allowed in the marginal likelihood
SUBINTERVAL_RTOL = INTEGRAL_RTOL**2  # requested of tanhsinh, whose error estimate is heuristic
MIN_TANH_SINH_LEVEL = 4  # about 250 nodes; each level doubles them
MAX_TANH_SINH_LEVEL = 5  # a subinterval that needs more is bisected
MAX_BISECTIONS = 100  # isolating a kink takes about ten, and a discontinuity about twenty
MOMENT_ORDERS = np.array([[0], [1]])  # for the marginal likelihood and the mean

SCAN_POINTS = np.sinh(np.linspace(-7.2, 7.2, 801))  # up to ±670, since exp overflows at about 710
PRIOR_TAIL_PROBABILITY = 1e-9  # the scan passes this only while the posterior is not negligible
NEGLIGIBLE_LOG_DENSITY = 25  # log units below the maximum: a factor of 1e-11
MIN_PROMINENCE = 1e-6  # in log density; a smaller local extremum may be roundoff error
MODE_XTOL = 1e-12  # a mode may be far narrower than the spacing of the scan
# Offsets from each mode at which to search for another. They are geometric, to cover every scale.
MODE_SEARCH_OFFSETS = np.outer([-1, 1], np.geomspace(1e-5, 1, 40))


@dataclass(frozen=True)
class Quadrature:
    """The result of `quadrature`.

    Attributes
    ----------
    log_marginal_likelihood
        The log of the area under prior times likelihood.
    mean
        The posterior mean.
    pdf
        A function that gives the posterior density at any values.
    """

    log_marginal_likelihood: float
    mean: float
    pdf: Callable[[ArrayLike], Array]


@np.errstate(all="ignore")
def quadrature(nll: Function, prior: Any) -> Quadrature:
    """The posterior of one parameter, by numerical integration between its peaks and troughs.

    Examples
    --------
    >>> def nll(p):
    ...     return -stats.binom.logpmf(3, 10, p)
    >>> frog = quadrature(nll, stats.uniform(0, 1))
    >>> print(f"{np.exp(frog.log_marginal_likelihood):.4f} {frog.mean:.4f}")
    0.0909 0.3333
    """
    integrand = _Integrand(nll, prior)
    breakpoints = integrand.find_breakpoints()
    max_log_density = integrand.log_density(breakpoints).max()  # subtracted, to avoid underflow

    def evaluate_moment_integrand(points: Array, order: Array) -> Array:
        density = np.exp(integrand.log_density(points) - max_log_density)
        return density * integrand.constrain(points) ** order

    with Progress() as progress:
        interior_moments = _integrate_moments(evaluate_moment_integrand, breakpoints, progress)

    # A prior whose density is infinite at a bound can have much of its mass outside the
    # breakpoints. Take that mass from its CDF, and treat the likelihood there as constant.
    endpoints = integrand.constrain(breakpoints[[0, -1]])
    prior_tails = np.array([integrand.prior.cdf(endpoints[0]), integrand.prior.sf(endpoints[1])])
    tail_masses = np.exp(np.log(prior_tails) - integrand.nll(endpoints) - max_log_density)
    tail_moments = tail_masses * endpoints**MOMENT_ORDERS
    mass, first_moment = interior_moments.sum(axis=1) + tail_moments.sum(axis=1)
    log_marginal_likelihood = math.log(mass) + max_log_density

    # The mean diverges in an unbounded tail that is not negligible, if the prior has no mean.
    bounds = np.array([integrand.prior.low, integrand.prior.high])
    is_tail_significant = abs(tail_moments[1]) > INTEGRAL_RTOL * abs(interior_moments[1]).sum()
    is_tail_divergent = is_tail_significant & np.isinf(bounds) & ~np.isfinite(prior.mean())
    mean = first_moment / mass + bounds[is_tail_divergent].sum()

    @np.errstate(all="ignore")
    def pdf(values: ArrayLike) -> Array:
        values = np.asarray(values, dtype=float)
        min_value = np.nextafter(bounds[0], math.inf)
        max_value = np.nextafter(bounds[1], -math.inf)
        log_prior = integrand.prior.log_density(values)
        nlls = integrand.nll(values.clip(min_value, max_value))
        return np.exp(log_prior - nlls - log_marginal_likelihood)

    return Quadrature(float(log_marginal_likelihood), float(mean), pdf)


def _integrate_moments(
    function: Callable[[Array, Array], Array], breakpoints: Array, progress: Progress
) -> Array:
    """Integrate ``function(points, order)`` between `breakpoints`, bisecting until convergence.

    Return a (2, k) array, with a row for each of MOMENT_ORDERS and a column for each subinterval.
    """
    lows, highs = breakpoints[:-1], breakpoints[1:]
    moments = np.empty((len(MOMENT_ORDERS), 0))
    while moments.shape[1] + len(lows) < len(breakpoints) + MAX_BISECTIONS:
        progress.update("Integrating: {} subintervals done", moments.shape[1])
        # The density is monotonic in each subinterval, so it is greatest at an endpoint, which is
        # where tanh-sinh nodes cluster.
        result = integrate.tanhsinh(
            function,
            lows,
            highs,
            args=(MOMENT_ORDERS,),
            rtol=SUBINTERVAL_RTOL,
            minlevel=MIN_TANH_SINH_LEVEL,
            maxlevel=MAX_TANH_SINH_LEVEL,
        )
        total_mass = moments[0].sum() + result.integral[0].sum()
        max_error = INTEGRAL_RTOL * total_mass / MAX_BISECTIONS
        has_converged = (result.error[0] < max_error) | (result.integral[0] == 0)
        moments = np.hstack([moments, result.integral[:, has_converged]])
        if has_converged.all():
            return moments
        lows, highs = lows[~has_converged], highs[~has_converged]
        midpoints = (lows + highs) / 2
        lows, highs = np.append(lows, midpoints), np.append(midpoints, highs)
    raise ValueError(
        f"The integral has not converged to a relative error of {INTEGRAL_RTOL:g} within "
        f"{MAX_BISECTIONS} bisections: the posterior has many modes (peaks) or discontinuities, or "
        "the NLL is noisy. Use ecolik.grid_posterior."
    )


class _Integrand:
    """Prior times likelihood in unconstrained space, where even a diffuse prior has a short range.

    The transform is a log or logit if the prior has a bound, and an inverse sinh otherwise.
    """

    def __init__(self, nll: Function, prior: Any) -> None:
        arguments = inspect.signature(nll).parameters.values()
        names = [argument.name for argument in arguments if argument.default is argument.empty]
        if len(names) != 1:
            raise ValueError(
                f"quadrature needs an NLL of one parameter; got {len(names)}: {names}. "
                "For more, use ecolik.grid_posterior."
            )
        self.name = names[0]
        self.prior = parse_continuous_prior(prior, self.name)
        self.evaluator = NLLEvaluator(nll, {self.name: prior}, "the prior")
        self.transform = BoundsTransform(*np.array([self.prior.low, self.prior.high], dtype=float))
        lower_quartile, self.prior_median, upper_quartile = self.prior.ppf([0.25, 0.5, 0.75])
        self.prior_iqr = upper_quartile - lower_quartile

    def constrain(self, points: Array) -> Array:
        """Return the parameter's value at each point."""
        if self.transform.is_bounded:
            return self.transform.constrain(points)
        return self.prior_median + self.prior_iqr * np.sinh(points)

    def nll(self, values: Array) -> Array:
        return self.evaluator.evaluate_batch({self.name: values.ravel()}).reshape(values.shape)

    def log_density(self, points: Array) -> Array:
        """Return the unnormalised log posterior density of the points, with NaN mapped to -inf."""
        if self.transform.is_bounded:
            log_jacobian = self.transform.compute_log_jacobian(points)
        else:
            log_jacobian = np.log(self.prior_iqr * np.cosh(points))
        values = self.constrain(points)
        log_density = self.prior.log_density(values) + log_jacobian - self.nll(values)
        return np.where(np.isnan(log_density), -np.inf, log_density)

    def find_breakpoints(self) -> Array:
        """Return the limits of integration and the local extrema between them, as sorted points."""
        points = self._select_scan_points()
        modes, _ = self._find_extrema(points)
        points_near_modes = np.add.outer(modes, MODE_SEARCH_OFFSETS).clip(points[0], points[-1])
        modes, antimodes = self._find_extrema(np.union1d(points, points_near_modes))
        return np.unique(np.concatenate([points[[0, -1]], modes, antimodes]))

    def _find_extrema(self, points: Array) -> tuple[Array, Array]:
        """Return the local maxima, refined by Brent's method, and minima among sorted `points`."""
        log_density = np.nan_to_num(self.log_density(points))
        mode_indices, _ = signal.find_peaks(log_density, prominence=MIN_PROMINENCE)
        antimode_indices, _ = signal.find_peaks(-log_density, prominence=MIN_PROMINENCE)
        modes = [self._refine_mode(points[[index - 1, index + 1]]) for index in mode_indices]
        return np.array(modes), points[antimode_indices]

    def _refine_mode(self, bracket: Array) -> float:
        def neg_log_density(point: float) -> float:
            return float(np.nan_to_num(-self.log_density(np.array(point))))

        return optimize.minimize_scalar(
            neg_log_density, bounds=bracket, method="bounded", options={"xatol": MODE_XTOL}
        ).x

    def _select_scan_points(self) -> Array:
        """Return the SCAN_POINTS that cover the prior and any posterior mass beyond it."""
        points = SCAN_POINTS[self.transform.is_resolvable(self.constrain(SCAN_POINTS))]
        values = self.constrain(points)
        tail_probabilities = np.minimum(self.prior.cdf(values), self.prior.sf(values))
        min_tail_probability = min(PRIOR_TAIL_PROBABILITY, tail_probabilities.max())
        first, last = np.flatnonzero(tail_probabilities >= min_tail_probability)[[0, -1]]
        log_densities = self.log_density(points[first : last + 1]).tolist()

        def is_significant(log_density: float) -> bool:
            return log_density >= max(log_densities) - NEGLIGIBLE_LOG_DENSITY

        while first > 0 and is_significant(log_densities[0]):
            first -= 1
            log_densities.insert(0, self.log_density(points[first]))
        while last < len(points) - 1 and is_significant(log_densities[-1]):
            last += 1
            log_densities.append(self.log_density(points[last]))

        points = points[first : last + 1]
        self._check_scan(self.constrain(points), log_densities)
        return points

    def _check_scan(self, values: Array, log_densities: list[float]) -> None:
        """Reject an NLL of the wrong sign, and a density with no finite interior maximum."""
        check_sign(self.name, self.nll(values))
        max_log_density = max(log_densities)
        if max_log_density == -math.inf:
            raise ValueError(
                f"The posterior is zero everywhere. If {self.name} must be a whole number, use "
                f"ecolik.grid_posterior on whole numbers. Otherwise: {IMPOSSIBLE_DATA_ADVICE}"
            )
        if max_log_density in (log_densities[0], log_densities[-1], math.inf):
            value = values[log_densities.index(max_log_density)]
            raise ValueError(
                f"The posterior density increases without limit towards {self.name} = {value:g}. "
                f"{WRONG_SIGN_ADVICE}"
            )
