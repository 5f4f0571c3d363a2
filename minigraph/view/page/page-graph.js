// The picture at each step: what is known so far, and what is lit.

const svg = document.querySelector("#canvas svg");
const valueOf = (wire) => byId(`a_value${wire}`); // Graphviz puts a_ before a cell's ID
const gradientOf = (wire) => byId(`a_gradient${wire}`);

for (const title of svg.querySelectorAll("title")) title.remove(); // these hold ids, not names
for (const kind of ["gate", "wire"]) {
  for (const part of svg.querySelectorAll(`[id^=${kind}]`)) mark(part, kind);
}

// Until the next step, a scalar on a wire may read otherwise: a sum so far, or more digits.
const originals = new Map();

function overwrite(cell, content) {
  const text = cell?.querySelector("text");
  if (!text) return;
  if (text.getAttribute("text-anchor") !== "middle") {
    const box = text.getBBox();
    text.setAttribute("x", box.x + box.width / 2);
    text.setAttribute("text-anchor", "middle");
  }
  if (!originals.has(text)) originals.set(text, text.textContent);
  text.textContent = content;
}

function paint(asking) {
  for (const [text, content] of originals) text.textContent = content;
  originals.clear();
  paintValues();
  paintGradients(steps.slice(computed.length + 1, asking ? at : at + 1));
  for (const part of svg.querySelectorAll(".lit")) mark(part, "lit", false);
  for (const id of litIds(steps[at])) mark(byId(id), "lit");
}

function paintValues() {
  computed.forEach((step, i) => {
    mark(valueOf(step.wire), "unknown", i >= at);
    mark(byId(`wire${step.wire}`), "waiting", i >= at);
  });
  const precise = (steps[at]?.edge?.question ?? steps[at])?.precise ?? {};
  for (const [wire, text] of Object.entries(precise)) overwrite(valueOf(wire), text);
}

function paintGradients(done) {
  const latest = new Map(done.map((step) => [step.wire, step]));
  for (const { wire } of forward) {
    const step = latest.get(wire);
    const isRunningSum = step && !step.complete && !step.edge.shape.length;
    mark(gradientOf(wire), "unknown", !(step?.complete || isRunningSum));
    if (isRunningSum) overwrite(gradientOf(wire), `${step.gradient} + …`);
  }
}

function litIds(step) {
  if (!step) return [];
  const own = [`wire${step.wire}`, `stem${step.wire}`];
  if (!step.edge) return step.formula ? [`gate${step.gate}`, ...own] : own;
  const { gate, id, user } = step.edge;
  return [`gate${gate}`, ...own, id, `stem${user}`, `wire${user}`];
}

// What has to be in view, the most important first. An input's gate is its name.
function partsInPlay() {
  const step = steps[at];
  const inputs = forward.filter((each) => !each.formula && (!step || each.wire === step.wire));
  const ids = [
    ...litIds(step).filter((id) => !id.startsWith("edge")),
    ...inputs.flatMap(({ gate, wire }) => [`gate${gate}`, `wire${wire}`]),
  ];
  const parts = ids.map(byId).filter(Boolean);
  return parts.length ? parts : [svg.querySelector(".graph")];
}
