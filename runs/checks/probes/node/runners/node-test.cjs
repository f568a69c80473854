// node:test takes reporters only at start-up. Its tests are async resources, which leads to their class.
"use strict";
const { createHook } = require("async_hooks");
const { send, unique } = require("../channel.cjs");
const { claim, nameOf, explain, report, isWanted } = require("../reporting.cjs");
const packages = require("../packages.cjs");

const keys = new WeakMap();
let claimed, watching, failed;

const isTest = (test) => test.parent && test.constructor.name === "Test";

function name(test) {
  const titles = [];
  for (let each = test; each.parent; each = each.parent) titles.unshift(each.name);
  return nameOf(process.argv[1], titles.join(" "));
}

function adapt(prototype) {
  const { run, postRun } = prototype;
  prototype.run = function (...parameters) {
    if (isTest(this) && !isWanted(name(this))) {
      Object.assign(this, { skipped: true, fn() {} });
    } else if (isTest(this)) {
      send("start", keys.set(this, unique()).get(this), name(this));
      packages.enterTest(name(this));
    }
    return run.apply(this, parameters);
  };
  prototype.postRun = function (...parameters) {
    // First, since this also starts the next test.
    if (isTest(this)) packages.leaveTest();
    if (isTest(this) && isTest(this.parent)) packages.enterTest(name(this.parent));
    const result = postRun.apply(this, parameters);
    if (isTest(this)) {
      const outcome = this.skipped || this.isTodo || this.expectFailure ? "skipped" : this.passed ? "passed" : "failed";
      failed = failed || outcome === "failed";
      report(name(this), outcome, explain(this.error && (this.error.cause || this.error)), keys.get(this) || unique());
    }
    return result;
  };
}

exports.watch = () => {
  const startsFiles = process.execArgv.includes("--test") && !process.env.NODE_TEST_CONTEXT;
  if (watching || startsFiles || !(claimed || claim())) return;
  watching = true;
  const hook = createHook({
    init(_id, kind, _trigger, resource) {
      if (kind !== "Test") return;
      hook.disable();
      adapt(Object.getPrototypeOf(resource));
    },
  }).enable();
};

// Under `node --test`, a file that fails outside its tests shows only in its exit code.
exports.watchFile = () => {
  claimed = claim();
  if (!claimed) return;
  let crash;
  process.on("uncaughtExceptionMonitor", (error) => (crash = error));
  process.on("exit", (code) => {
    if (code && !failed) report(nameOf(process.argv[1]), "error", explain(crash || `Exit code ${code}`));
    else if (!watching) report(nameOf(process.argv[1]), "passed");
  });
};
