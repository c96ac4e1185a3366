"""The behaviour of the self-check widgets, on the sample book's quiz page."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.browsing import STATIC_PAGE_OPTIONS, chromium_only, serve_site

MIN_TOUCH_TARGET_PX = 43.5  # 44 px, less a margin for subpixel layout


REFUSE_STORAGE_JS = """for (const method of ["getItem", "setItem"]) {
    const original = Storage.prototype[method];
    Storage.prototype[method] = function (key, ...rest) {
        if (key.startsWith("self-checks")) throw new DOMException("Refused", "SecurityError");
        return original.call(this, key, ...rest);
    };
}"""


@pytest.fixture(scope="module")
def site(sample_site):
    return sample_site


@pytest.fixture(scope="module")
def site_url(site):
    with serve_site(site) as url:
        yield url


def test_clicking_a_choice_shows_its_feedback(visit):
    check = visit("quiz", from_disk=True).locator("[data-check=choice]")
    status = check.get_by_role("status")
    answer = check.locator("details")
    expect(status).to_be_empty()
    expect(answer).to_be_hidden()

    check.get_by_text("A quarter as wide").click()
    expect(status).to_have_text("Not quite. That is the variance.")
    check.get_by_label("Half as wide").check()
    expect(status).to_contain_text("Right. It goes as")
    expect(status).to_contain_text("which gives 0.5")
    expect(status.locator(".katex")).to_be_visible()

    expect(check.locator(".cell_output")).to_be_hidden()
    answer.locator("summary").click()
    expect(check.locator(".cell_output")).to_be_visible()


def test_keyboard_choice_is_submitted_by_space_or_enter(visit):
    page = visit("quiz")
    group = page.get_by_role("radiogroup", name="With 24 plots in place of 6")
    status = page.locator("[data-check=choice]").get_by_role("status")
    group.get_by_role("radio").first.press("ArrowDown")
    expect(group.get_by_label("Just as wide")).to_be_checked()
    expect(status).to_be_empty()  # an arrow key selects a choice without submitting it
    page.keyboard.press(" ")
    expect(status).to_have_text("Not quite. More data narrow it.")
    page.keyboard.press("ArrowDown")
    expect(status).to_be_empty()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(status).to_contain_text("Right.")


def test_numeric_input_is_parsed_and_graded(visit):
    check = visit("quiz").locator("[data-check=number]")
    correct_feedback = "Right. The answer is −0.3. It falls."
    invalid_input_feedback = "Type just a number, such as 2.5, 1/4 or 30%."
    for input_text, expected_feedback in {
        "": invalid_input_feedback,
        "-0.3": correct_feedback,
        "−0,3": correct_feedback,
        " - .2 ": correct_feedback,
        "-0.4": correct_feedback,
        "-6/20": correct_feedback,
        "-30 %": correct_feedback,
        "3/0": invalid_input_feedback,
        "1/2/3": invalid_input_feedback,
        "-0.41": "Not quite. Divide by twenty.",
        "0,25": "Not quite. Mind the sign.",
        "1,200": "Not quite. You multiplied.",
        "-0.3 or so": invalid_input_feedback,
        "<b>": invalid_input_feedback,
    }.items():
        check.get_by_label("Your answer").fill(input_text)
        check.get_by_label("Your answer").press("Enter")
        expect(check.get_by_role("status")).to_have_text(expected_feedback)


REVEAL_TRIGGERS = {
    "submit answer": lambda page: (
        page.get_by_label("Your answer").fill("7"),
        page.keyboard.press("Enter"),
    ),
    "skip button": lambda page: page.get_by_role("button", name="Skip the question").click(),
    "URL fragment": lambda page: page.evaluate("location.hash = 'working'"),
    "keyboard focus": lambda page: page.locator(".veil a").focus(),
    "find in page": lambda page: page.evaluate("document.querySelector('.veil').scrollTop = 9"),
}


@pytest.mark.parametrize("trigger", REVEAL_TRIGGERS)
def test_hidden_content_is_revealed_and_persists_after_reload(visit, trigger):
    page = visit("quiz")
    veil = page.locator(".veil")
    expect(veil).to_have_css("opacity", "0")
    assert veil.bounding_box()["height"] < 2 and "three tenths" in veil.aria_snapshot()
    REVEAL_TRIGGERS[trigger](page)
    expect(veil).to_have_css("opacity", "1")
    expect(page.locator(".veil-notice")).to_have_count(0)
    page.reload()
    expect(veil).to_have_css("opacity", "1")
    expect(page.locator("[data-check=number] > details")).to_be_visible()


@pytest.mark.parametrize("is_storage_refused", [False, True])
def test_answers_persist_until_they_are_cleared(visit, is_storage_refused):
    page = visit("quiz", **({"init_script": REFUSE_STORAGE_JS} if is_storage_refused else {}))
    page.get_by_label("Half as wide").check()
    page.get_by_label("Your answer").fill("-0.3")
    page.keyboard.press("Enter")
    expect(page.locator("[data-verdict=right]")).to_have_count(2)
    page.evaluate("location.hash = 'working'")
    page.wait_for_url("**#working")
    page.reload()
    expect(page.locator("[data-verdict=right]")).to_have_count(2)
    expect(page.get_by_label("Half as wide")).to_be_checked()

    page.get_by_role("button", name="Clear my answers").click()
    expect(page.locator("[data-verdict]")).to_have_count(0)
    expect(page.get_by_label("Half as wide")).not_to_be_checked()
    expect(page.locator(".veil")).to_have_css("opacity", "0")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_checks_fit_mobile_viewport_and_pass_accessibility_audit(visit, theme):
    page = visit("quiz", 360)
    page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
    page.get_by_text("Half as wide").click()
    page.get_by_label("Your answer").fill("7")
    page.get_by_role("button", name="Check").click()
    expect(page.locator("[data-verdict]")).to_have_count(2)
    for target in page.locator("[data-check] :is(label, button):visible").all():
        box = target.bounding_box()
        assert box["height"] >= MIN_TOUCH_TARGET_PX and box["x"] + box["width"] <= 360
    report = Axe().run(page, context="[data-check]", options={"preload": False})
    assert report.response["violations"] == []


# Playwright can neither emulate print nor turn off scripts in Firefox.
@chromium_only
@pytest.mark.parametrize("medium", STATIC_PAGE_OPTIONS)
def test_static_fallback_shows_question_and_collapsed_answer(visit, medium):
    page = visit("quiz", **STATIC_PAGE_OPTIONS[medium])
    expect(page.locator("[data-check] :is(input, button):visible")).to_have_count(0)
    expect(page.locator(".check-choices")).to_have_css("list-style-type", "upper-alpha")
    expect(page.get_by_text("Half as wide")).to_be_visible()
    expect(page.locator(".veil")).to_have_css("opacity", "1")
    expect(page.locator(".veil-notice")).to_be_hidden()
    for index, answer in enumerate(["C is right.", "The answer is −0.3."]):
        expect(page.get_by_text(answer)).to_be_hidden()
        page.locator("[data-check] details.sd-dropdown > summary").nth(index).click()
        expect(page.get_by_text(answer)).to_be_visible()
