"""Audit a page's accessibility with axe-core."""

from axe_playwright_python.base import AXE_SCRIPT

# Code and formulas have thousands of tokens in a few styles. The audit needs one token per style.
REMOVE_DUPLICATE_TOKENS_JS = """() => {
    const styles = new Set();
    for (const token of document.querySelectorAll("pre span, .katex-html span:not(:has(*))")) {
        let style = token.className;
        for (let e = token.closest("pre, .katex"); e; e = e.parentElement) style += e.className;
        if (styles.has(style)) token.remove();
        else if (token.textContent.trim().length > 1 || token.matches(".o, .p")) styles.add(style);
    }
}"""

# Without a cache, axe spends a third of its time parsing the same few colours.
MEMOIZE_COLOR_PARSER_JS = """() => {
    const { Color } = axe.commons.color, { parseString } = Color.prototype, cache = new Map();
    Color.prototype.parseString = function (text) {
        if (!cache.has(text)) cache.set(text, parseString.call(new Color(), text));
        const { r, g, b, alpha } = cache.get(text);
        return Object.assign(this, { r, g, b, alpha });
    };
}"""

FIND_SERIOUS_VIOLATIONS_JS = """async () => {
    const lowImpactRules =
        axe._audit.rules.filter(({ impact }) => ["minor", "moderate"].includes(impact));
    const { violations } = await axe.run({
        rules: Object.fromEntries(lowImpactRules.map(({ id }) => [id, { enabled: false }])),
        preload: false,
        resultTypes: ["violations"], // describing passes is slow
    });
    return violations.map(({ id, nodes: [first] }) => [id, first.html, first.failureSummary]);
}"""


def find_serious_violations(page):
    """Return [rule id, first element's HTML, summary] for each serious or critical violation.

    Removes duplicate tokens from the DOM of `page`.
    """
    for script in (REMOVE_DUPLICATE_TOKENS_JS, AXE_SCRIPT, MEMOIZE_COLOR_PARSER_JS):
        page.evaluate(script)
    return page.evaluate(FIND_SERIOUS_VIOLATIONS_JS)
