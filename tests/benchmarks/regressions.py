"""The cost of regressions on R's data sets, from coefficients of zero, relative to iminuit."""

import io

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import print_header, print_row
from benchmarks.fits import fit_with_ecolik, fit_with_iminuit, measure_cost
from benchmarks.mixed import run_r
from support.models import POSITIVE, Problem

# `eta` is the linear predictor.
LOG_DENSITIES = {
    "normal": stats.norm.logpdf,
    "Poisson": lambda y, eta: stats.poisson.logpmf(y, np.exp(eta)),
    "negative binomial": lambda y, eta, k: stats.nbinom.logpmf(y, k, k / (k + np.exp(eta))),
    "binary": lambda y, eta: -np.logaddexp(0, (1 - 2 * y) * eta),
}
STUDIES = [
    ("BOD", "demand ~ Time", "normal"),
    ("PlantGrowth", "weight ~ group", "normal"),
    ("ToothGrowth", "len ~ supp * factor(dose)", "normal"),
    ("trees", "log(Volume) ~ log(Girth) + log(Height)", "normal"),
    ("chickwts", "weight ~ feed", "normal"),
    ("cars", "dist ~ speed", "normal"),
    ("InsectSprays", "count ~ spray", "Poisson"),
    ("warpbreaks", "breaks ~ wool + tension", "Poisson"),
    ("warpbreaks", "breaks ~ wool * tension", "negative binomial"),
    ("MASS::quine", "Days ~ Eth + Sex + Age", "negative binomial"),
    ("MASS::birthwt", "low ~ age + lwt + smoke", "binary"),
    ("infert", "case ~ spontaneous + induced", "binary"),
]


def load_regression(dataset, formula, family):
    csv_text = run_r(
        f"f <- model.frame({formula}, {dataset}); "
        f"write.csv(cbind(f[[1]], model.matrix({formula}, {dataset})))"
    )
    y, *columns = pd.read_csv(io.StringIO(csv_text), index_col=0).to_numpy().T
    design = np.array(columns)
    coefficient_count = len(design)

    def nll(*args, **kwargs):
        values = [*args, *kwargs.values()]
        linear_predictor = values[:coefficient_count] @ design
        return -LOG_DENSITIES[family](y, linear_predictor, *values[coefficient_count:]).sum()

    dispersion_start = {"normal": {"sd": y.std()}, "negative binomial": {"k": 1}}.get(family, {})
    start = {f"b{index}": 0 for index in range(coefficient_count)} | dispersion_start
    return Problem(nll, start, dict.fromkeys(dispersion_start, POSITIVE))


def run_benchmark():
    problems = [load_regression(*study) for study in STUDIES]
    ecolik_costs = np.array([measure_cost(fit_with_ecolik, problem, 3) for problem in problems])
    iminuit_costs = np.array([measure_cost(fit_with_iminuit, problem, 3) for problem in problems])
    print_header(f"{len(problems)} regressions", "Evaluations", "Time")
    print_row("In total", *(ecolik_costs.sum(axis=0) / iminuit_costs.sum(axis=0)).round(2))
    print_row("At worst", *(ecolik_costs / iminuit_costs).max(axis=0).round(2))
