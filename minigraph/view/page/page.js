// The steps that steps.py worked out, and the way from one to another. page.py joins this file
// and the other page-*.js into one script. Names are users' text: they go in as text nodes only.

const byId = (id) => document.getElementById(id);
const mark = (element, name, on = true) => element?.classList.toggle(name, on);
const clamp = (x, low, high) => Math.max(low, Math.min(high, x));

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// In a notebook's frame the browser refuses storage and history, and the page does without.
function ifAllowed(action) {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

// Step 0 shows the inputs. Then comes one step for each gate, and one for each edge.
const [forward, backward] = JSON.parse(byId("steps").textContent);
const computed = forward.filter((step) => step.formula);
const steps = [null, ...computed, ...backward];
const last = steps.length - 1;
let at = 0;

function go(target) {
  at = clamp(target, 0, Math.min(last, firstOpenQuestion()));
  const asking = isOpen(at);
  describe(steps[at], asking);
  showQuiz();
  byId("slider").value = at;
  byId("position").textContent = `${at} / ${last}`;
  byId("back").ariaDisabled = at === 0;
  byId("next").ariaDisabled = at === last && !asking;
  paint(asking);
  follow();
  ifAllowed(() => history.replaceState(null, "", `#step=${at}${quiz.on ? "&quiz" : ""}`));
}

function goToAddress() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const step = clamp(parseInt(fragment.get("step"), 10) || 0, 0, last);
  setQuiz(fragment.has("quiz"), step === quiz.step ? quiz.from : step); // a reload is no new link
  go(quiz.on && !fragment.has("step") ? last : step); // it stops at the first open question
}
