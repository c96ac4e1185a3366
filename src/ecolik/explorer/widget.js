// Renders the precomputed state that the controls select. widget.py serialises the data.
((root) => {
  const { tree, stops, presets, slots, names } = JSON.parse(
    root.querySelector("script[type='application/json']").textContent,
  );
  const slotElements = [...root.querySelectorAll("[data-slot]")];
  const controlRows = [...root.querySelectorAll(".explorer-controls label")];
  const presetButtons = [...root.querySelectorAll(".explorer-presets button")];
  // Decode the delta-encoded indices.
  for (const [, indices] of slots) {
    for (let i = 1; i < indices.length; i++) indices[i] += indices[i - 1];
  }

  // Append to each leaf the index of its first state.
  let stateCount = 0;
  (function assignStateIndices(node) {
    const [variantIndex, children] = node;
    if (children) return children.forEach(assignStateIndices);
    node.push(stateCount);
    stateCount += stops[variantIndex].values.length;
  })(tree);

  // The last value requested for each label. It persists while it is not among the stops.
  const requestedValues = Object.assign({}, ...[...presets].reverse());

  function findNearestStop({ label, values }) {
    const requested = requestedValues[label];
    if (typeof values[0] === "string") return Math.max(values.indexOf(requested), 0);
    const distances = values.map((value) => Math.abs(value - (requested ?? values[0])));
    return Math.max(distances.indexOf(Math.min(...distances)), 0);
  }

  // Assigning identical text would still invalidate the layout.
  function setText({ firstChild }, text) {
    if (firstChild.textContent !== text) firstChild.textContent = text;
  }

  function renderControl(row, control, stopIndex) {
    const [labelElement, valueElement, input] = row.children;
    setText(labelElement, control.label);
    setText(valueElement, control.texts[stopIndex]);
    if (input.tagName === "INPUT") {
      input.max = control.values.length - 1;
      input.setAttribute("aria-valuetext", control.texts[stopIndex]);
    } else if (input.control !== control) {
      input.replaceChildren(...control.texts.map((text, i) => new Option(text, i)));
    }
    input.control = control;
    input.value = stopIndex;
  }

  function renderSlot(element, content) {
    if (content === element.renderedContent) return;
    const { slot } = element.dataset;
    if (slot === "html" && "renderedContent" in element) element.classList.add("rescaled");
    element.renderedContent = content;
    if (slot === "path") element.setAttribute("d", content);
    else if (slot === "html") element.innerHTML = content;
    else setText(element, content);
  }

  // `valuesByName` is keyed by control name, since a label can depend on the state.
  function renderState(valuesByName = {}) {
    const valuesByLabel = {};
    let node = tree;
    root.state = {};
    controlRows.forEach((row, i) => {
      const [variantIndex, children] = node;
      const control = stops[variantIndex];
      if (names[i] in valuesByName) requestedValues[control.label] = valuesByName[names[i]];
      const stopIndex = findNearestStop(control);
      renderControl(row, control, stopIndex);
      valuesByLabel[control.label] = root.state[names[i]] = control.values[stopIndex];
      // At a leaf, `children` is the index of its first state.
      node = Array.isArray(children) ? children[stopIndex] : children + stopIndex;
    });
    const stateIndex = node;
    slotElements.forEach((element, i) => {
      const [contents, indices] = slots[i];
      renderSlot(element, contents[indices[stateIndex]]);
    });
    presetButtons.forEach((button, i) => {
      const entries = Object.entries(presets[i]);
      const isActive = entries.every(([label, value]) => valuesByLabel[label] === value);
      button.setAttribute("aria-pressed", isActive);
    });
  }

  function announce(messages, { isVisible }) {
    const status = root.querySelector(".explorer-moved");
    status.textContent = messages.join(" ");
    status.classList.toggle("visible", isVisible);
  }

  // Applies `valuesByLabel`, and announces each dependent control that changes as a result.
  function updateControls(valuesByLabel) {
    const getTexts = (row) => [...row.children].slice(0, 2).map((element) => element.textContent);
    const previousTexts = controlRows.map(getTexts);
    const messages = [];
    Object.assign(requestedValues, valuesByLabel);
    renderState();
    controlRows.forEach((row, i) => {
      const [label, text] = getTexts(row);
      const [previousLabel, previousText] = previousTexts[i];
      if (label in valuesByLabel || label !== previousLabel || text === previousText) return;
      messages.push(`${label} is now ${text}.`);
      row.classList.remove("moved");
      row.offsetWidth; // forces a reflow, which restarts the animation
      row.classList.add("moved");
    });
    announce(messages, { isVisible: false }); // the animation shows it
  }

  // Shows the state that a URL requests, and announces each value that is not a stop.
  function showRequestedState(valuesByName) {
    renderState(valuesByName);
    const messages = controlRows.flatMap((row, i) => {
      const requested = valuesByName[names[i]];
      if (requested === undefined || requested == root.state[names[i]]) return [];
      const [label, text] = [...row.children].map((element) => element.textContent);
      return `${label} has no stop at ${requested}, so it moved to ${text}.`;
    });
    announce(messages, { isVisible: messages.length > 0 });
  }

  root.addEventListener("input", ({ target: { control, value } }) =>
    updateControls({ [control.label]: control.values[value] }),
  );
  presetButtons.forEach((button, i) =>
    button.addEventListener("click", () => updateControls(presets[i])),
  );
  root.show = showRequestedState; // book.js uses `show` and `state` to keep the state in the URL
  // JupyterLab would otherwise handle the arrow keys as cell navigation.
  root.addEventListener("keydown", (event) => {
    if (event.key.startsWith("Arrow")) event.stopPropagation();
  });
  renderState();
  root.classList.add("live");
})(document.currentScript.parentElement);
