"""Assertions common to all explorers. Each takes a loaded page, and may change its controls."""

import re

from playwright.sync_api import expect

from support.browsing import MAX_EXPLORER_DATA_KB, measure_gzipped_kb, set_controls, sweep_controls
from support.readouts import READ_STATE_JS, assert_readouts_match_reference

# Returns the elements' bounding boxes as one string, and the text of axes whose labels overlap.
MEASURE_LAYOUT_JS = """(root) => {
    const getBox = (element) => element.getBoundingClientRect(), origin = getBox(root);
    const elements = root.querySelectorAll("input, select, [role=img] svg, output, [role=status]");
    const overlap = (a, b) =>
        Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 1;
    const collisions = [...root.querySelectorAll(".explorer-x, .explorer-y")].flatMap((axis) => {
        const labels = [...axis.querySelectorAll("span, p")].map(getBox);
        const collides = labels.some((a, i) => labels.slice(0, i).some((b) => overlap(a, b)));
        return collides ? [axis.innerText] : [];
    });
    const boxes = [...elements].map(getBox).map((box) =>
        [box.x - origin.x, box.y - origin.y, box.width, box.height].map(Math.round));
    return { boxes: String(boxes), collisions };
}"""

FIND_TRUNCATED_MENUS_JS = """(menus) => menus.filter((menu) => {
    const clone = menu.cloneNode(true);
    clone.style = "position: absolute; width: auto";
    menu.after(clone);
    const intrinsicWidth = clone.offsetWidth;
    clone.remove();
    return menu.offsetWidth < intrinsicWidth;
}).map((menu) => menu.textContent)"""

GET_POSITIONS_JS = "fields => fields.map((field) => field.value)"


def find_explorers(page):
    """Return a locator for each explorer, after asserting that `page` has one."""
    explorers = page.locator("[data-explorer]").all()
    assert explorers
    return explorers


def check_readouts_and_data_size(page):
    """Check the readouts at each preset and at each stop of each control from that preset."""
    for explorer in find_explorers(page):
        for button in explorer.locator("button").all():
            button.click()
            expect(button).to_have_attribute("aria-pressed", "true")
            preset_state = explorer.evaluate(READ_STATE_JS)
            for state in [preset_state, *sweep_controls(explorer, READ_STATE_JS)]:
                assert_readouts_match_reference(state)
        data = explorer.locator("script").first.text_content().encode()
        assert measure_gzipped_kb(data) <= MAX_EXPLORER_DATA_KB


def check_layout(page):
    """Check for layout shift, overlapping labels, truncated menus and viewport overflow."""
    for explorer in find_explorers(page):
        layouts = []
        for button in explorer.locator("button").all():
            button.dispatch_event("click")
            layouts += sweep_controls(explorer, MEASURE_LAYOUT_JS, max_stops=8)
        assert len({layout["boxes"] for layout in layouts}) == 1
        assert [axis for layout in layouts for axis in layout["collisions"]] == []
        assert explorer.locator("select").evaluate_all(FIND_TRUNCATED_MENUS_JS) == []

        controls_top = explorer.locator(".explorer-controls").bounding_box()["y"]
        readouts_box = explorer.locator(".explorer-readouts").bounding_box()
        header_height = page.locator(".bd-header-article").bounding_box()["height"]
        explorer_height = readouts_box["y"] + readouts_box["height"] - controls_top
        assert explorer_height <= page.viewport_size["height"] - header_height


def check_keyboard_and_touch_input(page):
    """Check that an arrow key and a tap each move the first slider and update the readouts."""
    for explorer in find_explorers(page):
        slider = explorer.get_by_role("slider").first
        initial_state = explorer.evaluate(READ_STATE_JS)
        is_at_max = slider.input_value() == slider.get_attribute("max")
        slider.press("ArrowLeft" if is_at_max else "ArrowRight")
        state_after_key = explorer.evaluate(READ_STATE_JS)
        # Playwright cannot emulate touch in Firefox.
        is_chromium = page.context.browser.browser_type.name == "chromium"
        tap_slider = slider.tap if is_chromium else slider.click
        tap_slider(position={"x": 3, "y": 17})
        state_after_tap = explorer.evaluate(READ_STATE_JS)
        assert initial_state != state_after_key != state_after_tap
        assert_readouts_match_reference(state_after_key)
        assert_readouts_match_reference(state_after_tap)
        assert re.match(r'- status ".+"', explorer.locator("output").first.aria_snapshot())


def check_back_navigation_restores_state(page):
    for field in page.locator("[data-explorer] :is(input, select)").all():
        field.press("End")
    expected_states = [explorer.evaluate(READ_STATE_JS) for explorer in find_explorers(page)]
    page.goto("about:blank")
    page.evaluate("history.back()")
    expect(page.locator(".explorer.live").first).to_be_attached()
    page.wait_for_function("document.readyState === 'complete'")
    restored_states = [explorer.evaluate(READ_STATE_JS) for explorer in find_explorers(page)]
    assert restored_states == expected_states
    for explorer in find_explorers(page):
        fields = explorer.locator("input, select")
        state = explorer.evaluate(READ_STATE_JS)
        restored_positions = fields.evaluate_all(GET_POSITIONS_JS)
        assert_readouts_match_reference(state)
        # Setting a control to its displayed text moves it only if its position disagreed.
        set_controls(explorer, state["settings"])
        assert fields.evaluate_all(GET_POSITIONS_JS) == restored_positions


def check_static_fallback(page):
    """Check that the explorer shows a figure and its readouts, and no controls."""
    expect(page.locator("[data-explorer]").get_by_role("img").first).to_be_visible()
    expect(page.locator("[data-explorer] output").first).to_have_text(re.compile(r"\d"))
    assert page.locator(".explorer-panels path[d*=' ']").count() > 1
    assert page.locator("[data-explorer] :is(input, select, button):visible").count() == 0
