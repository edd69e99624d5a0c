// Hands vitest's benchmarks to the driver: as its runner until version 4, and as its provider from 5.
// @ts-check

import { createRequire } from "node:module";

// Not imported, since vitest would load a second copy.
const require = createRequire(import.meta.url);
const driver = require("./driver.cjs");
const { pathOf, tellSkipped } = require("./tasks.cjs");

async function runner() {
  const { NodeBenchmarkRunner } = /** @type {any} */ (await import("vitest/runners"));
  const { getBenchFn, getBenchOptions } = /** @type {any} */ (await import("vitest/suite"));

  /** @type {(suite: any) => Promise<void>} */
  async function offerAll(suite) {
    const tasks = suite.tasks.filter((/** @type {any} */ task) => task.mode === "run" || task.mode === "queued");
    // As vitest does, the inner suites first.
    for (const inner of tasks.filter((/** @type {any} */ task) => task.type === "suite")) await offerAll(inner);
    for (const each of tasks.filter((/** @type {any} */ task) => task.meta?.benchmark)) {
      // A `setup` may add hooks to its task.
      const task = { name: each.name, opts: {} };
      await driver.offer(pathOf(each), { run: getBenchFn(each), task, hooks: task.opts, settings: getBenchOptions(each) ?? {} });
    }
  }

  return class extends NodeBenchmarkRunner {
    /** @param {any} file */
    async runSuite(file) {
      tellSkipped(file, this.config);
      await offerAll(file);
      driver.exit(0);
    }
  };
}

const provider = {
  /** @param {any} group */
  async run({ test, options, registrations }) {
    const results = [];
    for (const { name, fn, fnOpts } of registrations) {
      await driver.offer([...pathOf(test), name], { run: fn, task: { name }, hooks: fnOpts ?? {}, settings: options ?? {} });
      results.push({ name, state: "completed", latency: { mean: 1 }, throughput: { mean: 1 }, period: 1, totalTime: 1 });
    }
    test.meta.isOffered = true;
    return results;
  },
};

export default parseInt(require("vitest/package.json").version) < 5 ? await runner() : provider;
