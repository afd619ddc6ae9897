// Builds the view: what is visible, given the selected example and the toggled groups.
//
// A box shows a node or a collapsed group. A frame shows an expanded group, and has `children`,
// which are boxes and frames. An arrow joins two boxes, and shows one or more edges of the graph.

const OTHER_EXAMPLES_KEY = "other-examples";

function buildView(exampleIndex, toggledKeys) {
  const example = data.examples[exampleIndex];
  const weights = new Set(example.weights.map(resolveItem));
  const view = {
    root: { children: [], arrows: [], horizontal: data.horizontal },
    boxes: [],
    frames: [],
    arrows: [],
    containingBoxByNode: new Map(),
  };

  function addBox(box, parent) {
    Object.assign(box, { parent, orderIndex: view.containingBoxByNode.size, inputs: [] });
    parent.children.push(box);
    view.boxes.push(box);
    for (const node of box.nodes) view.containingBoxByNode.set(node, box);
  }

  function addFrame(group, key, parent) {
    const frame = { key, group, parent, children: [], arrows: [], horizontal: parent.horizontal };
    parent.children.push(frame);
    view.frames.push(frame);
    let container = frame;
    if (group.kind === "neuron" && group.members.length === 2 && data.horizontal) {
      // The activation goes below the sum, to keep the drawing narrow.
      container = { parent: frame, children: [], arrows: [], horizontal: false, isStack: true };
      frame.children.push(container);
    }
    addItems(group.members, container, key);
  }

  function addItems(references, parent, keyPrefix) {
    for (const { item, key } of assignKeys(references, keyPrefix)) {
      if (!isGroup(item)) {
        if (!view.containingBoxByNode.has(item)) addBox({ key, node: item, nodes: [item] }, parent);
      } else if (item.expanded !== toggledKeys.has(key)) {
        addFrame(item, key, parent);
      } else {
        addBox({ key, group: item, node: nodes[item.nodeIndex], nodes: getNodes(item) }, parent);
      }
    }
  }

  addItems(example.members, view.root, "");
  if (data.otherExamplesTitle) {
    const remainingNodes = new Set(flattenItems(data.remainingItems));
    const otherNodes = nodes.filter(
      (node) =>
        !view.containingBoxByNode.has(node) && !remainingNodes.has(node) && !weights.has(node),
    );
    const group = { kind: "examples", title: data.otherExamplesTitle };
    addBox({ key: OTHER_EXAMPLES_KEY, group, nodes: otherNodes }, view.root);
  }
  addItems(data.remainingItems, view.root, REMAINING_KEY_PREFIX);

  view.topologicalOrder = [...view.boxes]; // excludes the weight boxes, which are added next
  for (const box of view.topologicalOrder) connectBox(view, box, weights);
  view.boxesByNode = Map.groupBy(
    view.boxes.filter((box) => box.node),
    (box) => box.node,
  );
  return view;
}

function addArrow(view, source, target, properties = {}) {
  const arrow = { source, target, ...properties };
  view.arrows.push(arrow);
  return arrow;
}

// A weight has a box beside each node that uses it, so that a shared weight does not connect its
// uses. Returns the arrows from these boxes to `target`, by the position of the weight.
function addWeightBoxes(view, target, weightEdges) {
  const parent = target.parent.isStack ? target.parent.parent : target.parent;
  const arrows = new Map();
  for (const edge of weightEdges) {
    const key = `n${edge.parent.index}-${target.key}-${edge.parentPosition}`;
    const box = { key, node: edge.parent, nodes: [], parent };
    parent.children.push(box);
    view.boxes.push(box);
    const labeled = !edge.child.hasPairedParents;
    arrows.set(edge.parentPosition, addArrow(view, box, target, { edge, labeled }));
  }
  return arrows;
}

// For an edge into a dot, returns the position of the parent that it is multiplied by, or null.
function getPairedPosition({ child, parentPosition }) {
  const pairCount = Math.floor(child.parents.length / 2);
  if (!child.hasPairedParents || parentPosition >= 2 * pairCount) return null;
  return (parentPosition + pairCount) % (2 * pairCount);
}

// Adds the arrows into `target`, and lists each incoming edge with its arrows in `target.inputs`.
function connectBox(view, target, weights) {
  const edges = target.nodes
    .flatMap((node) => node.parentEdges)
    .filter((edge) => view.containingBoxByNode.get(edge.parent) !== target);
  const weightEdges = target.group ? [] : edges.filter((edge) => weights.has(edge.parent));
  const weightArrows = addWeightBoxes(view, target, weightEdges);
  const showsArrows = !["examples", "upstream"].includes(target.group?.kind);
  const sharedArrowBySource = new Map();

  for (const edge of edges) {
    const source = view.containingBoxByNode.get(edge.parent);
    const sourceShowsParent = source?.node === edge.parent;
    const pairedArrow = weightArrows.get(getPairedPosition(edge));
    if (pairedArrow && !data.quiz && !sourceShowsParent) {
      pairedArrow.source.inputNode = edge.parent; // the weight box shows the input's value
    }
    let arrows;
    if (!source || !showsArrows) {
      const weightArrow = weightArrows.get(edge.parentPosition);
      arrows = weightArrow ? [weightArrow] : [];
    } else if (pairedArrow) {
      pairedArrow.edge = edge; // the two arrows form one line from the input to the sum
      const inputArrow = addArrow(view, source, pairedArrow.source, { edge, entersWeight: true });
      arrows = [inputArrow, pairedArrow];
    } else if (!target.group && sourceShowsParent) {
      arrows = [addArrow(view, source, target, { edge, labeled: true })];
    } else {
      if (!sharedArrowBySource.has(source)) {
        sharedArrowBySource.set(source, addArrow(view, source, target));
      }
      arrows = [sharedArrowBySource.get(source)];
    }
    target.inputs.push({ edge, source, arrows });
  }
}
