// Follows the orders that `driver.c` describes. That one cannot wait for a promise.
// @ts-check
"use strict";

const { appendFileSync, openSync, readFileSync, readSync, readdirSync, stat, writeFileSync, writeSync } = require("fs");
const { inspect } = require("util");
const v8 = require("v8");
const vm = require("vm");

/**
 * @typedef {() => any} Call
 * @typedef {{beforeAll?: Function, beforeEach?: Function, afterEach?: Function, afterAll?: Function}} Hooks
 * @typedef {{run: Function, task: object, hooks: Hooks, settings: Record<string, any>, runsOn?: boolean}} Benchmark
 * @typedef {{place: number, iterations: number, seconds: number, warmUp: number}} Item
 * @typedef {Generator<any, void, any>} Steps Each yields what may be a promise.
 */

const [OWN_TIMER, UNTIMED_WORK, DEFERS_WORK] = [1, 2, 4];
const EARLY_COMPILING = process.versions.v8.startsWith("11.3.")
  ? "--interrupt-budget=4000"
  : "--invocation-count-for-maglev=25 --invocation-count-for-turbofan=200 --minimum-invocations-after-ic-update=30";
const folder = process.env.PERFGATE_ORDER;
// A benchmark may start Node again.
delete process.env.PERFGATE_ORDER;
const [order, ...lines] = folder ? readFileSync(`${folder}/order`, "utf8").split("\n").slice(0, -1) : [];
/** @type {Map<string, Item>} */
const items = new Map();
for (const [place, line] of lines.entries()) {
  const [iterations, seconds, warmUp] = line.split(/[ ,]/, 3).map(Number);
  items.set(line.replace(/^\S+ \S+ /, ""), { place, iterations, seconds, warmUp });
}
const native = require("./addon.node");
const isCounting = order === "count";

// A harness or a benchmark may replace these.
const [exit, now] = [process.exit.bind(process), performance.now.bind(performance)];
const threads = () => readdirSync("/proc/self/task").length;
// This starts libuv's pool, which a fork makes anew.
stat("/", () => {});
const threadsOfNode = threads();

/** @param {(string | number)[]} words */
const report = (...words) => appendFileSync(`${folder}/results`, `${words.join(" ")}\n`);
/** @param {any} value */
const isPromise = (value) => typeof value?.then === "function";
/** @param {number} milliseconds */
const nanoseconds = (milliseconds) => Math.round(milliseconds * 1e6);

let [elapsed, openedAt] = [0, 0];
const start = isCounting ? native.toggle : () => (openedAt = now());
const stop = isCounting ? native.toggle : () => (elapsed += now() - openedAt);

// One collection more or less would move a count by several percent, even if set-up made the garbage.
// So a count is taken in slices, with a collection before each.
const SLICES = 8;
let collectYoung = () => {};

/** The sampler knows it by its name. @type {(hook: Function, task: object) => any} */
function perfgateLeavesOut(hook, task) {
  return hook.call(task, "run");
}

/** @type {(run: Call, times: number) => void} */
function repeat(run, times) {
  for (let turn = 0; turn < times; turn++) run();
}

/** @type {(run: Call, times: number) => Promise<void>} */
async function repeatAndWait(run, times) {
  for (let turn = 0; turn < times; turn++) await run();
}

// Having called many functions, the loop inlines no routine, and so cannot drop its work.
function prepareLoop() {
  const routines = [() => 1, () => 2, () => 3, () => 4, () => 5];
  for (let turn = 0; turn < 5000; turn++) repeat(routines[turn % routines.length], 100);
}

class Routine {
  traits = 0;
  isAsync = false;
  // Its first call shows what kind it is.
  isStepwise = true;

  /** @param {Benchmark} benchmark */
  constructor(benchmark) {
    this.benchmark = benchmark;
    this.run = benchmark.run.bind(benchmark.task);
  }

  /** @type {(mode: string, work: Steps) => Steps} */
  *withinHooks(mode, work) {
    const { settings, task, hooks } = this.benchmark;
    yield settings.setup?.(task, mode);
    yield hooks.beforeAll?.call(task, mode);
    yield* work;
    yield hooks.afterAll?.call(task, mode);
    yield settings.teardown?.(task, mode);
  }

  /** @type {(iterations: number) => Steps} */
  *batch(iterations) {
    elapsed = 0;
    for (let [slices, left] = [Math.min(iterations, isCounting ? SLICES : 1), iterations]; slices; slices--) {
      const share = Math.ceil(left / slices);
      left -= share;
      yield* this.isStepwise ? this.stepwise(share) : this.atOnce(share);
    }
  }

  /** @type {(iterations: number) => Steps} */
  *atOnce(iterations) {
    collectYoung();
    start();
    if (this.isAsync) yield repeatAndWait(this.run, iterations);
    else repeat(this.run, iterations);
    stop();
  }

  /** @type {(iterations: number) => Steps} */
  *stepwise(iterations) {
    const { task, hooks } = this.benchmark;
    let [ownTime, result] = [0, /** @type {any} */ (undefined)];
    for (let turn = 0; turn < iterations; turn++) {
      if (hooks.beforeEach) yield perfgateLeavesOut(hooks.beforeEach, task);
      if (!turn) collectYoung();
      start();
      if (isPromise((result = this.run()))) [this.isAsync, result] = [true, yield result];
      stop();
      ownTime += result?.overriddenDuration;
      if (hooks.afterEach) yield perfgateLeavesOut(hooks.afterEach, task);
    }
    if (ownTime > 0) [elapsed, this.traits] = [ownTime, OWN_TIMER | UNTIMED_WORK];
    // A generator that has been run gives nothing more.
    const isGenerator = result?.[Symbol.toStringTag] === "Generator" && !result.next().done;
    if (isGenerator || result?.[Symbol.toStringTag] === "AsyncGenerator") this.traits |= DEFERS_WORK;
    this.isStepwise = Boolean(hooks.beforeEach || hooks.afterEach || ownTime > 0);
  }

  /**
   * Gives the JIT so many milliseconds, and returns the fastest batch's iterations and whole time.
   * @type {(milliseconds: number) => Generator<any, [number, number], any>}
   */
  *warmUp(milliseconds) {
    yield* this.batch(1);
    // A busy machine stretches some batches.
    let best = { iterations: 1, whole: Infinity, elapsed };
    for (let iterations = 1, end = now() + milliseconds; best.whole === Infinity || now() < end; ) {
      const began = now();
      yield* this.batch(iterations);
      const whole = now() - began;
      if (whole / iterations <= best.whole / best.iterations) best = { iterations, whole, elapsed };
      if (whole < 1) iterations *= 2;
    }
    elapsed = best.elapsed;
    return [best.iterations, best.whole];
  }
}

/** @type {(routine: Routine, item: Item) => Steps} */
function* count(routine, { place, iterations, warmUp }) {
  // A large function would otherwise need a far longer warm-up than simulation can afford.
  v8.setFlagsFromString(`--expose-gc ${EARLY_COMPILING}`);
  const collect = vm.runInNewContext("gc");
  // Then no collection is under way.
  collect();
  collectYoung = () => collect({ type: "minor" });
  if (warmUp) yield* routine.batch(1);
  for (let done = 0; done < warmUp; done += iterations) yield* routine.batch(iterations);
  // Compiling one more function would cost as much as the whole batch.
  v8.setFlagsFromString("--no-opt --no-maglev --no-sparkplug");
  writeFileSync(`${folder}/open-region`, Uint32Array.of(place + 1));
  native.instrument();
  native.toggle();
  native.zero();
  yield* routine.batch(iterations);
  native.dump(`perfgate ${place}`);
  writeFileSync(`${folder}/open-region`, Uint32Array.of(0));
}

/** @type {(routine: Routine, iterations: number) => Steps} */
function* time(routine, iterations) {
  const [sampler, title] = [Reflect.get(globalThis, Symbol.for("perfgate.sampler")), process.title];
  // Samples carry this name, which tells them from set-up's.
  process.title = "perfgate-timed";
  sampler?.start();
  yield* routine.batch(iterations);
  sampler?.stop();
  process.title = title;
}

/** @type {number[] | undefined} */
let pipes;

/** Until it is asked for no iterations. @type {(routine: Routine, item: Item) => Steps} */
function* stay(routine, { place, seconds }) {
  const [questions, answers] = (pipes ??= [openSync(`${folder}/questions`, "r"), openSync(`${folder}/answers`, "r+")]);
  for (const number = BigUint64Array.of(BigInt(place)); ; number[0] = BigInt(nanoseconds(elapsed))) {
    native.alarm(0);
    writeSync(answers, number);
    if (readSync(questions, number, 0, number.byteLength, null) !== number.byteLength) exit(1);
    if (!number[0]) return;
    native.alarm(seconds);
    yield* routine.batch(Number(number[0]));
  }
}

/** @type {(benchmark: Benchmark, item: Item) => Steps} */
function* measure(benchmark, item) {
  const [routine, { settings }] = [new Routine(benchmark), benchmark];
  // With no time to fill, it may use up its input, so it is called just as often as it asks.
  const isFixed = settings.time === 0 && (settings.warmupTime === 0 || settings.warmup === false);
  let [iterations, whole] = [isFixed ? (settings.iterations ?? 10) : item.iterations, 0];
  function* work() {
    if (isCounting) yield* count(routine, { ...item, iterations, warmUp: isFixed ? 0 : item.warmUp });
    else if (order === "pace" && !isFixed) [iterations, whole] = yield* routine.warmUp(40);
    else {
      if (!isFixed) yield* routine.warmUp(80);
      yield* order === "stay" ? stay(routine, item) : time(routine, iterations);
    }
  }
  native.alarm(item.seconds);
  if (isFixed && settings.warmup !== false) yield* routine.withinHooks("warmup", routine.batch(settings.warmupIterations ?? 5));
  yield* routine.withinHooks("run", work());
  native.alarm(0);
  report("done", item.place, iterations, nanoseconds(elapsed), nanoseconds(whole), isFixed ? iterations : 0, routine.traits);
}

/** @type {(benchmark: Benchmark, item: Item) => Steps} */
function* drive(benchmark, item) {
  report("began", item.place);
  if (items.size + 1 === lines.length) prepareLoop();
  // In a fork, no benchmark's count depends on what the JIT made of another. Other threads would be left behind.
  const canFork = isCounting && process.execArgv.includes("--predictable") && threads() <= threadsOfNode;
  const status = canFork ? native.forkAndWait() : -1;
  try {
    if (status < 0) yield* measure(benchmark, item);
  } catch (error) {
    writeSync(2, `${inspect(error)}\n`);
    report("ended", item.place, 1 << 8);
    native.leave(1);
  }
  if (status < 0 && isCounting && (canFork || !benchmark.runsOn)) native.leave(0);
  // Another benchmark's count would depend on this one.
  if (status < 0 && isCounting) items.clear();
  if (status > 0) report("ended", item.place, status);
  if (status > 0 || (!items.size && !benchmark.runsOn)) exit(status > 0 ? 1 : 0);
  if (status === 0) yield* passOver(benchmark);
}

/** A script that runs on may check what each of its routines has left behind. @type {(benchmark: Benchmark) => Steps} */
function* passOver(benchmark) {
  const routine = new Routine(benchmark);
  try {
    if (benchmark.runsOn) yield* routine.withinHooks("run", routine.batch(1));
  } catch {
    // It fails when it is measured.
  }
}

/** Returns a promise only if a step does. @type {(steps: Steps, step?: IteratorResult<any>) => Promise<void> | void} */
function follow(steps, step = steps.next()) {
  while (!step.done && !isPromise(step.value)) step = steps.next(step.value);
  if (step.done) return;
  return step.value.then(
    (/** @type {any} */ value) => follow(steps, steps.next(value)),
    (/** @type {any} */ error) => follow(steps, steps.throw(error)),
  );
}

/** @param {(string | undefined)[]} path */
function nameOf(path) {
  const text = path.filter(Boolean).join("/").replace(/\p{Cc}/gu, " ");
  return Buffer.from([...text].slice(0, 250).join("")).toString();
}

/** For a benchmark that the harness leaves out. @param {string[]} path */
const skip = (path) => order === "list" && report("skip", nameOf(path));

/** @type {Map<string, number>} */
const namesakes = new Map();

/**
 * For each benchmark, in the harness's order. It is listed, passed over or run.
 * @type {(path: (string | undefined)[], benchmark: Benchmark) => Promise<void> | void}
 */
function offer(path, benchmark) {
  const plain = nameOf(path);
  const earlier = namesakes.get(plain) ?? 0;
  namesakes.set(plain, earlier + 1);
  const name = earlier ? `${plain}#${earlier + 1}` : plain;
  const item = items.get(name);
  if (order === "list") report("name", name);
  return follow(item && items.delete(name) ? drive(benchmark, item) : passOver(benchmark));
}

module.exports = { isDriving: Boolean(folder), offer, skip, exit };
