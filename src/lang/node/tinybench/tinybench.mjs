// Imported before a script. It hands each task to the driver, and leaves tinybench a stub to run,
// so that the script gets results and carries on to its next `Bench`.
// @ts-check

import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import driver from "./driver.cjs";

/** @param {any} tinybench */
function takeOver({ Bench, Task }) {
  const [added, asked] = [new WeakMap(), new WeakMap()];
  const { add } = Bench.prototype;
  /** @type {(this: any, name: string, run: Function, hooks?: object) => any} */
  Bench.prototype.add = function (name, run, hooks = {}) {
    const result = add.call(this, name, () => {});
    added.set(this.getTask(name), { bench: this, run, hooks });
    return result;
  };

  /** @param {any} task */
  function offer(task) {
    if (!added.has(task)) return;
    const { bench, run, hooks } = added.get(task);
    added.delete(task);
    // Versions 3 to 5 keep them apart.
    const settings = bench.opts ?? bench;
    if (!asked.has(bench)) asked.set(bench, { ...settings });
    Reflect.set(settings, "time", 0);
    return driver.offer([bench.name, task.name], { run, task, hooks, settings: asked.get(bench), runsOn: true });
  }

  const { run, runSync } = Task.prototype;
  Task.prototype.warmup = Task.prototype.warmupSync = () => {};
  Task.prototype.run = async function () {
    await offer(this);
    return run.call(this);
  };
  Task.prototype.runSync = function () {
    if (offer(this)) throw new Error(`\`runSync\` cannot wait for the task ${this.name}`);
    return runSync.call(this);
  };
}

if (driver.isDriving) {
  const required = createRequire(process.argv[1]).resolve("tinybench");
  // Until version 4 it has a second copy of itself for `import`.
  for (const path of new Set([required, required.replace(/\.cjs$/, ".js")])) {
    const loaded = await import(pathToFileURL(path).href);
    takeOver(loaded.default ?? loaded);
  }
}
