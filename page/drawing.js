// Lays out the open scopes and draws them. All text from the model goes in through textContent.
const LETTER = 7.3; // the width of one, in pixels
const LONGEST_LABEL = 44;
const canvas = document.getElementById("canvas");
const view = document.getElementById("view");
let layout = null;

function element(parent, tag, attributes = {}, text = "") {
  const made = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return parent.appendChild(made);
}

// Names in a formula lose their scopes, and what is still too long its start.
const brief = (text) => text.replace(/[^\s(),[\]]*\/(?=[^\s(),/]+\/[^\s(),/])/g, "…/");
const clipped = (text) => (text.length > LONGEST_LABEL ? `…${text.slice(1 - LONGEST_LABEL)}` : text);
const shapeText = (tensor) => (tensor.sizes ? `[${tensor.sizes.map((size) => clipped(brief(size.text))).join(", ")}]` : "unknown");

function writeShape(parent, tag, tensor, shorten) {
  if (!tensor.sizes) return parent.append("unknown");
  parent.append("[");
  tensor.sizes.forEach((size, axis) => {
    if (axis) parent.append(", ");
    const chosen = choice.tensor === tensor && choice.axis === axis ? " chosen" : "";
    const part = element(parent, tag, { class: `size kind${size.kind}${chosen}` }, shorten ? clipped(brief(size.text)) : size.text);
    part.addEventListener("click", () => choose(tensor.node, tensor, axis));
  });
  parent.append("]");
}

const captions = (box) => [clipped(box.label), box.children ? `+ ${box.count} nodes` : clipped(box.op)];

function addBoxes(graph, scope) {
  for (const box of scope.children) {
    const width = Math.max(...captions(box).map((text) => text.length)) * LETTER + 20;
    graph.setNode(box.id, box.open ? { box } : { box, width, height: 40 });
    if (scope !== root) graph.setParent(box.id, scope.id);
    if (box.open) addBoxes(graph, box);
  }
}

// One edge joins two boxes, with a line for each shape that passes. A tensor that fans out is labelled once.
function addEdges(graph) {
  const labelled = new Set();
  for (const tensor of tensors) {
    const to = boxOf(tensor.node);
    for (const operand of tensor.operands.map((index) => tensors[index])) {
      const from = boxOf(operand.node);
      if (!from || !to || from === to) continue;
      const edge = graph.edge(from.id, to.id) ?? { shown: [], width: 0, height: 0, labelpos: "c" };
      const text = shapeText(operand);
      edge.data ||= operand.sizes?.some((size) => size.kind === 2);
      if (!labelled.has(operand) && edge.shown.length < 3 && !edge.shown.some((other) => shapeText(other) === text)) {
        labelled.add(operand);
        edge.shown.push(operand);
        edge.width = Math.max(edge.width, text.length * LETTER);
        edge.height += 15;
      }
      graph.setEdge(from.id, to.id, edge);
    }
  }
}

function layOut() {
  layout = new dagre.graphlib.Graph({ compound: true });
  layout.setGraph({ nodesep: 22, ranksep: 24, edgesep: 12, marginx: 20, marginy: 20 });
  addBoxes(layout, root);
  addEdges(layout);
  if (layout.nodeCount()) dagre.layout(layout);
}

function drawEdge({ points, shown, data, x, y, width, height }, lines, labels) {
  const middle = (a, b) => `${(a.x + b.x) / 2} ${(a.y + b.y) / 2}`;
  const bends = points.slice(1, -1).map((point, index) => `Q${point.x} ${point.y} ${middle(point, points[index + 2])}`);
  const d = `M${points[0].x} ${points[0].y}L${middle(points[0], points[1])}${bends.join("")}L${points.at(-1).x} ${points.at(-1).y}`;
  element(element(lines, "g", { class: data ? "edge data" : "edge" }), "path", { d });
  if (!shown.length) return;
  const label = element(labels, "g", { class: "edge" });
  element(label, "rect", { x: x - width / 2, y: y - height / 2, width, height });
  shown.forEach((tensor, line) => {
    writeShape(element(label, "text", { x, y: y - height / 2 + 11 + 15 * line, "text-anchor": "middle" }), "tspan", tensor, true);
  });
}

function drawBox({ box, x, y, width, height }, frames, boxes, lit) {
  const marks = { scope: box.children, warning: box.warning, problem: box.problem, lit: lit.has(box), chosen: choice.node && box === boxOf(choice.node) };
  const kind = box.open ? "frame" : ["box", ...Object.keys(marks).filter((mark) => marks[mark])].join(" ");
  const group = element(box.open ? frames : boxes, "g", { class: kind, transform: `translate(${x - width / 2} ${y - height / 2})` });
  element(group, "title", {}, box.name ?? box.label);
  element(group, "rect", { width, height, rx: 6 });
  if (box.open) {
    element(group, "text", { x: 6, y: 13 }, `− ${clipped(box.label)}`).addEventListener("click", () => toggle(box));
    return;
  }
  const [first, second] = captions(box);
  element(group, "text", { x: width / 2, y: 17, "text-anchor": "middle" }, first);
  element(group, "text", { x: width / 2, y: 32, "text-anchor": "middle", class: "detail" }, second);
  group.addEventListener("click", () => (box.children ? toggle(box) : choose(box)));
}

function draw(litNodes) {
  view.replaceChildren();
  const [frames, lines, labels, boxes] = [0, 1, 2, 3].map(() => element(view, "g"));
  const lit = new Set(litNodes.map(boxOf));
  for (const id of layout.nodes()) drawBox(layout.node(id), frames, boxes, lit);
  for (const edge of layout.edges()) drawEdge(layout.edge(edge), lines, labels);
}
