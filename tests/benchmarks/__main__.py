"""Run every benchmark, or those named: make benchmark PARTS="fits grids site"."""

import sys

from benchmarks import fits, functions, grids, mixed, regressions, samples, site, template, vectors

BENCHMARKS = {
    "fits": fits.run_benchmark,
    "regressions": regressions.run_benchmark,
    "mixed": mixed.run_benchmark,
    "template": template.run_benchmark,
    "vectors": vectors.run_benchmark,
    "functions": functions.run_benchmark,
    "grids": grids.run_benchmark,
    "samples": samples.run_benchmark,
    "site": site.run_benchmark,
}
for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
