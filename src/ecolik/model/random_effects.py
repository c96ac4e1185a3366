"""Marginalisation of a random intercept by adaptive Gauss-Hermite quadrature.

A group with much data has a narrow integrand, which fixed nodes would miss. So each group's nodes
are shifted and scaled to the conditional mean and SD of its effect (Naylor and Smith 1982), and
their number is doubled until the integral converges. Arrays have shape (nodes, sets, groups), or
its trailing part, where a *set* is one set of parameter values in a batch.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ecolik.core.typing import Array

NODE_COUNTS = (9, 19, 39, 79, 159)  # the first rule adapts the nodes
QUADRATURE_TOL = 1e-3  # between two rules, in a group's log-likelihood; the finer is far closer
ADAPTATION_TOL = 0.5  # conditional SDs: the first rule measures so small a shift accurately
FROZEN_NODE_COUNTS = ((5, 9, 13), (19, 27), (39,), (79,), (159,))  # each tuple takes one call
MAX_ADAPTATION_STEPS = 60  # usually 1 or 2, but each reduces a count's mean only by a factor of e
# The rule resolves an integrand whose moments, in units of the nodes' scale, are within these.
MIN_RESOLVED_SD = 1 / 2
MAX_RESOLVED_MEAN = 2

# Maps set indices and (nodes, sets, rows) effects to log densities of that shape.
LogDensityFunction = Callable[[Array, Array], Array]


class FrozenRule(NamedTuple):
    """Nodes adapted at one set of parameter values, and reused for finite differences around it.

    That takes one pass for each set, and makes the differences exactly smooth. A model with no
    groups has the trivial rule: one node, with each row as its own group.
    """

    groups: "RandomIntercept | None"
    effects: Array  # (nodes, 1, rows)
    log_likelihoods: Array  # (nodes, 1, groups), conditional on the effect at each node
    weights: Array  # (nodes, 1, groups): each node's fraction of its group's integral

    def compute_changes(self, log_densities: Array, set_count: int) -> Array:
        """Return (sets, groups) changes in log-likelihood, from the rows' new log densities."""
        shape = (len(self.effects), set_count, self.effects.shape[-1])
        log_densities = np.broadcast_to(log_densities, shape)
        if not self.groups:
            return (log_densities - self.log_likelihoods)[0]
        ratios = np.expm1(self.groups.sum_by_group(log_densities) - self.log_likelihoods)
        return np.log1p(np.sum(self.weights * ratios, axis=0, where=self.weights > 0))


class RandomIntercept:
    """One standard normal effect for each distinct label in `labels`."""

    def __init__(self, labels: ArrayLike, row_count: int) -> None:
        self.codes = factorize_labels(labels, row_count, "groups")
        self.sizes = np.bincount(self.codes)
        if len(self.sizes) < 2:
            raise ValueError(
                "All the rows are in one group, and an SD among groups needs at least 2."
            )
        is_sorted = (np.diff(self.codes) >= 0).all()
        self._row_order = None if is_sorted else self.codes.argsort()
        self._offsets = self.sizes.cumsum() - self.sizes
        self._cached_centers = np.zeros((1, len(self.sizes)))
        self._cached_scales = np.ones((1, len(self.sizes)))

    def sum_by_group(self, row_values: Array) -> Array:
        """Reduce (..., rows) to (..., groups)."""
        if self._row_order is not None:
            row_values = row_values.take(self._row_order, axis=-1)
        return np.add.reduceat(row_values, self._offsets, axis=-1)

    def subtract_group_means(self, row_values: Array) -> Array:
        return row_values - (self.sum_by_group(row_values) / self.sizes)[..., self.codes]

    def draw_effects(self, size: int, rng: np.random.Generator) -> Array:
        """Return (size, rows) effects, which are equal within each group."""
        return rng.normal(size=(size, len(self.sizes)))[:, self.codes]

    @np.errstate(all="ignore")
    def marginalize(self, log_density: LogDensityFunction, set_count: int) -> tuple[Array, Array]:
        """Return the (sets, groups) log-likelihoods, and an error estimate for each set.

        The error is the largest change that the last doubling of the nodes made. Only the sets that
        have not converged are refined, since a sampler proposes some extreme ones.
        """
        centers, scales, log_integrals = self._adapt_nodes(log_density, set_count)
        errors = np.zeros(set_count)
        active = np.arange(set_count)
        for node_count in NODE_COUNTS[1:]:
            log_integrand = self._compute_log_integrand(
                log_density, active, centers[active], scales[active], node_count
            )
            refined, _ = _integrate(log_integrand, scales[active])
            errors[active] = np.nanmax(abs(refined - log_integrals[active]), axis=1, initial=0)
            log_integrals[active] = refined
            active = active[errors[active] >= QUADRATURE_TOL]
            if not len(active):
                break
        best_set = log_integrals.sum(axis=1).argmax()
        if errors[best_set] < QUADRATURE_TOL:
            self._cached_centers, self._cached_scales = centers[[best_set]], scales[[best_set]]
        return log_integrals, errors

    @np.errstate(all="ignore")
    def freeze_rule(self, log_density: LogDensityFunction, tolerance: float) -> FrozenRule:
        """Return, for one set, the coarsest rule whose conditional moments match the next one's.

        The errors in the effects' conditional means and variances are about those of the rule's
        gradient and Hessian, in standard errors. Their root mean square is within `tolerance`.
        """
        centers, scales, _ = self._adapt_nodes(log_density, 1)
        rules = itertools.chain.from_iterable(
            self._make_rules(log_density, centers, scales, counts) for counts in FROZEN_NODE_COUNTS
        )
        coarse, coarse_moments = next(rules)
        for fine, fine_moments in rules:
            errors = (fine_moments - coarse_moments) / [scales, scales**2]
            if not np.sqrt(np.mean(errors**2)) > tolerance:
                break
            coarse, coarse_moments = fine, fine_moments
        return coarse

    def _make_rules(
        self, log_density: LogDensityFunction, centers: Array, scales: Array, counts: Sequence[int]
    ) -> Iterator[tuple[FrozenRule, Array]]:
        """Yield each rule, with (2, 1, groups) moments of its standardised nodes, in one call."""
        nodes = np.concatenate([_get_hermite_rule(count)[0] for count in counts])
        effects = centers + scales * nodes
        row_effects = effects.take(self.codes, axis=-1)
        logs = np.fmax(self.sum_by_group(log_density(np.array([0]), row_effects)), -math.inf)
        for start, stop in itertools.pairwise([0, *itertools.accumulate(counts)]):
            part = slice(start, stop)
            _, weights = _integrate(logs[part] - effects[part] ** 2 / 2, scales)
            moments = np.sum(weights * [nodes[part], nodes[part] ** 2], axis=1)
            yield FrozenRule(self, row_effects[part], logs[part], weights), moments

    def _adapt_nodes(
        self, log_density: LogDensityFunction, set_count: int
    ) -> tuple[Array, Array, Array]:
        """Return the effects' conditional means and SDs, and the coarsest rule's log integrals."""
        centers = np.repeat(self._cached_centers, set_count, axis=0)
        scales = np.repeat(self._cached_scales, set_count, axis=0)
        log_integrals = np.empty_like(centers)
        active = np.arange(set_count)
        for _ in range(MAX_ADAPTATION_STEPS):
            center, scale = centers[active], scales[active]
            log_integrand = self._compute_log_integrand(
                log_density, active, center, scale, NODE_COUNTS[0]
            )
            log_integrals[active], weights = _integrate(log_integrand, scale)
            centers[active], scales[active] = _update_nodes(log_integrand, weights, center, scale)
            shifts = (abs(centers[active] - center) + abs(scales[active] - scale)) / scales[active]
            active = active[shifts.max(axis=1) > ADAPTATION_TOL]
            if not len(active):
                break
        return centers, scales, log_integrals

    def _compute_log_integrand(
        self,
        log_density: LogDensityFunction,
        set_indices: Array,
        center: Array,
        scale: Array,
        node_count: int,
    ) -> Array:
        """Return the log of likelihood times normal kernel at each node, with -inf for NaN."""
        effects = center + scale * _get_hermite_rule(node_count)[0]
        row_logs = log_density(set_indices, effects.take(self.codes, axis=-1))
        return np.fmax(self.sum_by_group(row_logs) - effects**2 / 2, -math.inf)


@functools.cache
def _get_hermite_rule(node_count: int) -> tuple[Array, Array]:
    """Return (nodes, 1, 1) nodes and log weights, for an integrand that includes the kernel."""
    nodes, weights = np.reshape(special.roots_hermitenorm(node_count), (2, node_count, 1, 1))
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2


def _integrate(log_integrand: Array, scale: Array) -> tuple[Array, Array]:
    """Return the log of each integral, and each node's fraction of it."""
    log_terms = log_integrand + _get_hermite_rule(len(log_integrand))[1]
    log_max = log_terms.max(axis=0)
    terms = np.exp(log_terms - log_max)
    total = terms.sum(axis=0)
    return np.fmax(log_max + np.log(total * scale), -math.inf), terms / total


def _update_nodes(
    log_integrand: Array, weights: Array, center: Array, scale: Array
) -> tuple[Array, Array]:
    """Return the next centre and scale: the integrand's moments, if the rule resolves them."""
    nodes = _get_hermite_rule(len(log_integrand))[0]
    mean = (weights * nodes).sum(axis=0)
    sd = np.sqrt((weights * (nodes - mean) ** 2).sum(axis=0))
    is_resolved = (sd > MIN_RESOLVED_SD) & (abs(mean) < MAX_RESOLVED_MEAN)
    if is_resolved.all():
        return center + scale * mean, scale * sd

    # The mode is beyond the nodes, or between two. Take a Newton step from the middle three.
    middle = len(nodes) // 2
    left, central, right = log_integrand[middle - 1 : middle + 2]
    spacing = scale * nodes[middle + 1]
    curvature = np.maximum((2 * central - right - left) / spacing**2, 1)  # the kernel alone gives 1
    max_step = np.maximum(abs(center), 1)
    newton_step = np.clip((right - left) / (2 * spacing * curvature), -max_step, max_step)

    # If one of the three has zero density, contract about the best node. If all nodes do, reset.
    best_node = scale * nodes.ravel()[log_integrand.argmax(axis=0)]
    cases = [is_resolved, np.isfinite(curvature), np.isfinite(log_integrand).any(axis=0)]
    return (
        np.select(cases, [center + scale * mean, center + newton_step, center + best_node], 0),
        np.select(cases, [scale * sd, curvature**-0.5, scale / 2], 1),
    )


def factorize_labels(labels: ArrayLike, row_count: int, argument_name: str) -> Array:
    """Return an integer code for each row, numbering the labels from 0 in order of appearance."""
    cells = np.asarray(labels, dtype=object)
    if cells.shape != (row_count,):
        raise ValueError(
            f"{argument_name} needs one value for each of the {row_count} rows, but has shape "
            f"{cells.shape}."
        )
    for row, cell in enumerate(cells):
        if cell is None or (cell == cell) is False or type(cell).__name__ == "NAType":
            raise ValueError(f"{argument_name} has a missing value in data row {row + 1}.")
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(cell, len(codes)) for cell in cells])
