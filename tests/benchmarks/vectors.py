"""The cost of a vector parameter (one mean per factor level) and its intervals, against iminuit."""

import numpy as np
from scipy import stats

from benchmarks import print_header, print_row
from benchmarks.fits import fit_with_ecolik, fit_with_iminuit, measure_cost
from support.models import POSITIVE, Problem


def simulate_factor_problems(level_count, replicate_count):
    """Return one model as two Problems: with a vector parameter, and with scalars for iminuit."""
    level_index = np.repeat(np.arange(level_count), replicate_count)
    counts = np.random.default_rng(1).negative_binomial(3, 3 / (8 + level_index))

    def vector_nll(mean, k):
        return -stats.nbinom.logpmf(counts, k, k / (k + mean[level_index])).sum()

    def scalar_nll(*values):
        return vector_nll(np.array(values[:-1]), values[-1])

    vector_start = {"mean": np.full(level_count, 10), "k": 1}
    scalar_start = {f"mean{level}": 10 for level in range(level_count)} | {"k": 1}
    return (
        Problem(vector_nll, vector_start, dict.fromkeys(vector_start, POSITIVE)),
        Problem(scalar_nll, scalar_start, dict.fromkeys(scalar_start, POSITIVE)),
    )


def run_benchmark():
    print_header("Factor: levels × replicates", "Seconds", "Evaluations", "Time")
    for level_count, replicate_count in [(3, 10), (3, 10_000), (30, 10)]:
        vector_problem, scalar_problem = simulate_factor_problems(level_count, replicate_count)
        ecolik_cost = measure_cost(fit_with_ecolik, vector_problem, 2)
        iminuit_cost = measure_cost(fit_with_iminuit, scalar_problem, 2)
        _, seconds = ecolik_cost
        ratios = (ecolik_cost / iminuit_cost).round(2)
        print_row(f"{level_count} × {replicate_count:,}", f"{seconds:.2f}", *ratios)
