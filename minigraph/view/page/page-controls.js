// The theme, the buttons and the keys. This file comes last, and starts the page.

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)"); // in a frame, the notebook's theme
const systemTheme = () => (prefersDark.matches ? "dark" : "light");
let chosenTheme = ifAllowed(() => localStorage.getItem("minigraph-theme"));
const showTheme = () => (root.dataset.theme = chosenTheme || systemTheme());

// Whoever switches back to the system's theme follows the system again.
function toggleTheme() {
  const other = root.dataset.theme === "dark" ? "light" : "dark";
  chosenTheme = other === systemTheme() ? "" : other;
  ifAllowed(() => localStorage.setItem("minigraph-theme", chosenTheme));
  showTheme();
}

function toggleFullScreen() {
  if (document.fullscreenElement) document.exitFullscreen();
  else if (document.fullscreenEnabled) root.requestFullscreen();
}

const buttons = {
  back: () => go(at - 1),
  next: () => (isOpen(at) ? check() : go(at + 1)),
  quiz: toggleQuiz,
  review,
  retake,
  theme: toggleTheme,
  full: toggleFullScreen,
  "zoom-in": () => zoom(1.25),
  "zoom-out": () => zoom(0.8),
  fit,
};
const nudge = (right, down) => () => pan(-80 * unit() * right, -80 * unit() * down);
const keys = {
  ArrowLeft: buttons.back,
  ArrowRight: buttons.next,
  Enter: buttons.next,
  PageUp: buttons.back, // what a presenter's clicker sends
  PageDown: buttons.next,
  Home: () => go(0),
  End: () => go(last),
  ArrowUp: nudge(0, -1),
  ArrowDown: nudge(0, 1),
  "Shift+ArrowUp": nudge(0, -1),
  "Shift+ArrowDown": nudge(0, 1),
  "Shift+ArrowLeft": nudge(-1, 0),
  "Shift+ArrowRight": nudge(1, 0),
  q: buttons.quiz,
  d: buttons.theme,
  f: buttons.full,
  "+": buttons["zoom-in"],
  "=": buttons["zoom-in"],
  "-": buttons["zoom-out"],
  0: buttons.fit,
  ...Object.fromEntries([1, 2, 3, 4].map((number) => [number, () => choose(number - 1)])),
};

function nameOf({ key, shiftKey }) {
  return key.length === 1 ? key.toLowerCase() : `${shiftKey ? "Shift+" : ""}${key}`;
}

// Whether the element with the focus has its own use for a key.
function isTaken(key, target) {
  if (target !== byId("guess")) return key === "Enter" && target instanceof HTMLButtonElement;
  return !(target.value ? /^Page/ : /^Page|Arrow|^q$/).test(key);
}

function press(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = nameOf(event);
  if (key === "Escape") return event.target.blur();
  if (!Object.hasOwn(keys, key) || isTaken(key, event.target)) return;
  event.preventDefault(); // or a focused slider would take a second step
  keys[key]();
}

for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
byId("quiz").hidden = !steps.some((step) => step?.edge?.question);
byId("full").hidden = !document.fullscreenEnabled;
byId("slider").max = last;
byId("slider").addEventListener("input", (event) => go(event.target.valueAsNumber));
addEventListener("keydown", press);
addEventListener("hashchange", goToAddress);
prefersDark.addEventListener("change", showTheme);

showTheme();
goToAddress();
