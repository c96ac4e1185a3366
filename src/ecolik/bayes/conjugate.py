"""The conjugate Beta-binomial update."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def beta_update(prior: Any, successes: ArrayLike, trials: ArrayLike) -> Any:
    """The Beta posterior of a probability, from a Beta prior and binomial counts.

    Examples
    --------
    >>> posterior = beta_update(stats.beta(15, 5), successes=3, trials=10)
    >>> print(f"{posterior.mean():.2f}")
    0.60
    """
    _check_beta_prior(prior)
    success_count, failure_count = _count_outcomes(successes, trials)
    shapes = dict(zip(["a", "b"], prior.args, strict=False)) | prior.kwds
    return stats.beta(shapes["a"] + success_count, shapes["b"] + failure_count)


def _check_beta_prior(prior: Any) -> None:
    if not hasattr(prior, "dist"):
        description = f"an object of type {type(prior).__name__}"
    elif prior.dist.name != "beta" or prior.support() != (0, 1):
        low, high = prior.support()
        description = f"a {prior.dist.name} distribution from {low} to {high}"
    else:
        return
    raise ValueError(
        "prior must be a Beta distribution from 0 to 1, with its parameters filled in, such as "
        f"stats.beta(1, 1); got {description}."
    )


def _count_outcomes(successes: ArrayLike, trials: ArrayLike) -> tuple[float, float]:
    """Validate the broadcast counts, and return the total successes and total failures."""
    successes, trials = np.broadcast_arrays(successes, trials)
    counts = np.array([successes, trials - successes])
    is_valid = ((counts >= 0) & (counts % 1 == 0)).all(axis=0)
    if not is_valid.all():
        index = np.argwhere(~is_valid)[0].tolist()
        location = f" at index {index}" if index else ""
        raise ValueError(
            "successes and trials must be integers, none missing, with successes from 0 to trials; "
            f"got successes={successes[*index]}, trials={trials[*index]}{location}."
        )
    return counts[0].sum().item(), counts[1].sum().item()
