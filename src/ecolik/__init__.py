"""Likelihood intervals and posteriors for ecologists.

The statistics needs only NumPy and SciPy. Import `ecolik.draw` or `ecolik.explorer` for figures.
"""

from ecolik import data
from ecolik.bayes.conjugate import beta_update
from ecolik.bayes.grid.evaluate import grid_posterior
from ecolik.bayes.grid.result import GridPosterior
from ecolik.bayes.marginal import Marginal
from ecolik.bayes.mcmc.result import SampledPosterior
from ecolik.bayes.mcmc.sample import sample
from ecolik.bayes.posterior import Posterior
from ecolik.bayes.quadrature import Quadrature, quadrature
from ecolik.core.errors import FitError
from ecolik.core.intervals import Interval, cutoff
from ecolik.likelihood.compare import (
    Comparison,
    LikelihoodRatioTest,
    compare,
    likelihood_ratio_test,
)
from ecolik.likelihood.fit import fit
from ecolik.likelihood.profile.curves import Curve
from ecolik.likelihood.result import Fit
from ecolik.likelihood.sandwich import RobustTest
from ecolik.likelihood.score import score
from ecolik.model.model import Model
from ecolik.model.residuals import Report
from ecolik.model.zero_inflated import ZeroInflated

__all__ = [
    "Comparison",
    "Curve",
    "Fit",
    "FitError",
    "GridPosterior",
    "Interval",
    "LikelihoodRatioTest",
    "Marginal",
    "Model",
    "Posterior",
    "Quadrature",
    "Report",
    "RobustTest",
    "SampledPosterior",
    "ZeroInflated",
    "beta_update",
    "compare",
    "cutoff",
    "data",
    "fit",
    "grid_posterior",
    "likelihood_ratio_test",
    "quadrature",
    "sample",
    "score",
]
