"use strict";
const { resolve } = require("path");
const { send, unique } = require("../channel.cjs");
const { claim, nameOf, explain, report, titlePattern } = require("../reporting.cjs");
const packages = require("../packages.cjs");

const adapted = new WeakSet();
let unloaded = 0;

function keepGoing(suite) {
  suite.bail(false);
  suite.suites.forEach(keepGoing);
}

function listen(runner) {
  const name = (test) => nameOf(test.file || (test.parent && test.parent.file), test.fullTitle());
  const keys = new Map(); // A retry is a copy of the test.
  const key = (test) => {
    const first = (test.retriedTest && test.retriedTest()) || test;
    return keys.get(first) || keys.set(first, unique()).get(first);
  };
  send("runner", "mocha");
  keepGoing(runner.suite);
  runner.failures += unloaded; // The exit code.
  if (titlePattern) runner.grep(new RegExp(titlePattern), false);
  runner.on("test", (test) => {
    if (!test.isPending()) send("start", key(test), name(test));
    packages.enterTest(name(test));
  });
  runner.on("test end", packages.leaveTest);
  runner.on("pass", (test) => report(name(test), "passed", "", key(test)));
  runner.on("pending", (test) => report(name(test), "skipped", "", key(test)));
  runner.on("fail", (test, error) => report(name(test), test.type === "test" ? "failed" : "error", explain(error), key(test)));
  runner.once("end", packages.flush);
  runner.once("end", () => (process.env.GREENBUMP_REPORTER = "any")); // A parallel worker runs file after file.
}

exports.adaptRunner = ({ prototype }) => {
  if (!prototype || !prototype.runSuite || adapted.has(prototype)) return;
  adapted.add(prototype);
  const { run } = prototype;
  prototype.run = function (...parameters) {
    if (claim()) listen(this);
    return run.apply(this, parameters);
  };
};

// mocha gives up at the first file that fails to load. Here the others still run.
exports.adaptLoading = ({ prototype }) => {
  const { loadFilesAsync } = prototype;
  if (!loadFilesAsync || adapted.has(prototype) || process.env.GREENBUMP_REPORTER !== "any") return;
  adapted.add(prototype);
  prototype.loadFilesAsync = async function (...parameters) {
    const { files } = this;
    for (const file of files) {
      this.files = [file];
      await loadFilesAsync.apply(this, parameters).catch((error) => {
        console.error(error);
        report(nameOf(resolve(file)), "error", explain(error));
        unloaded += 1;
      });
    }
    this.files = files;
  };
};
