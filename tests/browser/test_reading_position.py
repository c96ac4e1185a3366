"""Where the reader lands in a lesson, after a reload, a link or the Back button."""

import pytest
from playwright.sync_api import expect

from support.browsing import follow_link


def answer_all_checks(page):
    for check in page.locator("[data-check]").all():
        if check.get_attribute("data-check") == "choice":
            check.get_by_role("radio").first.check()
        else:
            check.get_by_label("Your answer").fill("7")
            check.get_by_label("Your answer").press("Enter")
        expect(check.locator("[data-verdict]")).to_be_visible()


def test_reload_after_contents_link_keeps_passage(visit):
    page = visit("bayes", width=1600)  # wide enough to show Contents
    answer_all_checks(page)
    page.locator("nav a[href='#the-sum-becomes-an-integral']:visible").click()
    heading = page.locator("#the-sum-becomes-an-integral > h2")
    expect(heading).to_be_in_viewport()
    page.reload()
    expect(page.locator(".veil.drawn")).to_have_count(0)
    expect(heading).to_be_in_viewport()


def test_back_from_glossary_keeps_feedback_and_passage(visit):
    page = visit("bayes")
    answer_all_checks(page)
    link = page.locator("article a", has_text="marginal likelihood")
    follow_link(link).go_back()
    expect(page.locator("[data-verdict]")).to_have_count(2)
    expect(link).to_be_in_viewport()


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize(
    ("name", "figure_id"), [("priors", "priors-ten-ponds"), ("curvature", "pika-parabola")]
)
def test_link_into_closed_veil_lands_on_figure_and_back_returns(visit, name, figure_id, width):
    page = visit(name, width)
    link = page.locator(f".exercise a[href='#{figure_id}']")
    link.click()
    expect(page.locator(f"#{figure_id}")).to_be_in_viewport(ratio=0.5)
    page.evaluate("history.back()")  # in Firefox, go_back waits for a load that never comes
    expect(link).to_be_in_viewport()


def test_whole_book_switch_applies_to_other_pages(visit):
    page = visit("curvature")
    page.get_by_label("Show the whole book").check()
    expect(page.locator(".veil.drawn, .unanswered")).to_have_count(0)
    page = visit("bayes")
    expect(page.locator(".veil.drawn, .unanswered")).to_have_count(0)
    page.get_by_label("Show the whole book").uncheck()
    expect(page.locator(".veil.drawn")).to_have_count(2)


def test_coarsely_rounded_answer_is_told_so(visit):
    check = visit("curvature").locator("[data-check=number]")  # the answer is 0.707
    for input_text, expected_opening in {"0.7": "Nearly.", "1": "Not quite."}.items():
        check.get_by_label("Your answer").fill(input_text)
        check.get_by_label("Your answer").press("Enter")
        expect(check.get_by_role("status")).to_contain_text(expected_opening)
