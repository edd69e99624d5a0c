// Required first in the runs that sample JavaScript, or that note which functions run. Each thread
// leaves one JSON file, in which every place has been led back through its source map.
"use strict";

const fs = require("fs");
const { Session } = require("inspector");
const { SourceMap } = require("module");
const { fileURLToPath, pathToFileURL } = require("url");
const { isMainThread, isInternalThread, parentPort, threadId } = require("worker_threads");

const output = `${process.env.PERFGATE_SCRIPTS}/node-${process.pid}-${threadId}-${Date.now()}.json`;
const period = Number(process.env.PERFGATE_SCRIPTS_PERIOD);
const startFolder = pathToFileURL(`${process.cwd()}/`);
// The benchmark may replace these.
const { existsSync, readFileSync, writeFileSync } = fs;
const session = new Session();

// A thread's own session answers at once.
function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (_error, result) => (answer = result));
  return answer;
}

function attempt(work) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

const pathOf = (url) => attempt(() => fileURLToPath(url)) ?? String(url);

function readMap(file, address) {
  const script = pathToFileURL(file);
  const url = new URL(address, script);
  const isInline = url.protocol === "data:";
  const data = address.slice(address.indexOf(",") + 1);
  const decode = () => (/^[^,]*;base64,/.test(address) ? Buffer.from(data, "base64") : decodeURIComponent(data));
  const payload = JSON.parse(isInline ? decode() : readFileSync(url));
  const parts = payload.sections?.map((section) => section.map) ?? [payload];
  for (const part of parts) {
    const root = (part.sourceRoot ?? "").replace(/[^/]$/, "$&/");
    const locate = (source) => {
      const packed = source.replace(/^webpack:\/\/[^/]*\//, "");
      if (packed !== source) return new URL(packed, startFolder);
      return source.startsWith("/") && existsSync(source) ? source : new URL(root + source, isInline ? script : url);
    };
    part.sources = part.sources.map((source) => pathOf(locate(source ?? "")));
  }
  return { entries: new SourceMap(payload), sources: parts.flatMap((part) => part.sources) };
}

const linesOf = (text) => text.replace(/^\ufeff/, "").split("\n");

class Script {
  constructor(id, url, mapAddress) {
    this.file = pathOf(url);
    this.isFile = this.file.startsWith("/");
    this.isExact = true;
    if (!this.isFile || this.file.includes("/node_modules/")) return;
    const saved = attempt(() => readFileSync(this.file, "utf8"));
    // The debugger knows nothing of a script that has been collected.
    const text = ask("Debugger.getScriptSource", { scriptId: id })?.scriptSource ?? saved ?? "";
    const address = mapAddress ?? /\/\/# sourceMappingURL=(\S+)\s*$/.exec(text)?.[1];
    this.lines = text.split("\n");
    this.map = address ? attempt(() => readMap(this.file, address)) : undefined;
    // A loader that only blanks types out, or adds to the end, moves nothing.
    const [own, ran] = [linesOf(saved ?? ""), linesOf(text)];
    const isInPlace = (line, at) => line.length === ran[at]?.length || at === own.length - 1;
    this.isExact = saved !== undefined && own.every(isInPlace);
  }

  // Takes a line from 0, and gives one from 1.
  place(line, column) {
    if (!this.map) return this.isExact ? { file: this.file, line: line + 1, column } : undefined;
    const entry = this.map.entries.findEntry(line, column);
    if (entry.generatedLine !== line || !entry.originalSource) return undefined;
    return { file: entry.originalSource, line: entry.originalLine + 1, column: entry.originalColumn };
  }

  // Samples have no column, so a line that was made from many says nothing.
  placeOfLine(line) {
    if (!this.map) return this.place(line, 0);
    const text = this.lines[line] ?? "";
    const [first, last] = [this.place(line, text.search(/\S/)), this.place(line, text.trimEnd().length - 1)];
    const isOneStatement = !first || (first.file === last?.file && Math.abs(last.line - first.line) < 8);
    return isOneStatement && text.length < 1000 ? (first ?? last) : undefined;
  }

  placeOfOffset(offset) {
    let next = 0;
    this.starts ??= this.lines.map((line) => (next += line.length + 1) - line.length - 1);
    let [low, high] = [0, this.starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (this.starts[middle] <= offset) low = middle;
      else high = middle;
    }
    return this.place(low, offset - this.starts[low]);
  }
}

function scriptFinder() {
  const [addresses, scripts] = [new Map(), new Map()];
  session.on("Debugger.scriptParsed", ({ params }) => addresses.set(params.scriptId, params.sourceMapURL));
  ask("Debugger.enable");
  return ({ scriptId, url }) => {
    if (!scripts.has(scriptId)) scripts.set(scriptId, new Script(scriptId, url, addresses.get(scriptId)));
    return scripts.get(scriptId);
  };
}

function samples() {
  const { profile } = ask("Profiler.stop");
  const scriptOf = scriptFinder();
  const nodes = new Map();
  for (const { id, callFrame, children, positionTicks } of profile.nodes) {
    const { functionName: name, lineNumber, columnNumber } = callFrame;
    const script = scriptOf(callFrame);
    const isTop = !name && lineNumber === 0 && columnNumber === 0;
    const hasSource = script.file !== "" && lineNumber >= 0;
    const ticks = hasSource ? (positionTicks ?? []) : [];
    nodes.set(id, {
      id,
      name,
      children: children ?? [],
      file: hasSource ? script.file : undefined,
      isOurs: script.file === __filename,
      start: hasSource && !isTop ? script.place(lineNumber, columnNumber) : undefined,
      lines: ticks.map(({ line, ticks }) => [script.placeOfLine(line - 1) ?? null, ticks]),
      samples: 0,
    });
  }
  // The collector's samples have no stack. What ran just before it had been allocating.
  let last;
  for (const node of profile.samples.map((id) => nodes.get(id))) {
    last = node.name === "(garbage collector)" && last ? last : node;
    last.samples++;
  }
  const forget = (node) => {
    Object.assign(node, { samples: 0, lines: [] });
    node.children.forEach((id) => forget(nodes.get(id)));
  };
  // A harness's hooks run inside this function of its driver.
  for (const node of nodes.values()) if (node.name === "perfgateLeavesOut") forget(node);
  // A long gap is a wait for a core.
  const gaps = profile.timeDeltas.slice(1).sort((a, b) => a - b);
  const usual = gaps.filter((gap) => gap <= 3 * gaps[gaps.length >> 1]);
  const periodNs = (1000 * usual.reduce((sum, gap) => sum + gap, 0)) / usual.length || period;
  return { nodes: [...nodes.values()], periodNs };
}

// The text of a function can be run elsewhere, as in a worker.
const quotations = new Set();

function noteQuotations() {
  const apply = (toString, target) => {
    const text = Reflect.apply(toString, target, []);
    if (!text.includes("[native code]")) quotations.add(text);
    return text;
  };
  Function.prototype.toString = new Proxy(Function.prototype.toString, { apply });
}

function coverage() {
  const { result } = ask("Profiler.takePreciseCoverage");
  const scriptOf = scriptFinder();
  const found = { loaded: [], opened: [], quoted: [], unclear: [], ran: [], unrun: [] };
  for (const covered of result) {
    const script = scriptOf(covered);
    if (!script.isFile || script.file === __filename) continue;
    const sources = script.map?.sources ?? [script.file];
    found.loaded.push(...sources);
    // Once by the loader, and once just now.
    if (script.lines) found.opened.push(script.file, script.file);
    const text = script.lines?.join("\n") ?? "";
    if ([...quotations].some((quotation) => text.includes(quotation))) found.quoted.push(...sources);
    if (!script.map && !script.isExact) found.unclear.push(script.file);
    for (const { functionName, ranges } of script.lines ? covered.functions : []) {
      const { startOffset, endOffset, count } = ranges[0];
      if (!functionName && startOffset === 0) continue;
      // A map may be vague about one end, and must not hide that a function ran.
      const ends = count && script.map ? [startOffset, endOffset - 1] : [startOffset];
      found[count ? "ran" : "unrun"].push(...ends.map((end) => script.placeOfOffset(end)).filter(Boolean));
    }
  }
  return found;
}

function start() {
  // Under a harness, only the batch that its driver times is sampled.
  const isOnRequest = Boolean(process.env.PERFGATE_SCRIPTS_NAME);
  // An empty file tells of a thread that never got to its end.
  if (!isOnRequest) writeFileSync(output, "");
  session.connect();
  ask("Profiler.enable");
  if (period) {
    // V8 gives an inlined function's lines to its caller, whichever file that is in.
    const hasMaglev = parseInt(process.versions.v8) >= 12;
    require("v8").setFlagsFromString(`--no-turbo-inlining${hasMaglev ? " --no-maglev-inlining" : ""}`);
    ask("Profiler.setSamplingInterval", { interval: Math.round(period / 1000) });
    if (!isOnRequest) ask("Profiler.start");
  } else {
    ask("Profiler.startPreciseCoverage", { callCount: true, detailed: false });
    noteQuotations();
  }
  let isFinished = false;
  const finish = () => {
    if (!isFinished) attempt(() => writeFileSync(output, JSON.stringify(period ? samples() : coverage())));
    isFinished = true;
    session.disconnect();
  };
  if (isOnRequest) {
    globalThis[Symbol.for("perfgate.sampler")] = { start: () => ask("Profiler.start"), stop: finish };
    return;
  }
  // A listener would run before the benchmark's own.
  const emit = process.emit;
  process.emit = function (event, ...rest) {
    try {
      return emit.call(this, event, ...rest);
    } finally {
      if (event === "exit") finish();
    }
  };
  // That is how a test runner ends the workers that it forks.
  if (isMainThread && process.send) {
    process.on("SIGTERM", function end() {
      if (process.listenerCount("SIGTERM") > 1) return;
      finish();
      process.off("SIGTERM", end).kill(process.pid, "SIGTERM");
    });
  }
}

// The thread of a module loader's hooks never ends.
if (isMainThread || !(isInternalThread ?? !parentPort)) start();
