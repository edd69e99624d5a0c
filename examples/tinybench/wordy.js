export function sample(lines) {
  return "pack my box with five dozen jugs\n".repeat(lines);
}

export function countLines(text) {
  return text.split("\n").length - 1;
}

export async function tally(text) {
  const counts = new Map();
  for (const word of text.split(" ")) {
    counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  return counts;
}
