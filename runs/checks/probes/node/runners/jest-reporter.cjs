"use strict";
const { send } = require("../channel.cjs");
const { nameOf, explain, report, numbering } = require("../reporting.cjs");

const outcomeOf = ({ status, failing }) => (status === "failed" ? status : status === "passed" && !failing ? status : "skipped");

module.exports = class Reporter {
  onRunStart() {
    send("runner", "jest");
    this.early = numbering();
    this.final = numbering();
  }

  // Keeps what has passed so far, in case the process dies before the file ends.
  onTestCaseResult({ path }, test) {
    const name = nameOf(path, test.fullName);
    if (outcomeOf(test) === "passed") report(name, "passed", "", this.early(name));
  }

  onTestResult({ path }, { testResults, testExecError, failureMessage }) {
    if (testExecError) report(nameOf(path), "error", failureMessage || explain(testExecError));
    for (const test of testResults) {
      const name = nameOf(path, test.fullName);
      report(name, outcomeOf(test), test.failureMessages.join("\n"), this.final(name));
    }
  }
};
