// The training and test loss curves, on a logarithmic scale.

const CHART_HEIGHT = 62;
const LOSS_SERIES = [
  { className: "mg-training-loss", symbol: "—", label: "training loss" },
  { className: "mg-test-loss", symbol: "┄", label: "test loss" },
];

const computeLogLoss = (loss) => Math.log10(clamp(loss, 1e-12, 1e99));

function createChartScale(lossCurves) {
  const logLosses = lossCurves.flatMap(([, ...losses]) => losses.map(computeLogLoss));
  const minExponent = Math.floor(Math.min(...logLosses));
  const maxExponent = Math.max(minExponent + 1, Math.ceil(Math.max(...logLosses)));
  const [lastEpoch] = lossCurves.at(-1);
  // Rounding up to a tick keeps the axis from changing on every frame.
  const maxEpoch = Math.max(10, computeTicks(lastEpoch, 2 * lastEpoch + 1, 4)[0]);
  return {
    minExponent,
    maxExponent,
    maxEpoch,
    toPixelX: (epoch) => (PLOT_MARGIN + (PLOT_SIZE * epoch) / maxEpoch).toFixed(1),
    toPixelY(loss) {
      const fraction = (computeLogLoss(loss) - minExponent) / (maxExponent - minExponent);
      return (CHART_HEIGHT - (CHART_HEIGHT - 5) * fraction).toFixed(1);
    },
  };
}

function drawChartAxes(group, { minExponent, maxExponent, maxEpoch, toPixelX, toPixelY }) {
  group.replaceChildren();
  for (const exponent of computeTicks(minExponent, maxExponent, 3).filter(Number.isInteger)) {
    const y = toPixelY(10 ** exponent);
    const endpoints = { x1: PLOT_MARGIN, x2: PLOT_MARGIN + PLOT_SIZE, y1: y, y2: y };
    appendSvgElement("line", group, { ...endpoints, class: "mg-grid" });
    const label = formatNumber(10 ** exponent, 1);
    appendSvgText(group, label, "end", { x: PLOT_MARGIN - 3, y: Number(y) + 4 });
  }
  for (const epoch of computeTicks(0, maxEpoch, 4)) {
    const anchor = epoch < maxEpoch ? "middle" : "end";
    appendSvgText(group, String(epoch), anchor, { x: toPixelX(epoch), y: CHART_HEIGHT + 14 });
  }
}

function createLossChartView(host, page) {
  const svg = appendSvgElement("svg", host, { width: PLOT_SVG_WIDTH, height: CHART_HEIGHT + 16 });
  const axes = appendSvgElement("g", svg);
  const curves = LOSS_SERIES.map(({ className }) =>
    appendSvgElement("polyline", svg, { class: className }),
  );
  const epochCursor = appendSvgElement("line", svg, {
    y1: 0,
    y2: CHART_HEIGHT,
    class: "mg-border",
  });
  const legend = appendElement("div", host, { className: "mg-legend" });
  const legendEntries = LOSS_SERIES.map(({ className }) =>
    appendElement("b", legend, { className }),
  );
  let drawnAxesKey = "";

  return (frame) => {
    const scale = createChartScale(frame.loss_curves);
    const axesKey = String([scale.minExponent, scale.maxExponent, scale.maxEpoch]);
    if (axesKey !== drawnAxesKey) {
      drawnAxesKey = axesKey;
      drawChartAxes(axes, scale);
    }
    LOSS_SERIES.forEach(({ symbol, label }, index) => {
      const hasSeries = index < frame.losses.length; // There may be no test set.
      legendEntries[index].hidden = !hasSeries;
      curves[index].setAttribute("visibility", hasSeries ? "visible" : "hidden");
      if (!hasSeries) return;
      const points = frame.loss_curves
        .filter((row) => 1 + index < row.length)
        .map(([epoch, ...losses]) => `${scale.toPixelX(epoch)},${scale.toPixelY(losses[index])}`);
      curves[index].setAttribute("points", points.join(" "));
      legendEntries[index].textContent =
        `${symbol} ${page.translate(label)} ${frame.losses[index]}`;
    });
    const cursorX = scale.toPixelX(frame.epoch);
    updateAttributes(epochCursor, { x1: cursorX, x2: cursorX });
  };
}
