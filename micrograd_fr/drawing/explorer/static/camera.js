// Panning and zooming, by mouse, touch or keyboard.

const MIN_SCALE = 0.02;
const MAX_SCALE = 8;
const DRAG_THRESHOLD = 5; // pixels; a shorter movement is part of a click

const measureDistance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

// Returns the smallest shift that brings an interval inside a viewport, along one axis.
function computeRevealShift(start, size, viewportSize) {
  const margin = Math.max(0, Math.min(24, (viewportSize - size) / 2));
  return Math.max(margin - start, Math.min(0, viewportSize - margin - start - size));
}

// The transform of `canvas`, a group inside the element `svg`.
class Camera {
  x = 0;
  y = 0;
  scale = 1;
  wasDragged = false; // if true, the click that ends the gesture must be ignored
  #svg;
  #canvas;
  #pointerPositions = new Map();

  constructor(svg, canvas) {
    this.#svg = svg;
    this.#canvas = canvas;
    svg.onpointerdown = (event) => this.#handlePointerDown(event);
    svg.onwheel = (event) => this.#handleWheel(event);
    addEventListener("pointermove", (event) => this.#handlePointerMove(event));
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, (event) => this.#pointerPositions.delete(event.pointerId));
    }
    // Otherwise Chrome treats a quick drag as a fling, and the next tap only stops the fling.
    svg.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
  }

  get #viewport() {
    return this.#svg.getBoundingClientRect();
  }

  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.#applyTransform();
  }

  zoom(factor, center = { x: this.#viewport.width / 2, y: this.#viewport.height / 2 }) {
    const ratio = Math.max(MIN_SCALE, Math.min(MAX_SCALE, this.scale * factor)) / this.scale;
    this.scale *= ratio;
    this.pan((center.x - this.x) * (1 - ratio), (center.y - this.y) * (1 - ratio));
  }

  // Centers `content`, or shows its left side if it does not fit at `minScale`.
  fit(content, minScale, maxScale) {
    const { width, height } = this.#viewport;
    const scale = Math.min(maxScale, (width - 16) / content.width, (height - 16) / content.height);
    this.scale = Math.max(scale, minScale, MIN_SCALE);
    this.x = Math.max(8, (width - this.scale * content.width) / 2);
    this.y = (height - this.scale * content.height) / 2;
    this.#applyTransform();
  }

  reveal({ x, y, width, height }) {
    const { scale } = this;
    this.pan(
      computeRevealShift(this.x + x * scale, width * scale, this.#viewport.width),
      computeRevealShift(this.y + y * scale, height * scale, this.#viewport.height),
    );
  }

  #applyTransform() {
    this.#canvas.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  #getPosition(event) {
    const { left, top } = this.#viewport;
    return { x: event.clientX - left, y: event.clientY - top };
  }

  #handlePointerDown(event) {
    this.#pointerPositions.set(event.pointerId, this.#getPosition(event));
    this.wasDragged = this.#pointerPositions.size > 1;
  }

  #handlePointerMove(event) {
    const previous = this.#pointerPositions.get(event.pointerId);
    if (!previous) return;
    const current = this.#getPosition(event);
    if (!this.wasDragged && measureDistance(previous, current) < DRAG_THRESHOLD) return;
    this.wasDragged = true;
    const other = [...this.#pointerPositions.values()].find((position) => position !== previous);
    if (other) {
      this.zoom(measureDistance(current, other) / (measureDistance(previous, other) || 1), other);
    } else {
      this.pan(current.x - previous.x, current.y - previous.y);
    }
    this.#pointerPositions.set(event.pointerId, current);
  }

  #handleWheel(event) {
    const isEmbedded = window !== window.top;
    if (isEmbedded && !event.ctrlKey && !event.metaKey) return; // the notebook scrolls instead
    event.preventDefault();
    this.zoom(Math.exp(-Math.sign(event.deltaY) * 0.15), this.#getPosition(event));
  }
}
