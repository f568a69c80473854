// Starts the probe in each Node process and worker thread of a check.
"use strict";
const { realpathSync } = require("fs");
const { Session } = require("inspector");
const Module = require("module");
const { isMainThread } = require("worker_threads");
const { request, sendOnce, inRepository } = require("./channel.cjs");
const lines = require("./lines.cjs");
const packages = require("./packages.cjs");

const adapter = (name) => require(`./runners/${name}.cjs`);
const names = new Set(Object.values(request.packages));
const RUNNERS = /^(jest|vitest|mocha|ava|chai|expect|tape)$/;

function program() {
  try {
    return realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}

function watchScripts() {
  const session = new Session();
  const post = (method, parameters) => {
    let answer;
    session.post(method, parameters, (_, result) => (answer = result)); // On its own thread, it answers at once.
    return answer || {};
  };
  try {
    session.connect();
  } catch {
    return; // The process that starts the files of `node --test` has no inspector.
  }
  packages.start(post);
  lines.start(post, session);
  session.on("Debugger.scriptParsed", ({ params }) => {
    packages.parsed(params);
    lines.parsed(params);
    if (params.url === "node:test") adapter("node-test").watch();
    else if (/\/node_modules\/ava\/lib\/worker\/(base|subprocess)\.js$/.test(params.url)) adapter("ava").watch();
    else if (globalThis.__vitest_worker__ && inRepository(params.url)) adapter("vitest").watch(globalThis.__vitest_worker__);
  });
  post("Debugger.enable");
}

function watchRequires() {
  const load = Module._load;
  Module._load = function (name, parent, ...rest) {
    const found = load.call(this, name, parent, ...rest);
    if (name === "jest-config") return adapter("jest").adapt(found);
    if (/\/runner(\.c?js)?$/.test(name) && parent && /\/node_modules\/mocha\//.test(parent.filename)) adapter("mocha").adaptRunner(found);
    if (/\/mocha(\.c?js)?$/.test(name) && typeof found === "function" && found.Runner) adapter("mocha").adaptLoading(found);
    if (parent && inRepository(parent.filename)) {
      if (names.has(name) || RUNNERS.test(name)) noteShadow(name, Module._resolveFilename(name, parent));
      packages.cut(false);
    }
    return found;
  };
}

function noteShadow(name, path) {
  const file = inRepository(path);
  if (file && names.has(name)) sendOnce("shadowed", name, file);
  else if (file) sendOnce("interference", `${file} is loaded in place of ${name}.`);
}

function watchWarnings() {
  const emitWarning = process.emitWarning;
  process.emitWarning = function (warning, kind, ...rest) {
    if (/Deprecat/.test(warning.name || (kind && kind.type) || kind)) {
      const places = String(new Error().stack).matchAll(/((?:file:\/\/)?\/[^\s():]+):(\d+):\d+/g);
      const place = [...places].find(([, path]) => inRepository(path));
      if (place) sendOnce("warning", `${inRepository(place[1])}:${place[2]}: ${warning.message || warning}`.slice(0, 500));
    }
    return emitWarning.call(this, warning, kind, ...rest);
  };
}

// Most assertion libraries of Node's own runner and of mocha come down to this module.
function guardAssertions() {
  const assert = require("assert");
  const before = [assert, assert.strict].map((part) => [part, { ...part }]);
  process.on("exit", () => {
    for (const [part, members] of before) {
      const changed = Object.keys(members).filter((name) => part[name] !== members[name]);
      changed.forEach((name) => sendOnce("interference", `Something replaces assert.${name}.`));
    }
  });
}

const main = isMainThread ? program() : "";
if (!/\/(npm|npx)-cli\.js$|\/(yarn|pnpm)\.c?js$/.test(main)) {
  if (/\/node_modules\/vitest\/vitest\.mjs$/.test(main)) adapter("vitest").adaptArguments();
  if (/\/node_modules\/ava\/(entrypoints\/)?cli\.m?js$/.test(main)) adapter("ava").adaptArguments();
  if (process.env.NODE_TEST_CONTEXT && isMainThread) adapter("node-test").watchFile();
  if (process.env.GREENBUMP_REPORTER === "any") guardAssertions();
  if (names.size || Object.keys(request.lines).length || process.env.GREENBUMP_REPORTER === "any") watchScripts();
  watchRequires();
  watchWarnings();
}
