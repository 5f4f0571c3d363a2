// The page's end of the worker. Requests wait in a queue, and `glue/` answers them one at a time.

import { $ } from "./dom.js";

// The query names this build, so that a cached worker of an earlier one is not used.
const WORKER = new URL(`worker.js${new URL(import.meta.url).search}`, import.meta.url);
let queue = [];
let worker;
let isReady;

/** Call a function of `glue/`. A request that runs the reader's code takes `onOutput`. */
export function ask(name, args, onOutput) {
  if (!worker) start();
  return new Promise((resolve, reject) => {
    queue.push({ request: JSON.stringify([name, args]), onOutput, resolve, reject });
    if (queue.length === 1) sendNext();
  });
}

/** Stop the reader's code, whether it runs or waits. */
export const stop = () => drop((job) => job.onOutput, "Stopped. What you typed is still here.");

/** A running request can only be ended with its worker, so then another starts. */
function drop(isDropped, message) {
  const dropped = queue.filter(isDropped);
  if (isReady && dropped.includes(queue[0])) start();
  queue = queue.filter((job) => !dropped.includes(job));
  for (const { reject } of dropped) reject(new Error(message));
}

export function start() {
  worker?.terminate();
  isReady = false;
  showState("loading", "Loading Python…");
  worker = new Worker(WORKER, { type: "module" });
  worker.onmessage = ({ data }) => receive(data);
  worker.onerror = (event) => receive({ failure: event.message ?? "its script did not load" });
}

function sendNext() {
  if (isReady && queue.length) worker.postMessage(queue[0].request);
}

function receive(message) {
  if ("progress" in message) {
    $("#loading progress").value = message.progress;
  } else if ("ready" in message) {
    isReady = true;
    showState("ready", "");
    sendNext();
  } else if ("output" in message) {
    queue[0]?.onOutput?.(message.output);
  } else if ("result" in message) {
    queue.shift()?.resolve(message.result);
    sendNext();
  } else if (isReady) {
    drop((_, i) => i === 0, `Python could not go on, and starts afresh: ${message.failure}`);
  } else {
    worker?.terminate();
    worker = null; // the next request tries again
    const words = `Python could not be loaded (${message.failure}).`;
    showState("failed", `${words} Check the connection, and reload the page.`);
    drop(() => true, words);
  }
}

function showState(state, words) {
  document.body.dataset.python = state;
  $("#loading span").textContent = words;
  $("#loading progress").value = 0;
}

/** Wrap an async function, so that of the calls made while it runs only the last is carried out. */
export function latestOnly(action) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      await action().catch(reportError);
    }
    isRunning = false;
  };
}
