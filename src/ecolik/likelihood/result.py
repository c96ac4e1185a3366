"""The result of a maximum likelihood fit: estimates, intervals, profiles and their display."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecolik.core.formatting import (
    format_parameters,
    format_significant,
    format_with_interval,
    join_with_and,
)
from ecolik.core.intervals import Interval
from ecolik.core.numerics import unwrap_scalar
from ecolik.core.tables import FormattedTable, TabularResult
from ecolik.core.typing import Array, BatchFunction, Function
from ecolik.core.validation import check_level, check_names
from ecolik.likelihood.degrees_of_freedom import ReferenceDistribution
from ecolik.likelihood.diagnostics import check_function_continuity
from ecolik.likelihood.optimum import Optimum
from ecolik.likelihood.profile import curves
from ecolik.likelihood.profile.branches import may_have_branches
from ecolik.likelihood.profile.continuation import IntervalEndpoints
from ecolik.likelihood.profile.curves import Curve
from ecolik.likelihood.profile.derived import ConfidenceRegion, compute_delta_method_interval
from ecolik.likelihood.profile.endpoints import compute_endpoint, compute_endpoints
from ecolik.likelihood.sandwich import RobustTest, Sandwich
from ecolik.model.parameters import NamedValues, bind_parameters
from ecolik.optimize.state import make_slice
from ecolik.optimize.tolerances import NLL_COARSE_TOL

CURVE_POINT_COUNT = 101


class Fit(TabularResult):
    """The result of `fit`. It shows as a table.

    Attributes
    ----------
    estimate
        The maximum likelihood estimate of each parameter, by name. It is infinite for a parameter
        that fits best at that limit.
    se
        Standard errors from the curvature, by name. It is nan for an estimate at a limit (the
        others are then conditional on it), and for all if the minimum is not locally quadratic. It
        is zero for a fixed parameter.
    covariance
        The inverse of the Hessian, with the free parameters in the order of `start`.
    nll
        The NLL at the estimate.
    aic
        Twice the NLL, plus twice the number of free parameters.
    usable_estimate
        The estimate, but with a very large or small number for any parameter at a limit, so that
        it can go into a formula.
    model
        The `Model` that was fitted, or None for a plain NLL.
    """

    def __init__(self, optimum: Optimum, endpoints: IntervalEndpoints | None) -> None:
        objective, minimum = optimum.objective, optimum.minimum
        transform = objective.transform
        self._optimum = optimum
        self._objective = objective
        self._endpoints_by_cutoff = {} if endpoints is None else {optimum.default_cutoff: endpoints}
        self._single_endpoints: dict[tuple[int, int, float], float] = {}
        self.model = objective.evaluator.model
        self.layout = objective.layout
        self.transform = transform
        self.error_strata = optimum.error_strata
        self.nll = float(minimum.nll)
        self.aic = 2 * self.nll + 2 * len(objective.labels)

        active_bounds = optimum.active_bounds
        limit_point = np.where(active_bounds, active_bounds * np.inf, minimum.point)
        self._estimates = transform.constrain(limit_point)
        self.estimate = self._name_values(self._estimates)
        self.usable_estimate = self._name_values(transform.constrain(minimum.point))

        root = optimum.covariance_root * np.exp(transform.compute_log_jacobian(minimum.point))
        nan_at_bounds = np.where(active_bounds, math.nan, 1)
        self.covariance = root.T @ root * np.outer(nan_at_bounds, nan_at_bounds)
        self.se = self._name_values(np.sqrt(self.covariance.diagonal()), zero_fixed=True)

    @property
    def mean_jacobian(self) -> Array:
        jacobian = self.error_strata.jacobian
        assert jacobian, "only the fit of a Model has a mean"
        return jacobian.matrix

    @property
    def has_dispersion(self) -> bool:
        return self.error_strata.default.stratum is not None

    def cutoff(self, level: float = 0.95, df: int = 1) -> float:
        """How far the NLL may rise above its minimum, in this fit's intervals and tests.

        For a plain NLL it is `ecolik.cutoff`. For a `Model` with an estimated dispersion, it is
        ``n / 2 * log(1 + t**2 / (n - p))``, for `n` rows and `p` effects on the mean, which gives
        Student's t interval in a normal regression. With groups, `n` counts the groups, and `p`
        the effects that are the same throughout each group. An effect that is compared within
        groups has a cutoff of its own, from the rows, which the fit's table gives. So has each end
        of a dispersion parameter's interval, which makes a normal SD's interval exact.
        """
        return self.error_strata.default.get_cutoff(level, df)

    def interval(
        self, name: str | Function, level: float = 0.95, method: str = "profile"
    ) -> Interval:
        """A confidence interval, by ``method="profile"`` (likelihood ratio), "wald" or "robust".

        In place of a name, give any smooth function of the parameters, such as
        ``lambda h: 1 / h``. If it returns an array, the ends are arrays: a pointwise band.

        A profile interval that stops at a bound ends at that bound. One that never reaches the
        cutoff ends at ``-inf`` or ``inf``. If the fit has found several minima under the cutoff,
        it spans them all. A Wald interval (for a function, the delta method) ignores bounds, and is
        nan where the standard error is.

        A robust interval needs a `Model`, and covers effects on its mean. It assumes only that the
        groups (or, with none, the rows) are independent, and measures the variance among them. So
        it allows for unequal variances, overdispersion, and effects that differ among the groups.
        It uses the bias-reduced sandwich estimator (CR2), with Satterthwaite degrees of freedom.
        """
        check_level(level)
        check_names([method], ["profile", "wald", "robust"], "the methods")
        if method == "robust":
            with np.errstate(all="ignore"):
                low, high = self._sandwich.compute_interval(self._make_quantity(name), level)
            return Interval(unwrap_scalar(low), unwrap_scalar(high))
        if callable(name):
            low, high = self._compute_function_interval(name, level, method)
            return Interval(unwrap_scalar(low), unwrap_scalar(high))
        self.estimate.check_name(name)
        is_requested = [name in (label, label.split("[")[0]) for label in self._objective.labels]
        low, high = self._compute_parameter_intervals(level, method, is_requested)
        return Interval(self._name_values(low)[name], self._name_values(high)[name])

    def robust_test(self, name: str | Function) -> RobustTest:
        """Test whether a parameter, or a function of the parameters, is zero in every element.

        It makes the same assumptions as ``method="robust"``, and for one element it agrees with
        that interval. For several it is the approximate Hotelling test of Pustejovsky and Tipton
        (2018), as in ``fit.robust_test(lambda b: b[1:])``.
        """
        with np.errstate(all="ignore"):
            return self._sandwich.test_contrasts(self._make_quantity(name))

    def profile(self, name: str, values: ArrayLike | None = None) -> Curve:
        """The NLL along one parameter, refitting the others at each of the `values`.

        By default the values reach a little beyond the 95% interval. Name one element of a
        vector as the table does, such as ``"mu[0]"``.
        """
        compute_path = functools.partial(curves.compute_profile_path, self._optimum)
        return self._compute_curve(name, values, compute_path)

    def slice(self, name: str, values: ArrayLike | None = None) -> Curve:
        """The NLL along one parameter, holding the others at their estimates."""
        compute_path = functools.partial(make_slice, self._optimum.minimum.point)
        return self._compute_curve(name, values, compute_path)

    def surface(self, **values: ArrayLike) -> Array:
        """The NLL above its minimum over two parameters, refitting any others.

        ``fit.surface(a=a_values, h=h_values)`` has a row for each `a` and a column for each
        `h`. The joint 95% region is where it is below ``fit.cutoff(df=2)``.
        """
        if len(values) != 2:
            raise ValueError(
                f"Name two parameters, as in surface(a=a_values, h=h_values); got {len(values)}."
            )
        with self._resume_evaluation():
            requested = {self._get_index(name): axis for name, axis in values.items()}
            axes = {
                index: curves.unconstrain_values(self._objective, index, axis)
                for index, axis in requested.items()
            }
            return curves.compute_joint_profile(self._optimum, axes)

    def table(self) -> dict[str, list[Any]]:
        """The table's columns, unrounded. ``pd.DataFrame(fit.table())`` takes it to pandas."""
        low, high = self._compute_parameter_intervals().tolist()
        return {
            "parameter": list(self._objective.labels),
            "estimate": self._estimates.tolist(),
            "se": np.sqrt(self.covariance.diagonal()).tolist(),
            "low": low,
            "high": high,
        }

    @functools.cached_property
    def _sandwich(self) -> Sandwich:
        with self._resume_evaluation():
            return Sandwich(self._optimum)

    @functools.cached_property
    def _may_have_branches(self) -> bool:
        cutoff = self._optimum.default_cutoff
        endpoints = self._get_endpoints(cutoff)
        with self._resume_evaluation():
            return may_have_branches(self._optimum, endpoints, cutoff)

    def _make_quantity(self, name: str | Function) -> BatchFunction:
        """Return a parameter or a user's function, as a function of (m, n) constrained values."""
        if callable(name):
            function = bind_parameters(name, self.estimate)
            return lambda rows: np.array([function(self._objective.unpack(x)) for x in rows], float)
        self.estimate.check_name(name)
        return lambda rows: np.array([self._name_values(values)[name] for values in rows], float)

    @contextlib.contextmanager
    def _resume_evaluation(self) -> Iterator[None]:
        """Reset the evaluation budget, and verify that the NLL is unchanged since the fit."""
        objective = self._objective
        objective.evaluation_count = 0
        objective.reset_evaluation_budget()
        with np.errstate(all="ignore"), objective.progress:
            nll = objective.problem.evaluate_point(self._optimum.minimum.point).nll
            if not abs(nll - self.nll) < NLL_COARSE_TOL:
                raise ValueError(
                    f"The NLL or its data have changed since this fit: its minimum was "
                    f"{self.nll:g}, and is now {nll:g}. Fit it again."
                )
            yield

    def _name_values(self, free_values: Array, zero_fixed: bool = False) -> NamedValues:
        """Name (n,) values, and add the fixed parameters: as zeros if `zero_fixed` is set."""
        layout = self._objective.layout
        fixed_values = layout.fixed_values
        fixed_parameters: Mapping[str, Any] = self._objective.fixed_parameters
        if zero_fixed:
            fixed_values = 0 * fixed_values
            fixed_parameters = {
                name: unwrap_scalar(np.zeros(np.shape(value)))
                for name, value in fixed_parameters.items()
            }
        named = layout.make_named_values(free_values, fixed_values)
        values = {**named, **fixed_parameters}
        return NamedValues({name: values[name] for name in self._objective.names}, named.by_label)

    def _get_index(self, label: str) -> int:
        check_names([label], self._objective.labels, "the fitted parameters")
        return self._objective.labels.index(label)

    def _get_endpoints(self, cutoff: float) -> IntervalEndpoints:
        if cutoff not in self._endpoints_by_cutoff:
            with self._resume_evaluation():
                self._endpoints_by_cutoff[cutoff] = compute_endpoints(self._optimum, cutoff)
        return self._endpoints_by_cutoff[cutoff]

    def _get_endpoint(self, index: int, side: int, cutoff: float, is_default: bool) -> float:
        """Return one unconstrained endpoint. Under the default reference, compute all at once."""
        if is_default or self._may_have_branches:
            return self._get_endpoints(cutoff)[index][side].value
        key = (index, side, cutoff)
        if key not in self._single_endpoints:
            with self._resume_evaluation():
                self._single_endpoints[key] = compute_endpoint(self._optimum, *key).value
        return self._single_endpoints[key]

    @functools.cached_property
    def _parameter_references(self) -> list[ReferenceDistribution]:
        references = [self.error_strata.default] * len(self._estimates)
        for reference, mask in self.error_strata.assign_references(np.asarray).items():
            for index in np.flatnonzero(mask):
                references[index] = reference
        return references

    @np.errstate(all="ignore")
    def _compute_parameter_intervals(
        self, level: float = 0.95, method: str = "profile", is_requested: Any = True
    ) -> Array:
        """Return (2, n) endpoints, which may be NaN for the parameters that are not requested."""
        references = self._parameter_references
        if method == "wald":
            multipliers = [reference.get_wald_multiplier(level) for reference in references]
            half_widths = multipliers * np.sqrt(self.covariance.diagonal())
            return self._estimates + np.array([-half_widths, half_widths])
        points = np.full((2, len(references)), math.nan)
        for index in np.flatnonzero(np.broadcast_to(is_requested, len(references))).tolist():
            reference = references[index]
            for row, side in enumerate((-1, 1)):
                cutoff = reference.get_endpoint_cutoff(level, side)
                is_default = reference == self.error_strata.default
                points[row, index] = self._get_endpoint(index, side, cutoff, is_default)
        return self._objective.transform.constrain(points)

    def _compute_function_interval(self, function: Function, level: float, method: str) -> Array:
        """Return (2, ...) endpoints, with each element under its own reference distribution."""
        objective, optimum = self._objective, self._optimum
        evaluate_values = self._make_quantity(function)

        def quantity(points: Array) -> Array:
            return evaluate_values(objective.transform.constrain(points))

        @functools.cache
        def compute_range(cutoff: float) -> Array:
            region = ConfidenceRegion(optimum, self._get_endpoints(cutoff), cutoff)
            return region.compute_range(quantity, estimate)

        def compute_interval(reference: ReferenceDistribution) -> Array:
            if method == "wald":
                multiplier = reference.get_wald_multiplier(level)
                return compute_delta_method_interval(optimum, quantity, estimate, multiplier)
            low, _ = compute_range(reference.get_endpoint_cutoff(level, -1))
            _, high = compute_range(reference.get_endpoint_cutoff(level, 1))
            return np.array([low, high])

        with self._resume_evaluation():
            call_function = bind_parameters(function, self.estimate)
            estimate = np.array(call_function(objective.unpack(self._estimates)))
            is_boolean = estimate.dtype == bool and method == "profile"
            estimate = estimate.astype(float)
            check_function_continuity(optimum, quantity, self.cutoff(level), is_boolean)
            intervals = np.array(math.nan)
            for reference, mask in self.error_strata.assign_references(quantity).items():
                intervals = np.where(mask, compute_interval(reference), intervals)
            return intervals

    def _compute_curve(
        self, name: str, values: ArrayLike | None, compute_path: Callable[[int, Array], Array]
    ) -> Curve:
        index = self._get_index(name)
        transform = self._objective.transform
        if values is None:
            endpoints = self._compute_parameter_intervals()[:, index]
            limits = curves.choose_plot_range(self._estimates[index], endpoints)
            first, last = limits.clip(transform.low[index], transform.high[index])
            values = np.linspace(first, last, CURVE_POINT_COUNT)
        with self._resume_evaluation():
            points = compute_path(index, curves.unconstrain_values(self._objective, index, values))
            return curves.build_curve(self._optimum, values, points)

    def _format_table(self) -> FormattedTable:
        rows = []
        notes = [f"Negative log-likelihood {self.nll:.3f}.", *self._format_cutoff_notes()]
        for row, side in zip(self._get_rows(), self._optimum.active_bounds, strict=True):
            label, estimate, se, *endpoints = row
            estimate_text, interval_text = format_with_interval(estimate, *endpoints)
            se_text = "none" if math.isnan(se) else format_significant(se)[0]
            rows.append([label, estimate_text, se_text, interval_text])
            if side:
                status = "on its bound" if math.isfinite(estimate) else "best at its infinite limit"
                notes.append(f"{label} is {status}, so it has no standard error.")
            if not np.isfinite(endpoints).all():
                notes.append(
                    f"The interval for {label} is open: the data put no limit on one side."
                )
        if fixed := self._objective.fixed_parameters | self._objective.fixed_elements:
            notes.append(f"Fixed: {format_parameters(fixed)}.")
        if not self._optimum.has_valid_covariance:
            notes.append(
                "The NLL is not quadratic near its minimum: there are no standard errors, "
                "and the usual cutoff may not give 95% coverage."
            )
        return FormattedTable(["parameter", "estimate", "SE", "95% profile interval"], rows, notes)

    def _format_cutoff_notes(self) -> Iterator[str]:
        if not self.model:
            return
        default = self.error_strata.default
        yield f"Cutoff {default.get_cutoff():.2f}, {default}."
        for reference in dict.fromkeys(self._parameter_references):
            is_used = [other == reference for other in self._parameter_references]
            labels = join_with_and(itertools.compress(self._objective.labels, is_used))
            if reference.dispersion_side:
                low, high = (reference.get_endpoint_cutoff(0.95, side) for side in (-1, 1))
                yield (
                    f"For {labels}, the cutoff is {low:.2f} at the lower end and {high:.2f} at the "
                    f"upper, from chi-squared with {reference.residual_df:g} df."
                )
            elif reference != default:
                cutoff = reference.get_cutoff()
                yield f"For {labels}, within groups, it is {cutoff:.2f}, {reference}."
