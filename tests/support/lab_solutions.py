"""Reference solutions to the labs, which use only SciPy unless a step requires ecolik.

Each solver takes the lab's data and returns one pair per step: the correct answer, and a dict that
maps a substring of the expected hint to the incorrect answer that should trigger it.
"""

import numpy as np
from scipy import optimize, stats
from scipy.special import expit, logit

import ecolik

NORMAL_QUANTILES = np.array([-1.96, 1.96])  # at 2.5% and 97.5%
T_QUANTILES_10_DF = np.array([-2.228, 2.228])
DELTA_NLL_CUTOFF = 1.92


def minimize_bounded(function, low, high):
    return optimize.minimize_scalar(function, bounds=(low, high), options={"xatol": 1e-8})


def find_endpoints(nll, low, high, cutoff=DELTA_NLL_CUTOFF):
    """Return the two points in [low, high] at which `nll` exceeds its minimum by `cutoff`."""
    minimum = minimize_bounded(nll, low, high)

    def compute_excess(x):
        return nll(x) - minimum.fun - cutoff

    return np.array([optimize.brentq(compute_excess, minimum.x, bound) for bound in (low, high)])


def solve_dispersal_lab(distance):
    mean = distance.mean()
    se = mean / np.sqrt(len(distance))
    shape, _, scale = stats.gamma.fit(distance, floc=0)

    def nll(mean):
        return np.sum(np.log(mean) + distance / mean)

    def gamma_nll(shape, scale):
        return -stats.gamma.logpdf(distance, shape, scale=scale).sum()

    def shape_profile_nll(shape):
        return minimize_bounded(lambda scale: gamma_nll(shape, scale), 0.05, 300).fun

    def mean_profile_nll(mean):
        return minimize_bounded(lambda shape: gamma_nll(shape, mean / shape), 0.1, 50).fun

    mean_interval = find_endpoints(mean_profile_nll, 2, 80)
    min_nll = gamma_nll(shape, scale)
    delta_nll = shape_profile_nll(1) - min_nll
    low, high = mean_interval
    template = "Under a gamma, the mean was {:.1f} m (95% profile interval {:.1f} to {:.1f})."
    return [
        (
            nll,
            {
                "minus sign": lambda mean: -nll(mean),
                "a rate": lambda mean: -stats.expon.logpdf(distance, scale=1 / mean).sum(),
                "as a shift": lambda mean: -stats.expon.logpdf(distance, mean).sum(),
                "Add them up": lambda mean: -stats.expon.logpdf(distance, scale=mean),
                "Take their logs": lambda mean: -stats.expon.pdf(distance, scale=mean).prod(),
                "Keep these names": lambda rate: nll(1 / rate),
                "stopped": lambda mean: len(mean),
                "`return` missing": lambda mean: None,
                "returns nan": lambda mean: -stats.expon.logpdf(distance, scale=-mean).sum(),
            },
        ),
        (
            find_endpoints(nll, 1, 200),
            {"3.84": find_endpoints(nll, 1, 200, 3.84), "Wald": mean + NORMAL_QUANTILES * se},
        ),
        (se, {"variance": se**2, "curvature": se**-2, "one number": [se, se]}),
        (
            lambda shape, scale: gamma_nll(np.asarray(shape)[..., None], scale),
            {"a rate": lambda shape, scale: gamma_nll(shape, 1 / scale)},
        ),
        (delta_nll, {"slice": gamma_nll(1, scale) - min_nll, "deviance": 2 * delta_nll}),
        (
            find_endpoints(shape_profile_nll, 0.3, 30),
            {
                "slice": find_endpoints(lambda shape: gamma_nll(shape, scale), 0.3, 30),
                "3.84": find_endpoints(shape_profile_nll, 0.3, 30, 3.84),
                "joint": find_endpoints(shape_profile_nll, 0.3, 30, 3),
            },
        ),
        (mean_interval, {"lower one first": mean_interval[::-1]}),
        (
            template.format(mean, low, high),
            {
                "not in their roles": template.format(low, mean, high),
                "by itself": template.format(high, low, mean),
                "lower end to upper end": template.format(mean, high, low),
                "The estimate": "Seeds fell a long way.",
            },
        ),
    ]


def solve_doses_lab(dose, nymphs, dead):
    def nll(a, b, x=None):
        x = np.log2(dose) if x is None else x
        return -stats.binom.logpmf(dead, nymphs, expit(a + b * x)).sum()

    def slope_profile_nll(b):
        return minimize_bounded(lambda a: nll(a, b), -15, 5).fun

    def log2_lc50_profile_nll(log2_lc50):
        return minimize_bounded(lambda b: nll(-b * log2_lc50, b), 0, 4).fun

    b = minimize_bounded(slope_profile_nll, 0, 4).x
    a = minimize_bounded(lambda a: nll(a, b), -15, 5).x
    slope_interval = find_endpoints(slope_profile_nll, 0, 4)
    log2_lc50_interval = find_endpoints(log2_lc50_profile_nll, -1, 7)
    p = expit(a + 3 * b)  # mortality at a dose of 2**3
    low, high = 2**log2_lc50_interval
    template = "LC50: {:.2g} grams of salt per litre (95% profile, rather than Wald: {:.2g}-{:.2g})"
    lc50 = 2 ** (-a / b)
    return [
        (nll, {"minus": lambda a, b: -nll(a, b), "dose itself": lambda a, b: nll(a, b, dose)}),
        (np.exp(b), {"change in the log-odds": b, "natural logs": 2**b}),
        (p, {"log-odds": logit(p), "the odds": p / (1 - p), "You put 8": expit(a + 8 * b)}),
        (
            slope_interval,
            {
                "slice": find_endpoints(lambda b: nll(a, b), 0, 4),
                "3.84": find_endpoints(slope_profile_nll, 0, 4, 3.84),
            },
        ),
        (np.exp(slope_interval), {"ends for the slope": slope_interval}),
        (
            2**log2_lc50_interval,
            {"doublings": log2_lc50_interval, "not np.exp": np.exp(log2_lc50_interval)},
        ),
        (template.format(lc50, low, high), {"roles": template.format(low, lc50, high)}),
    ]


def solve_voles_lab(marked, caught, recaptured):
    def nll(size):
        return -stats.binom.logpmf(recaptured, caught, marked / size).sum()

    sizes = np.arange(41, 801)
    prior = stats.gamma(8, scale=25)
    likelihood = stats.binom.pmf(recaptured, caught, marked / sizes[:, None]).prod(axis=1)
    unnormalized = prior.pdf(sizes) * likelihood
    posterior = unnormalized / unnormalized.sum()
    low, median, high = np.interp([0.025, 0.5, 0.975], posterior.cumsum(), sizes + 0.5)
    descending_order = np.argsort(-posterior)
    hpd_sizes = sizes[descending_order[posterior[descending_order].cumsum() < 0.95]]
    template = "With a gamma prior, the median was {:.0f}, with a 95% interval of ({:.0f}, {:.0f})."
    return [
        (nll, {"minus": lambda size: -nll(size)}),
        (prior.ppf([0.025, 0.975]), {"the rate": stats.gamma.ppf([0.025, 0.975], 8, scale=0.04)}),
        (
            posterior,
            {"divide by its sum": unnormalized, "the prior": likelihood / likelihood.sum()},
        ),
        ((low, high), {"each tail": np.interp([0.05, 0.95], posterior.cumsum(), sizes + 0.5)}),
        (posterior[sizes < 150].sum(), {"150 or more": posterior[sizes >= 150].sum()}),
        ((hpd_sizes.min(), hpd_sizes.max()), {"equal-tailed": (low, high)}),
        (template.format(median, low, high), {"roles": template.format(low, median, high)}),
    ]


def solve_fences_lab(site, fenced, area, seedlings):
    def nll(a, b, area=area):
        return -stats.poisson.logpmf(seedlings, area * np.exp(a + b * fenced)).sum()

    def slope_profile_nll(b):
        return minimize_bounded(lambda a: nll(a, b), -3, 4).fun

    def make_distribution(a, b, sd, effect):
        return stats.poisson(area * np.exp(a + b * fenced + sd * effect))

    # The pooled model treats all 60 plots as independent.
    pooled_interval = find_endpoints(slope_profile_nll, -3, 4)
    fitted_mean = area * (np.bincount(fenced, seedlings) / np.bincount(fenced, area))[fenced]
    squared_pearson_residuals = (seedlings - fitted_mean) ** 2 / fitted_mean
    pooled_model = ecolik.Model(lambda a, b: make_distribution(a, b, 0, 0), seedlings)

    # A two-sample t interval on the 12 sites, of which the even-numbered ones are fenced.
    log_densities = np.log(
        [seedlings[site == label].sum() / area[site == label].sum() for label in range(1, 13)]
    )
    difference = log_densities[1::2].mean() - log_densities[::2].mean()
    se = np.sqrt(log_densities.reshape(6, 2).var(0, ddof=1).sum() / 6)

    mixed_model = ecolik.Model(make_distribution, seedlings, groups=site)
    mixed_fit = ecolik.fit(mixed_model, {"a": 1, "b": 0, "sd": 1}, {"sd": (0, None)})
    ratio = np.exp(mixed_fit.estimate["b"])
    low, high = np.exp(mixed_fit.interval("b"))
    template = "At 12 sites, there were {:.2f} times as many (95% interval {:.2f} to {:.2f})."
    # A plain function hides the Model, and so gets the cutoff of 1.92.
    chi_squared_fit = ecolik.fit(
        lambda a, b, sd: mixed_model(a, b, sd), {"a": 1, "b": 0, "sd": 1}, {"sd": (0, None)}
    )
    return [
        (nll, {"minus": lambda a, b: -nll(a, b), "area": lambda a, b: nll(a, b, 1)}),
        (np.exp(pooled_interval), {"Undo the log": pooled_interval}),
        (
            np.sum(squared_pearson_residuals) / 58,
            {"less the two": np.mean(squared_pearson_residuals)},
        ),
        (
            np.exp(difference + T_QUANTILES_10_DF * se),
            {"Student's t": np.exp(difference + NORMAL_QUANTILES * se)},
        ),
        (
            mixed_model,
            {
                "its own": ecolik.Model(make_distribution, seedlings, groups=np.arange(60)),
                "has no groups": ecolik.Model(make_distribution, seedlings),
                "the whole ecolik.Model": make_distribution,
            },
        ),
        (
            mixed_model.check(mixed_fit),
            {"another model": pooled_model.check(ecolik.fit(pooled_model, {"a": 0, "b": 0}))},
        ),
        (
            (low, high),
            {
                "ignored the sites": np.exp(pooled_interval),
                "Wald": np.exp(mixed_fit.interval("b", method="wald")),
                "cutoff of 1.92": np.exp(chi_squared_fit.interval("b")),
            },
        ),
        (
            template.format(ratio, low, high),
            {"The lower end": template.format(ratio, 100 * low, high)},
        ),
    ]


LAB_SOLVERS = {
    "dispersal": solve_dispersal_lab,
    "doses": solve_doses_lab,
    "voles": solve_voles_lab,
    "fences": solve_fences_lab,
}
