"""Property tests: intervals are invariant to scale, shift, order, start and an NLL offset."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ecolik
from support import load_expected
from support.reference_problems import PROBLEMS

EXPECTED = load_expected("fit_truth")
PROBLEM_NAMES = st.sampled_from(
    ["reedfrog_holling2", "myxo_gamma", "zip_no_extra_zeros", "salmon_ricker"]
    + ["year_poisson", "young_fish_vonbert", "negbin_near_poisson", "linear_poisson"]
)


def make_vector_strategy(low, high):
    """Return a strategy for one float per parameter. No problem has more than four."""
    return st.lists(st.floats(low, high), min_size=4, max_size=4)


def assert_intervals_match(name, fit, invert_transform=lambda parameter, endpoints: endpoints):
    for parameter, endpoints in EXPECTED[name]["interval"].items():
        endpoints = np.array(endpoints, dtype=float)
        estimate = EXPECTED[name]["estimate"][parameter]
        width = np.ptp(endpoints) if np.isfinite(endpoints).all() else 2 * estimate
        actual = sorted(invert_transform(parameter, np.array(fit.interval(parameter))))
        assert actual == approx(endpoints, abs=1e-4 * width)


def assert_affine_invariance(name, scales, shifts):
    """Fit in terms of scale * (parameter + shift * estimate)."""
    nll, start, bounds = PROBLEMS[name]
    scale = dict(zip(start, scales, strict=False))
    estimate = EXPECTED[name]["estimate"]
    shift = {
        parameter: factor * estimate[parameter]
        for parameter, factor in zip(start, shifts, strict=False)
    }

    def apply_transform(parameter, value):
        return None if value is None else scale[parameter] * (value + shift[parameter])

    def invert_transform(parameter, value):
        return value / scale[parameter] - shift[parameter]

    def transformed_nll(**values):
        return nll(**{key: invert_transform(key, value) for key, value in values.items()})

    transformed_start = {key: apply_transform(key, value) for key, value in start.items()}
    transformed_bounds = {}
    for parameter, limits in bounds.items():
        ordered_limits = limits if scale[parameter] > 0 else limits[::-1]
        transformed_bounds[parameter] = [
            apply_transform(parameter, limit) for limit in ordered_limits
        ]
    fit = ecolik.fit(transformed_nll, transformed_start, transformed_bounds)
    assert_intervals_match(name, fit, invert_transform)


@given(PROBLEM_NAMES, make_vector_strategy(-6, 6), st.sampled_from([1, -1]))
def test_intervals_are_invariant_to_scaling(name, exponents, sign):
    assert_affine_invariance(name, sign * 10.0 ** np.array(exponents), [0] * 4)


@given(PROBLEM_NAMES, make_vector_strategy(-100, 100))
def test_intervals_are_invariant_to_shifting(name, shifts):
    assert_affine_invariance(name, [1] * 4, shifts)


@given(PROBLEM_NAMES, st.randoms(use_true_random=False))
def test_intervals_are_invariant_to_parameter_order(name, random):
    nll, start, bounds = PROBLEMS[name]
    shuffled_start = dict(random.sample(list(start.items()), len(start)))
    assert_intervals_match(name, ecolik.fit(nll, shuffled_start, bounds))


@given(PROBLEM_NAMES, st.floats(-1e6, 1e6))
def test_intervals_are_invariant_to_nll_offset(name, constant):
    nll, start, bounds = PROBLEMS[name]
    assert_intervals_match(
        name, ecolik.fit(lambda **values: nll(**values) + constant, start, bounds)
    )


@given(PROBLEM_NAMES.filter(lambda name: name != "linear_poisson"), make_vector_strategy(-1, 0.25))
def test_intervals_are_invariant_to_start(name, exponents):
    nll, start, bounds = PROBLEMS[name]
    scaled_start = {
        parameter: start[parameter] * 10**exponent
        for parameter, exponent in zip(start, exponents, strict=False)
    }
    assert_intervals_match(name, ecolik.fit(nll, scaled_start, bounds))
