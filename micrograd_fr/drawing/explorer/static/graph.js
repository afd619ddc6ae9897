// Decodes the graph that page_data.py serializes. An item is a node or a group.

const data = JSON.parse(document.getElementById("data").textContent);
const { messages, theme } = data;

function decodeNode(record, index) {
  const [
    name,
    operation,
    valueText,
    value,
    gradientSymbol,
    grad,
    parentIndices,
    localGrads,
    formula,
    hasPairedParents,
  ] = record;
  return {
    index,
    name,
    operation,
    valueText,
    value: Number(value),
    gradientSymbol,
    grad: Number(grad),
    parentIndices,
    localGrads: localGrads.map(Number),
    formula,
    hasPairedParents,
    childEdges: [],
  };
}

// An inactive branch contributes 0 even if the other factor is infinite.
function computeContribution(grad, localGrad) {
  if (!grad) return grad;
  if (!localGrad) return localGrad;
  return grad * localGrad;
}

const nodes = data.nodes.map(decodeNode);
for (const child of nodes) {
  child.parents = child.parentIndices.map((index) => nodes[index]);
  child.parentEdges = child.parents.map((parent, parentPosition) => {
    const localGrad = child.localGrads[parentPosition];
    const contribution = computeContribution(child.grad, localGrad);
    const edge = { child, parent, parentPosition, localGrad, contribution };
    parent.childEdges.push(edge);
    return edge;
  });
}

const resolveItem = (reference) => (reference < 0 ? data.groups[-1 - reference] : nodes[reference]);
const isGroup = (item) => "kind" in item;

function flattenItems(references) {
  return references.map(resolveItem).flatMap((item) => (isGroup(item) ? getNodes(item) : item));
}

// Returns every node in a group or an example.
function getNodes(container) {
  container.nodes ??= flattenItems(container.members);
  return container.nodes;
}

if (data.otherExamplesTitle) {
  data.examples.forEach((example, exampleIndex) => {
    for (const node of getNodes(example)) node.exampleIndex ??= exampleIndex;
  });
}

const REMAINING_KEY_PREFIX = "remaining-";

// Pairs each item with the id of its element. A group's key is its path in the model, such as
// "layer1-neuron3-", so the group stays expanded when another example is selected.
function assignKeys(references, keyPrefix) {
  const countByKind = {};
  return references.map(resolveItem).map((item) => {
    if (!isGroup(item)) return { item, key: `n${item.index}` };
    countByKind[item.kind] = (countByKind[item.kind] ?? 0) + 1;
    return { item, key: `${keyPrefix}${item.kind}${countByKind[item.kind]}-` };
  });
}

// Returns the example of the first item that satisfies `predicate`, and the path to that item
// through its enclosing groups, or null. The current example is searched first.
// `predicate` receives an item, and the layer that contains it or null.
function findItemPath(predicate, currentExampleIndex) {
  function searchItems(references, keyPrefix, layer = null) {
    for (const entry of assignKeys(references, keyPrefix)) {
      const { item, key } = entry;
      if (predicate(item, layer)) return [entry];
      const innerLayer = item.kind === "layer" ? item : layer;
      const path = isGroup(item) ? searchItems(item.members, key, innerLayer) : null;
      if (path) return [entry, ...path];
    }
    return null;
  }
  for (const exampleIndex of [currentExampleIndex, ...data.examples.keys()]) {
    let path = searchItems(data.examples[exampleIndex].members, "");
    if (exampleIndex === currentExampleIndex) {
      path ??= searchItems(data.remainingItems, REMAINING_KEY_PREFIX);
    }
    if (path) return { exampleIndex, path };
  }
  return null;
}
