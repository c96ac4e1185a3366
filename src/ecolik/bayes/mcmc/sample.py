"""Adaptive Metropolis-Hastings, in rounds of increasing length until the diagnostics pass."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ecolik.bayes.mcmc.diagnostics import Diagnostics, compute_diagnostics
from ecolik.bayes.mcmc.metropolis import run_chains
from ecolik.bayes.mcmc.modes import find_modes
from ecolik.bayes.mcmc.proposal import MixtureProposal
from ecolik.bayes.mcmc.result import SampledPosterior
from ecolik.bayes.mcmc.target import TargetDensity
from ecolik.bayes.posterior import check_quadrature
from ecolik.core.errors import FitError
from ecolik.core.formatting import join_with_and
from ecolik.core.typing import Array, Function
from ecolik.core.validation import check_mapping, check_names
from ecolik.model.evaluator import NLLEvaluator, VectorizedNLLEvaluator

CHAIN_COUNT = 16  # they advance together, so a vectorized NLL evaluates them all in one call
# Iterations per chain in each round. The proposal is refitted between rounds, and only the first
# sampling round to pass the diagnostics is kept.
WARMUP_ROUND_LENGTHS = (64, 128)
SAMPLING_ROUND_LENGTHS = (1024, 2048, 4096, 16384)
BURN_IN_DIVISOR = 4  # the first 1/4 of a round is not used to refit the proposal

MAX_PARAMETERS = 60  # beyond this, even a normal posterior takes minutes, or fails
MAX_R_HAT = 1.01  # Vehtari et al. (2021)
MIN_ESS = 1000  # gives an endpoint of a 95% interval to about 0.1 SD
MAX_FRACTION_AT_BOUND = 0.01  # more could move an endpoint of a 95% interval


@np.errstate(all="ignore")  # proposals are routinely outside the NLL's domain
def sample(
    nll: Function,
    prior: Mapping[str, Any],
    *,
    seed: int | np.random.Generator,
    start: Mapping[str, Any] | None = None,
    vectorized: bool = False,
) -> SampledPosterior:
    """Draws from the posterior, by Markov chain Monte Carlo (MCMC). There is nothing to tune.

    It runs until every R-hat is below 1.01 and every effective sample size is above 1,000. It
    suits up to about 20 parameters. For more, use PyMC or Stan.

    Parameters
    ----------
    nll
        A function of named parameters that returns one number.
    prior
        A continuous SciPy distribution for each parameter, which also sets its bounds. One with
        arrays for arguments, such as ``stats.norm(np.zeros(4), 2)``, makes its parameter a vector.
    seed
        The same seed gives the same draws.
    start
        Values for any parameters, in case it is hard to find some that make the data possible.
    vectorized
        Much faster, if the NLL broadcasts. A number then arrives as a column, and a vector as
        rows (index it with ``mu[..., group]``). Add up the data with ``.sum(axis=-1)``.

    Raises
    ------
    FitError
        If the chains do not agree within 380,000 steps in all.

    Examples
    --------
    >>> def nll(p):
    ...     return -stats.binom.logpmf(3, 10, p)
    >>> frog = sample(nll, {"p": stats.beta(15, 5)}, seed=1, vectorized=True)
    >>> print(f"{frog.mean['p']:.1f}, from {frog.interval('p'):.1f}")
    0.6, from 0.4 to 0.8
    """
    evaluator_type = VectorizedNLLEvaluator if vectorized else NLLEvaluator
    evaluator = evaluator_type(nll, prior, "prior")
    start = start or {}
    check_mapping(start, "start")
    target = TargetDensity(evaluator, prior)
    rng = np.random.default_rng(seed)
    check_names(start, target.layout.get_valid_keys(), "the parameters in prior")
    parameter_count = len(target.layout.labels)
    if parameter_count > MAX_PARAMETERS:
        raise FitError(
            f"This model has too many parameters for ecolik.sample: {parameter_count}, where about "
            f"20 suit it and {MAX_PARAMETERS} is the limit. Use PyMC or Stan. If most are random "
            "effects, average over them with ecolik.Model(groups=)."
        )

    with target.progress:
        proposal = MixtureProposal(target, find_modes(target, start, rng))
        points = proposal.draw_t_mixture(CHAIN_COUNT, rng)
        for iteration_count in WARMUP_ROUND_LENGTHS + SAMPLING_ROUND_LENGTHS:
            chains = run_chains(target, proposal, points, iteration_count, rng)
            if iteration_count in SAMPLING_ROUND_LENGTHS:
                draws = target.transform.constrain(chains)
                diagnostics = [
                    compute_diagnostics(draws[..., index]) for index in range(parameter_count)
                ]
                if all(map(_has_converged, diagnostics)):
                    _check_draws_resolvable(target, draws)
                    posterior = SampledPosterior(target.layout, draws, diagnostics)
                    check_quadrature(evaluator, posterior)
                    return posterior
            points = chains[:, -1]
            burn_in_count = iteration_count // BURN_IN_DIVISOR
            proposal = proposal.fit_to_draws(np.concatenate(chains[:, burn_in_count:]))
    raise _make_convergence_error(target.layout.labels, diagnostics, len(proposal.modes))


def _has_converged(diagnostic: Diagnostics) -> bool:
    return diagnostic.r_hat < MAX_R_HAT and diagnostic.min_ess > MIN_ESS


def _check_draws_resolvable(target: TargetDensity, draws: Array) -> None:
    """Reject (chain, draw, parameter) `draws` if too many are indistinguishable from a bound."""
    is_at_bound = target.transform.is_bounded & ~target.transform.is_resolvable(draws)
    fractions = is_at_bound.mean(axis=(0, 1))
    if fractions.max() > MAX_FRACTION_AT_BOUND:
        label = target.layout.labels[fractions.argmax()]
        raise FitError(
            f"{fractions.max():.1%} of the draws of {label} are within floating-point precision of "
            f"its bound (maximum {MAX_FRACTION_AT_BOUND:.0%}). Use a prior for {label} whose "
            "density is finite at the bound."
        )


def _make_convergence_error(
    labels: list[str], diagnostics: list[Diagnostics], mode_count: int
) -> FitError:
    failures = [
        f"{label} (R-hat {diagnostic.r_hat:.2f}, effective sample size {diagnostic.min_ess:.0f})"
        for label, diagnostic in zip(labels, diagnostics, strict=True)
        if not _has_converged(diagnostic)
    ]
    if mode_count > 1:
        advice = f"The posterior has {mode_count} modes: choose priors that allow just one."
    else:
        advice = (
            "The likely cause is a curved ridge or a funnel, where some parameters are weakly "
            "identified. Try more informative priors, or parameters that the data determine "
            "directly, such as a product in place of its factors. Average over random effects "
            "inside the NLL."
        )
    return FitError(
        f"The chains do not agree about {join_with_and(failures)}. R-hat must be below {MAX_R_HAT} "
        f"and the effective sample size above {MIN_ESS:,}. {advice} With over 20 parameters, use "
        "PyMC or Stan."
    )
