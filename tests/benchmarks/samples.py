"""The cost per effective draw, relative to emcee's default and differential-evolution moves.

ecolik's cost includes the mode search and the warm-up. emcee runs on the unconstrained scale and
starts from posterior draws, so its cost includes neither. Both get a vectorized NLL.
"""

import functools
import time

import emcee
import numpy as np
from scipy import special, stats

import ecolik
from benchmarks import print_header, print_row
from ecolik.bayes.mcmc.target import TargetDensity
from ecolik.model.evaluator import VectorizedNLLEvaluator
from support.reference_problems import DATA

MIN_WALKER_COUNT = 32
STEP_COUNT = 1500
BATCH_COUNT = 64
MOVE_FACTORIES = {
    "default": lambda: None,
    "DE": lambda: [(emcee.moves.DEMove(), 0.8), (emcee.moves.DESnookerMove(), 0.2)],
}


def make_chytrid_model():
    return lambda p: -stats.binom.logpmf(2, 20, p).sum(axis=-1), {"p": stats.beta(0.5, 0.5)}


def make_tadpole_model():
    initial, killed = ecolik.data.load("tadpoles").values()

    def nll(a, h):
        return -stats.binom.logpmf(killed, initial, a / (1 + a * h * initial)).sum(axis=-1)

    return nll, {"a": stats.uniform(), "h": stats.expon(scale=0.1)}


def make_fir_model():
    dbh, cones, *_ = ecolik.data.load("fir").values()

    def nll(a, b, k):
        return -stats.nbinom.logpmf(cones, k, k / (k + a * dbh**b)).sum(axis=-1)

    return nll, {"a": stats.lognorm(3), "b": stats.norm(0, 10), "k": stats.expon(scale=100)}


def make_fish_growth_model():
    age = np.array(DATA["young_fish_vonbert"]["age"])
    length = np.array(DATA["young_fish_vonbert"]["length"])

    def nll(asymptote, k, t0, sd):
        return -stats.norm.logpdf(length, -asymptote * np.expm1(k * (t0 - age)), sd).sum(axis=-1)

    prior = {
        "asymptote": stats.lognorm(0.5, scale=60),
        "k": stats.expon(),
        "t0": stats.norm(),
        "sd": stats.expon(scale=10),
    }
    return nll, prior


def make_regression_model(parameter_count, observation_count):
    rng = np.random.default_rng(1)
    covariates = rng.normal(3, 1, (parameter_count - 1, observation_count))
    design = np.vstack([np.ones(observation_count), covariates])
    counts = rng.poisson(np.exp(0.1 * design.sum(axis=0)))

    def nll(b):
        return (np.exp(b @ design) - counts * (b @ design)).sum(axis=-1)

    return nll, {"b": stats.norm(np.zeros(parameter_count), 10)}


# Each factory returns (nll, prior).
MODEL_FACTORIES = {
    "Chytrid: 1 × 1": make_chytrid_model,
    "Tadpoles: 2 × 16": make_tadpole_model,
    "Fir cones: 3 × 242": make_fir_model,
    "Fish growth, a curved ridge: 4 parameters": make_fish_growth_model,
    "Poisson regression: 10 × 100": lambda: make_regression_model(10, 100),
    "Poisson regression: 20 × 100": lambda: make_regression_model(20, 100),
    "Poisson regression: 3 × 10,000": lambda: make_regression_model(3, 10_000),
}


def estimate_effective_sample_size(chains):
    """Return the batch-means ESS of rank-normalized `chains`, of shape (chain, draw, parameter).

    The same estimator applies to independent chains and to emcee's walkers.
    """
    ranks = stats.rankdata(np.concatenate(chains), axis=0)
    batches = np.array_split(special.ndtri((ranks - 0.5) / len(ranks)), BATCH_COUNT)
    batch_means = np.array([batch.mean(axis=0) for batch in batches])
    return min(BATCH_COUNT / batch_means.var(axis=0, ddof=1).mean(), len(ranks))


def sample_with_ecolik(nll, prior):
    """Return the draws, of shape (draw, parameter), and [evaluations, seconds] divided by ESS."""
    evaluation_count = 0

    @functools.wraps(nll)
    def counting_nll(**values):
        nonlocal evaluation_count
        result = nll(**values)
        evaluation_count += len(result)
        return result

    start_time = time.perf_counter()
    posterior = ecolik.sample(counting_nll, prior, seed=1, vectorized=True)
    seconds = time.perf_counter() - start_time
    chains = np.dstack(list(posterior.draws.values()))
    cost = np.array([evaluation_count, seconds]) / estimate_effective_sample_size(chains)
    return np.concatenate(chains), cost


def measure_emcee_cost(nll, prior, draws, moves):
    """Return [evaluations, seconds] divided by ESS, for walkers that start at some of `draws`."""
    evaluator = VectorizedNLLEvaluator(nll, prior, "prior")
    target = TargetDensity(evaluator, prior)  # the density that ecolik samples
    walker_count = max(MIN_WALKER_COUNT, 4 * draws.shape[1])
    starts = np.random.default_rng(1).choice(np.unique(draws, axis=0), walker_count, replace=False)
    sampler = emcee.EnsembleSampler(
        *starts.shape, lambda points: -target(points), moves=moves, vectorize=True
    )
    random_state = np.random.RandomState(1).get_state()
    start_time = time.perf_counter()
    initial_state = emcee.State(target.transform.unconstrain(starts), random_state=random_state)
    sampler.run_mcmc(initial_state, STEP_COUNT)
    seconds = time.perf_counter() - start_time
    chains = sampler.get_chain().swapaxes(0, 1)
    return np.array([walker_count * STEP_COUNT, seconds]) / estimate_effective_sample_size(chains)


@np.errstate(all="ignore")
def run_benchmark():
    columns = [
        f"{metric}, of emcee's {move_name}"
        for move_name in MOVE_FACTORIES
        for metric in ("Evaluations", "Time")
    ]
    print_header("Posterior: parameters × observations", *columns)
    ratio_rows = []
    for name, make_model in MODEL_FACTORIES.items():
        nll, prior = make_model()
        draws, ecolik_cost = sample_with_ecolik(nll, prior)
        emcee_costs = [
            measure_emcee_cost(nll, prior, draws, make_moves())
            for make_moves in MOVE_FACTORIES.values()
        ]
        ratios = np.ravel(ecolik_cost / emcee_costs)
        ratio_rows.append(ratios)
        print_row(name, *ratios.round(2))
    print_row("Median", *np.median(ratio_rows, axis=0).round(2))
