// The report as a tree of name scopes, whose leaves are TensorFlow's nodes.
const report = JSON.parse(document.getElementById("report").textContent);
const tensors = report.tensors;

const MOST_AT_FIRST = 45; // boxes in the first view
const LARGE_SHARE = 0.4; // of all nodes

let lastId = 0;
const newScope = (label, parent) => ({ id: `b${lastId++}`, label, parent, children: [], named: new Map(), open: false });
const root = newScope("", null);
const nodes = new Map();

function scopeFor(path) {
  let scope = root;
  for (const label of path) {
    if (!scope.named.has(label)) {
      scope.named.set(label, newScope(label, scope));
      scope.children.push(scope.named.get(label));
    }
    scope = scope.named.get(label);
  }
  return scope;
}

// Weights and constants would be most of the picture, so only the details of their users list them.
const [broken, doubtful] = ["problems", "warnings"].map((kind) => new Set(report.findings[kind].map(({ node }) => node)));
const SOURCES = ["Const", "VarHandleOp", "VariableV2", "Variable"];
for (const tensor of tensors) {
  const name = tensor.name.replace(/:\d+$/, "");
  const passesOn = ["Identity", "ReadVariableOp"].includes(tensor.op) && tensor.operands.length > 0;
  tensor.hidden = SOURCES.includes(tensor.op) || (passesOn && tensor.operands.every((index) => tensors[index].hidden));
  if (!nodes.has(name)) nodes.set(name, { id: `b${lastId++}`, name, op: tensor.op, outputs: [], problem: broken.has(name), warning: doubtful.has(name) });
  tensor.node = nodes.get(name);
  tensor.node.outputs.push(tensor);
  if (tensor.hidden || tensor.node.parent) continue;
  const path = name.split("/");
  tensor.node.label = path.pop();
  tensor.node.parent = scopeFor(path);
  tensor.node.parent.children.push(tensor.node);
}

// A scope with one child is only a longer name for it.
function tidy(scope) {
  scope.children = scope.children.map((child) => {
    while (child.children?.length === 1) {
      child.children[0].label = `${child.label}/${child.children[0].label}`;
      child = child.children[0];
    }
    return child;
  });
  scope.children = inLayers(scope.children);
  scope.count = 0;
  for (const child of scope.children) {
    child.parent = scope;
    if (child.children) tidy(child);
    scope.count += child.count ?? 1;
    scope.problem ||= child.problem;
    scope.warning ||= child.warning;
  }
}

function foldAll(scope) {
  scope.open = scope === root;
  for (const child of scope.children) if (child.children) foldAll(child);
}

// Opens what holds much of the model, until its layers show. Then opens level by level, while the picture stays small.
function openSome() {
  let boxes = root.children;
  const opened = (scopes) => boxes.flatMap((box) => (scopes.includes(box) ? box.children : [box]));
  for (;;) {
    const folded = boxes.filter((box) => box.children);
    const large = folded.filter((scope) => scope.count > LARGE_SHARE * root.count);
    const next = opened(folded).length <= MOST_AT_FIRST ? folded : large;
    if (!next.length || opened(next).length > 3 * MOST_AT_FIRST) return;
    boxes = opened(next);
    for (const scope of next) scope.open = true;
  }
}

function reveal(node) {
  for (let scope = node.parent; scope; scope = scope.parent) scope.open = true;
}

// The box that stands for a node: itself, or the outermost folded scope around it.
function boxOf(node) {
  let box = node.parent ? node : null;
  for (let scope = node.parent; scope; scope = scope.parent) if (!scope.open) box = scope;
  return box;
}

tidy(root);
foldAll(root);
openSome();
