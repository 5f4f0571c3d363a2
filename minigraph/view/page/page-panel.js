// The step in words and numbers. While a question is open, all that would answer it is hidden.

const bold = (text) => element("b", "", text);
const term = (text, caption = "", kind = "") =>
  element("span", kind, text, element("small", "", caption));
const aside = ({ setting }) => (setting ? ` (${setting})` : "");
const enclosed = (text) => (text.startsWith("-") ? `(${text})` : text);
const shapeText = (shape) => `(${shape.join(", ")}${shape.length === 1 ? "," : ""})`;

function describe(step, asking) {
  const describer = !step ? describeInputs : step.formula ? describeValue : describeGradient;
  const { heading, terms = [], remark = "" } = describer(step, asking);
  byId("heading").replaceChildren(...heading);
  byId("equation").replaceChildren(...terms);
  mark(byId("equation"), "long", terms.map((each) => each.firstChild.data).join("").length > 50);
  byId("remark").textContent = remark;
  const note = asking ? "" : (step?.edge ?? step)?.note;
  byId("note").textContent = note || ((step?.edge?.user ?? step)?.meaning ?? "");
  byId("step").scrollTop = 0;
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

function describeGradient(step, asking) {
  const { target, edge, rule } = step;
  if (!edge) {
    const terms = [term(`${target.name}.grad`), term("="), term(step.gradient, rule, "gradient")];
    return { heading: [bold("Backward")], terms };
  }
  const secret = (text) => (asking ? "?" : text);
  const gradient = ({ name, shape }, text, role) => // a tensor's entries are on its wire
    term(shape.length ? shapeText(shape) : text, `${role} ${name}.grad`, "gradient");
  const upstream = gradient(edge.user, edge.upstream, "upstream:");
  const contribution = gradient(target, secret(edge.contribution), "contribution to");
  const slope = `local slope${asking || rule === edge.slope ? "" : `: ${rule}`}`;
  const terms = edge.slope
    ? [upstream, term("×"), term(secret(edge.slope), slope), term("="), contribution]
    : [upstream, term("→"), term(secret(rule), "rule"), term("→"), contribution];
  const through = ` through ${edge.user.name} = ${edge.user.formula}, to `;
  const heading = [bold("Backward"), through, bold(target.name), aside(edge.user)];
  return { heading, terms, remark: asking ? edge.question.given : runningSum(step) };
}

function runningSum({ target: { name, shape }, gradient, complete, edge }) {
  const more = complete ? "" : " so far, with more paths to come";
  if (!edge.before) return `${name}.grad = ${gradient}${more}`;
  const addition = shape.length ? "" : `${edge.before} + ${enclosed(edge.contribution)} = `;
  return `Paths meet, so contributions add: ${name}.grad = ${addition}${gradient}${more}`;
}
