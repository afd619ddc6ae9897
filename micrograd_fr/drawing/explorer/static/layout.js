// A layered graph layout: places the children of each frame in ranks, innermost frames first, and
// routes the arrows. It replaces Graphviz because the layout changes after each click.

const PADDING = 8;
const HEADER_HEIGHT = 40;
const MAX_LABELED_ARROWS = 8; // into one rank

const sum = (numbers) => numbers.reduce((total, x) => total + x, 0);
const formatFrameTitle = (frame) => `⊟ ${frame.group.title}`;
const isNeuronFrame = (frame) => frame.group?.kind === "neuron";

// Returns property names for the main axis, along which arrows run, and for the cross axis.
function getAxes(frame) {
  return frame.horizontal
    ? { main: "x", cross: "y", mainSize: "width", crossSize: "height" }
    : { main: "y", cross: "x", mainSize: "height", crossSize: "width" };
}

const getPathFromRoot = (child) => (child ? [...getPathFromRoot(child.parent), child] : []);

function computeLayout(view) {
  // An arrow is routed in the innermost frame that contains both of its ends. `tail` and `head`
  // are the children of that frame that contain its source and its target.
  for (const arrow of view.arrows) {
    const sourcePath = getPathFromRoot(arrow.source);
    const targetPath = getPathFromRoot(arrow.target);
    const depth = sourcePath.findIndex((ancestor, i) => ancestor !== targetPath[i]);
    arrow.frame = sourcePath[depth - 1];
    arrow.tail = sourcePath[depth];
    arrow.head = targetPath[depth];
    arrow.waypoints = [];
    arrow.frame.arrows.push(arrow);
  }
  arrangeFrame(view.root);
  moveFrame(view.root, 0, 0);
}

function assignRanks(frame) {
  for (const child of frame.children) {
    Object.assign(child, { rank: 0, predecessors: [], successors: [] });
  }
  for (const { tail, head } of frame.arrows) head.rank = Math.max(head.rank, tail.rank + 1);
  if (isNeuronFrame(frame)) return;
  // A child without incoming arrows moves to the rank just before its first consumer.
  const heads = new Set(frame.arrows.map((arrow) => arrow.head));
  for (const [tail, arrows] of Map.groupBy(frame.arrows, (arrow) => arrow.tail)) {
    if (!heads.has(tail)) tail.rank = Math.min(...arrows.map((arrow) => arrow.head.rank)) - 1;
  }
}

// Returns the members of each rank: the children of `frame`, and a waypoint wherever a long arrow
// crosses the rank. Arrows from the same tail share their waypoints.
function buildRanks(frame) {
  assignRanks(frame);
  const rankCount = 1 + Math.max(...frame.children.map((child) => child.rank));
  const ranks = Array.from({ length: rankCount }, () => []);
  for (const child of frame.children) ranks[child.rank].push(child);
  for (const arrow of frame.arrows) {
    let previous = arrow.tail;
    for (let rank = arrow.tail.rank + 1; rank <= arrow.head.rank; rank++) {
      let next = arrow.head;
      if (rank < arrow.head.rank) {
        if (!previous.nextWaypoint) {
          previous.nextWaypoint = { width: 6, height: 6, predecessors: [], successors: [] };
          ranks[rank].push(previous.nextWaypoint);
        }
        next = previous.nextWaypoint;
        arrow.waypoints.push(next);
      }
      next.predecessors.push(previous);
      previous.successors.push(next);
      previous = next;
    }
  }
  return ranks;
}

// Moves each member of `rank` toward the barycenter of its neighbors, without overlaps.
// `neighborKey` is "predecessors" or "successors".
function alignRank(frame, rank, neighborKey) {
  const { cross, crossSize } = getAxes(frame);
  const getCenter = (member) => member[cross] + member[crossSize] / 2;
  const targets = new Map();
  for (const member of rank) {
    const centers = member[neighborKey].map(getCenter);
    const target = centers.length ? Math.round(sum(centers) / centers.length) : getCenter(member);
    targets.set(member, target);
  }
  // The sort is stable, so the neurons of a layer, which have equal targets, stay in order.
  if (!isNeuronFrame(frame)) rank.sort((a, b) => targets.get(a) - targets.get(b));
  let minPosition = -Infinity;
  for (const member of rank) {
    member[cross] = Math.max(minPosition, targets.get(member) - member[crossSize] / 2);
    minPosition = member[cross] + member[crossSize] + PADDING;
  }
  const meanOffset = sum(rank.map((x) => getCenter(x) - targets.get(x))) / rank.length;
  for (const member of rank) member[cross] -= meanOffset;
}

function getRankGap(frame, incomingArrows) {
  if (frame.isStack) return 26;
  if (incomingArrows.some((arrow) => arrow.labeled)) return 64;
  return incomingArrows.length > 6 && !isNeuronFrame(frame) ? 100 : 26;
}

function spaceRanks(frame, ranks) {
  const { main, mainSize } = getAxes(frame);
  let position = 0;
  ranks.forEach((rank, rankIndex) => {
    const incomingArrows = frame.arrows.filter((arrow) => arrow.head.rank === rankIndex);
    if (incomingArrows.length > MAX_LABELED_ARROWS) {
      for (const arrow of incomingArrows) arrow.labeled = false;
    }
    if (rankIndex > 0) position += getRankGap(frame, incomingArrows);
    const rankSize = Math.max(0, ...rank.map((member) => member[mainSize]));
    for (const member of rank) Object.assign(member, { [main]: position, rankSize });
    position += rankSize;
  });
}

// Sets the size of `frame`, and the positions of its members relative to it.
function arrangeFrame(frame) {
  for (const child of frame.children) if (child.children) arrangeFrame(child);
  const { cross, crossSize } = getAxes(frame);
  const ranks = buildRanks(frame);
  for (const member of ranks.flat()) member[cross] = -member[crossSize] / 2;
  for (const rank of ranks) alignRank(frame, rank, "predecessors");
  for (const rank of ranks.toReversed()) alignRank(frame, rank, "successors");
  for (const rank of ranks) alignRank(frame, rank, "predecessors");
  spaceRanks(frame, ranks);

  const members = ranks.flat();
  const minPosition = Math.min(...members.map((member) => member[cross]));
  const padding = frame.group ? PADDING : 0;
  for (const member of members) {
    member[cross] -= minPosition;
    member.x += padding;
    member.y += frame.group ? HEADER_HEIGHT : 0;
  }
  const titleWidth = frame.group ? measureText(formatFrameTitle(frame), true) + PADDING : 0;
  frame.members = members;
  frame.width = Math.max(titleWidth, ...members.map(({ x, width }) => x + width)) + padding;
  frame.height = Math.max(...members.map(({ y, height }) => y + height)) + padding;
}

// Converts the positions inside `frame` from relative to absolute.
function moveFrame(frame, x, y) {
  Object.assign(frame, { x, y });
  for (const member of frame.members) {
    if (member.children) moveFrame(member, member.x + x, member.y + y);
    else Object.assign(member, { x: member.x + x, y: member.y + y });
  }
}

// Returns the vertices of `arrow`: out of its source's frames, through its waypoints, and into
// its target's frames. `siblings` are all the arrows into the same target, in cross-axis order.
function routeArrow(arrow, siblings) {
  const { frame, source, target, tail, head } = arrow;
  const { main, cross, mainSize, crossSize } = getAxes(frame);
  const makePoint = (position, member, fraction = 0.5) => ({
    [main]: position,
    [cross]: member[cross] + fraction * member[crossSize],
  });
  const sourceEnd = source[main] + source[mainSize];
  let entryFraction = 0.15 + (0.7 * (siblings.indexOf(arrow) + 0.5)) / siblings.length;
  let start = makePoint(sourceEnd, source);
  if (frame.isStack) {
    entryFraction = 0.2; // leaves space for the label beside the arrow
    start = makePoint(sourceEnd, target, entryFraction);
  }
  const arrowheadGap = head === target && !arrow.entersWeight ? 7 : 0;
  return [
    start,
    { ...start, [main]: tail[main] + tail.rankSize },
    ...arrow.waypoints.flatMap((waypoint) => [
      makePoint(waypoint[main], waypoint),
      makePoint(waypoint[main] + waypoint.rankSize, waypoint),
    ]),
    makePoint(head[main] - arrowheadGap, target, entryFraction),
    makePoint(target[main], target, entryFraction),
  ];
}
