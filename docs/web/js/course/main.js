// The course: a list with the progress, and one exercise with its lesson, editor and hints.

import { exercises } from "built/course.json";

import { $, element, offerThemes } from "../dom.js";
import { Editor, whileStoppable } from "../editor.js";
import { append, cleaned, failure, rendered } from "../outputs.js";
import { ask, start } from "../python.js";
import * as store from "./store.js";
import { downloadZip, loadZip } from "./zip.js";

const HEADINGS = { pass: "Right", fail: "Not yet", todo: "Still to do", error: "Not graded" };

const panel = $("#exercise");
const output = $(".output", panel);
const assigned = assignedBy(new URLSearchParams(location.search).get("only") ?? "");
let current;

const editor = new Editor(panel, (text) => {
  store.save(current.name, text);
  showProgress();
});

/** The part of the course that a link sets, such as "1-10, 15". */
function assignedBy(only) {
  $("#only").value = only;
  const ranges = [...only.matchAll(/(\d+)(?:\s*(?:[-–—]|\.\.|to)\s*(\d+))?/g)];
  const part = exercises.filter(({ number }) =>
    ranges.some(([, first, last = first]) => number >= first && number <= last),
  );
  if (only && !part.length) say(`No exercise has the number “${only}”, so here are all of them.`);
  return part.length ? part : exercises;
}

function say(words) {
  $("#news").textContent = words;
}

function showProgress() {
  const done = assigned.filter(store.hasPassed).length;
  Object.assign($("#progress"), { max: assigned.length, value: done });
  $("#done").textContent = `${done} of ${assigned.length} done`;
  assigned.forEach((exercise, i) => {
    const link = $("#list").children[i];
    const status = store.hasPassed(exercise) ? "done" : store.isBegun(exercise) ? "begun" : "";
    link.className = status;
    link.ariaLabel = `${exercise.number}. ${exercise.title}${status && `, ${status}`}`;
    link.ariaCurrent = exercise === current ? "page" : null;
  });
  const isStuck = store.hintsSeen(current.name) >= current.hints;
  $("#hint").hidden = isStuck;
  $("#solution").hidden = !isStuck && !store.hasPassed(current);
}

function followAddress() {
  const wanted = assigned.find(({ number }) => `#${number}` === location.hash);
  current = wanted ?? assigned.find((each) => !store.hasPassed(each)) ?? assigned[0];
  history.replaceState(null, "", `#${current.number}`);
  $("#title").textContent = `${current.number}. ${current.title}`;
  $("#lesson").replaceChildren(cleaned(current.lesson));
  for (const part of [output, $("#hints"), $("#worked")]) part.replaceChildren();
  showSource();
  showProgress();
  showHints();
  $("#list [aria-current]").scrollIntoView({ block: "nearest", inline: "nearest" });
}

function showSource() {
  editor.open(store.sourceOf(current));
  editor.foldDocstring(); // it is the lesson, and stays in the file so that line numbers agree
}

/** Show Python's answer about the current exercise, unless the student has moved on by then. */
async function askAbout(request, args, container, toElements) {
  const { name } = current;
  const parts = await ask(request, { name, ...args }).then(toElements, (error) => [failure(error)]);
  if (name === current.name) container.replaceChildren(...parts);
}

function showHints() {
  const count = store.hintsSeen(current.name);
  const asBox = (parts, i) => {
    const heading = element("h2", {}, `Hint ${i + 1} of ${current.hints}`);
    return element("div", { className: "hint" }, heading, ...parts.map(rendered));
  };
  if (count) askAbout("hints", { count }, $("#hints"), (hints) => hints.map(asBox));
}

async function grade(exercise, onOutput) {
  const source = store.sourceOf(exercise);
  const result = await ask("grade", { name: exercise.name, source }, onOutput);
  store.write(exercise.name, "passed", result.status === "pass" ? source : "");
  showProgress();
  return result;
}

async function check() {
  const exercise = current;
  output.replaceChildren();
  const { status, message } = await grade(exercise, (printed) => {
    if (exercise === current) append(output, printed);
  });
  if (exercise !== current) return;
  const heading = element("h2", {}, HEADINGS[status]);
  const verdict = element("div", { className: `verdict ${status}` }, heading, cleaned(message));
  if (status === "pass") verdict.append(wayOn());
  output.append(verdict);
  verdict.scrollIntoView({ block: "nearest" });
}

function wayOn() {
  const left = assigned.filter((each) => !store.hasPassed(each));
  const next = left.find((each) => each.number > current.number) ?? left[0];
  if (!next) return element("p", {}, "All done. To hand it in, download your work.");
  return element("a", { href: `#${next.number}`, className: "button" }, `Next: ${next.title} →`);
}

/** A pass is never taken on trust: what comes from a zip is graded again. */
async function load(file) {
  say(`Reading ${file.name}…`);
  const loaded = await loadZip(file).catch((error) =>
    say(`Nothing was loaded from ${file.name}: ${error.message}`),
  );
  if (!loaded) return;
  followAddress();
  const news = `Loaded ${loaded.length} ${loaded.length === 1 ? "answer" : "answers"}.`;
  try {
    for (const exercise of loaded.filter((each) => !store.hasPassed(each))) {
      say(`${news} Checking exercise ${exercise.number}…`);
      await grade(exercise, () => {});
    }
  } finally {
    say(news);
  }
}

$("#list").append(
  ...assigned.map(({ number, title }) =>
    element("a", { href: `#${number}` }, element("b", {}, number), element("span", {}, title)),
  ),
);
$(".run", panel).onclick = () => whileStoppable(panel, check);
$("#hint").onclick = () => {
  store.write(current.name, "hints", store.hintsSeen(current.name) + 1);
  showProgress();
  showHints();
  if ($("#hint").hidden) $("#solution").focus();
};
$("#solution").onclick = () =>
  askAbout("solution", {}, $("#worked"), (code) => [
    element("h2", {}, "A solution"),
    element("pre", {}, code),
  ]);
$("#reset").onclick = () => {
  if (!confirm("Replace your code with the starter? Undo in the editor brings it back.")) return;
  editor.replace(current.starter);
  editor.foldDocstring();
};
$("#download").onclick = () => downloadZip(assigned);
$("#load").onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again
  if (panel.ariaBusy === "true") say("A check is running. Stop it, and load the zip again.");
  else whileStoppable(panel, () => load(file));
};
addEventListener("hashchange", () => {
  followAddress();
  $("#title").focus();
});

offerThemes();
start();
followAddress();
store.watch(() => {
  if (editor.text !== store.sourceOf(current)) showSource();
  showProgress();
});
