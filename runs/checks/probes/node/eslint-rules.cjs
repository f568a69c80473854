// Prints the rules in force for one file of each folder and extension. Options are left out: their defaults change.
"use strict";
const { readdirSync } = require("fs");
const { extname, join } = require("path");
const eslint = require(require.resolve("eslint", { paths: [process.cwd()] }));

const GENERATED = /^(\.|node_modules$|dist$|build$|coverage$)/;
const MAX_SAMPLES = 100;

function sample(folder, found) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (GENERATED.test(entry.name) || /^eslint\.config\./.test(entry.name)) continue;
    if (entry.isDirectory()) sample(path, found);
    const kind = `${folder.split("/")[0]}/*${extname(path)}`;
    if (entry.isFile() && /\.([cm]?[jt]sx?|vue|svelte)$/.test(path) && !found.has(kind)) found.set(kind, path);
  }
  return found;
}

async function main(overrideConfigFile) {
  const ESLint = eslint.loadESLint ? await eslint.loadESLint() : eslint.ESLint;
  const linter = new ESLint(overrideConfigFile ? { overrideConfigFile } : {});
  for (const [kind, path] of [...sample(".", new Map())].slice(0, MAX_SAMPLES)) {
    if (await linter.isPathIgnored(path)) continue;
    for (const [rule, setting] of Object.entries((await linter.calculateConfigForFile(path)).rules || {})) {
      const [level] = [].concat(setting);
      if (level !== 0 && level !== "off") console.log(`rule ${rule} in ${kind}`);
      if (level === 2 || level === "error") console.log(`rule ${rule} in ${kind} is an error`);
    }
  }
}

main(process.argv[2]);
