// What the host asks for, and the pipe that answers. A record that was sent cannot be taken back.
"use strict";
const { openSync, writeSync, closeSync, readFileSync } = require("fs");
const { join } = require("path");
const { fileURLToPath } = require("url");
const { threadId } = require("worker_threads");

const CHUNK = 4000; // A pipe keeps writes of up to 4,096 bytes in one piece.
const pipe = join(__dirname, "../../results");
const request = JSON.parse(readFileSync(join(__dirname, "../../request.json"), "utf8"));
const { stringify } = JSON;
const said = new Set();
let serial = 0;

const unique = () => `${process.pid}.${threadId}.${serial++}`;
const escape = (letter) => "\\u" + letter.charCodeAt(0).toString(16).padStart(4, "0");

function send(...fields) {
  const text = stringify(fields.map(String)).replace(/[^\0-~]/g, escape);
  const name = unique();
  let descriptor;
  try {
    descriptor = openSync(pipe, 1);
  } catch {
    return; // A test may fake the file system. What is lost proves nothing.
  }
  for (let start = 0; start < text.length; start += CHUNK) {
    writeSync(descriptor, `${name} ${start + CHUNK < text.length ? "+" : "."}${text.slice(start, start + CHUNK)}\n`);
  }
  closeSync(descriptor);
}

function sendOnce(...fields) {
  const key = fields.join("\0");
  if (!said.has(key)) send(...fields);
  said.add(key);
}

const toPath = (url) => (url.startsWith("file:///") ? fileURLToPath(url) : url.replace(/\?.*/, ""));

function inRepository(url) {
  const path = toPath(url || "");
  const ours = path.startsWith(request.tree + "/") && !path.includes("/node_modules/");
  return ours ? path.slice(request.tree.length + 1) : null;
}

module.exports = { request, unique, send, sendOnce, toPath, inRepository };
