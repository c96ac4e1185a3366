// Adds a form to each self-check. bookbuild/self_checks.py writes the feedback for every response
// into the check's dropdown, with the correct choice or number in data attributes.
(() => {
  const PROGRESS_KEY = `self-checks:${location.pathname}`;
  const SHOW_ALL_KEY = "self-checks:show-all";
  const MAX_COARSE_DIGITS = 3; // a number with more significant digits is not coarsely rounded
  const THOUSANDS_SEPARATOR_PATTERN = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;

  // Values are kept in localStorage. If the browser refuses that, the copy in history.state still
  // survives a reload and history navigation.
  function loadValue(key) {
    try {
      return JSON.parse(localStorage.getItem(key));
    } catch {
      return history.state?.[key];
    }
  }

  function saveValue(key, value) {
    try {
      localStorage.setItem(key, JSON.stringify(value));
    } catch {
      history.replaceState({ ...history.state, [key]: value }, "");
    }
  }

  // Maps the text of each opened check's question to its response, which is "" if it was skipped.
  // An index would attach a response to the wrong check once the page was edited.
  let responses = loadValue(PROGRESS_KEY) ?? {};
  let showsAll = loadValue(SHOW_ALL_KEY) ?? false;

  function saveProgress() {
    saveValue(PROGRESS_KEY, responses);
    saveValue(SHOW_ALL_KEY, showsAll);
  }

  function createElement(tagName, properties, ...children) {
    const element = Object.assign(document.createElement(tagName), properties);
    element.append(...children);
    return element;
  }

  // Returns every finite value that `input` can denote, as a decimal, a fraction or a percentage.
  // A comma may be a decimal or a thousands separator, so "1,250" gives [1.25, 1250].
  function parseNumbers(input) {
    const text = input.replace(/[−–]/g, "-").replace(/\s/g, "");
    const [numeratorText, denominatorText, ...extraParts] = text.split("/");
    if (extraParts.length) return [];
    if (denominatorText !== undefined) {
      const denominators = parseNumbers(denominatorText);
      return parseNumbers(numeratorText)
        .flatMap((numerator) => denominators.map((denominator) => numerator / denominator))
        .filter(Number.isFinite);
    }
    if (/\d%$/.test(text)) return parseNumbers(text.slice(0, -1)).map((percent) => percent / 100);
    const candidates = [text.replace(",", ".")];
    if (THOUSANDS_SEPARATOR_PATTERN.test(text)) candidates.push(text.replaceAll(",", ""));
    return candidates.filter(Boolean).map(Number).filter(Number.isFinite);
  }

  // Returns true if `value` is `expected`, rounded to a few significant digits and to no fewer
  // than its whole digits. So 0.7 counts for 0.707, but 1 does not, and nor does 10 for 12.
  function isCoarselyRounded(value, expected) {
    const digitCounts = Array.from({ length: MAX_COARSE_DIGITS }, (_, index) => index + 1);
    const isRounding = digitCounts.some((count) => Number(expected.toPrecision(count)) === value);
    return isRounding && Math.abs(value - expected) <= 0.5;
  }

  function createCoarseFeedback() {
    const opening = createElement("strong", { className: "check-opening" });
    const text = " That is right as far as it goes, but it is rounded too much. Give more digits.";
    const feedback = createElement("div", {}, createElement("p", {}, opening, text));
    feedback.dataset.opening = "Nearly.";
    return feedback;
  }

  // Adds radio buttons to `form`. Returns a function that finds the selected choice's feedback
  // element, or undefined if there is no selection.
  function addChoiceInputs(check, form, submitButton, feedbackElements) {
    const list = check.querySelector(".check-choices");
    [...list.children].forEach((item, index) => {
      const letter = String.fromCharCode("A".charCodeAt() + index);
      const radio = createElement("input", { type: "radio", name: "response", value: letter });
      const labelText = createElement("span", {}, ...(item.querySelector("p") ?? item).childNodes);
      item.replaceChildren(createElement("label", {}, radio, labelText));
      item.setAttribute("role", "none");
    });
    list.setAttribute("role", "radiogroup");
    form.append(list, submitButton);

    // A click, a tap or the space bar submits the form. Arrow keys also fire a click on each radio
    // button that they traverse, so they show the submit button instead.
    let isArrowKeyDown = false;
    submitButton.hidden = true;
    list.addEventListener("keydown", ({ key }) => {
      isArrowKeyDown = key.startsWith("Arrow");
      if (isArrowKeyDown) submitButton.hidden = false;
    });
    list.addEventListener("keyup", ({ key }) => {
      isArrowKeyDown = false;
      if (key === " ") form.requestSubmit();
    });
    list.addEventListener("click", ({ target }) => {
      if (target.type === "radio" && !isArrowKeyDown) setTimeout(() => form.requestSubmit());
    });
    return () => feedbackElements.find(({ dataset }) => dataset.choice === form.response.value);
  }

  // Adds a text input to `form`. Returns a function that finds the feedback element for its value,
  // or undefined if the value cannot be parsed. The precedence is the correct answer, then the
  // nearest {near} value within the tolerance, then a coarse rounding, then Otherwise.
  function addNumberInput(check, form, submitButton, feedbackElements) {
    const numericFeedback = feedbackElements.filter(({ dataset }) => "value" in dataset);
    const input = createElement("input", {
      type: "text",
      name: "response",
      size: 8,
      enterKeyHint: "done",
    });
    // The decimal keypad on a phone may have no minus sign.
    if (numericFeedback.every(({ dataset }) => dataset.value >= 0)) input.inputMode = "decimal";
    form.append(createElement("label", {}, "Your answer", input), submitButton);

    return () => {
      const values = parseNumbers(input.value);
      if (!values.length) return undefined;
      const tolerance = Number(check.dataset.within);
      const getDistance = ({ dataset }) =>
        Math.min(...values.map((value) => Math.abs(value - dataset.value)));
      const matches = numericFeedback.filter((feedback) => getDistance(feedback) <= tolerance);
      const correctMatch = matches.find(({ dataset }) => "right" in dataset);
      const [nearestMatch] = matches.sort((a, b) => getDistance(a) - getDistance(b));
      const expected = Number(numericFeedback[0].dataset.value);
      const isCoarse = values.some((value) => isCoarselyRounded(value, expected));
      const fallback = isCoarse ? createCoarseFeedback() : feedbackElements.at(-1);
      return correctMatch ?? nearestMatch ?? fallback;
    };
  }

  // Copies `feedback` into `statusElement`, with the verdict as its prefix.
  function showFeedback(statusElement, feedback) {
    const clone = feedback.cloneNode(true);
    const isCorrect = "right" in feedback.dataset;
    const prefix = clone.querySelector(".check-opening");
    const answerText = "value" in feedback.dataset ? ` ${prefix.textContent}` : "";
    prefix.textContent = isCorrect ? `Right.${answerText}` : (clone.dataset.opening ?? "Not quite.");
    clone.querySelectorAll("[id]").forEach((element) => element.removeAttribute("id"));
    statusElement.dataset.verdict = isCorrect ? "right" : "wrong";
    statusElement.replaceChildren(...clone.children);
  }

  function findFragmentTarget({ hash }) {
    return document.getElementById(decodeURIComponent(hash.slice(1)));
  }

  // Runs `changeLayout`, and scrolls so that `element` keeps its position in the viewport.
  function keepInView(element, changeLayout) {
    const { top } = element.getBoundingClientRect();
    changeLayout();
    scrollBy({ top: element.getBoundingClientRect().top - top, behavior: "instant" });
  }

  // Sets up the .veil element after `check`, if there is one, to call `open` when the reader
  // reaches into it. While it is collapsed, its content stays available to screen readers and to
  // find-in-page. Returns a function that collapses or expands it.
  function initializeVeil(check, open) {
    const veil = check.nextElementSibling;
    if (!veil?.matches(".veil")) return () => {};
    const skipButton = createElement("button", { type: "button" }, "Skip the question");
    const notice = createElement(
      "p",
      { className: "veil-notice" },
      "The next part appears when you answer. ",
      skipButton,
    );

    function openAndScroll() {
      if (!notice.isConnected) return;
      open();
      const target = findFragmentTarget(location);
      if (veil.contains(target)) target.scrollIntoView({ behavior: "instant" });
    }
    skipButton.addEventListener("click", () => {
      open();
      veil.tabIndex = -1;
      veil.focus({ preventScroll: true });
    });
    veil.addEventListener("focusin", () => notice.isConnected && open());
    veil.addEventListener("scroll", openAndScroll); // fires when find-in-page matches inside it
    addEventListener("hashchange", () => {
      if (veil.contains(findFragmentTarget(location))) openAndScroll();
    });
    // Open before the browser follows a link, so that it records the link's final position for
    // the Back button, and scrolls to the target's final position.
    addEventListener("click", ({ target }) => {
      const link = target.closest("a[href]");
      if (link?.pathname !== location.pathname || !notice.isConnected) return;
      if (veil.contains(findFragmentTarget(link))) keepInView(link, open);
    });
    

    return (isCollapsed) => {
      veil.classList.toggle("drawn", isCollapsed);
      if (isCollapsed) veil.before(notice);
      else notice.remove();
    };
  }

  // Adds the form to `check`. Returns a function that renders the check from `responses`.
  function initializeCheck(check, checkIndex) {
    const question = check.querySelector(".question");
    const isMultipleChoice = check.dataset.check === "choice";
    const promptElements = [
      ...question.querySelectorAll(":scope > :not(.admonition-title, .check-choices)"),
    ];
    const key = promptElements.map((element) => element.textContent).join(" ");
    promptElements.forEach((element, index) => (element.id ||= `check-${checkIndex}-${index}`));

    // With autocomplete on, history navigation would restore a selection without its feedback.
    const form = createElement("form", { autocomplete: "off" });
    const submitButton = createElement("button", {}, "Check");
    const statusElement = createElement("div", { className: "check-status" });
    const feedbackElements = [...check.querySelectorAll(".check-feedback")];
    const addInputs = isMultipleChoice ? addChoiceInputs : addNumberInput;
    const findFeedback = addInputs(check, form, submitButton, feedbackElements);
    const promptIds = promptElements.map((element) => element.id).join(" ");
    if (isMultipleChoice) form.firstChild.setAttribute("aria-labelledby", promptIds);
    else form.response.setAttribute("aria-describedby", promptIds);
    statusElement.setAttribute("role", "status");
    question.append(form, statusElement);
    const setVeilCollapsed = initializeVeil(check, open);

    function clearFeedback() {
      delete statusElement.dataset.verdict;
      statusElement.replaceChildren();
    }
    function renderVisibility() {
      const isClosed = !showsAll && !(key in responses);
      check.classList.toggle("unanswered", isClosed);
      setVeilCollapsed(isClosed);
    }
    function open() {
      responses[key] ??= "";
      saveProgress();
      renderVisibility();
    }

    const veil = check.nextElementSibling?.closest(".veil");
    if (veil?.contains(findFragmentTarget(location))) open();
    form.addEventListener("input", clearFeedback);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const feedback = findFeedback();
      if (feedback) {
        showFeedback(statusElement, feedback);
        responses[key] = form.response.value;
        open();
      } else {
        const validationMessage = isMultipleChoice
          ? "Choose one first."
          : "Type just a number, such as 2.5, 1/4 or 30%.";
        statusElement.replaceChildren(createElement("p", {}, validationMessage));
      }
    });

    return () => {
      form.reset();
      clearFeedback();
      form.response.value = responses[key] ?? "";
      const feedback = findFeedback();
      if (feedback) showFeedback(statusElement, feedback);
      renderVisibility();
    };
  }

  // Adds the switch that opens every check in the book, and the button that clears this page's.
  function addToolbar(renderChecks) {
    const checkbox = createElement("input", { type: "checkbox", autocomplete: "off" });
    const clearButton = createElement("button", { type: "button" }, "Clear my answers");
    checkbox.checked = showsAll;
    checkbox.addEventListener("change", () => {
      showsAll = checkbox.checked;
      saveProgress();
      renderChecks();
    });
    clearButton.addEventListener("click", () => {
      responses = {};
      saveProgress();
      renderChecks();
    });
    const label = createElement("label", {}, checkbox, "Show the whole book");
    const title = document.querySelector("article h1");
    const previous = title.parentElement.querySelector(":scope > .downloads") ?? title;
    previous.after(createElement("p", { className: "check-toolbar" }, label, clearButton));
  }

  const renderers = [...document.querySelectorAll("[data-check]")].map(initializeCheck);
  if (!renderers.length) return;
  const renderChecks = () => renderers.forEach((render) => render());
  addToolbar(renderChecks);
  renderChecks();
  addEventListener("hashchange", saveProgress); // each fragment has its own history.state
})();
