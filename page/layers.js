// Groups the children of a scope that has too many: by the starts of their names, or else where the graph is narrowest.
const MOST_IN_A_SCOPE = 60; // past this a layout is slow, and hard to read
const FEWEST_IN_A_PART = 6;

const wordsOf = (box) => box.label.split(/(?<=[^_.][_.]+)(?=[^_.])/);
const nodesIn = (box) => (box.children ? box.children.flatMap(nodesIn) : [box]);

function group(label, children) {
  return children.length === 1 ? children[0] : Object.assign(newScope(label, null), { children });
}

// "conv2_block1_bn" goes with "conv2_block1_relu". Names such as "dense_7", whose namesakes are spread out, say nothing.
function byNames(children) {
  const words = children.map(wordsOf);
  let shared = 0;
  while (words.every((own) => own.length > shared + 1 && own[shared] === words[0][shared])) shared++;
  const groups = new Map();
  words.forEach((own, place) => {
    const isKind = own.length === shared + 2 && /^\d+$/.test(own.at(-1));
    const key = own.length > shared + 1 && !isKind ? own.slice(0, shared + 1).join("") : place;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(place);
  });
  const areTogether = [...groups.values()].every((places) => places.at(-1) - places[0] < 1.5 * places.length + 2);
  if (!areTogether || groups.size < 2 || groups.size > children.length / 2) return null;
  return [...groups].map(([key, places]) => group(`${key}`.replace(/[_.]+$/, ""), places.map((place) => children[place])));
}

// What it costs to cut before each child: the tensors that cross, and a little more unless a layer's weights begin there.
function costsOfCuts(children) {
  const places = new Map(children.flatMap((child, place) => nodesIn(child).map((node) => [node, place])));
  const lastUse = new Map();
  const hasWeights = children.map(() => false);
  for (const [node, place] of places) {
    for (const operand of node.outputs[0].operands.map((index) => tensors[index])) {
      hasWeights[place] ||= operand.hidden && operand.sizes?.length > 1;
      if (places.get(operand.node) < place) lastUse.set(operand, Math.max(place, lastUse.get(operand) ?? 0));
    }
  }
  const changes = new Array(children.length + 1).fill(0);
  for (const [tensor, last] of lastUse) {
    changes[places.get(tensor.node) + 1]++;
    changes[last + 1]--;
  }
  let crossing = 0;
  return children.map((_, place) => 2 * (crossing += changes[place]) + (hasWeights[place] ? 0 : 1));
}

function byCuts(children) {
  const costs = costsOfCuts(children);
  const fewest = Math.min(MOST_IN_A_SCOPE / 2, Math.max(FEWEST_IN_A_PART, Math.ceil(children.length / 40)));
  const parts = [];
  for (let start = 0, end; start < children.length; start = end) {
    const choices = costs.slice(start + fewest, start + MOST_IN_A_SCOPE + 1);
    end = choices.length > fewest ? start + fewest + choices.indexOf(Math.min(...choices)) : children.length;
    const [first, last] = [children[start], children[end - 1]];
    const ends = [first.ends?.[0] ?? first.label, last.ends?.[1] ?? last.label];
    parts.push(Object.assign(group(ends.join(" … "), children.slice(start, end)), { ends }));
  }
  return parts;
}

function inLayers(children) {
  while (children.length > MOST_IN_A_SCOPE) children = byNames(children) ?? byCuts(children);
  return children;
}
