// Adds a reporter and a set-up file to whatever configuration jest has read.
"use strict";
const { claim, nameOf, titlePattern } = require("../reporting.cjs");
const packages = require("../packages.cjs");

// Tests see a copy of `process`, which keeps this function.
Object.defineProperty(process, "greenbumpTrace", {
  value: () => ({ ...packages, enterTest: (file, title) => packages.enterTest(nameOf(file, title)) }),
});

exports.adapt = (jestConfig) => {
  async function readConfigs(...parameters) {
    const read = await jestConfig.readConfigs(...parameters);
    if (!claim()) return read;
    const reporters = [...(read.globalConfig.reporters || [["default", {}]]), [require.resolve("./jest-reporter.cjs"), {}]];
    const testNamePattern = titlePattern || read.globalConfig.testNamePattern;
    const setup = require.resolve("./jest-setup.cjs");
    return {
      ...read,
      globalConfig: { ...read.globalConfig, reporters, testNamePattern, bail: 0, collectCoverage: false },
      configs: read.configs.map((config) => ({
        ...config,
        setupFilesAfterEnv: [setup, ...config.setupFilesAfterEnv],
        transformIgnorePatterns: [__dirname, ...config.transformIgnorePatterns],
      })),
    };
  }
  return Object.create(jestConfig, { readConfigs: { value: readConfigs, enumerable: true } });
};
