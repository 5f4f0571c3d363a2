// A number as people type it: -0.5, −0,5, 1/4, 3e-5, inf, 0.993 × (1 − 0.993). Else null.

const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan|\S/g;
const SPELLINGS = [
  [/[−–]/g, "-"],
  [/\*\*/g, "^"],
  [/[×x·⋅]/g, "*"],
  [/[÷⁄]/g, "/"],
  [/,/g, "."],
  [/∞|infinity/g, "inf"],
];

function readNumber(typed) {
  const powers = typed.replace(/[⁻⁰¹²³⁴-⁹]+/g, "^$&"); // or x² would become x2
  let text = powers.normalize("NFKC").toLowerCase();
  for (const [spelling, sign] of SPELLINGS) text = text.replace(spelling, sign);
  const tokens = text.match(TOKEN) ?? [];
  const take = (...signs) => signs.includes(tokens[0]) && tokens.shift();
  let wellFormed = true;

  function sum() {
    let value = product();
    for (let sign; (sign = take("+", "-")); ) value += sign === "+" ? product() : -product();
    return value;
  }

  function product() {
    let value = factor();
    for (let sign; (sign = tokens[0] === "(" ? "*" : take("*", "/")); ) {
      value = sign === "*" ? value * factor() : value / factor();
    }
    return value;
  }

  function factor() {
    const sign = take("+", "-");
    if (sign) return sign === "+" ? factor() : -factor();
    const base = operand();
    return take("^") ? base ** factor() : base;
  }

  function operand() {
    if (take("inf")) return Infinity;
    if (take("nan")) return NaN;
    const bracketed = take("(");
    const value = bracketed ? sum() : Number(tokens.shift());
    if (bracketed ? !take(")") : Number.isNaN(value)) wellFormed = false;
    return value;
  }

  const value = sum();
  return wellFormed && !tokens.length ? value : null;
}
