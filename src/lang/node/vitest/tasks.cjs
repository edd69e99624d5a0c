// Reads vitest's tree of tasks.
// @ts-check
"use strict";

const driver = require("./driver.cjs");

/** @type {(task: any) => string[]} */
const pathOf = (task) => (!task || task.filepath ? [] : [...pathOf(task.suite), task.name]);

/** @type {(task: any, config: {testNamePattern?: RegExp}) => void} */
function tellSkipped(task, config) {
  // What the suite's own `args` leave out looks the same, and is no news.
  if (config.testNamePattern) return;
  if (!task.filepath && (task.mode === "skip" || task.result?.state === "skip")) driver.skip(pathOf(task));
  else for (const inner of task.tasks ?? []) tellSkipped(inner, config);
}

module.exports = { pathOf, tellSkipped };
