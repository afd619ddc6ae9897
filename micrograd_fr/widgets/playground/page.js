// The Playground's entry point. It sends each action to Python, and draws the frame that comes
// back (see protocol.py). The only local state is `viewState`, which never affects training.
//
// Each create…View function builds its elements and returns `update(frame, viewState)`.

const MIN_FRAME_INTERVAL_MS = 16;
// With two requests in flight, Python trains while the page draws. More would delay user actions.
const MAX_PENDING_REQUESTS = 2;
const BUSY_NOTICE_DELAY_MS = 1000;

// These indices are valid for one scene only.
const EMPTY_SELECTION = {
  hoveredBox: null,
  isolatedBox: null,
  hoveredWeight: null,
  editedWeight: null,
  passStep: null,
};

function createContainers(root) {
  const appendDiv = (parent, className) => appendElement("div", parent, { className });
  const toolbar = appendDiv(root, "mg-bar");
  const datasetBar = appendDiv(root, "mg-bar mg-datasets");
  const advancedPanel = appendDiv(root, "mg-advanced");
  const errorLabel = appendDiv(root, "mg-error");
  const busyLabel = appendDiv(root, "mg-notice");
  const main = appendDiv(root, "mg-main");
  const network = appendDiv(appendDiv(main, "mg-network-panel"), "mg-network");
  const plotPanel = appendDiv(main, "mg-plot-panel");
  const plane = appendDiv(plotPanel, "mg-plane");
  const chart = appendDiv(plotPanel, "mg-chart");
  const footer = appendDiv(root, "mg-bar");
  return {
    toolbar,
    datasetBar,
    advancedPanel,
    errorLabel,
    busyLabel,
    network,
    plane,
    chart,
    footer,
  };
}

function render({ model, el }) {
  const config = model.get("_config");
  const translate = (key) => config.translations[key] ?? key;
  const ping = () => model.send({ action: "refresh" });
  const root = createWidgetRoot(model, el, translate, ping, "_frame");
  root.classList.add("mg-playground");
  const containers = createContainers(root);
  const viewState = {
    showAdvanced: false,
    showCode: false,
    showTestPoints: false,
    showHardDecision: false,
    classToAdd: null,
    ...EMPTY_SELECTION,
  };
  // Other views of this widget, and Python itself, also cause frames. Ids tell them apart.
  const viewId = Math.random().toString(36).slice(2);
  const pendingRequests = [];
  let requestCount = 0;

  const page = {
    config,
    translate,
    viewState,
    getScene: () => model.get("_scene"),
    getWeight: (index) => model.get("_frame").weights[index],
    getNetworkWidth: () => (root.clientWidth || 900) - PLOT_MARGIN - PLOT_SIZE - 24,
    isPlaying() {
      const request = pendingRequests.findLast(({ action }) => action === "set_playing");
      return (request?.value ?? model.get("playing")) && !root.disabled;
    },
    hasPendingAction: () => pendingRequests.some(({ action }) => action !== "next_frame"),
    disableAtLimit(control, isAtLimit) {
      control.disabled = isAtLimit && !page.hasPendingAction(); // The action may leave the limit.
    },
    getClassToAdd() {
      // The class may have been chosen for a dataset with more classes.
      const { classToAdd } = viewState;
      return classToAdd < page.getScene().class_names.length ? classToAdd : null;
    },
    sendRequest(action, value = null, fields = {}) {
      const request = { id: `${viewId}-${requestCount++}`, action, value, ...fields };
      pendingRequests.push({ ...request, time: performance.now() });
      model.send(request);
      setTimeout(updateBusyNotice, BUSY_NOTICE_DELAY_MS + 1);
      if (action !== "next_frame") scheduleDraw();
    },
    setSetting: (name, value) => page.sendRequest("set_setting", value, { name }),
    editWeight(weightIndex) {
      page.updateViewState({ editedWeight: weightIndex });
      if (weightIndex === null) return;
      page.sendRequest("set_playing", false);
      const input = containers.network.querySelector(".mg-number");
      input.focus();
      input.select();
    },
    updateViewState(changes) {
      if (Object.entries(changes).every(([key, value]) => viewState[key] === value)) return;
      Object.assign(viewState, changes);
      draw();
    },
  };

  const persistentViews = [
    createControlsView(containers, page),
    createExampleStepperView(containers.footer, page),
    createLossChartView(containers.chart, page),
  ];
  let sceneViews = [];
  let builtSceneId = null;
  let builtWidth = null;

  function rebuildSceneViews(scene) {
    const { network, plane } = containers;
    const { activeElement } = document;
    const focusedLabel = network.contains(activeElement) ? activeElement.ariaLabel : null;
    if (scene.id !== builtSceneId) Object.assign(viewState, EMPTY_SELECTION);
    builtSceneId = scene.id;
    builtWidth = page.getNetworkWidth();
    network.replaceChildren();
    plane.replaceChildren();
    sceneViews = [createNetworkView(network, scene, page), createPlaneView(plane, scene, page)];
    // A layer's + and − buttons are rebuilt after each press, and must keep the keyboard focus.
    for (const button of network.querySelectorAll("button")) {
      if (button.ariaLabel === focusedLabel) button.focus();
    }
  }

  function updateBusyNotice() {
    const isBusy = performance.now() - pendingRequests[0]?.time >= BUSY_NOTICE_DELAY_MS;
    updateText(containers.busyLabel, isBusy ? translate("Waiting for the kernel…") : "");
  }

  function draw() {
    const frame = model.get("_frame");
    const scene = page.getScene();
    const { errorLabel } = containers;
    errorLabel.textContent = model.get("message") || scene.scaling_advice;
    errorLabel.hidden = !errorLabel.textContent;
    updateBusyNotice();
    if (!frame.box_maps) return; // Building the first frame failed.
    if (scene.id !== builtSceneId || page.getNetworkWidth() !== builtWidth)
      rebuildSceneViews(scene);
    for (const update of [...sceneViews, ...persistentViews]) update(frame, viewState);
  }

  let requestTimer = null;
  let lastRequestTime = 0;
  let animationFrameId = null;

  function requestNextFrame() {
    if (!page.isPlaying()) return;
    lastRequestTime = performance.now();
    page.sendRequest("next_frame");
    scheduleFrameRequest();
  }

  function scheduleFrameRequest() {
    clearTimeout(requestTimer);
    if (!page.isPlaying() || pendingRequests.length >= MAX_PENDING_REQUESTS) return;
    const delay = lastRequestTime + MIN_FRAME_INTERVAL_MS - performance.now();
    requestTimer = setTimeout(requestNextFrame, delay);
  }

  function scheduleDraw() {
    cancelAnimationFrame(animationFrameId);
    animationFrameId = requestAnimationFrame(draw);
  }

  function scheduleUpdate() {
    scheduleDraw();
    scheduleFrameRequest();
  }

  model.on("change:_frame", () => {
    const answeredId = model.get("_frame").request_id;
    pendingRequests.splice(0, 1 + pendingRequests.findIndex(({ id }) => id === answeredId));
    scheduleUpdate();
  });
  model.on("change:playing change:message comm_live_update", scheduleUpdate);
  const resizeObserver = new ResizeObserver(scheduleUpdate);
  resizeObserver.observe(root);
  draw();
  return () => {
    clearTimeout(requestTimer);
    resizeObserver.disconnect();
  };
}

export default { render };
