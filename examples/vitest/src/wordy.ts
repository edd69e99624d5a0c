export type Counts = Map<string, number>;

export function sample(lines: number): string {
  return "pack my box with five dozen jugs\n".repeat(lines);
}

export function countLines(text: string): number {
  return text.split("\n").length - 1;
}

export async function tally(text: string): Promise<Counts> {
  const counts: Counts = new Map();
  for (const word of text.split(" ")) {
    counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  return counts;
}
