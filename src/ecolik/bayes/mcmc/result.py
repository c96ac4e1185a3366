"""The result of MCMC: the draws, their summaries and their convergence diagnostics."""

from typing import Any

import numpy as np

from ecolik.bayes.mcmc.diagnostics import Diagnostics
from ecolik.bayes.posterior import REPRESENTATIVE_DRAW_COUNT, Posterior, make_empirical_marginals
from ecolik.core.formatting import format_with_interval
from ecolik.core.tables import FormattedTable
from ecolik.core.typing import Array
from ecolik.model.parameters import ParameterBatch, ParameterLayout


class SampledPosterior(Posterior):
    """The result of `sample`: a `Posterior`, with these as well.

    Attributes
    ----------
    draws
        An array for each parameter, with axes for chain and draw, and then a vector's own. ArviZ
        takes it as it is: ``arviz.from_dict({"posterior": result.draws})``.
    """

    def __init__(
        self, layout: ParameterLayout, chains: Array, diagnostics: list[Diagnostics]
    ) -> None:
        self._layout = layout
        self._diagnostics = diagnostics
        self._pooled_draws = chains.reshape(-1, len(diagnostics))
        self.draws = layout.make_named_values(chains)
        self.mean = layout.make_named_values(self._pooled_draws.mean(axis=0))

    def draw(self, size: int, seed: int | np.random.Generator) -> dict[str, Array]:
        draws = np.random.default_rng(seed).choice(self._pooled_draws, size)
        return self._layout.make_named_values(draws)

    def _get_representative_draws(self) -> ParameterBatch:
        stride = max(len(self._pooled_draws) // REPRESENTATIVE_DRAW_COUNT, 1)
        return self._layout.unpack_batch(self._pooled_draws[::stride])

    def _compute_parameter_marginals(self, name: str) -> Any:
        return make_empirical_marginals(self._layout.make_named_values(self._pooled_draws)[name])

    def table(self) -> dict[str, list[Any]]:
        marginals = make_empirical_marginals(self._pooled_draws)
        return {
            "parameter": list(self._layout.labels),
            "mean": self._pooled_draws.mean(axis=0).tolist(),
            "median": [marginal.quantile(0.5) for marginal in marginals],
            "low": [marginal.quantile(0.025) for marginal in marginals],
            "high": [marginal.quantile(0.975) for marginal in marginals],
            "r_hat": [diagnostic.r_hat for diagnostic in self._diagnostics],
            "ess_bulk": [diagnostic.ess_bulk for diagnostic in self._diagnostics],
            "ess_tail": [diagnostic.ess_tail for diagnostic in self._diagnostics],
        }

    def _format_table(self) -> FormattedTable:
        header = ["parameter", "mean", "median", "95% credible interval", "R-hat", "ESS"]
        rows = []
        for label, *summaries, r_hat, ess_bulk, ess_tail in self._get_rows():
            ess = min(ess_bulk, ess_tail)
            rows.append([label, *format_with_interval(*summaries), f"{r_hat:.3f}", f"{ess:,.0f}"])
        return FormattedTable(header, rows, [])
