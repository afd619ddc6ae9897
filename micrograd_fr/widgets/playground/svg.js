// SVG elements, axis ticks and their labels.

const MAX_TICK_LENGTH = 5;

const clamp = (value, min, max) => Math.max(min, Math.min(max, value));

function appendSvgElement(tag, parent, attributes = {}) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function appendSvgText(parent, text, anchor, attributes) {
  appendSvgElement("text", parent, { ...attributes, "text-anchor": anchor }).textContent = text;
}

// Skips unchanged values, because setting an attribute always repaints its element.
function updateAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
}

function getPointerPosition(event, element) {
  const { left, top } = element.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

// Returns the multiples of a step of 1, 2 or 5 × 10^k that lie in [min, max].
function computeTicks(min, max, maxIntervals = 6) {
  const powerOfTen = 10 ** Math.floor(Math.log10((max - min) / maxIntervals));
  const multiplier = [1, 2, 5, 10].find((k) => (max - min) / (k * powerOfTen) <= maxIntervals);
  const step = multiplier * powerOfTen;
  const firstIndex = Math.ceil(min / step);
  return Array.from({ length: Math.floor(max / step) - firstIndex + 1 }, (_, index) =>
    Number(((firstIndex + index) * step).toPrecision(12)),
  );
}

function formatNumber(value, significantDigits = 3) {
  const isFixedPoint = value === 0 || (Math.abs(value) >= 0.001 && Math.abs(value) < 1e5);
  const decimals = significantDigits > 2 ? 1 : 0;
  const text = isFixedPoint
    ? String(Number(value.toPrecision(significantDigits)))
    : value.toExponential(decimals);
  return text.replaceAll("-", "−");
}

// Returns the label of each tick, and the axis title. If the labels would be long, they count from
// the first tick in a unit that is a power of ten, and the title gives both.
function formatAxis(ticks, name) {
  const format = (value) => String(Number(value.toPrecision(12))).replaceAll("-", "−");
  const areShort = (labels) => labels.every((label) => label.length <= MAX_TICK_LENGTH);
  if (areShort(ticks.map(format))) return { labels: ticks.map(format), title: name };

  const span = ticks.at(-1) - ticks[0];
  const offset = Math.abs(ticks[0]) > 10 * span ? ticks[0] : 0;
  const formatShifted = (unit) =>
    ticks.map((tick) => format(Number(((tick - offset) / unit).toPrecision(4))));
  const term = `${offset < 0 ? "+" : "−"} ${format(Math.abs(offset))}`;
  const title = offset ? `${name} ${term}` : name;
  if (areShort(formatShifted(1))) return { labels: formatShifted(1), title };
  const unit = Number(`1e${Math.floor(Math.log10(span))}`);
  return {
    labels: formatShifted(unit),
    title: `${offset ? `(${title})` : title} / ${format(unit)}`,
  };
}

function formatFeatureName(name) {
  return name
    .replaceAll("^2", "²")
    .replace(/(?<=\b\d+)\*(?=x)/g, "")
    .replaceAll("*", "·")
    .replace(/x1\b/g, "x₁")
    .replace(/x2\b/g, "x₂");
}
