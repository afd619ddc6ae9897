// The network diagram: a box for each input and neuron, and an edge for each weight.

const BOX_WIDTH = 46;
const BOX_HEIGHT = 32;
const NETWORK_LEFT = 52;
const NETWORK_TOP = 46;
const MIN_COLUMN_HEIGHT = 330;
const MAX_PICK_DISTANCE = 8;

function setPosition(element, x, y) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px` });
}

function computeDistanceToPolyline({ x, y }, vertices) {
  const distances = vertices.slice(1).map(([endX, endY], index) => {
    const [startX, startY] = vertices[index];
    const dx = endX - startX;
    const dy = endY - startY;
    const projection = clamp(((x - startX) * dx + (y - startY) * dy) / (dx ** 2 + dy ** 2), 0, 1);
    return Math.hypot(x - startX - projection * dx, y - startY - projection * dy);
  });
  return Math.min(...distances);
}

function computeNetworkLayout(columns, availableWidth) {
  const maxRowCount = Math.max(...columns.map((column) => column.length));
  const rowSpacing = clamp(MIN_COLUMN_HEIGHT / maxRowCount, 41, 62);
  const fixedWidth = NETWORK_LEFT + BOX_WIDTH + 6;
  const columnSpacing = clamp((availableWidth - fixedWidth) / (columns.length - 1), 88, 210);
  const columnHeight = Math.max(MIN_COLUMN_HEIGHT, rowSpacing * maxRowCount);
  const boxes = columns.flatMap((column, columnIndex) => {
    const columnTop = NETWORK_TOP + (columnHeight - rowSpacing * column.length) / 2;
    return column.map((box, rowIndex) => ({
      ...box,
      columnIndex,
      x: NETWORK_LEFT + columnIndex * columnSpacing,
      y: columnTop + rowIndex * rowSpacing + 3,
    }));
  });
  return {
    width: fixedWidth + columnSpacing * (columns.length - 1),
    height: NETWORK_TOP + columnHeight,
    columnSpacing,
    boxes,
    edges: routeEdges(boxes, columnSpacing),
  };
}

// A bias is a short edge under its box, with no `sourceIndex`.
function routeEdges(boxes, columnSpacing) {
  const edges = [];
  let skipEdgeCount = 0;
  boxes.forEach((target, targetIndex) => {
    target.edges.forEach(([sourceIndex, weightIndex], edgeIndex) => {
      const source = boxes[sourceIndex];
      const vertices = [[source.x + BOX_WIDTH, source.y + BOX_HEIGHT / 2]];
      const skippedBoxes = boxes.filter(
        ({ columnIndex }) => source.columnIndex < columnIndex && columnIndex < target.columnIndex,
      );
      if (skippedBoxes.length > 0) {
        // A skip connection passes above the boxes in between, at one of five heights.
        const y = Math.min(...skippedBoxes.map((box) => box.y)) - 8 - 4 * (skipEdgeCount % 5);
        vertices.push([source.x + columnSpacing - 8, y]);
        vertices.push([target.x - columnSpacing + BOX_WIDTH + 8, y]);
        skipEdgeCount++;
      }
      // Spreading the endpoints keeps the midpoints distinct, so that every edge can be clicked.
      vertices.push([target.x, target.y + (BOX_HEIGHT * (edgeIndex + 0.5)) / target.edges.length]);
      edges.push({ weightIndex, sourceIndex, targetIndex, vertices });
    });
    if (target.bias_index !== null) {
      const y = target.y + BOX_HEIGHT + 4.5;
      const vertices = [15, BOX_WIDTH - 15].map((offset) => [target.x + offset, y]);
      edges.push({ weightIndex: target.bias_index, targetIndex, vertices });
    }
  });
  return edges;
}

// Returns a function that updates the box from its heat map and the selected example.
function createBoxView(host, box, boxIndex, page) {
  const isInput = box.columnIndex === 0;
  const element = appendElement("div", host, {
    className: box.is_neuron || isInput ? "mg-box" : "mg-box mg-intermediate",
    onpointerenter: () => page.updateViewState({ hoveredBox: boxIndex }),
    onpointerleave: () => page.updateViewState({ hoveredBox: null }),
    onclick() {
      const clearsSelection = isInput || page.viewState.isolatedBox === boxIndex;
      page.updateViewState({ isolatedBox: clearsSelection ? null : boxIndex });
    },
  });
  setPosition(element, box.x, box.y);
  const canvas = appendElement("canvas", element, { width: 24, height: 24 });
  const label = appendElement("div", element, { className: "mg-box-label" });

  return (map, example, pass) => {
    paintHeatMap(canvas, [map]);
    const showsValue = !pass || pass.isBackward || box.columnIndex <= pass.columnIndex;
    const showsDelta = !pass || (pass.isBackward && box.columnIndex >= pass.columnIndex);
    if (example && showsValue) {
      const delta = showsDelta ? formatNumber(example.deltas[boxIndex], 2) : "";
      label.textContent = `${formatNumber(example.values[boxIndex])}\n${delta}`;
    } else {
      label.textContent = "";
    }
    const isActive =
      box.columnIndex === pass?.columnIndex || boxIndex === page.viewState.isolatedBox;
    element.classList.toggle("mg-active", isActive);
  };
}

// Returns a function that disables the buttons that are at a limit.
function appendLayerSizeControls(host, columns, columnSpacing, page) {
  const hiddenColumns = columns.filter((column) => column[0].is_neuron).slice(0, -1);
  const updaters = [];
  hiddenColumns.forEach((column, index) => {
    const header = appendElement("div", host, { className: "mg-layer-header" });
    setPosition(header, NETWORK_LEFT + columns.indexOf(column) * columnSpacing + BOX_WIDTH / 2, 0);
    for (const [symbol, change] of Object.entries({ "−": -1, "+": 1 })) {
      const button = appendElement("button", header, {
        textContent: symbol,
        ariaLabel: `${page.translate("layer")} ${index + 1} ${symbol}`,
        onclick: () => page.sendRequest("resize_layer", change, { index }),
      });
      const size = column.length + change;
      updaters.push(() => page.disableAtLimit(button, size < 1 || size > page.config.max_neurons));
    }
    const template = page.translate(column.length > 1 ? "{} neurons" : "1 neuron");
    appendElement("div", header, { textContent: template.replace("{}", column.length) });
  });
  return () => {
    for (const update of updaters) update();
  };
}

// Returns the signed `value` that an edge displays, and its `intensity` in [0, 1].
function computeEdgeSignal(edge, { example, weights, gradients }, activePass, maxGradient) {
  const weight = weights[edge.weightIndex] ?? 1;
  if (activePass) {
    const operand = activePass.isBackward
      ? example.deltas[edge.targetIndex]
      : (example.values[edge.sourceIndex] ?? 1);
    return { value: weight * operand, intensity: Math.tanh(Math.abs(weight * operand)) };
  }
  if (gradients) {
    // Gradients span orders of magnitude, so their scale is logarithmic, over four decades.
    const value = gradients[edge.weightIndex] ?? 0;
    const level = Math.max(0, 1 + Math.log10(Math.abs(value) / maxGradient) / 4);
    return { value, intensity: 0.8 * level ** 3 };
  }
  return { value: weight, intensity: Math.tanh(Math.abs(weight) / 3) };
}

function getEdgeClassName({ weightIndex }, { editedWeight, hoveredWeight }) {
  if (weightIndex === null) return "mg-unweighted";
  return weightIndex === editedWeight || weightIndex === hoveredWeight ? "mg-highlighted" : "";
}

function createNetworkView(host, scene, page) {
  const layout = computeNetworkLayout(scene.columns, page.getNetworkWidth());
  const { width, height, boxes, edges } = layout;
  host.style.cssText = `width:${width}px;height:${height}px`;
  const svg = appendSvgElement("svg", host, { width, height });
  const boxViews = boxes.map((box, boxIndex) => createBoxView(host, box, boxIndex, page));
  for (const [index, { x, y }] of boxes.slice(0, scene.columns[0].length).entries()) {
    appendSvgText(svg, formatFeatureName(scene.input_names[index]), "end", { x: x - 4, y: y + 20 });
  }
  const edgeElements = edges.map(({ vertices, weightIndex }) =>
    appendSvgElement("polyline", svg, {
      points: vertices.join(" "),
      "data-weight": weightIndex ?? "",
    }),
  );
  const updateSizeControls = page.config.has_own_model
    ? null
    : appendLayerSizeControls(host, scene.columns, layout.columnSpacing, page);
  const updateTooltip = createWeightTooltip(host, scene, layout);
  const updateEditor = createWeightEditor(host, scene, layout, page);

  // The edges into one box never cross, so isolating that box makes each of them easy to click.
  function isVisible({ targetIndex }) {
    const { isolatedBox } = page.viewState;
    return isolatedBox === null || targetIndex === isolatedBox;
  }

  function findNearestWeight(event) {
    const pointer = getPointerPosition(event, svg);
    let nearestWeight = null;
    let minDistance = MAX_PICK_DISTANCE;
    for (const edge of edges) {
      if (edge.weightIndex === null || !isVisible(edge)) continue;
      const distance = computeDistanceToPolyline(pointer, edge.vertices);
      if (distance < minDistance) {
        minDistance = distance;
        nearestWeight = edge.weightIndex;
      }
    }
    return nearestWeight;
  }

  svg.onpointermove = (event) => page.updateViewState({ hoveredWeight: findNearestWeight(event) });
  svg.onpointerleave = () => page.updateViewState({ hoveredWeight: null });
  // A click event would round the coordinates to whole pixels.
  svg.onpointerup = (event) => page.editWeight(findNearestWeight(event));

  return (frame, viewState) => {
    const pass = frame.example ? decodePassStep(viewState.passStep, scene.columns.length) : null;
    const maps = decodeBoxMaps(frame, scene);
    boxViews.forEach((updateBox, boxIndex) => updateBox(maps[boxIndex], frame.example, pass));

    const maxGradient = frame.gradients ? Math.max(...frame.gradients.map(Math.abs)) || 1 : 1;
    edges.forEach((edge, edgeIndex) => {
      const receiver = boxes[pass?.isBackward ? edge.sourceIndex : edge.targetIndex];
      const isActive = pass !== null && receiver?.columnIndex === pass.columnIndex;
      const signal = computeEdgeSignal(edge, frame, isActive ? pass : null, maxGradient);
      updateAttributes(edgeElements[edgeIndex], {
        class: getEdgeClassName(edge, viewState),
        stroke: formatColor(getSignColor(signal.value)),
        "stroke-width": (0.5 + 5 * signal.intensity).toFixed(1),
        "stroke-opacity": (pass === null || isActive) && isVisible(edge) ? 1 : 0.1,
      });
    });
    updateSizeControls?.();
    updateTooltip(frame, viewState);
    updateEditor(frame, viewState);
  };
}
