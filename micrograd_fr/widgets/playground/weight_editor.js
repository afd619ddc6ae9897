// The tooltip of the hovered weight, and the popup that edits a weight.

// Shows `popup` above the midpoint of the weight's edge, or hides it if `weightIndex` is null.
function positionPopup(popup, weightIndex, { width, edges }) {
  popup.hidden = weightIndex === null;
  if (popup.hidden) return;
  const edge = edges.find((candidate) => candidate.weightIndex === weightIndex);
  const vertices = edge?.vertices ?? [[width / 2, NETWORK_TOP]];
  const [x, y] = [0, 1].map((axis) => (vertices[0][axis] + vertices.at(-1)[axis]) / 2);
  const left = clamp(x - popup.offsetWidth / 2, 0, width - popup.offsetWidth);
  setPosition(popup, left, y - popup.offsetHeight - 10);
}

function createWeightTooltip(host, scene, layout) {
  const tooltip = appendElement("div", host, { className: "mg-tooltip" });
  return ({ weights, gradients }, { hoveredWeight, editedWeight }) => {
    if (hoveredWeight !== null) {
      let text = `${scene.weight_names[hoveredWeight]} = ${formatNumber(weights[hoveredWeight])}`;
      if (gradients) text += `, ∇ ${formatNumber(gradients[hoveredWeight])}`;
      tooltip.textContent = text;
    }
    positionPopup(tooltip, hoveredWeight === editedWeight ? null : hoveredWeight, layout);
  };
}

function createWeightEditor(host, scene, layout, page) {
  const closeEditor = () => page.updateViewState({ editedWeight: null });
  const editor = appendElement("div", host, {
    className: "mg-editor",
    onkeyup(event) {
      if (event.key === "Escape") closeEditor();
    },
  });
  const ariaLabel = page.translate("weight");
  const weightSelect = appendElement("select", editor, {
    ariaLabel,
    onchange: () => page.updateViewState({ editedWeight: Number(weightSelect.value) }),
  });
  weightSelect.append(...scene.weight_names.map((name, index) => new Option(name, index)));
  let displayedWeight = null;
  const input = appendNumberInput(
    editor,
    { name: "weight", ariaLabel },
    () => page.getWeight(displayedWeight),
    (value) => page.sendRequest("set_weight", value, { index: displayedWeight }),
  );
  appendElement("button", editor, {
    textContent: "✕",
    ariaLabel: page.translate("Close"),
    onclick: closeEditor,
  });

  return ({ weights }, { editedWeight }) => {
    positionPopup(editor, editedWeight, layout);
    if (editedWeight === null) return;
    // The input tracks the weight's value, except while the user is typing in it.
    const value = weights[editedWeight];
    const hasFocus = document.activeElement === input;
    const isTyping = input.isTyping(value) || (hasFocus && page.hasPendingAction());
    const text = String(Number(value.toPrecision(4)));
    if ((!isTyping || displayedWeight !== editedWeight) && input.value !== text) {
      input.value = text;
      if (hasFocus) input.select(); // The next key press must still replace the text.
    }
    displayedWeight = editedWeight;
    weightSelect.value = editedWeight;
  };
}
