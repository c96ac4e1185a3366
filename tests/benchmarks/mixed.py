"""The time of a mixed model with all its intervals, relative to lme4's fit and `confint`."""

import functools
import io
import subprocess
import tracemalloc

import numpy as np
import pandas as pd
from scipy import special, stats

import ecolik
from benchmarks import measure_min_seconds, print_header, print_row
from support.models import POSITIVE

# Each value is (R expression for a data frame with columns y, n and site; fixed effects; family).
STUDIES = {
    "cbpp": ("transform(cbpp, y = incidence, n = size, site = herd)", "period", "binomial"),
    "grouseticks": (
        "transform(grouseticks, y = TICKS, n = 1, site = LOCATION)",
        "YEAR + I(cHEIGHT / 100)",
        "poisson",
    ),
    "epil": ("transform(MASS::epil, n = 1, site = subject)", "trt + lbase", "poisson"),
    "sleepstudy": ("transform(sleepstudy, y = Reaction, n = 1, site = Subject)", "Days", "normal"),
}
LME4_CALL_TEMPLATES = {
    "binomial": "glmer(cbind(y, n - y) ~ {} + (1 | site), d, binomial, nAGQ = {})",
    "poisson": "glmer(y ~ {} + (1 | site), d, poisson, nAGQ = {})",
    "normal": "lmer(y ~ {} + (1 | site), d, REML = FALSE)",
}


def run_r(code):
    """Run `code` in R with lme4 loaded, and return its standard output."""
    script = f"suppressMessages(library(lme4)); {code}"
    return subprocess.check_output(["Rscript", "-e", script], text=True)


def measure_lme4_seconds(data_expression, fixed_effects, family, node_count):
    fit_call = LME4_CALL_TEMPLATES[family].format(fixed_effects, node_count)
    code = f"d <- {data_expression}; cat(system.time(confint({fit_call}, quiet = TRUE))[[3]])"
    return float(run_r(code))


def load_study(data_expression, fixed_effects):
    """Return the design matrix, the response, the trial counts and the site labels."""
    columns = f"cbind(d[c('y', 'n', 'site')], model.matrix(~ {fixed_effects}, d))"
    csv_text = run_r(f"d <- {data_expression}; write.csv({columns})")
    table = pd.read_csv(io.StringIO(csv_text), index_col=0)
    y, trials, site = table.iloc[:, :3].to_numpy().T
    return table.iloc[:, 3:].to_numpy(), y, trials, site


def fit_mixed_model(family, design, y, trials, site):
    def make_distribution(b, sd, effect, residual_sd=1):
        linear_predictor = design @ b + sd * effect
        if family == "normal":
            return stats.norm(linear_predictor, residual_sd)
        if family == "poisson":
            return stats.poisson(np.exp(linear_predictor))
        return stats.binom(trials, special.expit(linear_predictor))

    scales = dict.fromkeys(["sd", "residual_sd"], y.std()) if family == "normal" else {"sd": 1}
    start = {"b": np.zeros(design.shape[1])} | scales
    model = ecolik.Model(make_distribution, y, site)
    return ecolik.fit(model, start, dict.fromkeys(scales, POSITIVE)).table()


def fit_simulated_study(family, variance_parameter, seed):
    """Fit 48 rows in 6 groups or, for the negative binomial, 10 rows with this extra variance."""
    rng = np.random.default_rng(seed)
    if family == "negative binomial":
        y = rng.poisson(8 * rng.lognormal(0, variance_parameter, 10))
        model = ecolik.Model(lambda mean, k: stats.nbinom(k, k / (k + mean)), y)
        return ecolik.fit(model, {"mean": 5, "k": 1}, {"mean": POSITIVE, "k": POSITIVE}).table()
    site = np.arange(48) // 8
    design = np.column_stack([np.ones(48), site % 2, rng.normal(size=48)])
    linear_predictor = design @ [1, 0, 0.3] + rng.normal(0, variance_parameter, 6)[site]
    y = (
        rng.normal(linear_predictor)
        if family == "normal"
        else rng.poisson(np.exp(linear_predictor))
    )
    return fit_mixed_model(family, design, y, 1, site)


def run_limit_benchmark():
    """Compare fits whose extra variance is zero or small with the median fit where it is large."""
    print_header("Family", "Ordinary fit, seconds", "Near the limit, median ratio", "Worst ratio")
    for family in ("normal", "poisson", "negative binomial"):
        ordinary, *near_limit = (
            [
                measure_min_seconds(functools.partial(fit_simulated_study, family, sd, seed), 1)
                for seed in range(8)
            ]
            for sd in (2, 0, 0.3)
        )
        ratios = np.ravel(near_limit) / np.median(ordinary)
        print_row(family, *np.round([np.median(ordinary), np.median(ratios), ratios.max()], 2))


def run_benchmark():
    print_header("Study", "Seconds", "Of lme4's default", "Of lme4 with 19 nodes")
    for name, (data_expression, fixed_effects, family) in STUDIES.items():
        columns = load_study(data_expression, fixed_effects)
        seconds = measure_min_seconds(functools.partial(fit_mixed_model, family, *columns), 3)
        ratios = [
            seconds / measure_lme4_seconds(data_expression, fixed_effects, family, node_count)
            for node_count in (1, 19)
        ]
        print_row(f"`{name}`, {family}", f"{seconds:.1f}", *np.round(ratios, 2))

    run_limit_benchmark()
    print_header("Poisson rows, in groups of 10", "Seconds", "Peak MB")
    for row_count in (200, 2000, 20_000):
        rng = np.random.default_rng(1)
        site = np.arange(row_count) // 10
        design = np.column_stack([np.ones(row_count), rng.normal(size=row_count)])
        y = rng.poisson(np.exp(design @ [1, 0.3] + 0.7 * rng.normal(size=row_count)[site]))
        run_fit = functools.partial(fit_mixed_model, "poisson", design, y, 1, site)
        seconds = measure_min_seconds(run_fit, 1)
        tracemalloc.start()
        run_fit()
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row(f"{row_count:,}", f"{seconds:.1f}", f"{peak_bytes / 1e6:.0f}")
