// The front end of slider_widget.py.

const MIN_PICTURE_SCALE = 0.6;
const MIN_SLIDER_STEPS = 200;

// A dark theme has light text.
function hasDarkTheme(element) {
  const channels = getComputedStyle(element).color.match(/[\d.]+/g) ?? [];
  return channels.slice(0, 3).reduce((sum, channel) => sum + Number(channel), 0) > 400;
}

// Returns a function that displays SVG source in `host`.
function createPictureView(host) {
  // The shadow root isolates the SVG from MathJax and from the page's styles.
  const shadowRoot = host.attachShadow({ mode: "open" });
  return (source) => {
    // The SVG's media query would follow the system's theme instead of the notebook's.
    const mediaQuery = hasDarkTheme(host) ? "all" : "not all";
    shadowRoot.innerHTML = source.replace("(prefers-color-scheme:dark)", mediaQuery);
    const svg = shadowRoot.querySelector("svg");
    if (!svg) return;
    const minWidth = MIN_PICTURE_SCALE * svg.getAttribute("width");
    svg.style.cssText = `max-width:100%;min-width:${minWidth}px;height:auto`;
  };
}

// A range input and a number input that share one value.
function createSlider(parent, [name, min, max], onChange) {
  const label = appendElement("label", parent);
  appendElement("span", label, { textContent: name });
  const step = 10 ** Math.floor(Math.log10((max - min) / MIN_SLIDER_STEPS));
  const rangeInput = appendElement("input", label, { type: "range", min, max, step, name });
  const slider = { value: null, setValue };
  const numberInput = appendNumberInput(
    label,
    { ariaLabel: name },
    () => slider.value,
    (value) => {
      setValue(value);
      onChange();
    },
  );

  function showNumber() {
    if (!numberInput.isTyping(slider.value))
      numberInput.value = Number(slider.value.toPrecision(6));
  }

  // The range is the initial one, extended to include `value`. Dragging never changes it.
  function setValue(value) {
    if (value === slider.value) return;
    rangeInput.min = value < min ? step * Math.floor(value / step) : min;
    rangeInput.max = value > max ? step * Math.ceil(value / step) : max;
    slider.value = rangeInput.value = value;
    showNumber();
  }

  rangeInput.oninput = () => {
    slider.value = Number(rangeInput.value);
    showNumber();
    onChange();
  };
  numberInput.onblur = showNumber;
  return slider;
}

function render({ model, el }) {
  const translate = (key) => model.get("_translations")[key] ?? key;
  const root = createWidgetRoot(model, el, translate, () => model.send({}), "revision");
  const panel = appendElement("div", root, { className: "mg-sliders" });
  const errorLabel = appendElement("div", root, { className: "mg-error mg-message" });
  const noticeLabel = appendElement("div", root, { className: "mg-notice" });
  const showPicture = createPictureView(appendElement("div", root, { className: "mg-picture" }));
  const redrawPicture = () => showPicture(model.get("svg"));
  const sliders = model.get("controls").map((control) => createSlider(panel, control, sendValues));
  let isAwaitingReply = false;
  let hasUnsentValues = false;

  // At most one request is in flight, so that a fast drag does not queue up redraws.
  function sendValues() {
    hasUnsentValues = isAwaitingReply;
    const values = sliders.map((slider) => slider.value);
    if (isAwaitingReply || String(values) === String(model.get("numbers"))) return;
    isAwaitingReply = true;
    model.set("numbers", values);
    model.save_changes();
  }

  function handleReply() {
    redrawPicture();
    errorLabel.textContent = model.get("error");
    el.classList.toggle("mg-failed", Boolean(model.get("error")));
    isAwaitingReply = false;
    if (hasUnsentValues) sendValues();
    else model.get("numbers").forEach((value, index) => sliders[index].setValue(value));
  }

  function showNotice() {
    noticeLabel.textContent = model.get("notice");
  }

  model.on("change:notice", showNotice);
  showNotice();
  model.on("change:revision", handleReply);
  handleReply();
  setTimeout(redrawPicture); // The theme's colors are known only once `el` is in the document.
  const themeObserver = new MutationObserver(redrawPicture);
  themeObserver.observe(document.body, { attributeFilter: ["data-jp-theme-name"] });
  return () => themeObserver.disconnect();
}

export default { render };
