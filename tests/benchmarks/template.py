"""The template's time from file to saved table, relative to the same analysis in glmmTMB."""

import contextlib
import subprocess
import tempfile
import time

import matplotlib.pyplot as plt

from benchmarks import print_header, print_row
from support.template import TemplateRun, make_categorical

REPEAT_COUNT = 3

# Each value is (R data frame, glmmTMB's arguments, the template's settings, its further options).
STUDIES = {
    "cbpp": (
        "lme4::cbpp",
        "cbind(incidence, size - incidence) ~ period + (1 | herd), family = binomial",
        ("incidence", "binomial", make_categorical("period")),
        {"trials": "size", "cluster": "herd"},
    ),
    "sleepstudy": (
        "lme4::sleepstudy",
        "Reaction ~ Days + (1 | Subject)",
        ("Reaction", "normal", {"Days": "linear"}),
        {"cluster": "Subject"},
    ),
    "ChickWeight": (
        "transform(as.data.frame(ChickWeight), Chick = factor(as.character(Chick)))",
        "weight ~ Time * Diet + (1 | Chick)",
        ("weight", "normal", {"Time": "linear", "Diet": "categorical"}),
        {"interaction": ["Time", "Diet"], "cluster": "Chick"},
    ),
    "grouseticks": (
        "lme4::grouseticks",
        "TICKS ~ YEAR + cHEIGHT + (1 | LOCATION), family = nbinom2",
        ("TICKS", "negative binomial", {"YEAR": "categorical", "cHEIGHT": "linear"}),
        {"cluster": "LOCATION"},
    ),
    "Arabidopsis": (
        "transform(lme4::Arabidopsis, nutrient = factor(nutrient))",
        "total.fruits ~ nutrient * amd + (1 | popu), family = nbinom2",
        ("total.fruits", "negative binomial", make_categorical("nutrient", "amd")),
        {"interaction": ["nutrient", "amd"], "cluster": "popu"},
    ),
    "Salamanders": (
        "Salamanders",
        "count ~ spp + mined + (1 | site), family = nbinom2",
        ("count", "negative binomial", make_categorical("spp", "mined")),
        {"cluster": "site"},
    ),
    "Owls": (
        "Owls",
        "SiblingNegotiation ~ FoodTreatment + SexParent + offset(log(BroodSize)) + (1 | Nest), "
        "family = nbinom2, ziformula = ~1",
        (
            "SiblingNegotiation",
            "zero-inflated negative binomial",
            make_categorical("FoodTreatment", "SexParent"),
        ),
        {"effort": "BroodSize", "cluster": "Nest"},
    ),
    "SeedPred": (
        "subset(emdbook::SeedPred, available > 0 & !is.na(taken))",
        "cbind(taken, available - taken) ~ species + dist + (1 | station), family = binomial",
        ("taken", "binomial", make_categorical("species", "dist")),
        {"trials": "available", "cluster": "station"},
    ),
}


def measure_glmmtmb_seconds(data_expression, arguments, file):
    """Save the data to `file`, and time the fit, `drop1` and 250 simulations."""
    script = f"""
        suppressMessages(library(glmmTMB)); d <- {data_expression}
        write.csv(d, "{file}", row.names = FALSE)
        seconds <- replicate({REPEAT_COUNT}, system.time({{
          fit <- glmmTMB({arguments}, data = d); drop1(fit, test = "Chisq"); simulate(fit, 250)
        }})[[3]])
        cat(min(seconds))"""
    command = ["Rscript", "-e", script]
    return float(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL))


def measure_template_seconds(file, settings, options):
    """Return the time from the file to the saved table, and the further time for the figure."""
    run = TemplateRun(file, *settings, **options)
    start_time = time.perf_counter()
    run.run_through("estimates.csv")
    table_time = time.perf_counter()
    run.run_through("figure.pdf")
    plt.close("all")
    return table_time - start_time, time.perf_counter() - table_time


def run_benchmark():
    print_header("Study", "Seconds", "glmmTMB's", "Ratio", "Figure, seconds")
    total = glmmtmb_total = 0
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for name, (data_expression, arguments, settings, options) in STUDIES.items():
            file = f"{name}.csv"
            baseline = measure_glmmtmb_seconds(data_expression, arguments, file)
            times = [measure_template_seconds(file, settings, options) for _ in range(REPEAT_COUNT)]
            seconds, figure_seconds = map(min, zip(*times, strict=True))
            numbers = [seconds, baseline, seconds / baseline, figure_seconds]
            print_row(f"`{name}`, {settings[1]}", *(f"{number:.2f}" for number in numbers))
            total += seconds
            glmmtmb_total += baseline
    print_row("Total", f"{total:.2f}", f"{glmmtmb_total:.2f}", f"{total / glmmtmb_total:.2f}", "")
