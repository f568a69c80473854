// Runs inside jest's own sandbox, and tells the trace where each test starts and ends.
"use strict";
const trace = process.greenbumpTrace && process.greenbumpTrace();

if (trace && typeof beforeEach === "function" && typeof expect === "function" && expect.getState) {
  const { getState } = expect;
  beforeEach(() => trace.enterTest(getState().testPath, getState().currentTestName));
  afterEach(() => trace.leaveTest());
  afterAll(() => trace.flush());
}
