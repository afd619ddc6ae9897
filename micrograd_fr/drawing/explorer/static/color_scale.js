// GradientScale from render/colors.py, whose colors and constants arrive in `theme`. The page
// applies it, because the largest gradient depends on which groups are expanded.

const { colors, gradientScale } = theme;

class GradientScale {
  constructor(grads) {
    this.maxMagnitude = Math.max(0, ...grads.map(Math.abs).filter(Number.isFinite)) || 1;
  }

  getFill(x) {
    return x ? this.#getRamp(x)[this.#computeIntensity(x)] : colors.zeroFill;
  }

  getStroke(x) {
    return x ? this.#getRamp(x).at(-1) : colors.border;
  }

  getStrokeWidth(x) {
    return gradientScale.strokeWidths[x ? this.#computeIntensity(x) : 0];
  }

  #getRamp(x) {
    return x > 0 ? gradientScale.positiveRamp : gradientScale.negativeRamp;
  }

  #computeIntensity(x) {
    const { maxIntensity, intensityPerDecade } = gradientScale;
    const fraction = Math.min(1, Math.abs(x) / this.maxMagnitude);
    return Math.max(0, maxIntensity + Math.ceil(intensityPerDecade * Math.log10(fraction)));
  }
}
