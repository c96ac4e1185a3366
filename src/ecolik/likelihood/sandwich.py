"""Cluster-robust inference: the bias-reduced (CR2) sandwich with Satterthwaite degrees of freedom.

The estimator is Bell and McCaffrey's (2002), and the joint test is the approximate Hotelling test
of Pustejovsky and Tipton (2018), here applied to each cluster's score and Hessian. A cluster is a
group of the model, or a row if it has none. Parameters that do not affect the mean are held.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ecolik.core.errors import FitError
from ecolik.core.formatting import join_with_and
from ecolik.core.numerics import RANK_TOL
from ecolik.core.tables import FormattedTable, TabularResult
from ecolik.core.typing import Array, BatchFunction
from ecolik.likelihood.model_objective import ModelObjective
from ecolik.likelihood.optimum import Optimum
from ecolik.optimize.finite_differences import assemble_hessian, compute_central_differences

MIN_CLUSTER_COUNT = 3  # two give a variance with one degree of freedom at most
MAX_HESSIAN_ELEMENTS = 50_000_000  # over all clusters: 400 MB
SCORE_STEP = 0.003  # standard errors: second differences keep about five digits
MAX_LEVERAGE = (
    1 - 1e-3
)  # above this, within the Hessians' error, one cluster determines a direction
MAX_UNREPLICATED_VARIANCE = 0.01  # of a quantity's: omitting it shortens an interval by 0.5%
PATH_FRACTIONS = np.linspace(-1, 1, 5)  # of the way to each endpoint, at which to sample a function


class NotReplicatedError(FitError):
    """A quantity has no robust variance: it is at a limit, or one cluster determines it."""


class TooFewClustersError(FitError):
    """The clusters leave no degrees of freedom for a robust interval or test."""


@dataclass(frozen=True, repr=False)
class RobustTest(TabularResult):
    """The result of `Fit.robust_test`. It shows as a table.

    Attributes
    ----------
    f_statistic
        For one contrast, it is the square of t.
    df
        How many contrasts were tested.
    denominator_df
        Estimated from the design, and so seldom a whole number.
    p_value
        The probability of so large an F, if every contrast is zero.
    """

    f_statistic: float
    df: int
    denominator_df: float
    p_value: float

    def table(self) -> dict[str, list[Any]]:
        return {
            "F": [self.f_statistic],
            "df": [self.df],
            "denominator df": [self.denominator_df],
            "P": [self.p_value],
        }

    def _format_table(self) -> FormattedTable:
        row = list(map(format, self._get_rows()[0], [".2f", "d", ".1f", "#.2g"]))
        return FormattedTable(list(self.table()), [row], [])


class Sandwich:
    """The CR2 covariance of k mean parameters, in coordinates where the Hessians sum to identity.

    A `quantity` here is a function of (m, n) constrained values.
    """

    def __init__(self, optimum: Optimum) -> None:
        objective, jacobian = optimum.objective, optimum.error_strata.jacobian
        if not (isinstance(objective, ModelObjective) and jacobian):
            raise ValueError(
                'method="robust" needs the likelihood of each row or group, which a plain NLL has '
                "already summed. Fit an ecolik.Model."
            )
        if not optimum.has_valid_covariance:
            raise NotReplicatedError(
                "The fit has no standard errors, because the NLL is not smooth at its minimum or "
                'an estimate is at a limit, so it has no robust ones. Use method="profile".'
            )
        self._optimum = optimum
        self._transform = objective.transform
        self._center = self._transform.constrain(optimum.minimum.point)
        self._is_dispersion = jacobian.is_dispersion
        self._unit_name = "group" if objective.model.groups else "row"
        is_free = ~self._is_dispersion & (optimum.active_bounds == 0)
        self._check_size(objective, int(is_free.sum()))

        slopes = np.exp(self._transform.compute_log_jacobian(optimum.minimum.point))
        axes = optimum.compute_conditional_root(is_free) * np.where(is_free, slopes, 0)
        scores, hessians = _differentiate_clusters(objective, self._center, axes)
        eigenvalues, eigenvectors = np.linalg.eigh(hessians.sum(axis=0))
        whitening = eigenvectors / np.sqrt(eigenvalues)
        self._axes = whitening.T @ axes
        leverages, self._directions = np.linalg.eigh(whitening.T @ hessians @ whitening)
        # Each cluster's adjustment matrix is A = (I - H)^(-1/2), as a pseudo-inverse.
        self._leverages = leverages[..., None]
        self._is_unreplicated = self._leverages > MAX_LEVERAGE
        self._adjustments = np.where(self._is_unreplicated, np.inf, 1 - self._leverages) ** -0.5
        rotated_scores = self._directions.mT @ (scores @ whitening)[..., None]
        adjusted_scores = (self._directions @ (self._adjustments * rotated_scores))[..., 0]
        self._covariance = adjusted_scores.T @ adjusted_scores

    def compute_interval(self, quantity: BatchFunction, level: float) -> Array:
        """Return (2, ...) endpoints: estimate ± t * SE, for a quantity that is linear.

        In general they are its range along the path on which its linearisation moves that far. So
        a monotonic function of a contrast gets that function of the contrast's endpoints.
        """
        estimate, contrasts = self._linearize(quantity)
        endpoints = np.tile(estimate.ravel(), (2, 1))
        for index, contrast in enumerate(contrasts.T):
            se = np.sqrt(contrast @ self._covariance @ contrast)
            if not se > 0:
                continue
            t_quantile = special.stdtrit(self._compute_df(contrast[:, None]), (1 + level) / 2)
            step = t_quantile / se * contrast @ self._covariance @ self._axes
            path = self._center + np.outer(PATH_FRACTIONS, step)
            path = path.clip(self._transform.low, self._transform.high)
            values = quantity(path).reshape(len(path), -1)[:, index]
            endpoints[:, index] = values.min(), values.max()
        return endpoints.reshape(2, *estimate.shape)

    def test_contrasts(self, quantity: BatchFunction) -> RobustTest:
        """Test whether every element of the quantity is zero. Redundant elements count once."""
        estimate, contrasts = self._linearize(quantity)
        lengths = np.linalg.norm(contrasts, axis=0)
        if not lengths.any():
            raise ValueError("The quantity to test does not depend on any fitted parameter.")
        lengths[lengths == 0] = 1
        basis, singular_values, rotation = np.linalg.svd(contrasts / lengths, full_matrices=False)
        rank = int(np.sum(singular_values > RANK_TOL))
        basis = basis[:, :rank]
        coordinates = (rotation @ (estimate.ravel() / lengths))[:rank] / singular_values[:rank]

        wishart_df = self._compute_df(basis)
        denominator_df = wishart_df - rank + 1
        if not denominator_df >= 1 - RANK_TOL:
            raise TooFewClustersError(
                f"Too few clusters for a robust joint test of {rank} contrasts: these "
                f"{len(self._leverages)} {self._unit_name}s leave {max(denominator_df, 0):.1f} "
                "degrees of freedom (minimum 1). Test the contrasts one at a time."
            )
        covariance = basis.T @ self._covariance @ basis
        wald_statistic = coordinates @ np.linalg.solve(covariance, coordinates)
        f_statistic = float(wald_statistic * denominator_df / (wishart_df * rank))
        p_value = float(special.fdtrc(rank, denominator_df, f_statistic))
        return RobustTest(f_statistic, rank, denominator_df, p_value)

    def _check_size(self, objective: ModelObjective, parameter_count: int) -> None:
        model = objective.model
        cluster_count = len(model.groups.sizes) if model.groups else len(model.data)
        if cluster_count < MIN_CLUSTER_COUNT:
            raise TooFewClustersError(
                f"Too few clusters for a robust interval: the model has {cluster_count} "
                f"{self._unit_name}s (minimum {MIN_CLUSTER_COUNT})."
            )
        if cluster_count * parameter_count**2 > MAX_HESSIAN_ELEMENTS:
            raise ValueError(
                f"With {parameter_count} coefficients, a robust interval can have at most "
                f"{MAX_HESSIAN_ELEMENTS // parameter_count**2:,} clusters; got {cluster_count:,}."
            )
        if not parameter_count:
            raise NotReplicatedError(
                "No parameter of the mean is free: each is fixed or at a limit, so there is no "
                'robust interval. Use method="profile".'
            )

    def _linearize(self, quantity: BatchFunction) -> tuple[Array, Array]:
        """Return the estimate, and a (k, elements) gradient, or raise if it has no variance."""
        (estimate,) = quantity(self._center[None])
        self._check_dependencies(quantity, estimate)
        differences, _ = compute_central_differences(
            quantity, self._center, estimate, SCORE_STEP * self._axes
        )
        contrasts = differences.reshape(len(self._axes), -1) / SCORE_STEP
        clusters, indices, _ = np.nonzero(self._is_unreplicated)
        unreplicated = self._directions[clusters, :, indices] @ contrasts
        limits = MAX_UNREPLICATED_VARIANCE * np.sum(contrasts**2, axis=0)
        if (np.sum(unreplicated**2, axis=0) > limits).any():
            raise NotReplicatedError(
                f"This quantity rests on a single cluster, as when only one {self._unit_name} has "
                "some level of a predictor, so the clusters cannot show its variance. "
                'Use method="profile", which trusts the model.'
            )
        return estimate, contrasts

    def _check_dependencies(self, quantity: BatchFunction, estimate: Array) -> None:
        """Reject a quantity that changes with a dispersion parameter, or with one at a limit."""
        optimum = self._optimum
        is_at_limit = optimum.active_bounds != 0
        other_point = np.where(is_at_limit, optimum.get_interior_point(), optimum.minimum.point)
        other_values = self._transform.constrain(other_point + np.nan_to_num(optimum.se))
        rows = np.where(np.eye(len(self._center)), other_values, self._center)
        is_used = (quantity(rows) != estimate).reshape(len(rows), -1).any(axis=1)
        labels = np.array(optimum.objective.labels)
        if (is_invalid := is_used & self._is_dispersion).any():
            raise ValueError(
                f"{join_with_and(labels[is_invalid])} is a dispersion parameter, and "
                'method="robust" covers only effects on the mean. Use method="profile".'
            )
        if (is_invalid := is_used & is_at_limit).any():
            raise NotReplicatedError(
                f"The estimate of {join_with_and(labels[is_invalid])} is at a limit, so it has no "
                'standard error, robust or otherwise. Use method="profile".'
            )

    def _compute_df(self, contrasts: Array) -> float:
        """Match the estimated covariance of (k, q) contrasts to a Wishart, by its total variance.

        With a = A c and w = H a for each cluster, the q x q blocks B[i, j] = (i == j) a'w - w_i'w_j
        give a total variance of sum(trace(B B) + trace(B)**2). The sum over pairs is expanded, so
        the cost is linear in the clusters. For q = 1 this is Satterthwaite's formula.
        """
        contrast_count = contrasts.shape[1]
        a = self._adjustments * (self._directions.mT @ contrasts)
        w = self._directions @ (self._leverages * a)
        products = w.mT @ w
        diagonal_blocks = a.mT @ (self._leverages * a) - products

        # Rescale the contrasts so that the expected covariance is the identity.
        eigenvalues, eigenvectors = np.linalg.eigh(diagonal_blocks.sum(axis=0))
        scaling = eigenvectors / np.sqrt(eigenvalues)
        w = w @ scaling
        total_variance = _sum_trace_terms(scaling.T @ diagonal_blocks @ scaling)
        total_variance -= _sum_trace_terms(scaling.T @ products @ scaling)
        for index in range(contrast_count):
            moments = np.tensordot(w[:, :, index], w, axes=(0, 0))  # (k, k, q)
            total_variance += np.sum(moments * (moments + moments.transpose(1, 0, 2)))
        return float(contrast_count * (contrast_count + 1) / total_variance)


def _sum_trace_terms(blocks: Array) -> float:
    """Return the sum of trace(B B) + trace(B)**2 over symmetric (clusters, q, q) blocks."""
    return np.sum(blocks**2) + np.sum(np.trace(blocks, axis1=1, axis2=2) ** 2)


def _differentiate_clusters(
    objective: ModelObjective, center: Array, axes: Array
) -> tuple[Array, Array]:
    """Return each cluster's (k,) gradient and (k, k) Hessian along `axes`."""

    def compute_changes(steps: Array) -> Array:
        return np.concatenate(list(objective.iter_cluster_changes(center, center + steps)))

    gradients, hessians = assemble_hessian(compute_changes, SCORE_STEP * axes)
    return gradients.T / SCORE_STEP, hessians.T / SCORE_STEP**2
