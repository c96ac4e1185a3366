"""The time of derived-quantity intervals and model comparisons.

The baselines are reparameterized MINOS, a parametric bootstrap, the delta method and MIGRAD.
"""

import numpy as np
from iminuit import Minuit
from scipy import optimize, stats

import ecolik
from benchmarks import measure_min_seconds, print_header, print_row
from support.models import POSITIVE

START = {"a": 0.5, "h": 0.01}
BOUNDS = {"a": POSITIVE, "h": POSITIVE}
RESAMPLE_COUNT = 1000
TIMED_RESAMPLE_COUNT = 20
ENDPOINT_RTOL = 0.02  # of the interval's width: times are comparable only if the results agree


def predict_kills(density, a, h):
    return a * density / (1 + a * h * density)


def make_holling_nll(initial, killed):
    def nll(a, h):
        return -stats.binom.logpmf(killed, initial, predict_kills(initial, a, h) / initial).sum()

    return nll


def run_migrad(nll, **start):
    minuit = Minuit(nll, name=list(start), **start)
    minuit.errordef = Minuit.LIKELIHOOD
    minuit.limits = POSITIVE
    return minuit.migrad()


def compute_minos_band(nll, fit, densities):
    """Return endpoints of shape (2, len(densities)), with each prediction made a parameter."""
    intervals = []
    for density in densities:
        minuit = run_migrad(
            lambda mean, h, density=density: nll(1 / (density / mean - h * density), h),
            mean=predict_kills(density, **fit.estimate),
            h=fit.estimate["h"],
        ).minos("mean", cl=0.95)
        error = minuit.merrors["mean"]
        intervals.append(minuit.values["mean"] + np.array([error.lower, error.upper]))
    return np.transpose(intervals)


def estimate_bootstrap_seconds(initial, fit):
    """Time TIMED_RESAMPLE_COUNT parametric resamples, and extrapolate to RESAMPLE_COUNT."""
    rng = np.random.default_rng(0)
    probability = predict_kills(initial, **fit.estimate) / initial

    def fit_resamples():
        for killed in rng.binomial(initial, probability, (TIMED_RESAMPLE_COUNT, len(initial))):
            run_migrad(make_holling_nll(initial, killed), **fit.estimate)

    return measure_min_seconds(fit_resamples, 1) * RESAMPLE_COUNT / TIMED_RESAMPLE_COUNT


def compute_delta_method_band(fit, densities):
    jacobian = optimize.approx_fprime(
        [*fit.estimate.values()], lambda values: predict_kills(densities, *values)
    )
    jacobian = np.atleast_2d(jacobian)
    standard_errors = np.sqrt((jacobian @ fit.covariance * jacobian).sum(axis=1))
    return stats.norm.interval(0.95, predict_kills(densities, **fit.estimate), standard_errors)


def time_band(nll, fit, densities):
    """Return the profile band's seconds, and the time ratios profile/MINOS and Wald/delta."""

    def compute_band(method):
        return fit.interval(lambda a, h: predict_kills(densities, a, h), method=method)

    endpoints = np.array(compute_band("profile"))
    differences = abs(endpoints - compute_minos_band(nll, fit, densities))
    assert (differences < ENDPOINT_RTOL * np.diff(endpoints, axis=0)).all()

    profile_seconds = measure_min_seconds(lambda: compute_band("profile"), 2)
    wald_seconds = measure_min_seconds(lambda: compute_band("wald"))
    delta_seconds = measure_min_seconds(lambda: compute_delta_method_band(fit, densities))
    minos_seconds = measure_min_seconds(lambda: compute_minos_band(nll, fit, densities), 2)
    return profile_seconds, profile_seconds / minos_seconds, wald_seconds / delta_seconds


def print_band_rows(initial, killed):
    nll = make_holling_nll(initial, killed)
    fit = ecolik.fit(nll, START, BOUNDS)
    bootstrap_seconds = estimate_bootstrap_seconds(initial, fit)
    for densities in (np.array([100.0]), np.linspace(2, 100, 50)):
        seconds, minos_ratio, delta_ratio = time_band(nll, fit, densities)
        ratios = [minos_ratio, seconds / bootstrap_seconds, delta_ratio]
        label = f"{len(densities)} × {len(killed):,}"
        print_row(label, f"{seconds:.3f}", *(f"{ratio:.2g}" for ratio in ratios))


def print_comparison_row(initial, killed):
    """Print the time ratio for fitting two nested models and comparing them."""
    nll = make_holling_nll(initial, killed)

    def compare_with_ecolik():
        fits = [ecolik.fit(nll, START, BOUNDS, fixed) for fixed in ({"h": 0}, {})]
        return ecolik.compare(dict(enumerate(fits))), ecolik.likelihood_ratio_test(*fits)

    def compare_with_iminuit():
        reduced_nll = run_migrad(lambda a: nll(a, 0), a=START["a"]).fval
        full_nll = run_migrad(nll, **START).fval
        return stats.chi2.sf(2 * (reduced_nll - full_nll), 1)

    ecolik_seconds = measure_min_seconds(compare_with_ecolik, 3)
    iminuit_seconds = measure_min_seconds(compare_with_iminuit, 3)
    print_row(f"{len(killed):,}", f"{ecolik_seconds / iminuit_seconds:.2f}")


@np.errstate(all="ignore")
def run_benchmark():
    small_data = tuple(ecolik.data.load("tadpoles").values())
    large_data = tuple(np.tile(column, 500) for column in small_data)
    print_header(
        "Band: points × observations",
        "Seconds",
        "Of reparameterised MINOS",
        f"Of {RESAMPLE_COUNT:,} bootstraps",
        "Wald, of delta by hand",
    )
    print_band_rows(*small_data)
    print_band_rows(*large_data)
    print_header("Two models compared: observations", "Time, of MIGRAD's with no intervals")
    print_comparison_row(*small_data)
    print_comparison_row(*large_data)
