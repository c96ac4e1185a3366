"""Rank-normalised split R-hat, and bulk and tail effective sample size (ESS).

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Every `chains`
argument holds one parameter, with shape (chain, draw).
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, special, stats

from ecolik.core.typing import Array

TAIL_PROBABILITIES = (0.05, 0.95)  # the tail ESS is the lower ESS of these two quantiles


class Diagnostics(NamedTuple):
    r_hat: float
    ess_bulk: float
    ess_tail: float

    @property
    def min_ess(self) -> float:
        return min(self.ess_bulk, self.ess_tail)


def compute_diagnostics(chains: Array) -> Diagnostics:
    """Split each chain in two to detect trends, and use ranks for robustness to heavy tails."""
    split_chains = np.concatenate(np.split(chains, 2, axis=1))
    scores = _normalize_ranks(split_chains)
    folded_scores = _normalize_ranks(abs(split_chains - np.median(split_chains)))
    tail_indicators = [
        (split_chains <= quantile).astype(float)
        for quantile in np.quantile(split_chains, TAIL_PROBABILITIES)
    ]
    return Diagnostics(
        r_hat=max(_compute_r_hat(scores), _compute_r_hat(folded_scores)),
        ess_bulk=_compute_ess(scores),
        ess_tail=min(map(_compute_ess, tail_indicators)),
    )


def _normalize_ranks(chains: Array) -> Array:
    """Replace each draw by the normal score of its rank among all draws."""
    ranks = stats.rankdata(chains).reshape(chains.shape)
    return special.ndtri((ranks - 3 / 8) / (chains.size + 1 / 4))  # Blom's offsets


def _compute_variances(chains: Array) -> tuple[float, float]:
    """Return the within-chain variance, and the total, which adds the variance of chain means."""
    within_variance = chains.var(axis=1, ddof=1).mean()
    total_variance = chains.var(axis=1).mean() + chains.mean(axis=1).var(ddof=1)
    return within_variance, total_variance


def _compute_r_hat(chains: Array) -> float:
    within_variance, total_variance = _compute_variances(chains)
    return float(np.sqrt(total_variance / within_variance))


def _compute_ess(chains: Array) -> float:
    """Sum the autocorrelations by the initial monotone sequence estimator (Geyer 1992)."""
    draw_count = chains.shape[1]
    within_variance, total_variance = _compute_variances(chains)
    spectrum = fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * draw_count)
    autocovariance = fft.irfft((abs(spectrum) ** 2).mean(axis=0))[:draw_count] / draw_count
    autocorrelation = np.append(1, 1 - (within_variance - autocovariance[1:]) / total_variance)
    # The true sums over pairs of lags are positive and decreasing, so any departure is noise.
    pair_sums = autocorrelation[: draw_count // 2 * 2].reshape(-1, 2).sum(axis=1)
    pair_sums = np.minimum.accumulate(pair_sums)
    return float(chains.size / (2 * pair_sums[pair_sums > 0].sum() - 1))
