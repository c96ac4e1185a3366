"""Grid approximation: prior mass times likelihood in every cell, normalised by their sum."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ecolik.bayes.grid.axes import make_axis
from ecolik.bayes.grid.diagnostics import Cells, check_resolution, check_truncation
from ecolik.bayes.grid.result import GridPosterior
from ecolik.bayes.posterior import check_quadrature
from ecolik.bayes.priors import FLAT_PRIOR, CategoricalPrior, Prior, ProperPrior
from ecolik.core.errors import DOMAIN_ERRORS, WRONG_SIGN_ADVICE
from ecolik.core.formatting import format_parameters
from ecolik.core.numerics import RELATIVE_PERTURBATION
from ecolik.core.progress import Progress
from ecolik.core.typing import Array, Function
from ecolik.core.validation import check_mapping, check_names, check_sign
from ecolik.model.evaluator import NLLEvaluator, VectorizedNLLEvaluator

Grid = Mapping[str, Array]  # each parameter's values; the cells are their Cartesian product

MAX_CELLS = 20_000_000  # an array of this many floats takes 160 MB
CELLS_PER_CHUNK = 4096  # evaluated between progress updates


@np.errstate(all="ignore")  # some cells are often outside the NLL's domain
def grid_posterior(
    nll: Function,
    grid: Mapping[str, ArrayLike],
    prior: Mapping[str, Any] | None = None,
    *,
    vectorized: bool = False,
) -> GridPosterior:
    """The posterior over every combination of the values in `grid`.

    Each value stands for a cell that reaches half-way to its neighbours. Values at which the NLL
    is nan or inf are impossible. The NLL is also tried beyond the grid, to see what it cuts off.

    Parameters
    ----------
    nll
        A function of named scalar parameters that returns one number.
    grid
        Increasing values for each parameter, at any spacing: 20 million combinations at most.
    prior
        A SciPy distribution for any parameter. One with no prior has a flat one. For separate
        hypotheses, give a list of their weights or a discrete distribution.
    vectorized
        Much faster, if the NLL broadcasts. Each parameter then arrives as a column, with a row
        for each cell, and the NLL must add up its data with ``.sum(axis=-1)``.

    Raises
    ------
    ValueError
        If the grid cuts off over 2% of the posterior, or is too coarse to place its mean and
        interval within a tenth of a posterior SD.

    Examples
    --------
    >>> def nll(p):
    ...     return -stats.binom.logpmf(3, 10, p)
    >>> grid = {"p": np.linspace(0, 1, 1001)}
    >>> frog = grid_posterior(nll, grid, {"p": stats.beta(15, 5)})
    >>> print(f"{frog.mean['p']:.3f}, from {frog.interval('p'):.3f}")
    0.600, from 0.423 to 0.765
    """
    evaluator_type = VectorizedNLLEvaluator if vectorized else NLLEvaluator
    evaluator = evaluator_type(nll, grid, "grid")
    prior = prior or {}
    check_mapping(prior, "prior")
    check_names(prior, grid, "the parameters in grid")
    values = {name: _parse_axis_values(name, grid[name]) for name in grid}
    priors = {
        name: _parse_prior(name, values[name], prior[name]) if name in prior else FLAT_PRIOR
        for name in grid
    }
    _check_cell_count(values)

    nlls = _evaluate_grid(evaluator, values)
    best_values, slices = _get_slices_through_minimum(nlls, values)
    axes = {}
    for name in grid:
        slice_nll = functools.partial(_evaluate_slice, evaluator, best_values, name)
        axes[name] = make_axis(name, values[name], priors[name], slices[name], slice_nll)

    log_posterior = _compute_outer_sum([axis.log_prior() for axis in axes.values()]) - nlls
    log_normalizer = special.logsumexp(log_posterior)
    if not math.isfinite(log_normalizer):
        center = {name: axis[len(axis) // 2] for name, axis in values.items()}
        raise ValueError(
            "The posterior is zero everywhere on the grid. "
            f"{evaluator.explain_nonfinite_nll(center)} If the data are valid, check that the grid "
            "includes values that both they and the prior allow."
        )
    probability = np.exp(log_posterior - log_normalizer)
    cautions = check_truncation(
        axes, lambda cells: _compute_log_mass(evaluator, cells) - log_normalizer
    )
    check_resolution(axes, probability)
    posterior = GridPosterior(axes, probability, cautions)
    check_quadrature(evaluator, posterior)
    return posterior


def _parse_axis_values(name: str, argument: ArrayLike) -> Array:
    values = np.array(argument)
    if values.ndim != 1 or values.size < 2 or values.dtype.kind not in "if":
        raise ValueError(
            f"The grid for {name} must be a sequence of two or more numbers, as from np.linspace; "
            f"got shape {values.shape} and dtype {values.dtype}."
        )
    is_valid = np.isfinite(values) & np.append(True, np.diff(values) > 0)
    if not is_valid.all():
        index = is_valid.argmin()
        raise ValueError(
            f"The grid for {name} must be finite and strictly increasing; got {values[index]:g} at "
            f"index {index}."
        )
    return values


def _parse_prior(name: str, values: Array, argument: Any) -> Prior:
    """Accept a SciPy distribution of one scalar, or a weight for each of `values`."""
    if np.ndim(argument):
        return CategoricalPrior(argument, values, name)
    prior = ProperPrior(argument, name)
    if np.ndim(prior.low):
        raise ValueError(
            f"The prior for {name} has shape {np.shape(prior.low)}, but a grid needs scalar "
            "parameters. For a vector, use ecolik.sample."
        )
    return prior


def _check_cell_count(grid: Grid) -> None:
    cell_count = math.prod(map(len, grid.values()))
    if cell_count > MAX_CELLS:
        raise ValueError(
            f"This grid has {cell_count:,} cells, and the limit is {MAX_CELLS:,}. Use fewer values "
            "over a narrower range, or ecolik.sample if there are more than three parameters."
        )


def _evaluate_grid(evaluator: NLLEvaluator, grid: Grid) -> Array:
    """Return the NLL in every cell, retrying infinite boundary cells slightly further inside.

    At a bound, such as p = 0, the NLL may be NaN from 0 * log(0) although its limit is finite.
    """
    # The evaluator's first call tests for missing data, so use a cell that is likely to be valid.
    evaluator.evaluate_batch({name: values[[len(values) // 2]] for name, values in grid.items()})
    nlls = _evaluate_cells(evaluator, grid)

    inset_grid = {name: values.copy() for name, values in grid.items()}
    for values in inset_grid.values():
        offsets = RELATIVE_PERTURBATION * (values[[1, -2]] - values[[0, -1]])
        values[[0, -1]] += offsets.astype(values.dtype)  # integers do not move
    is_inset = _compute_outer_sum([inset_grid[name] != grid[name] for name in grid])
    indices = np.nonzero(is_inset & (nlls == np.inf))
    nlls[indices] = evaluator.evaluate_batch(_get_cell_values(inset_grid, indices))
    return nlls


def _evaluate_cells(evaluator: NLLEvaluator, grid: Grid) -> Array:
    """Return the NLL at every combination of values, with one axis for each parameter."""
    nlls = np.empty(tuple(map(len, grid.values())))
    with Progress() as progress:
        for start in range(0, nlls.size, CELLS_PER_CHUNK):
            progress.update("Evaluating the grid: {:.0%}", start / nlls.size)
            stop = min(start + CELLS_PER_CHUNK, nlls.size)
            indices = np.unravel_index(np.arange(start, stop), nlls.shape)
            nlls[indices] = evaluator.evaluate_batch(_get_cell_values(grid, indices))
    return nlls


def _get_cell_values(grid: Grid, indices: tuple[Any, ...]) -> dict[str, Any]:
    """Return each parameter's values at `indices`, which has an index or array for each axis."""
    return {name: grid[name][index] for name, index in zip(grid, indices, strict=True)}


def _get_slices_through_minimum(nlls: Array, grid: Grid) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the values with the lowest NLL, and the NLLs along each axis through that cell.

    Raise ValueError if these suggest that the NLL has the wrong sign.
    """
    best_index: Any = np.unravel_index(nlls.argmin(), nlls.shape)
    best_values = _get_cell_values(grid, best_index)
    if nlls[best_index] == -math.inf:
        raise ValueError(
            f"The NLL is -inf at {format_parameters(best_values)}. {WRONG_SIGN_ADVICE}"
        )
    slices = {}
    for dimension, name in enumerate(grid):
        slices[name] = nlls[*best_index[:dimension], :, *best_index[dimension + 1 :]]
        check_sign(name, slices[name])
    return best_values, slices


def _evaluate_slice(
    evaluator: NLLEvaluator, best_values: Mapping[str, Any], name: str, value: Any
) -> float:
    """Return the NLL at `best_values` with `name` set to `value`, or inf outside its domain."""
    values = {**best_values, name: value}
    cell = {key: (np.array([values[key]]), np.zeros(1)) for key in values}
    try:
        return -_compute_log_mass(evaluator, cell)
    except TypeError:  # the NLL may accept only integers
        return math.inf


def _compute_log_mass(evaluator: NLLEvaluator, cells: Cells) -> float:
    """Return the log of the sum of prior mass times likelihood over `cells`.

    These cells are not in the user's grid, so a domain error counts as a mass of zero.
    """
    try:
        nlls = _evaluate_cells(evaluator, {name: values for name, (values, _) in cells.items()})
    except DOMAIN_ERRORS:
        return -math.inf
    log_prior = _compute_outer_sum([log_prior for _, log_prior in cells.values()])
    return float(special.logsumexp(np.where(np.isfinite(nlls), log_prior - nlls, -math.inf)))


def _compute_outer_sum(vectors: list[Any]) -> Any:
    """Return an array with one axis for each vector. For booleans, the sum is a logical or."""
    return functools.reduce(np.add.outer, vectors)
