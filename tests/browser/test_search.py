"""Site search: excerpts, ranking, and scrolling to the highlighted match."""

import pytest
from playwright.sync_api import expect

from support.browsing import follow_link


def submit_search(page, query):
    """Search for `query`, and return a locator for the results."""
    page.locator(".search-button__button:visible").first.click()
    field = page.locator("input[type=search]:visible")
    field.fill(query)
    icon_box = page.locator("form:has(input:visible) .fa-magnifying-glass").bounding_box()
    assert icon_box["x"] + icon_box["width"] <= field.bounding_box()["x"]
    page.keyboard.press("Enter")
    page.wait_for_url("**/search.html?*")
    return page.locator("#search-results li")


@pytest.mark.parametrize(
    ("width", "from_disk", "query", "title", "highlighted_text"),
    [
        (360, True, "qlogis", "Logistic regression", "qlogis"),
        (1280, False, "qlogis", "Logistic regression", "qlogis"),
        (1280, True, "presumably", "Does 95% mean 95%?", "presumably"),  # in a collapsed solution
        (1280, False, "swings", "Logistic regression", "swings"),  # hidden by a self-check
        (360, False, "puddles tadpoles", "From three hypotheses", "puddle"),
    ],
)
def test_result_link_scrolls_to_highlighted_match(
    visit, width, from_disk, query, title, highlighted_text
):
    result = submit_search(visit("index", width, from_disk), query).filter(has_text=title).first
    expect(result.locator(".context mark").first).to_have_text(highlighted_text)
    assert len(result.locator(".context").inner_text()) > 60

    page = follow_link(result.locator("a"))
    expect(page.locator("article h1")).to_contain_text(title)
    expect(page.locator("article mark").first).to_have_text(highlighted_text)
    expect(page.locator("article mark").first).to_be_in_viewport()
    assert page.locator(".veil.drawn mark").count() == 0


@pytest.mark.parametrize("query", ["grid_posterior", "t test", "offset", "zero-inflated"])
def test_heading_match_ranks_first(visit, query):
    expect(submit_search(visit("index"), query).first.locator("a")).to_contain_text(query)


@pytest.mark.parametrize(
    ("query", "lesson"),
    [
        ("model selection", "comparison"),
        ("power analysis", "simulation"),
        ("burn-in", "mcmc"),
        ("Rhat", "mcmc"),
        ("random slope", "groups"),
        ("singular Hessian", "identifiability"),
    ],
)
def test_standard_term_finds_its_lesson_first(visit, query, lesson):
    link = submit_search(visit("index"), query).first.locator("a")
    assert f"/{lesson}.html" in link.evaluate("link => link.href")


def test_html_in_query_is_escaped(visit):
    page = visit("index")
    submit_search(page, "<img src=x> zzzz")
    expect(page.locator("#search-results")).to_have_text("No sections match.")
    expect(page.locator(".bd-search-container input")).to_have_value("<img src=x> zzzz")
