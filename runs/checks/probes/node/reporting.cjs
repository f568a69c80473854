// What the adapters for test runners share.
"use strict";
const { request, send, inRepository } = require("./channel.cjs");

const only = request.only.every((name) => name.includes("::")) ? request.only : [];

// Only the outermost runner reports. One that a test starts is left as it is.
function claim() {
  const free = process.env.GREENBUMP_REPORTER === "any";
  if (free) process.env.GREENBUMP_REPORTER = "taken";
  return free;
}

const nameOf = (file, title) => (inRepository(file) || file || "") + (title === undefined ? "" : `::${title}`);
const explain = (error) => String((error && (error.stack || error.message)) || error || "");

function report(name, outcome, message = "", key = name) {
  if (outcome === "skipped" && only.length && !only.includes(name)) return; // It was only left out.
  send("test", key, name, outcome, message.replace(/\x1b\[[\d;]*m/g, "").slice(0, 8000));
}

// Gives the same key to the nth test of a name, however often it is reported.
function numbering() {
  const seen = new Map();
  return (name) => `${process.pid} ${name} ${seen.set(name, (seen.get(name) || 0) + 1).get(name)}`;
}

const titles = only.map((name) => name.slice(name.indexOf("::") + 2));
const escaped = titles.map((title) => title.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
const titlePattern = only.length ? `^ ?(${escaped.join("|")})$` : null;

// A test runs with those inside it, and inside those around it.
const isWanted = (name) => !only.length || only.some((each) => `${each} `.startsWith(`${name} `) || name.startsWith(`${each} `));

module.exports = { claim, nameOf, explain, report, numbering, titles, titlePattern, isWanted };
