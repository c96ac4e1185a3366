"""The time and memory of the 901 × 291 myxomatosis grid. The baseline is a nested loop in R."""

import shutil
import subprocess
import tracemalloc

import numpy as np
from scipy import stats

import ecolik
from benchmarks import measure_min_seconds, print_header, print_row
from support.reference_problems import DATA

TITER = np.array(DATA["myxo_gamma"]["titer"])
GRID = {"shape": np.linspace(10, 100, 901), "scale": np.linspace(0.01, 0.3, 291)}
R_SCRIPT = f"""
y <- c({",".join(map(str, TITER))}); shapes <- seq(10, 100, 0.1); scales <- seq(0.01, 0.3, 0.001)
table <- matrix(0, 901, 291)
cat(system.time(for (i in 1:901) for (j in 1:291)
  table[i, j] <- sum(dgamma(y, shapes[i], scale = scales[j], log = TRUE)))[["elapsed"]])
"""


def compute_posterior(titer, vectorized=True):
    def nll(shape, scale):
        return -stats.gamma.logpdf(titer, shape, scale=scale).sum(axis=-1)

    return ecolik.grid_posterior(nll, GRID, vectorized=vectorized)


def measure_peak_megabytes(titer):
    tracemalloc.start()
    compute_posterior(titer)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def measure_r_seconds():
    """Return the minimum time of three runs of R_SCRIPT, or NaN if R is not installed."""
    if not shutil.which("Rscript"):
        return np.nan
    return min(float(subprocess.check_output(["Rscript", "-e", R_SCRIPT])) for _ in range(3))


def run_benchmark():
    r_seconds = measure_r_seconds()
    print_header("Grid", "Seconds", f"Of R's {r_seconds:.2f} s")
    for vectorized, repeats in [(True, 5), (False, 1)]:
        seconds = measure_min_seconds(
            lambda vectorized=vectorized: compute_posterior(TITER, vectorized), repeats
        )
        print_row(f"`vectorized={vectorized}`", f"{seconds:.2f}", f"{seconds / r_seconds:.2f}")

    print_header("Observations", "Peak memory (MB)")
    for copy_count in (1, 10, 100):
        titer = np.tile(TITER, copy_count)
        print_row(f"{len(titer):,}", f"{measure_peak_megabytes(titer):.0f}")
