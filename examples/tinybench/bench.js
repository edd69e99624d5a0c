import { Bench } from "tinybench";
import { countLines, sample, tally } from "./wordy.js";

const text = sample(20);
const bench = new Bench();
bench.add("lines", () => countLines(text));
bench.add("words", async () => await tally(text));
await bench.run();
console.table(bench.table());
