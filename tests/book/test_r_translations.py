"""Evaluate each pair of R and Python expressions in from-r.md, and compare their values."""

import re
import subprocess

import numpy as np
from pytest import approx

from support.building import SOURCES

PAGE_SOURCE = SOURCES["from-r"]
MONTE_CARLO_RTOL = 0.03  # both languages draw random samples
OPTIMIZER_RTOL = 2e-3  # R's optimisers stop early, and bbmle interpolates its profiles
CLOSED_FORM_RTOL = 1e-8  # R prints 10 significant digits


def extract_code_blocks(language):
    return "".join(re.findall(rf"```{re.escape(language)}\n(.*?)```", PAGE_SOURCE, re.S))


def get_relative_tolerance(r_expression):
    if "draws" in r_expression:
        return MONTE_CARLO_RTOL
    if re.search("fit|simple|full|mixed", r_expression):
        return OPTIMIZER_RTOL
    return CLOSED_FORM_RTOL


def test_r_and_python_expressions_give_equal_values(rscript):
    rows = re.findall(r"^\| .*? \| `(.*)` \| `(.*)` \|$", PAGE_SOURCE, re.M)
    assert len(rows) == PAGE_SOURCE.count("\n| ") - PAGE_SOURCE.count("\n|---") > 20
    # The page says that glmer's log-likelihood omits a constant: that of the saturated model.
    saturated_log_likelihood = "with(tanks, sum(dbinom(surv, density, surv / density, log = TRUE)))"
    rows.append((f"logLik(mixed) + {saturated_log_likelihood}", "-mixed.nll"))

    print_statements = "".join(
        f'cat("=", format(as.numeric({r_expression}), digits = 10), "\\n")\n'
        for r_expression, _ in rows
    )
    r_script = extract_code_blocks("r") + print_statements
    r_output = subprocess.check_output([rscript, "-"], input=r_script, text=True)
    r_lines = re.findall(r"^= (.*)", r_output, re.M)
    namespace = {}
    exec(extract_code_blocks("{code-cell}"), namespace)
    for (r_expression, python_expression), line in zip(rows, r_lines, strict=True):
        expected = list(map(float, line.split()))
        actual = np.ravel(eval(python_expression, namespace)).astype(float)
        assert actual == approx(expected, rel=get_relative_tolerance(r_expression)), r_expression
