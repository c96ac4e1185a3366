"""The cost of a fit and all its 95% intervals, relative to iminuit's MIGRAD, HESSE and MINOS."""

import functools

import numpy as np
from iminuit import Minuit
from scipy import stats

import ecolik
from benchmarks import measure_min_seconds, print_header, print_row
from support.models import SIMULATORS, Problem
from support.reference_problems import PROBLEMS

# Each is (parameter count, observation count).
REGRESSION_SIZES = [(1, 10), (3, 10), (10, 1000), (1, 10**6), (3, 10**6), (10, 10**5)]


def fit_with_ecolik(nll, start, bounds):
    fit = ecolik.fit(nll, start, bounds)
    return [fit.interval(name) for name in start]


def fit_with_iminuit(nll, start, bounds):
    minuit = Minuit(nll, name=list(start), **start)
    minuit.errordef = Minuit.LIKELIHOOD
    minuit.limits = [bounds.get(name, (None, None)) for name in start]
    minuit.migrad().hesse().minos(cl=0.95)
    if not all(error.is_valid for error in minuit.merrors.values()):
        raise RuntimeError("MINOS failed")


@np.errstate(all="ignore")
def measure_cost(solver, problem, repeats):
    """Return [mean NLL evaluations, minimum seconds] over `repeats` runs of `solver`."""
    evaluation_count = 0

    @functools.wraps(problem.nll)
    def counting_nll(*args, **kwargs):
        nonlocal evaluation_count
        evaluation_count += 1
        return problem.nll(*args, **kwargs)

    seconds = measure_min_seconds(
        lambda: solver(counting_nll, problem.start, problem.bounds), repeats
    )
    return np.array([evaluation_count / repeats, seconds])


def compare_costs(problem, repeats=5):
    """Return a 2 x 2 array: rows are ecolik and iminuit, columns are evaluations and seconds.

    Every element is NaN if either solver raises RuntimeError.
    """
    solvers = (fit_with_ecolik, fit_with_iminuit)
    try:
        return np.array([measure_cost(solver, problem, repeats) for solver in solvers])
    except RuntimeError:
        return np.full((2, 2), np.nan)


def simulate_poisson_regression(parameter_count, observation_count):
    rng = np.random.default_rng(1)
    covariates = rng.normal(size=(observation_count, parameter_count - 1))
    design = np.column_stack([np.ones(observation_count), covariates])
    counts = rng.poisson(np.exp(1 + 0.2 * design[:, 1:].sum(axis=1)))

    def nll(*args, **kwargs):
        return -stats.poisson.logpmf(counts, np.exp(design @ [*args, *kwargs.values()])).sum()

    return Problem(nll, {f"b{index}": 0 for index in range(parameter_count)}, {})


def print_summary_rows(label, problems):
    """Print the total cost ratios, and those of the problem with the largest evaluation ratio."""
    costs = {name: compare_costs(problem) for name, problem in problems.items()}
    costs = {name: cost for name, cost in costs.items() if np.isfinite(cost).all()}
    ecolik_total, iminuit_total = np.sum([*costs.values()], axis=0)
    print_row(f"In total, over {len(costs)} {label}", *(ecolik_total / iminuit_total).round(2))

    ratios = {name: np.divide(*cost) for name, cost in costs.items()}
    worst_name = max(ratios, key=lambda name: ratios[name][0])
    print_row(f"The worst of them, `{worst_name}`", *ratios[worst_name].round(2))


def run_benchmark():
    print_header("Problems", "Evaluations", "Time")
    simulated_problems = {
        simulate.__name__.removeprefix("simulate_"): simulate(np.random.default_rng(100))
        for simulate in SIMULATORS
    }
    print_summary_rows("reference problems", PROBLEMS)
    print_summary_rows("other models", simulated_problems)
    for parameter_count, observation_count in REGRESSION_SIZES:
        problem = simulate_poisson_regression(parameter_count, observation_count)
        repeats = 5 if observation_count <= 1000 else 1
        ratios = np.divide(*compare_costs(problem, repeats))
        label = f"Poisson regression: {parameter_count} × {observation_count:,}"
        print_row(label, *ratios.round(2))
