"""The content of the lessons' self-checks. test_self_check_widgets.py tests their behaviour."""

import collections
import re

import pytest

from support.building import LESSONS, load_article


@pytest.mark.parametrize("name", LESSONS)
def test_numeric_answer_is_not_visible_after_its_check(site, name):
    article = load_article(site, name)
    for element in article.select(".veil > :not([data-check]), .cell_input, .explorer, details"):
        if not element.find_parent(attrs={"data-check": True}):
            element.extract()
    for check in article.select("[data-check=number]"):
        answer = re.search(r"−?\d[\d.]*\d|\d", check.select_one("[data-right] strong").text)[0]
        following_text = " ".join(sibling.text for sibling in check.find_next_siblings()[:3])
        assert not re.search(
            rf"(?<![\d.]){re.escape(answer)}(?!\d)", following_text.replace("-", "−")
        )


def test_each_letter_is_correct_in_under_half_of_checks(site):
    correct_letters = [
        choice["data-choice"]
        for name in LESSONS
        for choice in load_article(site, name).select("[data-choice][data-right]")
    ]
    assert max(collections.Counter(correct_letters).values()) < len(correct_letters) / 2


@pytest.mark.parametrize(
    "name", ["predictions", "treatments", "comparison", "simulation", "mcmc", "groups"]
)
def test_part_6_lesson_has_every_question_type(site, name):
    article = load_article(site, name)
    assert article.select("[data-check=number]") and article.select("[data-check=choice]")
    assert article.find("p", class_="admonition-title", string="Question")
    assert not article.select("[data-check] .cell_input")
