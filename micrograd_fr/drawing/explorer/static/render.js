// Draws a view as SVG, in the style of the static drawings.

const LINE_HEIGHT = 18;
const MIN_BOX_HEIGHT = 40; // large enough to be a touch target
const CELL_SIZE = theme.heatMapCellSize;

function formatGradient(node, grad) {
  return `${node.gradientSymbol} ${formatNumber(grad, data.digits, true)}`;
}

function makeLine(text, role, fill = null, heatMap = []) {
  const height = heatMap.length ? CELL_SIZE * heatMap.length + 6 : LINE_HEIGHT;
  return { text, role, fill, heatMap, height };
}

function buildLines({ group, node, inputNode }) {
  const lines = [];
  if (group?.lineIndices) lines.push(...group.lineIndices.map((i) => makeLine(...data.lines[i])));
  else if (group) lines.push(makeLine(`⊞ ${group.title}`, "title"));
  if (!node) return lines;
  if (node.operation && !group) {
    const titleLines = `${node.name} = ${node.operation}`.split("\n");
    lines.push(...titleLines.map((text) => makeLine(text, "title")));
    lines.push(makeLine(node.valueText, "value"));
  } else {
    lines.push(makeLine(`${node.name} = ${node.valueText}`, "value"));
  }
  if (inputNode) lines.push(makeLine(`× ${inputNode.name} = ${inputNode.valueText}`, ""));
  lines.push(makeLine(formatGradient(node, node.grad), "grad", colors.zeroFill));
  return lines;
}

function measureBox(box) {
  const widths = box.lines.map(({ text, role, heatMap }) =>
    heatMap.length ? CELL_SIZE * heatMap[0].length : measureText(text, role === "title"),
  );
  if (box.node) {
    // The gradient's text changes at each step, so reserve the width of a long one.
    widths.push(measureText(`${box.node.gradientSymbol} −0.000${"0".repeat(data.digits - 1)}`));
  }
  return {
    width: Math.max(30, ...widths) + 12,
    height: Math.max(MIN_BOX_HEIGHT, sum(box.lines.map((line) => line.height)) + 4),
  };
}

function drawLine({ text, role, fill, heatMap, height }, { x, width }, top, parent) {
  if (fill) {
    const bounds = { x: x + 2, y: top, width: width - 4, height };
    createSvgElement("rect", parent, { class: role, ...bounds, rx: 3, fill });
  }
  heatMap.forEach((row, i) => {
    row.forEach((cellFill, j) => {
      createSvgElement("rect", parent, {
        x: x + (width - CELL_SIZE * row.length) / 2 + CELL_SIZE * j,
        y: top + 3 + CELL_SIZE * i,
        width: CELL_SIZE - 1,
        height: CELL_SIZE - 1,
        fill: cellFill,
      });
    });
  });
  if (text) {
    const style = { fill: colors.text, "font-weight": role === "title" ? "bold" : "normal" };
    const position = { x: x + width / 2, y: top + 13 };
    createSvgElement("text", parent, { class: role, ...position, ...style }, text);
  }
}

function drawBox(box, layer) {
  const { x, y, width, height, group, lines } = box;
  // In a quiz, the accessible label must not reveal the answers.
  const labelLines = data.quiz ? lines.filter((line) => line.role === "title") : lines;
  const element = createSvgElement("g", layer, {
    id: box.key,
    tabindex: 0,
    role: "button",
    "aria-label": labelLines.map((line) => line.text).join(", ") || box.node.name,
  });
  if (group) element.setAttribute("aria-expanded", false);
  const style = {
    fill: colors.boxFill,
    stroke: group ? colors.text : colors.border,
    "stroke-width": group ? 1.6 : 1,
  };
  createSvgElement("rect", element, { class: "outline", x, y, width, height, rx: 5, ...style });
  let top = y + (height - sum(lines.map((line) => line.height))) / 2;
  for (const line of lines) {
    drawLine(line, box, top, element);
    top += line.height;
  }
  return element;
}

// Returns the header, which is the clickable part of the frame.
function drawFrame(frame, backgroundLayer, boxLayer) {
  const { x, y, width, height } = frame;
  const fill = isNeuronFrame(frame) ? colors.neuronFill : colors.layerFill;
  const stroke = colors.frameBorder;
  createSvgElement("rect", backgroundLayer, { x, y, width, height, rx: 9, fill, stroke });
  const header = createSvgElement("g", boxLayer, {
    id: frame.key,
    class: "frame-header",
    tabindex: 0,
    role: "button",
    "aria-expanded": true,
  });
  const bounds = { x, y, width, height: HEADER_HEIGHT };
  createSvgElement("rect", header, { class: "outline", ...bounds, rx: 9, fill: "transparent" });
  const style = { fill: colors.mutedText, "text-anchor": "start", "font-weight": "bold" };
  const position = { x: x + PADDING, y: y + 24 };
  createSvgElement("text", header, { ...position, ...style }, formatFrameTitle(frame));
  return header;
}

const formatPoints = (points) => points.map(({ x, y }) => `${x},${y}`).join(" ");

function drawArrow(arrow, points, layer, scale) {
  const { main, cross } = getAxes(arrow.frame);
  const contribution = arrow.edge?.contribution ?? 0;
  const stroke = scale.getStroke(contribution);
  const element = createSvgElement("g", layer);
  const tip = points.at(-1);
  const end = arrow.entersWeight ? tip : { ...tip, [main]: tip[main] - 6 };
  createSvgElement("path", element, {
    d: `M${formatPoints(points.with(-1, end))}`,
    fill: "none",
    stroke,
    "stroke-width": scale.getStrokeWidth(contribution),
  });
  if (arrow.entersWeight) {
    const position = { [main]: tip[main] - 6, [cross]: tip[cross] - 5 };
    createSvgElement("text", element, { ...position, fill: colors.mutedText }, "×");
  } else {
    const base = [-3, 3].map((offset) => ({ ...end, [cross]: end[cross] + offset }));
    createSvgElement("polygon", element, { points: formatPoints([tip, ...base]), fill: stroke });
  }
  if (arrow.labeled) drawArrowLabel(arrow, points.at(-3), points.at(-2), element);
  return element;
}

function drawArrowLabel(arrow, segmentStart, segmentEnd, parent) {
  const x = (segmentStart.x + segmentEnd.x) / 2;
  const y = (segmentStart.y + segmentEnd.y) / 2;
  const position = arrow.frame.horizontal
    ? { x, y: y - 5 }
    : { x: x + 7, y: y + 7, "text-anchor": "start" };
  // The background-colored stroke keeps the label legible where it crosses a line.
  const halo = { stroke: colors.background, "stroke-width": 3, "paint-order": "stroke" };
  const attributes = { class: "local-grad", ...position, ...halo, fill: colors.mutedText };
  createSvgElement("text", parent, attributes, `×${formatOperand(arrow.edge.localGrad)}`);
}

// Lays out `view` and draws it in `canvas`. Each box, frame and arrow gets an `element`.
function renderView(view, canvas) {
  for (const box of view.boxes) {
    box.lines = buildLines(box);
    Object.assign(box, measureBox(box));
  }
  computeLayout(view);
  view.scale = new GradientScale([...view.boxesByNode.keys()].map((node) => node.grad));

  canvas.replaceChildren();
  const backgroundLayer = createSvgElement("g", canvas);
  const arrowLayer = createSvgElement("g", canvas);
  const boxLayer = createSvgElement("g", canvas);
  function drawChildren(frame) {
    // Elements are created in rank order, because the Tab key follows document order.
    for (const child of frame.children.toSorted((a, b) => a.rank - b.rank)) {
      if (!child.children) {
        child.element = drawBox(child, boxLayer);
        continue;
      }
      if (child.group) child.element = drawFrame(child, backgroundLayer, boxLayer);
      drawChildren(child);
    }
  }
  drawChildren(view.root);

  // The arrows into a box are sorted by where they come from, so that they do not cross.
  const arrowsByTarget = Map.groupBy(view.arrows, (arrow) => arrow.target);
  const getOrigin = (arrow) => (arrow.waypoints.at(-1) ?? arrow.source)[getAxes(arrow.frame).cross];
  for (const arrows of arrowsByTarget.values()) arrows.sort((a, b) => getOrigin(a) - getOrigin(b));
  for (const arrow of view.arrows) {
    const points = routeArrow(arrow, arrowsByTarget.get(arrow.target));
    arrow.element = drawArrow(arrow, points, arrowLayer, view.scale);
  }
}
