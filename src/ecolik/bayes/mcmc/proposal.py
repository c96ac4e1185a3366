"""The proposal distribution: a mixture with one multivariate t for each mode of the posterior.

Where the likelihood is flat, the posterior has a plateau as wide as the prior, which the t mixture
would not cover. So some proposals take one parameter from its prior: a defensive mixture
(Hesterberg 1995). In array shapes, k counts the modes, m the points and n the parameters.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ecolik.bayes.mcmc.target import TargetDensity
from ecolik.core.typing import Array

DEGREES_OF_FREEDOM = 5  # a chain would stall in a tail that is heavier than the proposal's
DEFENSIVE_WEIGHT = 0.1  # small, because most such proposals are rejected if there is no plateau
UNIFORM_WEIGHT = 1 / 6  # divided equally among the modes, whose masses are only estimates

RANDOM_WALK_SCALE = 2.38  # over sqrt(n), it is optimal for a normal target (Roberts et al. 1997)
RANDOM_WALK_LOG_SD = 0.5  # varies the step length, since the target may not be normal

MIN_DRAWS_PER_PARAMETER = 10  # fewer draws give too noisy a covariance
COVARIANCE_REGULARIZATION = 0.01  # times the previous covariance is added, in case chains stalled


class Mode(NamedTuple):
    """The location, scale and unnormalised log mass of one mode, in unconstrained space."""

    center: Array
    covariance_root: Array  # (n, n), such that the covariance is root.T @ root
    log_mass: float


class MixtureProposal:
    """Independence and random-walk proposals, in unconstrained space."""

    def __init__(self, target: TargetDensity, modes: list[Mode]) -> None:
        self.modes = modes
        self._target = target
        self._centers = np.array([mode.center for mode in modes])
        self._roots = np.array([mode.covariance_root for mode in modes])
        self._parameter_count = self._centers.shape[1]
        masses = special.softmax([mode.log_mass for mode in modes])
        self._weights = (1 - UNIFORM_WEIGHT) * masses + UNIFORM_WEIGHT / len(modes)
        self._inverse_roots = np.linalg.inv(self._roots)
        self._log_coefficients = np.log(self._weights) - np.linalg.slogdet(self._roots).logabsdet

    def draw_points(self, size: int, rng: np.random.Generator) -> Array:
        """Return (size, n) independence proposals from the defensive mixture."""
        points = self.draw_t_mixture(size, rng)
        rows = np.flatnonzero(rng.random(size) < DEFENSIVE_WEIGHT)
        columns = rng.integers(self._parameter_count, size=len(rows))
        prior_draws = self._target.compute_prior_quantiles(rng.random((len(rows), 1)))
        points[rows, columns] = prior_draws[np.arange(len(rows)), columns]
        return points

    def draw_t_mixture(self, size: int, rng: np.random.Generator) -> Array:
        """Return (size, n) points from the t components alone."""
        mode_indices = rng.choice(len(self.modes), size, p=self._weights)
        scales = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, (size, 1)))
        return self._centers[mode_indices] + scales * self._draw_normal_offsets(mode_indices, rng)

    def draw_random_walk_steps(self, size: int, rng: np.random.Generator) -> Array:
        """Return (size, n) symmetric steps, each shaped by the covariance of a random mode."""
        mode_indices = rng.choice(len(self.modes), size, p=self._weights)
        optimal_scale = RANDOM_WALK_SCALE / np.sqrt(self._parameter_count)
        scales = optimal_scale * rng.lognormal(0, RANDOM_WALK_LOG_SD, (size, 1))
        return scales * self._draw_normal_offsets(mode_indices, rng)

    def log_density(self, points: Array, log_priors: Array) -> Array:
        """Return the (m,) log density of `draw_points`, given (m, n) points and log priors."""
        t_term = np.logaddexp.reduce(self._compute_component_log_densities(points), axis=0)
        parameter_terms = self._compute_marginal_log_densities(points) + log_priors
        defensive_term = np.logaddexp.reduce(parameter_terms, axis=1) - np.log(points.shape[1])
        return np.logaddexp(
            np.log1p(-DEFENSIVE_WEIGHT) + t_term, np.log(DEFENSIVE_WEIGHT) + defensive_term
        )

    def fit_to_draws(self, draws: Array) -> "MixtureProposal":
        """Return a new proposal, with each component fitted to the (m, n) draws assigned to it."""
        assignments = self._compute_component_log_densities(draws).argmax(axis=0)
        modes = []
        for index, (center, root, _) in enumerate(self.modes):
            assigned_draws = draws[assignments == index]
            if len(assigned_draws) > MIN_DRAWS_PER_PARAMETER * len(center):
                whitened = np.linalg.solve(root.T, assigned_draws.T)
                covariance = np.cov(whitened) + COVARIANCE_REGULARIZATION * np.eye(len(center))
                center = assigned_draws.mean(axis=0)
                root = np.linalg.cholesky(covariance).T @ root
            modes.append(Mode(center, root, np.log(len(assigned_draws) + 1)))
        return MixtureProposal(self._target, modes)

    def _draw_normal_offsets(self, mode_indices: Array, rng: np.random.Generator) -> Array:
        """Return a zero-mean normal vector with the covariance of each indexed mode."""
        standard_normals = rng.normal(size=(len(mode_indices), self._parameter_count))
        return np.choose(mode_indices[:, None], standard_normals @ self._roots)

    def _whiten_points(self, points: Array) -> Array:
        """Return the (k, m, n) coordinates of the points, standardised for each mode."""
        return (points - self._centers[:, None]) @ self._inverse_roots

    def _compute_component_log_densities(self, points: Array) -> Array:
        """Return the (k, m) logs of each t component's weight times its density."""
        squared_distances = (self._whiten_points(points) ** 2).sum(axis=2)
        log_densities = _compute_t_log_density(squared_distances, self._parameter_count)
        return self._log_coefficients[:, None] + log_densities

    def _compute_marginal_log_densities(self, points: Array) -> Array:
        """Return (m, n) log densities of the t mixture, with parameter j marginalised in column j.

        A marginal of a t is a t. Its squared Mahalanobis distance is the full one, less the squared
        standardised residual of parameter j given the others.
        """
        whitened = self._whiten_points(points)
        conditional_precisions = (self._inverse_roots**2).sum(axis=2)[:, None]
        squared_residuals = (whitened @ self._inverse_roots.mT) ** 2 / conditional_precisions
        squared_distances = (whitened**2).sum(axis=2, keepdims=True) - squared_residuals
        log_coefficients = (
            self._log_coefficients[:, None, None] - np.log(conditional_precisions) / 2
        )
        log_densities = _compute_t_log_density(squared_distances.clip(0), self._parameter_count - 1)
        return np.logaddexp.reduce(log_coefficients + log_densities, axis=0)


def _compute_t_log_density(squared_distances: Array, dimension_count: int) -> Array:
    """Return the log density of a standard multivariate t, at squared distances from zero."""
    exponent = (DEGREES_OF_FREEDOM + dimension_count) / 2
    log_normalizer = (
        math.lgamma(exponent)
        - math.lgamma(DEGREES_OF_FREEDOM / 2)
        - dimension_count / 2 * math.log(DEGREES_OF_FREEDOM * math.pi)
    )
    return log_normalizer - exponent * np.log1p(squared_distances / DEGREES_OF_FREEDOM)
