// Plays the steps that steps.py worked out. Names are users' text: they go in as text nodes only.
"use strict";

const byId = (id) => document.getElementById(id);
const svg = document.querySelector("#canvas svg");
const { forward, backward } = JSON.parse(byId("steps").textContent);

// Step 0 shows the inputs. Then comes one step for each gate, and one for each edge.
const computed = forward.filter((step) => step.formula);
const steps = [null, ...computed, ...backward];
const last = steps.length - 1;

const state = { at: 0, quiz: false, verdicts: new Map() };
const isQuestion = (i) => state.quiz && Boolean(steps[i]?.edge) && !state.verdicts.has(i);

// The picture

const valueOf = (wire) => byId(`a_value${wire}`); // Graphviz puts a_ before a cell's ID
const gradientOf = (wire) => byId(`a_gradient${wire}`);
const mark = (element, name, on = true) => element?.classList.toggle(name, on);

// A scalar's gradient is one text, which shows the running sum while paths still meet.
const sums = new Map();
for (const step of backward.filter((step) => !step.complete && !step.edge.shape.length)) {
  const text = gradientOf(step.wire)?.querySelector("text");
  if (text && !sums.has(step.wire)) {
    const box = text.getBBox();
    text.setAttribute("x", box.x + box.width / 2);
    text.setAttribute("text-anchor", "middle");
    sums.set(step.wire, text);
  }
}
for (const title of svg.querySelectorAll("title")) title.remove(); // these hold ids, not names
for (const kind of ["gate", "wire"]) {
  for (const element of svg.querySelectorAll(`[id^=${kind}]`)) mark(element, kind);
}

function paint() {
  for (const element of svg.querySelectorAll(".lit")) mark(element, "lit", false);
  computed.forEach((step, i) => {
    mark(valueOf(step.wire), "unknown", i >= state.at);
    mark(byId(`wire${step.wire}`), "waiting", i >= state.at);
  });
  for (const step of forward) mark(gradientOf(step.wire), "unknown");
  const known = isQuestion(state.at) ? state.at - 1 : state.at;
  for (const step of steps.slice(computed.length + 1, known + 1)) {
    const text = sums.get(step.wire);
    if (text) text.textContent = step.complete ? step.gradient : `${step.gradient} + …`;
    if (text || step.complete) mark(gradientOf(step.wire), "unknown", false);
  }
  const lit = litIds(steps[state.at]).map(byId).filter(Boolean);
  for (const element of lit) mark(element, "lit");
  bringIntoView(lit[0] ?? byId(`wire${forward[0].wire}`));
}

function litIds(step) {
  if (!step) return [];
  const own = [`wire${step.wire}`, `stem${step.wire}`];
  if (step.edge)
    return [
      ...own,
      step.edge.id,
      `gate${step.edge.gate}`,
      `stem${step.edge.user}`,
      `wire${step.edge.user}`,
    ];
  return step.formula ? [...own, `gate${step.gate}`] : own;
}

// The panel

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const bold = (text) => element("b", "", text);
const term = (text, caption = "", kind = "") =>
  element("span", kind, text, element("small", "", caption));
const enclosed = (text) => (text.startsWith("-") ? `(${text})` : text);
const shapeText = (shape) => `(${shape.join(", ")}${shape.length === 1 ? "," : ""})`;

function describeInputs() {
  const remark = backward.length
    ? "Step on with → or the slider: first the values go forward, then the gradients come back."
    : "The result depends on no variable, so there are only values to step through.";
  return { heading: [bold("The inputs")], terms: [], remark };
}

function describeValue(step) {
  const parts = [step.name, step.formula, step.numbers].filter(Boolean);
  const terms = parts.flatMap((part) => [term(part), term("=")]);
  return { heading: [bold("Forward")], terms: [...terms, term(step.value, "", "value")] };
}

function describeSettled(step) {
  const terms = [term(`${step.name}.grad`), term("="), term(step.gradient, step.rule, "gradient")];
  return { heading: [bold("Backward")], terms };
}

function describeEdge(step, asking) {
  const { edge } = step;
  const secret = (text) => (asking ? "?" : text);
  const brief = (shape, text) => (shape.length ? shapeText(shape) : text); // entries are on the wire
  const upstream = term(
    brief(edge.user_shape, edge.upstream),
    `upstream: ${edge.user_name}.grad`,
    "gradient",
  );
  const added = secret(brief(edge.shape, edge.contribution));
  const contribution = term(added, `contribution to ${step.name}.grad`, "gradient");
  const slope = `local slope${asking || step.rule === edge.slope ? "" : `: ${step.rule}`}`;
  const terms = edge.slope
    ? [upstream, term("×"), term(secret(edge.slope), slope), term("="), contribution]
    : [upstream, term("→"), term(secret(step.rule), "rule"), term("→"), contribution];
  const heading = [
    bold("Backward"),
    ` through ${edge.user_name} = ${edge.formula}, to `,
    bold(step.name),
  ];
  return { heading, terms, remark: asking ? "" : runningSum(step) };
}

function runningSum({ name, gradient, complete, edge }) {
  const more = complete ? "" : " so far, with more paths to come";
  if (!edge.before) return `${name}.grad = ${gradient}${more}`;
  const addition = edge.shape.length ? "" : `${edge.before} + ${enclosed(edge.contribution)} = `;
  return `Paths meet, so contributions add: ${name}.grad = ${addition}${gradient}${more}`;
}

function describe(step, asking) {
  if (!step) return describeInputs();
  if (step.formula) return describeValue(step);
  return step.edge ? describeEdge(step, asking) : describeSettled(step);
}

function show() {
  const step = steps[state.at];
  const asking = isQuestion(state.at);
  const { heading, terms, remark = "" } = describe(step, asking);
  byId("heading").replaceChildren(...heading);
  byId("equation").replaceChildren(...terms);
  mark(byId("equation"), "long", terms.map((each) => each.firstChild.data).join("").length > 60);
  byId("remark").textContent = remark;
  byId("verdict").textContent = (state.quiz && state.verdicts.get(state.at)?.text) || "";
  byId("slider").value = state.at;
  byId("position").textContent = `${state.at} / ${last}`;
  byId("back").ariaDisabled = state.at === 0;
  byId("next").ariaDisabled = state.at === last || asking;
  byId("quiz").ariaPressed = state.quiz;
  ask(asking ? step : null);
  paint();
}

// The quiz

function ask(step) {
  const guess = byId("guess");
  byId("question").hidden = !step;
  guess.value = "";
  if (!step) return guess.blur();
  byId("prompt").textContent = step.edge.exact
    ? `What does this edge add to ${step.name}.grad?`
    : `What shape does this edge add to ${step.name}.grad?`;
  guess.focus();
}

// As people type numbers: -0.5, −0,5, 1/4, 3e-5, inf. Anything else is null.
function readNumber(typed) {
  const words = { inf: Infinity, "-inf": -Infinity, nan: NaN };
  const text = typed.normalize("NFKC").toLowerCase().replace(/[−–]/g, "-").replace(/\s/g, "");
  if (Object.hasOwn(words, text)) return words[text];
  const parts = text.replaceAll(",", ".").split("/");
  if (parts.length > 2 || parts.some((part) => !part || Number.isNaN(Number(part)))) return null;
  return Number(parts[0]) / Number(parts[1] ?? 1);
}

// Whether a guess is right, or null if it is no guess.
function judge(edge, typed) {
  if (!edge.exact) {
    const sizes = typed.match(/\d+/g);
    return sizes && sizes.join() === edge.shape.join();
  }
  const [guess, truth] = [readNumber(typed), readNumber(edge.exact)];
  if (guess === null) return null;
  if (!Number.isFinite(truth)) return Object.is(guess, truth);
  return Math.abs(guess - truth) <= 0.02 * Math.abs(truth); // the student works from rounded numbers
}

function check(event) {
  event.preventDefault();
  const { edge } = steps[state.at];
  const typed = byId("guess").value.trim();
  const right = judge(edge, typed);
  if (right === null) {
    const wanted = edge.exact ? "a number, such as -0.25 or 1/4" : "a shape, such as (3, 2)";
    byId("verdict").textContent = `Type ${wanted}.`;
    return;
  }
  const score = [...state.verdicts.values()].filter((verdict) => verdict.right).length + right;
  const answer = edge.exact ? edge.contribution : shapeText(edge.shape);
  const text = right ? "Right." : `Not quite: you said ${typed}, and it is ${answer}.`;
  state.verdicts.set(state.at, {
    right,
    text: `${text} Score: ${score} of ${state.verdicts.size + 1}.`,
  });
  show();
}

// Moving between steps

function go(target) {
  const wanted = Math.max(0, Math.min(last, target));
  let at = Math.min(wanted, state.at);
  while (at < wanted && !isQuestion(at)) at += 1; // no way past an open question
  state.at = at;
  show();
  history.replaceState(null, "", `#step=${at}${state.quiz ? "&quiz" : ""}`);
}

function followFragment() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  state.at = Math.max(0, Math.min(last, parseInt(fragment.get("step"), 10) || 0));
  state.quiz = fragment.has("quiz");
  show();
}

function toggleQuiz() {
  state.quiz = !state.quiz;
  go(state.at);
}

// Pan and zoom. The view is the point of the picture in the middle, and pixels per unit.

const { width: fullWidth, height: fullHeight } = svg.viewBox.baseVal;
const view = { x: fullWidth / 2, y: fullHeight / 2, scale: 1 };
const READABLE = 0.75; // a wider graph starts at this scale, and the view follows the steps
const frame = () => byId("canvas").getBoundingClientRect();
const fitting = () =>
  Math.min((frame().width - 24) / fullWidth, (frame().height - 24) / fullHeight, 2);

function pan(right, down) {
  view.x -= right / view.scale;
  view.y -= down / view.scale;
  const [width, height] = [frame().width / view.scale, frame().height / view.scale];
  svg.setAttribute("viewBox", [view.x - width / 2, view.y - height / 2, width, height].join(" "));
}

// The point under the pointer stays where it is.
function zoom(factor, pointer) {
  const box = frame();
  const scale = Math.max(fitting() / 4, Math.min(10, view.scale * factor));
  const away = pointer
    ? [pointer.clientX - box.x - box.width / 2, pointer.clientY - box.y - box.height / 2]
    : [0, 0];
  const growth = scale / view.scale - 1;
  view.scale = scale;
  pan(-away[0] * growth, -away[1] * growth);
}

function fit(least = 0.001) {
  Object.assign(view, { x: fullWidth / 2, y: fullHeight / 2, scale: Math.max(fitting(), least) });
  pan(0, 0);
}

function bringIntoView(target) {
  const [box, it] = [frame(), target.getBoundingClientRect()];
  const shift = (start, end, size) =>
    it[start] >= box[start] && it[end] <= box[end]
      ? 0
      : box[start] + box[size] / 2 - it[start] - it[size] / 2;
  pan(shift("left", "right", "width"), shift("top", "bottom", "height"));
}

const pointers = new Map();

function drag(event) {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  pointers.set(event.pointerId, event);
  const other = [...pointers.values()].find((each) => each !== event);
  if (!other) return pan(event.clientX - before.clientX, event.clientY - before.clientY);
  const gap = (finger) =>
    Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) || 1;
  zoom(gap(event) / gap(before), other);
}

// Controls

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const setTheme = (dark) => (root.dataset.theme = dark ? "dark" : "light");

const buttons = {
  back: () => go(state.at - 1),
  next: () => go(state.at + 1),
  quiz: toggleQuiz,
  theme: () => setTheme(root.dataset.theme !== "dark"),
  "zoom-in": () => zoom(1.25),
  "zoom-out": () => zoom(0.8),
  fit: () => fit(),
};
const keys = {
  ArrowLeft: buttons.back,
  ArrowRight: buttons.next,
  PageUp: buttons.back, // what a presenter's clicker sends
  PageDown: buttons.next,
  Home: () => go(0),
  End: () => go(last),
  q: buttons.quiz,
  d: buttons.theme,
  "+": buttons["zoom-in"],
  "=": buttons["zoom-in"],
  "-": buttons["zoom-out"],
  0: buttons.fit,
};

function press(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const typing = event.target === byId("guess");
  if (typing && key === "Escape") return event.target.blur();
  if (typing && (event.target.value || !["ArrowLeft", "PageUp", "q"].includes(key))) return;
  if (!Object.hasOwn(keys, key)) return;
  event.preventDefault(); // or a focused slider would take a second step
  keys[key]();
}

for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
byId("slider").max = last;
byId("slider").addEventListener("input", (event) => go(event.target.valueAsNumber));
byId("question").addEventListener("submit", check);
byId("canvas").addEventListener("pointerdown", (event) => pointers.set(event.pointerId, event));
byId("canvas").addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 500)), event); // in lines, or in pixels
});
addEventListener("pointermove", drag);
for (const end of ["pointerup", "pointercancel"])
  addEventListener(end, (event) => pointers.delete(event.pointerId));
addEventListener("keydown", press);
addEventListener("hashchange", followFragment);
addEventListener("resize", () => {
  fit(READABLE);
  paint();
});
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));

setTheme(prefersDark.matches);
fit(READABLE);
followFragment();
