// Which watched lines ran, from breakpoints that are removed when first hit. Source maps are followed.
"use strict";
const { readFileSync } = require("fs");
const { SourceMap } = require("module");
const { dirname, resolve } = require("path");
const { request, sendOnce, toPath, inRepository } = require("./channel.cjs");
const packages = require("./packages.cjs");

const breakpoints = new Map();
const watching = Object.keys(request.lines).length > 0;
let post;

function start(poster, session) {
  post = poster;
  session.on("Debugger.paused", ({ params }) => {
    for (const breakpointId of params.hitBreakpoints || []) {
      post("Debugger.removeBreakpoint", { breakpointId });
      (breakpoints.get(breakpointId) || []).forEach((place) => sendOnce("line", ...place, process.env.GREENBUMP_TEST || ""));
    }
    packages.cut(false);
    post("Debugger.resume");
  });
}

function parsed({ scriptId, url, sourceMapURL, isModule }) {
  const file = inRepository(url);
  if (!file) return;
  const map = watching && sourceMapURL ? readMap(toPath(url), sourceMapURL) : null;
  const stops = new Map();
  if (map ? map.files.some((each) => request.lines[each]) : request.lines[file]) {
    for (const location of locations(scriptId)) {
      if (location.type === "return") {
        release(location);
        continue;
      }
      const [source, line] = map ? map.origin(location) : [file, location.lineNumber + 1];
      if (!(request.lines[source] || []).includes(line)) continue;
      // A call on the line is better proof than the statement that holds it, which may only define a function.
      const held = stops.get(`${source}:${line}`);
      if (!held || (held.location.type !== "call" && location.type === "call")) {
        stops.set(`${source}:${line}`, { location, place: [source, line] });
      }
    }
  }
  stops.forEach(({ location, place }) => stopAt(location, [place]));
  if (isModule) {
    // Its first statement runs once its imports have loaded.
    const start = { scriptId, lineNumber: 0, columnNumber: 0 };
    const found = post("Debugger.getPossibleBreakpoints", { start, restrictToFunction: true }).locations || [];
    const first = found[parseInt(process.versions.node) < 20 ? 1 : 0]; // Older ones list a step before the imports.
    if (first) stopAt(first, []);
  }
}

function stopAt({ scriptId, lineNumber, columnNumber }, places) {
  const { breakpointId } = post("Debugger.setBreakpoint", { location: { scriptId, lineNumber, columnNumber } });
  if (breakpointId) breakpoints.set(breakpointId, places);
}

// V8 never optimises a function whose locations were asked for, until its last breakpoint is removed.
function release({ scriptId, lineNumber, columnNumber }) {
  const { breakpointId } = post("Debugger.setBreakpoint", { location: { scriptId, lineNumber, columnNumber } });
  post("Debugger.removeBreakpoint", { breakpointId });
}

function* locations(scriptId) {
  for (let start = { scriptId, lineNumber: 0, columnNumber: 0 }; ; ) {
    const page = post("Debugger.getPossibleBreakpoints", { start }).locations || [];
    yield* page;
    if (page.length < 1000) return; // V8 gives no more at a time.
    const last = page[page.length - 1];
    start = { ...last, columnNumber: last.columnNumber + 1 };
  }
}

function readMap(path, address) {
  try {
    const inline = address.startsWith("data:");
    const home = inline ? path : resolve(dirname(path), address);
    const payload = JSON.parse(inline ? Buffer.from(address.split(",")[1], "base64") : readFileSync(home));
    const name = (source) => inRepository(resolve(dirname(home), toPath(payload.sourceRoot || ""), toPath(source)));
    const map = new SourceMap(payload);
    const origin = ({ lineNumber, columnNumber }) => {
      const entry = map.findEntry(lineNumber, columnNumber);
      return entry.originalSource && entry.generatedLine === lineNumber ? [name(entry.originalSource), entry.originalLine + 1] : [];
    };
    return { files: payload.sources.map(name), origin };
  } catch {
    return { files: [] }; // Without its map, no line of generated code can be trusted.
  }
}

module.exports = { start, parsed };
