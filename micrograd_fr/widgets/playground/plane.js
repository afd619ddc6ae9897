// The plot of the input plane: a heat map, the data points, the axes and the legend.

const PLOT_SIZE = 250;
const PLOT_MARGIN = 42;
const PLOT_SVG_WIDTH = PLOT_MARGIN + PLOT_SIZE + 8;

// Cycles through a circle, a triangle and a square.
function appendMarker(parent, x, y, shapeIndex, color) {
  const fill = formatColor(color);
  switch (shapeIndex % 3) {
    case 1:
      return appendSvgElement("path", parent, { d: `M${x},${y - 4.6}l4.2,7.4h-8.4z`, fill });
    case 2:
      return appendSvgElement("path", parent, { d: `M${x - 3},${y - 3}h6v6h-6z`, fill });
    default:
      return appendSvgElement("circle", parent, { cx: x, cy: y, r: 3.4, fill });
  }
}

function appendClassMarker(parent, x, y, paletteIndex) {
  return appendMarker(parent, x, y, paletteIndex, scaleColor(getClassColor(paletteIndex), 0.85));
}

function drawPlaneAxes(svg, scene, toPixelX, toPixelY) {
  const [left, right, bottom, top] = scene.bounds;
  const border = { x: PLOT_MARGIN, y: 0.5, width: PLOT_SIZE, height: PLOT_SIZE };
  appendSvgElement("rect", svg, { ...border, class: "mg-border" });
  const [xTicks, yTicks] = [computeTicks(left, right), computeTicks(bottom, top)];
  const [xName, yName] = scene.axis_labels.map(formatFeatureName);
  const [xAxis, yAxis] = [formatAxis(xTicks, xName), formatAxis(yTicks, yName)];
  xTicks.forEach((x1, index) => {
    appendSvgText(svg, xAxis.labels[index], "middle", { x: toPixelX(x1), y: PLOT_SIZE + 13 });
  });
  yTicks.forEach((x2, index) => {
    appendSvgText(svg, yAxis.labels[index], "end", { x: PLOT_MARGIN - 3, y: toPixelY(x2) + 4 });
  });
  const transform = `translate(9 ${PLOT_SIZE / 2}) rotate(-90)`;
  appendSvgText(svg, xAxis.title, "middle", { x: PLOT_MARGIN + PLOT_SIZE / 2, y: PLOT_SIZE + 26 });
  appendSvgText(svg, yAxis.title, "middle", { transform });
}

function createPlaneLegend(host, scene, page) {
  const legend = appendElement("div", host, { className: "mg-legend" });
  scene.class_names.forEach((name, classIndex) => {
    const entry = appendElement("span", legend);
    const icon = appendSvgElement("svg", entry, { width: 12, height: 10 });
    appendClassMarker(icon, 5, 6, scene.class_palette_indices[classIndex]);
    entry.append(name);
  });
  const colorbar = appendElement("span", legend, {
    className: "mg-colorbar",
    hidden: scene.output_count > 1,
  });
  const colorbarLabels = Array.from({ length: 3 }, () => appendElement("span", colorbar));
  const testEntry = appendElement("span", legend, { textContent: `○ ${page.translate("test")}` });

  return (frame, viewState) => {
    const texts = viewState.hoveredBox === null ? frame.colorbar_labels : ["−", "0", "+"];
    for (const [index, label] of colorbarLabels.entries()) label.textContent = texts[index];
    testEntry.hidden = !viewState.showTestPoints;
  };
}

function createPlaneView(host, scene, page) {
  const [left, right, bottom, top] = scene.bounds;
  const toPixelX = (x1) => PLOT_MARGIN + (PLOT_SIZE * (x1 - left)) / (right - left);
  const toPixelY = (x2) => (PLOT_SIZE * (top - x2)) / (top - bottom);
  const isClassification = scene.class_names.length > 0;
  const canvas = appendElement("canvas", host, { width: PLOT_SIZE / 2, height: PLOT_SIZE / 2 });
  const svg = appendSvgElement("svg", host, { width: PLOT_SVG_WIDTH, height: PLOT_SIZE + 30 });
  drawPlaneAxes(svg, scene, toPixelX, toPixelY);
  const updateLegend = createPlaneLegend(host, scene, page);

  const markersByRow = new Map();
  for (const [x1, x2, colorValue, isTestPoint, rowIndex] of scene.points) {
    const marker = isClassification
      ? appendClassMarker(svg, toPixelX(x1), toPixelY(x2), colorValue)
      : appendMarker(svg, toPixelX(x1), toPixelY(x2), 0, getDivergingColor(colorValue));
    marker.classList.add("mg-point");
    if (isTestPoint) marker.classList.add("mg-test-point");
    if (!isClassification) marker.classList.add("mg-regression-point");
    marker.dataset.row = rowIndex;
    markersByRow.set(rowIndex, marker);
  }

  function selectExample({ target }) {
    page.updateViewState({ passStep: null });
    page.sendRequest("select_example", target.dataset.row ? Number(target.dataset.row) : null);
  }

  function addPoint(event, classIndex) {
    const { x, y } = getPointerPosition(event, svg);
    const xFraction = (x - PLOT_MARGIN) / PLOT_SIZE;
    const yFraction = y / PLOT_SIZE;
    if (xFraction < 0 || xFraction > 1 || yFraction > 1) return;
    const point = [left + xFraction * (right - left), top - yFraction * (top - bottom)];
    const roundedPoint = [right - left, top - bottom].map((span, axis) => {
      const decimals = clamp(4 - Math.floor(Math.log10(span)), 0, 100);
      return Number(point[axis].toFixed(decimals));
    });
    page.sendRequest("add_point", [...roundedPoint, classIndex]);
  }

  svg.onclick = (event) => {
    const classIndex = page.getClassToAdd();
    if (classIndex === null) selectExample(event);
    else addPoint(event, classIndex);
  };

  let selectedMarker = null;
  return (frame, viewState) => {
    const maps =
      viewState.hoveredBox === null
        ? decodeDecisionMaps(frame, scene)
        : [decodeBoxMaps(frame, scene)[viewState.hoveredBox]];
    paintHeatMap(canvas, maps, viewState.showHardDecision && isClassification);
    host.classList.toggle("mg-show-test-points", viewState.showTestPoints);
    updateLegend(frame, viewState);
    selectedMarker?.classList.remove("mg-selected");
    selectedMarker = markersByRow.get(frame.example?.row_index);
    selectedMarker?.classList.add("mg-selected");
  };
}
