// The camera, the side panel and search.
const MOST_MATCHES = 40;
const READABLE_SCALE = 0.6;
const byId = (id) => document.getElementById(id);
const camera = { x: 0, y: 0, scale: 1 };
let choice = {};
let matches = [];

function aim(change) {
  Object.assign(camera, change);
  view.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
}

function lookAt(x, y, scale) {
  aim({ scale, x: canvas.clientWidth / 2 - x * scale, y: canvas.clientHeight / 2 - y * scale });
}

// With a least scale, a graph that is too large to read shows its top.
function fit(least = 0) {
  const { width = 1, height = 1 } = layout.graph();
  const scale = Math.max(least, Math.min(1.2, canvas.clientWidth / width, canvas.clientHeight / height));
  const isWhole = height * scale <= canvas.clientHeight + 1;
  const top = layout.nodes().map((id) => layout.node(id)).sort((a, b) => a.y - b.y)[0];
  const x = width * scale <= canvas.clientWidth + 1 || !top ? width / 2 : top.x;
  lookAt(x, isWhole ? height / 2 : canvas.clientHeight / 2 / scale, scale);
}

// Walks a size's links as fx_report_why does. Gives [tensor, text] in running order.
function causesOf({ tensor, axis }) {
  const pending = tensor ? [tensor.sizes[axis].link] : [];
  const seen = new Set(pending);
  const told = new Map();
  while (pending.length) {
    const [earlier, ...causes] = report.links[pending.pop()];
    for (const [index, text, adds] of causes) {
      if (!told.has(index)) told.set(index, text);
      else if (adds && !told.get(index).includes(text)) told.set(index, `${told.get(index)}, and ${text}`);
    }
    for (const link of earlier) {
      if (!seen.has(link)) pending.push(link);
      seen.add(link);
    }
  }
  return [...told].sort(([a], [b]) => a - b);
}

const redraw = () => draw(choice.tensor ? causesOf(choice).map(([index]) => tensors[index].node) : matches);

// Zooms out, while its text can still be read, and moves as little as it must. Of what is still too large, the start shows.
function keepInView(scope) {
  const { x, y, width, height } = layout.node(scope.id);
  const [room, margin] = [{ x: canvas.clientWidth, y: canvas.clientHeight }, 50];
  const fitting = Math.min((room.x - 2 * margin) / width, (room.y - 2 * margin) / height);
  const scale = Math.min(camera.scale, Math.max(READABLE_SCALE, fitting));
  const first = scope.open ? layout.node(scope.children[0].id) : { x };
  const place = (axis, start, length) => {
    const now = camera[axis] + start * camera.scale;
    return Math.max(margin, Math.min(now, room[axis] - margin - length * scale)) - start * scale;
  };
  const isTooWide = width * scale > room.x - 2 * margin + 1;
  aim({ scale, x: isTooWide ? room.x / 2 - first.x * scale : place("x", x - width / 2, width), y: place("y", y - height / 2, height) });
}

function toggle(scope) {
  const before = layout.node(scope.id);
  scope.open = !scope.open;
  layOut();
  const after = layout.node(scope.id);
  const rise = before.y - before.height / 2 - (after.y - after.height / 2);
  aim({ x: camera.x + (before.x - after.x) * camera.scale, y: camera.y + rise * camera.scale });
  keepInView(scope);
  redraw();
}

function goTo(node, keepChoice = false) {
  if (node.parent && boxOf(node) !== node) {
    reveal(node);
    layOut();
  }
  if (node.parent) lookAt(layout.node(node.id).x, layout.node(node.id).y, Math.max(camera.scale, 0.9));
  if (keepChoice) redraw();
  else choose(node);
}

function addSource(parent, { file, line, source }) {
  if (!file) return;
  const place = element(parent, "code", { class: "source", title: file }, source ?? "");
  element(place, "small", {}, `${file.split(/[\\/]/).at(-1)}:${line}`);
}

function addRow(parent, text, below, onClick, origin = {}) {
  const row = element(parent, "button", { class: "row" });
  element(row, "span", {}, text);
  element(row, "small", {}, below);
  addSource(row, origin);
  row.addEventListener("click", onClick);
}

function listTensors(panel, heading, list) {
  if (list.length) element(panel, "h2", {}, heading);
  for (const tensor of list) {
    const row = element(panel, "div", { class: "row" });
    writeShape(element(row, "div", { class: "shape" }, `${tensor.dtype} `), "span", tensor, false);
    element(row, "small", { class: "size" }, tensor.name).addEventListener("click", () => goTo(tensor.node));
  }
}

function choose(node, tensor = null, axis = null) {
  choice = { node, tensor, axis };
  const panel = byId("details");
  panel.replaceChildren();
  if (tensor) element(panel, "h2", {}, `Where axis ${axis} comes from`);
  for (const [index, text] of causesOf(choice)) {
    addRow(panel, text, `${tensors[index].op} ${tensors[index].node.name}`, () => goTo(tensors[index].node, true), tensors[index]);
  }
  listTensors(panel, `${node.op} gives`, node.outputs);
  addSource(element(panel, "div", { class: "row" }), node.outputs[0]);
  listTensors(panel, "from", node.outputs[0].operands.map((index) => tensors[index]));
  redraw();
}

function search(query) {
  const holds = (text) => text.toLowerCase().includes(query.toLowerCase());
  const hasSize = (tensor) => tensor.sizes?.some((size) => holds(size.text));
  const all = query ? [...nodes.values()] : [];
  matches = [...new Set([...all.filter((node) => holds(node.name) || holds(node.op)), ...all.filter((node) => node.outputs.some(hasSize))])];
  choice = {};
  const panel = byId("matches");
  panel.replaceChildren();
  if (query) element(panel, "h2", {}, `${matches.length} found`);
  for (const node of matches.slice(0, MOST_MATCHES)) addRow(panel, node.name, `${node.op} ${shapeText(node.outputs[0])}`, () => goTo(node));
  redraw();
}

for (const [kind, findings] of Object.entries(report.findings)) {
  const panel = byId(kind);
  if (Object.keys(findings).length) element(panel, "h2", {}, kind);
  for (const [key, finding] of Object.entries(findings)) {
    if (kind === "sizes") element(element(panel, "div", { class: "row" }), "span", {}, `${key}: ${finding}`);
    else addRow(panel, finding.text, `${finding.op} ${finding.node}`, () => nodes.has(finding.node) && goTo(nodes.get(finding.node)), finding);
  }
}

canvas.addEventListener("pointermove", (event) => {
  if (event.buttons) aim({ x: camera.x + event.movementX, y: camera.y + event.movementY });
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const scale = Math.min(3, Math.max(0.02, camera.scale * Math.exp(-event.deltaY / 500)));
  const towards = (at, offset) => at - ((at - offset) * scale) / camera.scale;
  aim({ scale, x: towards(event.clientX, camera.x), y: towards(event.clientY, camera.y) });
});
byId("search").addEventListener("input", (event) => search(event.target.value.trim()));
byId("search").addEventListener("keydown", (event) => event.key === "Enter" && matches.length && goTo(matches[0]));
byId("fit").addEventListener("click", () => fit());
byId("fold").addEventListener("click", () => {
  foldAll(root);
  layOut();
  redraw();
  fit();
});

document.title = byId("title").textContent = report.title;
layOut();
redraw();
fit(READABLE_SCALE);
