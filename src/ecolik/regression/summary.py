"""A paragraph of methods and results, in a journal's terms."""

import itertools
import math
from collections.abc import Iterator, Sequence

from ecolik.core.formatting import format_decimal, join_with_and
from ecolik.model.residuals import Report
from ecolik.regression.design import Term
from ecolik.regression.effects import Analysis, Effect, format_level
from ecolik.regression.families import IDENTITY, Support
from ecolik.regression.inference import PROFILE, ROBUST, ContrastTest
from ecolik.regression.study import Study

MAX_QUOTED_PAIRS = 3  # with more pairs of levels, only those with the first level are quoted
MAX_QUOTED_EFFECTS = 12  # for one predictor; with more, the text refers to the table
MAX_DECIMAL_PLACES = 9
SHAPE_NOTES = {
    "log": " (log-transformed)",
    "sqrt": " (square-root transformed)",
    "quadratic": " (linear and quadratic terms)",
}


def write_paragraph(analysis: Analysis, report: Report) -> str:
    """State the model, the method, each effect with its test, and the result of `Model.check`."""
    study = analysis.study
    tests = {
        term: analysis.test_term(term)
        for term in analysis.design.terms
        if term == study.interaction or term[0] not in study.interaction
    }
    methods = [*(effect.method for effect in analysis.effects)]
    methods += [test.method for test in tests.values() if test]
    parts = [
        " ".join([_describe_model(analysis), *_describe_method(analysis, set(methods))]),
        " ".join(_describe_results(analysis, tests)),
        " ".join(_describe_check(report, is_robust=PROFILE not in methods)),
    ]
    return "\n\n".join(parts)


def describe_response(study: Study) -> str:
    label = study.get_label(study.response_name)
    if study.success:
        return f"the probability that {label} was {format_level(study.success)}"
    if study.trials_name:
        return f"{label} out of {study.get_label(study.trials_name)}"
    return label


def _describe_model(analysis: Analysis) -> str:
    study, estimate = analysis.study, analysis.fit.estimate
    terms = []
    predictors = [
        study.get_label(name) + SHAPE_NOTES.get(shape, "") for name, shape in study.shapes.items()
    ]
    if study.interaction:
        predictors.append(f"the {_name_term(study, study.interaction)} interaction")
    if predictors:
        noun = "fixed effects" if len(predictors) > 1 else "a fixed effect"
        terms.append(f"{noun} of {join_with_and(predictors)}")
    if study.effort_name:
        terms.append(f"an offset for the log of {study.get_label(study.effort_name)}")
    if study.family.is_zero_inflated:
        probability = estimate["zero_probability"]
        terms.append(f"a constant probability of extra zeros (estimated as {probability:.2f})")
    if study.cluster_name and study.clusters is not None:
        link = study.family.link
        scale = "" if link is IDENTITY else f" on the {link.name} scale"
        terms.append(
            f"a random intercept for {study.get_label(study.cluster_name)} "
            f"({len(study.clusters.categories)} levels; "
            f"SD = {format_decimal(estimate['sd'], digits=3)}{scale})"
        )
    text = (
        f"We modelled {describe_response(study)} using {_name_model(study)}, fitted by maximum "
        f"likelihood ({study.describe_rows()})."
    )
    if len(terms) > 1:
        return f"{text} It had {', '.join(terms[:-1])}, and {terms[-1]}."
    return f"{text} It had {terms[0]}." if terms else text


def _name_model(study: Study) -> str:
    family = study.family
    is_mixed = study.clusters is not None
    if family.is_gaussian:
        model = "a linear mixed model" if is_mixed else "a linear model"
        return model if family.link is IDENTITY else f"{model} of its logarithm"
    return f"a {family.name} {'GLMM' if is_mixed else 'GLM'} with a {family.link.name} link"


def _describe_method(analysis: Analysis, methods: set[str]) -> Iterator[str]:
    if analysis.method == PROFILE:
        text = "Parentheses give 95% profile likelihood intervals. Tests are by likelihood ratio"
        if analysis.study.family.is_gaussian and analysis.study.clusters is None:
            text += ". They equal the usual t intervals and F tests"
        elif analysis.fit.has_dispersion:
            text += (
                ". To allow for the estimated dispersion, both refer the statistic, D, to the F "
                "distribution, by the linear model's relation D = n log(1 + df × F / residual df)"
            )
        yield f"{text}."
        return
    if analysis.study.clusters is None:
        errors = "heteroscedasticity-consistent (HC2) standard errors"
    else:
        errors = "cluster-robust (CR2) standard errors"
    yield (
        f"Parentheses give 95% confidence intervals. These and the Wald tests use {errors} with "
        "Satterthwaite degrees of freedom (Bell and McCaffrey 2002; Pustejovsky and Tipton 2018)."
    )
    if PROFILE in methods:
        unit = "row" if analysis.study.clusters is None else "cluster"
        yield (
            f"Results marked * have no robust standard error, because an estimate is at a limit or "
            f"rests on a single {unit}. They are profile likelihood intervals and likelihood ratio "
            "tests, which rely on the model's assumptions."
        )


def _describe_results(analysis: Analysis, tests: dict[Term, ContrastTest | None]) -> Iterator[str]:
    study = analysis.study
    if not tests:
        (mean,) = analysis.effects
        per_effort = (
            f" per unit of {study.get_label(study.effort_name)}" if study.effort_name else ""
        )
        typical = (
            f" in a typical {study.get_label(study.cluster_name)}" if study.cluster_name else ""
        )
        yield f"The {mean.measure}{per_effort}{typical} was {_format_effect(analysis, mean)}."
    for term, test in tests.items():
        name = _name_term(study, term)
        name = f"the {name} interaction" if len(term) > 1 else name
        if test:
            yield f"For {name}, {_format_test(test, study)}{_get_marker(analysis, test.method)}."
        else:
            yield f"There were too few independent units for a joint test of {name}."
        for predictor in term:
            yield from _describe_effects(analysis, predictor)
    if study.family.support is Support.SUCCESSES and study.cluster_name and tests:
        yield f"Odds ratios are conditional on {study.get_label(study.cluster_name)}."


def _describe_effects(analysis: Analysis, predictor: str) -> Iterator[str]:
    effects = [effect for effect in analysis.effects if effect.predictor == predictor]
    quoted = [
        _select_quoted(list(group))
        for _, group in itertools.groupby(effects, key=lambda effect: effect.condition)
    ]
    if sum(map(len, quoted)) > MAX_QUOTED_EFFECTS:
        label = analysis.study.get_label(predictor)
        yield f"The table of estimates gives all {len(effects)} comparisons for {label}."
        return
    for group in quoted:
        phrases = [
            _format_effect(analysis, effect)
            + (f" for {effect.comparison.description}" if effect.comparison else "")
            for effect in group
        ]
        subject = group[0].comparison.subject if group[0].comparison else ""
        text = " ".join(filter(None, ["the", group[0].measure, subject, "was"]))
        text += f" {join_with_and(phrases)}."
        if group[0].condition:
            text = f"{group[0].condition}, {text}"
        yield text[0].upper() + text[1:]


def _select_quoted(effects: Sequence[Effect]) -> Sequence[Effect]:
    """Choose from one predictor's effects under one condition. A turning point comes first."""
    first = effects[0].comparison
    if not first:
        return effects[:1]
    if len(effects) <= MAX_QUOTED_PAIRS:
        return effects
    return [x for x in effects if x.comparison and x.comparison.baseline == first.baseline]


def _describe_check(report: Report, is_robust: bool) -> Iterator[str]:
    allowed = [x.finding for x in report.failures if is_robust and x.is_covered_by_robust]
    failures = [x.finding for x in report.failures if x.finding not in allowed]
    source = "Simulated quantile residuals (Dunn and Smyth 1996)"
    if not report.failures:
        yield f"{source} showed no lack of fit."
    if allowed:
        yield f"{source} showed {join_with_and(allowed)}, for which the robust intervals allow."
    if failures:
        yield f"The model failed its check: the data show {join_with_and(failures)}."


def _name_term(study: Study, term: Term) -> str:
    return " × ".join(map(study.get_label, term))


def _get_marker(analysis: Analysis, method: str) -> str:
    return "*" if (analysis.method, method) == (ROBUST, PROFILE) else ""


def _format_test(test: ContrastTest, study: Study) -> str:
    p_value = "P < 0.001" if test.p_value < 0.001 else f"P = {test.p_value:.3f}"
    if math.isinf(test.denominator_df):
        return f"χ²({test.df}) = {test.deviance:,.2f}, {p_value}"
    if test.method == PROFILE and not study.family.is_gaussian:
        return f"the likelihood ratio statistic was {test.deviance:,.2f} ({test.df} df, {p_value})"
    denominator_df = f"{test.denominator_df:.1f}".removesuffix(".0")
    return f"F({test.df}, {denominator_df}) = {test.f_statistic:,.2f}, {p_value}"


def _format_effect(analysis: Analysis, effect: Effect) -> str:
    """Give enough decimal places to show the nearer endpoint's distance to about two digits."""
    if math.isnan(effect.estimate):
        return "not estimable"
    distances = [effect.estimate - effect.low, effect.high - effect.estimate]
    if "ratio" in effect.measure:  # a small ratio must not round to 0
        distances += [effect.low, effect.high, 1]
    resolution = min((x for x in distances if 0 < x < math.inf), default=1)
    places = min(max(2 - math.floor(math.log10(4 * resolution)), 0), MAX_DECIMAL_PLACES)
    estimate, low, high = (
        f"{x:z,.{places}f}".replace("inf", "∞") for x in (effect.estimate, effect.low, effect.high)
    )
    return f"{estimate} ({low} to {high}){_get_marker(analysis, effect.method)}"
