// DOM helpers for both widgets. assets.py prepends this file to each widget's scripts.

function appendElement(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const DECIMAL_PATTERN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

// Parses a decimal number or a fraction such as "1/4". Returns NaN for any other text.
function parseNumber(text) {
  const normalizedText = text.replaceAll(",", ".").replaceAll("−", "-");
  const terms = normalizedText.split("/").map((term) => term.trim());
  if (terms.length > 2 || !terms.every((term) => DECIMAL_PATTERN.test(term))) return NaN;
  const value = Number(terms[0]) / Number(terms[1] ?? 1);
  return Number.isFinite(value) ? value : NaN;
}

// This is a text input because type="number" drops a decimal comma, and so parses "0,5" as 5.
function appendNumberInput(parent, properties, getValue, onChange) {
  const input = appendElement("input", parent, {
    type: "text",
    className: "mg-number",
    autocomplete: "off",
    ...properties,
  });
  const isInvalid = () => Number.isNaN(parseNumber(input.value));
  let valueBeforeEdit = null;

  input.oninput = () => {
    valueBeforeEdit ??= getValue();
    input.ariaInvalid = String(isInvalid());
    if (!isInvalid()) onChange(parseNumber(input.value));
  };
  // Valid prefixes were applied while typing, so invalid text must undo them.
  function finishEdit() {
    if (isInvalid() && valueBeforeEdit !== null) {
      input.value = valueBeforeEdit;
      input.ariaInvalid = "false";
      onChange(valueBeforeEdit);
    }
    valueBeforeEdit = null;
  }
  input.addEventListener("blur", finishEdit);
  input.addEventListener("keyup", ({ key }) => key === "Enter" && finishEdit());
  // Whether the input has focus, and holds either `value` or an incomplete number such as "-".
  input.isTyping = (value) =>
    document.activeElement === input && (parseNumber(input.value) === value || isInvalid());
  return input;
}

// Returns the widget's root element, which is disabled while the kernel is unreachable.
// A live kernel answers `ping` by changing `replyTrait`, which enables the element again.
function createWidgetRoot(model, container, translate, ping, replyTrait) {
  container.classList.add("mg-widget", "mathjax_ignore", "tex2jax_ignore");
  // JupyterLab intercepts key presses unless the focused element itself has this attribute.
  container.addEventListener("focusin", ({ target }) =>
    target.setAttribute("data-lm-suppress-shortcuts", ""),
  );
  const notice = appendElement("div", container, {
    className: "mg-error mg-disconnected",
    textContent: translate("The kernel has stopped or restarted. Run this cell again."),
    hidden: true,
  });
  const root = appendElement("fieldset", container);

  function setConnected(isConnected) {
    notice.hidden = isConnected;
    root.disabled = root.inert = !isConnected;
  }
  model.on("comm_live_update comm:close", () => {
    setConnected(false);
    try {
      ping();
    } catch {
      // Sending throws if the comm is closed, and the notice then stays visible.
    }
  });
  model.on(`change:${replyTrait}`, () => setConnected(true));
  return root;
}
