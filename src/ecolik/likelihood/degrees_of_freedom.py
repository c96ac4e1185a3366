"""Residual degrees of freedom, and the choice of reference distribution for intervals and tests.

The rank of the mean's Jacobian is the number of fixed effects. Any further parameter is a
dispersion parameter, whose estimation calls for F in place of chi-squared. A model with groups has
two error strata, as a split-plot ANOVA does: one between groups, and one within them.
"""

import enum
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ecolik.core.errors import FitError
from ecolik.core.intervals import cutoff
from ecolik.core.numerics import RANK_TOL, compute_orthonormal_basis
from ecolik.core.typing import Array, BatchFunction
from ecolik.core.validation import check_level
from ecolik.likelihood.model_objective import ModelObjective
from ecolik.model.distributions import DistributionAdapter
from ecolik.model.random_effects import RandomIntercept
from ecolik.optimize.finite_differences import compute_central_differences

JACOBIAN_STEP = 1e-3  # standard errors: local for any mean function, and well above roundoff error
MIN_WITHIN_GROUP_INFORMATION = 1 / 2  # as a fraction: with less, the groups' SD dominates
MIN_DISPERSION_CUTOFF = 0.01  # keeps the estimate inside its interval, if it is strongly biased

Summary = Callable[[DistributionAdapter], Array]  # such as the mean, for each row


class Stratum(enum.Enum):
    """The units from which a dispersion is estimated. Each value is its display text."""

    ROWS = "rows"
    BETWEEN_GROUPS = "groups"
    WITHIN_GROUPS = "comparisons within groups"


class ReferenceDistribution(NamedTuple):
    """The null distribution of the likelihood ratio statistic: chi-squared, or a transformed F.

    In a normal linear model the statistic is ``unit_count * log(1 + df * F / residual_df)``, so the
    transformed F gives exactly the t and F intervals and tests. Elsewhere it is an approximation.
    """

    stratum: Stratum | None = None  # None for chi-squared
    unit_count: float = math.inf
    residual_df: float = math.inf
    dispersion_side: int = 0  # for a dispersion: the side, -1 or 1, towards which variance grows

    def get_endpoint_cutoff(self, level: float, side: int) -> float:
        """Return the cutoff for the endpoint on `side`. Only a dispersion's two sides differ.

        In a normal linear model, ``ratio = estimated variance / variance`` is chi-squared with
        `residual_df`, over `unit_count`. The cutoff is the profile's height at its quantile.
        """
        if not self.dispersion_side:
            return self.get_cutoff(level)
        is_upper = side == self.dispersion_side
        upper_tail = (1 + level) / 2 if is_upper else (1 - level) / 2
        ratio = special.chdtri(self.residual_df, upper_tail) / self.unit_count
        ratio = ratio if is_upper else max(ratio, 1)
        return max(self.unit_count / 2 * (ratio - 1 - math.log(ratio)), MIN_DISPERSION_CUTOFF)

    def get_cutoff(self, level: float = 0.95, df: int = 1) -> float:
        """Return half the statistic's quantile at `level`."""
        if not self.stratum:
            return cutoff(level, df)
        check_level(level)
        f_quantile = special.fdtri(df, self.residual_df, level)
        return self.unit_count / 2 * math.log1p(df * f_quantile / self.residual_df)

    def compute_p_value(self, deviance: float, df: int) -> float:
        if not self.stratum:
            return float(special.chdtrc(df, deviance))
        return float(special.fdtrc(df, self.residual_df, self.compute_f_statistic(deviance, df)))

    def compute_f_statistic(self, deviance: float, df: int) -> float:
        return float(special.expm1(deviance / self.unit_count) * self.residual_df / df)

    def get_wald_multiplier(self, level: float) -> float:
        """Return the half-width of a Wald interval, in maximum likelihood standard errors."""
        deviance = 2 * self.get_cutoff(level)
        if not self.stratum:
            return math.sqrt(deviance)
        return math.sqrt(self.unit_count * math.expm1(deviance / self.unit_count))

    def __str__(self) -> str:
        if not self.stratum:
            return "from chi-squared"
        return (
            f"widened for a dispersion estimated from {self.unit_count} {self.stratum.value} "
            f"({self.residual_df} df)"
        )


CHI_SQUARED = ReferenceDistribution()


class MeanJacobian:
    """Derivatives of each row's mean at `point`, with each parameter in units of its `scales`.

    `matrix` has shape (rows, n), for a group effect of zero, with each row divided by its SD.
    """

    def __init__(self, objective: ModelObjective, point: Array, scales: Array) -> None:
        self.model = objective.model
        self._objective = objective
        self._point = point
        self._basis = np.diag(JACOBIAN_STEP * scales)
        values = objective.unpack(objective.transform.constrain(point))
        self.distribution = self.model.build_distribution(values)
        self._row_scales = self.distribution.get_scale()
        self.matrix = self.compute_matrix(DistributionAdapter.get_location)
        self.rank = len(_compute_row_basis(self.matrix.T))

        # A dispersion parameter leaves the mean unchanged or, as a lognormal's can, the median.
        self.is_dispersion = _find_zero_columns(self.matrix)
        if self.rank < np.sum(~self.is_dispersion) and not self.distribution.is_discrete:
            median_matrix = self.compute_matrix(lambda distribution: distribution.ppf(0.5))
            self.is_dispersion |= _find_zero_columns(median_matrix)

    def differentiate(self, quantity: BatchFunction) -> Array:
        """Return the (n, ...) central differences of any function of points, on the same basis."""
        return compute_central_differences(quantity, self._point, 0, self._basis)[0]

    def compute_matrix(self, summary: Summary, effect: float = 0, columns: Any = ...) -> Array:
        """Return some `columns` of the Jacobian of any summary of the rows' distribution."""
        differences, _ = compute_central_differences(
            lambda points: self._summarize(summary, points, effect),
            self._point,
            0,
            self._basis[columns],
        )
        return _zero_nonfinite(differences / JACOBIAN_STEP / self._row_scales).T

    def compute_effect_slopes(self) -> Array:
        """Return the derivative of each row's mean in its group effect, in units of its SD."""
        lower, upper = (
            self._summarize(DistributionAdapter.get_location, self._point[None], effect)[0]
            for effect in (-JACOBIAN_STEP, JACOBIAN_STEP)
        )
        return (upper - lower) / (2 * JACOBIAN_STEP) / self._row_scales

    def _summarize(self, summary: Summary, points: Array, effect: float) -> Array:
        batches = self._objective.iter_batches(self._objective.transform.constrain(points))
        results = []
        for arguments, set_count in batches:
            values = summary(self.model.build_distribution(arguments, effect))
            results.append(np.broadcast_to(values, (set_count, len(self.model.data))))
        return np.concatenate(results)


class WithinGroupStratum(NamedTuple):
    """The stratum of the effects whose information comes mostly from comparisons within groups."""

    groups: RandomIntercept
    covariates: Array  # (n, rows)
    reference: ReferenceDistribution

    def is_within_group(self, gradients: Array) -> Array:
        """Classify quantities, given their (n, ...) gradients, by least-squares variances."""
        centered = self.groups.subtract_group_means(self.covariates)
        ridge = RANK_TOL**2 * np.eye(len(centered))  # gives an inestimable effect a huge variance
        within_covariance = np.linalg.inv(centered @ centered.T + ridge)
        total_covariance = np.linalg.pinv(self.covariates @ self.covariates.T, rtol=RANK_TOL**2)
        within_variances = np.sum(gradients.T @ within_covariance * gradients.T, axis=-1).T
        total_variances = np.sum(gradients.T @ total_covariance * gradients.T, axis=-1).T
        return MIN_WITHIN_GROUP_INFORMATION * within_variances < total_variances

    def are_dropped_effects_within_group(self, nested: "WithinGroupStratum", df: int) -> bool:
        """Return True if all `df` effects that a nested model omits belong to this stratum."""
        dropped = _compute_row_basis(
            _project_out(_compute_row_basis(self.covariates), nested.covariates)
        )
        if len(dropped) != df:
            return False
        center = self.groups.subtract_group_means
        within_parts = _project_out(center(dropped), center(nested.covariates))
        singular_values = np.linalg.svd(within_parts, compute_uv=False)
        return singular_values.min() ** 2 > MIN_WITHIN_GROUP_INFORMATION


class ErrorStrata(NamedTuple):
    """Selects the reference distribution for each quantity. A plain NLL has only chi-squared."""

    default: ReferenceDistribution = CHI_SQUARED
    within: WithinGroupStratum | None = None
    jacobian: MeanJacobian | None = None
    dispersions: Mapping[int, ReferenceDistribution] = {}  # by parameter index

    def assign_references(self, quantity: BatchFunction) -> dict[ReferenceDistribution, Array]:
        """Map each reference distribution in use to a mask of the quantity's elements."""
        if not (self.jacobian and (self.within or self.dispersions)):
            return {self.default: np.array(True)}
        gradients = self.jacobian.differentiate(quantity)
        masks = {self.default: np.full(gradients.shape[1:], True)}

        def assign(reference: ReferenceDistribution, mask: Array) -> None:
            for other in masks:
                masks[other] = masks[other] & ~mask
            masks[reference] = masks.get(reference, False) | mask

        if self.within:
            assign(self.within.reference, self.within.is_within_group(gradients))
        has_one_parameter = np.count_nonzero(gradients, axis=0) == 1
        for index, reference in self.dispersions.items():
            for sign in (1, -1):
                signed = reference._replace(dispersion_side=sign * reference.dispersion_side)
                assign(signed, has_one_parameter & (sign * gradients[index] > 0))
        return {reference: mask for reference, mask in masks.items() if mask.any()}

    def select_test_reference(
        self, nested: "ErrorStrata", deviance: float, df: int
    ) -> ReferenceDistribution:
        """Choose the distribution for a test against a nested model.

        A test that may span both strata takes the one with the larger P value.
        """
        if not self.within:
            return self.default
        if nested.within and self.within.are_dropped_effects_within_group(nested.within, df):
            return self.within.reference
        candidates = [self.default, self.within.reference] if df > 1 else [self.default]
        return max(candidates, key=lambda reference: reference.compute_p_value(deviance, df))


def find_error_strata(jacobian: MeanJacobian) -> ErrorStrata:
    """Count a model's fixed effects and dispersion parameters, and assign their strata."""
    row_count, parameter_count = jacobian.matrix.shape
    if parameter_count == jacobian.rank:
        return ErrorStrata(jacobian=jacobian)
    if groups := jacobian.model.groups:
        # A free SD among groups adds to the rank once the group effect is not zero.
        shifted = jacobian.compute_matrix(DistributionAdapter.get_location, effect=1)
        if len(_compute_row_basis(np.vstack([jacobian.matrix, shifted]).T)) > jacobian.rank:
            return _split_strata(jacobian, groups, shifted)
    default = _make_reference(Stratum.ROWS, row_count, jacobian.rank)
    leverages = np.sum(compute_orthonormal_basis(jacobian.matrix) ** 2, axis=1)
    dispersions = {}
    for index, (side, rows) in _find_row_dispersions(jacobian).items():
        residual_df = round(float(np.sum(1 - leverages[rows])), 2)
        dispersions[index] = ReferenceDistribution(Stratum.ROWS, int(rows.sum()), residual_df, side)
    return ErrorStrata(default, None, jacobian, dispersions)


def _split_strata(jacobian: MeanJacobian, groups: RandomIntercept, shifted: Array) -> ErrorStrata:
    """`shifted` is the mean's Jacobian for a group effect of 1."""
    row_count, parameter_count = jacobian.matrix.shape
    group_count = len(groups.sizes)
    # Over the derivative in the group effect, the mean's derivatives are the covariates.
    effect_slopes = jacobian.compute_effect_slopes()
    covariates = _zero_nonfinite(jacobian.matrix.T / effect_slopes)
    covariates /= np.linalg.norm(covariates, 2) or 1
    within_count = len(_compute_row_basis(groups.subtract_group_means(covariates)))
    within = CHI_SQUARED
    if within_count and parameter_count > jacobian.rank + 1:  # a dispersion besides the groups' SD
        within = _make_reference(Stratum.WITHIN_GROUPS, row_count - group_count, within_count)
    between = _make_reference(Stratum.BETWEEN_GROUPS, group_count, jacobian.rank - within_count)

    dispersions = {}
    group_sds = np.flatnonzero(_find_zero_columns(jacobian.matrix) & ~_find_zero_columns(shifted))
    if len(group_sds) == 1:
        side = int(np.sign(shifted[:, group_sds[0]] @ _zero_nonfinite(effect_slopes)))
        dispersions[int(group_sds[0])] = between._replace(dispersion_side=side)
    for index, (side, rows) in _find_row_dispersions(jacobian).items():
        if rows.all() and row_count - group_count > within_count:
            reference = _make_reference(
                Stratum.WITHIN_GROUPS, row_count - group_count, within_count
            )
            dispersions[index] = reference._replace(dispersion_side=side)
    stratum = WithinGroupStratum(groups, covariates, within)
    return ErrorStrata(between, stratum, jacobian, dispersions)


def _find_row_dispersions(jacobian: MeanJacobian) -> dict[int, tuple[int, Array]]:
    """Find each parameter that alone sets the SD of some rows.

    Return, by index, the side on which that SD grows and a mask of the rows.
    """
    indices = np.flatnonzero(jacobian.is_dispersion)
    if not len(indices):
        return {}
    signs = np.sign(jacobian.compute_matrix(DistributionAdapter.get_scale, columns=indices))
    is_shared = np.count_nonzero(signs, axis=1) > 1
    dispersions = {}
    for index, column in zip(indices.tolist(), signs.T, strict=True):
        rows = column != 0
        if rows.any() and not is_shared[rows].any() and not np.ptp(column[rows]):
            dispersions[index] = int(column[rows][0]), rows
    return dispersions


def _make_reference(stratum: Stratum, unit_count: int, effect_count: int) -> ReferenceDistribution:
    if unit_count <= effect_count:
        raise FitError(
            f"The model has {effect_count} effects for {unit_count} {stratum.value}, which leaves "
            "no degrees of freedom to estimate the dispersion among them. Drop some effects, or "
            f"collect more {stratum.value}. With one site for each treatment, no model can tell "
            "the treatment from the site."
        )
    return ReferenceDistribution(stratum, unit_count, unit_count - effect_count)


def _find_zero_columns(matrix: Array) -> Array:
    return np.linalg.norm(matrix, axis=0) < RANK_TOL


def _zero_nonfinite(values: Array) -> Array:
    return np.nan_to_num(values, posinf=0, neginf=0)


def _compute_row_basis(matrix: Array) -> Array:
    return compute_orthonormal_basis(matrix.T).T


def _project_out(rows: Array, other_rows: Array) -> Array:
    """Return the component of each row that is orthogonal to all of `other_rows`."""
    basis = _compute_row_basis(other_rows)
    return rows - rows @ basis.T @ basis
