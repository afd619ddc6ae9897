// The page's state and controls. The view and the steps are derived from `state`.

const PLAYBACK_INTERVAL_MS = 1100;
const PAN_DISTANCE = 60;
const MAX_SEARCH_SUGGESTIONS = 1000;

const getElement = (id) => document.getElementById(id);
const state = {
  exampleIndex: data.exampleIndex,
  toggledKeys: new Set(), // the groups whose state differs from `group.expanded`
  stepIndex: 0,
  selectedNode: null,
  hoveredBox: null,
  isCorrectByKey: new Map(), // the result of each answered question
};
const svg = createSvgElement("svg", null, { "text-anchor": "middle", style: `font:${theme.font}` });
const canvas = createSvgElement("g", svg);
const camera = new Camera(svg, canvas);
let view = null;
let steps = [];
let playbackTimer = null;

function isUnanswered(step) {
  return data.quiz && Number.isFinite(step.answer) && !state.isCorrectByKey.has(step.key);
}

const getClickTargets = () => [...view.boxes, ...view.frames];
const findClickTarget = (key) => getClickTargets().find((target) => target.key === key);

function rebuildView() {
  const previousStep = steps[state.stepIndex];
  const isAtEitherEnd = state.stepIndex === 0 || previousStep === steps.at(-1);
  view = buildView(state.exampleIndex, state.toggledKeys);
  renderView(view, canvas);
  steps = [...buildForwardSteps(view), ...buildBackwardSteps(view)];
  attachViewListeners();
  state.hoveredBox = null;
  getElement("scrubber").max = steps.length - 1;
  getElement("example").value = state.exampleIndex;

  // A group that is toggled before any step is taken jumps to the end, to show its numbers.
  let stepIndex = previousStep ? Infinity : 0;
  if (previousStep && (data.quiz || !isAtEitherEnd)) {
    const matchingIndex = steps.findIndex((step) => step.time >= previousStep.time);
    if (matchingIndex >= 0) stepIndex = matchingIndex;
  }
  showStep(stepIndex, { reveal: false });
}

function attachViewListeners() {
  for (const target of getClickTargets()) {
    target.element.onclick = () => {
      if (!camera.wasDragged) activateTarget(target);
    };
    target.element.addEventListener("keydown", (event) => {
      if (event.key === "Enter") activateTarget(target);
    });
    target.element.onfocus = () => {
      if (target.element.matches(":focus-visible")) camera.reveal(target);
    };
  }
  for (const box of view.boxes) {
    box.element.onpointermove = (event) => {
      if (event.pointerType === "mouse") highlightPaths(box);
    };
    box.element.onpointerleave = () => highlightPaths(null);
  }
}

// Shows the requested step, or the first unanswered question if that comes earlier.
function showStep(requestedIndex, { reveal = true } = {}) {
  const questionIndex = steps.findIndex(isUnanswered);
  const maxIndex = questionIndex >= 0 ? questionIndex : steps.length - 1;
  state.stepIndex = Math.max(0, Math.min(requestedIndex, maxIndex));
  const step = steps[state.stepIndex];
  const isQuestion = isUnanswered(step);
  updateDrawing(isQuestion ? state.stepIndex - 1 : state.stepIndex);

  getElement("phase").textContent = messages[step.phase];
  showFeedback("");
  getElement("score").textContent = questionIndex < 0 ? formatScore() : "";
  getElement("step-text").textContent = isQuestion ? step.question : step.text;
  getElement("question").hidden = !isQuestion;
  getElement("step-counter").textContent = `${state.stepIndex} / ${steps.length - 1}`;
  getElement("scrubber").value = state.stepIndex;
  if (reveal && step.boxes.length) camera.reveal(step.boxes[0]);
  if (reveal && isQuestion) {
    setPlaying(false);
    getElement("answer").focus({ preventScroll: true });
  }
}

// Resets the boxes and arrows, then replays the steps up to `lastCompletedIndex`.
function updateDrawing(lastCompletedIndex) {
  for (const { element, node } of view.boxes) {
    element.setAttribute("class", "node-box awaiting-backward");
    element.classList.toggle("selected", node === state.selectedNode);
  }
  for (const { element } of view.arrows) element.setAttribute("class", "arrow awaiting-backward");
  steps.forEach((step, index) => {
    const isCompleted = index <= lastCompletedIndex;
    for (const { element } of [...step.boxes, ...step.arrows]) {
      if (index === state.stepIndex) element.classList.add("current");
      if (step.phase === "forward" && !isCompleted) element.classList.add("awaiting-forward");
      if (step.phase === "backward" && isCompleted) element.classList.remove("awaiting-backward");
    }
    if (isCompleted && step.grad !== undefined) {
      for (const box of step.boxes) showGradient(box, step.grad);
    }
  });
  highlightPaths(state.hoveredBox);
}

function showGradient({ element, node }, grad) {
  [...element.querySelectorAll("text.grad")].at(-1).textContent = formatGradient(node, grad);
  [...element.querySelectorAll("rect.grad")].at(-1).setAttribute("fill", view.scale.getFill(grad));
}

function showFeedback(text) {
  getElement("feedback").textContent = text;
  getElement("feedback").classList.toggle("correct", text === messages.correct);
}

function formatScore() {
  const results = [...state.isCorrectByKey.values()];
  if (!results.length) return "";
  return `${messages.score} ${results.filter(Boolean).length} / ${results.length}`;
}

function submitAnswer() {
  const step = steps[state.stepIndex];
  const text = getElement("answer").value;
  if (Number.isNaN(parseNumber(text))) {
    showFeedback(messages.notANumber);
    return;
  }
  const isCorrect = isCorrectAnswer(text, step.answer);
  state.isCorrectByKey.set(step.key, isCorrect);
  getElement("answer").value = "";
  showStep(state.stepIndex);
  showFeedback(isCorrect ? messages.correct : messages.incorrect);
  getElement("next").focus();
}

function setPlaying(isPlaying) {
  clearInterval(playbackTimer);
  if (isPlaying && state.stepIndex === steps.length - 1) showStep(0);
  playbackTimer = isPlaying ? setInterval(advancePlayback, PLAYBACK_INTERVAL_MS) : null;
  getElement("play").setAttribute("aria-pressed", isPlaying);
}

function advancePlayback() {
  if (state.stepIndex < steps.length - 1) showStep(state.stepIndex + 1);
  else setPlaying(false);
}

function jumpToStep(index) {
  setPlaying(false);
  highlightPaths(null);
  showStep(index);
}

function showDetails(lines) {
  getElement("details").hidden = !lines.length;
  const rows = lines.map((line) =>
    Object.assign(document.createElement("div"), { textContent: line }),
  );
  getElement("details-text").replaceChildren(...rows);
}

function selectNode(node) {
  state.selectedNode = node;
  const feedback = getElement("feedback").textContent;
  showStep(state.stepIndex, { reveal: false });
  showFeedback(feedback);
  if (!node) showDetails([]);
  else if (steps.some(isUnanswered)) showDetails([messages.quizUnfinished]);
  else showDetails(describeGradient(node));
}

function selectExample(exampleIndex) {
  state.exampleIndex = exampleIndex;
  rebuildView();
  if (!view.boxesByNode.has(state.selectedNode)) selectNode(null);
}

// Handles a click or Enter on a box or on the header of a frame.
function activateTarget(target) {
  if (!target.group) {
    selectNode(target.node === state.selectedNode ? null : target.node);
    camera.reveal(target);
    return;
  }
  if (target.group.locked) {
    showDetails([messages.groupLocked]);
    return;
  }
  if (target.key === OTHER_EXAMPLES_KEY) {
    selectExample((state.exampleIndex + 1) % data.examples.length);
  } else {
    if (state.toggledKeys.has(target.key)) state.toggledKeys.delete(target.key);
    else state.toggledKeys.add(target.key);
    rebuildView();
  }
  // Compensate for the new layout, so that the group stays under the pointer.
  const newTarget = findClickTarget(target.key);
  camera.pan((target.x - newTarget.x) * camera.scale, (target.y - newTarget.y) * camera.scale);
  camera.reveal(newTarget);
  newTarget.element.focus({ preventScroll: true });
}

// The same as normalize_name in nn/notation.py.
function normalizeName(name) {
  return name
    .normalize("NFKC")
    .replace(/\s/g, "")
    .replace(/(?<!\d),|,(?!\d)/g, "");
}

// Returns the names that `focus=` accepts for `item`, which is inside `layer` or outside any.
function listNames(item, layer) {
  if (!isGroup(item)) {
    const names = [item.name, item.gradientSymbol].filter(Boolean);
    const suffix = item.exampleIndex === undefined ? "" : `[${item.exampleIndex}]`;
    return [...names, ...names.map((name) => name + suffix)];
  }
  if (item.kind !== "neuron" || !layer) return [item.title];
  const [layerName, subscript = ""] = layer.title.split(/(?=\[)/);
  return [item.title, layer.title + item.title, layerName + item.title + subscript];
}

// Reveals the item named `text`, or else the first one whose name starts with it in any case.
function searchByName(text) {
  const query = normalizeName(text);
  const isExactMatch = (name) => name === query;
  const isPrefixMatch = (name) => name.toLowerCase().startsWith(query.toLowerCase());
  if (!revealFirstMatch(isExactMatch) && !revealFirstMatch(isPrefixMatch)) {
    showDetails([messages.notFound]);
  }
}

// Returns whether some item has a name that satisfies `matchesName`.
function revealFirstMatch(matchesName) {
  const matchesItem = (item, layer) => listNames(item, layer).map(normalizeName).some(matchesName);
  // A weight belongs to no group, so it is located through a node that uses it.
  const weightReferences = new Set(data.examples.flatMap((example) => example.weights));
  const weight = [...weightReferences].map(resolveItem).find((node) => matchesItem(node));
  let match = findItemPath(matchesItem, state.exampleIndex);
  if (weight) match ??= findItemPath((item) => item.parents?.includes(weight), state.exampleIndex);
  if (!match) return false;

  for (const { item, key } of match.path) {
    if (!isGroup(item) || item.locked) continue;
    if (item.expanded) state.toggledKeys.delete(key);
    else state.toggledKeys.add(key);
  }
  selectExample(match.exampleIndex);
  const { item, key } = match.path.at(-1);
  let node = null;
  if (!isGroup(item)) node = matchesItem(item) ? item : weight;
  selectNode(node);
  camera.reveal(
    view.boxesByNode.get(node)?.[0] ?? findClickTarget(key) ?? view.containingBoxByNode.get(item),
  );
  return true;
}

function updateSearchSuggestions() {
  const example = data.examples[state.exampleIndex];
  const candidates = [...getNodes(example), ...example.weights.map(resolveItem)];
  const options = candidates.slice(0, MAX_SEARCH_SUGGESTIONS).map((node) => new Option(node.name));
  getElement("suggestions").replaceChildren(...options);
}

// Highlights every path from `startBox` to the output, or none if `startBox` is null.
function highlightPaths(startBox) {
  state.hoveredBox = startBox;
  const reachable = new Set(startBox ? [startBox] : []);
  for (const box of reachable) {
    for (const arrow of view.arrows) if (arrow.source === box) reachable.add(arrow.target);
  }
  svg.classList.toggle("hovering", startBox !== null && !startBox.group);
  for (const box of view.boxes) box.element.classList.toggle("on-path", reachable.has(box));
  for (const arrow of view.arrows) {
    arrow.element.classList.toggle("on-path", reachable.has(arrow.source));
  }
}

function fitView(minScale = 0) {
  // The step's arithmetic must remain the largest text on the page.
  const maxScale = parseFloat(getComputedStyle(getElement("step-text")).fontSize) / 14;
  camera.fit(view.root, minScale, maxScale);
}

const actionsByButtonId = {
  first: () => jumpToStep(0),
  previous: () => jumpToStep(state.stepIndex - 1),
  next: () => jumpToStep(state.stepIndex + 1),
  last: () => jumpToStep(Infinity),
  play: () => setPlaying(playbackTimer === null),
  fit: () => fitView(),
  "zoom-in": () => camera.zoom(1.25),
  "zoom-out": () => camera.zoom(0.8),
  close: closeDetails,
  check: submitAnswer,
};
const actionsByKey = {
  Home: actionsByButtonId.first,
  ArrowLeft: actionsByButtonId.previous,
  ArrowRight: actionsByButtonId.next,
  End: actionsByButtonId.last,
  " ": actionsByButtonId.play,
  0: actionsByButtonId.fit,
  "+": actionsByButtonId["zoom-in"],
  "=": actionsByButtonId["zoom-in"],
  "-": actionsByButtonId["zoom-out"],
  ArrowUp: () => camera.pan(0, PAN_DISTANCE),
  ArrowDown: () => camera.pan(0, -PAN_DISTANCE),
  "/": () => getElement("search").focus(),
  Escape: actionsByButtonId.close,
};
const actionsByKeyWithShift = {
  ...actionsByKey,
  ArrowLeft: () => camera.pan(PAN_DISTANCE, 0),
  ArrowRight: () => camera.pan(-PAN_DISTANCE, 0),
};

function closeDetails() {
  getElement("search").value = "";
  getElement("search").blur();
  selectNode(null);
}

function handleShortcut(event) {
  const action = (event.shiftKey ? actionsByKeyWithShift : actionsByKey)[event.key];
  const targetHandlesKey =
    (event.key !== "Escape" && event.target.matches("#search, #answer, select, #details-text")) ||
    (event.key === " " && event.target.matches("button"));
  if (!action || targetHandlesKey || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function handleSearchEvent(event) {
  const isSubmitted = event.type === "change" || event.key === "Enter";
  if (isSubmitted && event.target.value.trim()) searchByName(event.target.value);
}

function attachControlListeners() {
  for (const [id, action] of Object.entries(actionsByButtonId)) getElement(id).onclick = action;
  getElement("scrubber").oninput = (event) => jumpToStep(Number(event.target.value));
  getElement("example").onchange = (event) => selectExample(Number(event.target.value));
  getElement("search").onchange = handleSearchEvent;
  getElement("search").onkeyup = handleSearchEvent;
  getElement("search").onfocus = updateSearchSuggestions;
  getElement("answer").onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // otherwise this key also presses the button that receives the focus
    submitAnswer();
  };
  document.onkeydown = handleShortcut;
  window.onmessage = ({ data: message }) => {
    if (message?.colorScheme) document.documentElement.style.colorScheme = message.colorScheme;
  };
}

// Fits the view whenever the width changes, because the page may load in a tab of size zero.
function observeWidth() {
  let previousWidth = null;
  new ResizeObserver(() => {
    if (innerWidth === previousWidth) return;
    previousWidth = innerWidth;
    const needsTouchTargets = innerWidth < 600 || matchMedia("(pointer: coarse)").matches;
    fitView(needsTouchTargets ? 1 : 0.75);
    showStep(state.stepIndex);
  }).observe(svg);
}

attachControlListeners();
getElement("example").hidden = !data.otherExamplesTitle;
getElement("example").append(
  ...data.examples.map((_, index) => new Option(`${messages.example} ${index}`, index)),
);
document.querySelector("main").replaceChildren(svg);
document.body.className = data.quiz ? "interactive quiz" : "interactive";
rebuildView();
observeWidth();
