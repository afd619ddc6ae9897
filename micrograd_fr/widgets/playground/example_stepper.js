// The footer, which steps through the forward and backward passes of the selected example.

// With n columns, steps 0 to n − 1 are the forward pass, and n to 2n − 1 the backward pass.
// A null step shows both passes at once.
function decodePassStep(passStep, columnCount) {
  if (passStep === null) return null;
  const isBackward = passStep >= columnCount;
  return { isBackward, columnIndex: isBackward ? 2 * columnCount - 1 - passStep : passStep };
}

// The steps form a cycle, in which null comes after the last step.
function offsetPassStep(passStep, offset, columnCount) {
  const stepCount = 2 * columnCount;
  const cycleLength = stepCount + 1;
  const position = ((passStep ?? stepCount) + offset + cycleLength) % cycleLength;
  return position === stepCount ? null : position;
}

function describePassStep(passStep, columnCount) {
  if (passStep === null)
    return "Each box has its value, then its δ. The arrows step through the pass.";
  if (passStep === 0) return "Forward: the inputs.";
  if (passStep < columnCount) return "Forward: z = g(Σ w·z + b). Lines show w·z.";
  if (passStep === columnCount) return "Backward: δ = ∂L/∂a at the output.";
  return "Backward: δ = g′(a) Σ w·δ. Lines show w·δ.";
}

function createExampleStepperView(host, page) {
  const { translate } = page;
  const getColumnCount = () => page.getScene().columns.length;
  const arrows = appendElement("span", host);
  const caption = appendElement("span", host, { className: "mg-caption" });

  function appendArrow(name, textContent, label, offset) {
    function onclick() {
      const passStep = offsetPassStep(page.viewState.passStep, offset, getColumnCount());
      page.updateViewState({ passStep });
    }
    appendElement("button", arrows, { name, textContent, ariaLabel: translate(label), onclick });
  }
  appendArrow("previous step", "◀", "Previous step", -1);
  appendArrow("next step", "▶", "Next step", 1);

  function formatCaption({ example, gradients }, { passStep }) {
    if (example) {
      const summary = `x = (${example.point.join(", ")}), y = ${example.target}, L = ${example.loss}`;
      return `${summary}. ${translate(describePassStep(passStep, getColumnCount()))}`;
    }
    if (gradients) return translate("Lines show the size of the gradient, on a logarithmic scale.");
    return translate(
      "Click a point to follow it, a neuron to see its lines alone, or a line to edit it.",
    );
  }

  return (frame, viewState) => {
    arrows.hidden = !frame.example;
    updateText(caption, formatCaption(frame, viewState));
  };
}
