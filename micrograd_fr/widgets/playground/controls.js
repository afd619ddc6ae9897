// The buttons, menus and checkboxes. Each reads its state from the frame, so that it cannot
// disagree with Python. Each sends an action, never a state derived from the frame, which may be
// older than the previous action.

const NUMERIC_CHOICES = {
  lr: [0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10],
  noise: [0, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5],
  test_share: [0, 0.1, 0.25, 0.5, 0.75, 0.9],
  batch_size: [1, 5, 10, 30, 100, 1000],
  penalty_rate: [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3],
};
const ADVANCED_SETTING_LABELS = {
  optimiser: "optimiser",
  batch_size: "batch",
  penalty: "penalty",
  penalty_rate: "rate",
  noise: "noise",
  test_share: "test share",
};

// Skips unchanged text, because replacing a text node would clear the user's selection.
function updateText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Creates controls, and collects the callbacks that update them from each frame.
class ControlBuilder {
  constructor(page) {
    this.page = page;
    this.updaters = [];
  }

  onUpdate(updater) {
    this.updaters.push(updater);
  }

  appendButton(parent, name, onclick, textContent = this.page.translate(name)) {
    return appendElement("button", parent, { name, textContent, onclick });
  }

  bindPressedState(button, isPressed) {
    this.onUpdate((frame, viewState) =>
      button.setAttribute("aria-pressed", isPressed(frame, viewState)),
    );
  }

  appendToggleButton(parent, name, viewStateKey) {
    const { page } = this;
    const toggle = () => page.updateViewState({ [viewStateKey]: !page.viewState[viewStateKey] });
    this.bindPressedState(
      this.appendButton(parent, name, toggle),
      () => page.viewState[viewStateKey],
    );
  }

  appendLabeledControl(tag, parent, label, properties) {
    const labelElement = appendElement("label", parent, {
      textContent: this.page.translate(label),
    });
    return appendElement(tag, labelElement, properties);
  }

  // `getState(frame)` returns the `options`, as [value, text] pairs, and the `selected` value.
  appendSelect(parent, name, label, onChange, getState) {
    const select = this.appendLabeledControl("select", parent, label, {
      name,
      onchange: () => onChange(select.value),
    });
    let optionsKey = null;
    this.onUpdate((frame) => {
      const { options, selected } = getState(frame);
      if (optionsKey !== String(options)) {
        optionsKey = String(options);
        select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
      }
      // While an action is pending, the frame still holds the old setting.
      if (!this.page.hasPendingAction() && select.value !== String(selected))
        select.value = selected;
    });
  }

  appendSettingSelect(parent, name, label = name) {
    const { page } = this;
    const isNumeric = name in NUMERIC_CHOICES;
    const choices = isNumeric ? NUMERIC_CHOICES[name] : page.config.choices[name];
    const onChange = (value) => page.setSetting(name, isNumeric ? Number(value) : value);
    this.appendSelect(parent, name, label, onChange, ({ settings }) => {
      // Python may have set a value that is not among the choices.
      const values = [...new Set([...choices, settings[name]])];
      if (isNumeric) values.sort((a, b) => a - b);
      const options = values.map((value) => [value, page.translate(value)]);
      return { options, selected: settings[name] };
    });
  }

  appendCheckbox(parent, name, text, onChange, isChecked) {
    const label = appendElement("label", parent);
    const checkbox = appendElement("input", label, {
      type: "checkbox",
      name,
      onchange: () => onChange(checkbox.checked),
    });
    label.append(text);
    this.onUpdate((frame, viewState) => {
      if (!this.page.hasPendingAction()) checkbox.checked = isChecked(frame, viewState);
    });
    return checkbox;
  }
}

function buildToolbar(toolbar, builder, page) {
  const togglePlaying = () => page.sendRequest("set_playing", !page.isPlaying());
  const playButton = builder.appendButton(toolbar, "play", togglePlaying);
  builder.appendButton(toolbar, "step", () => page.sendRequest("step"));
  builder.appendButton(toolbar, "reset", () => page.sendRequest("reset"));
  const epochLabel = appendElement("span", toolbar, { className: "mg-epoch" });
  builder.onUpdate(({ epoch }) => {
    updateText(playButton, page.translate(page.isPlaying() ? "pause" : "play"));
    updateText(epochLabel, `${page.translate("epoch")} ${epoch}`);
  });
  builder.appendSettingSelect(toolbar, "lr");
  if (!page.config.has_own_model) {
    builder.appendSettingSelect(toolbar, "activation");
    buildDepthControls(toolbar, builder, page);
  }
  builder.appendToggleButton(toolbar, "more", "showAdvanced");
}

function buildDepthControls(toolbar, builder, page) {
  const group = appendElement("span", toolbar, { textContent: page.translate("layers") });
  const removeLayer = () => page.sendRequest("remove_layer");
  const addLayer = () => page.sendRequest("add_layer");
  const removeButton = builder.appendButton(group, "remove layer", removeLayer, "−");
  const addButton = builder.appendButton(group, "add layer", addLayer, "+");
  builder.onUpdate(({ settings }) => {
    page.disableAtLimit(removeButton, settings.layers.length === 0);
    page.disableAtLimit(addButton, settings.layers.length >= page.config.max_hidden_layers);
  });
}

function appendThumbnail(parent, points) {
  const context = appendElement("canvas", parent, { width: 80, height: 80 }).getContext("2d");
  for (const [x, y, target] of points) {
    const color = getDivergingColor(Math.sign(target) * Math.sqrt(Math.abs(target)));
    context.fillStyle = formatColor(color);
    context.fillRect(92 * x - 8, 84 - 92 * y, 4, 4);
  }
}

function buildDatasetBar(bar, builder, page) {
  for (const name of page.config.datasets) {
    const button = builder.appendButton(bar, name, () => page.setSetting("data", name), "");
    button.title = button.ariaLabel = page.translate(name);
    builder.bindPressedState(button, ({ settings }) => settings.data === name);
    if (name === "own") button.textContent = page.translate(name);
    else appendThumbnail(button, page.config.thumbnails[name]);
  }
  const resample = () => page.sendRequest("resample");
  builder.appendButton(bar, "new data", resample);
}

function buildFeatureBar(bar, builder, page) {
  bar.hidden = page.config.has_own_model;
  bar.append(page.translate("inputs"));
  for (const name of page.config.choices.features) {
    const setEnabled = (isEnabled) => page.sendRequest("set_feature", isEnabled, { name });
    const isChecked = ({ settings }) => settings.features.includes(name);
    const checkbox = builder.appendCheckbox(
      bar,
      name,
      formatFeatureName(name),
      setEnabled,
      isChecked,
    );
    // The network needs at least one input, so the last feature cannot be unchecked.
    builder.onUpdate(({ settings: { features } }) => {
      page.disableAtLimit(checkbox, features.length === 1 && features[0] === name);
    });
  }
}

function buildDisplayBar(bar, builder, page) {
  const { translate } = page;
  const viewStateLabels = { showTestPoints: "test points", showHardDecision: "hard decision" };
  for (const [key, label] of Object.entries(viewStateLabels)) {
    const onChange = (isChecked) => page.updateViewState({ [key]: isChecked });
    builder.appendCheckbox(bar, label, translate(label), onChange, () => page.viewState[key]);
  }
  builder.appendCheckbox(
    bar,
    "gradients",
    translate("lines show gradients"),
    (isChecked) => page.sendRequest("show_gradients", isChecked),
    (frame) => Boolean(frame.gradients),
  );
  const setClassToAdd = (value) =>
    page.updateViewState({ classToAdd: value ? Number(value) : null });
  builder.appendSelect(bar, "click action", "a click", setClassToAdd, () => {
    const classNames = page.getScene().class_names;
    const addOptions = classNames.map((name, index) => [index, `${translate("adds")} ${name}`]);
    return {
      options: [["", translate("follows a point")], ...addOptions],
      selected: page.getClassToAdd() ?? "",
    };
  });
  builder.appendButton(bar, "remove added points", () => page.sendRequest("clear_added_points"));
}

function buildTimelineBar(bar, builder, page) {
  const epochSlider = builder.appendLabeledControl("input", bar, "go back", {
    type: "range",
    name: "epoch",
    min: 0,
    oninput: () => page.sendRequest("go_back", Number(epochSlider.value)),
  });
  builder.onUpdate((frame) => {
    const [lastEpoch] = frame.loss_curves.at(-1);
    epochSlider.max = lastEpoch;
    const isScrubbing = document.activeElement === epochSlider && !page.isPlaying();
    if (!page.hasPendingAction() && !isScrubbing) epochSlider.value = frame.epoch;
  });
  builder.appendButton(bar, "edit a weight", () => page.editWeight(0));
  builder.appendToggleButton(bar, "Python code", "showCode");
}

function buildAdvancedPanel(panel, builder, page) {
  const appendBar = () => appendElement("div", panel, { className: "mg-bar" });
  buildFeatureBar(appendBar(), builder, page);
  const settingsBar = appendBar();
  for (const [name, label] of Object.entries(ADVANCED_SETTING_LABELS)) {
    builder.appendSettingSelect(settingsBar, name, label);
  }
  buildDisplayBar(appendBar(), builder, page);
  buildTimelineBar(appendBar(), builder, page);
  const codeBlock = appendElement("pre", panel, { className: "mg-code", tabIndex: 0 });
  builder.onUpdate((frame, { showAdvanced, showCode }) => {
    panel.hidden = !showAdvanced;
    codeBlock.hidden = !showCode;
    if (showCode) updateText(codeBlock, frame.code);
  });
}

function createControlsView({ toolbar, datasetBar, advancedPanel }, page) {
  const builder = new ControlBuilder(page);
  buildToolbar(toolbar, builder, page);
  buildDatasetBar(datasetBar, builder, page);
  buildAdvancedPanel(advancedPanel, builder, page);
  return (frame, viewState) => {
    for (const update of builder.updaters) update(frame, viewState);
  };
}
