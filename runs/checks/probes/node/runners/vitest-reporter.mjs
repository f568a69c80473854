import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const { send } = require("../channel.cjs");
const { explain, report } = require("../reporting.cjs");
const { nameOfTask } = require("./vitest.cjs");

function tell(task) {
  const { state, errors = [] } = task.result || {};
  const [name, key, message] = [nameOfTask(task), `${process.pid} ${task.id}`, errors.map(explain).join("\n")];
  if (task.tasks) {
    if (errors.length) report(name, "error", message, key);
    task.tasks.forEach(tell);
  } else if (state === "run") {
    send("start", key, name);
  } else {
    report(name, state === "fail" ? "failed" : state === "pass" && !task.fails ? "passed" : "skipped", message, key);
  }
}

export default class Reporter {
  onInit(vitest) {
    send("runner", "vitest");
    for (const { config } of [vitest, ...(vitest.projects || [])]) config.bail = 0;
  }

  // From vitest 3.
  onTestModuleEnd({ task }) {
    tell(task);
  }

  // Until vitest 3.
  onFinished(files = []) {
    files.forEach(tell);
  }
}
