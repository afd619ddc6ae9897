// The steps of the forward and backward passes for a view.
//
// A step lists the `boxes` that it updates and the `arrows` that it highlights. Its `time` is
// comparable across views, so the page keeps its position when a group is toggled. A step with an
// `answer` is a quiz question, identified by `key`.

const MAX_LISTED_CONTRIBUTIONS = 200;
const MAX_SUMMED_CONTRIBUTIONS = 30;

const getBoxName = (box) => (box.group ? box.group.title : box.node.name);
const formatEquation = (...sides) => sides.filter(Boolean).join(" = ");

function formatChainRuleProduct({ child, localGrad, contribution }) {
  const digits = countRequiredDigits((a, b) => a * b, [child.grad, localGrad], contribution);
  return `${formatNumber(child.grad, digits)} × ${formatNumber(localGrad, digits)}`;
}

function buildForwardSteps(view) {
  const phase = "forward";
  const steps = [
    { phase, key: "start", time: -1, text: messages.initialStep, boxes: [], arrows: [] },
  ];
  for (const box of view.topologicalOrder) {
    const isComputed = box.nodes.some((node) => node.operation || node.parentEdges.length);
    if (!isComputed) continue;
    const { node, group } = box;
    const arrows = [...new Set(box.inputs.flatMap((input) => input.arrows))];
    const step = { phase, key: box.key, time: box.orderIndex, boxes: [box], arrows };
    if (!node) {
      step.text = getBoxName(box);
    } else if (group) {
      // A collapsed group hides its operands, so its step is not a question.
      step.text = formatEquation(`${group.title}: ${node.name}`, formatNumber(node.value));
    } else {
      step.text = formatEquation(node.name, node.formula, formatNumber(node.value));
      step.question = `${node.name} =`;
      step.answer = node.value;
    }
    steps.push(step);
  }
  return steps;
}

// Partitions the edges into `box` by backward step: one step per edge for a node, and one per
// parent for a collapsed group. Parents without a box of their own share a step, with `node` null.
function partitionInputs(box, view) {
  const partitions = new Map();
  for (const { edge, source, arrows } of box.inputs) {
    const node = view.boxesByNode.has(edge.parent) ? edge.parent : null;
    if (!node && !arrows.length) continue;
    let key = source;
    if (node) key = box.group ? node : edge;
    if (!partitions.has(key)) partitions.set(key, { node, source, arrows, edges: [] });
    partitions.get(key).edges.push(edge);
  }
  return [...partitions.values()];
}

function formatAccumulation(previousGrad, contribution, grad) {
  if (previousGrad === undefined) return formatNumber(grad);
  const digits = countRequiredDigits((a, b) => a + b, [previousGrad, contribution], grad);
  const addition = `${formatNumber(previousGrad, digits)} + ${formatOperand(contribution, digits)}`;
  return `${addition} = ${formatNumber(grad)}`;
}

function buildBackwardSteps(view) {
  const phase = "backward";
  const steps = [];
  const output = nodes[data.outputIndex];
  if (view.boxesByNode.has(output)) {
    const question = `${output.name}.grad =`;
    steps.push({
      phase,
      key: "seed",
      time: nodes.length,
      boxes: view.boxesByNode.get(output),
      arrows: [],
      grad: 1,
      text: `${question} 1`,
      question,
      answer: 1,
    });
  }
  const partialGrads = new Map();
  for (const box of view.topologicalOrder.toReversed()) {
    const time = 2 * nodes.length - box.orderIndex;
    const boxName = getBoxName(box);
    for (const { node, source, arrows, edges } of partitionInputs(box, view)) {
      if (!node) {
        const text = `${getBoxName(source)} ← ${boxName}`;
        steps.push({ phase, time, boxes: [source], arrows, text });
        continue;
      }
      const contribution = sum(edges.map((edge) => edge.contribution));
      const previousGrad = partialGrads.get(node);
      const changesNothing = !contribution && !arrows.length && previousGrad !== undefined;
      if (changesNothing) continue;
      const grad = (previousGrad ?? 0) + contribution;
      partialGrads.set(node, grad);

      const [edge] = edges;
      const isSingleProduct = edges.length === 1 && edge.child.name; // a proxy node has no name
      const increment = isSingleProduct
        ? formatChainRuleProduct(edge)
        : formatNumber(contribution) + messages.totalSuffix;
      const prefix = box.group ? `${boxName}: ` : "";
      const result = formatAccumulation(previousGrad, contribution, grad);
      steps.push({
        phase,
        key: `${edge.child.index}-${edge.parentPosition}`,
        time,
        boxes: view.boxesByNode.get(node),
        arrows,
        grad,
        text: `${prefix}${node.name}.grad += ${increment}  →  ${result}`,
        question: `${boxName}: ${node.name}.grad +=`,
        answer: box.group ? null : contribution,
      });
    }
  }
  return steps;
}

function formatContribution(edge, digits) {
  const { child, contribution } = edge;
  if (!child.name) return formatNumber(contribution, digits) + messages.totalSuffix;
  let name = child.name;
  if (child.exampleIndex !== undefined) name += `, ${messages.example} ${child.exampleIndex}`;
  return `${name}:  ${formatChainRuleProduct(edge)} = ${formatNumber(contribution)}`;
}

// Returns lines that show the gradient of `node` as the sum of its children's contributions.
function describeGradient(node) {
  const definition = formatEquation(node.name, node.formula, formatNumber(node.value));
  if (node.index === data.outputIndex) return [definition, messages.isOutput];
  const edges = node.childEdges;
  const contributions = edges.map((edge) => edge.contribution);
  const digits = countRequiredDigits((...terms) => sum(terms), contributions, node.grad);
  let addition = "";
  if (edges.length > 1 && edges.length <= MAX_SUMMED_CONTRIBUTIONS) {
    addition = contributions.map((x) => formatOperand(x, digits)).join(" + ");
  }
  const lines = [
    definition,
    formatEquation(`${node.name}.grad`, addition, formatNumber(node.grad)),
    messages.contributions,
    ...edges.slice(0, MAX_LISTED_CONTRIBUTIONS).map((edge) => formatContribution(edge, digits)),
  ];
  if (edges.length > MAX_LISTED_CONTRIBUTIONS) lines.push("…");
  return lines;
}
