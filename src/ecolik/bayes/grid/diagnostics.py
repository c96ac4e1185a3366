"""Checks of a grid posterior for truncation, impropriety and discretisation error."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from scipy import special

from ecolik.bayes.grid.axes import LOWER_END, UPPER_END, Axis
from ecolik.bayes.marginal import Marginal
from ecolik.bayes.priors import FLAT_PRIOR
from ecolik.core.numerics import RELATIVE_PERTURBATION
from ecolik.core.typing import Array

Cells = Mapping[str, tuple[Array, Array]]  # each parameter's values, and their log prior masses
LogMassFunction = Callable[[Cells], float]  # the log of their posterior mass, relative to the grid
Side = tuple[str, int]  # a parameter name, and LOWER_END or UPPER_END

# Fractions of the posterior.
MAX_TRUNCATED_MASS = 0.02  # a 95% interval leaves only 0.025 in each tail
NEGLIGIBLE_MASS = 1e-3  # less than this beyond one side gets no caution

MAX_TAIL_WIDTHS = 1000  # in grid widths: a tail that extends this far is treated as infinite
MIN_IMPROPER_TAIL_LAYERS = 7  # a tail with fewer layers is too short to show that it is improper
LAYER_LOG_MASS_TOL = 1e-3  # a smaller decrease from one layer to the next counts as none
NEGLIGIBLE_LOG_LIKELIHOOD_RATIO = math.log(1e-9)  # between nearby values: the lesser counts as zero

SUMMARY_PROBABILITIES = (0.025, 0.1, 0.9, 0.975)  # the endpoints of the 80% and 95% intervals
MAX_COARSENING_SHIFT = 0.14  # in posterior SDs; the full grid's error is then under about 0.1
MAX_CELL_CONCENTRATION = 0.7  # of a row's mass in one cell: the conditional SD is about half a step

WEIGHTS_ADVICE = "If its values are the only hypotheses, give a list of their weights as the prior."


def check_truncation(
    axes: Mapping[str, Axis], compute_log_mass: LogMassFunction
) -> tuple[str, ...]:
    """Reject an improper or heavily truncated posterior, and return cautions for smaller losses."""
    tails = _integrate_tails(axes, compute_log_mass)
    log_total_mass = special.logsumexp([0, *itertools.chain(*tails.values())])
    truncated_masses = {
        side: float(np.exp(np.array(layer_log_masses) - log_total_mass).sum())
        for side, layer_log_masses in tails.items()
    }
    descriptions = {
        side: _format_side(axes, side)
        for side in sorted(truncated_masses, key=lambda side: -truncated_masses[side])
        if truncated_masses[side] > NEGLIGIBLE_MASS
    }
    for (name, end), description in descriptions.items():
        if axes[name].prior is FLAT_PRIOR and _is_improper_tail(tails[name, end]):
            raise ValueError(
                f"The likelihood does not decay {description}, so with a flat prior the posterior "
                f"is improper, and no grid could hold it. Give {name} a proper prior. If it cannot "
                "really go there, give one that ends at its limit, such as stats.uniform(0, 1)."
            )
    total_truncated_mass = sum(truncated_masses.values())
    if total_truncated_mass > MAX_TRUNCATED_MASS:
        raise ValueError(
            f"The grid cuts off roughly {total_truncated_mass:.0%} of the posterior, "
            f"{' and '.join(descriptions.values())}. Widen it or, if that is a real limit, give a "
            f"prior that ends there. {WEIGHTS_ADVICE}"
        )
    return tuple(
        f"The grid cuts off roughly {100 * truncated_masses[side]:.1g}% of the posterior "
        f"{description}. Widen it, unless you mean that as a limit."
        for side, description in descriptions.items()
    )


def _format_side(axes: Mapping[str, Axis], side: Side) -> str:
    name, end = side
    direction = "below" if end == LOWER_END else "above"
    return f"{direction} {name} = {axes[name].values[end]:g}"


def _is_improper_tail(layer_log_masses: list[float]) -> bool:
    """Detect a long tail whose outermost layer has no less mass than the one before."""
    return (
        len(layer_log_masses) >= MIN_IMPROPER_TAIL_LAYERS
        and layer_log_masses[-1] > layer_log_masses[-2] - LAYER_LOG_MASS_TOL
    )


def _integrate_tails(
    axes: Mapping[str, Axis], compute_log_mass: LogMassFunction
) -> dict[Side, list[float]]:
    """Extend every side by layers of cells until all are negligible, and return their log masses.

    A layer is one exterior cell of one parameter, crossed with all cells so far of the others.
    """
    cells = {name: (axis.values, axis.log_prior()) for name, axis in axes.items()}
    layer_iterators = {
        (name, end): _iter_tail_layers(name, axis, end, cells, compute_log_mass)
        for name, axis in axes.items()
        for end in (LOWER_END, UPPER_END)
    }
    tails: dict[Side, list[float]] = {side: [] for side in layer_iterators}
    has_significant_tail = True
    while has_significant_tail:
        has_significant_tail = False
        for (name, end), layers in layer_iterators.items():
            if (layer := next(layers, None)) is None:
                continue
            layer_log_prior = layer.log_prior()
            log_mass = compute_log_mass(cells | {name: (layer.values, layer_log_prior)})
            tails[name, end].append(log_mass)
            values, log_prior = cells[name]
            cells[name] = np.append(values, layer.values), np.append(log_prior, layer_log_prior)
            # Extrapolate this layer's density, as a constant, over MAX_TAIL_WIDTHS.
            width_ratio = MAX_TAIL_WIDTHS * np.ptp(axes[name].edges) / np.ptp(layer.edges)
            if width_ratio > 1 and np.exp(log_mass) * width_ratio > NEGLIGIBLE_MASS:
                has_significant_tail = True
    return tails


def _iter_tail_layers(
    name: str, axis: Axis, end: int, cells: Cells, compute_log_mass: LogMassFunction
) -> Iterator[Axis]:
    """Return the exterior cells at `end`, up to any zero of the likelihood just outside the grid.

    Beyond such a zero the NLL is outside its domain, even if it is finite: p**2 for p < 0, or
    gammaln(N - seen + 1) for N < seen.
    """

    def log_likelihood(value: float) -> float:
        return compute_log_mass({**cells, name: (np.array([value]), np.zeros(1))})

    layers = axis.iter_exterior_cells(end)
    if not any(axis.iter_exterior_cells(end)):  # the NLL may be undefined outside the prior
        return layers
    end_value, inner_value = axis.values[[0, 1] if end == LOWER_END else [-1, -2]]
    direction = np.sign(end_value - inner_value)
    if (axis.values % 1 == 0).all():
        outer_value = end_value + direction
    else:
        outer_value = end_value + RELATIVE_PERTURBATION * (end_value - inner_value)
    if log_likelihood(outer_value) < log_likelihood(inner_value) + NEGLIGIBLE_LOG_LIKELIHOOD_RATIO:
        return itertools.takewhile(
            lambda layer: direction * (outer_value - layer.values[0]) > 0, layers
        )
    return layers


def check_resolution(axes: Mapping[str, Axis], probability: Array) -> None:
    """Reject a grid whose summaries change when every other value of one axis is dropped.

    Also reject a ridge that is narrower than a step along two axes, which coarsening cannot detect.
    """
    summaries, sds = _compute_summaries(axes, probability)
    concentrations = {
        name: probability.max(axis=dimension).sum()
        for dimension, (name, axis) in enumerate(axes.items())
        if any(axis.iter_coarsened_axes())
    }
    narrow_names = [
        name for name in concentrations if concentrations[name] > MAX_CELL_CONCENTRATION
    ]
    for dimension, (name, axis) in enumerate(axes.items()):
        if name in narrow_names[1:]:
            raise _make_resolution_error(
                name,
                f"with the other parameters fixed, one value has {concentrations[name]:.0%} of the "
                f"probability (maximum {MAX_CELL_CONCENTRATION:.0%})",
            )
        log_prior = axis.log_prior()
        for indices, coarse_axis in axis.iter_coarsened_axes():
            prior_ratios = np.exp(coarse_axis.log_prior() - log_prior[indices])
            prior_ratios = np.nan_to_num(prior_ratios, posinf=0)
            weights = np.moveaxis(probability, dimension, -1)[..., indices] * prior_ratios
            weights = np.moveaxis(weights, -1, dimension)
            coarse_summaries, _ = _compute_summaries({**axes, name: coarse_axis}, weights)
            _check_coarsening_shifts(name, abs(coarse_summaries - summaries), sds)


def _check_coarsening_shifts(name: str, shifts: Array, sds: Array) -> None:
    if np.isnan(shifts).any():
        raise _make_resolution_error(name, "dropping every other value leaves no probability")
    if not (shifts < MAX_COARSENING_SHIFT * sds).all():
        raise _make_resolution_error(
            name,
            f"dropping every other value moves a mean or quantile by {(shifts / sds).max():.3g} "
            f"posterior SDs (maximum {MAX_COARSENING_SHIFT})",
        )


def _make_resolution_error(name: str, cause: str) -> ValueError:
    return ValueError(
        f"The grid is too coarse in {name}: {cause}. Use closer values, or ecolik.sample. "
        f"{WEIGHTS_ADVICE}"
    )


def _compute_summaries(axes: Mapping[str, Axis], weights: Array) -> tuple[Array, Array]:
    """Return the (n, 5) means and quantiles and the (n, 1) SDs of n parameters.

    `weights` is the unnormalised mass of each cell, which is taken as uniform within the cell.
    """
    summaries = []
    sds = []
    for dimension, axis in enumerate(axes.values()):
        probability = marginalize_to_axis(dimension, weights) / weights.sum()
        marginal = Marginal(axis.values, axis.edges, probability)
        centers = (axis.edges[1:] + axis.edges[:-1]) / 2
        within_cell_variances = np.diff(axis.edges) ** 2 / 12
        mean = probability @ centers
        summaries.append([mean, *map(marginal.quantile, SUMMARY_PROBABILITIES)])
        sds.append([np.sqrt(probability @ ((centers - mean) ** 2 + within_cell_variances))])
    return np.array(summaries), np.array(sds)


def marginalize_to_axis(dimension: int, weights: Array) -> Array:
    """Sum `weights` over every axis except `dimension`."""
    return weights.sum(axis=tuple(other for other in range(weights.ndim) if other != dimension))
