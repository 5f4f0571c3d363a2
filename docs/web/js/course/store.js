// A student's work, in the browser's localStorage. docs/internals/site.md has the format.
//
// Every read goes to the storage, and each field of each exercise has a key of its own. So two
// tabs never write over each other with an old copy.

import { $, ifAllowed } from "../dom.js";

const PREFIX = "minigraph-course/1/";
const unsaved = new Map(); // what the browser refused to store

export function read(name, field) {
  const key = `${PREFIX}${name}/${field}`;
  return unsaved.get(key) ?? ifAllowed(() => localStorage.getItem(key)) ?? null;
}

export function write(name, field, value) {
  const key = `${PREFIX}${name}/${field}`;
  if (store(key, value)) unsaved.delete(key);
  else unsaved.set(key, String(value));
  $("#unsaved").hidden = unsaved.size === 0;
}

function store(key, value) {
  return ifAllowed(() => {
    localStorage.setItem(key, value);
    return true;
  });
}

export const sourceOf = (exercise) => read(exercise.name, "source") ?? exercise.starter;
export const isBegun = (exercise) => sourceOf(exercise) !== exercise.starter;
export const hasPassed = (exercise) => read(exercise.name, "passed") === sourceOf(exercise);
export const savedAt = (name) => new Date(Number(read(name, "saved")) || Date.now());
export const hintsSeen = (name) => Number(read(name, "hints")) || 0;

export function save(name, source, time = Date.now()) {
  write(name, "source", source);
  write(name, "saved", time);
}

/** The names of all exercises with work, also of those that the site no longer has. */
export function namesWithWork() {
  const keys = [...(ifAllowed(() => Object.keys(localStorage)) ?? []), ...unsaved.keys()];
  const own = keys.filter((key) => key.startsWith(PREFIX) && key.endsWith("/source"));
  return own.map((key) => key.slice(PREFIX.length, -"/source".length));
}

/** Say at once if nothing can be stored, and call `onChange` when another tab may have written. */
export function watch(onChange) {
  $("#unsaved").hidden = Boolean(store(`${PREFIX}opened`, Date.now()));
  for (const event of ["storage", "focus", "pageshow"]) addEventListener(event, onChange);
  addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
}
