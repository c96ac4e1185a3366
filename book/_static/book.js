// Site-wide behaviour. search.js also uses the globals WORD_PATTERN and highlightWords.
const WORD_PATTERN = /[\p{L}\p{N}]+/gu;

// Wraps each occurrence of `words` (lower case) in `element` in a <mark>.
function highlightWords(element, words) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const textNodes = [];
  while (walker.nextNode()) textNodes.push(walker.currentNode);
  for (const textNode of textNodes) {
    if (textNode.parentElement.closest(".math, .explorer")) continue;
    // In reverse order, so that wrapping a match does not invalidate the remaining offsets.
    for (const match of [...textNode.data.matchAll(WORD_PATTERN)].reverse()) {
      if (!words.includes(match[0].toLowerCase())) continue;
      const range = new Range();
      range.setStart(textNode, match.index);
      range.setEnd(textNode, match.index + match[0].length);
      const mark = document.createElement("mark");
      mark.className = "highlighted";
      range.surroundContents(mark);
    }
  }
}

// Highlight a search result's passage and scroll to it, opening any <details> that contains it.
addEventListener("load", async () => {
  const words = new URLSearchParams(location.search).get("mark")?.split(" ");
  const passage = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (!words || !passage) return;
  highlightWords(passage, words);
  for (const details of document.querySelectorAll("details")) {
    details.open ||= details.contains(passage);
  }
  await document.fonts.ready; // loading a font shifts the layout
  if (performance.getEntriesByType("navigation")[0].type === "back_forward") return;
  const scrollTarget = passage.querySelector("mark") ?? passage;
  scrollTarget.scrollIntoView({ block: "center", behavior: "instant" });
});

// Store each explorer's state in the query string, as in ?prior.n=10&prior.k=3, so that links and
// history navigation restore it.
for (const explorer of document.querySelectorAll(".explorer.live")) {
  const getQueryKey = (name) => `${explorer.dataset.explorer}.${name}`;
  const query = new URLSearchParams(location.search);
  const requestedEntries = Object.keys(explorer.state)
    .filter((name) => query.has(getQueryKey(name)))
    .map((name) => [name, query.get(getQueryKey(name))]);
  explorer.show(Object.fromEntries(requestedEntries));

  function saveStateToUrl() {
    const url = new URL(location);
    for (const name in explorer.state) {
      url.searchParams.set(getQueryKey(name), explorer.state[name]);
    }
    url.searchParams.delete("mark");
    url.hash = explorer.id;
    history.replaceState(history.state, "", url);
  }
  explorer.addEventListener("change", saveStateToUrl);
  explorer.querySelector(".explorer-presets").addEventListener("click", saveStateToUrl);
}

// Scale down formulas and tables that overflow, and make any container that still scrolls
// focusable. A container in a closed dropdown is measured when the dropdown opens.
addEventListener("load", async () => {
  const MIN_FONT_SCALE = 0.7; // smaller text is hard to read
  const SCALE_STEPS_PER_EM = 50; // the scale is rounded down to a multiple of 0.02

  function handleOverflow(container) {
    if (container.matches("div.math, :has(table)")) {
      container.style.fontSize = "";
      const visibleFraction = container.clientWidth / container.scrollWidth;
      if (visibleFraction < 1) {
        const scale = Math.floor(visibleFraction * SCALE_STEPS_PER_EM) / SCALE_STEPS_PER_EM;
        container.style.fontSize = `${Math.max(scale, MIN_FONT_SCALE)}em`;
      }
    }
    if (container.scrollWidth > container.clientWidth) container.tabIndex = 0;
  }
  const containers = document.querySelectorAll(
    "article :is(pre, div.math, .output, .pst-scrollable-table-container)",
  );
  // Deferred by one frame: resizing inside the callback raises a "ResizeObserver loop" error.
  const observer = new ResizeObserver((entries) =>
    requestAnimationFrame(() => entries.forEach(({ target }) => handleOverflow(target))),
  );
  containers.forEach((container) => observer.observe(container));
  document.fonts.addEventListener("loadingdone", () => containers.forEach(handleOverflow));
});

// Close a mobile navigation dialog when one of its links is clicked, or it would cover the target.
addEventListener("click", ({ target }) => {
  target.closest("dialog a[href]")?.closest("dialog").close();
});

// Browsers ignore the download attribute on file: URLs, but do load scripts from them.
// bookbuild/theme.py writes a JSONP script for each notebook, which calls saveNotebook.
for (const link of document.querySelectorAll("a[href*='_sources/'][href$='.ipynb']")) {
  link.download = "";
  link.addEventListener("click", (event) => {
    if (link.protocol !== "file:") return;
    event.preventDefault();
    const script = document.createElement("script");
    script.src = `${link.href}.js`;
    document.head.append(script);
  });
}

function saveNotebook(filename, json) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([json], { type: "application/x-ipynb+json" }));
  link.download = filename;
  link.click();
}

// Print in the light theme with every dropdown open, and restore the page afterwards.
addEventListener("beforeprint", () => {
  const { dataset } = document.documentElement;
  const originalTheme = dataset.theme;
  const closedDropdowns = document.querySelectorAll("details.sd-dropdown:not([open])");
  dataset.theme = "light";
  closedDropdowns.forEach((dropdown) => (dropdown.open = true));

  function restorePage() {
    dataset.theme = originalTheme;
    closedDropdowns.forEach((dropdown) => (dropdown.open = false));
  }
  addEventListener("afterprint", restorePage, { once: true });
});
