// Which watched packages ran, from V8's function coverage. Counting blocks would slow tight loops threefold.
// Coverage cannot say who called, so time is cut into spans, and a span in which a package loads proves nothing.
"use strict";
const { realpathSync } = require("fs");
const { request, sendOnce, toPath } = require("./channel.cjs");

const now = process.hrtime.bigint;
const began = now();
const loaded = new Set();
const loading = new Set();
const proven = new Set();
const scripts = new Map();
let post, recording, busy;
let spent = 0n;
let test = process.env.GREENBUMP_TEST || "";
let attributing = false;

function ownerOf(url) {
  const path = toPath(url || "");
  const found = /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path);
  return found ? request.packages[found[0]] : undefined;
}

function start(poster) {
  post = poster;
  process.on("exit", () => recording && collect());
}

function parsed({ scriptId, url }) {
  const name = ownerOf(url);
  if (!name) return;
  if (loaded.has(name) && !loading.has(name) && !proven.has(name)) cut(true); // It may load more as it works.
  sendOnce("imported", name);
  scripts.set(scriptId, name);
  loaded.add(name);
  loading.add(name);
  if (isProgram(url)) ran(name);
}

function isProgram(url) {
  try {
    return toPath(url) === realpathSync(process.argv[1]);
  } catch {
    return false;
  }
}

function ran(name) {
  proven.add(name);
  sendOnce("ran", name, test);
}

// Ends a span. Unless forced, it does so only if a package without proof was loading.
function cut(forced) {
  if (busy || !(forced || [...loading].some((name) => !proven.has(name)))) return;
  busy = true;
  const from = now();
  if (recording) collect();
  const active = onStack();
  const settled = [...loading].filter((name) => !active.has(name));
  settled.forEach((name) => loading.delete(name));
  const wanted = attributing || [...loaded].some((name) => !proven.has(name));
  if (wanted && (!recording || settled.length || attributing)) {
    post("Profiler.enable");
    post("Profiler.stopPreciseCoverage"); // Without this, V8 loses sight of functions that have run before.
    post("Profiler.startPreciseCoverage", { callCount: false, detailed: false });
  } else if (recording && !wanted) {
    post("Profiler.stopPreciseCoverage");
  }
  recording = wanted;
  spent += now() - from;
  busy = false;
}

function collect() {
  const called = new Set();
  for (const { scriptId, functions } of post("Profiler.takePreciseCoverage").result || []) {
    const name = scripts.get(scriptId);
    for (const each of name ? functions.filter(({ ranges }) => ranges[0].count) : []) {
      if (!each.functionName && each.ranges[0].startOffset === 0) loading.add(name);
      else if (!loading.has(name) && !called.has(name) && isCall(scriptId, each)) called.add(name);
    }
  }
  [...called].filter((name) => !loading.has(name)).forEach(ran);
}

// Not a callback that the import left behind, nor a getter through which a bundler exports a name.
function isCall(scriptId, { functionName, ranges: [{ startOffset, endOffset }] }) {
  if (/^$|^get( |$)|^</.test(functionName) && !(functionName === "get" && endOffset - startOffset > 90)) return false;
  if (endOffset - startOffset > 90) return true;
  const { scriptSource = "" } = post("Debugger.getScriptSource", { scriptId });
  return !/^\(\)\s*=>\s*(\/\*.*\*\/\s*|\()*[\w$.]+\)?$/.test(scriptSource.slice(startOffset, endOffset));
}

function onStack() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: Infinity });
  const frames = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return Array.isArray(frames) ? new Set(frames.map((frame) => ownerOf(frame.getFileName()))) : new Set(loading);
}

// Telling tests apart costs a walk of the heap each, so it has a budget: a fifth of a second, and 3% beyond.
const affordable = () => spent < 200000000n + ((now() - began) * 3n) / 100n;

function enterTest(name) {
  attributing = loaded.size > 0 && affordable();
  if (loaded.size > 0 && !attributing) sendOnce("unobserved", name);
  cut(attributing);
  test = process.env.GREENBUMP_TEST = name;
}

function leaveTest() {
  const wasAttributing = attributing;
  attributing = false;
  cut(wasAttributing || (recording && affordable()));
  test = "";
  delete process.env.GREENBUMP_TEST;
}

// At the end of a file, whatever it costs: runners end their workers without notice.
const flush = () => cut(recording);

module.exports = { flush, start, parsed, cut, ownerOf, enterTest, leaveTest };
