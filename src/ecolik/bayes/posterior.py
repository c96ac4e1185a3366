"""The base class of grid and MCMC posteriors, with their marginals and credible intervals."""

from typing import Any

import numpy as np

from ecolik.bayes.marginal import EmpiricalMarginal, Marginal
from ecolik.core.errors import NAN_FUNCTION_MESSAGE
from ecolik.core.intervals import Interval
from ecolik.core.numerics import unwrap_scalar
from ecolik.core.tables import TabularResult
from ecolik.core.typing import Array, Function
from ecolik.core.validation import check_level, check_names
from ecolik.model.evaluator import NLLEvaluator
from ecolik.model.parameters import NamedValues, ParameterBatch, bind_parameters, map_rows

# Draws for a derived quantity. If independent, they give a 95% endpoint to about 0.02 SD.
REPRESENTATIVE_DRAW_COUNT = 20_000
QUADRATURE_TEST_DRAWS = 40  # each stands for one tail of a 95% interval


class Posterior(TabularResult):
    """What the results of `grid_posterior` and `sample` have in common. Each shows as a table.

    Attributes
    ----------
    mean
        The posterior mean of each parameter, by name.
    """

    mean: NamedValues

    def marginal(self, name: str | Function) -> Marginal:
        """The posterior of one parameter, or of a function of them that returns one number."""
        marginals = self._compute_marginals(name)
        if marginals.shape:
            raise ValueError(
                f"name must give one number for a marginal; got shape {marginals.shape}. "
                "Pick one element, as in 'mu[0]'."
            )
        return marginals.item()

    def interval(
        self, name: str | Function, level: float = 0.95, method: str = "equal-tailed"
    ) -> Interval:
        """A credible interval, by ``method="equal-tailed"`` or ``"highest-density"``.

        In place of a name, give any function of the parameters, such as ``lambda h: 1 / h``. If it
        returns an array, the ends are arrays: a pointwise band. A highest-density region in several
        pieces is no interval, and raises ValueError.
        """
        check_level(level)
        check_names([method], ["equal-tailed", "highest-density"], "the methods")

        def compute_endpoints(marginal: Marginal) -> tuple[float, float]:
            if method == "equal-tailed":
                return marginal.quantile((1 - level) / 2), marginal.quantile((1 + level) / 2)
            intervals = marginal.highest_density(level)
            if len(intervals) > 1:
                raise ValueError(
                    f"The highest-density region at level={level} is {len(intervals)} disjoint "
                    f"intervals. List them with .marginal(...).highest_density({level})."
                )
            return intervals[0]

        marginals = self._compute_marginals(name)
        low, high = np.vectorize(compute_endpoints, otypes=[float, float])(marginals)
        return Interval(unwrap_scalar(low), unwrap_scalar(high))

    def draw(self, size: int, seed: int | np.random.Generator) -> dict[str, Array]:
        """Random values of the parameters, each set chosen with its posterior probability."""
        raise NotImplementedError

    def _get_representative_draws(self) -> ParameterBatch:
        """Return a reproducible batch of roughly REPRESENTATIVE_DRAW_COUNT posterior draws."""
        raise NotImplementedError

    def _compute_parameter_marginals(self, name: str) -> Any:
        """Return an object array of `Marginal`, in the shape of the parameter."""
        raise NotImplementedError

    def _compute_marginals(self, quantity: str | Function) -> Any:
        """Return an object array of `Marginal`, for a parameter name or a derived quantity."""
        if not callable(quantity):
            self.mean.check_name(quantity)
            return self._compute_parameter_marginals(quantity)
        with np.errstate(all="ignore"):
            draws = map_rows(bind_parameters(quantity, self.mean), self._get_representative_draws())
        if np.isnan(draws).any():
            raise ValueError(NAN_FUNCTION_MESSAGE)
        return make_empirical_marginals(draws)


def make_empirical_marginals(draws: Array) -> Any:
    """Return an object array of `EmpiricalMarginal`, of shape ``draws.shape[1:]``."""
    columns = draws.reshape(len(draws), -1).T
    marginals: Any = [EmpiricalMarginal.from_draws(column) for column in columns]
    return np.reshape(marginals, draws.shape[1:])


def check_quadrature(evaluator: NLLEvaluator, posterior: Posterior) -> None:
    """Require a mixed model's integral to converge at draws from the posterior."""
    if evaluator.model and evaluator.model.groups:
        draws = posterior.draw(QUADRATURE_TEST_DRAWS, seed=0)
        for row in zip(*draws.values(), strict=True):
            evaluator.model.check_quadrature(dict(zip(draws, row, strict=True)))
