"""AIC and the likelihood ratio test, compared with R's glm, AICctab and anova."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special

import ecolik
from support import load_expected
from support.reference_problems import binomial_nll

EXPECTED = load_expected("functions")


@pytest.fixture(scope="module")
def fits():
    initial, survived, predators, big = ecolik.data.load("tadpole_tanks").values()

    def fit_group_logits(group_index):
        return ecolik.fit(
            lambda logit: binomial_nll(survived, initial, special.expit(logit)[group_index]),
            {"logit": np.zeros(group_index.max() + 1)},
        )

    groupings = {"same": 0 * big, "predators": predators, "both": 2 * predators + big}
    groupings["arbitrary"] = np.arange(48) % 3
    return {name: fit_group_logits(group_index) for name, group_index in groupings.items()}


def test_aic_matches_r(fits):
    comparison = ecolik.compare({name: fits[name] for name in EXPECTED["aic"]})
    assert comparison.aic == approx(EXPECTED["aic"])
    assert comparison.difference["same"] == approx(
        EXPECTED["aic"]["same"] - EXPECTED["aic"]["both"]
    )


def test_aicc_table_matches_r(fits):
    comparison = ecolik.compare({name: fits[name] for name in EXPECTED["aic"]}, n=48)
    table = pd.DataFrame(comparison.table())
    assert list(table.parameters) == [4, 2, 1]
    assert list(table.model) == EXPECTED["aicc"]["model"]
    for column in ("AICc", "weight"):
        assert list(table[column]) == approx(EXPECTED["aicc"][column], rel=1e-5, abs=0)


def test_likelihood_ratio_test_matches_r(fits):
    result = ecolik.likelihood_ratio_test(fits["predators"], fits["both"])
    assert dict(pd.DataFrame(result.table()).iloc[0]) == approx(EXPECTED["test"], rel=1e-5)


@pytest.mark.parametrize(
    ("simpler", "fuller", "message"),
    [
        ("both", "predators", "first model must be the simpler"),
        ("both", "both", "same size"),
        ("predators", "arbitrary", "simpler model fits better.*not nested"),
    ],
)
def test_non_nested_models_raise(fits, simpler, fuller, message):
    with pytest.raises(ValueError, match=message):
        ecolik.likelihood_ratio_test(fits[simpler], fits[fuller])


def test_compare_rejects_invalid_arguments(fits):
    with pytest.raises(ValueError, match="must be a dictionary"):
        ecolik.compare(list(fits.values()))
    with pytest.raises(ValueError, match="'both', with 4 parameters, needs n above 5"):
        ecolik.compare(fits, n=5)
