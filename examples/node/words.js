function tally(rounds) {
  const counts = new Map();
  for (let round = 0; round < rounds; round++) {
    const word = `word${round % 1000}`;
    counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  return counts.size;
}

console.log(tally(100000));
