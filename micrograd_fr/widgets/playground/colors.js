// The Playground's palette. A color is an [r, g, b] array.

const POSITIVE_COLOR = [242, 165, 49];
const NEGATIVE_COLOR = [74, 159, 220];
const ZERO_GRAY_LEVEL = 235;
const CLASS_COLORS = [
  NEGATIVE_COLOR,
  POSITIVE_COLOR,
  [0, 158, 115],
  [204, 121, 167],
  [140, 140, 140],
  [213, 94, 0],
  [150, 90, 200],
  [181, 168, 0],
];

const scaleColor = (color, factor) => color.map((channel) => factor * channel);
const getSignColor = (value) => (value > 0 ? POSITIVE_COLOR : NEGATIVE_COLOR);
const formatColor = (color) => `rgb(${color.map(Math.round)})`;

// Past the end of the palette, the colors repeat in a darker shade.
function getClassColor(paletteIndex) {
  const color = CLASS_COLORS[paletteIndex % CLASS_COLORS.length];
  return paletteIndex < CLASS_COLORS.length ? color : scaleColor(color, 0.6);
}

// Maps a value in [−1, 1] to a diverging color scale.
function getDivergingColor(value) {
  return getSignColor(value).map(
    (channel) => ZERO_GRAY_LEVEL + (channel - ZERO_GRAY_LEVEL) * Math.abs(value),
  );
}
