// The course: a list with the progress, and one exercise with its lesson, editor and hints.

import { exercises, practice } from "built/course.json";

import { $, element, offerThemes } from "../dom.js";
import { Editor, interrupt, whileStoppable } from "../editor.js";
import { append, cleaned, failure, rendered } from "../outputs.js";
import { ask, start } from "../python.js";
import { recalled, remember } from "../storage.js";
import * as store from "./store.js";
import { downloadZip, loadZip } from "./zip.js";

const HEADINGS = { pass: "Right", fail: "Not yet", todo: "Still to do", error: "Not graded" };
const NO_SEED = "<p>This code has no line PROBLEM with its seed. Press New problem.</p>";
const LEAVING =
  "Your download will hold the new problem, and not the one with the seed SEED. " +
  "To get that one back with your work, type SEED as the seed.";
const TIME_LIMIT = 10; // seconds, for Run and Check, as on the command line
const RANGE = /(\d+)(?:\s*(?:[-–—]|\.\.|to)\s*(\d+))?/g;
const LEVEL = /p(?:ractice)?[ _-]?(\d)/gi;
const NOTHING_SHOWN = "Done, with nothing to show. Check tells you whether it is right.";

const panel = $("#exercise");
const output = $(".output", panel);
const part = partSetBy(partInAddress());
const assigned = part ?? exercises; // the progress counts these
const listed = part ?? [...exercises, ...practice];
let current;
let shownProblem;
let isLoading = false;

const editor = new Editor(panel, (text) => {
  store.save(current.name, text);
  dropVerdict();
  followProblem();
  showProgress();
});

/** It was on the code as it stood before. */
function dropVerdict() {
  $(".grade", output)?.remove();
}

/** A part stays set while the student wanders about the site in this tab. */
function partInAddress() {
  const given = new URLSearchParams(location.search).get("only");
  const only = given ?? recalled("only") ?? "";
  const search = only && `?${new URLSearchParams({ only })}`;
  if (only && !given) history.replaceState(null, "", search + location.hash);
  remember("only", only);
  $(".to-course").search = search;
  $("#whole").hidden = !only;
  return only;
}

/** The part of the course that a link sets, such as "1-10, 15, P2". It is null for none. */
function partSetBy(only) {
  $("#only").value = only;
  const levels = [...only.matchAll(LEVEL)].map(([, level]) => Number(level));
  const ranges = [...only.replace(LEVEL, "").matchAll(RANGE)];
  const chosen = exercises.filter(({ number }) =>
    ranges.some(([, first, last = first]) => number >= first && number <= last),
  );
  chosen.push(...practice.filter(({ level }) => levels.includes(level)));
  if (only && !chosen.length) say(`No exercise has the number “${only}”, so here are all of them.`);
  return chosen.length ? chosen : null;
}

function say(words) {
  $("#news").textContent = words;
}

function showProgress() {
  const done = assigned.filter(store.hasPassed).length;
  Object.assign($("#progress"), { max: assigned.length, value: done });
  $("#done").textContent = `${done} of ${assigned.length} done`;
  listed.forEach((exercise, i) => {
    const link = $("#list").children[i];
    const status = store.hasPassed(exercise) ? "done" : store.isBegun(exercise) ? "begun" : "";
    link.className = status;
    link.ariaLabel = `${exercise.number}. ${exercise.title}${status && `, ${status}`}`;
    link.ariaCurrent = exercise === current ? "page" : null;
  });
  const isStuck = store.hintsSeen(current.name) >= current.hints;
  $("#hint").hidden = isStuck;
  $("#solution").hidden = Boolean(part) || !(isStuck || store.hasPassed(current));
  $("#draw").hidden = !current.level;
  $(".writing", panel).hidden = !store.addressOf(current) && !store.isBegun(current);
}

function followAddress() {
  if (!isLoading) interrupt(panel).then(() => $(".verdict:not(.grade)", output)?.remove());
  const wanted = listed.find(({ number }) => `#${number}` === location.hash);
  current = wanted ?? assigned.find((each) => !store.hasPassed(each)) ?? assigned[0];
  history.replaceState(null, "", `#${current.number}`);
  $("#title").textContent = `${current.number}. ${current.title}`;
  $("#lesson").replaceChildren(cleaned(current.lesson));
  for (const each of [output, $("#hints"), $("#worked")]) each.replaceChildren();
  shownProblem = store.addressOf(current);
  followProblem();
  showSource();
  showProgress();
  showHints();
  $("#list [aria-current]").scrollIntoView({ block: "nearest", inline: "nearest" });
}

function showSource() {
  dropVerdict();
  editor.open(store.sourceOf(current), store.keyOf(current.name, "source"));
  editor.foldDocstring(); // it is the lesson, and stays in the file so that line numbers agree
}

/** Show Python's answer about the current exercise, unless the student has moved on by then. */
async function askAbout(request, args, container, toElements) {
  const name = store.addressOf(current);
  const parts = await ask(request, { name, ...args }).then(toElements, (error) => [failure(error)]);
  if (name === store.addressOf(current)) container.replaceChildren(...parts);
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
  const name = store.addressOf(exercise);
  if (!name) return { status: "error", message: NO_SEED };
  const answer = { name, source, seconds: TIME_LIMIT };
  const result = await ask("grade", answer, onOutput).catch(asFailure);
  store.write(exercise.name, "passed", result.status === "pass" ? source : "");
  showProgress();
  return result;
}

/** An answer that never ends, or that crashes Python, is a wrong answer. */
function asFailure(error) {
  if (error.how !== "cut off") throw error;
  const { message: cause, line } = error;
  return { status: "fail", message: element("p", {}, cause).outerHTML, cause, line };
}

/** Run the code as a program, with its demo. */
async function runDemo() {
  const code = editor.text;
  output.replaceChildren();
  editor.mark();
  const line = await ask("run", { code, seconds: TIME_LIMIT }, (shown) => append(output, shown));
  if (!output.firstChild) append(output, { kind: "text", data: NOTHING_SHOWN });
  output.scrollIntoView({ block: "nearest" });
  if (editor.text === code) editor.mark(line, "The error is below.");
}

async function check() {
  const [exercise, code] = [current, editor.text];
  output.replaceChildren();
  editor.mark();
  const { status, message, line } = await grade(exercise, (shown) => append(output, shown));
  if (exercise !== current || editor.text !== code) return;
  editor.mark(line, "The verdict is below.");
  const heading = element("h2", {}, HEADINGS[status]);
  const className = `verdict grade ${status}`;
  const verdict = element("div", { className }, heading, cleaned(message));
  if (status === "pass") verdict.append(wayOn());
  output.append(verdict);
  verdict.scrollIntoView({ block: "nearest" });
}

function wayOn() {
  if (!assigned.includes(current)) return element("p", {}, "For another, press New problem.");
  const left = assigned.filter((each) => !store.hasPassed(each));
  const next = left.find((each) => each.number > current.number) ?? left[0];
  if (!next) return element("p", {}, "All done. To hand it in, download your work.");
  return element("a", { href: `#${next.number}`, className: "button" }, `Next: ${next.title} →`);
}

/** Open a practice problem: as the student left it, or with `afresh` as its starter. */
async function draw(seed, afresh) {
  const [exercise, old] = [current, store.addressOf(current)];
  const { starter, address, error } = await ask("problem", { level: exercise.level, seed }).catch(
    (failed) => ({ error: failed.message }),
  );
  if (exercise !== current) return;
  if (error) return ($("#seed-news").textContent = `No problem was drawn: ${error}.`);
  const mayBeSet = old && address !== old && store.read(old, "typed");
  if (mayBeSet && !confirm(LEAVING.replaceAll("SEED", seedIn(old)))) return;
  if (old) store.write(old, "work", editor.text);
  if (seed.trim() && !afresh) store.write(address, "typed", true);
  store.write(exercise.name, "problem", address);
  $("#seed").value = "";
  editor.replace((!afresh && store.read(address, "work")) || starter);
  editor.foldDocstring();
}

const seedIn = (address) => address?.split(":")[1] ?? "";

/** Hints and a solution belong to one problem, and an edit may bring in another. */
function followProblem() {
  const address = store.addressOf(current);
  $("#seed-news").textContent = seedIn(address) && `This problem has the seed ${seedIn(address)}.`;
  if (address === shownProblem) return;
  shownProblem = address;
  store.write(current.name, "hints", 0);
  for (const each of [output, $("#hints"), $("#worked")]) each.replaceChildren();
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
  const stuck = [];
  try {
    for (const exercise of loaded.filter((each) => !store.hasPassed(each))) {
      say(`${news} Checking exercise ${exercise.number}…`);
      const { cause } = await grade(exercise, () => {});
      if (cause) stuck.push(`Exercise ${exercise.number}: ${cause}`);
    }
  } finally {
    say([news, ...stuck].join(" "));
  }
}

$("#list").append(
  ...listed.map(({ number, title }) =>
    element("a", { href: `#${number}` }, element("b", {}, number), element("span", {}, title)),
  ),
);
$(".run", panel).onclick = () => whileStoppable(panel, check);
$(".demo", panel).onclick = () => whileStoppable(panel, runDemo);
$("#hint").onclick = () => {
  store.write(current.name, "hints", store.hintsSeen(current.name) + 1);
  showProgress();
  showHints();
  if ($("#hint").hidden) $(part ? "#reset" : "#solution").focus();
};
$("#solution").onclick = () =>
  askAbout("solution", {}, $("#worked"), (code) => [
    element("h2", {}, "A solution"),
    element("pre", {}, code),
  ]);
$("#reset").onclick = () => {
  if (!confirm("Replace your code with the starter? Yours stays under “Earlier drafts”.")) return;
  if (current.level) return draw(seedIn(store.addressOf(current)), true);
  editor.replace(current.starter);
  editor.foldDocstring();
};
$("#draw").onsubmit = (event) => {
  event.preventDefault();
  draw($("#seed").value);
};
$("#download").onclick = () => downloadZip(assigned, Boolean(part));
$("#load").onclick = () => $("#file").click();
$("#file").onchange = async ({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again
  await interrupt(panel);
  isLoading = true;
  await whileStoppable(panel, () => load(file));
  isLoading = false;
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
