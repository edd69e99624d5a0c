#EXTRA
#FIRST
counts: dict[str, int] = {}
for index in range(ROUNDS * 5):
    word: str = f"word{index % 501}"
    counts[word] = counts.get(word, 0) + 1
print("LABEL", len(set(counts)))
