"use strict";
const { claim, nameOf, titlePattern } = require("../reporting.cjs");
const packages = require("../packages.cjs");

const watched = new WeakSet();

exports.adaptArguments = () => {
  if (!claim()) return;
  const given = (option) => process.argv.some((word) => word.startsWith(option));
  if (!given("--reporter")) process.argv.push("--reporter=default");
  if (!given("--coverage")) process.argv.push("--coverage.enabled=false");
  if (titlePattern && !given("-t") && !given("--testNamePattern")) process.argv.push(`--testNamePattern=${titlePattern}`);
  process.argv.push(`--reporter=${require.resolve("./vitest-reporter.mjs")}`);
};

exports.nameOfTask = (task) => {
  const titles = [];
  for (let each = task; each && !each.filepath; each = each.suite) titles.unshift(each.name);
  return nameOf(task.filepath || task.file.filepath, task.filepath ? undefined : titles.filter(Boolean).join(" "));
};

function lastTest(task) {
  if (task.mode !== "run" && task.tasks === undefined) return undefined;
  return task.tasks ? [...task.tasks].reverse().reduce((found, each) => found || lastTest(each), undefined) : task;
}

// A worker keeps the task that it is running in `current`.
exports.watch = (worker) => {
  if (watched.has(worker)) return;
  watched.add(worker);
  let current = worker.current;
  Object.defineProperty(worker, "current", {
    configurable: true,
    enumerable: true,
    get: () => current,
    set(task) {
      if (current && current.type === "test") {
        if (current === lastTest(current.file)) packages.flush();
        packages.leaveTest();
      }
      current = task;
      if (task && task.type === "test") packages.enterTest(exports.nameOfTask(task));
    },
  });
};
