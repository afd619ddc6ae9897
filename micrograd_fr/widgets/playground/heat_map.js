// Decoding and painting of heat maps. protocol.py describes their encoding.

function decodeMaps(dataView, resolution) {
  const mapLength = resolution ** 2;
  return Array.from(
    { length: dataView.byteLength / mapLength },
    (_, index) =>
      new Int8Array(dataView.buffer, dataView.byteOffset + index * mapLength, mapLength),
  );
}

const decodeDecisionMaps = (frame, scene) => decodeMaps(frame.decision_maps, scene.resolution);
const decodeBoxMaps = (frame, scene) => decodeMaps(frame.box_maps, (scene.resolution + 1) / 2);

// Paints `maps` with bilinear interpolation. A single map is colored by its sign, and several by
// their argmax. Magnitude is shown as opacity, which works on both light and dark themes.
function paintHeatMap(canvas, maps, isOpaque = false) {
  const side = canvas.width;
  const resolution = Math.sqrt(maps[0].length);
  canvas.imageBuffer ??= new ImageData(side, side);
  const pixels = canvas.imageBuffer.data;
  const palette = maps.map((_, index) => getClassColor(index));
  const toGridCoordinate = (pixel) => ((pixel + 0.5) * (resolution - 1)) / side;

  for (let row = 0; row < side; row++) {
    const y = toGridCoordinate(side - 1 - row);
    const gridRow = Math.floor(y);
    const yFraction = y - gridRow;
    for (let column = 0; column < side; column++) {
      const x = toGridCoordinate(column);
      const gridColumn = Math.floor(x);
      const xFraction = x - gridColumn;
      const lowerLeft = gridRow * resolution + gridColumn;
      const upperLeft = lowerLeft + resolution;
      let maxValue = -Infinity;
      let argmax = 0;
      for (let index = 0; index < maps.length; index++) {
        const map = maps[index];
        const lower = (1 - xFraction) * map[lowerLeft] + xFraction * map[lowerLeft + 1];
        const upper = (1 - xFraction) * map[upperLeft] + xFraction * map[upperLeft + 1];
        const value = (1 - yFraction) * lower + yFraction * upper;
        if (value > maxValue) {
          maxValue = value;
          argmax = index;
        }
      }
      const color = maps.length > 1 ? palette[argmax] : getSignColor(maxValue);
      const offset = 4 * (row * side + column);
      pixels[offset] = color[0];
      pixels[offset + 1] = color[1];
      pixels[offset + 2] = color[2];
      pixels[offset + 3] = isOpaque ? 255 : 2 * Math.abs(maxValue);
    }
  }
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(canvas.imageBuffer, 0, 0);
}
