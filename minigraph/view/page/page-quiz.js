// The quiz: it asks the questions that quiz.py wrote, and lets no one past an open one.

const TOLERANCE = 0.02; // the student works from rounded numbers
const STORED_AS = `minigraph-quiz-${byId("steps").dataset.digest}`;

// By step: `verdicts` on what was answered, and `drafts` that were typed but not yet checked.
const stored = JSON.parse(ifAllowed(() => sessionStorage.getItem(STORED_AS)) ?? "{}");
const quiz = { from: 0, verdicts: {}, drafts: {}, ...stored, on: false };
const store = () => ifAllowed(() => sessionStorage.setItem(STORED_AS, JSON.stringify(quiz)));

const questionAt = (i) => steps[i]?.edge?.question;
const asked = () => [...steps.keys()].filter((i) => i >= quiz.from && questionAt(i));
const answered = () => Object.keys(quiz.verdicts).map(Number);
const missed = () => answered().filter((i) => !quiz.verdicts[i].right);
const score = () => `${answered().length - missed().length} of ${answered().length}`;
const firstOpenQuestion = () => (quiz.on && asked().find((i) => !quiz.verdicts[i])) || Infinity;
const isOpen = (i) => i === firstOpenQuestion();

// A link may start the quiz part of the way through.
function setQuiz(on, from = 0) {
  if (!answered().length) quiz.from = from;
  quiz.on = on && asked().length > 0;
}

function toggleQuiz() {
  setQuiz(!quiz.on);
  byId("next").focus({ preventScroll: true }); // for Enter to go on
  go(at);
}

function retake() {
  Object.assign(quiz, { from: 0, verdicts: {}, drafts: {} });
  store();
  go(last);
}

const review = () => go(missed().find((i) => i > at) ?? missed()[0]);

function showQuiz() {
  const verdict = quiz.on && quiz.verdicts[at];
  const finished = quiz.on && answered().length > 0 && firstOpenQuestion() === Infinity;
  const hadFocus = byId("question").contains(document.activeElement);
  byId("quiz").ariaPressed = quiz.on;
  byId("verdict").textContent = verdict ? `${verdict.text} Score: ${score()}.` : "";
  byId("finish").hidden = !finished;
  byId("result").textContent = `Quiz finished: ${score()} right.`;
  byId("review").hidden = !missed().length;
  byId("question").hidden = !isOpen(at);
  if (isOpen(at)) ask(questionAt(at));
  else if (hadFocus) byId("next").focus({ preventScroll: true });
}

function ask({ prompt, choices }) {
  const count = asked().length;
  byId("prompt").textContent = `${asked().indexOf(at) + 1} of ${count}. ${prompt}`;
  byId("typing").hidden = choices.length > 0;
  byId("guess").value = quiz.drafts[at] ?? "";
  byId("choices").replaceChildren(...choices.map(choiceButton));
  if (document.activeElement === byId("slider")) return; // it may be in mid-drag
  byId(choices.length ? "question" : "guess").focus({ preventScroll: true });
}

function choiceButton([text], i) {
  const button = element("button", "", element("kbd", "", i + 1), text);
  button.type = "button";
  button.addEventListener("click", () => choose(i));
  return button;
}

function choose(i) {
  const { choices } = isOpen(at) ? questionAt(at) : {};
  if (!choices?.[i]) return;
  const [text, fault] = choices[i];
  record(!fault, fault ? `Not quite: ${text} ${fault}.` : "Right.");
}

function check() {
  const { choices, answer, accepted } = questionAt(at);
  const typed = byId("guess").value.trim();
  const guess = choices.length ? null : readNumber(typed);
  if (guess === null) {
    byId("verdict").textContent = choices.length
      ? `Pick one, with a click or the keys 1 to ${choices.length}.`
      : "Type a number or some arithmetic, such as -0.25 or 0.5 × (1 − 0.2).";
    return byId(choices.length ? "question" : "guess").focus({ preventScroll: true });
  }
  const match = accepted.map(readNumber).findIndex((number) => isClose(guess, number));
  if (match < 0) record(false, `Not quite: you said ${typed}, and it is ${answer}.`);
  else record(true, match ? `Right, from rounded numbers: in full it is ${answer}.` : "Right.");
}

function isClose(guess, number) {
  if (!Number.isFinite(number)) return Object.is(guess, number);
  return Math.abs(guess - number) <= TOLERANCE * Math.abs(number);
}

function record(right, text) {
  quiz.verdicts[at] = { right, text };
  store();
  go(at);
}

byId("guess").addEventListener("input", (event) => {
  quiz.drafts[at] = event.target.value;
  store();
});
byId("question").addEventListener("submit", (event) => {
  event.preventDefault();
  check();
});
