// Runs the project's own vitest on one file: `main.mjs FILE [ARGUMENT]...`. With `--files=LIST` for
// the file, it only writes down the files that hold benchmarks.
// @ts-check

import processes from "node:child_process";
import { writeFileSync } from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { tmpdir } from "node:os";
import { relative, resolve } from "node:path";

const require = createRequire(import.meta.url);
const [file, ...args] = process.argv.slice(2);
const major = parseInt(require("vitest/package.json").version);
const runner = require.resolve("./worker.mjs");
let isOver = false;

// vitest and its compilers stay outside Valgrind, where they start twenty times as fast.
const { fork } = processes;
/** @type {any} */ (processes).fork = (/** @type {string} */ entry, /** @type {any} */ words, /** @type {any} */ options) => {
  if (!/(entry\/process|workers\/forks)\.js$/.test(entry)) return fork(entry, words, options);
  const [execPath, ...before] = [...JSON.parse(process.env.PERFGATE_SIMULATOR || "[]"), process.execPath];
  const execArgv = [...before, `--require=${require.resolve("./driver.cjs")}`, ...(options.execArgv ?? [])];
  const worker = fork(entry, words, { ...options, execPath, execArgv, stdio: ["ignore", "inherit", "inherit", "ipc"] });
  return worker.on("exit", (code, signal) => {
    if (isOver) return;
    if (signal) process.kill(process.pid, signal);
    process.exit(code ?? 1);
  });
};
syncBuiltinESMExports();

Object.assign(process.env, { TEST: "true", VITEST: "true", NODE_ENV: process.env.NODE_ENV ?? "test" });
const { createVitest, parseCLI } = /** @type {any} */ (await import("vitest/node"));
const options = {
  ...parseCLI(["vitest", "bench", ...args]).options,
  ...{ run: true, watch: false, cache: false, api: false, pool: "forks", benchmarkOnly: true, coverage: { enabled: false } },
};
// With vitest's own files in the run's folder, its side stays as it was, and runs can overlap.
const temporary = tmpdir();
process.env.TMPDIR = process.env.PERFGATE_ORDER ?? temporary;
const vitest = await (major < 5 ? createVitest("benchmark", options) : createVitest(options));
process.env.TMPDIR = temporary;

for (const { config } of vitest.projects) {
  // Simulation would outlast them, and the driver has a timeout for each benchmark.
  Object.assign(config, { pool: "forks", poolMatchGlobs: [], testTimeout: 0, hookTimeout: 0, retry: 0, repeats: 0, bail: 0 });
  Object.assign(config.sequence, { shuffle: false, concurrent: false });
  if (major < 5) config.runner = runner;
  else Object.assign(config.benchmark, { provider: runner, suppressExportGetterWarnings: true });
}
/** @type {{project: any, path: string}[]} */
const found = (await (major < 3 ? vitest.globTestFiles() : vitest.globTestSpecifications())).map(
  (/** @type {any} */ each) => ({ project: each[0] ?? each.project, path: each.moduleId ?? each[1] }),
);
const inNode = found.filter(({ project }) => !project.config.browser?.enabled);

if (file.startsWith("--files=")) {
  const runsInNode = (/** @type {string} */ path) => inNode.some((each) => each.path === path);
  const files = Object.fromEntries(found.map(({ path }) => [relative(".", path), runsInNode(path)]));
  writeFileSync(file.slice("--files=".length), JSON.stringify(files));
  process.exit(0);
}

// Several projects may hold one file. Its first stands for them.
const own = inNode.find(({ path }) => path === resolve(file));
if (!own) throw new Error(`vitest finds no benchmarks in ${file}`);
vitest.projects = [own.project];
await vitest.start([own.path]);

// Not sooner, since the driver takes its orders out of the environment.
for (const each of vitest.state.getFiles()) require("./tasks.cjs").tellSkipped(each, vitest.config);

// After a benchmark, a test sees made-up results and may well fail. One that fails sooner hides benchmarks.
/** @type {(task: any) => boolean} */
const hidesBenchmarks = (task) =>
  task.tasks ? task.result?.errors?.length > 0 || task.tasks.some(hidesBenchmarks) : task.result?.state === "fail" && !task.meta.isOffered;
const hasFailed = vitest.state.getFiles().some(hidesBenchmarks) || vitest.state.getUnhandledErrors().length > 0;
isOver = true;
await vitest.close();
process.exit(hasFailed ? 1 : 0);
