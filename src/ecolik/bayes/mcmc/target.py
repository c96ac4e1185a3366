"""The sampler's target density: the unnormalised posterior in unconstrained space."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ecolik.bayes.priors import parse_continuous_prior
from ecolik.core.progress import Progress
from ecolik.core.typing import Array
from ecolik.model.evaluator import NLLEvaluator
from ecolik.model.parameters import ParameterLayout
from ecolik.model.transform import BoundsTransform


class TargetDensity:
    """The negative log posterior of n parameters, whose bounds are the supports of their priors.

    `prior_quartiles` and `prior_range` (the central 98%) are (2, n) arrays of unconstrained points.
    """

    def __init__(self, evaluator: NLLEvaluator, distributions: Mapping[str, Any]) -> None:
        self.evaluator = evaluator
        self.priors = {
            name: parse_continuous_prior(distribution, name)
            for name, distribution in distributions.items()
        }
        low = {name: prior.low for name, prior in self.priors.items()}
        high = {name: prior.high for name, prior in self.priors.items()}
        self.layout = ParameterLayout(low)
        self.transform = BoundsTransform(self.layout.pack(low), self.layout.pack(high))
        self.prior_quartiles = self.compute_prior_quantiles([[0.25], [0.75]])
        self.prior_range = self.compute_prior_quantiles([[0.01], [0.99]])
        self.progress = Progress()
        self.evaluation_count = 0

    def __call__(self, points: Array, log_priors: Array | None = None) -> Array:
        """Return the negative log posterior of (m, n) points, or inf where it is not finite."""
        if log_priors is None:
            log_priors = self.compute_log_priors(points)
        result = self.evaluate_nll(self.transform.constrain(points)) - log_priors.sum(axis=1)
        return np.where(np.isfinite(result), result, np.inf)

    def compute_log_priors(self, points: Array) -> Array:
        """Return the (m, n) log prior densities of (m, n) points, including the log Jacobian."""
        values = self.transform.constrain(points)
        log_priors = self.transform.compute_log_jacobian(points)
        for name, indices in self.layout.indices.items():
            log_priors[:, indices] += self.priors[name].log_density(values[:, indices])
        return log_priors

    def evaluate_nll(self, values: Array) -> Array:
        """Return the NLL of (m, n) constrained values, or inf on or outside the bounds."""
        self.evaluation_count += len(values)
        self.progress.update("Sampling: {:,} evaluations of the NLL", self.evaluation_count)
        is_interior = self.transform.is_interior(values).all(axis=1)
        batch = self.layout.unpack_batch(values[is_interior])
        nlls = np.full(len(values), np.inf)
        nlls[is_interior] = self.evaluator.evaluate_batch(batch)
        return nlls

    def compute_prior_quantiles(self, probabilities: Any) -> Array:
        """Return (m, n) unconstrained prior quantiles, for (m, n) or (m, 1) probabilities."""
        probabilities = probabilities * np.ones(len(self.layout.labels))
        values = np.empty_like(probabilities)
        for name, indices in self.layout.indices.items():
            values[:, indices] = self.priors[name].ppf(probabilities[:, indices])
        return self.transform.unconstrain(values)
