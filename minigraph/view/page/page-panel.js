// The step in words and numbers. While a question is open, all that would answer it is hidden.

const bold = (text) => element("b", "", text);
const term = (text, caption = "", kind = "") =>
  element("span", kind, text, element("small", "", caption));
const aside = ({ setting }) => (setting ? ` (${setting})` : "");
const enclosed = (text) => (text.startsWith("-") ? `(${text})` : text);
const shapeText = (shape) => `(${shape.join(", ")}${shape.length === 1 ? "," : ""})`;

function describe(step, asking) {
  const { heading, terms = [], remark = "" } = wordsFor(step, asking);
  byId("heading").replaceChildren(...heading);
  byId("equation").replaceChildren(...terms);
  mark(byId("equation"), "long", terms.map((each) => each.firstChild.data).join("").length > 50);
  byId("remark").textContent = remark;
  byId("note").textContent = asking ? "" : (step?.note ?? "");
  byId("step").scrollTop = 0;
}

function wordsFor(step, asking) {
  if (!step) return describeInputs();
  if (step.formula) return describeValue(step);
  return step.edge ? describeEdge(step, asking) : describeSettled(step);
}

function describeInputs() {
  const remark = backward.length
    ? "Step on with → or the slider: first the values go forward, then the gradients come back."
    : "The result depends on no variable, so there are only values to step through.";
  return { heading: [bold("The inputs")], remark };
}

function describeValue(step) {
  const parts = [step.name, step.formula, step.numbers].filter(Boolean);
  const terms = parts.flatMap((part) => [term(part), term("=")]);
  return { heading: [bold("Forward"), aside(step)], terms: [...terms, term(step.value, "", "value")] };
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
  const added = brief(edge.shape, secret(edge.contribution));
  const contribution = term(added, `contribution to ${step.name}.grad`, "gradient");
  const slope = `local slope${asking || step.rule === edge.slope ? "" : `: ${step.rule}`}`;
  const terms = edge.slope
    ? [upstream, term("×"), term(secret(edge.slope), slope), term("="), contribution]
    : [upstream, term("→"), term(secret(step.rule), "rule"), term("→"), contribution];
  const heading = [
    bold("Backward"),
    ` through ${edge.user_name} = ${edge.formula}, to `,
    bold(step.name),
    aside(edge),
  ];
  return { heading, terms, remark: asking ? edge.question.given : runningSum(step) };
}

function runningSum({ name, gradient, complete, edge }) {
  const more = complete ? "" : " so far, with more paths to come";
  if (!edge.before) return `${name}.grad = ${gradient}${more}`;
  const addition = edge.shape.length ? "" : `${edge.before} + ${enclosed(edge.contribution)} = `;
  return `Paths meet, so contributions add: ${name}.grad = ${addition}${gradient}${more}`;
}
