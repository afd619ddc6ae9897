// Creates SVG elements and measures their text.

const measuringContext = document.createElement("canvas").getContext("2d");

function measureText(text, bold = false) {
  measuringContext.font = bold ? `bold ${theme.font}` : theme.font;
  return measuringContext.measureText(text).width;
}

function createSvgElement(tag, parent, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  parent?.append(element);
  return element;
}
