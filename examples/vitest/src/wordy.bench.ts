import { bench, describe } from "vitest";
import { countLines, sample, tally } from "./wordy";

describe("count", () => {
  const text = sample(20);
  bench("lines", () => void countLines(text));
  bench("words", async () => void (await tally(text)));
});
