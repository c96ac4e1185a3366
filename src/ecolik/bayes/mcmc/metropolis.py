"""Metropolis-Hastings, with a cycle of independence and random-walk proposals."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ecolik.bayes.mcmc.proposal import MixtureProposal
from ecolik.bayes.mcmc.target import TargetDensity
from ecolik.core.typing import Array

# One iteration in this many is a random walk. The rest are independence proposals, which mix far
# faster where the proposal fits the posterior.
RANDOM_WALK_PERIOD = 8
# Independence proposals per chain in one batch. The shortest warm-up round uses exactly one batch.
PROPOSAL_BATCH_SIZE = 8 * (RANDOM_WALK_PERIOD - 1)


class ChainState(NamedTuple):
    """The current or proposed state of every chain, with one row for each."""

    points: Array
    neg_log_posterior: Array
    log_proposal_density: Array  # under the independence proposal


def run_chains(
    target: TargetDensity,
    proposal: MixtureProposal,
    start_points: Array,
    iteration_count: int,
    rng: np.random.Generator,
) -> Array:
    """Run a chain from each row of `start_points`. Return shape (chain, iteration, parameter)."""
    chain_count, parameter_count = start_points.shape

    def evaluate_state(points: Array) -> ChainState:
        log_priors = target.compute_log_priors(points)
        neg_log_posterior = target(points, log_priors)
        return ChainState(points, neg_log_posterior, proposal.log_density(points, log_priors))

    def iter_independence_proposals() -> Iterator[ChainState]:
        """Draw and evaluate in batches, since these do not depend on the current state."""
        while True:
            batch = evaluate_state(proposal.draw_points(PROPOSAL_BATCH_SIZE * chain_count, rng))
            yield from map(ChainState, *(np.split(field, PROPOSAL_BATCH_SIZE) for field in batch))

    chains = np.empty((chain_count, iteration_count, parameter_count))
    current = evaluate_state(start_points.copy())
    independence_proposals = iter_independence_proposals()
    for iteration in range(iteration_count):
        if iteration % RANDOM_WALK_PERIOD:
            proposed = next(independence_proposals)
            # The proposal is not symmetric, so it needs the Hastings correction.
            log_acceptance_ratio = (
                current.neg_log_posterior
                - proposed.neg_log_posterior
                + current.log_proposal_density
                - proposed.log_proposal_density
            )
        else:
            steps = proposal.draw_random_walk_steps(chain_count, rng)
            proposed = evaluate_state(current.points + steps)
            log_acceptance_ratio = current.neg_log_posterior - proposed.neg_log_posterior
        is_accepted = np.log(rng.random(chain_count)) < log_acceptance_ratio
        for current_field, proposed_field in zip(current, proposed, strict=True):
            current_field[is_accepted] = proposed_field[is_accepted]
        chains[:, iteration] = current.points
    return chains
