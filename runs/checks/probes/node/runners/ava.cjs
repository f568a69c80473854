// Listens to what each of ava's workers tells its parent.
"use strict";
const { MessagePort, workerData } = require("worker_threads");
const { send, unique } = require("../channel.cjs");
const { claim, nameOf, explain, report, titles } = require("../reporting.cjs");
const packages = require("../packages.cjs");

const CRASHES = ["uncaught-exception", "unhandled-rejection", "hook-failed", "internal-error", "process-exit"];
const worker = unique();
let unfinished = 0;

function file() {
  if (workerData && workerData.options) return workerData.options.file;
  const holder = Object.keys(require.cache).find((path) => /\/ava\/lib\/worker\/options\.c?js$/.test(path));
  return require(holder).get().file;
}

function hear({ type, title, err, knownFailing, skip, todo }) {
  const key = `${worker} ${title}`; // ava refuses equal titles in one file.
  const tell = (outcome, message) => report(nameOf(file(), title), outcome, message, key);
  const details = err && (err.formattedDetails || err.values || []).map((each) => `${each.label}\n${each.formatted}`);
  if (type === "test-passed") tell(knownFailing ? "skipped" : "passed");
  else if (type === "test-failed") tell("failed", [...details, explain(err)].join("\n"));
  else if (type === "selected-test" && (skip || todo)) tell("skipped");
  else if (CRASHES.includes(type)) report(nameOf(file()), "error", explain(err || type));
  // Tests overlap, so the trace does not tell them apart.
  if (type === "selected-test" && !skip && !todo) {
    unfinished += 1;
    send("start", key, nameOf(file(), title));
    packages.cut(false);
  } else if (/^test-(passed|failed)$/.test(type) && --unfinished === 0) packages.flush();
}

exports.adaptArguments = () => {
  if (process.env.GREENBUMP_REPORTER !== "any" || process.argv.includes("--")) return;
  process.argv.push("--no-fail-fast");
  // A leading "!" would negate the pattern.
  process.argv.push(...titles.map((title) => `--match=${title.replace(/^!/, "*")}`));
  // It starts all tests of a file at once and gives up after ten quiet seconds, which a busy machine exceeds.
  if (!process.argv.some((word) => /^(--timeout|-T)/.test(word))) process.argv.push("--timeout=5m");
};

exports.watch = () => {
  if (!claim()) return;
  const [holder, method] = workerData ? [MessagePort.prototype, "postMessage"] : [process, "send"];
  const original = holder[method];
  holder[method] = function (message, ...rest) {
    if (message && message.ava) hear(message.ava);
    return original.call(this, message, ...rest);
  };
};
